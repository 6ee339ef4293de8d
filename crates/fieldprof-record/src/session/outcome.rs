//! What a recording tells its caller.

use std::io;
use std::process::ExitStatus;

use fieldprof_perfdata::Summary;

use super::destination::Earlier;

/// Something to tell the user while recording.
#[derive(Clone, Debug)]
pub enum Notice {
    /// Sampling has begun: one line on what was got.
    Sampling(String),
    /// Something is less than was asked for, and what to do about it.
    Warning(String),
}

/// Why a recording ended.
#[derive(Debug)]
pub enum Stop {
    /// The command, or the tasks that were named, ended.
    TargetEnded,
    TimeUp,
    /// This signal arrived.
    Signal(i32),
    /// The output could not be written. What was written before can be read.
    WriteFailed(io::Error),
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    pub stop: Stop,
    /// The totals of what was written; `None`, after a warning, if they could not be counted.
    pub summary: Option<Summary>,
    /// How the command ended, unless we had to end it because the time was up, or it is still running.
    pub status: Option<ExitStatus>,
    /// What became of an earlier recording of the same name.
    pub earlier: Option<Earlier>,
}
