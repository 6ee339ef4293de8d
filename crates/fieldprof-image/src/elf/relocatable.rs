//! Linking a kernel module or an object file: giving its sections addresses and relocating them.
//!
//! Everything is placed in the top 2 GiB, as the kernel code model requires, where no address can be
//! taken for a small constant.

use std::sync::OnceLock;

use fieldprof_isa::{RelocationKind, Subject};
use hashbrown::HashMap;
use object::elf;

use super::tables::Relocation;
use super::{ElfFile, RawSymbol, RawSymbols, Section};
use crate::file::Bytes;

/// Where the code starts. Its layout is the loader's, so an offset into a loaded module applies as is.
pub(crate) const TEXT_BASE: u64 = 0xffff_ffff_c000_0000;
/// A global offset table that exists only as addresses: slot `n` stands for symbol `n`.
pub(crate) const GOT_BASE: u64 = 0xffff_ffff_bf00_0000;
/// Imports lie below that table, where a direct call can reach them, and take at most this much room.
const IMPORTS_SIZE: u64 = 0x1000_0000;
const LARGEST_IMPORT_SPACING: u64 = 1 << 20;
const PAGE: u64 = 4096;

#[derive(Default)]
pub(super) struct State {
    pub tls_size: u64,
    tls_start: u64,
    symbols: OnceLock<Vec<RawSymbol>>,
}

/// The groups of sections, in the order in which they are placed.
#[derive(Clone, Copy, PartialEq)]
enum Group {
    Text,
    InitText,
    ThreadLocal,
    Data,
}

fn group(section: &Section) -> Option<Group> {
    match section.is_code() {
        true if section.name.starts_with(".init") => Some(Group::InitText),
        true => Some(Group::Text),
        false if section.has(elf::SHF_TLS) => Some(Group::ThreadLocal),
        false => section.has(elf::SHF_ALLOC).then_some(Group::Data),
    }
}

fn align(address: u64, alignment: u64) -> u64 {
    address.checked_next_multiple_of(alignment.max(1)).unwrap_or(u64::MAX)
}

impl ElfFile {
    /// The kernel packs a module's code sections in header order, each at its own alignment, and
    /// keeps the `.init` ones apart.
    pub(super) fn place_sections(&mut self) {
        let mut next = TEXT_BASE;
        for wanted in [Group::Text, Group::InitText, Group::ThreadLocal, Group::Data] {
            let start = next;
            let mut alignment = 1;
            for section in self.sections.iter_mut().filter(|section| group(section) == Some(wanted)) {
                section.address = align(next, section.alignment);
                next = section.range().end;
                alignment = alignment.max(section.alignment);
            }
            if wanted == Group::ThreadLocal {
                self.relocatable.tls_start = start;
                self.relocatable.tls_size = align(next - start, alignment);
            }
            next = align(next.saturating_add(1), PAGE);
        }
        for index in 0..self.sections.len() {
            let Section { kind, info: target, .. } = self.sections[index];
            if let (elf::SHT_RELA, Some(target)) = (kind, self.sections.get_mut(target)) {
                target.relocations = Some(index);
            }
        }
    }

    /// Gives a debug file's sections the addresses that they have in `binary`.
    pub fn place_like(&mut self, binary: &ElfFile) {
        let mut addresses: HashMap<&str, Vec<u64>> = HashMap::new();
        for section in binary.sections.iter().rev().filter(|section| section.has(elf::SHF_ALLOC)) {
            addresses.entry(&section.name).or_default().push(section.address);
        }
        for section in &mut self.sections {
            if let Some(address) = addresses.get_mut(&*section.name).and_then(Vec::pop) {
                section.address = address;
            }
        }
        self.index_sections();
    }

    /// Whether `address` is in the code that stays loaded while the module is.
    pub fn is_resident_code(&self, address: u64) -> bool {
        self.section_at(address).is_some_and(|section| group(section) == Some(Group::Text))
    }

    /// The symbol table with final values: addresses, or offsets for thread-local symbols.
    pub fn placed_symbols(&self) -> &[RawSymbol] {
        self.relocatable.symbols.get_or_init(|| {
            let table: RawSymbols = self.raw_symbols(elf::SHT_SYMTAB).unwrap_or_default();
            let imports = table.iter().filter(|symbol| symbol.is_import).count() as u64;
            let room = self.isa().map_or(IMPORTS_SIZE, |isa| IMPORTS_SIZE.min(isa.platform().call_reach / 2));
            let spacing = (room / (imports + 1).next_power_of_two()).min(LARGEST_IMPORT_SPACING);
            let mut next_import = GOT_BASE - room - spacing;
            let place = |mut symbol: RawSymbol| {
                if symbol.is_import {
                    // The gap keeps a negative addend from landing in the previous import.
                    next_import += spacing;
                    (symbol.value, symbol.size) = (next_import, spacing / 2);
                } else if let Some(section) = symbol.section.and_then(|index| self.sections.get(index)) {
                    let origin = if section.has(elf::SHF_TLS) { self.relocatable.tls_start } else { 0 };
                    symbol.value = symbol.value.wrapping_add(section.address).wrapping_sub(origin);
                }
                symbol
            };
            table.iter().map(place).collect()
        })
    }

    /// A copy of `bytes` with the section's relocations applied; `bytes` itself if it has none.
    pub(super) fn relocate(&self, section: &Section, bytes: Bytes) -> Bytes {
        let Some(table) = section.relocations else { return bytes };
        let mut copy = bytes.to_vec();
        self.for_each_relocation(&self.sections[table], |relocation| {
            if let Some((value, width)) = self.resolve(&relocation, section, &copy)
                && let Some(field) = copy.get_mut(relocation.offset as usize..)
                && let Some(field) = field.get_mut(..width)
            {
                field.copy_from_slice(&value.to_le_bytes()[..width]);
            }
        });
        copy.into()
    }

    /// The value that a relocation stores, and its width in bytes.
    fn resolve(&self, relocation: &Relocation, section: &Section, bytes: &[u8]) -> Option<(u64, usize)> {
        let target =
            self.placed_symbols().get(relocation.symbol)?.value.wrapping_add_signed(relocation.addend);
        let place = section.address.wrapping_add(relocation.offset);
        let slot = GOT_BASE.wrapping_add(8 * relocation.symbol as u64).wrapping_add_signed(relocation.addend);
        let from_thread = || target.wrapping_add_signed(self.tls_block_start());
        Some(match relocation.kind? {
            RelocationKind::Absolute(width) => (target, width),
            RelocationKind::Relative(width) => (target.wrapping_sub(place), width),
            RelocationKind::ThreadOffset(width) => (from_thread(), width),
            RelocationKind::SlotRelative => (slot.wrapping_sub(place), 4),
            RelocationKind::InInstruction(field) => {
                let instruction =
                    u32::from_le_bytes(*bytes.get(relocation.offset as usize..)?.first_chunk()?);
                let subject = match field.subject {
                    Subject::Target => target,
                    Subject::Slot => slot,
                    Subject::ThreadOffset => from_thread(),
                };
                (field.fill(instruction, subject, place).into(), 4)
            }
            _ => return None,
        })
    }
}
