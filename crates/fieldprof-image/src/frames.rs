//! Call-frame information, from `.eh_frame` or `.debug_frame`.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, FrameDescriptionEntry, LittleEndian, RegisterRule, UnwindContext,
    UnwindOffset, UnwindSection, UnwindTableRow, X86_64,
};

use crate::file::Bytes;
use crate::{Architecture, Image, Slice};

/// How to find the caller's frame at one x86-64 instruction.
///
/// The canonical frame address (CFA) is the caller's stack pointer before the call; the return
/// address is the word below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameRule {
    /// The DWARF number of the register that the CFA is computed from: 7 is `rsp`, 6 is `rbp`.
    pub cfa_register: u16,
    /// What to add to that register.
    pub cfa_offset: i64,
    /// Where the caller's `rbp` is saved, relative to the CFA; `None` while it is still in `rbp`.
    pub rbp_offset: Option<i64>,
    /// False in the outermost frame of a thread.
    pub has_caller: bool,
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

/// Evaluates `$body` with `$section` as the table's section, whichever of gimli's two types that is.
macro_rules! with_section {
    ($table:expr, $section:ident => $body:expr) => {
        if $table.is_eh_frame {
            let $section = gimli::EhFrame::new(&$table.bytes, LittleEndian);
            $body
        } else {
            let $section = gimli::DebugFrame::new(&$table.bytes, LittleEndian);
            $body
        }
    };
}

impl FrameTable {
    fn new(image: &Image, bytes: Option<&Bytes>, is_eh_frame: bool) -> Self {
        let (Some(bytes), Architecture::X86_64) = (bytes, image.architecture()) else {
            return Self::default();
        };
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

    /// Passes each row of a description to `visit` until that returns false.
    fn rows(&self, offset: usize, mut visit: impl FnMut(&UnwindTableRow<usize>) -> bool) -> Option<()> {
        let description = self.description(offset)?;
        let mut context = UnwindContext::new();
        with_section!(self, section => {
            let mut rows = description.rows(&section, &self.bases, &mut context).ok()?;
            while visit(rows.next_row().ok()??) {}
        });
        Some(())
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

fn rule(row: &UnwindTableRow<usize>) -> Option<FrameRule> {
    let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
    Some(FrameRule {
        cfa_register: register.0,
        cfa_offset: offset,
        rbp_offset: match row.register(X86_64::RBP) {
            Some(RegisterRule::Offset(offset)) => Some(offset),
            _ => None,
        },
        has_caller: row.register(X86_64::RA) == Some(RegisterRule::Offset(-8)),
    })
}

impl Image {
    /// The frame rule before the instruction at `address`; `None` if there is none or it is an expression.
    pub fn frame_rule(&self, address: u64) -> Option<FrameRule> {
        let (table, &(_, offset)) = self.frame_description(address)?;
        let mut found = None;
        table.rows(offset, |row| {
            found = rule(row).filter(|_| row.contains(address));
            row.end_address() <= address
        });
        found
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
