//! Symbols by address and by name.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::sync::OnceLock;

use hashbrown::{DefaultHashBuilder, HashTable};
use object::elf;

use crate::Image;
use crate::elf::{ElfFile, RawSymbol};
use crate::file::Bytes;
use crate::names::Names;

/// How many symbols may start inside another before it is no longer found past them.
const DEEPEST_NESTING: usize = 16;

/// A function or a variable, as the linker knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    /// The mangled name, without a version.
    pub name: &'a str,
    pub address: u64,
    /// Its length. Code with no stated size reaches to the next function.
    pub size: u64,
    pub is_function: bool,
    /// Whether a relocatable file only refers to it. Its address and size are then made up.
    pub is_import: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub address: u64,
    pub size: u64,
    /// An offset into the table's strings.
    pub name: u32,
    pub is_function: bool,
    pub is_import: bool,
    pub is_global: bool,
}

#[derive(Default)]
pub(crate) struct SymbolTable {
    names: Names,
    /// Every symbol, aliases and mere labels included, in address order.
    all: Vec<Entry>,
    /// One entry for each address at which a function starts, in order.
    functions: Vec<Entry>,
    variables: Vec<Entry>,
    /// By their offsets in the thread-local block.
    thread_locals: Vec<Entry>,
    by_name: OnceLock<(DefaultHashBuilder, HashTable<u32>)>,
}

impl SymbolTable {
    pub fn of_elf(file: &ElfFile, kind: elf::SectionType) -> Option<Self> {
        let table = file.raw_symbols(kind)?;
        let mut thread_locals = Vec::new();
        let entry = |symbol: RawSymbol| {
            if symbol.kind == elf::STT_TLS && symbol.size > 0 && !symbol.is_import {
                thread_locals.extend(entry(file, RawSymbol { kind: elf::STT_OBJECT, ..symbol }));
            }
            entry(file, symbol)
        };
        let all = match file.is_relocatable() {
            true => file.placed_symbols().iter().copied().filter_map(entry).collect(),
            false => table.iter().filter_map(entry).collect(),
        };
        thread_locals.sort_unstable_by_key(|entry| (entry.address, entry.name));
        let section_end = |address| Some(file.section_at(address)?.range().end);
        Some(Self { thread_locals, ..Self::new(table.strings, all, section_end) })
    }

    /// Indexes symbols. `section_end` bounds code that has no size.
    pub fn new(strings: Bytes, mut all: Vec<Entry>, section_end: impl Fn(u64) -> Option<u64>) -> Self {
        all.sort_unstable_by_key(|entry| (entry.address, entry.name));
        let mut table = Self { names: Names::new(strings), ..Self::default() };
        let mut sized_code_end = 0;
        for aliases in all.chunk_by(|a, b| a.address == b.address) {
            if let Some(function) = table.preferred(aliases, |entry| entry.is_function) {
                // A label inside a function does not start another.
                if function.size > 0 || function.address >= sized_code_end {
                    sized_code_end = sized_code_end.max(function.address.saturating_add(function.size));
                    table.functions.push(function);
                }
            } else if let Some(variable) = table.preferred(aliases, |entry| entry.size > 0) {
                table.variables.push(variable);
            }
        }
        let mut next = u64::MAX;
        for function in table.functions.iter_mut().rev() {
            if function.size == 0 {
                function.size =
                    section_end(function.address).map_or(0, |end| end.min(next) - function.address);
            }
            next = function.address;
        }
        table.functions.retain(|function| function.size > 0);
        table.all = all;
        table
    }

    /// Among names for one address, the one that a programmer would call.
    fn preferred(&self, aliases: &[Entry], wanted: impl Fn(&Entry) -> bool) -> Option<Entry> {
        if let [only] = aliases {
            return wanted(only).then_some(*only);
        }
        aliases.iter().copied().filter(wanted).min_by_key(|entry| {
            let name = self.name(entry);
            let underscores = name.bytes().take_while(|&byte| byte == b'_').count();
            (entry.size == 0, !entry.is_global, underscores, Reverse(entry.size), name.len(), name)
        })
    }

    fn name(&self, entry: &Entry) -> &str {
        self.names.at(entry.name)
    }

    fn symbol(&self, entry: &Entry) -> Symbol<'_> {
        let &Entry { address, size, is_function, is_import, .. } = entry;
        Symbol { name: self.name(entry), address, size, is_function, is_import }
    }

    fn covering(&self, entries: &[Entry], address: u64) -> Option<Symbol<'_>> {
        let before = &entries[..entries.partition_point(|entry| entry.address <= address)];
        let mut nearest = before.iter().rev().take(DEEPEST_NESTING);
        nearest.find(|entry| address - entry.address < entry.size).map(|entry| self.symbol(entry))
    }

    pub fn named(&self, name: &str) -> Option<Symbol<'_>> {
        let (hasher, index) = self.by_name.get_or_init(|| self.index_names());
        let found = index.find(hasher.hash_one(name), |&i| self.name(&self.all[i as usize]) == name)?;
        let mut symbol = self.symbol(&self.all[*found as usize]);
        if symbol.size == 0
            && let Some(function) = self.covering(&self.functions, symbol.address)
            && function.address == symbol.address
        {
            symbol.size = function.size;
        }
        Some(symbol)
    }

    fn index_names(&self) -> (DefaultHashBuilder, HashTable<u32>) {
        let hasher = DefaultHashBuilder::default();
        let name_of = |&index: &u32| self.name(&self.all[index as usize]);
        let mut table = HashTable::with_capacity(self.all.len());
        for (index, entry) in (0..).zip(&self.all) {
            let name = self.name(entry);
            let slot =
                table.entry(hasher.hash_one(name), |i| name_of(i) == name, |i| hasher.hash_one(name_of(i)));
            let kept = slot.or_insert(index).into_mut();
            if entry.is_global && !self.all[*kept as usize].is_global {
                *kept = index;
            }
        }
        (hasher, table)
    }
}

fn entry(file: &ElfFile, symbol: RawSymbol) -> Option<Entry> {
    let is_import = symbol.is_import && file.is_relocatable();
    let section = symbol.section.and_then(|index| file.sections.get(index));
    let has_address = is_import || section.is_some_and(|section| section.has(elf::SHF_ALLOC));
    let is_function = match symbol.kind {
        elf::STT_FUNC | elf::STT_GNU_IFUNC => !is_import,
        // Assembly often leaves its functions untyped. Local labels are only jump targets.
        elf::STT_NOTYPE => {
            section.is_some_and(|section| section.is_code())
                && (symbol.binding != elf::STB_LOCAL || symbol.size > 0)
        }
        elf::STT_OBJECT | elf::STT_COMMON => false,
        _ => return None,
    };
    (has_address && symbol.name != 0).then_some(Entry {
        address: symbol.value,
        size: symbol.size,
        name: symbol.name,
        is_function,
        is_import,
        is_global: symbol.binding != elf::STB_LOCAL,
    })
}

impl Image {
    /// The function whose code holds `address`.
    pub fn function_at(&self, address: u64) -> Option<Symbol<'_>> {
        let table = self.symbols();
        table.covering(&table.functions, address)
    }

    /// The variable, import or function that holds `address`.
    pub fn symbol_at(&self, address: u64) -> Option<Symbol<'_>> {
        let table = self.symbols();
        table.covering(&table.variables, address).or_else(|| self.function_at(address))
    }

    /// The variable that holds an offset in the thread-local block. Its address is such an offset too.
    pub fn thread_local_at(&self, offset: u64) -> Option<Symbol<'_>> {
        let table = self.symbols();
        table.covering(&table.thread_locals, offset)
    }

    /// The symbol with this mangled name: the global one if there are several, else the first.
    pub fn symbol_named(&self, name: &str) -> Option<Symbol<'_>> {
        self.symbols().named(name)
    }

    /// Every function in address order, each under one of its names.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = Symbol<'_>> {
        let table = self.symbols();
        table.functions.iter().map(|entry| table.symbol(entry))
    }

    /// Up to `count` variables on each side of an address.
    pub fn variables_around(&self, address: u64, count: usize) -> impl Iterator<Item = Symbol<'_>> {
        let table = self.symbols();
        let start = table.variables.partition_point(|entry| entry.address < address).saturating_sub(count);
        table.variables[start..].iter().take(2 * count + 1).map(|entry| table.symbol(entry))
    }

    /// Every symbol that starts exactly at `address`.
    pub fn aliases_at(&self, address: u64) -> impl Iterator<Item = Symbol<'_>> {
        let table = self.symbols();
        let from = &table.all[table.all.partition_point(|entry| entry.address < address)..];
        from.iter().take_while(move |entry| entry.address == address).map(|entry| table.symbol(entry))
    }

    fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| {
            SymbolTable::of_elf(&self.file, elf::SHT_SYMTAB)
                .or_else(|| SymbolTable::of_elf(self.separate_debug_file()?, elf::SHT_SYMTAB))
                .or_else(|| self.search.kernel_symbols(self))
                .or_else(|| SymbolTable::of_elf(&self.file, elf::SHT_DYNSYM))
                .unwrap_or_default()
        })
    }
}
