//! Debugging information entries, read in place: an attribute is decoded only when asked for.

use std::ops::Range;
use std::sync::Arc;

use fieldprof_image::Slice;
use gimli::{AttributeValue, DwAt, DwTag, EntriesRaw, LittleEndian, Reader, Section, UnitOffset};
use smallvec::SmallVec;

use super::abbreviations::{Abbreviation, Field};
use super::files::{Files, SUPPLEMENT};
use super::id;
use super::unit::Unit;
use super::walk::Walk;
use crate::hash::StableHash;
use crate::text::{LONGEST_MEMBER_NAME, LONGEST_NAME, cut, nul_position, until_nul};
use crate::{Language, TypeId};

/// How many abstract origins and specifications are followed in a row.
const MAX_ORIGINS: usize = 8;

/// The ranges of scopes and locations in one function. Entries can share a list, so the size of the
/// file does not bound them.
pub(super) const MAX_RANGES: usize = 1 << 21;

pub(super) type Value<'a> = AttributeValue<Slice<'a>>;
pub(super) type Ranges = SmallVec<[Range<u64>; 1]>;

#[derive(Clone, Copy)]
pub(super) struct Entry<'d, 'a> {
    pub files: &'d Files<'a>,
    pub unit: &'d Unit<'a>,
    /// From the start of the unit.
    pub offset: usize,
    attributes: usize,
    abbreviation: &'d Abbreviation,
}

pub(super) enum Next<'d, 'a> {
    Entry(Entry<'d, 'a>),
    /// The end of a list of children, and the offset after it.
    End(usize),
}

impl<'d, 'a> Entry<'d, 'a> {
    pub fn at(files: &'d Files<'a>, unit: &'d Unit<'a>, offset: usize) -> Option<Self> {
        match Self::next_at(files, unit, offset)? {
            Next::Entry(entry) => Some(entry),
            Next::End(_) => None,
        }
    }

    #[inline(always)]
    pub fn next_at(files: &'d Files<'a>, unit: &'d Unit<'a>, offset: usize) -> Option<Next<'d, 'a>> {
        let (code, attributes) = match *unit.bytes.get(offset)? {
            0 => return Some(Next::End(offset + 1)),
            code @ ..0x80 => (u64::from(code), offset + 1),
            _ => {
                let mut input = Slice::new(&unit.bytes[offset..], LittleEndian);
                (input.read_uleb128().ok()?, unit.bytes.len() - input.len())
            }
        };
        Some(Next::Entry(Self {
            files,
            unit,
            offset,
            attributes,
            abbreviation: unit.abbreviations.get(code)?,
        }))
    }

    pub fn id(&self) -> TypeId {
        id::pack(self.unit.file, self.unit.offset + self.offset as u64).unwrap_or(TypeId::VOID)
    }

    #[inline]
    pub fn tag(&self) -> DwTag {
        self.abbreviation.tag
    }

    pub fn is_import(&self) -> bool {
        self.tag() == gimli::DW_TAG_imported_unit
    }

    #[inline]
    pub fn has_children(&self) -> bool {
        self.abbreviation.has_children
    }

    pub fn language(&self) -> Language {
        self.files.language(self.unit)
    }

    #[inline]
    pub fn fields(&self) -> &'d [Field] {
        self.unit.abbreviations.fields(self.abbreviation)
    }

    #[inline]
    fn reader(&self, at: usize) -> Option<EntriesRaw<'d, Slice<'a>>> {
        let (input, raw) = (Slice::new(self.unit.bytes.get(at..)?, LittleEndian), &self.unit.raw);
        Some(EntriesRaw::new(input, raw.encoding(), &raw.abbreviations, UnitOffset(at)))
    }

    /// The offset after the attribute that lies at `at`.
    #[inline(always)]
    fn step(&self, at: usize, field: &Field) -> Option<usize> {
        match field.size {
            Some(size) => Some(at + usize::from(size)),
            None => self.step_by_value(at, field),
        }
    }

    fn step_by_value(&self, at: usize, field: &Field) -> Option<usize> {
        match (field.form, self.unit.bytes.get(at..)?) {
            (gimli::DW_FORM_string, text) => return Some(at + nul_position(text)? + 1),
            (gimli::DW_FORM_exprloc, &[length @ ..0x80, ..]) => return Some(at + 1 + usize::from(length)),
            _ => {}
        }
        let mut reader = self.reader(at)?;
        reader.skip_attributes(&[field.specification()]).ok()?;
        Some(reader.next_offset().0)
    }

    /// The offset after its attributes.
    #[inline(always)]
    pub fn end(&self) -> Option<usize> {
        match self.abbreviation.size {
            Some(size) => Some(self.attributes + usize::from(size)),
            // With a copy, a walk can keep the entry itself in registers.
            None => { *self }.after(self.fields()),
        }
    }

    fn after(&self, fields: &[Field]) -> Option<usize> {
        fields.iter().try_fold(self.attributes, |at, field| self.step(at, field))
    }

    #[inline(always)]
    pub fn has(&self, name: DwAt) -> bool {
        self.unit.abbreviations.field(self.abbreviation, name).is_some()
    }

    #[inline(always)]
    fn find(&self, name: DwAt) -> Option<(usize, &'d Field)> {
        let (position, field) = self.unit.abbreviations.field(self.abbreviation, name)?;
        match field.offset {
            Some(offset) => Some((self.attributes + usize::from(offset), field)),
            None => Some((self.after(self.fields().get(..position)?)?, field)),
        }
    }

    /// The bytes of an attribute of up to eight, as a number. It saves decoding the commonest forms.
    #[inline(always)]
    fn word(&self, at: usize, field: &Field) -> Option<u64> {
        let bytes = u64::from_le_bytes(*self.unit.bytes.get(at..)?.first_chunk()?);
        let unused_bits = 64u32.checked_sub(8 * u32::from(field.size?))?;
        Some(bytes & u64::MAX.checked_shr(unused_bits)?)
    }

    /// A number that is equal only for equal strings. Mostly it is found without reading the string.
    #[inline(always)]
    pub fn string_key(&self, name: DwAt) -> u64 {
        let Some((at, field)) = self.find(name) else { return 0 };
        match self.word(at, field) {
            Some(offset) if field.form == gimli::DW_FORM_strp => u64::from(self.unit.file) << 40 ^ offset,
            _ => StableHash(0).bytes(self.string(at, field).unwrap_or_default()).0,
        }
    }

    #[inline(always)]
    pub fn value(&self, name: DwAt) -> Option<Value<'a>> {
        let (at, field) = self.find(name)?;
        self.decode(at, field)
    }

    fn decode(&self, at: usize, field: &Field) -> Option<Value<'a>> {
        Some(self.reader(at)?.read_attribute_inline(field.specification()).ok()?.raw_value())
    }

    /// A constant, flag or section offset. Negative numbers wrap.
    #[inline(always)]
    pub fn number(&self, name: DwAt) -> Option<u64> {
        let (at, field) = self.find(name)?;
        match field.form {
            gimli::DW_FORM_implicit_const => Some(field.constant as u64),
            gimli::DW_FORM_data1 | gimli::DW_FORM_data2 | gimli::DW_FORM_data4 => {
                self.word(at, field).or_else(|| self.decode_number(at, field))
            }
            _ => self.decode_number(at, field),
        }
    }

    fn decode_number(&self, at: usize, field: &Field) -> Option<u64> {
        match self.decode(at, field)? {
            Value::Sdata(number) => Some(number as u64),
            Value::Flag(flag) => Some(flag.into()),
            Value::SecOffset(offset) => Some(offset as u64),
            value => value.udata_value(),
        }
    }

    #[inline(always)]
    pub fn flag(&self, name: DwAt) -> bool {
        self.number(name).is_some_and(|flag| flag != 0)
    }

    pub fn address(&self, name: DwAt) -> Option<u64> {
        self.unit.address(self.value(name)?)
    }

    #[inline(always)]
    pub fn bytes(&self, name: DwAt) -> Option<&'a [u8]> {
        let (at, field) = self.find(name)?;
        self.string(at, field)
    }

    fn string(&self, at: usize, field: &Field) -> Option<&'a [u8]> {
        let sections = &*self.unit.sections;
        let (strings, offset) = match field.form {
            gimli::DW_FORM_string => (self.unit.bytes, at),
            _ => match self.decode(at, field)? {
                Value::DebugStrRef(offset) => (sections.debug_str.reader().slice(), offset.0),
                Value::DebugStrOffsetsIndex(index) => {
                    (sections.debug_str.reader().slice(), self.unit.gimli().string_offset(index).ok()?.0)
                }
                Value::DebugStrRefSup(offset) => (sections.sup()?.debug_str.reader().slice(), offset.0),
                Value::DebugLineStrRef(offset) => (sections.debug_line_str.reader().slice(), offset.0),
                Value::String(text) => (text.slice(), 0),
                _ => return None,
            },
        };
        Some(until_nul(strings.get(offset..)?, LONGEST_NAME))
    }

    pub fn name(&self) -> Option<Arc<str>> {
        self.bytes(gimli::DW_AT_name).map(|name| cut(name, LONGEST_NAME).into())
    }

    pub fn member_name(&self) -> Option<Arc<str>> {
        self.bytes(gimli::DW_AT_name).map(|name| cut(name, LONGEST_MEMBER_NAME).into())
    }

    #[inline(always)]
    pub fn reference(&self, name: DwAt) -> Option<TypeId> {
        let (at, field) = self.find(name)?;
        match self.word(at, field) {
            Some(offset) if field.form == gimli::DW_FORM_ref4 => {
                id::pack(self.unit.file, self.unit.offset + offset)
            }
            _ => self.decode_reference(at, field),
        }
    }

    fn decode_reference(&self, at: usize, field: &Field) -> Option<TypeId> {
        let unit = self.unit;
        match self.decode(at, field)? {
            Value::UnitRef(offset) => id::pack(unit.file, unit.offset.checked_add(offset.0 as u64)?),
            Value::DebugInfoRef(offset) => id::pack(unit.file, offset.0 as u64),
            Value::DebugInfoRefSup(offset) => id::pack(SUPPLEMENT, offset.0 as u64),
            Value::DebugTypesRef(signature) => self.files.signed_type(unit.file, signature),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn follow(&self, name: DwAt) -> Option<Self> {
        let target = self.reference(name)?;
        self.in_unit(target).or_else(|| self.files.entry(target))
    }

    pub fn in_unit(&self, target: TypeId) -> Option<Self> {
        let offset =
            id::offset(target).checked_sub(self.unit.offset).filter(|_| id::file(target) == self.unit.file);
        Self::at(self.files, self.unit, offset? as usize)
    }

    /// Its own `DW_AT_type`.
    pub fn ty(&self) -> TypeId {
        self.reference(gimli::DW_AT_type).unwrap_or(TypeId::VOID)
    }

    /// The entry itself, then each abstract origin or specification that completes it.
    pub fn origins(&self) -> impl Iterator<Item = Self> + use<'d, 'a> {
        let mut last: Option<Self> = None;
        let first = *self;
        let next = move || {
            last = Some(match last {
                None => first,
                Some(last) => last
                    .follow(gimli::DW_AT_abstract_origin)
                    .or_else(|| last.follow(gimli::DW_AT_specification))?,
            });
            last
        };
        std::iter::from_fn(next).take(MAX_ORIGINS)
    }

    /// The first of its origins that has an attribute.
    pub fn with(&self, name: DwAt) -> Option<Self> {
        self.origins().find(|entry| entry.has(name))
    }

    /// Its type, which an origin may give.
    pub fn inherited_type(&self) -> TypeId {
        self.with(gimli::DW_AT_type).map_or(TypeId::VOID, |entry| entry.ty())
    }

    /// Its code, without empty ranges, in the order given.
    pub fn ranges(&self) -> Ranges {
        let unit = self.unit.gimli();
        let list = match self.value(gimli::DW_AT_ranges) {
            Some(Value::SecOffset(offset)) => {
                Ok(unit.ranges_offset_from_raw(gimli::RawRangeListsOffset(offset)))
            }
            Some(Value::DebugRngListsIndex(index)) => unit.ranges_offset(index),
            _ => return self.single_range().into_iter().collect(),
        };
        let ranges = list.and_then(|offset| unit.ranges(offset)).into_iter().flatten();
        ranges.map_while(Result::ok).map(|range| range.begin..range.end).collect()
    }

    fn single_range(&self) -> Option<Range<u64>> {
        let (start, high) = (self.address(gimli::DW_AT_low_pc)?, self.value(gimli::DW_AT_high_pc)?);
        let end = self.unit.address(high).or_else(|| start.checked_add(high.udata_value()?))?;
        (start < end).then_some(start..end)
    }

    pub fn first_child(&self) -> Option<Self> {
        Self::at(self.files, self.unit, self.end().filter(|_| self.has_children())?)
    }

    pub fn children(&self) -> impl Iterator<Item = Self> + use<'d, 'a> {
        let mut walk = Walk::below(self);
        std::iter::from_fn(move || walk.next().inspect(|child| walk.skip_children(child)))
    }
}
