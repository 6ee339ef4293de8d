//! Symbol and relocation tables, entry by entry.

use fieldprof_isa::{Architecture, RelocationKind};
use object::read::elf::Sym;
use object::{Endianness, LittleEndian, elf, pod};

use super::{ElfFile, Section};
use crate::file::Bytes;

#[derive(Clone, Copy)]
pub(crate) struct RawSymbol {
    /// An offset into the table's strings.
    pub name: u32,
    pub value: u64,
    pub size: u64,
    pub kind: elf::SymbolType,
    pub binding: elf::SymbolBind,
    pub section: Option<usize>,
    /// Undefined or common: the linker has yet to give it a place.
    pub is_import: bool,
}

#[derive(Default)]
pub(crate) struct RawSymbols {
    entries: Bytes,
    /// Section indices that do not fit an entry.
    extended_sections: Bytes,
    pub strings: Bytes,
    is_64: bool,
    endian: Endianness,
}

pub(crate) struct Relocation {
    pub offset: u64,
    pub kind: Option<RelocationKind>,
    pub symbol: usize,
    pub addend: i64,
}

impl RawSymbols {
    pub fn get(&self, index: usize) -> Option<RawSymbol> {
        match self.is_64 {
            true => self.read::<elf::Sym64<Endianness>>(index),
            false => self.read::<elf::Sym32<Endianness>>(index),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = RawSymbol> {
        (0..).map_while(|index| self.get(index))
    }

    fn read<S: Sym<Endian = Endianness>>(&self, index: usize) -> Option<RawSymbol> {
        let (symbol, _) =
            pod::from_bytes::<S>(self.entries.get(index.checked_mul(size_of::<S>())?..)?).ok()?;
        let section = symbol.st_shndx(self.endian);
        Some(RawSymbol {
            name: symbol.st_name(self.endian),
            value: symbol.st_value(self.endian).into(),
            size: symbol.st_size(self.endian).into(),
            kind: symbol.st_type(),
            binding: symbol.st_bind(),
            section: match section {
                elf::SHN_UNDEF | elf::SHN_ABS | elf::SHN_COMMON => None,
                elf::SHN_XINDEX => self.extended_section(index),
                _ => Some(section.0.into()),
            },
            is_import: index > 0 && matches!(section, elf::SHN_UNDEF | elf::SHN_COMMON),
        })
    }

    fn extended_section(&self, index: usize) -> Option<usize> {
        let entry = pod::from_bytes::<object::U32<Endianness>>(self.extended_sections.get(index * 4..)?);
        Some(entry.ok()?.0.get(self.endian) as usize)
    }
}

impl ElfFile {
    /// The table of kind `SHT_SYMTAB` or `SHT_DYNSYM`, if there is a readable one.
    pub fn raw_symbols(&self, kind: elf::SectionType) -> Option<RawSymbols> {
        let table = self.section_of_kind(kind).filter(|table| table.has_contents())?;
        let extended = self.section_of_kind(elf::SHT_SYMTAB_SHNDX).filter(|_| kind == elf::SHT_SYMTAB);
        Some(RawSymbols {
            entries: self.unrelocated(table).ok()?,
            extended_sections: extended
                .and_then(|section| self.unrelocated(section).ok())
                .unwrap_or_default(),
            strings: self.unrelocated(self.sections.get(table.link)?).ok()?,
            is_64: self.is_64,
            endian: self.endian,
        })
    }

    /// Its instruction set, if that is decoded.
    pub fn isa(&self) -> Option<&'static dyn Architecture> {
        fieldprof_isa::of_elf(self.machine.0).filter(|_| self.is_64)
    }

    /// Calls `visit` with each entry of an `SHT_RELA` section, if the architecture is decoded.
    pub fn for_each_relocation(&self, table: &Section, mut visit: impl FnMut(Relocation)) {
        let Some(isa) = self.isa() else { return };
        let bytes = self.unrelocated(table).unwrap_or_default();
        for entry in pod::slice_from_all_bytes::<elf::Rela64<LittleEndian>>(&bytes).unwrap_or_default() {
            visit(Relocation {
                offset: entry.r_offset.get(LittleEndian),
                kind: isa.relocation_kind(entry.r_type(LittleEndian, false)),
                symbol: entry.r_sym(LittleEndian, false) as usize,
                addend: entry.r_addend.get(LittleEndian),
            });
        }
    }
}
