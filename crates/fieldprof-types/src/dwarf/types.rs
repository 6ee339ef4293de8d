//! From entries to [`Type`]s.

use gimli::DwTag;
use smallvec::SmallVec;

use super::entry::Entry;
use super::names::is_aggregate;
use super::{Dwarf, id};
use crate::source::{MAX_TYPE_SIZE, Source, sized_definition};
use crate::{Keyword, Kind, MAX_TYPE_DEPTH, Signature, Type, TypeId};

pub(super) fn keyword(tag: DwTag) -> Keyword {
    match tag {
        gimli::DW_TAG_class_type => Keyword::Class,
        gimli::DW_TAG_union_type => Keyword::Union,
        _ => Keyword::Struct,
    }
}

impl<'a> Dwarf<'a> {
    pub(super) fn read_type(&self, id: TypeId) -> Option<Type> {
        let entry = self.files.entry(id)?;
        let facet = id::facet(id);
        let plain = |size, kind| Some(Type { name: None, size, stated_alignment: None, kind });
        if facet == id::POINTER_FACET {
            return plain(entry.pointer_size(), Kind::Pointer(entry.id()));
        }
        if let Some(definition) = entry.reference(gimli::DW_AT_signature) {
            return plain(self.size_of(entry, false), Kind::Typedef(definition));
        }
        let mut name = None;
        let kind = match entry.tag() {
            gimli::DW_TAG_array_type => return self.read_array(entry, facet),
            tag if is_aggregate(tag) && entry.is_incomplete() => Kind::Declaration(keyword(tag)),
            tag if is_aggregate(tag) => Kind::Aggregate(self.read_aggregate(entry)),
            gimli::DW_TAG_base_type => {
                match entry.number(gimli::DW_AT_encoding).map(|e| gimli::DwAte(e as u8)) {
                    Some(gimli::DW_ATE_float | gimli::DW_ATE_complex_float | gimli::DW_ATE_decimal_float) => {
                        Kind::Float
                    }
                    _ => Kind::Integer,
                }
            }
            gimli::DW_TAG_unspecified_type if entry.is_null_pointer_type() => Kind::Integer,
            gimli::DW_TAG_ptr_to_member_type => {
                let class =
                    entry.follow(gimli::DW_AT_containing_type).and_then(|class| class.qualified_name());
                let target = entry.follow(gimli::DW_AT_type).and_then(|target| target.qualified_name());
                name = Some(
                    format!("{} {}::*", target.as_deref().unwrap_or("auto"), class.unwrap_or_default())
                        .into(),
                );
                Kind::Integer
            }
            gimli::DW_TAG_enumeration_type => Kind::Enumeration,
            gimli::DW_TAG_pointer_type => Kind::Pointer(entry.ty()),
            gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => Kind::Reference(entry.ty()),
            gimli::DW_TAG_typedef | gimli::DW_TAG_template_alias => Kind::Typedef(entry.ty()),
            gimli::DW_TAG_const_type | gimli::DW_TAG_immutable_type => Kind::Qualified("const", entry.ty()),
            gimli::DW_TAG_volatile_type => Kind::Qualified("volatile", entry.ty()),
            gimli::DW_TAG_restrict_type => Kind::Qualified("restrict", entry.ty()),
            gimli::DW_TAG_atomic_type => Kind::Qualified("_Atomic", entry.ty()),
            gimli::DW_TAG_subroutine_type => Kind::Function(entry.signature()),
            _ => return None,
        };
        let name = match kind {
            Kind::Aggregate(_) | Kind::Declaration(_) | Kind::Enumeration | Kind::Typedef(_) => {
                entry.qualified_name()
            }
            _ => name.or_else(|| entry.name()),
        };
        Some(Type { name, size: self.size_of(entry, false), stated_alignment: entry.alignment(), kind })
    }

    fn read_array(&self, entry: Entry<'_, 'a>, dimension: u64) -> Option<Type> {
        let counts = entry.dimensions();
        let (&count, inner) = counts.get(dimension as usize..)?.split_first()?;
        let element = match inner {
            [] => entry.ty(),
            _ if dimension + 1 < id::POINTER_FACET => id::with_facet(entry.id(), dimension + 1),
            _ => return None,
        };
        let element_size = entry.follow(gimli::DW_AT_type).map_or(0, |element| self.size_of(element, true));
        let size =
            entry.number(gimli::DW_AT_byte_size).filter(|&size| dimension == 0 && size <= MAX_TYPE_SIZE);
        let size = size.or_else(|| scale(element_size, &counts[dimension as usize..])).unwrap_or(0);
        let vector =
            entry.flag(gimli::DW_AT_GNU_vector).then_some(size).filter(|size| size.is_power_of_two());
        let stated_alignment = entry.alignment().or(vector);
        Some(Type { name: None, size, stated_alignment, kind: Kind::Array { element, count } })
    }

    /// Bytes, or 0. A type that is held `by_value` has a definition somewhere even if this unit only
    /// declares it; finding that takes the index of the whole binary.
    pub(super) fn size_of(&self, entry: Entry<'_, 'a>, by_value: bool) -> u64 {
        self.known_size(entry, by_value).filter(|&size| size <= MAX_TYPE_SIZE).unwrap_or(0)
    }

    fn known_size(&self, mut entry: Entry<'_, 'a>, mut by_value: bool) -> Option<u64> {
        let mut count: u64 = 1;
        for _ in 0..MAX_TYPE_DEPTH {
            if let Some(size) = entry.number(gimli::DW_AT_byte_size) {
                return count.checked_mul(size);
            }
            let size = match entry.tag() {
                _ if entry.has(gimli::DW_AT_signature) => None,
                gimli::DW_TAG_pointer_type
                | gimli::DW_TAG_reference_type
                | gimli::DW_TAG_rvalue_reference_type => Some(entry.pointer_size()),
                gimli::DW_TAG_unspecified_type if entry.is_null_pointer_type() => Some(entry.pointer_size()),
                gimli::DW_TAG_ptr_to_member_type => {
                    let is_function = entry.follow(gimli::DW_AT_type)?.tag() == gimli::DW_TAG_subroutine_type;
                    Some(entry.pointer_size() << u32::from(is_function))
                }
                gimli::DW_TAG_subroutine_type => return None,
                gimli::DW_TAG_array_type => {
                    (count, by_value) = (scale(count, &entry.dimensions())?, true);
                    None
                }
                tag if is_aggregate(tag) && by_value => {
                    Some(sized_definition(self.named_types(), &entry.qualified_name()?, keyword(tag))?.size)
                }
                _ => None,
            };
            match size {
                Some(size) => return count.checked_mul(size),
                None => {
                    entry =
                        entry.follow(gimli::DW_AT_signature).or_else(|| entry.follow(gimli::DW_AT_type))?
                }
            }
        }
        None
    }
}

fn scale(size: u64, counts: &[Option<u64>]) -> Option<u64> {
    counts
        .iter()
        .try_fold(size, |size, &count| size.checked_mul(count?))
        .filter(|&size| size <= MAX_TYPE_SIZE)
}

impl<'d, 'a> Entry<'d, 'a> {
    pub fn is_incomplete(&self) -> bool {
        self.flag(gimli::DW_AT_declaration) || !self.has(gimli::DW_AT_byte_size) && !self.has_children()
    }

    pub fn alignment(&self) -> Option<u64> {
        self.number(gimli::DW_AT_alignment).filter(|&bytes| bytes.is_power_of_two() && bytes <= 1 << 32)
    }

    fn pointer_size(&self) -> u64 {
        self.unit.raw.encoding().address_size.into()
    }

    fn is_null_pointer_type(&self) -> bool {
        self.bytes(gimli::DW_AT_name) == Some(b"decltype(nullptr)")
    }

    /// The counts of an array, outermost first; `None` where the bound is open or variable.
    fn dimensions(&self) -> SmallVec<[Option<u64>; 2]> {
        let count = |range: Self| {
            let lower = range.number(gimli::DW_AT_lower_bound).unwrap_or(0);
            let from_bounds =
                || Some(range.number(gimli::DW_AT_upper_bound)?.wrapping_sub(lower).wrapping_add(1));
            range.number(gimli::DW_AT_count).or_else(from_bounds).filter(|&count| count <= i64::MAX as u64)
        };
        let mut counts: SmallVec<_> =
            self.children().filter(|child| child.tag() == gimli::DW_TAG_subrange_type).map(count).collect();
        if counts.is_empty() {
            counts.push(None);
        }
        counts
    }

    /// Its children, and after each parameter pack the children of that.
    pub fn unpacked_children(&self, pack: DwTag) -> impl Iterator<Item = Self> + use<'d, 'a> {
        let unpack = move |child: Self| {
            std::iter::once(child)
                .chain((child.tag() == pack).then(|| child.children()).into_iter().flatten())
        };
        self.children().flat_map(unpack)
    }

    /// The parameters of a function or function type.
    pub fn parameters(&self) -> impl Iterator<Item = Self> + use<'d, 'a> {
        self.unpacked_children(gimli::DW_TAG_GNU_formal_parameter_pack)
            .filter(|child| child.tag() == gimli::DW_TAG_formal_parameter)
    }

    pub fn signature(&self) -> Signature {
        // A concrete instance may lack parameters or reorder them; its origin has them all.
        let declared = self.origins().find(|entry| !entry.has(gimli::DW_AT_abstract_origin)).unwrap_or(*self);
        // gcc describes the variants of a constructor or destructor as one, with a selector.
        let is_passed = |parameter: &Self| {
            !parameter.has(gimli::DW_AT_artificial)
                || !matches!(parameter.bytes(gimli::DW_AT_name), Some(b"__in_chrg" | b"__vtt_parm"))
        };
        let parameters = declared.parameters().filter(is_passed).map(|p| p.inherited_type()).collect();
        Signature { result: self.inherited_type(), parameters }
    }
}
