//! Names and types as source code has them, where debug info has them otherwise.

use crate::{Language, LayoutMember};

/// `Link` for `struct net::Link`, and `Box<a::B>` for `geo::Box<a::B>`.
pub fn own_name(name: &str) -> &str {
    let mut depth = 0usize;
    let mut start = 0;
    for (at, character) in name.char_indices() {
        match character {
            '<' | '(' | '{' | '[' => depth += 1,
            '>' | ')' | '}' | ']' => depth = depth.saturating_sub(1),
            ':' | ' ' if depth == 0 => start = at + 1,
            _ => {}
        }
    }
    &name[start..]
}

pub fn without_keyword(name: &str) -> &str {
    ["struct ", "union ", "class "].iter().find_map(|keyword| name.strip_prefix(keyword)).unwrap_or(name)
}

/// A pointer to a member whose own type is not known. One to a method is twice as large.
pub(super) fn member_pointer(member: &LayoutMember) -> Option<String> {
    let (class, name) = (member.specifier.strip_prefix("auto ")?, &member.declarator);
    Some(match member.array.map_or(member.size, |array| array.stride) {
        16 => format!("void ({class}{name})(/* its signature */);"),
        _ => format!("int /* its type */ {class}{name};"),
    })
}

pub(super) fn specifier(member: &LayoutMember, language: Language) -> String {
    let element = member.array.map_or(member.size, |array| array.stride);
    let integer = match element {
        _ if member.is_pointer => "int",
        1 => "char",
        2 => "short",
        8 => "long",
        _ => "int",
    };
    match member.specifier.split_once("enum {") {
        Some((qualifiers, _)) => format!("{qualifiers}unsigned {integer} /* its nameless enum */"),
        // Only pointers get here with a nameless aggregate.
        None if member.specifier.ends_with('}') => "void /* its nameless struct */".to_owned(),
        None if language == Language::Cpp && member.bit_size == 0 && member.array.is_none() => {
            format!("[[no_unique_address]] {}", member.specifier)
        }
        None => member.specifier.clone(),
    }
}

pub(super) fn rust_name(name: &str) -> String {
    const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false \
        final fn for gen if impl in let loop macro match mod move mut override priv pub ref return static struct \
        trait true try type typeof unsafe unsized use virtual where while yield";
    if KEYWORDS.split(' ').any(|keyword| keyword == name) { format!("r#{name}") } else { name.to_owned() }
}

/// A type as source code spells it: without module paths, and with a lifetime on each reference.
pub(super) fn rust_type(described: &str) -> String {
    let mut text = String::new();
    let mut rest = described;
    while !rest.is_empty() {
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let (piece, after) = rest.split_at(if word > 0 { word } else { rest.ceil_char_boundary(1) });
        rest = after.strip_prefix("::").filter(|_| word > 0).unwrap_or(after);
        if rest.len() == after.len() {
            text += if piece == "&" { "&'static " } else { piece };
        }
    }
    // The generic form of the atomics is not stable.
    for integer in ["bool", "u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize"] {
        text = text.replace(
            &format!("Atomic<{integer}>"),
            &format!("Atomic{}{}", integer[..1].to_uppercase(), &integer[1..]),
        );
    }
    text.replace("Atomic<*mut ", "AtomicPtr<")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_paths() {
        assert_eq!(own_name("geo::Box<a::B, unsigned int>"), "Box<a::B, unsigned int>");
        assert_eq!(own_name("struct conn"), "conn");
        assert_eq!(
            rust_type("Option<&mut app::db::Row<Atomic<u64>>>"),
            "Option<&'static mut Row<AtomicU64>>"
        );
    }
}
