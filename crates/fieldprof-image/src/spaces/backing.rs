//! What a mapping's name says about the memory behind it.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backing {
    File,
    /// The kernel's virtual shared object.
    Vdso,
    Stack,
    /// The heap, or other data that no file holds.
    Anonymous,
    /// Code that a process generated.
    Jit,
    /// vmlinux.
    Kernel,
    Module,
    Bpf,
    /// Other code that the kernel generated, such as ftrace and kprobe trampolines.
    KernelGenerated,
}

impl Backing {
    pub fn has_binary(self) -> bool {
        matches!(self, Self::File | Self::Vdso | Self::Kernel | Self::Module)
    }

    pub fn in_process(name: &str, executable: bool) -> Self {
        const FILELESS: [&str; 7] =
            ["[", "/memfd:", "//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "anon_inode:"];
        if name == "[vdso]" {
            Self::Vdso
        } else if name.starts_with("[stack") {
            Self::Stack
        } else if name == "[vsyscall]" || name == "[uprobes]" {
            Self::KernelGenerated
        } else if name.is_empty() || FILELESS.iter().any(|prefix| name.starts_with(prefix)) {
            if executable { Self::Jit } else { Self::Anonymous }
        } else {
            Self::File
        }
    }

    pub(super) fn in_kernel(name: &str) -> Self {
        if name.starts_with(KERNEL_NAME) {
            Self::Kernel
        } else if name.starts_with("bpf_") || name == "[bpf]" {
            Self::Bpf
        } else if name.starts_with("[__builtin__") {
            Self::KernelGenerated
        } else if module_name(name).is_some() {
            Self::Module
        } else if name.contains("vmlinux") {
            Self::Kernel
        } else {
            Self::KernelGenerated
        }
    }
}

/// The name of the kernel's mapping, before that of the symbol whose address the mapping gives.
pub(crate) const KERNEL_NAME: &str = "[kernel.kallsyms]";

/// The name of a module as the kernel spells it, from `[name]` or the path of its file.
pub(crate) fn module_name(name: &str) -> Option<String> {
    let bracketed = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
    let from_path = || {
        let file = name.rsplit('/').next()?;
        [".ko", ".ko.xz", ".ko.zst", ".ko.gz", ".ko.debug"]
            .iter()
            .find_map(|suffix| file.strip_suffix(suffix))
    };
    bracketed.or_else(from_path).map(|name| name.replace('-', "_"))
}
