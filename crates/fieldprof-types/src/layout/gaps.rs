//! Holes and padding. They are worked out from the members, so they follow any change to those.

use super::{Layout, LayoutMember};
use crate::Role;

/// Bits that no member takes up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    pub bit_offset: u64,
    /// Never 0.
    pub bit_size: u64,
    /// The index of the member after it; for padding, the number of members.
    pub before: usize,
    /// Whether it lies after the last member.
    pub is_padding: bool,
    /// The part of it that is left over in a bitfield's storage unit, in bits.
    pub bits: u64,
    /// The rest of it, in bytes.
    pub bytes: u64,
}

/// The totals of a layout's direct members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Bytes in members other than bitfields.
    pub member_bytes: u64,
    pub bitfield_bits: u64,
    pub holes: u64,
    /// Their sum.
    pub hole_bytes: u64,
    /// Holes within bitfields' storage units.
    pub bit_holes: u64,
    /// Their sum.
    pub hole_bits: u64,
    /// Bytes after the last member.
    pub padding: u64,
    /// Bits after the last member, within its storage unit.
    pub bit_padding: u64,
}

impl Layout {
    /// The holes and then the padding, in order. With the members they cover the size exactly.
    pub fn gaps(&self) -> Vec<Gap> {
        let size = self.size.saturating_mul(8);
        let mut gaps = Vec::new();
        // The end of all members so far, and of the last one's storage unit.
        let (mut end, mut unit_end) = (0, 0);
        for before in 0..=self.members.len() {
            let next = self.members.get(before);
            // An empty base or a zero-sized Rust field may be put anywhere; it parts no holes.
            if next.is_some_and(|next| next.bit_size == 0 && next.array.is_none()) {
                continue;
            }
            let start = next.map_or(size, |next| next.bit_offset.min(size));
            if start > end {
                let next_unit =
                    next.filter(|next| next.role == Role::Bitfield).map(|next| next.storage_unit().start);
                let whole =
                    end.max(unit_end).div_ceil(8).min(start / 8)..next_unit.unwrap_or(start).min(start) / 8;
                // Before an ordinary member, only the last bits of a byte are of no use to others.
                let bytes = match next {
                    Some(next) if next.role != Role::Bitfield => (start - end) / 8,
                    _ => whole.end.saturating_sub(whole.start).min((start - end) / 8),
                };
                let bit_size = start - end;
                let (bits, is_padding) = (bit_size - bytes * 8, next.is_none());
                gaps.push(Gap { bit_offset: end, bit_size, before, is_padding, bits, bytes });
            }
            if let Some(next) = next {
                end = end.max(start).max(next.bit_end());
                unit_end = if next.role == Role::Bitfield { next.storage_unit().end } else { 0 };
            }
        }
        gaps
    }

    /// Adds up the members and gaps.
    pub fn summary(&self) -> Summary {
        let mut summary = Summary::default();
        let add = |sum: &mut u64, more: u64| *sum = sum.saturating_add(more);
        for member in &self.members {
            match member.role {
                _ if self.overlaps() => {
                    summary.member_bytes = summary.member_bytes.max(member.end());
                }
                Role::Bitfield => add(&mut summary.bitfield_bits, member.bit_size),
                _ => add(&mut summary.member_bytes, member.bit_size / 8),
            }
        }
        for gap in self.gaps() {
            if gap.is_padding {
                (summary.padding, summary.bit_padding) = (gap.bytes, gap.bits);
            } else {
                add(&mut summary.holes, (gap.bytes > 0).into());
                add(&mut summary.hole_bytes, gap.bytes);
                add(&mut summary.bit_holes, (gap.bits > 0).into());
                add(&mut summary.hole_bits, gap.bits);
            }
        }
        summary
    }
}

impl LayoutMember {
    /// The bits of the naturally aligned unit in which a bitfield starts.
    pub fn storage_unit(&self) -> std::ops::Range<u64> {
        let bits = self.size.max(1).saturating_mul(8);
        let start = self.bit_offset - self.bit_offset % bits;
        start..start.saturating_add(bits)
    }
}
