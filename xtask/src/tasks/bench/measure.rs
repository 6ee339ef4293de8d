//! The time and peak memory of one command.

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::Bench;
use crate::shell;

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub mib: f64,
}

impl Cost {
    pub fn or_quicker(self, other: Self) -> Self {
        if other.seconds < self.seconds { other } else { self }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let digits = if self.seconds < 1.0 { 3 } else { 1 };
        write!(formatter, "{:.digits$} s, {:.0} MiB", self.seconds, self.mib)
    }
}

/// A command line from strings and paths.
pub type Words<'a> = &'a [&'a dyn AsRef<OsStr>];

impl Bench {
    /// Runs a command once, with its output thrown away and no cache of its own on disk.
    pub fn cost(&self, program: &Path, arguments: Words) -> Result<Cost> {
        let (usage, log) = (self.work.join("usage"), self.work.join("stderr"));
        let mut command = Command::new("time");
        command
            .args(["-f", "%M", "-o"])
            .arg(&usage)
            .arg(program)
            .args(arguments.iter().map(|word| word.as_ref()));
        command.env("HOME", &self.work).env_remove("XDG_CACHE_HOME").env_remove("DEBUGINFOD_URLS");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
        let start = Instant::now();
        let status = command.status().context("GNU time is missing: apt-get install time")?;
        let seconds = start.elapsed().as_secs_f64();
        ensure!(status.success(), "{} ended with {status}: {}", program.display(), fs::read_to_string(&log)?);
        Ok(Cost { seconds, mib: fs::read_to_string(usage)?.trim().parse::<f64>()? / 1024.0 })
    }

    /// The quickest of several runs.
    pub fn fieldprof_cost(&self, arguments: Words) -> Result<Cost> {
        let run = || self.cost(&self.fieldprof, arguments);
        (1..self.args.runs).try_fold(run()?, |best, _| Ok(best.or_quicker(run()?)))
    }

    /// Compiles C text, unless the same text has been compiled under that name before.
    pub fn compile(&self, name: &str, text: &str, flags: &[&str]) -> Result<PathBuf> {
        let (source, program) = (self.work.join(format!("{name}.c")), self.work.join(name));
        if !program.exists() || fs::read_to_string(&source).ok().as_deref() != Some(text) {
            let _ = fs::remove_file(&program);
            fs::write(&source, text)?;
            shell::run(Command::new("cc").arg("-g").args(flags).arg(&source).arg("-o").arg(&program))?;
        }
        Ok(program)
    }
}
