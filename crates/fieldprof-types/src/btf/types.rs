//! From BTF records to [`Type`]s. A type's id follows from its number.

use std::sync::Arc;

use super::format::{Record, Table, Tag};
use crate::source::MAX_TYPE_SIZE;
use crate::{Aggregate, Keyword, Kind, Language, MAX_TYPE_DEPTH, Member, Role, Signature, Type, TypeId};

/// BTF does not state it, and only 64-bit code is analysed.
const POINTER_SIZE: u64 = 8;

pub(super) fn keyword(record: &Record<'_>) -> Option<Keyword> {
    match (record.tag, record.flag) {
        (Tag::Union, _) | (Tag::Forward, true) => Some(Keyword::Union),
        (Tag::Struct | Tag::Forward, _) => Some(Keyword::Struct),
        _ => None,
    }
}

impl Table<'_> {
    pub fn id(&self, number: u32) -> TypeId {
        if number == 0 { TypeId::VOID } else { TypeId(self.first_id + u64::from(number)) }
    }

    pub fn signature(&self, prototype: &Record<'_>) -> Signature {
        // A last parameter of type `void` stands for `...`.
        let parameters = prototype.items().filter(|[_, ty, _]| *ty != 0).map(|[_, ty, _]| self.id(ty));
        Signature { result: self.id(prototype.value), parameters: parameters.collect() }
    }

    pub fn record_of(&self, id: TypeId) -> Option<Record<'_>> {
        self.record(u32::try_from(id.0.checked_sub(self.first_id)?).ok()?)
    }

    pub fn read_type(&self, own: TypeId) -> Option<Type> {
        let record = self.record_of(own)?;
        let target = self.id(record.value);
        let kind = match record.tag {
            Tag::Integer => Kind::Integer,
            Tag::Float => Kind::Float,
            Tag::Enum | Tag::Enum64 => Kind::Enumeration,
            Tag::Pointer => Kind::Pointer(target),
            Tag::Array => {
                let [element, _, count] = record.items().next()?;
                Kind::Array { element: self.id(element), count: (count > 0).then_some(count.into()) }
            }
            Tag::Struct | Tag::Union => Kind::Aggregate(self.aggregate(&record)?),
            Tag::Forward => Kind::Declaration(keyword(&record)?),
            Tag::Typedef | Tag::TypeNote => Kind::Typedef(target),
            Tag::Const => Kind::Qualified("const", target),
            Tag::Volatile => Kind::Qualified("volatile", target),
            Tag::Restrict => Kind::Qualified("restrict", target),
            Tag::Prototype => Kind::Function(self.signature(&record)),
            Tag::Function | Tag::Variable | Tag::Section | Tag::DeclarationNote | Tag::Other => return None,
        };
        let name = self.string(record.name).filter(|_| record.tag != Tag::TypeNote).map(Arc::from);
        Some(Type { name, ..Type::new(self.size(record).unwrap_or(0), kind) })
    }

    fn aggregate(&self, record: &Record<'_>) -> Option<Aggregate> {
        let mut members: Vec<_> = record.items().map(|item| self.member(item, record.flag)).collect();
        members.sort_by_key(|member| member.bit_offset);
        let (keyword, members) = (keyword(record)?, members.into());
        Some(Aggregate {
            keyword,
            language: Language::C,
            members,
            passed_by_reference: false,
            run_time_members: Box::default(),
            has_run_time_size: false,
        })
    }

    fn member(&self, [name, ty, place]: [u32; 3], states_widths: bool) -> Member {
        let whole = self.record(ty).and_then(|ty| self.size(ty)).unwrap_or(0) * 8;
        let (bit_offset, width) = match (states_widths, self.integer_bits(ty)) {
            (true, _) => (u64::from(place & 0xff_ffff), u64::from(place >> 24)),
            // The older encoding gives each bitfield an integer type of its own.
            (false, Some((skipped, width))) if width != whole => (u64::from(place) + skipped, width),
            (false, _) => (place.into(), 0),
        };
        let (bit_size, role) = if width > 0 { (width, Role::Bitfield) } else { (whole, Role::Field) };
        let name = self.string(name).map(Arc::from);
        Member { name, ty: self.id(ty), bit_offset, bit_size, stated_alignment: None, role }
    }

    /// The record under any typedefs, qualifiers and tags.
    fn strip<'t>(&'t self, mut record: Record<'t>) -> Option<Record<'t>> {
        for _ in 0..MAX_TYPE_DEPTH {
            match record.tag {
                Tag::Typedef | Tag::TypeNote | Tag::Const | Tag::Volatile | Tag::Restrict => {
                    record = self.record(record.value)?;
                }
                _ => return Some(record),
            }
        }
        None
    }

    /// The first bit and the width of an integer type.
    fn integer_bits(&self, number: u32) -> Option<(u64, u64)> {
        let integer = self.strip(self.record(number)?).filter(|record| record.tag == Tag::Integer)?;
        let [encoding, ..] = integer.items().next()?;
        Some((u64::from(encoding >> 16 & 0xff), u64::from(encoding & 0xff)))
    }

    pub fn size<'t>(&'t self, mut record: Record<'t>) -> Option<u64> {
        let mut count: u64 = 1;
        for _ in 0..MAX_TYPE_DEPTH {
            record = self.strip(record)?;
            let size = match record.tag {
                Tag::Array => {
                    let [element, _, elements] = record.items().next()?;
                    (record, count) = (self.record(element)?, count.checked_mul(elements.into())?);
                    continue;
                }
                Tag::Pointer => POINTER_SIZE,
                Tag::Integer | Tag::Float | Tag::Enum | Tag::Enum64 | Tag::Struct | Tag::Union => {
                    record.value.into()
                }
                _ => return None,
            };
            return count.checked_mul(size).filter(|&size| size <= MAX_TYPE_SIZE);
        }
        None
    }
}
