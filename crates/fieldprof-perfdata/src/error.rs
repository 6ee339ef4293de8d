//! Why a recording cannot be read at all. Lesser trouble is a [`Warning`](crate::Warning).

/// A recording that cannot be read. The message does not name the file: the caller adds that.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Opening or reading failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// There is not a single byte.
    #[error("it is empty; make a recording with `fieldprof record -- COMMAND`")]
    Empty,
    /// It does not start as a perf.data does.
    #[error("it is not a perf.data recording; make one with `fieldprof record -- COMMAND`")]
    NotARecording,
    /// A part without which nothing can be read is missing or inconsistent.
    #[error("the recording is damaged: {0}; record it again")]
    Damaged(&'static str),
    /// A sample carries more or fewer counters than its group has members.
    #[error("a sample of {event} carries {found} counters, but its group has {expected} members")]
    #[non_exhaustive]
    GroupSize { event: String, found: usize, expected: usize },
    /// One of the stated limits, all far above real use, is exceeded.
    #[error("the recording exceeds a limit: {0}")]
    Limit(&'static str),
}
