//! A unit's abbreviations, with the sizes that let a scan step over entries without decoding them.

use fieldprof_image::Slice;
use gimli::{AttributeSpecification, DwAt, DwForm, DwTag, Reader, UnitHeader};
use hashbrown::HashMap;

/// One attribute of an abbreviation.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub name: DwAt,
    pub form: DwForm,
    /// `None` if the value decides.
    pub size: Option<u8>,
    constant: i64,
}

impl Field {
    #[inline]
    pub fn specification(&self) -> AttributeSpecification {
        let constant = (self.form == gimli::DW_FORM_implicit_const).then_some(self.constant);
        AttributeSpecification::new(self.name, self.form, constant)
    }
}

pub(super) struct Abbreviation {
    pub tag: DwTag,
    pub has_children: bool,
    /// Of all attributes together, if the forms decide.
    pub size: Option<u32>,
    /// Has the [`bit`] of each attribute that it has.
    pub filter: u64,
    fields: std::ops::Range<u32>,
}

/// Lets most questions for an absent attribute be answered without a search.
#[inline]
pub(super) fn bit(name: DwAt) -> u64 {
    1 << (name.0 % 61)
}

#[derive(Default)]
pub(super) struct Abbreviations {
    /// Codes 1, 2, 3 and so on, which is how compilers number them.
    in_order: Vec<Abbreviation>,
    others: HashMap<u64, Abbreviation>,
    fields: Vec<Field>,
}

/// An entry with more attributes is refused: they can take no room, yet each costs time.
const MAX_ATTRIBUTES: usize = 256;

impl Abbreviations {
    pub fn parse(mut input: Slice<'_>, header: &UnitHeader<Slice<'_>>) -> gimli::Result<Self> {
        let mut table = Self::default();
        table.fields.reserve(1024);
        while !input.is_empty() {
            let code = input.read_uleb128()?;
            if code == 0 {
                break;
            }
            let abbreviation = table.parse_one(&mut input, header, code)?;
            if code == table.in_order.len() as u64 + 1 {
                table.in_order.push(abbreviation);
            } else {
                table.others.insert(code, abbreviation);
            }
        }
        table.fields.shrink_to_fit();
        Ok(table)
    }

    fn parse_one(
        &mut self,
        input: &mut Slice<'_>,
        header: &UnitHeader<Slice<'_>>,
        code: u64,
    ) -> gimli::Result<Abbreviation> {
        let tag = DwTag(input.read_uleb128_u16()?);
        let has_children = input.read_u8()? != 0;
        let first = self.fields.len();
        let (mut size, mut filter) = (Some(0), 0);
        for _ in 0..=MAX_ATTRIBUTES {
            let (name, form) = (DwAt(input.read_uleb128_u16()?), DwForm(input.read_uleb128_u16()?));
            if name.0 == 0 {
                let fields = first as u32..self.fields.len() as u32;
                return Ok(Abbreviation { tag, has_children, size, filter, fields });
            }
            let constant = if form == gimli::DW_FORM_implicit_const { input.read_sleb128()? } else { 0 };
            let mut field = Field { name, form, size: None, constant };
            field.size = field.specification().size(header).map(|size| size as u8);
            size = size.zip(field.size).map(|(sum, size)| sum + u32::from(size));
            filter |= bit(name);
            self.fields.push(field);
        }
        Err(gimli::Error::InvalidAbbreviationCode(code))
    }

    #[inline]
    pub fn get(&self, code: u64) -> Option<&Abbreviation> {
        self.in_order.get(code.wrapping_sub(1) as usize).or_else(|| self.others.get(&code))
    }

    #[inline]
    pub fn fields(&self, abbreviation: &Abbreviation) -> &[Field] {
        self.fields.get(abbreviation.fields.start as usize..abbreviation.fields.end as usize).unwrap_or(&[])
    }
}
