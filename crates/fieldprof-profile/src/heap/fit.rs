//! Whether blocks of some sizes can hold a type, and how.

use fieldprof_flow::Reach;
use fieldprof_perfdata::heap::Sizes;
use fieldprof_types::{DebugInfo, Keyword, Kind, Language, Role, TypeGraph, TypeId, innermost_element};

use crate::Form;

/// Members are opened this deep.
const MOST_DEPTH: usize = 16;
/// A constant size of no more objects than this may as well be that of a larger struct.
const FEW: u64 = 8;

/// How well a type explains the sizes, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Grade {
    Exact,
    FlexibleTail,
    Array,
    /// The program adds bytes that the type does not declare.
    Prefix,
    /// The type has no members, so any size fits it.
    Numbers,
    Bytes,
}

impl Grade {
    pub fn form(self) -> Form {
        match self {
            Self::Exact => Form::Single,
            Self::FlexibleTail | Self::Prefix => Form::Tailed,
            Self::Array | Self::Numbers | Self::Bytes => Form::Array,
        }
    }
}

/// Without the bytes that a wrapper keeps before the pointer that it returns.
pub(super) fn after_header(sizes: Sizes, header: u64) -> Option<Sizes> {
    Some(Sizes { least: sizes.least.checked_sub(header)?, most: sizes.most.checked_sub(header)?, ..sizes })
}

pub(super) fn is_array_of(size: u64, sizes: Sizes) -> bool {
    size > 0 && sizes.least.is_multiple_of(size) && sizes.step.is_multiple_of(size)
}

/// Whether they are those of a table with one control byte for each slot, and a group's worth more.
pub(super) fn is_table_of(size: u64, sizes: Sizes) -> bool {
    let slots = |block: u64| (block / size.saturating_add(1)).checked_ilog2().map(|bits| 1_u64 << bits);
    let fits = |block: u64| {
        let likely = slots(block).into_iter().flat_map(|slots| [slots, slots / 2, slots / 4]);
        likely.into_iter().any(|slots| (8..=32).contains(&(block - slots * size - slots)))
    };
    fits(sizes.least) && fits(sizes.most)
}

/// `ty` is resolved, and no array.
pub(super) fn grade(debug: &DebugInfo, ty: TypeId, sizes: Sizes, reach: Reach) -> Option<Grade> {
    let (described, Sizes { least, most, .. }) = (debug.get(ty), sizes);
    let size = described.size;
    let Kind::Aggregate(aggregate) = &described.kind else {
        return is_array_of(size, sizes).then_some(if size == 1 { Grade::Bytes } else { Grade::Numbers });
    };
    if least == size && most == size {
        return Some(Grade::Exact);
    } else if tail_offset(debug, ty).is_some_and(|offset| least >= offset) {
        return Some(Grade::FlexibleTail);
    }
    // The block may hold a struct that begins with this one.
    let is_extended = || {
        let has_size = |&other: &TypeId| (least..=most).contains(&debug.get(debug.resolve(other)).size);
        most / size.max(1) <= FEW && debug.extensions_of(ty).iter().any(has_size)
    };
    if is_polymorphic(debug, ty) || is_extended() || size == 0 {
        return None;
    }
    let is_plain = aggregate.keyword != Keyword::Union && aggregate.language != Language::Rust;
    // A size may be a multiple by chance: that of a larger struct, or of a header and what follows it.
    let is_small = least == most && most / size <= FEW;
    let is_array = match reach {
        _ if !is_array_of(size, sizes) => false,
        Reach::Anywhere => true,
        _ if !is_plain => true,
        Reach::Fixed(offset) if is_small => u64::try_from(offset).is_ok_and(|it| it >= size),
        Reach::Fixed(_) => least != most,
        Reach::Nowhere if is_small => return None,
        Reach::Nowhere => true,
    };
    is_array.then_some(Grade::Array).or((least >= size && is_plain).then_some(Grade::Prefix))
}

/// Where the array at a struct's end starts, if it has no elements or one.
fn tail_offset(debug: &DebugInfo, outermost: TypeId) -> Option<u64> {
    let (mut ty, mut offset) = (outermost, 0_u64);
    for _ in 0..MOST_DEPTH {
        match &debug.get(ty).kind {
            Kind::Array { count: None | Some(0 | 1), .. } => return Some(offset),
            Kind::Aggregate(aggregate) if aggregate.has_run_time_size => {
                return Some(offset.saturating_add(aggregate.run_time_offset().unwrap_or(0)));
            }
            Kind::Aggregate(aggregate) if aggregate.keyword != Keyword::Union => {
                let last = aggregate.members.last()?;
                (ty, offset) = (debug.resolve(last.ty), offset.saturating_add(last.offset()));
            }
            _ => return None,
        }
    }
    None
}

fn starts(debug: &DebugInfo, ty: TypeId) -> impl Iterator<Item = (TypeId, Role)> {
    let first = move |&(ty, _): &(TypeId, Role)| match &debug.get(ty).kind {
        Kind::Aggregate(aggregate) => {
            let member =
                aggregate.members.iter().take_while(|it| it.bit_offset == 0).max_by_key(|it| it.bit_size)?;
            Some((innermost_element(debug, member.ty), member.role))
        }
        _ => None,
    };
    std::iter::successors(Some((ty, Role::Field)), first).take(MOST_DEPTH)
}

fn is_polymorphic(debug: &DebugInfo, ty: TypeId) -> bool {
    starts(debug, ty).any(|(_, role)| role == Role::VtablePointer)
}

/// Whether a type is another, or begins with it.
pub(super) fn begins_with(debug: &DebugInfo, outer: TypeId, inner: TypeId) -> bool {
    starts(debug, outer).any(|(ty, _)| debug.identity(ty) == debug.identity(inner))
}

/// Whether it is a union that has the other among its arms.
pub(super) fn is_cast_to(debug: &DebugInfo, ty: TypeId, other: TypeId) -> bool {
    matches!(&debug.get(ty).kind, Kind::Aggregate(it) if it.keyword == Keyword::Union
        && it.members.iter().any(|arm| debug.identity(arm.ty) == debug.identity(other)))
}

/// Whether a type is another, or has it as a part.
pub(super) fn holds(debug: &DebugInfo, outer: TypeId, identity: u64) -> bool {
    const MOST_PARTS: usize = 512;
    let mut parts = vec![outer];
    for _ in 0..MOST_PARTS {
        let Some(part) = parts.pop() else { return false };
        if debug.identity(part) == identity {
            return true;
        } else if let Kind::Aggregate(aggregate) = &debug.get(part).kind {
            parts.extend(aggregate.members.iter().map(|member| innermost_element(debug, member.ty)));
        }
    }
    true
}
