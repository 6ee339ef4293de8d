//! Where a unit's functions and variables with static storage lie, from one walk over it.

use fieldprof_image::Image;

use super::entry::Entry;
use super::expression::Evaluator;
use super::files::Files;
use super::names::{CONTAINERS, is_aggregate};
use super::unit::Unit;
use super::walk::Tags;
use crate::ranges::RangeMap;
use crate::{Language, TypeId};

const FEW_RANGES: usize = 1 << 12;

/// Functions and variables, and what may be jumped over in search of them.
pub(super) const SYMBOLS: Tags = CONTAINERS.with(&[gimli::DW_TAG_variable, gimli::DW_TAG_enumeration_type]);
const SYMBOLS_AND_PARAMETERS: Tags =
    SYMBOLS.with(&[gimli::DW_TAG_formal_parameter, gimli::DW_TAG_subroutine_type]);

pub(super) struct Outline {
    /// The offsets of their entries.
    pub functions: RangeMap<usize>,
    /// The offsets of the functions that are defined without any code.
    pub unplaced: Vec<usize>,
    pub statics: Statics,
    /// Whether it describes more than functions' names and lines.
    pub has_types: bool,
    /// Whether the walk ended at an entry that cannot be read.
    pub is_damaged: bool,
}

/// A variable with static or thread storage, or a piece that the compiler split from one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Static {
    pub is_thread_local: bool,
    pub address: u64,
    pub entry: TypeId,
    /// The bytes of the variable that lie here, if not all.
    pub piece: Option<(u32, u32)>,
}

/// Sorted once complete.
#[derive(Default)]
pub(super) struct Statics(pub Vec<Static>);

impl Statics {
    #[inline]
    pub fn add(&mut self, variable: &Entry<'_, '_>) {
        let Some(code) = variable.fixed_location() else { return };
        Evaluator { unit: variable.unit, frame_base: None }.pieces(code, |piece| {
            let Some(address) = piece.fixed_address() else { return };
            let address = if piece.is_thread_local { thread_offset(variable, address) } else { address };
            if piece.is_thread_local || !is_discarded(variable, address, variable.files.image) {
                let (is_thread_local, piece) = (piece.is_thread_local, piece.bytes.map(|b| (b.start, b.end)));
                self.0.push(Static { is_thread_local, address, entry: variable.id(), piece });
            }
        });
    }

    /// The variables that start last at or before an address; more than one if some are empty.
    pub fn before(&self, is_thread_local: bool, address: u64) -> &[Static] {
        let place = |variable: &Static| (variable.is_thread_local, variable.address);
        let before =
            &self.0[..self.0.partition_point(|variable| place(variable) <= (is_thread_local, address))];
        match before.last().filter(|last| last.is_thread_local == is_thread_local) {
            Some(last) => &before[before.partition_point(|variable| place(variable) < place(last))..],
            None => &[],
        }
    }
}

/// In split DWARF, gcc gives a thread-local variable's address in the image instead of its offset.
fn thread_offset(variable: &Entry<'_, '_>, stated: u64) -> u64 {
    let Entry { files, unit, .. } = variable;
    let is_from_gcc =
        || unit.root(files)?.bytes(gimli::DW_AT_producer).filter(|name| name.starts_with(b"GNU"));
    let start = || Some(files.image.section(".tdata").or_else(|| files.image.section(".tbss"))?.0);
    files
        .skeleton(unit)
        .and_then(|_| is_from_gcc())
        .and_then(|_| stated.checked_sub(start()?))
        .unwrap_or(stated)
}

/// Linkers leave a discarded variable at 0 or near -1, but a per-cpu variable may really be at 0.
fn is_discarded(variable: &Entry<'_, '_>, address: u64, image: &Image) -> bool {
    let is_named_at_zero =
        || image.aliases_at(0).any(|symbol| Some(symbol.name.as_bytes()) == variable.symbol());
    address >= u64::MAX - 1 || address == 0 && !is_named_at_zero()
}

impl<'a> Entry<'_, 'a> {
    /// Its location, if that starts as those of variables with static storage do.
    #[inline]
    fn fixed_location(&self) -> Option<fieldprof_image::Slice<'a>> {
        let code = self.value(gimli::DW_AT_location)?.exprloc_value()?.0;
        let may_be_fixed = matches!(
            gimli::DwOp(*code.first()?),
            gimli::DW_OP_addr
                | gimli::DW_OP_addrx
                | gimli::DW_OP_GNU_addr_index
                | gimli::DW_OP_const4u
                | gimli::DW_OP_const8u
                | gimli::DW_OP_constx
                | gimli::DW_OP_GNU_const_index
                | gimli::DW_OP_piece
        );
        may_be_fixed.then_some(code)
    }

    /// Whether nothing below it is a function or a variable.
    #[inline]
    pub fn holds_only_members(&self) -> bool {
        matches!(self.tag(), gimli::DW_TAG_enumeration_type | gimli::DW_TAG_subroutine_type)
            || is_aggregate(self.tag()) && self.unit.language == Some(Language::C)
    }
}

impl<'a> Unit<'a> {
    pub fn outline(&self, files: &Files<'a>) -> &Outline {
        self.outline.get_or_init(|| {
            let (mut functions, mut statics, mut has_types) = (Vec::new(), Statics::default(), false);
            let mut unplaced = Vec::new();
            let mut walk = self.walk(files);
            while let Some((ref entry, _)) =
                walk.next_of(if has_types { &SYMBOLS } else { &SYMBOLS_AND_PARAMETERS })
            {
                // Only functions that share their lists of ranges can outnumber the unit's bytes.
                if functions.len() > self.bytes.len().max(FEW_RANGES) {
                    walk.failed = true;
                    break;
                }
                match entry.tag() {
                    gimli::DW_TAG_subprogram => {
                        has_types |= entry.has(gimli::DW_AT_type) || entry.has(gimli::DW_AT_prototyped);
                        // The linker leaves discarded functions at addresses that are no code.
                        let ranges =
                            entry.ranges().into_iter().filter(|range| files.image.is_code(range.start));
                        functions.extend(ranges.map(|range| (range, entry.offset)));
                        unplaced.extend(entry.is_unplaced_function().then_some(entry.offset));
                    }
                    gimli::DW_TAG_variable => {
                        has_types |= walk.depth > 1 && entry.has(gimli::DW_AT_abstract_origin);
                        has_types |= entry.has(gimli::DW_AT_type);
                        statics.add(entry);
                    }
                    gimli::DW_TAG_formal_parameter => has_types = true,
                    _ if entry.holds_only_members() => walk.skip_children(entry),
                    _ => {}
                }
            }
            statics.0.sort_unstable();
            let has_types = has_types && !self.is_assembly;
            Outline {
                functions: RangeMap::new(functions),
                unplaced,
                statics,
                has_types,
                is_damaged: walk.failed,
            }
        })
    }
}
