//! Every reason for which a sample has no type.

use fieldprof_flow::Reason;
use fieldprof_image::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Untyped {
    Analysis(Reason),
    InstructionFetch,
    NoMapping,
    Guest,
    GeneratedCode,
    Bpf,
    HeapRecorder,
    MissingBinary,
    BuildDiffers,
    BuildUnverified,
    UnreadableBinary,
    KernelAddressHidden,
}

impl From<Reason> for Untyped {
    fn from(reason: Reason) -> Self {
        Self::Analysis(reason)
    }
}

impl From<&Error> for Untyped {
    fn from(error: &Error) -> Self {
        match error {
            Error::Missing { .. } | Error::NoSuchFile { .. } => Self::MissingBinary,
            Error::BuildIdDiffers { .. } | Error::ContentsDiffer { .. } => Self::BuildDiffers,
            Error::BuildUnconfirmed { .. } => Self::BuildUnverified,
            Error::NoBinary { .. } => Self::GeneratedCode,
            Error::KernelAddressHidden => Self::KernelAddressHidden,
            _ => Self::UnreadableBinary,
        }
    }
}
