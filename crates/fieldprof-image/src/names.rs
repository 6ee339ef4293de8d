//! Source-level spellings of linker names.

use std::borrow::Cow;

/// Longer names stay mangled: substitutions let a short name expand exponentially.
const LONGEST_DEMANGLED: usize = 16 << 10;

/// A Rust or C++ symbol as the source spells it, without hash or parameters. Others are unchanged.
///
/// The compiler's suffixes, such as `.cold` and `.isra.0`, are kept.
pub fn demangle(name: &str) -> Cow<'_, str> {
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        return format!("{rust:#}").into();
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

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_DEMANGLED { Err(std::fmt::Error) } else { Ok(()) }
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
}
