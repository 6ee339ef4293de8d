//! Spells the lines that list a type and its members. Callers choose the members and align the lines.

mod names;

pub use names::{own_name, without_keyword};

use crate::{Language, Layout, LayoutMember, Role};

/// What opens the outermost type, and what closes it.
pub fn outermost(layout: &Layout) -> (String, String) {
    let head = head(layout);
    if layout.language == Language::Go {
        let named =
            if layout.name.starts_with("struct ") { String::new() } else { format!("type {} ", layout.name) };
        return (format!("{named}struct {{"), "}".to_owned());
    }
    if layout.language == Language::Rust {
        let aligned = layout.forced_alignment.map(|to| format!("#[repr(align({to}))] ")).unwrap_or_default();
        let representation = if layout.is_packed { "#[repr(packed)] " } else { &aligned };
        return (format!("{representation}{head} {{"), "}".to_owned());
    }
    let attributes = attributes(layout.is_packed, layout.forced_alignment);
    match typedef(layout) {
        Some(name) => (format!("typedef {head} {{"), format!("}}{attributes} {name};")),
        None => (format!("{head} {{"), format!("}}{attributes};")),
    }
}

/// A member of `outer` on one line, as two columns that a space or more must part. The second may be empty.
pub fn member(member: &LayoutMember, outer: &Layout) -> (String, String) {
    let declarator = &member.declarator;
    if member.is_base() {
        (format!("/* {} {} */", base_label(member), member.specifier), String::new())
    } else if matches!(member.role, Role::Variant { .. }) {
        (format!("{declarator},"), String::new())
    } else if outer.language == Language::Go {
        (declarator.to_string(), member.specifier.to_string())
    } else if outer.language == Language::Rust {
        (format!("{declarator}:"), format!("{},", member.specifier))
    } else {
        // What makes it a pointer goes with the type, unless that is in parentheses.
        let plain = &declarator[..declarator.find(['(', '[']).unwrap_or(declarator.len())];
        let (signs, rest) = declarator.split_at(plain.rfind(['*', '&', ' ']).map_or(0, |at| at + 1));
        (format!("{} {signs}", member.specifier).trim_end().to_owned(), tail(member, rest))
    }
}

/// What opens a member of `outer` that shows the members of its type, and what closes it.
pub fn opened(member: &LayoutMember, nested: &Layout, outer: &Layout) -> (String, String) {
    if matches!(member.role, Role::Variant { .. }) {
        return (format!("{} {{", member.declarator), "},".to_owned());
    }
    if outer.language == Language::Rust {
        return (format!("{}: {} {{", member.declarator, member.specifier), "},".to_owned());
    }
    if outer.language == Language::Go {
        let name = Some(&member.specifier).filter(|name| !name.starts_with("struct "));
        let remark = name.map(|name| format!("/* {name} */ ")).unwrap_or_default();
        let count = member.array.map(|it| format!("[{}]", it.count)).unwrap_or_default();
        return (format!("{} {remark}{count}struct {{", member.declarator), "}".to_owned());
    }
    let head = head(nested);
    let remark = match member.specifier.strip_suffix(&*nested.name).filter(|_| typedef(nested).is_none()) {
        _ if member.is_base() => format!("/* {} */ ", base_label(member)),
        Some(qualifiers) => qualifiers.to_owned(),
        None if head.split_once(' ').is_some_and(|(_, name)| name == member.specifier) => String::new(),
        None => format!("/* {} */ ", member.specifier),
    };
    // An array that a typedef names has no bounds in the member's own declarator.
    let array = member.array.filter(|_| !member.declarator.contains('[') && !member.is_column_major);
    let declarator =
        format!(" {}{}", member.declarator, array.map(|it| format!("[{}]", it.count)).unwrap_or_default());
    (
        format!("{remark}{head} {{"),
        format!("}}{}{}", attributes(nested.is_packed, None), tail(member, declarator.trim_end())),
    )
}

/// The typedef that names a nameless type.
fn typedef(layout: &Layout) -> Option<&str> {
    Some(&*layout.name).filter(|name| layout.is_nameless && !name.ends_with('}'))
}

fn base_label(member: &LayoutMember) -> &'static str {
    if member.role == Role::Base { "base" } else { "virtual base" }
}

/// `struct conn`, `class re2::DFA`, or `struct` alone for a type without a name.
fn head(layout: &Layout) -> String {
    match layout.language {
        _ if layout.is_nameless => layout.keyword.text().to_owned(),
        Language::C => layout.name.to_string(),
        _ => format!("{} {}", layout.keyword.text(), layout.name),
    }
}

/// What follows a C member's type: `flags:3 __attribute__((__aligned__(8)));`.
fn tail(member: &LayoutMember, declarator: &str) -> String {
    let width = if member.role == Role::Bitfield { format!(":{}", member.bit_size) } else { String::new() };
    format!("{declarator}{width}{};", attributes(member.is_packed, member.forced_alignment))
}

fn attributes(is_packed: bool, alignment: Option<u64>) -> String {
    let all = is_packed
        .then(|| "__packed__".to_owned())
        .into_iter()
        .chain(alignment.map(|to| format!("__aligned__({to})")));
    all.map(|it| format!(" __attribute__(({it}))")).collect()
}
