//! What Go's linker describes in ways of its own.

use gimli::DwAt;
use hashbrown::HashMap;

use super::entry::Entry;
use super::{Dwarf, id};
use crate::{Kind, Language, RuntimeType, Signature, Type, TypeId};

const KIND: DwAt = DwAt(0x2900);
const KEY: DwAt = DwAt(0x2901);
pub(super) const ELEMENT: DwAt = DwAt(0x2902);
const DESCRIPTOR: DwAt = DwAt(0x2904);
/// As in `reflect.Kind`.
const INTERFACE: u64 = 20;
/// The facet of a function type that stands for the closure which its values point to.
const CLOSURE_FACET: u64 = 1;

/// By the address of each type's descriptor.
pub(super) type RuntimeTypes = HashMap<u64, RuntimeType>;

impl<'a> Dwarf<'a> {
    /// `None` for a type that is described as in C.
    pub(super) fn read_go_type(&self, entry: Entry<'_, 'a>, facet: u64) -> Option<Type> {
        let (size, kind) = match entry.tag() {
            // Nothing tells its parameters from its results.
            gimli::DW_TAG_subroutine_type if facet == CLOSURE_FACET => {
                (0, Kind::Function(Signature { result: TypeId::VOID, parameters: [].into() }))
            }
            gimli::DW_TAG_subroutine_type => {
                (entry.pointer_size(), Kind::Pointer(id::with_facet(entry.id(), CLOSURE_FACET)))
            }
            // All interfaces are typedefs of two structs, whose names say nothing.
            gimli::DW_TAG_typedef if entry.number(KIND) == Some(INTERFACE) => {
                let mut targets =
                    std::iter::successors(Some(entry), |it| it.follow(gimli::DW_AT_type)).take(4);
                let header = targets.find(|it| it.tag() == gimli::DW_TAG_structure_type)?;
                (self.size_of(header, false), Kind::Aggregate(self.read_aggregate(header)))
            }
            gimli::DW_TAG_array_type => {
                return Some(Type { name: entry.name(), ..self.read_array(entry, facet)? });
            }
            _ => return None,
        };
        Some(Type { name: entry.name(), ..Type::new(size, kind) })
    }

    pub(super) fn first_descriptor(&self) -> u64 {
        self.files.image.symbol_named("runtime.types").map_or(0, |symbol| symbol.address)
    }

    pub(super) fn list_runtime_types(&self) -> RuntimeTypes {
        let units = (0..self.files.main.slots.len()).filter_map(|index| self.files.full_unit(index).ok());
        let entries = units.filter(|unit| unit.language == Some(Language::Go));
        let entries = entries.filter_map(|unit| unit.root(&self.files)).flat_map(|root| root.children());
        let start = self.first_descriptor();
        let described = |entry: Entry<'_, 'a>| {
            let (key, element) = (entry.reference(KEY), entry.reference(ELEMENT));
            Some((entry.descriptor(start)?, RuntimeType { ty: entry.id(), key, element }))
        };
        entries.filter_map(described).collect()
    }
}

impl Entry<'_, '_> {
    /// The address of a type's descriptor. Most linkers give only its distance from the first.
    pub fn descriptor(&self, first: u64) -> Option<u64> {
        let place = self.address(DESCRIPTOR).filter(|&place| place != 0)?;
        Some(if place < first { first.wrapping_add(place) } else { place })
    }

    /// Go lists a function's results among its parameters.
    pub fn is_go_result(&self) -> bool {
        self.language() == Language::Go && self.origins().any(|it| it.flag(gimli::DW_AT_variable_parameter))
    }
}
