//! The rules of C, C++ and Rust that bind an order, and the signs that other code relies on it.

use fieldprof_types::{Keyword, Language, Layout, LayoutMember, Role};

use super::shape::{Part, Placer, Plan, Shape};
use super::usage::Usage;
use crate::levels::aggregate;
use crate::lines::line_step;
use crate::text::list;

/// Larger types, or types with more members, get no advice.
const LARGEST: u64 = 1 << 40;
const MOST_MEMBERS: usize = 4096;
/// A common beginning longer than this is a copy of a type rather than a header.
const LONGEST_HEADER: u64 = 48;

/// Why a type's members have no order to choose, if they have none.
pub(super) fn obstacle(layout: &Layout) -> Option<&'static str> {
    let is_sane = |member: &LayoutMember| {
        member.end() <= layout.size
            && member.size <= LARGEST
            && member.alignment.is_power_of_two()
            && member.alignment <= 1 << 20
    };
    if layout.keyword == Keyword::Union {
        Some("a union's members all start at offset 0")
    } else if layout.keyword == Keyword::Enum {
        Some("an enum's variants lie on top of each other")
    } else if layout.has_run_time_size {
        Some("its size and the offsets in it are known only at run time")
    } else if layout.size > LARGEST || layout.members.len() > MOST_MEMBERS {
        Some("it is beyond the limits of 1 TiB and 4,096 members")
    } else if !layout.members.iter().all(is_sane)
        || !layout.alignment.is_power_of_two()
        || layout.alignment > 1 << 20
    {
        Some("its debug info contradicts itself")
    } else {
        None
    }
}

/// Whether its fields go by position, so that they cannot move.
pub(super) fn is_tuple(layout: &Layout) -> bool {
    layout.members.iter().any(|member| member.label().starts_with(|first: char| first.is_ascii_digit()))
}

/// The most alignment that a packed type gives its members.
pub(super) fn packing(layout: &Layout) -> Option<u64> {
    let fits = |pack: &u64| {
        layout
            .members
            .iter()
            .all(|m| m.role == Role::Bitfield || m.offset() % m.alignment.min(*pack).max(1) == 0)
    };
    let is_forced = layout.language != Language::Rust && layout.forced_alignment.is_some();
    layout.is_packed.then(|| Some(layout.alignment).filter(|pack| !is_forced && fits(pack)).unwrap_or(1))
}

pub(super) fn part(member: &LayoutMember, packing: Option<u64>) -> Part {
    let is_bitfield = member.role == Role::Bitfield;
    let is_whole = member.role == Role::Field && member.bit_size > 0;
    let bit_size =
        if is_whole { member.bit_size.max(member.size.saturating_mul(8)) } else { member.bit_size };
    let alignment = match packing {
        Some(1) => member.forced_alignment.unwrap_or(1),
        Some(pack) => member.alignment.min(pack),
        None if member.is_opaque => line_step(member.offset() | member.size | 8),
        None => member.alignment,
    };
    Part {
        bits: member.bit_offset..member.bit_offset.saturating_add(bit_size),
        alignment: alignment.max(1),
        cell: (is_bitfield && packing.is_none()).then(|| member.size.saturating_mul(8)),
        is_bitfield,
    }
}

/// Whether the source declares it among the members.
pub(super) fn is_declared(member: &LayoutMember) -> bool {
    matches!(member.role, Role::Field | Role::Bitfield)
}

/// The shape in which the first `pinned` members stay, and whatever the language fixes.
pub(super) fn shape(layout: &Layout, pinned: usize) -> Shape {
    let members = &layout.members;
    let packing = packing(layout);
    let first_own = members.iter().position(|m| is_declared(m) && m.bit_size > 0).unwrap_or(members.len());
    let fixed =
        members[..first_own].iter().rposition(|member| !is_declared(member)).map_or(0, |last| last + 1);
    let mut head = fixed.max(pinned);
    while head > 0
        && members.get(head - 1..head + 1).is_some_and(|two| two.iter().all(|m| m.role == Role::Bitfield))
    {
        head += 1;
    }
    let mut tail = members[head..].iter().position(|m| !is_declared(m)).map_or(members.len(), |at| head + at);
    // C code also runs past a last array of two, where two is the least that an object holds.
    let is_short = |last: &LayoutMember| {
        layout.language == Language::C && last.array.is_some_and(|array| array.count == 2)
    };
    if tail > head && (is_open_ended(&members[tail - 1], layout.language) || is_short(&members[tail - 1])) {
        tail -= 1;
    }
    let parts = members.iter().map(|member| part(member, packing)).collect();
    let mut shape = Shape::new(parts, head, tail, layout.size, layout.alignment);
    if let Some(base) = last_base(layout, head) {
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
        (Some(array), _) => array.count <= u64::from(language != Language::Rust),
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
        _ => ("char".to_owned(), format!("{name}[{bytes}]")),
    };
    (member.name, member.bit_offset, member.bit_size, member.size) =
        (Some(name.into()), 8 * offset, 8 * bytes, bytes);
    member.array = Some(fieldprof_types::ArrayShape::new(bytes, 1));
    member
}

/// The header of a library or of the system that declares the type, if one does.
pub(super) fn foreign_header(layout: &Layout) -> Option<String> {
    crate::library::origin(&layout.name, layout.language, layout.declared_at.as_ref())
}

/// The members at the front that code may reach through a cast, and why it is thought so.
pub(super) fn header(usage: &Usage, layout: &Layout, others: &[Usage]) -> Option<(usize, String)> {
    let first = layout
        .members
        .first()
        .filter(|first| first.role == Role::Field && layout.language != Language::Rust)?;
    let common = |other: &Usage| {
        let theirs =
            &aggregate(other.program.debug()?, other.ty).filter(|it| it.keyword != Keyword::Union)?.members;
        let pairs = layout.members.iter().zip(theirs);
        let same = pairs
            .take_while(|(a, b)| (&a.name, a.bit_offset, a.bit_size) == (&b.name, b.bit_offset, b.bit_size));
        let count = same.count();
        let is_header =
            (2..layout.members.len()).contains(&count) && layout.members[count - 1].end() <= LONGEST_HEADER;
        (is_header && other.name != usage.name).then(|| (count, count == theirs.len(), other.name.clone()))
    };
    let kin: Vec<_> = others.iter().filter_map(common).collect();
    // Two types may begin alike by chance, but hardly three, or one with the whole of another.
    let whole = kin.iter().filter(|(_, is_whole, _)| *is_whole).max();
    if let Some((count, _, name)) = whole.or_else(|| kin.iter().min().filter(|_| kin.len() > 1)) {
        let names = list(layout.members[..*count].iter().map(LayoutMember::label));
        return Some((
            *count,
            format!("{names} stay first: {name} begins the same way, so code may cast between the two."),
        ));
    }
    let inner = first
        .nested
        .as_ref()
        .filter(|inner| first.array.is_none() && !first.is_inline && !inner.overlaps())?;
    let is_cast = layout.language == Language::C || foreign_header(inner).is_none();
    is_cast.then(|| {
        (
            1,
            format!(
                "{} stays first: code may cast between a pointer to it and one to {}.",
                first.label(),
                layout.name
            ),
        )
    })
}

/// What to check before changing the order.
pub(super) fn cautions(layout: &Layout, shape: &Shape, plan: &Plan) -> Vec<String> {
    let mut cautions = Vec::new();
    if let Some(header) = foreign_header(layout) {
        cautions.push(format!(
            "It is declared in {header}: its order is a contract with code that you do not rebuild."
        ));
    }
    if layout.is_packed {
        cautions.push(
            "It is packed, which often means that a file format or protocol fixes its order.".to_owned(),
        );
    }
    let inner = &layout.members[..shape.tail().start];
    let markers: Vec<_> =
        inner.iter().filter(|m| m.array.is_some() && m.bit_size == 0).map(LayoutMember::label).collect();
    if !markers.is_empty() && layout.language != Language::Rust {
        cautions.push(format!("Code may rely on what lies between the empty arrays {}.", list(markers)));
    }
    let opaque: Vec<_> = layout.members.iter().filter(|m| m.is_opaque).map(LayoutMember::label).collect();
    if !opaque.is_empty() {
        cautions.push(format!(
            "The size of {} is a guess; build with -fstandalone-debug to be sure.",
            list(opaque)
        ));
    }
    if let Some(last) =
        layout.members.last().filter(|last| last.array.is_some() && layout.language != Language::Rust)
        && plan.order.last() != Some(&(layout.members.len() - 1))
    {
        cautions.push(format!(
            "{} is no longer last: make sure that no object has room for more of its elements.",
            last.label()
        ));
    }
    let mut placer = Placer::new(shape);
    shape.units.iter().for_each(|unit| placer.push(unit));
    if layout.language != Language::Rust && placer.finish(0).size != layout.size {
        cautions.push("It has gaps that debug info does not explain, such as unnamed bitfields; they may be a contract.".to_owned());
    }
    match layout.language {
        Language::Rust => {
            cautions.push("It needs #[repr(C)]: without that, rustc chooses the order.".to_owned())
        }
        Language::Cpp => cautions.push(
            "Members are constructed in their new order; check initialisers that use other members."
                .to_owned(),
        ),
        _ => cautions.push("Check any initialiser that lists the members by position.".to_owned()),
    }
    cautions
}
