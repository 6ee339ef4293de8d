//! The signs in a binary that a type's layout is relied on. The source shows the rest.

use fieldprof_program::Reflection;
use fieldprof_source::{Dependence, Hold, Place, Reliance};
use fieldprof_types::{Keyword, Language, Layout, Role};

use super::rules::{self, foreign_header, is_declared};
use super::usage::Usage;
use crate::nesting::aggregate;

/// A common beginning longer than this is a copy of a type rather than a header.
const LONGEST_HEADER: u64 = 48;

pub(super) fn dependences(usage: &Usage, layout: &Layout, others: &[Usage]) -> Vec<Dependence> {
    let mut found = Vec::from_iter(layout.is_packed.then_some((Reliance::Packed, Hold::Everything)));
    if matches!(layout.language, Language::C | Language::Cpp) {
        found.extend(header(usage, layout, others));
        found.extend(unexplained(layout));
    }
    let place =
        layout.declared_at.as_ref().map_or(Place::Declaration, |it| Place::Line(it.file.clone(), it.line));
    let found = found.into_iter().map(|(reliance, hold)| Dependence { place: place.clone(), reliance, hold });
    found.chain(reflection(usage)).collect()
}

fn reflection(usage: &Usage) -> Option<Dependence> {
    let line = match usage.program.reflection_of(usage.ty)? {
        Reflection::Code(address) => usage.program.debug()?.source_at(address).pop().and_then(|it| it.place),
        Reflection::Elsewhere => None,
    };
    let place = line.map_or(Place::Declaration, |it| Place::Line(it.file, it.line));
    Some(Dependence { place, reliance: Reliance::Reflected, hold: Hold::Everything })
}

/// The members at the front that code may reach through a cast.
fn header(usage: &Usage, layout: &Layout, others: &[Usage]) -> Option<(Reliance, Hold)> {
    let first = layout.members.first().filter(|first| first.role == Role::Field)?;
    let common = |other: &Usage| {
        let theirs =
            &aggregate(other.program.debug()?, other.ty).filter(|it| it.keyword != Keyword::Union)?.members;
        let pairs = layout.members.iter().zip(theirs);
        let count = pairs
            .take_while(|(a, b)| (&a.name, a.bit_offset, a.bit_size) == (&b.name, b.bit_offset, b.bit_size))
            .count();
        let is_header =
            (2..layout.members.len()).contains(&count) && layout.members[count - 1].end() <= LONGEST_HEADER;
        (is_header && other.name != usage.name).then(|| (count, count == theirs.len(), other.name.clone()))
    };
    let kin: Vec<_> = others.iter().filter_map(common).collect();
    // Two types may begin alike by chance, but hardly three, or one with the whole of another.
    let whole = kin.iter().filter(|(_, is_whole, _)| *is_whole).max();
    if let Some((count, _, name)) = whole.or_else(|| kin.iter().min().filter(|_| kin.len() > 1)) {
        return Some((Reliance::CommonStart(name.to_string()), Hold::First(*count)));
    }
    let inner = first
        .nested
        .as_ref()
        .filter(|inner| first.array.is_none() && !first.is_inline && !inner.overlaps())?;
    let is_cast = layout.language == Language::C || foreign_header(inner).is_none();
    is_cast.then(|| (Reliance::FirstMember(inner.name.to_string()), Hold::First(1)))
}

/// Markers, guessed sizes, and the gaps that unnamed bitfields leave.
fn unexplained(layout: &Layout) -> Vec<(Reliance, Hold)> {
    let (shape, members) = (rules::shape(layout, Vec::new(), Default::default()), &layout.members);
    let mut found = Vec::new();
    for (place, member) in members.iter().enumerate().filter(|(_, member)| is_declared(member)) {
        let before =
            place.checked_sub(1).filter(|&it| is_declared(&members[it])).map(|it| shape.parts[it].bits.end);
        if member.is_opaque {
            found.push((
                Reliance::UnknownSize(member.label().to_owned()),
                Hold::Spaced(place..members.len().min(place + 2)),
            ));
        } else if member.array.is_some() && member.bit_size == 0 && place + 1 < members.len() {
            found.push((Reliance::Marker(member.label().to_owned()), Hold::Everything));
        } else if before.is_some_and(|end| shape.parts[place].place(end) < member.bit_offset) {
            found.push((Reliance::Gaps, Hold::Spaced(place - 1..place + 1)));
        } else if place == 0 && member.bit_offset > 0 {
            found.push((Reliance::Gaps, Hold::First(1)));
        }
    }
    let end = shape.parts.iter().map(|part| part.bits.end.div_ceil(8)).max().unwrap_or(0);
    found.extend(
        (end.next_multiple_of(layout.alignment) < layout.size).then_some((Reliance::Gaps, Hold::Everything)),
    );
    found
}
