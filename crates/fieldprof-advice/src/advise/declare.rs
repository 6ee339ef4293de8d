//! Chooses what to declare, so that a compiler makes a layout exactly as it is.

use fieldprof_types::declaration::Form;
pub(super) use fieldprof_types::declaration::own_name;
use fieldprof_types::{Language, Layout, LayoutMember, Role};

use super::rules::{is_declared, packing, part};

/// Offsets stand in a column this far out, at most.
const WIDEST_CODE: usize = 56;

/// Lines of code, each with what is said of it.
type Lines = Vec<(String, Option<String>)>;

pub(super) fn declaration(layout: &Layout) -> String {
    let form = Form::Source(packing(layout));
    let (first, last) = form.outermost(layout);
    let mut lines: Lines = first.lines().map(|line| (line.to_owned(), None)).collect();
    let has_role = |is_wanted: fn(Role) -> bool| layout.members.iter().any(|member| is_wanted(member.role));
    if has_role(|role| role == Role::VtablePointer)
        && !has_role(|role| matches!(role, Role::VirtualBase { .. }))
    {
        let name = own_name(&layout.name).split('<').next().unwrap_or_default();
        lines.push((
            format!("    virtual ~{name}() {{}}"),
            Some("stands for the virtual functions".to_owned()),
        ));
    }
    body(layout, form, 1, &mut lines);
    lines.push((last, None));
    let commented = lines.iter().filter(|(_, remark)| remark.is_some());
    let width = commented.map(|(code, _)| code.chars().count()).max().unwrap_or(0).min(WIDEST_CODE);
    let line = |(code, remark): &(String, Option<String>)| match remark {
        Some(remark) => format!("{code:width$}  /* {remark} */\n"),
        None => format!("{code}\n"),
    };
    lines.iter().map(line).collect()
}

fn place(member: &LayoutMember) -> Option<String> {
    Some(match member.role {
        Role::Bitfield => {
            format!("{:4}:{} {:2} bits", member.offset(), member.bit_offset % 8, member.bit_size)
        }
        _ => format!("{:4} {:4}", member.offset(), member.bit_size / 8),
    })
}

fn body(layout: &Layout, form: Form, depth: usize, lines: &mut Lines) {
    let (packing, is_rust) = (form.packing(), layout.language == Language::Rust);
    let has_fillers = !is_rust && !layout.overlaps();
    let indent = "    ".repeat(depth);
    // What follows a base class is where the compiler puts it.
    let mut cursor = Some(0);
    for member in &layout.members {
        let part = part(member, packing);
        if !is_declared(member) {
            cursor = None;
            continue;
        }
        if let Some(cursor) = cursor.filter(|&cursor| has_fillers && part.place(cursor) < member.bit_offset) {
            filler(cursor..member.bit_offset, &indent, lines);
        }
        cursor = cursor.max(Some(part.bits.end));

        let remark = place(member).filter(|_| depth == 1);
        match member.nested.as_deref().filter(|_| member.is_inline && !is_rust) {
            Some(inner) => {
                let (first, last) = form.opened(member, inner, layout);
                lines.push((format!("{indent}{first}"), None));
                body(inner, form.within(inner), depth + 1, lines);
                lines.push((format!("{indent}{last}"), remark));
            }
            None => lines.push((format!("{indent}{}", form.member(member, layout).0), remark)),
        }
    }
    for member in &layout.run_time_members {
        lines.push((format!("{indent}{}", form.member(member, layout).0), None));
    }
    let end = cursor.unwrap_or(u64::MAX).div_ceil(8);
    let has_tail = layout.members.last().is_none_or(|last| last.bit_size == 0);
    if has_fillers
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
