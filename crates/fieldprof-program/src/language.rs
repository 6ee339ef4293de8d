//! The language in which to speak of a binary.

use fieldprof_flow::Reason;
use fieldprof_types::Language;

use crate::Program;

impl Program {
    /// The main one, by the marks that compilers leave even in a stripped binary.
    pub fn language(&self) -> Language {
        *self.language.get_or_init(|| {
            let compilers = self.image.section(".comment").map_or(&[][..], |section| section.1);
            if self.image.section(".go.buildinfo").is_some() {
                Language::Go
            } else if compilers.split(|&byte| byte == 0).any(|compiler| compiler.starts_with(b"rustc ")) {
                Language::Rust
            } else if self.image.functions().any(|symbol| symbol.name.starts_with("_Z")) {
                Language::Cpp
            } else {
                Language::C
            }
        })
    }

    /// How to give it debug info.
    pub fn debug_info_hint(&self) -> &'static str {
        Reason::NoDebugInfo.remedy(self.language())
    }

    pub fn language_at(&self, address: u64) -> Language {
        self.debug().and_then(|debug| debug.language_at(address)).unwrap_or_else(|| self.language())
    }
}
