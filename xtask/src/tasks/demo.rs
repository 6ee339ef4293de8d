//! Builds a small program, records it, and shows its report and layout.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell;

/// Builds a small program, records it, and shows its report and layout
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<()> {
    let (work, fieldprof) = (shell::work_dir("demo")?, shell::fieldprof()?);
    std::fs::copy(shell::root().join("testdata/demo/server.c"), work.join("server.c"))?;
    let show = |program: &Path, arguments: &[&str]| {
        println!("\n$ {} {}", program.file_name().unwrap_or_default().display(), arguments.join(" "));
        // A pager would hide the steps from each other.
        shell::run(Command::new(program).args(arguments).current_dir(&work).env("PAGER", ""))
    };
    let compiler = std::env::var_os("CC").unwrap_or_else(|| "cc".into());
    show(compiler.as_ref(), &["-O2", "-g", "server.c", "-o", "server"])
        .context("the demo needs a C compiler")?;
    show(&fieldprof, &["record", "--", "./server"])?;
    show(&fieldprof, &["report"])?;
    show(&fieldprof, &["layout", "conn"])?;
    println!("\nTo go on: cd {} && {} tui", work.display(), fieldprof.display());
    Ok(())
}
