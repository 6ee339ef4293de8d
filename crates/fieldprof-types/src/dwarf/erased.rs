//! Sizes and offsets that follow from the rest of a type, where the debug info has lost them.
//!
//! gcc's DWARF 5 keeps a number that several entries share in their abbreviation, and BOLT 19 writes
//! every such number back as 0.

use gimli::DwAt;

use super::Dwarf;
use super::entry::Entry;
use super::names::is_aggregate;
use crate::source::MAX_TYPE_SIZE;
use crate::{Member, Role};

/// The entries that are read to measure one type.
const MOST_VISITS: u32 = 2000;
const MOST_LEVELS: u32 = 32;

impl Entry<'_, '_> {
    /// Whether the attribute is there, but its value may be lost.
    pub fn is_erased(&self, name: DwAt) -> bool {
        self.unit.is_rewritten
            && self.fields().iter().any(|field| {
                field.name == name && field.form == gimli::DW_FORM_implicit_const && field.constant == 0
            })
    }

    /// A number, unless it may be lost.
    pub fn intact(&self, name: DwAt) -> Option<u64> {
        self.number(name).filter(|&number| number != 0 || !self.is_erased(name))
    }

    pub fn byte_size(&self) -> Option<u64> {
        self.intact(gimli::DW_AT_byte_size)
    }
}

/// The size of one of gcc's base types on a 64-bit target.
fn base_size(name: &str) -> Option<u64> {
    let has = |word| name.split(' ').any(|part| part == word);
    let size = match () {
        () if name.contains("128") || has("long") && has("double") => 16,
        () if has("long") || has("double") => 8,
        () if has("short") || has("char16_t") => 2,
        () if has("char") || has("bool") || has("_Bool") || has("char8_t") => 1,
        () if has("int") || has("float") || has("wchar_t") || has("char32_t") => 4,
        () => return None,
    };
    Some(if has("complex") { 2 * size } else { size })
}

/// Sizes and alignments in bytes, by the rules of C.
struct Measurer {
    visits_left: u32,
}

impl Measurer {
    fn measure(&mut self, entry: Entry<'_, '_>, levels: u32) -> Option<(u64, u64)> {
        self.visits_left = self.visits_left.checked_sub(1)?;
        let levels = levels.checked_sub(1)?;
        let mut target = || self.measure(entry.follow(gimli::DW_AT_type)?, levels);
        let (size, alignment) = match entry.tag() {
            gimli::DW_TAG_base_type => {
                let size = entry.byte_size().or_else(|| base_size(&entry.name()?))?;
                (size, size.clamp(1, 16))
            }
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type
            | gimli::DW_TAG_ptr_to_member_type => (entry.pointer_size(), entry.pointer_size()),
            gimli::DW_TAG_array_type => {
                let (size, alignment) = target()?;
                (super::arrays::scale(size, &entry.dimensions()).unwrap_or(0), alignment)
            }
            tag if is_aggregate(tag) => self.aggregate(entry, levels)?,
            _ => target()?,
        };
        Some((entry.byte_size().unwrap_or(size), entry.alignment().unwrap_or(alignment)))
    }

    fn aggregate(&mut self, entry: Entry<'_, '_>, levels: u32) -> Option<(u64, u64)> {
        let (mut end, mut widest) = (u64::from(entry.language() == crate::Language::Cpp), 1);
        for member in entry.children().filter(super::aggregates::takes_room) {
            let (size, alignment) = self.measure(member, levels)?;
            let is_placed = !member.is_erased(gimli::DW_AT_data_member_location) || widest == 1 && end <= 1;
            let member_end = match member.number(gimli::DW_AT_data_bit_offset) {
                Some(bit) => bit.checked_add(member.intact(gimli::DW_AT_bit_size).unwrap_or(1))?.div_ceil(8),
                None if is_placed => {
                    member.number(gimli::DW_AT_data_member_location).unwrap_or(0).checked_add(size)?
                }
                None => end.checked_next_multiple_of(alignment)?.checked_add(size)?,
            };
            (end, widest) = (end.max(member_end), widest.max(alignment));
        }
        Some((end.checked_next_multiple_of(entry.alignment().unwrap_or(widest))?, widest))
    }
}

fn measure(entry: Entry<'_, '_>) -> Option<(u64, u64)> {
    Measurer { visits_left: MOST_VISITS }.measure(entry, MOST_LEVELS)
}

/// The size of a type whose own is erased.
pub(super) fn size(entry: Entry<'_, '_>) -> Option<u64> {
    measure(entry).map(|(size, _)| size)
}

impl<'a> Dwarf<'a> {
    /// Mends a struct's members, which are in the order of their entries.
    pub(super) fn restore_members(&self, whole: Entry<'_, 'a>, members: &mut [Member]) {
        let entries: Vec<_> = whole.children().filter(super::aggregates::takes_room).collect();
        if entries.len() != members.len() {
            return;
        }
        let mut shared_width = 1;
        for (index, entry) in entries.iter().enumerate() {
            let previous = index.checked_sub(1).map(|before| &members[before]);
            if let Some(end) = previous.filter(|before| before.role != Role::Base).map(Member::end)
                && entry.is_erased(gimli::DW_AT_data_member_location)
                && entry.tag() == gimli::DW_TAG_member
            {
                let offset = end.checked_next_multiple_of(measure(*entry).map_or(1, |(_, to)| to));
                members[index].bit_offset = offset.unwrap_or(end).min(MAX_TYPE_SIZE) * 8;
            }
            let next = members.get(index + 1).map(|next| (next.bit_offset, next.role));
            let member = &mut members[index];
            let room = |end: u64| end.saturating_sub(member.bit_offset);
            if entry.is_erased(gimli::DW_AT_bit_size) {
                if let Some((next, Role::Bitfield)) = next {
                    shared_width = room(next).clamp(1, 64);
                }
                member.bit_size = shared_width;
            } else if entry.follow(gimli::DW_AT_type).is_some_and(has_erased_bound) {
                member.bit_size = room(next.map_or_else(|| self.size_of(whole, false) * 8, |(next, _)| next));
            }
        }
    }
}

fn has_erased_bound(ty: Entry<'_, '_>) -> bool {
    ty.tag() == gimli::DW_TAG_array_type
        && ty.children().any(|range| range.is_erased(gimli::DW_AT_upper_bound))
}
