//! Prints a layout as a declaration from which a compiler makes that very layout.

use fieldprof_types::{Keyword, Language, Layout, LayoutMember, Role};

use super::rules::{is_declared, is_tuple, packing, part};

/// Offsets stand in a column this far out, at most.
const WIDEST_CODE: usize = 56;

/// Lines of code, each with what is said of it.
type Lines = Vec<(String, Option<String>)>;

pub(super) fn declaration(layout: &Layout) -> String {
    let lines = if layout.language == Language::Rust { rust(layout) } else { c(layout) };
    let commented = lines.iter().filter(|(_, remark)| remark.is_some());
    let width = commented.map(|(code, _)| code.chars().count()).max().unwrap_or(0).min(WIDEST_CODE);
    let line = |(code, remark): &(String, Option<String>)| match remark {
        Some(remark) => format!("{code:width$}  /* {remark} */\n"),
        None => format!("{code}\n"),
    };
    lines.iter().map(line).collect()
}

/// `Link` for `struct net::Link`, and `Box<a::B>` for `geo::Box<a::B>`.
pub(super) fn own_name(name: &str) -> &str {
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

fn place(member: &LayoutMember) -> Option<String> {
    Some(match member.role {
        Role::Bitfield => {
            format!("{:4}:{} {:2} bits", member.offset(), member.bit_offset % 8, member.bit_size)
        }
        _ => format!("{:4} {:4}", member.offset(), member.bit_size / 8),
    })
}

fn keyword(layout: &Layout) -> &'static str {
    match layout.keyword {
        Keyword::Union => "union",
        Keyword::Class => "class",
        _ => "struct",
    }
}

fn c(layout: &Layout) -> Lines {
    let name = own_name(&layout.name);
    let is_typedef = layout.is_nameless && !name.starts_with('{');
    let base = |base: &LayoutMember| match base.role {
        Role::Base => format!("public {}", base.specifier),
        _ => format!("public virtual {}", base.specifier),
    };
    let bases: Vec<_> = layout.members.iter().filter(|member| member.is_base()).map(base).collect();
    let opening = match (layout.is_nameless, name.contains('<')) {
        (true, _) => format!("{}{}", if is_typedef { "typedef " } else { "" }, keyword(layout)),
        (false, true) => format!("template <> {} {name}", keyword(layout)),
        (false, false) => format!("{} {name}", keyword(layout)),
    };
    let colon = if bases.is_empty() { "" } else { " : " };
    let mut lines = vec![(format!("{opening}{colon}{} {{", bases.join(", ")), None)];
    if layout.keyword == Keyword::Class {
        lines.push(("public:".to_owned(), None));
    }
    let has_virtual_base =
        layout.members.iter().any(|member| matches!(member.role, Role::VirtualBase { .. }));
    if layout.members.iter().any(|member| member.role == Role::VtablePointer) && !has_virtual_base {
        let plain = name.split('<').next().unwrap_or(name);
        lines.push((
            format!("    virtual ~{plain}() {{}}"),
            Some("stands for the virtual functions".to_owned()),
        ));
    }
    body(layout, packing(layout), 1, &mut lines);
    let typedef = if is_typedef { format!(" {name}") } else { String::new() };
    lines.push((format!("}}{}{typedef};", attributes(layout, packing(layout))), None));
    if let Some(pack @ 2..) = packing(layout) {
        lines.insert(0, (format!("#pragma pack(push, {pack})"), None));
        lines.push(("#pragma pack(pop)".to_owned(), None));
    }
    lines
}

fn attributes(layout: &Layout, packing: Option<u64>) -> String {
    let packed = (packing == Some(1)).then(|| "packed".to_owned());
    let stated = if packed.is_some() && layout.alignment > 1 {
        Some(layout.alignment)
    } else {
        layout.forced_alignment
    };
    let is_implied =
        |alignment: &u64| layout.members.iter().any(|member| member.forced_alignment == Some(*alignment));
    let aligned = stated.filter(|alignment| !is_implied(alignment)).map(|to| format!("aligned({to})"));
    let all: Vec<_> = packed.into_iter().chain(aligned).collect();
    if all.is_empty() { String::new() } else { format!(" __attribute__(({}))", all.join(", ")) }
}

fn body(layout: &Layout, packing: Option<u64>, depth: usize, lines: &mut Lines) {
    let indent = "    ".repeat(depth);
    // What follows a base class is where the compiler puts it.
    let mut cursor = Some(0);
    for member in &layout.members {
        let part = part(member, packing);
        if !is_declared(member) {
            cursor = None;
            continue;
        }
        if let Some(cursor) =
            cursor.filter(|&cursor| !layout.overlaps() && part.place(cursor) < member.bit_offset)
        {
            filler(cursor..member.bit_offset, &indent, lines);
        }
        cursor = cursor.max(Some(part.bits.end));

        let width = if part.is_bitfield { format!(" : {}", member.bit_size) } else { String::new() };
        // gcc also states the alignment that a member has from its type.
        let is_needed =
            |to: &u64| packing.is_some() || member.nested.as_ref().is_none_or(|ty| ty.alignment < *to);
        let aligned = member
            .forced_alignment
            .filter(is_needed)
            .map(|to| format!(" __attribute__((aligned({to})))"))
            .unwrap_or_default();
        let packed = if member.is_packed { " __attribute__((packed))" } else { "" };
        let gap = if member.declarator.is_empty() { "" } else { " " };
        let rest = format!("{gap}{}{width}{packed}{aligned};", member.declarator);
        let remark = place(member).filter(|_| depth == 1);
        match member.nested.as_deref().filter(|_| member.is_inline) {
            Some(inner) => {
                let qualifiers = member.specifier.strip_suffix(&*inner.name).unwrap_or_default();
                lines.push((format!("{indent}{qualifiers}{} {{", keyword(inner)), None));
                // A pragma would reach beyond the inner type, so its gaps are spelled out instead.
                let packing = inner.is_packed.then_some(1);
                body(inner, packing, depth + 1, lines);
                let rest = if member.declarator.is_empty() { ";" } else { &rest };
                lines.push((format!("{indent}}}{}{rest}", attributes(inner, packing)), remark));
            }
            None => {
                let code =
                    member_pointer(member).unwrap_or_else(|| specifier(member, layout.language) + &rest);
                lines.push((format!("{indent}{code}"), remark));
            }
        }
    }
    for member in &layout.run_time_members {
        lines.push((format!("{indent}{} {};", specifier(member, layout.language), member.declarator), None));
    }
    let end = cursor.unwrap_or(u64::MAX).div_ceil(8);
    let has_tail = layout.members.last().is_none_or(|last| last.bit_size == 0);
    if !layout.overlaps()
        && !has_tail
        && end.checked_next_multiple_of(layout.alignment).is_some_and(|size| size < layout.size)
    {
        filler(8 * end..8 * layout.size, &indent, lines);
    }
}

/// Debug info leaves out unnamed bitfields, so their room has to be declared anew.
fn filler(bits: std::ops::Range<u64>, indent: &str, lines: &mut Lines) {
    let first_whole = bits.start.next_multiple_of(8).min(bits.end);
    let (bytes, last) = ((bits.end - first_whole) / 8, (bits.end - first_whole) % 8);
    let unnamed = |bits: u64| (bits > 0).then(|| format!("{indent}unsigned char : {bits};"));
    let whole = (bytes > 0).then(|| format!("{indent}char _unnamed{}[{bytes}];", lines.len()));
    lines.extend(
        [unnamed(first_whole - bits.start), whole, unnamed(last)]
            .into_iter()
            .flatten()
            .map(|code| (code, None)),
    );
}

/// A pointer to a member whose own type is not known. One to a method is twice as large.
fn member_pointer(member: &LayoutMember) -> Option<String> {
    let (class, name) = (member.specifier.strip_prefix("auto ")?, &member.declarator);
    Some(match member.array.map_or(member.size, |array| array.stride) {
        16 => format!("void ({class}{name})(/* its signature */);"),
        _ => format!("int /* its type */ {class}{name};"),
    })
}

fn specifier(member: &LayoutMember, language: Language) -> String {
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

fn rust(layout: &Layout) -> Lines {
    let natural = layout.members.iter().map(|member| member.alignment).max().unwrap_or(1);
    let representation = match packing(layout) {
        Some(1) => "C, packed".to_owned(),
        Some(pack) => format!("C, packed({pack})"),
        None if layout.alignment > natural => format!("C, align({})", layout.alignment),
        None => "C".to_owned(),
    };
    let name = own_name(&layout.name).split('<').next().unwrap_or_default();
    let is_tuple = is_tuple(layout);
    let (open, close) = if is_tuple { ("(", ");") } else { (" {", "}") };
    let mut lines =
        vec![(format!("#[repr({representation})]"), None), (format!("struct {name}{open}"), None)];
    for (index, member) in layout.members.iter().chain(&layout.run_time_members).enumerate() {
        let place = place(member).filter(|_| index < layout.members.len());
        let label = if is_tuple { String::new() } else { format!("{}: ", rust_name(member.label())) };
        lines.push((format!("    {label}{},", rust_type(&member.specifier)), place));
    }
    lines.push((close.to_owned(), None));
    lines
}

fn rust_name(name: &str) -> String {
    const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false \
        final fn for gen if impl in let loop macro match mod move mut override priv pub ref return static struct \
        trait true try type typeof unsafe unsized use virtual where while yield";
    if KEYWORDS.split(' ').any(|keyword| keyword == name) { format!("r#{name}") } else { name.to_owned() }
}

/// A type as source code spells it: without module paths, and with a lifetime on each reference.
fn rust_type(described: &str) -> String {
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
