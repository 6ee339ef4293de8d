//! Call-frame information, from `.eh_frame` or `.debug_frame`.

use std::ops::Range;
use std::sync::OnceLock;

use fieldprof_isa::Registers;
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, FrameDescriptionEntry, LittleEndian, RegisterRule, UnwindContext,
    UnwindOffset, UnwindSection, Vendor,
};

use crate::file::Bytes;
use crate::{Image, Slice};

/// The canonical frame address at some instructions: the caller's stack pointer before its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameAddress {
    /// The DWARF number of the register that it is computed from.
    pub register: u16,
    pub offset: i64,
    pub return_address: Saved,
    pub frame_pointer: Saved,
}

impl FrameAddress {
    /// As it is in any function that has not begun to make its frame.
    pub fn on_entry(registers: &Registers) -> Self {
        Self {
            register: registers.stack_pointer.into(),
            offset: (-registers.entry_stack).into(),
            return_address: registers.link.map_or(Saved::At(registers.entry_stack), |_| Saved::InItsRegister),
            frame_pointer: Saved::InItsRegister,
        }
    }
}

/// Where a value of the caller is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saved {
    InItsRegister,
    /// So many bytes from the canonical frame address.
    At(i32),
    Lost,
}

type Description<'a> = FrameDescriptionEntry<Slice<'a>>;

#[derive(Default)]
pub(crate) struct Frames {
    eh_frame: OnceLock<FrameTable>,
    debug_frame: OnceLock<FrameTable>,
}

/// One section of call-frame information, indexed by address.
#[derive(Default)]
struct FrameTable {
    bytes: Bytes,
    is_eh_frame: bool,
    bases: BaseAddresses,
    /// The code that each description covers and its offset in the section, in address order.
    descriptions: Vec<(Range<u64>, usize)>,
}

/// It only adds the instruction that marks a signed return address, whose number no other decoded code uses.
const VENDOR: Vendor = Vendor::AArch64;

/// Evaluates `$body` with `$section` as the table's section, whichever of gimli's two types that is.
macro_rules! with_section {
    ($table:expr, $section:ident => $body:expr) => {
        if $table.is_eh_frame {
            let mut $section = gimli::EhFrame::new(&$table.bytes, LittleEndian);
            $section.set_vendor(VENDOR);
            $body
        } else {
            let mut $section = gimli::DebugFrame::new(&$table.bytes, LittleEndian);
            $section.set_vendor(VENDOR);
            $body
        }
    };
}

impl FrameTable {
    fn new(image: &Image, bytes: Option<&Bytes>, is_eh_frame: bool) -> Self {
        let Some(bytes) = bytes.filter(|_| image.file.is_64) else { return Self::default() };
        let address_of = |name| image.file.section(name).map_or(0, |section| section.address);
        let bases = BaseAddresses::default()
            .set_eh_frame(address_of(".eh_frame"))
            .set_text(address_of(".text"))
            .set_got(address_of(".got"));
        let mut table = Self { bytes: bytes.clone(), is_eh_frame, bases, descriptions: Vec::new() };
        let mut descriptions = with_section!(table, section => list(&section, &table.bases));
        // The linker leaves the descriptions of discarded functions behind, at address 0.
        descriptions.retain(|(range, _)| !range.is_empty() && image.is_code(range.start));
        descriptions.sort_unstable_by_key(|(range, offset)| (range.start, *offset));
        table.descriptions = descriptions;
        table
    }

    fn covering(&self, address: u64) -> Option<&(Range<u64>, usize)> {
        let after = self.descriptions.partition_point(|(range, _)| range.start <= address);
        self.descriptions[..after].last().filter(|(range, _)| range.contains(&address))
    }

    fn description(&self, offset: usize) -> Option<Description<'_>> {
        with_section!(self, section => {
            section.fde_from_offset(&self.bases, offset.into(), UnwindSection::cie_from_offset).ok()
        })
    }
}

fn list<'a, S: UnwindSection<Slice<'a>>>(section: &S, bases: &BaseAddresses) -> Vec<(Range<u64>, usize)> {
    let mut descriptions = Vec::new();
    let mut last_common: Option<gimli::CommonInformationEntry<Slice<'a>>> = None;
    let mut entries = section.entries(bases);
    while let Ok(Some(entry)) = entries.next() {
        let CieOrFde::Fde(partial) = entry else { continue };
        let parsed = partial.parse(|section, bases, offset| match &last_common {
            Some(common) if common.offset() == UnwindOffset::into(offset) => Ok(common.clone()),
            _ => Ok(last_common.insert(section.cie_from_offset(bases, offset)?).clone()),
        });
        if let Ok(description) = parsed {
            descriptions
                .push((description.initial_address()..description.end_address(), description.offset()));
        }
    }
    descriptions
}

impl Image {
    /// As it is before the instruction at `address`; `None` if it is not stated or is an expression.
    pub fn frame_address(&self, address: u64) -> Option<FrameAddress> {
        let (table, &(_, offset)) = self.frame_description(address)?;
        let (description, mut context) = (table.description(offset)?, UnwindContext::new());
        let row = with_section!(table, section => {
            description.unwind_info_for_address(&section, &table.bases, &mut context, address).ok()?
        });
        let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
        let saved = |register| match row.register(register) {
            None | Some(RegisterRule::SameValue) => Saved::InItsRegister,
            Some(RegisterRule::Offset(offset)) => offset.try_into().map_or(Saved::Lost, Saved::At),
            Some(_) => Saved::Lost,
        };
        Some(FrameAddress {
            register: register.0,
            offset,
            return_address: saved(description.cie().return_address_register()),
            frame_pointer: saved(gimli::Register(self.file.isa()?.registers().frame_pointer.into())),
        })
    }

    /// The extent of the function that holds `address`, which is known even without symbols.
    pub fn unwind_range(&self, address: u64) -> Option<Range<u64>> {
        self.frame_description(address).map(|(_, (range, _))| range.clone())
    }

    /// The extents of all functions in `.eh_frame`, in address order.
    pub fn unwind_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.eh_frame().descriptions.iter().map(|(range, _)| range.clone())
    }

    /// The start of the function that holds `address`, and the address of its exception table.
    pub(crate) fn exception_table(&self, address: u64) -> Option<(u64, u64)> {
        let table = self.eh_frame();
        let (range, offset) = table.covering(address)?;
        match table.description(*offset)?.lsda()? {
            gimli::Pointer::Direct(lsda) => Some((range.start, lsda)),
            gimli::Pointer::Indirect(slot) => Some((range.start, self.pointer_at(slot)?)),
        }
    }

    fn frame_description(&self, address: u64) -> Option<(&FrameTable, &(Range<u64>, usize))> {
        let in_table = |table| Some((table, FrameTable::covering(table, address)?));
        in_table(self.eh_frame()).or_else(|| in_table(self.debug_frame()))
    }

    fn eh_frame(&self) -> &FrameTable {
        self.frames.eh_frame.get_or_init(|| FrameTable::new(self, self.file.contents_of(".eh_frame"), true))
    }

    fn debug_frame(&self) -> &FrameTable {
        self.frames.debug_frame.get_or_init(|| {
            let own = self.file.contents_of(".debug_frame");
            FrameTable::new(
                self,
                own.or_else(|| self.separate_debug_file()?.contents_of(".debug_frame")),
                false,
            )
        })
    }
}
