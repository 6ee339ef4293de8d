//! Members and types as source code.

use fieldprof_types::{Language, Layout, LayoutMember, Role};

/// A declaration as two columns, which are aligned apart.
pub type Columns = (String, String);

fn attributes(is_packed: bool, alignment: Option<u64>) -> String {
    let packed = is_packed.then(|| " __attribute__((__packed__))".to_owned());
    packed
        .into_iter()
        .chain(alignment.map(|bytes| format!(" __attribute__((__aligned__({bytes})))")))
        .collect()
}

/// `struct conn`, `class re2::DFA`, or `struct` alone for a type without a name.
fn head(layout: &Layout) -> String {
    match layout.language {
        _ if layout.is_nameless => layout.keyword.text().to_owned(),
        Language::C => layout.name.to_string(),
        _ => format!("{} {}", layout.keyword.text(), layout.name),
    }
}

/// The typedef that names a nameless type.
fn typedef(layout: &Layout) -> Option<&str> {
    Some(&*layout.name).filter(|name| layout.is_nameless && !name.ends_with('}'))
}

/// The first and last lines of the outermost type.
pub fn outermost(layout: &Layout) -> (String, String) {
    let head = head(layout);
    if layout.language == Language::Rust {
        let packed = layout.is_packed.then(|| "#[repr(packed)] ".to_owned());
        let repr =
            packed.or_else(|| layout.forced_alignment.map(|bytes| format!("#[repr(align({bytes}))] ")));
        return (format!("{}{head} {{", repr.unwrap_or_default()), "}".to_owned());
    }
    let attributes = attributes(layout.is_packed, layout.forced_alignment);
    match typedef(layout) {
        Some(name) => (format!("typedef {head} {{"), format!("}}{attributes} {name};")),
        None => (format!("{head} {{"), format!("}}{attributes};")),
    }
}

/// What follows a C member's type: `flags:3 __attribute__((__aligned__(8)));`.
fn tail(member: &LayoutMember, declarator: &str) -> String {
    let width = if member.role == Role::Bitfield { format!(":{}", member.bit_size) } else { String::new() };
    format!("{declarator}{width}{};", attributes(member.is_packed, member.forced_alignment))
}

fn base_label(member: &LayoutMember) -> &'static str {
    if member.role == Role::Base { "base" } else { "virtual base" }
}

/// A member on one line.
pub fn collapsed(member: &LayoutMember, language: Language) -> Columns {
    if member.is_base() {
        return (format!("/* {} {} */", base_label(member), member.specifier), String::new());
    }
    match member.role {
        Role::Variant { .. } => (format!("{},", member.declarator), String::new()),
        _ if language == Language::Rust => {
            (format!("{}:", member.declarator), format!("{},", member.specifier))
        }
        _ => {
            // What makes it a pointer goes with the type, unless that is in parentheses.
            let plain =
                &member.declarator[..member.declarator.find(['(', '[']).unwrap_or(member.declarator.len())];
            let (signs, declarator) =
                member.declarator.split_at(plain.rfind(['*', '&', ' ']).map_or(0, |at| at + 1));
            (format!("{} {signs}", member.specifier).trim_end().to_owned(), tail(member, declarator))
        }
    }
}

/// The first and last lines of a member that shows its own members.
pub fn expanded(member: &LayoutMember, nested: &Layout, language: Language) -> (String, String) {
    if matches!(member.role, Role::Variant { .. }) {
        return (format!("{} {{", member.declarator), "},".to_owned());
    }
    if language == Language::Rust {
        return (format!("{}: {} {{", member.declarator, member.specifier), "},".to_owned());
    }
    let head = head(nested);
    let is_own_name = member.specifier.ends_with(&*nested.name) && typedef(nested).is_none();
    let remark = match member.is_base() {
        true => format!("/* {} */ ", base_label(member)),
        false if is_own_name => member.specifier[..member.specifier.len() - nested.name.len()].to_owned(),
        false if head.split_once(' ').is_some_and(|(_, name)| name == member.specifier) => String::new(),
        false => format!("/* {} */ ", member.specifier),
    };
    // An array that a typedef names has no bounds in the member's own declarator.
    let bounds = member
        .array
        .filter(|_| !member.declarator.contains('[') && !member.is_column_major)
        .map(|array| format!("[{}]", array.count));
    let declarator = format!(" {}{}", member.declarator, bounds.unwrap_or_default());
    let packed = attributes(nested.is_packed, None);
    (format!("{remark}{head} {{"), format!("}}{packed}{}", tail(member, declarator.trim_end())))
}
