//! Structs that end where a typedef's pointers begin.

use super::Dwarf;
use crate::{Kind, TypeId};

impl Dwarf<'_> {
    /// For a typedef of a pointer to bytes: the structs of the same file that end in a flexible
    /// array of bytes, each with that array's offset.
    pub(super) fn find_headers(&self, ty: TypeId) -> Option<Vec<(TypeId, u64)>> {
        let is_qualifier = |tag| matches!(tag, gimli::DW_TAG_const_type | gimli::DW_TAG_restrict_type);
        let chain = std::iter::successors(self.files.entry(ty), |entry| entry.follow(gimli::DW_AT_type));
        let mut chain = chain.take(8).filter(|entry| !is_qualifier(entry.tag()));
        let typedef = chain.next().filter(|entry| entry.tag() == gimli::DW_TAG_typedef)?;
        chain.next().filter(|entry| entry.tag() == gimli::DW_TAG_pointer_type)?;
        chain.next().filter(|&target| self.size_of(target, false) == 1)?;
        let file = typedef.number(gimli::DW_AT_decl_file);
        let neighbours = typedef.unit.root(&self.files)?.children().filter(|entry| {
            entry.tag() == gimli::DW_TAG_structure_type && entry.number(gimli::DW_AT_decl_file) == file
        });
        let header = |entry| {
            let tail = self.read_aggregate(entry).members.last().filter(|tail| tail.bit_size == 0)?.clone();
            let Kind::Array { element, .. } = self.read_type(tail.ty)?.kind else { return None };
            (self.read_type(element)?.size == 1).then(|| (entry.id(), tail.offset()))
        };
        Some(neighbours.filter_map(header).collect())
    }
}
