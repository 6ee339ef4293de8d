//! Functions as people name them.

use fieldprof_types::{is_package_prefix, without_import_paths, without_template_arguments};

/// `ns::Pool::take` for `ns::Pool::take(int) const`.
pub fn without_parameters(function: &str) -> &str {
    let mut depth = 0usize;
    for (place, byte) in function.bytes().enumerate().rev() {
        match byte {
            b')' => depth += 1,
            b'(' if depth == 1 && place > 0 => return &function[..place],
            b'(' => depth = depth.saturating_sub(1),
            // The parentheses are then part of a scope, as in `(anonymous namespace)::f` and `main.(*Pool).Take`.
            b':' | b'>' | b'.' if depth == 0 => break,
            _ => {}
        }
    }
    function
}

/// Whether `wanted` names a function: in full, or without its parameters, template arguments,
/// outer scopes, return type or a clone's suffix such as `.isra.0`.
pub fn is_function_named(function: &str, wanted: &str) -> bool {
    let wanted = &*without_import_paths(wanted);
    let is_tail = |name: &str| {
        name.strip_suffix(wanted).is_some_and(|head| {
            head.is_empty()
                || head.ends_with("::")
                || head.ends_with(' ')
                || is_package_prefix(head)
                || head.ends_with(").")
        })
    };
    if !function.contains(wanted.rsplit("::").next().unwrap_or(wanted)) {
        return false;
    }
    let bare = without_parameters(function);
    let plain = without_template_arguments(bare);
    [function, bare, &plain, plain.split('.').next().unwrap_or_default()].into_iter().any(is_tail)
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
        for name in ["Take", "(*Pool).Take", "shop.(*Pool).Take"] {
            assert!(is_function_named("example.org/shop.(*Pool).Take", name), "{name}");
        }
        assert!(!is_function_named("retake", "take"));
    }
}
