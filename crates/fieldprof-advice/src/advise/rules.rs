//! The rules of C, C++ and Rust that bind an order.

use fieldprof_profile::CacheLine;
use fieldprof_source::Hold;
use fieldprof_types::{Keyword, Language, Layout, LayoutMember, Role};

use super::shape::{Part, Plan, Shape};
use crate::lines::alignment_of;
use crate::words::{Library, Verdict};

/// Larger types, or types with more members, get no advice.
const LARGEST: u64 = 1 << 40;
const MOST_MEMBERS: usize = 4096;

/// Why a type's members have no order to choose, if they have none.
pub(super) fn obstacle(layout: &Layout) -> Option<Verdict> {
    let is_sane = |member: &LayoutMember| {
        member.end() <= layout.size
            && member.size <= LARGEST
            && member.alignment.is_power_of_two()
            && member.alignment <= 1 << 20
    };
    if layout.keyword == Keyword::Union {
        Some(Verdict::Union)
    } else if layout.keyword == Keyword::Enum {
        Some(Verdict::Enum)
    } else if layout.has_run_time_size {
        Some(Verdict::RunTimeSize)
    } else if layout.size > LARGEST || layout.members.len() > MOST_MEMBERS {
        Some(Verdict::TooLarge)
    } else if !layout.members.iter().all(is_sane)
        || !layout.alignment.is_power_of_two()
        || layout.alignment > 1 << 20
    {
        Some(Verdict::Contradictory)
    } else {
        None
    }
}

/// Whether its fields go by position, so that they cannot move.
pub(super) fn is_tuple(layout: &Layout) -> bool {
    layout.members.iter().any(|member| member.label().starts_with(|first: char| first.is_ascii_digit()))
}

/// The most alignment that a packed type gives its members.
fn packing(layout: &Layout) -> Option<u64> {
    let fits = |pack: &u64| {
        layout
            .members
            .iter()
            .all(|m| m.role == Role::Bitfield || m.offset() % m.alignment.min(*pack).max(1) == 0)
    };
    let is_forced = layout.language != Language::Rust && layout.forced_alignment.is_some();
    layout.is_packed.then(|| Some(layout.alignment).filter(|pack| !is_forced && fits(pack)).unwrap_or(1))
}

fn part(member: &LayoutMember, packing: Option<u64>) -> Part {
    let is_bitfield = member.role == Role::Bitfield;
    let is_whole = member.role == Role::Field && member.bit_size > 0;
    let bit_size =
        if is_whole { member.bit_size.max(member.size.saturating_mul(8)) } else { member.bit_size };
    let alignment = match packing {
        Some(1) => member.forced_alignment.unwrap_or(1),
        Some(pack) => member.alignment.min(pack),
        None if member.is_opaque => alignment_of(member.offset() | member.size | 8),
        None => member.alignment,
    };
    Part {
        bits: member.bit_offset..member.bit_offset.saturating_add(bit_size),
        alignment: alignment.max(1),
        cell: (is_bitfield && packing.is_none()).then(|| member.size.saturating_mul(8)),
        is_bitfield,
        gap: None,
    }
}

pub(super) fn is_declared(member: &LayoutMember) -> bool {
    matches!(member.role, Role::Field | Role::Bitfield)
}

/// The shape in which some holds are kept, and whatever the language fixes.
pub(super) fn shape(layout: &Layout, holds: Vec<Hold>, line: CacheLine) -> Shape {
    let members = &layout.members;
    let packing = packing(layout);
    let first_own = members.iter().position(|m| is_declared(m) && m.bit_size > 0).unwrap_or(members.len());
    let fixed =
        members[..first_own].iter().rposition(|member| !is_declared(member)).map_or(0, |last| last + 1);
    let head = if is_tuple(layout) { members.len() } else { fixed };
    let mut tail = members[head..].iter().position(|m| !is_declared(m)).map_or(members.len(), |at| head + at);
    // C code also runs past a last array of two, where two is the least that an object holds.
    let is_short = |last: &LayoutMember| {
        layout.language == Language::C && last.array.is_some_and(|array| array.count == 2)
    };
    if tail > head && (is_open_ended(&members[tail - 1], layout.language) || is_short(&members[tail - 1])) {
        tail -= 1;
    }
    let parts = members.iter().map(|member| part(member, packing)).collect();
    let mut shape = Shape::new(parts, head..tail, layout.size, layout.alignment, line, holds);
    if let Some(base) = last_base(layout, shape.head) {
        shape.floor = 8 * if lends_padding(base, members.get(head)) == Some(true) {
            data_end(base)
        } else {
            whole_end(base)
        };
    }
    shape
}

/// A flexible array, the older `[1]` that stands for one, or a struct that ends in either.
fn is_open_ended(member: &LayoutMember, language: Language) -> bool {
    match (member.array, &member.nested) {
        (Some(array), _) => array.count <= u64::from(matches!(language, Language::C | Language::Cpp)),
        (None, Some(nested)) if nested.overlaps() => {
            nested.members.iter().any(|arm| is_open_ended(arm, language))
        }
        (None, Some(nested)) => nested.members.last().is_some_and(|last| is_open_ended(last, language)),
        (None, None) => false,
    }
}

fn last_base(layout: &Layout, head: usize) -> Option<&LayoutMember> {
    layout.members[..head].iter().rfind(|member| member.bit_size > 0).filter(|member| member.is_base())
}

fn whole_end(base: &LayoutMember) -> u64 {
    base.end().max(base.offset() + base.size)
}

/// The end of a base class without its tail padding.
fn data_end(base: &LayoutMember) -> u64 {
    let end = |member: &LayoutMember| {
        if member.is_base() && member.bit_size > 0 { data_end(member) } else { member.end() }
    };
    let inner = base.nested.as_ref().and_then(|nested| nested.members.iter().map(end).max());
    base.offset().saturating_add(inner.unwrap_or(base.size).min(base.size))
}

/// Whether later members may lie in a base's tail padding. That depends on its constructors and
/// access specifiers, so it shows only if the next member is small enough to tell.
fn lends_padding(base: &LayoutMember, next: Option<&LayoutMember>) -> Option<bool> {
    let is_plain = base.nested.as_ref().is_none_or(|nested| nested.members.iter().all(is_declared));
    let next = next?;
    if !is_plain || next.offset() < whole_end(base) {
        Some(true)
    } else {
        (data_end(base).next_multiple_of(next.alignment) < whole_end(base)).then_some(false)
    }
}

/// The layout that a plan gives, with its padding as members.
pub(super) fn planned(layout: &Layout, shape: &Shape, plan: &Plan) -> Layout {
    let mut members: Vec<LayoutMember> = Vec::new();
    let mut names =
        (0..).map(|n| format!("_pad{n}")).filter(|name| layout.members.iter().all(|m| m.label() != name));
    let mut pad = |members: &mut Vec<LayoutMember>, before: Option<usize>| {
        for &(_, bytes) in plan.padding.iter().filter(|(place, _)| *place == before) {
            let offset = members.iter().map(LayoutMember::end).max().unwrap_or(0);
            members.push(padding(&names.next().unwrap_or_default(), offset, bytes, layout.language));
        }
    };
    for &index in &plan.order {
        pad(&mut members, Some(index));
        let mut member = layout.members[index].clone();
        member.bit_offset = plan.offsets[index];
        if is_declared(&member) {
            member.bit_size = shape.parts[index].bit_size();
        }
        members.push(member);
    }
    pad(&mut members, None);
    if let Some(base) = last_base(layout, shape.head)
        && let Some(first) = members.get_mut(shape.head)
    {
        let is_unclear = lends_padding(base, layout.members.get(shape.head)).is_none();
        if is_unclear && data_end(base).next_multiple_of(first.alignment) < first.offset() {
            first.forced_alignment = Some(base.alignment);
        }
        let start = first.bit_offset;
        for base in members[..shape.head].iter_mut().filter(|base| base.bit_size > 0) {
            base.bit_size = (8 * base.size).min(start.saturating_sub(base.bit_offset));
        }
    }
    let mut planned = layout.clone();
    planned.forced_alignment =
        if plan.alignment > layout.alignment { Some(plan.alignment) } else { layout.forced_alignment };
    (planned.members, planned.size, planned.alignment) = (members, plan.size, plan.alignment);
    planned
}

fn padding(name: &str, offset: u64, bytes: u64, language: Language) -> LayoutMember {
    let mut member = LayoutMember::default();
    (member.specifier, member.declarator) = match language {
        Language::Rust => (format!("[u8; {bytes}]"), name.to_owned()),
        Language::Go => (format!("[{bytes}]byte"), "_".to_owned()),
        _ => ("char".to_owned(), format!("{name}[{bytes}]")),
    };
    (member.name, member.bit_offset, member.bit_size, member.size) =
        (Some(name.into()), 8 * offset, 8 * bytes, bytes);
    member.array = Some(fieldprof_types::ArrayShape::new(bytes, 1));
    member
}

/// The header of a library or of the system that declares the type, if one does.
pub(super) fn foreign_header(layout: &Layout) -> Option<Library> {
    crate::library::origin(&layout.name, layout.language, layout.declared_at.as_ref())
}
