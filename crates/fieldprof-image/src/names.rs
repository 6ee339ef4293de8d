//! Linker names: as text, and as the source spells them.

use std::borrow::Cow;
use std::fmt::{self, Write};

use crate::file::Bytes;

/// Longer names are cut, since any number of symbols can share one string.
const LONGEST_NAME: usize = 16 << 10;
/// Longer names stay mangled: substitutions let a short name expand exponentially.
const LONGEST_DEMANGLED: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Names {
    bytes: Bytes,
    /// Owns the names whose text differs from their bytes.
    rewritten: elsa::sync::FrozenMap<u32, String>,
}

impl Names {
    pub fn new(bytes: Bytes) -> Self {
        Self { bytes, ..Self::default() }
    }

    /// The name at an offset, without the version that follows an `@`.
    pub fn at(&self, offset: u32) -> &str {
        let rest = self.bytes.get(offset as usize..).unwrap_or_default();
        let rest = rest.get(..LONGEST_NAME).unwrap_or(rest);
        match String::from_utf8_lossy(&rest[..memchr::memchr2(0, b'@', rest).unwrap_or(rest.len())]) {
            Cow::Borrowed(name) => name,
            Cow::Owned(name) => self.rewritten.insert(offset, name),
        }
    }
}

/// A Rust or C++ symbol as the source spells it, without hash or parameters. Others are unchanged.
///
/// The compiler's suffixes, such as `.cold` and `.isra.0`, are kept.
pub fn demangle(name: &str) -> Cow<'_, str> {
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        let mut text = Bounded(String::new());
        return write!(text, "{rust:#}").map_or(name.into(), |()| text.0.into());
    }
    demangle_cpp(name).map_or(name.into(), Cow::Owned)
}

fn demangle_cpp(name: &str) -> Option<String> {
    if !name.starts_with("_Z") {
        return None;
    }
    let (mangled, suffix) = name.split_at(name.find('.').unwrap_or(name.len()));
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let mut text = Bounded(String::new());
    cpp_demangle::Symbol::new(mangled).ok()?.structured_demangle(&mut text, &options).ok()?;
    Some(text.0 + suffix)
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_DEMANGLED { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_are_spelled_as_in_the_source() {
        assert_eq!(demangle("_ZN3re23DFA6SearchEPKci"), "re2::DFA::Search");
        assert_eq!(demangle("_ZN3re23DFA6SearchEPKci.cold"), "re2::DFA::Search.cold");
        assert_eq!(demangle("_ZN3geo3topIiEET_RKS1_"), "geo::top<int>");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(demangle("step.cold"), "step.cold");
        assert_eq!(demangle("_Znonsense"), "_Znonsense");
    }

    #[test]
    fn a_name_that_would_exceed_the_limit_stays_mangled() {
        // The ending decides between Rust and C++.
        for (ending, added) in [("17h0123456789abcdefE", ""), ("1fEv", "::f")] {
            let mangled = |length| format!("_ZN{length}{}{ending}", "a".repeat(length));
            assert_eq!(demangle(&mangled(16_000)), "a".repeat(16_000) + added);
            assert_eq!(demangle(&mangled(17_000)), mangled(17_000));
        }
    }
}
