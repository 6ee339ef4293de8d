//! Measures one run from a small process of its own.
//!
//! The kernel counts a parent's memory into the peak of each child that it starts, and ours is large.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use wait4::Wait4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub status: ExitStatus,
    pub time: Duration,
    /// The most that any one of its processes held.
    pub peak_bytes: u64,
}

impl Reading {
    /// Takes what [`measure`] has left, so that no later run finds it.
    pub fn take(path: &Path) -> Option<Self> {
        let bytes = std::fs::read(path).ok()?;
        std::fs::remove_file(path).ok()?;
        let [status, nanoseconds, peak_bytes] =
            <[_; 3]>::try_from(bytes.as_chunks().0).ok()?.map(u64::from_ne_bytes);
        Some(Self {
            status: ExitStatus::from_raw(status as i32),
            time: Duration::from_nanos(nanoseconds),
            peak_bytes,
        })
    }
}

/// Runs a command, and writes how it ended and what it took to a file.
pub fn measure(path: &Path, program: &OsString, arguments: &[OsString]) -> Result<()> {
    let mut command = Command::new(program);
    crate::mounts::end_with_us(command.args(arguments));
    let start = Instant::now();
    let usage = command.spawn().with_context(|| format!("cannot start {}", program.display()))?.wait4()?;
    let words = [usage.status.into_raw() as u64, start.elapsed().as_nanos() as u64, usage.rusage.maxrss];
    Ok(std::fs::write(path, words.map(u64::to_ne_bytes).as_flattened())?)
}
