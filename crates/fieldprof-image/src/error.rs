//! Why a binary or its debug info cannot be used.

use std::io;
use std::path::{Path, PathBuf};

use crate::BuildId;

pub type Result<T> = std::result::Result<T, Error>;

/// Why a binary or its debug info cannot be used. Each message names the file and what to do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A path given by the user does not exist.
    #[error("{path} does not exist")]
    #[non_exhaustive]
    NoSuchFile { path: PathBuf },
    /// A recorded file is nowhere to be found.
    #[error("{path} is missing; {remedy}")]
    #[non_exhaustive]
    Missing { path: PathBuf, remedy: String },
    #[error(
        "{path} is not the build that was recorded (build id {}, recorded {recorded}); {remedy}",
        found.as_ref().map_or("none".into(), BuildId::to_string)
    )]
    #[non_exhaustive]
    BuildIdDiffers { path: PathBuf, recorded: BuildId, found: Option<BuildId>, remedy: String },
    /// The file's code or debug info is not what was recorded, whatever its build id says.
    #[error("{path} is not the build that was recorded (its code or debug info has changed); {remedy}")]
    #[non_exhaustive]
    ContentsDiffer { path: PathBuf, remedy: String },
    /// There is reason to doubt that the file is the recorded build, and no means to tell.
    #[error("{path} is not known to be the build that was recorded: {why}")]
    #[non_exhaustive]
    BuildUnconfirmed { path: PathBuf, why: String },
    /// The recording has no build id, and the kernel or module is of another release.
    #[error("{path} belongs to kernel {found}, but {recorded} was recorded; {remedy}")]
    #[non_exhaustive]
    ReleaseDiffers { path: PathBuf, recorded: String, found: String, remedy: String },
    /// The file is something other than ELF.
    #[error("{path} is not an ELF file; expected a program, a library, vmlinux or a kernel module")]
    #[non_exhaustive]
    NotElf { path: PathBuf },
    /// A file of split debug info has been overwritten by another build.
    #[error("{path} is from another build than the binary that names it; rebuild and record again")]
    #[non_exhaustive]
    StaleSplitUnit { path: PathBuf },
    /// The file cannot be opened or read.
    #[error("cannot read {path}: {cause}")]
    #[non_exhaustive]
    Unreadable { path: PathBuf, cause: String },
    /// The file's contents are invalid or beyond a limit.
    #[error("{path} is damaged: {cause}; rebuild it or copy it again")]
    #[non_exhaustive]
    Damaged { path: PathBuf, cause: String },
    /// The file is valid, but of a kind that is not read.
    #[error("{path} is not supported: {cause}")]
    #[non_exhaustive]
    Unsupported { path: PathBuf, cause: String },
    /// The mapping has no file behind it.
    #[error("{path} is memory with no binary behind it, such as generated code")]
    #[non_exhaustive]
    NoBinary { path: PathBuf },
    /// The recording does not say where the kernel was loaded.
    #[error(
        "the recording hides the kernel's address; record again as root or after \
         `sysctl kernel.kptr_restrict=0`, or pass that boot's /proc/kallsyms with --kallsyms"
    )]
    KernelAddressHidden,
    /// A binary could not be kept in the build cache.
    #[error("cannot keep a copy of {path}: {cause}")]
    #[non_exhaustive]
    NotCached { path: PathBuf, cause: String },
}

impl Error {
    pub(crate) fn io(path: &Path, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::NoSuchFile { path: path.into() },
            _ => Self::Unreadable { path: path.into(), cause: error.to_string() },
        }
    }

    pub(crate) fn damaged(path: &Path, cause: impl ToString) -> Self {
        Self::Damaged { path: path.into(), cause: cause.to_string() }
    }
}
