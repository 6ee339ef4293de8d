//! Standard-library names, shortened for reading.

use std::borrow::Cow;

/// Namespaces that source code never spells.
const HIDDEN_NAMESPACES: [&str; 5] = ["(anonymous namespace)::", "__cxx11::", "__1::", "__ndk1::", "_V2::"];

/// Trailing template arguments that are the defaults, when made from the first argument.
const DEFAULTS_OF_FIRST: [&str; 7] = [
    "std::char_traits",
    "std::default_delete",
    "std::equal_to",
    "std::hash",
    "std::less",
    "std::allocator",
    "std::deque",
];

/// Trailing arguments that are always the defaults.
const DEFAULTS: [&str; 4] = ["Global", "RandomState", "(__gnu_cxx::_Lock_policy)2", "__gnu_cxx::_S_atomic"];

/// Rust modules whose items are known by their own names.
const RUST_LIBRARIES: [&str; 2] = ["core::", "alloc::"];

/// The modules of Rust's `std`, as opposed to the classes of C++'s.
const RUST_STD_MODULES: [&str; 11] =
    ["collections", "ffi", "fs", "hash", "io", "net", "path", "process", "sync", "thread", "time"];

/// Arguments nested deeper than this are left as they are.
const MAX_NESTING: usize = 64;

/// Drops default allocators, traits and hidden namespaces from a C++ name, and the standard
/// library's module paths from a Rust name.
pub fn shorten(name: &str) -> Cow<'_, str> {
    if !name.contains("::") {
        return name.into();
    }
    let mut rest = name;
    let mut short = argument(&mut rest, 0);
    // What follows an unbalanced `>` or `,`, as in an operator's name.
    while let Some(stop) = rest.chars().next() {
        rest = &rest[stop.len_utf8()..];
        short.push(stop);
        short += &argument(&mut rest, 0);
    }
    short.into()
}

/// Shortens the text up to the next `,` or `>` at this level.
fn argument(rest: &mut &str, nesting: usize) -> String {
    let mut text = String::new();
    let mut parentheses = 0usize;
    while let Some(next) = rest.chars().next() {
        if next.is_alphabetic() || next == '_' || next == '(' {
            skip_hidden_path(rest, &text);
        }
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        text += &rest[..word];
        *rest = &rest[word..];
        let Some(next) = rest.chars().next().filter(|_| word == 0) else { continue };
        match next {
            ',' if parentheses == 0 => break,
            '>' if parentheses == 0 && !text.ends_with('-') => break,
            '(' | '[' => parentheses += 1,
            ')' | ']' => parentheses = parentheses.saturating_sub(1),
            _ => {}
        }
        *rest = &rest[next.len_utf8()..];
        if next == '<' && nesting < MAX_NESTING && !text.trim_end_matches('<').ends_with("operator") {
            append_arguments(&mut text, rest, nesting + 1);
        } else {
            text.push(next);
        }
    }
    text
}

fn skip_hidden_path(rest: &mut &str, before: &str) {
    while let Some(after) = HIDDEN_NAMESPACES.iter().find_map(|hidden| rest.strip_prefix(hidden)) {
        *rest = after;
    }
    let in_std = || {
        let module = rest.strip_prefix("std::").and_then(|path| path.split_once("::"));
        module.is_some_and(|(module, _)| RUST_STD_MODULES.contains(&module))
    };
    if before.ends_with("::") || !(RUST_LIBRARIES.iter().any(|name| rest.starts_with(name)) || in_std()) {
        return;
    }
    // Modules are in lower case. A path without a capitalised item is a function's, or C++.
    let is_module =
        |name: &str| name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'_');
    let mut item = *rest;
    while let Some((_, after)) = item.split_once("::").filter(|(module, _)| is_module(module)) {
        item = after;
    }
    if item.starts_with(|c: char| c.is_ascii_uppercase()) {
        *rest = item;
    }
}

/// Appends `<arguments>` to the template's name; `rest` starts after the `<`.
fn append_arguments(text: &mut String, rest: &mut &str, nesting: usize) {
    let mut arguments = vec![argument(rest, nesting).trim().to_owned()];
    while let Some(after) = rest.strip_prefix(',') {
        *rest = after;
        arguments.push(argument(rest, nesting).trim().to_owned());
    }
    let closing = rest.strip_prefix('>');
    *rest = closing.unwrap_or(rest);
    let start = text.rfind(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
    let template = &text[start.map_or(0, |at| text.ceil_char_boundary(at + 1))..];
    let is_std = template.starts_with("std::");
    while let [first, .., last] = &arguments[..]
        && (DEFAULTS.contains(&last.as_str()) || is_std && is_default(template, first, last))
    {
        arguments.pop();
    }
    match template.strip_prefix("std::basic_") {
        Some(plain) if arguments == ["char"] => {
            let name = text.len() - plain.len();
            text.replace_range(name - "basic_".len()..name, "");
        }
        _ => {
            text.push('<');
            *text += &arguments.join(", ");
            text.extend(closing.map(|_| '>'));
        }
    }
}

fn is_default(template: &str, first: &str, last: &str) -> bool {
    let Some((outer, inner)) = last.strip_suffix('>').and_then(|last| last.split_once('<')) else {
        return false;
    };
    let is_adaptor = matches!(template, "std::stack" | "std::queue");
    !matches!(template, "std::pair" | "std::tuple" | "std::variant")
        && (outer == "std::allocator"
            || inner == first && DEFAULTS_OF_FIRST.contains(&outer) && (outer != "std::deque" || is_adaptor))
}

#[cfg(test)]
mod tests {
    use super::shorten;

    #[test]
    fn standard_names_lose_their_defaults() {
        let string = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";
        let map = format!(
            "std::map<{string}, int, std::less<{string} >, std::allocator<std::pair<const {string}, int> > >"
        );
        for (long, short) in [
            (string, "std::string"),
            (&map, "std::map<std::string, int>"),
            ("std::set<int, std::greater<int>, std::allocator<int> >", "std::set<int, std::greater<int>>"),
            ("std::vector<a::B*, std::allocator<a::B*> >::iterator", "std::vector<a::B*>::iterator"),
            ("geo::(anonymous namespace)::Box<int>", "geo::Box<int>"),
            (
                "alloc::vec::Vec<core::option::Option<app::Row>, alloc::alloc::Global>",
                "Vec<Option<app::Row>>",
            ),
            ("(usize, &alloc::string::String)", "(usize, &String)"),
            (
                "std::collections::hash::map::HashMap<u8, u8, std::hash::random::RandomState>",
                "HashMap<u8, u8>",
            ),
        ] {
            assert_eq!(shorten(long), short);
        }
    }

    #[test]
    fn other_names_stay_whole() {
        for name in [
            "app::core::Engine",
            "std::function<void (int, a::B)>",
            "std::pair<int, std::less<int>>",
            "a::operator<<",
            "a::operator->",
            "a::F<fn(u8) -> u8, é>",
            "a::B<c",
            "a::>,>",
        ] {
            assert_eq!(shorten(name), name);
        }
    }
}
