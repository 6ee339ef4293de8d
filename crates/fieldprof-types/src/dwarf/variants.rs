//! The variants of a Rust enum and the values of its tag.

use super::entry::{Entry, Value};

/// The value that stands for a variant.
#[derive(Clone, Copy)]
pub(super) struct Tag {
    /// In the top bits, so that a shift extends it with or without its sign.
    raised: u128,
    unused_bits: u32,
    is_signed: bool,
}

impl Tag {
    /// What memory holds, or its low half.
    pub fn bits(self) -> u64 {
        (self.raised >> self.unused_bits) as u64
    }

    /// A value is written in the shortest form that holds it, and only its type says if it has a sign.
    fn of(variant: &Entry<'_, '_>, ty: Option<Entry<'_, '_>>) -> Option<Self> {
        let encoding =
            ty.and_then(|ty| ty.number(gimli::DW_AT_encoding)).map(|code| gimli::DwAte(code as u8));
        let is_signed = matches!(encoding, Some(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char));
        let (value, bytes): (u128, u32) = match variant.value(gimli::DW_AT_discr_value)? {
            Value::Data1(value) => (value.into(), 1),
            Value::Data2(value) => (value.into(), 2),
            Value::Data4(value) => (value.into(), 4),
            Value::Data8(value) => (value.into(), 8),
            Value::Data16(value) => (value, 16),
            Value::Udata(value) => (value.into(), 16),
            Value::Sdata(value) => (i128::from(value) as u128, 16),
            block => (u128::from_le_bytes(*block.exprloc_value()?.0.slice().first_chunk()?), 16),
        };
        let spare = 128 - 8 * bytes;
        let value = if is_signed { ((value << spare) as i128 >> spare) as u128 } else { value };
        let unused_bits = 128 - 8 * ty.and_then(|ty| ty.byte_size()).unwrap_or(16).clamp(1, 16) as u32;
        Some(Self { raised: value << unused_bits, unused_bits, is_signed })
    }
}

impl std::fmt::Display for Tag {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.is_signed {
            true => (self.raised as i128 >> self.unused_bits).fmt(formatter),
            false => (self.raised >> self.unused_bits).fmt(formatter),
        }
    }
}

pub(super) fn variants<'d, 'a>(part: Entry<'d, 'a>) -> impl Iterator<Item = (Entry<'d, 'a>, Option<Tag>)> {
    let ty = part.follow(gimli::DW_AT_discr).and_then(|tag| tag.follow(gimli::DW_AT_type));
    part.children().filter(|child| child.tag() == gimli::DW_TAG_variant).flat_map(move |variant| {
        let tag = Tag::of(&variant, ty);
        variant.children().filter(|child| child.tag() == gimli::DW_TAG_member).map(move |field| (field, tag))
    })
}
