//! What is packed. Debug info does not say, so it is told from offsets, gaps and the size.
//!
//! A member that lies off its alignment has three explanations: its struct is packed, its own type
//! is, or it alone is. A gap that alignment made speaks against the first.

use smallvec::SmallVec;

use crate::graph::Structure;
use crate::{Member, Role, Type};

pub(crate) struct Packing {
    pub alignment: u64,
    /// The least to which packing could have brought it without leaving a trace.
    pub least_alignment: u64,
    pub is_packed: bool,
    /// In an aggregate that is not packed, the members that are: their positions and alignments.
    pub packed_members: SmallVec<[(usize, u64); 2]>,
}

/// The least alignment that moves something from `end` to `offset`; 1 if none up to `most` does.
fn explaining(end: u64, offset: u64, most: u64) -> u64 {
    let mut alignments = (0..=most.ilog2()).map(|power| 1 << power);
    alignments.find(|&to| end.checked_next_multiple_of(to) == Some(offset)).unwrap_or(1)
}

/// `parts` are the structures of the members' types.
pub(crate) fn packing(ty: &Type, members: &[Member], parts: &[Structure]) -> Packing {
    let (mut natural, mut stated, mut end) = (1, 1, 0);
    // The greatest alignment that every offset allows, and the least that the holes need.
    let (mut allowed, mut for_holes) = (u64::MAX, 1);
    let mut straddles = false;
    // Each member that lies off its alignment, with what the hole before it needs.
    let mut misplaced: SmallVec<[(usize, u64); 2]> = SmallVec::new();
    for (index, (member, part)) in members.iter().zip(parts).enumerate() {
        natural = natural.max(part.alignment);
        match (member.role, member.stated_alignment) {
            (Role::Bitfield, _) => {
                let unit = part.alignment.saturating_mul(8);
                straddles |= (member.bit_offset % unit).saturating_add(member.bit_size) > unit;
            }
            (_, Some(alignment)) => stated = stated.max(alignment),
            _ => {
                let needed = explaining(end, member.offset(), part.alignment);
                for_holes = for_holes.max(needed);
                if !member.offset().is_multiple_of(part.alignment) {
                    allowed = allowed.min(1 << member.offset().trailing_zeros());
                    misplaced.push((index, needed));
                }
            }
        }
        end = end.max(member.end());
    }
    let size = if ty.has_run_time_size() { 0 } else { ty.size };
    if !size.is_multiple_of(natural) {
        allowed = allowed.min(1 << size.trailing_zeros());
    }
    let is_padded_by_members = ty.stated_alignment.is_none() && stated == 1;
    let for_gaps = for_holes.max(if is_padded_by_members { explaining(end, size, natural) } else { 1 });
    let packed = if straddles { 1 } else { natural.min(allowed) };
    let result = |alignment: u64, is_packed, packed_members| Packing {
        alignment: alignment.max(stated),
        least_alignment: for_gaps.min(alignment).max(stated),
        is_packed,
        packed_members,
    };
    if packed == natural || straddles || for_gaps == 1 {
        return result(packed, packed < natural, SmallVec::new());
    }

    // Members of one type are packed alike, wherever they happen to lie.
    let alignment_of = |(index, part): (usize, &Structure)| {
        let is_packable = part.least_alignment < part.alignment;
        let is_kin =
            |&&(other, _): &&(usize, u64)| other == index || is_packable && parts[other].hash == part.hash;
        match misplaced.iter().take(64).filter(is_kin).map(|&(_, needed)| needed).max() {
            Some(needed) if is_packable => needed.max(part.least_alignment),
            Some(needed) => needed,
            None if !size.is_multiple_of(part.alignment) => part.least_alignment,
            None => part.alignment,
        }
    };
    let alignments: Vec<u64> = parts.iter().enumerate().map(alignment_of).collect();
    let alignment = alignments.iter().copied().max().unwrap_or(1);
    let is_placed =
        |(member, &to): (&Member, &u64)| member.role == Role::Bitfield || member.offset() % to == 0;
    let types_explain = misplaced.iter().all(|&(index, _)| parts[index].least_alignment <= alignments[index]);
    if !(types_explain || for_holes > packed)
        || !size.is_multiple_of(alignment)
        || !members.iter().zip(&alignments).all(is_placed)
        || for_holes > alignment
    {
        return result(packed, true, SmallVec::new());
    }
    let lowered = alignments.iter().copied().enumerate().filter(|&(index, to)| to < parts[index].alignment);
    result(alignment, false, lowered.collect())
}
