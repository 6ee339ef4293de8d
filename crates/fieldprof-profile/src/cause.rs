//! Every reason for which a sample has no type.

use fieldprof_flow::Reason;
use fieldprof_image::Error;

use crate::Unknown;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Cause {
    Analysis(Reason),
    InstructionFetch,
    NoMapping,
    Guest,
    GeneratedCode,
    Bpf,
    MissingBinary,
    BuildDiffers,
    BuildUnverified,
    UnreadableBinary,
    KernelAddressHidden,
}

impl From<Reason> for Cause {
    fn from(reason: Reason) -> Self {
        Self::Analysis(reason)
    }
}

impl From<&Error> for Cause {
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

impl From<Reason> for Unknown {
    fn from(reason: Reason) -> Self {
        let remedy = Some(reason.remedy().to_owned());
        Self { key: reason.key().to_owned(), label: reason.label().to_owned(), remedy }
    }
}

impl From<Cause> for Unknown {
    fn from(cause: Cause) -> Self {
        const SUPPLY: &str = "name a folder that holds the recorded build with --symfs or --debug-dir, or a kernel with --vmlinux";
        let (key, label, remedy) = match cause {
            Cause::Analysis(reason) => return reason.into(),
            Cause::InstructionFetch => ("instruction_fetch", "instruction fetch", None),
            Cause::NoMapping => (
                "no_mapping",
                "address not mapped",
                Some("the recording does not say what was loaded there; for the kernel, record as root"),
            ),
            Cause::Guest => ("guest", "guest or hypervisor", Some("record inside the guest")),
            Cause::GeneratedCode => ("generated_code", "generated code", None),
            Cause::Bpf => ("bpf", "BPF program", None),
            Cause::MissingBinary => ("missing_binary", "binary not found", Some(SUPPLY)),
            Cause::BuildDiffers => (
                "build_id_differs",
                "binary was rebuilt",
                Some(
                    "record again, or name a folder that holds the recorded build with --symfs or --debug-dir",
                ),
            ),
            Cause::BuildUnverified => (
                "build_unverified",
                "binary may be another build",
                Some("record again, or name a folder that holds the recorded build with --symfs"),
            ),
            Cause::UnreadableBinary => ("unreadable_binary", "binary cannot be read", Some(SUPPLY)),
            Cause::KernelAddressHidden => (
                "kernel_address_hidden",
                "kernel address hidden",
                Some("record as root or after `sysctl kernel.kptr_restrict=0`"),
            ),
        };
        Self { key: key.to_owned(), label: label.to_owned(), remedy: remedy.map(str::to_owned) }
    }
}
