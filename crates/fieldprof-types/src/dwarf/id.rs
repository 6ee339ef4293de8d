//! The place of an entry, packed into a [`TypeId`].

use crate::TypeId;

const OFFSET_BITS: u32 = 38;
const FILE_BITS: u32 = 22;
const FACET_SHIFT: u32 = OFFSET_BITS + FILE_BITS;

/// Added to offsets in `.debug_types`, so that a file has one space of offsets.
pub(super) const TYPES_SECTION: u64 = 1 << (OFFSET_BITS - 1);

/// The facet that stands for a pointer to the entry's type. Lesser facets are an array's
/// dimensions, which DWARF describes in one entry.
pub(super) const POINTER_FACET: u64 = 15;

pub(super) fn pack(file: u32, offset: u64) -> Option<TypeId> {
    let fits = file >> FILE_BITS == 0 && offset >> OFFSET_BITS == 0;
    fits.then_some(TypeId(u64::from(file) << OFFSET_BITS | offset))
}

pub(super) fn file(id: TypeId) -> u32 {
    (id.0 >> OFFSET_BITS) as u32 & ((1 << FILE_BITS) - 1)
}

pub(super) fn offset(id: TypeId) -> u64 {
    id.0 & ((1 << OFFSET_BITS) - 1)
}

pub(super) fn facet(id: TypeId) -> u64 {
    id.0 >> FACET_SHIFT
}

pub(super) fn with_facet(id: TypeId, facet: u64) -> TypeId {
    TypeId(id.0 & ((1 << FACET_SHIFT) - 1) | facet << FACET_SHIFT)
}
