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
    /// From the entry's first attribute; `None` after one whose value decides its size.
    pub offset: Option<u16>,
    pub constant: i64,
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
    pub size: Option<u16>,
    /// For each [`common`] attribute, its position among the fields plus 1; 0 if it is absent.
    positions: [u8; COMMON],
    fields: std::ops::Range<u32>,
}

const COMMON: usize = 24;

/// Numbers the attributes that are asked of most entries, so that finding them takes no search.
#[inline(always)]
fn common(name: DwAt) -> Option<usize> {
    Some(match name {
        gimli::DW_AT_name => 0,
        gimli::DW_AT_type => 1,
        gimli::DW_AT_sibling => 2,
        gimli::DW_AT_location => 3,
        gimli::DW_AT_data_member_location => 4,
        gimli::DW_AT_data_bit_offset => 5,
        gimli::DW_AT_byte_size => 6,
        gimli::DW_AT_decl_line => 7,
        gimli::DW_AT_declaration => 8,
        gimli::DW_AT_external => 9,
        gimli::DW_AT_abstract_origin => 10,
        gimli::DW_AT_specification => 11,
        gimli::DW_AT_signature => 12,
        gimli::DW_AT_linkage_name => 13,
        gimli::DW_AT_MIPS_linkage_name => 14,
        gimli::DW_AT_low_pc => 15,
        gimli::DW_AT_high_pc => 16,
        gimli::DW_AT_ranges => 17,
        gimli::DW_AT_prototyped => 18,
        gimli::DW_AT_object_pointer => 19,
        gimli::DW_AT_alignment => 20,
        gimli::DW_AT_bit_size => 21,
        gimli::DW_AT_artificial => 22,
        gimli::DW_AT_noreturn => 23,
        _ => return None,
    })
}

/// How to step over what starts with a one-byte code: an entry of a fixed size, or the end of a list.
#[derive(Clone, Copy, Default)]
#[repr(align(4))]
pub(super) struct Step {
    /// With the code; 0 if there is no such short cut.
    pub size: u8,
    /// What it adds to the depth.
    pub descent: i8,
    /// Below 128.
    pub tag: u8,
}

impl Step {
    const END: Self = Self { size: 1, descent: -1, tag: 0 };

    fn over(abbreviation: &Abbreviation) -> Option<Self> {
        let size = u8::try_from(abbreviation.size?).ok()?.checked_add(1)?;
        let tag = u8::try_from(abbreviation.tag.0).ok().filter(|&tag| tag < 128)?;
        Some(Self { size, descent: abbreviation.has_children.into(), tag })
    }
}

#[derive(Default)]
pub(super) struct Abbreviations {
    /// By code.
    pub steps: Vec<Step>,
    /// Codes 1, 2, 3 and so on, which is how compilers number them.
    in_order: Vec<Abbreviation>,
    others: HashMap<u64, Abbreviation>,
    fields: Vec<Field>,
    /// Whether any constant in it is not 0, and whether one that no compiler makes 0 is.
    has_constants: bool,
    has_impossible_zero: bool,
}

struct FormSizes<'h, 'a> {
    header: &'h UnitHeader<Slice<'a>>,
    known: [Option<Option<u8>>; 64],
}

impl<'h, 'a> FormSizes<'h, 'a> {
    fn new(header: &'h UnitHeader<Slice<'a>>) -> Self {
        Self { header, known: [None; _] }
    }

    fn of(&mut self, field: &Field) -> Option<u8> {
        let size = || field.specification().size(self.header).map(|size| size as u8);
        self.known
            .get_mut(usize::from(field.form.0))
            .map_or_else(size, |known| *known.get_or_insert_with(size))
    }
}

/// An entry with more attributes is refused: they can take no room, yet each costs time.
const MAX_ATTRIBUTES: u8 = 250;

impl Abbreviations {
    pub fn parse(mut input: Slice<'_>, header: &UnitHeader<Slice<'_>>) -> gimli::Result<Self> {
        let mut table = Self::default();
        table.fields.reserve(1024);
        table.in_order.reserve(256);
        let mut sizes = FormSizes::new(header);
        while !input.is_empty() {
            let code = input.read_uleb128()?;
            if code == 0 {
                break;
            }
            let abbreviation = table.parse_one(&mut input, &mut sizes, code)?;
            if code == table.in_order.len() as u64 + 1 {
                table.in_order.push(abbreviation);
            } else {
                table.others.insert(code, abbreviation);
            }
        }
        table.fields.shrink_to_fit();
        table.in_order.shrink_to_fit();
        let steps = table.in_order.iter().take(127).map(|known| Step::over(known).unwrap_or_default());
        table.steps = std::iter::once(Step::END).chain(steps).collect();
        Ok(table)
    }

    fn parse_one(
        &mut self,
        input: &mut Slice<'_>,
        sizes: &mut FormSizes<'_, '_>,
        code: u64,
    ) -> gimli::Result<Abbreviation> {
        let tag = DwTag(input.read_uleb128_u16()?);
        let has_children = input.read_u8()? != 0;
        let first = self.fields.len();
        let (mut size, mut positions) = (Some(0), [0; COMMON]);
        for position in 1..MAX_ATTRIBUTES + 2 {
            let (name, form) = (DwAt(input.read_uleb128_u16()?), DwForm(input.read_uleb128_u16()?));
            if name.0 == 0 {
                let fields = first as u32..self.fields.len() as u32;
                return Ok(Abbreviation { tag, has_children, size, positions, fields });
            }
            let constant = if form == gimli::DW_FORM_implicit_const { input.read_sleb128()? } else { 0 };
            let mut field = Field { name, form, size: None, offset: size, constant };
            if form == gimli::DW_FORM_implicit_const {
                let is_never_zero = match name {
                    gimli::DW_AT_byte_size => !super::names::is_aggregate(tag),
                    gimli::DW_AT_decl_file | gimli::DW_AT_decl_column | gimli::DW_AT_bit_size => true,
                    _ => false,
                };
                self.has_constants |= constant != 0;
                self.has_impossible_zero |= is_never_zero && constant == 0;
            }
            field.size = sizes.of(&field);
            size = size.zip(field.size).map(|(sum, size)| sum + u16::from(size));
            if let Some(common) = common(name) {
                positions[common] = position;
            }
            self.fields.push(field);
        }
        Err(gimli::Error::InvalidAbbreviationCode(code))
    }

    /// Whether a tool has set all its constants to 0.
    pub fn has_erased_constants(&self) -> bool {
        self.has_impossible_zero && !self.has_constants
    }

    #[inline]
    pub fn get(&self, code: u64) -> Option<&Abbreviation> {
        self.in_order.get(code.wrapping_sub(1) as usize).or_else(|| self.others.get(&code))
    }

    #[inline(always)]
    pub fn field(&self, abbreviation: &Abbreviation, name: DwAt) -> Option<(usize, &Field)> {
        match common(name) {
            Some(common) => {
                let position = usize::from(abbreviation.positions[common].checked_sub(1)?);
                Some((position, self.fields.get(abbreviation.fields.start as usize + position)?))
            }
            None => self.fields(abbreviation).iter().enumerate().find(|(_, field)| field.name == name),
        }
    }

    #[inline]
    pub fn fields(&self, abbreviation: &Abbreviation) -> &[Field] {
        self.fields.get(abbreviation.fields.start as usize..abbreviation.fields.end as usize).unwrap_or(&[])
    }
}
