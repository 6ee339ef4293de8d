//! The BPF Type Format, as the kernel's `Documentation/bpf/btf.rst` lays it down.

use std::borrow::Cow;
use std::ops::Range;

use crate::Error;
use crate::text::{LONGEST_MEMBER_NAME, cut, until_nul};

pub(super) const MAGIC: u16 = 0xeb9f;
const VERSION: u8 = 1;
const HEADER_SIZE: usize = 24;
const RECORD_SIZE: usize = 12;

/// The kinds of record, in the order of their numbers from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tag {
    Integer,
    Pointer,
    Array,
    Struct,
    Union,
    Enum,
    Forward,
    Typedef,
    Volatile,
    Const,
    Restrict,
    Function,
    Prototype,
    Variable,
    Section,
    Float,
    DeclarationNote,
    TypeNote,
    Enum64,
    /// A later kind, which describes no type.
    Other,
}

impl Tag {
    fn from_number(number: u32) -> Self {
        use Tag::*;
        #[rustfmt::skip]
        const ALL: [Tag; 19] = [
            Integer, Pointer, Array, Struct, Union, Enum, Forward, Typedef, Volatile, Const, Restrict, Function,
            Prototype, Variable, Section, Float, DeclarationNote, TypeNote, Enum64,
        ];
        ALL.get((number as usize).wrapping_sub(1)).copied().unwrap_or(Other)
    }

    /// The words in each item after a record, and how many items there are.
    fn items(self, count: usize) -> (usize, usize) {
        match self {
            Self::Integer | Self::Variable | Self::DeclarationNote => (1, 1),
            Self::Array => (3, 1),
            Self::Struct | Self::Union | Self::Section | Self::Enum64 => (3, count),
            Self::Enum | Self::Prototype => (2, count),
            _ => (1, 0),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Record<'t> {
    pub name: u32,
    pub tag: Tag,
    /// Marks a union among forward declarations, signed enumerations, and members with widths.
    pub flag: bool,
    /// A size or a type's number, by the tag.
    pub value: u32,
    item_words: usize,
    items: &'t [u8],
}

fn word(bytes: &[u8], index: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(index * 4..)?.first_chunk()?))
}

fn kind_and_count(info: u32) -> (u32, usize) {
    (info >> 24 & 0x7f, info as usize & 0xff_ffff)
}

/// The bytes after a record of a later kind. `layouts` gives, in a word for each kind, the size of a
/// fixed part and that of an item.
fn trailer_size(info: u32, layouts: &[u8]) -> Result<usize, Error> {
    let (kind, count) = kind_and_count(info);
    let (fixed, item) = match (kind, word(layouts, kind as usize)) {
        (1.., Some(layout)) => (layout as usize & 0xff, layout as usize >> 8 & 0xff),
        // Where the parameters of inlined calls lie: a location, a list of them, and the calls.
        (20, None) => (4, 4),
        (21, None) => (0, 4),
        (22, None) => (0, 12),
        _ => {
            return Err(Error(format!(
                "the BTF has a type of unknown kind {kind}, and does not give its size"
            )));
        }
    };
    Ok(fixed + item * count)
}

impl<'t> Record<'t> {
    fn parse(bytes: &'t [u8]) -> Result<Self, Error> {
        let cut_short = || damaged("a type is cut short");
        let [name, info, value] = [0, 1, 2].map(|index| word(bytes, index).ok_or_else(cut_short));
        let (name, info, value) = (name?, info?, value?);
        let (kind, count) = kind_and_count(info);
        let tag = Tag::from_number(kind);
        let (item_words, count) = tag.items(count);
        let items = bytes[RECORD_SIZE..].get(..4 * item_words * count).ok_or_else(cut_short)?;
        Ok(Self { name, tag, flag: info >> 31 != 0, value, item_words, items })
    }

    /// Each member, parameter or other item, filled up to three words.
    pub fn items(&self) -> impl DoubleEndedIterator<Item = [u32; 3]> + use<'t> {
        self.items
            .chunks(4 * self.item_words)
            .map(|item| [0, 1, 2].map(|index| word(item, index).unwrap_or(0)))
    }
}

fn damaged(what: &str) -> Error {
    Error(format!("damaged BTF: {what}"))
}

/// The types of one file. A module's continue the numbers and strings of a base, its kernel's.
pub(super) struct Table<'a> {
    bytes: Cow<'a, [u8]>,
    types: Range<usize>,
    strings: Range<usize>,
    /// The sizes of the kinds of record; empty in older files.
    layouts: Range<usize>,
    /// Added to a type's number to make its id.
    pub first_id: u64,
    records: Vec<usize>,
    base: Option<Box<Table<'a>>>,
}

impl<'a> Table<'a> {
    pub fn parse(bytes: Cow<'a, [u8]>, base: impl FnOnce() -> Option<Cow<'a, [u8]>>) -> Result<Self, Error> {
        let mut table = Self::parse_header(bytes)?;
        if !table.is_split() {
            table.find_records(&[])?;
        } else {
            let missing = "this is a module's BTF, which needs its kernel's; name that with --vmlinux";
            let mut base = Self::parse_header(base().ok_or_else(|| Error(missing.into()))?)?;
            base.find_records(&[])?;
            table.find_records(&base.bytes[base.layouts.clone()])?;
            if base.is_split() || !table.fits(&base) {
                return Err(Error(
                    "this module's BTF was made for another kernel; name its own with --vmlinux".into(),
                ));
            }
            table.base = Some(Box::new(base));
        }
        Ok(table)
    }

    fn parse_header(bytes: Cow<'a, [u8]>) -> Result<Self, Error> {
        let header = bytes.first_chunk::<HEADER_SIZE>().ok_or_else(|| damaged("its header is cut short"))?;
        match (u16::from_le_bytes([header[0], header[1]]), header[2]) {
            (MAGIC, VERSION) => {}
            (MAGIC, version) => return Err(Error(format!("BTF version {version} is not supported"))),
            (magic, _) if magic.swap_bytes() == MAGIC => {
                return Err(Error("big-endian BTF is not supported".into()));
            }
            _ => return Err(damaged("it does not start as BTF does")),
        }
        let field = |index| word(&bytes, index).unwrap_or(0) as usize;
        let part = |index| {
            let start = field(1) + field(index);
            Some(start..start + field(index + 1))
                .filter(|part| start >= HEADER_SIZE && part.end <= bytes.len())
        };
        let (types, strings) =
            part(2).zip(part(4)).ok_or_else(|| damaged("it is shorter than its header says"))?;
        let layouts = part(6).filter(|_| field(1) >= HEADER_SIZE + 8).unwrap_or_default();
        Ok(Self { bytes, types, strings, layouts, first_id: 0, records: Vec::new(), base: None })
    }

    fn find_records(&mut self, inherited_layouts: &[u8]) -> Result<(), Error> {
        let layouts =
            if self.layouts.is_empty() { inherited_layouts } else { &self.bytes[self.layouts.clone()] };
        let mut at = self.types.start;
        while at < self.types.end {
            self.records.push(at);
            let bytes = &self.bytes[at..self.types.end];
            let record = Record::parse(bytes)?;
            at += RECORD_SIZE
                + match record.tag {
                    Tag::Other => trailer_size(word(bytes, 1).unwrap_or(0), layouts)?,
                    _ => record.items.len(),
                };
        }
        if at > self.types.end { Err(damaged("a type is cut short")) } else { Ok(()) }
    }

    /// Only a whole table has the empty string first.
    fn is_split(&self) -> bool {
        self.bytes[self.strings.clone()].first() != Some(&0)
    }

    /// Nothing names a module's base, but with another one its names start in mid-word.
    fn fits(&self, base: &Self) -> bool {
        let (inherited, own) = (&base.bytes[base.strings.clone()], &self.bytes[self.strings.clone()]);
        let starts_string = |name: u32| match (name as usize).checked_sub(inherited.len()) {
            None => name == 0 || inherited[name as usize - 1] == 0,
            Some(at) => at < own.len() && (at == 0 || own[at - 1] == 0),
        };
        self.records.iter().filter_map(|&at| Record::parse(&self.bytes[at..]).ok()).all(|record| {
            let names_items = matches!(record.tag, Tag::Struct | Tag::Union | Tag::Enum | Tag::Prototype);
            starts_string(record.name)
                && (!names_items || record.items().all(|[name, ..]| starts_string(name)))
        })
    }

    /// The numbers of this file's own types.
    pub fn own_numbers(&self) -> Range<u32> {
        let first = self.base.as_ref().map_or(1, |base| base.own_numbers().end);
        first..first.saturating_add(self.records.len() as u32)
    }

    /// Every record with its number, those of the base first.
    pub fn records(&self) -> impl Iterator<Item = (u32, Record<'_>)> {
        (1..self.own_numbers().end).filter_map(|number| Some((number, self.record(number)?)))
    }

    pub fn record(&self, number: u32) -> Option<Record<'_>> {
        match number.checked_sub(self.own_numbers().start) {
            Some(index) => Record::parse(&self.bytes[*self.records.get(index as usize)?..]).ok(),
            None => self.base.as_ref()?.record(number),
        }
    }

    /// `None` for the empty string. BTF describes C, where no name is longer than a member's.
    pub fn string(&self, offset: u32) -> Option<Cow<'_, str>> {
        match (offset as usize).checked_sub(self.base.as_ref().map_or(0, |base| base.strings.len())) {
            Some(at) => {
                let text = until_nul(self.bytes[self.strings.clone()].get(at..)?, LONGEST_MEMBER_NAME);
                Some(cut(text, LONGEST_MEMBER_NAME)).filter(|text| !text.is_empty())
            }
            None => self.base.as_ref()?.string(offset),
        }
    }
}
