//! Debugging information entries, read in place: an attribute is decoded only when asked for.

use std::ops::Range;
use std::sync::Arc;

use fieldprof_image::Slice;
use gimli::{AttributeValue, DwAt, DwTag, EntriesRaw, LittleEndian, Reader, UnitOffset};
use smallvec::SmallVec;

use super::abbreviations::{Abbreviation, Field, bit};
use super::files::{Files, SUPPLEMENT};
use super::id;
use super::unit::Unit;
use crate::{Language, TypeId};

/// How many abstract origins and specifications are followed in a row.
const MAX_ORIGINS: usize = 8;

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

/// What lies at an offset.
enum Next<'d, 'a> {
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
    fn next_at(files: &'d Files<'a>, unit: &'d Unit<'a>, offset: usize) -> Option<Next<'d, 'a>> {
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
        if let Some(size) = field.size {
            return Some(at + usize::from(size));
        }
        let mut reader = self.reader(at)?;
        reader.skip_attributes(&[field.specification()]).ok()?;
        Some(reader.next_offset().0)
    }

    /// The offset after its attributes.
    #[inline(always)]
    fn end(&self) -> Option<usize> {
        match self.abbreviation.size {
            Some(size) => Some(self.attributes + size as usize),
            None => self.fields().iter().try_fold(self.attributes, |at, field| self.step(at, field)),
        }
    }

    #[inline]
    pub fn has(&self, name: DwAt) -> bool {
        self.abbreviation.filter & bit(name) != 0 && self.fields().iter().any(|field| field.name == name)
    }

    #[inline(always)]
    fn find(&self, name: DwAt) -> Option<(usize, &'d Field)> {
        if self.abbreviation.filter & bit(name) == 0 {
            return None;
        }
        let mut at = self.attributes;
        for field in self.fields() {
            if field.name == name {
                return Some((at, field));
            }
            at = self.step(at, field)?;
        }
        None
    }

    /// An attribute as it is encoded, which is enough to tell values apart.
    #[inline]
    pub fn encoded(&self, name: DwAt) -> Option<(&'d Field, &'a [u8])> {
        let (at, field) = self.find(name)?;
        Some((field, self.unit.bytes.get(at..self.step(at, field)?)?))
    }

    #[inline]
    pub fn value(&self, name: DwAt) -> Option<Value<'a>> {
        let (at, field) = self.find(name)?;
        self.decode(at, field)
    }

    fn decode(&self, at: usize, field: &Field) -> Option<Value<'a>> {
        Some(self.reader(at)?.read_attribute_inline(field.specification()).ok()?.raw_value())
    }

    /// A constant, flag or section offset. Negative numbers wrap.
    #[inline]
    pub fn number(&self, name: DwAt) -> Option<u64> {
        match self.value(name)? {
            Value::Sdata(number) => Some(number as u64),
            Value::Flag(flag) => Some(flag.into()),
            Value::SecOffset(offset) => Some(offset as u64),
            value => value.udata_value(),
        }
    }

    #[inline]
    pub fn flag(&self, name: DwAt) -> bool {
        self.number(name).is_some_and(|flag| flag != 0)
    }

    pub fn address(&self, name: DwAt) -> Option<u64> {
        self.unit.address(self.value(name)?)
    }

    pub fn bytes(&self, name: DwAt) -> Option<&'a [u8]> {
        Some(self.unit.gimli().attr_string(self.value(name)?).ok()?.slice())
    }

    pub fn name(&self) -> Option<Arc<str>> {
        self.bytes(gimli::DW_AT_name).map(|name| String::from_utf8_lossy(name).into())
    }

    #[inline]
    pub fn reference(&self, name: DwAt) -> Option<TypeId> {
        let unit = self.unit;
        match self.value(name)? {
            Value::UnitRef(offset) => id::pack(unit.file, unit.offset.checked_add(offset.0 as u64)?),
            Value::DebugInfoRef(offset) => id::pack(unit.file, offset.0 as u64),
            Value::DebugInfoRefSup(offset) => id::pack(SUPPLEMENT, offset.0 as u64),
            Value::DebugTypesRef(signature) => self.files.signed_type(unit.file, signature),
            _ => None,
        }
    }

    /// The entry that an attribute refers to.
    #[inline]
    pub fn follow(&self, name: DwAt) -> Option<Self> {
        let target = self.reference(name)?;
        self.in_unit(target).or_else(|| self.files.entry(target))
    }

    /// The entry with this id, if it is in the same unit.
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

    pub fn children(&self) -> impl Iterator<Item = Self> + use<'d, 'a> {
        let mut walk = Walk::below(Some(*self));
        std::iter::from_fn(move || {
            walk.skip_children();
            walk.next()
        })
    }
}

/// The descendants of an entry, parents first. It ends early at damage.
pub(super) struct Walk<'d, 'a> {
    /// The entry last given, or at first the one whose descendants these are.
    last: Option<Entry<'d, 'a>>,
    /// Of `last`; the children of the first entry have depth 1.
    pub depth: usize,
    skip: bool,
    /// Whether it ended at damage.
    pub failed: bool,
}

impl<'d, 'a> Walk<'d, 'a> {
    pub fn below(parent: Option<Entry<'d, 'a>>) -> Self {
        Self { last: parent.filter(Entry::has_children), depth: 0, skip: false, failed: false }
    }

    /// Leaves out the descendants of the entry last given.
    #[inline]
    pub fn skip_children(&mut self) {
        self.skip = self.depth > 0;
    }

    #[inline(always)]
    fn advance(&mut self, mut entry: Entry<'d, 'a>) -> Option<Option<Entry<'d, 'a>>> {
        let deepest = if std::mem::take(&mut self.skip) { self.depth } else { usize::MAX };
        loop {
            let sibling = match entry.has_children() && self.depth >= deepest {
                true => entry.value(gimli::DW_AT_sibling),
                false => None,
            };
            let mut at = match sibling {
                Some(Value::UnitRef(sibling)) if sibling.0 > entry.offset => sibling.0,
                _ => {
                    self.depth += usize::from(entry.has_children());
                    entry.end()?
                }
            };
            entry = loop {
                // Some producers leave out the last ends.
                if at == entry.unit.bytes.len() {
                    return Some(None);
                }
                match Entry::next_at(entry.files, entry.unit, at)? {
                    Next::Entry(entry) => break entry,
                    Next::End(_) if self.depth <= 1 => return Some(None),
                    Next::End(after) => (at, self.depth) = (after, self.depth - 1),
                }
            };
            if self.depth <= deepest {
                return Some(Some(entry));
            }
        }
    }
}

impl<'d, 'a> Iterator for Walk<'d, 'a> {
    type Item = Entry<'d, 'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let next = self.advance(self.last?);
        self.failed = next.is_none();
        self.last = next.flatten();
        self.last
    }
}
