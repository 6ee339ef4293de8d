//! From entries to [`Type`]s.

use fieldprof_image::Slice;
use gimli::{DwTag, Operation};

use super::entry::Entry;
use super::names::is_aggregate;
use super::{Dwarf, arrays, erased, id};
use crate::source::{MAX_TYPE_SIZE, Source, sized_definition};
use crate::{Keyword, Kind, Language, MAX_TYPE_DEPTH, Signature, Type, TypeId};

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
        let plain = |size, kind| Some(Type::new(size, kind));
        if facet == id::POINTER_FACET {
            return plain(entry.pointer_size(), Kind::Pointer(entry.id()));
        }
        if let Some(definition) = entry.reference(gimli::DW_AT_signature) {
            return plain(self.size_of(entry, false), Kind::Typedef(definition));
        }
        if entry.language() == Language::Go
            && let Some(ty) = self.read_go_type(entry, facet)
        {
            return Some(ty);
        }
        let mut name = None;
        let kind = match entry.tag() {
            gimli::DW_TAG_array_type => return self.read_array(entry, facet),
            gimli::DW_TAG_string_type => return Some(arrays::read_string(entry, facet)),
            gimli::DW_TAG_member => return Some(arrays::slice_of(entry.ty())),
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
        Some(Type {
            name,
            stated_alignment: entry.alignment(),
            ..Type::new(self.size_of(entry, false), kind)
        })
    }

    /// Bytes, or 0. A type that is held `by_value` has a definition somewhere even if this unit only
    /// declares it; finding that takes the index of the whole binary.
    pub(super) fn size_of(&self, entry: Entry<'_, 'a>, by_value: bool) -> u64 {
        self.known_size(entry, by_value).filter(|&size| size <= MAX_TYPE_SIZE).unwrap_or(0)
    }

    fn known_size(&self, mut entry: Entry<'_, 'a>, mut by_value: bool) -> Option<u64> {
        let mut count: u64 = 1;
        for _ in 0..MAX_TYPE_DEPTH {
            if let Some(size) = entry.byte_size() {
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
                gimli::DW_TAG_array_type if entry.is_descriptor() => Some(entry.descriptor_size()?),
                gimli::DW_TAG_array_type => {
                    (count, by_value) = (arrays::scale(count, &entry.dimensions())?, true);
                    None
                }
                _ if entry.is_erased(gimli::DW_AT_byte_size) => Some(erased::size(entry)?),
                tag if is_aggregate(tag) && by_value && entry.is_incomplete() => {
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

impl<'d, 'a> Entry<'d, 'a> {
    pub fn is_incomplete(&self) -> bool {
        self.flag(gimli::DW_AT_declaration) || !self.has(gimli::DW_AT_byte_size) && !self.has_children()
    }

    pub fn alignment(&self) -> Option<u64> {
        self.number(gimli::DW_AT_alignment).filter(|&bytes| bytes.is_power_of_two() && bytes <= 1 << 32)
    }

    pub fn pointer_size(&self) -> u64 {
        self.unit.raw.encoding().address_size.into()
    }

    fn is_null_pointer_type(&self) -> bool {
        self.bytes(gimli::DW_AT_name) == Some(b"decltype(nullptr)")
    }

    /// The operations of an expression that an attribute holds.
    pub fn operations(&self, name: gimli::DwAt) -> impl Iterator<Item = Operation<Slice<'a>>> + use<'a> {
        let encoding = self.unit.raw.encoding();
        let expression = self.value(name).and_then(|value| value.exprloc_value());
        expression
            .into_iter()
            .flat_map(move |expression| expression.operations(encoding))
            .map_while(Result::ok)
    }

    pub fn unpacked_children(&self, pack: DwTag) -> impl Iterator<Item = Self> + use<'d, 'a> {
        let unpack = move |child: Self| {
            std::iter::once(child)
                .chain((child.tag() == pack).then(|| child.children()).into_iter().flatten())
        };
        self.children().flat_map(unpack)
    }

    pub fn parameters(&self) -> impl Iterator<Item = Self> + use<'d, 'a> {
        self.unpacked_children(gimli::DW_TAG_GNU_formal_parameter_pack)
            .filter(|child| child.tag() == gimli::DW_TAG_formal_parameter)
    }

    pub fn signature(&self) -> Signature {
        // A concrete instance may lack parameters or reorder them; its origin has them all. In Go it is the reverse.
        let is_whole =
            |entry: &Self| entry.language() == Language::Go || !entry.has(gimli::DW_AT_abstract_origin);
        let declared = self.origins().find(is_whole).unwrap_or(*self);
        // gcc describes the variants of a constructor or destructor as one, with a selector.
        let is_passed = |parameter: &Self| {
            !parameter.has(gimli::DW_AT_artificial)
                || !matches!(parameter.bytes(gimli::DW_AT_name), Some(b"__in_chrg" | b"__vtt_parm"))
        };
        let parameters = declared
            .parameters()
            .filter(|it| is_passed(it) && !it.is_go_result())
            .map(|p| p.inherited_type())
            .collect();
        Signature { result: self.inherited_type(), parameters }
    }
}
