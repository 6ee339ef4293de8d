//! The structs that code may cast a pointer to, going by how they are declared.

use super::Dwarf;
use super::aggregates::takes_room;
use super::entry::Entry;
use crate::{Kind, TypeId};

impl Dwarf<'_> {
    /// The structs and classes outside any namespace whose first part is a type.
    pub(super) fn find_extensions(&self, base: TypeId) -> Option<Vec<TypeId>> {
        let begins_with_it = |entry: &Entry<'_, '_>| {
            let is_struct = matches!(entry.tag(), gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type);
            let first = is_struct.then(|| entry.children().find(takes_room)).flatten();
            let types = std::iter::successors(first, |it| it.follow(gimli::DW_AT_type));
            types
                .skip(1)
                .take(8)
                .find(|it| it.tag() != gimli::DW_TAG_typedef)
                .is_some_and(|it| it.id() == base)
        };
        let all = self.files.entry(base)?.unit.root(&self.files)?.children();
        Some(all.filter(begins_with_it).map(|entry| entry.id()).collect())
    }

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
