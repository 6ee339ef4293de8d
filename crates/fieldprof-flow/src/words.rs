//! Reasons in words, which saved profiles hold.

use fieldprof_types::Language;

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

    /// What it means, or what to do about it in a program of some language.
    pub fn remedy(self, language: Language) -> &'static str {
        use Language::{Go, Rust};
        match (self, language) {
            (Self::NoDebugInfo | Self::LineTablesOnly, Rust) => {
                "set `debug = true` under [profile.release] in Cargo.toml"
            }
            (Self::NoDebugInfo | Self::NoFunction, Go) => {
                "build with `go build`, without -s and -w in -ldflags"
            }
            (Self::UnknownGlobal, Rust | Go) => "a constant, or a variable that the debug info leaves out",
            (Self::CompilerData, Go) => "literals, jump tables, method tables and type descriptors",
            (Self::VoidPointer, Rust) => "a pointer whose type is erased; give it a typed local variable",
            (Self::VoidPointer, Go) => {
                "an unsafe.Pointer, or the value in an interface; give it a typed local variable"
            }
            (Self::IncompleteType, Rust | Go) => "a type of a C library; build that library with -g",
            (Self::SharedCode, Rust) => {
                "identical functions were merged into one; build with -Zmerge-functions=disabled"
            }
            (Self::BadDebugInfo, Go) => "build the program again",
            _ => self.words().2,
        }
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
            Self::Closure => {
                ("closure", "captured variables", "the variables that a closure uses from around it")
            }
            Self::Collector => (
                "garbage_collector",
                "garbage collector",
                "allocate fewer objects or fewer pointers, or raise GOGC",
            ),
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
                "identical functions were folded into one; link without --icf, and give gcc -fno-ipa-icf",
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
                "build with -g in place of -g1 or -gline-tables-only",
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
