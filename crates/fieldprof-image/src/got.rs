//! What the dynamic loader writes: the global offset table, and pointers in data.

use fieldprof_isa::RelocationKind::{self, *};
use object::elf;

use crate::Image;
use crate::elf::{ElfFile, GOT_BASE, RawSymbol, RawSymbols};
use crate::names::Names;

/// What a slot of the global offset table holds at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GotEntry<'a> {
    /// The address of something defined in this image, even if another image could preempt it.
    Address(u64),
    /// The address of a symbol from another image.
    Import(&'a str),
    /// The address of a function that the resolver at this address chooses (an ifunc).
    Resolver(u64),
    /// The distance from the thread pointer to this offset in the image's thread-local block.
    ThreadOffset(u64),
    /// The argument of `__tls_get_addr` for this offset in the block: 0 for local-dynamic.
    TlsIndex(u64),
    /// A descriptor whose function returns the `ThreadOffset` of this offset in the block.
    TlsDescriptor(u64),
    /// Any of the three thread-local forms, for a variable of another image.
    ThreadImport(&'a str),
}

#[derive(Clone, Copy)]
struct Slot {
    address: u64,
    addend: i64,
    symbol: u32,
    kind: Option<RelocationKind>,
}

/// The dynamic relocations, in address order.
pub(crate) struct DynamicRelocations {
    slots: Vec<Slot>,
    symbols: RawSymbols,
    names: Names,
}

impl DynamicRelocations {
    fn read(file: &ElfFile) -> Self {
        let mut slots = Vec::new();
        let tables = file.loaded_sections().filter(|section| section.kind == elf::SHT_RELA);
        // Linkers write two or three; a file that lists one table many times must not multiply it.
        for table in tables.take(8) {
            file.for_each_relocation(table, |entry| {
                let (address, symbol) = (entry.offset, entry.symbol as u32);
                slots.push(Slot { address, addend: entry.addend, symbol, kind: entry.kind });
            });
        }
        slots.sort_by_key(|slot| slot.address);
        let kind = if file.is_relocatable() { elf::SHT_SYMTAB } else { elf::SHT_DYNSYM };
        let symbols = file.raw_symbols(kind).unwrap_or_default();
        Self { slots, names: Names::new(symbols.strings.clone()), symbols }
    }

    fn at(&self, address: u64) -> Option<Slot> {
        Some(self.slots[self.slots.binary_search_by_key(&address, |slot| slot.address).ok()?])
    }

    fn name(&self, symbol: &RawSymbol) -> &str {
        self.names.at(symbol.name)
    }
}

impl Image {
    /// What the slot at `address` holds, if it is a slot of the global offset table.
    pub fn got_entry(&self, address: u64) -> Option<GotEntry<'_>> {
        if self.file.is_relocatable() {
            return self.imaginary_got_entry(address);
        }
        if !matches!(&*self.file.section_at(address)?.name, ".got" | ".got.plt") {
            return None;
        }
        if let Some(slot) = self.dynamic().at(address) {
            return self.relocated(slot);
        }
        // The linker has filled the slot itself.
        let value = self.stored_word(address)?;
        let in_block = value.wrapping_sub(self.tls_block_start() as u64);
        if in_block < self.tls_block_size() {
            return Some(GotEntry::ThreadOffset(in_block));
        }
        (value != 0 && self.file.section_at(value).is_some()).then_some(GotEntry::Address(value))
    }

    /// The pointer stored at `address` once the image is loaded, unless it points into another image.
    pub fn pointer_at(&self, address: u64) -> Option<u64> {
        match self.dynamic().at(address).map(|slot| self.relocated(slot)) {
            None => self.stored_word(address),
            Some(Some(GotEntry::Address(target))) => Some(target),
            Some(_) => None,
        }
    }

    /// Where an executable's thread-local block starts, from the thread pointer.
    pub fn tls_block_start(&self) -> i64 {
        self.file.tls_block_start()
    }

    /// The aligned size of the thread-local block.
    pub fn tls_block_size(&self) -> u64 {
        self.file.tls_block_size()
    }

    fn dynamic(&self) -> &DynamicRelocations {
        self.dynamic.get_or_init(|| DynamicRelocations::read(&self.file))
    }

    fn stored_word(&self, address: u64) -> Option<u64> {
        Some(u64::from_le_bytes(*self.bytes_at(address)?.first_chunk()?))
    }

    fn relocated(&self, slot: Slot) -> Option<GotEntry<'_>> {
        let dynamic = self.dynamic();
        let symbol = dynamic.symbols.get(slot.symbol as usize).filter(|_| slot.symbol != 0);
        let value = symbol.map_or(0, |symbol| symbol.value).wrapping_add_signed(slot.addend);
        let import = symbol.filter(|symbol| symbol.is_import);
        Some(match (slot.kind?, import) {
            (Rebased, _) => GotEntry::Address(value),
            (Resolved, _) => GotEntry::Resolver(value),
            (Absolute(8), _) => match import {
                Some(import) => GotEntry::Import(dynamic.name(&import)),
                None if symbol?.kind == elf::STT_GNU_IFUNC => GotEntry::Resolver(value),
                None => GotEntry::Address(value),
            },
            (ThreadOffset(8) | TlsModule | TlsDescriptor, Some(import)) => {
                GotEntry::ThreadImport(dynamic.name(&import))
            }
            (ThreadOffset(8), None) => GotEntry::ThreadOffset(value),
            (TlsDescriptor, None) => GotEntry::TlsDescriptor(value),
            (TlsModule, None) if symbol.is_some() => GotEntry::TlsIndex(value),
            (TlsModule, None) => GotEntry::TlsIndex(self.stored_word(slot.address.checked_add(8)?)?),
            _ => return None,
        })
    }

    fn imaginary_got_entry(&self, address: u64) -> Option<GotEntry<'_>> {
        let offset = address.checked_sub(GOT_BASE).filter(|offset| offset.is_multiple_of(8))?;
        let symbol = self.file.placed_symbols().get((offset / 8) as usize)?;
        Some(match (symbol.kind, symbol.is_import) {
            (elf::STT_TLS, true) => GotEntry::ThreadImport(self.dynamic().name(symbol)),
            (elf::STT_TLS, false) => GotEntry::ThreadOffset(symbol.value),
            _ => GotEntry::Address(symbol.value),
        })
    }
}
