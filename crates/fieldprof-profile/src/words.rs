//! The words that a saved profile stores for each reason, and those for sizes.

use fieldprof_flow::Reason;
use fieldprof_types::Language;

use crate::Unknown;
use crate::untyped::Untyped;

impl Unknown {
    pub fn of_reason(reason: Reason, language: Language) -> Self {
        let remedy = Some(reason.remedy(language).to_owned());
        Self { key: reason.key().to_owned(), label: reason.label().to_owned(), remedy }
    }

    pub(crate) fn of_cause(cause: Untyped, language: Language) -> Self {
        const SUPPLY: &str = "name a folder that holds the recorded build with --symfs or --debug-dir, or a kernel with --vmlinux";
        let (key, label, remedy) = match cause {
            Untyped::Analysis(reason) => return Self::of_reason(reason, language),
            Untyped::InstructionFetch => ("instruction_fetch", "instruction fetch", None),
            Untyped::NoMapping => (
                "no_mapping",
                "address not mapped",
                Some("the recording does not say what was loaded there; for the kernel, record as root"),
            ),
            Untyped::Guest => ("guest", "guest or hypervisor", Some("record inside the guest")),
            Untyped::GeneratedCode => ("generated_code", "generated code", None),
            Untyped::Bpf => ("bpf", "BPF program", None),
            Untyped::HeapRecorder => ("heap_recorder", "following allocations", None),
            Untyped::MissingBinary => ("missing_binary", "binary not found", Some(SUPPLY)),
            Untyped::BuildDiffers => (
                "build_id_differs",
                "binary was rebuilt",
                Some(
                    "record again, or name a folder that holds the recorded build with --symfs or --debug-dir",
                ),
            ),
            Untyped::BuildUnverified => (
                "build_unverified",
                "binary may be another build",
                Some("record again, or name a folder that holds the recorded build with --symfs"),
            ),
            Untyped::UnreadableBinary => ("unreadable_binary", "binary cannot be read", Some(SUPPLY)),
            Untyped::KernelAddressHidden => (
                "kernel_address_hidden",
                "kernel address hidden",
                Some("record as root or after `sysctl kernel.kptr_restrict=0`"),
            ),
        };
        Self { key: key.to_owned(), label: label.to_owned(), remedy: remedy.map(str::to_owned) }
    }
}

/// `41 MiB`. Estimates have no more than two digits that count.
pub fn bytes(bytes: u64) -> String {
    let unit = (bytes.max(1).ilog2() / 10).min(4);
    let figure = bytes as f64 / (1u64 << (10 * unit)) as f64;
    let digits = usize::from(unit > 0 && figure < 9.95);
    format!("{figure:.digits$} {}", ["bytes", "KiB", "MiB", "GiB", "TiB"][unit as usize])
}
