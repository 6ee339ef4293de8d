//! Functions and source lines as people name them.

use fieldprof_program::Program;
use fieldprof_types::without_template_arguments;

use crate::Source;

/// `ns::Pool::take` for `ns::Pool::take(int) const`.
pub fn without_parameters(function: &str) -> &str {
    let mut depth = 0usize;
    for (place, byte) in function.bytes().enumerate().rev() {
        match byte {
            b')' => depth += 1,
            b'(' if depth == 1 && place > 0 => return &function[..place],
            b'(' => depth = depth.saturating_sub(1),
            // The parentheses are then part of a scope, as in `(anonymous namespace)::f`.
            b':' | b'>' if depth == 0 => break,
            _ => {}
        }
    }
    function
}

/// Whether `wanted` names a function: in full, or without its parameters, template arguments,
/// outer scopes, return type or a clone's suffix such as `.isra.0`.
pub fn is_function_named(function: &str, wanted: &str) -> bool {
    // Shared code goes by the name of each function that it may be.
    function == wanted || function.split(" or ").any(|candidate| is_named(candidate, wanted))
}

fn is_named(function: &str, wanted: &str) -> bool {
    let is_tail = |name: &str| {
        name.strip_suffix(wanted)
            .is_some_and(|head| head.is_empty() || head.ends_with("::") || head.ends_with(' '))
    };
    if !function.contains(wanted.rsplit("::").next().unwrap_or(wanted)) {
        return false;
    }
    let bare = without_parameters(function);
    let plain = without_template_arguments(bare);
    [function, bare, &plain, plain.split('.').next().unwrap_or_default()].into_iter().any(is_tail)
}

/// An instruction's source line. Code inlined from a standard library counts for the line that uses it.
pub fn source_at(program: &Program, address: u64) -> Option<Source> {
    const LIBRARIES: [&str; 7] = [
        "/usr/include/",
        "/lib/gcc/",
        "/lib/llvm",
        "/lib/clang/",
        "/include/c++/",
        "/rustc/",
        "/rustlib/src/",
    ];
    let is_library =
        |file: &str| file.starts_with("/rust/deps/") || LIBRARIES.iter().any(|part| file.contains(part));
    let debug = program.debug()?;
    let mut place = debug.line_at(address)?;
    if is_library(&place.file) || place.line == 0 {
        let mut outer = debug.source_at(address).into_iter().filter_map(|frame| frame.place);
        place = outer.find(|place| !is_library(&place.file) && place.line != 0).unwrap_or(place);
    }
    (place.line != 0).then_some(Source { file: place.file, line: place.line })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_dropped() {
        assert_eq!(without_parameters("ns::Pool::take(void (*)(int)) const"), "ns::Pool::take");
        assert_eq!(without_parameters("Less::operator()(int, int)"), "Less::operator()");
        assert_eq!(without_parameters("(anonymous namespace)::walk"), "(anonymous namespace)::walk");
        assert_eq!(without_parameters("core::ptr::drop<(u8, u8)>"), "core::ptr::drop<(u8, u8)>");
    }

    #[test]
    fn functions_go_by_their_short_names() {
        for name in ["take", "Pool::take", "ns::Pool<int>::take", "ns::Pool<int>::take(int)"] {
            assert!(is_function_named("void ns::Pool<int>::take(int)", name), "{name}");
        }
        assert!(is_function_named("walk.isra.0", "walk"));
        assert!(is_function_named("<app::Table>::get", "Table::get"));
        assert!(!is_function_named("retake", "take"));
    }
}
