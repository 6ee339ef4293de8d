//! Reasons in words, which saved profiles hold.

use crate::answer::Reason;

impl Reason {
    /// A name for scripts, such as `no_debug_info`.
    pub fn key(self) -> &'static str {
        self.words().0
    }

    /// A few words for a table.
    pub fn label(self) -> &'static str {
        self.words().1
    }

    /// What it means, or what to do about it.
    pub fn remedy(self) -> &'static str {
        self.words().2
    }

    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::NoMemoryAccess => {
                ("no_memory_access", "no memory access", "computation and branches; no layout changes this")
            }
            Self::Stack => {
                ("stack", "stack", "spills, saved registers and return addresses; no layout changes this")
            }
            Self::StackCanary => ("stack_canary", "stack canary", "the cost of -fstack-protector"),
            Self::CompilerData => {
                ("compiler_data", "compiler data", "literals, jump tables, vtables and the GOT")
            }
            Self::UnknownGlobal => {
                ("unknown_global", "unknown global", "build the file that defines the variable with -g")
            }
            Self::UntrackedRegister => (
                "untracked_register",
                "untracked register",
                "`fieldprof explain ADDRESS` shows where the trail ends",
            ),
            Self::VoidPointer => ("void_pointer", "void pointer", "give the pointer a typed local variable"),
            Self::IncompleteType => (
                "incomplete_type",
                "incomplete type",
                "build with -fstandalone-debug (clang) or -femit-class-debug-always (g++)",
            ),
            Self::OutsideType => (
                "outside_type",
                "outside its type",
                "a cast that the debug info does not show; give it a typed local variable",
            ),
            Self::ConflictingTypes => {
                ("conflicting_types", "conflicting types", "`fieldprof explain ADDRESS` lists the candidates")
            }
            Self::SharedCode => (
                "shared_code",
                "shared code",
                "identical functions were folded into one; link without --icf, use -fno-ipa-icf (gcc) or \
                 -Zmerge-functions=disabled (rustc)",
            ),
            Self::RunTimeOffset => (
                "run_time_offset",
                "run-time offset",
                "the program adds a number of bytes to the pointer, so any member may be meant",
            ),
            Self::AmbiguousPredecessor => (
                "ambiguous_predecessor",
                "several ways here",
                "precise hardware samples tell which access it was",
            ),
            Self::UnknownCaller => (
                "unknown_caller",
                "unknown caller",
                "record with `fieldprof record`, which samples the return address",
            ),
            Self::NoDebugInfo => (
                "no_debug_info",
                "no debug info",
                "build with -g, install the debug package, or set DEBUGINFOD_URLS",
            ),
            Self::Assembly => {
                ("assembly", "assembly code", "written in assembly, so only a caller can say what it touches")
            }
            Self::LineTablesOnly => (
                "line_tables_only",
                "line tables only",
                "build with -g; for Rust set `debug = true` under [profile.release] in Cargo.toml",
            ),
            Self::BadDebugInfo => (
                "bad_debug_info",
                "unreadable debug info",
                "check for a missing .dwo or dwz file, or rebuild",
            ),
            Self::NoFunction => ("no_function", "no function", "use the unstripped binary or its debug file"),
            Self::Undecodable => (
                "undecodable",
                "unknown instruction",
                "the decoder does not know this instruction (a new extension, or data among code)",
            ),
            Self::TooLarge => {
                ("too_large", "function too large", "the function is beyond the analysis's limits")
            }
            Self::UnsupportedArchitecture => (
                "unsupported_architecture",
                "unsupported architecture",
                "fieldprof does not decode this processor's instructions",
            ),
        }
    }
}
