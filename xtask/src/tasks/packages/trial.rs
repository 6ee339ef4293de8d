//! Runs the main job with an installed fieldprof, away from the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::shell::{self, read, root};

/// Builds and records a program in a temporary folder, and checks what the views say of it.
pub fn main_job(fieldprof: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    fs::copy(root().join("testdata/views/server.c"), folder.join("server.c"))?;
    shell::run(Command::new("cc").args(["-O2", "-g", "-o", "server", "server.c"]).current_dir(folder))?;
    let output = |arguments: &[&str]| {
        read(Command::new(fieldprof).args(arguments).current_dir(folder).env_clear().env("HOME", folder))
    };
    output(&["record", "--", "./server"])?;
    let views: [(&[&str], &str); 3] = [
        (&["report"], "struct conn"),
        (&["layout", "conn"], "cacheline"),
        (&["html", "-o", "-"], "struct conn"),
    ];
    for (arguments, expected) in views {
        ensure!(
            output(arguments)?.contains(expected),
            "`fieldprof {}` does not say {expected}",
            arguments.join(" ")
        );
    }
    println!("{} records, reports and lays out a program", fieldprof.display());
    Ok(())
}
