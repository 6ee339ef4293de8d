//! Why nothing could be recorded.

use std::io;

/// A failure to start recording. Each message names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request is wrong on any machine.
    #[error("{0}")]
    Usage(String),
    /// This machine, or this user, cannot do what was asked.
    #[error("{0}")]
    Unavailable(String),
    #[error("{action}")]
    #[non_exhaustive]
    System {
        /// What could not be done.
        action: String,
        source: io::Error,
    },
}

impl Error {
    pub(crate) fn system(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::System { action: action.into(), source }
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
