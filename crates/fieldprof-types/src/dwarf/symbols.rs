//! Functions and variables by the names of their symbols, and variables by address.

use hashbrown::HashMap;

use super::Dwarf;
use super::entry::Entry;
use super::outline::{SYMBOLS, Static, Statics};
use crate::memo::remember;
use crate::{Global, Language, TypeId};

/// A unit's external functions and variables by symbol name.
pub(super) type Directory<'a> = HashMap<&'a [u8], Offer>;

/// An entry for a symbol. The least is the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Offer {
    pub is_declaration: bool,
    pub entry: TypeId,
}

const LINKAGE_NAMES: [gimli::DwAt; 2] = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name];

impl<'a> Entry<'_, 'a> {
    pub fn linkage_name(&self) -> Option<&'a [u8]> {
        self.origins().find_map(|entry| LINKAGE_NAMES.iter().find_map(|&name| entry.bytes(name)))
    }

    pub fn symbol(&self) -> Option<&'a [u8]> {
        self.linkage_name().or_else(|| self.with(gimli::DW_AT_name)?.bytes(gimli::DW_AT_name))
    }

    /// For a function or variable that other units can refer to, the attribute with its symbol.
    #[inline]
    pub fn symbol_attribute(&self) -> Option<gimli::DwAt> {
        // gcc's declarations of its built-in functions, and those of assemblers, tell nothing.
        let is_described = self.has(gimli::DW_AT_type)
            || self.has_children()
            || self.has(gimli::DW_AT_prototyped)
            || self.has(gimli::DW_AT_noreturn);
        if !is_described || self.unit.is_assembly {
            return None;
        }
        let is_plain = || {
            self.has(gimli::DW_AT_external)
                && self.has(gimli::DW_AT_name)
                && !self.has(gimli::DW_AT_object_pointer)
        };
        let [standard, older] = LINKAGE_NAMES;
        match (self.has(standard), self.has(older)) {
            (true, _) => Some(standard),
            (_, true) => Some(older),
            _ => is_plain().then_some(gimli::DW_AT_name),
        }
    }

    pub fn offer(&self) -> Offer {
        Offer { is_declaration: self.has(gimli::DW_AT_declaration), entry: self.id() }
    }

    fn global(&self, address: u64) -> Option<Global> {
        let ty = Some(self.inherited_type()).filter(|&ty| ty != TypeId::VOID)?;
        // After link-time optimisation, only the origin's unit tells the language.
        let named = self.with(gimli::DW_AT_name)?;
        let name = named.qualified_name()?;
        let name = match named.language() {
            Language::C => name,
            Language::Go => crate::without_import_paths(&name).into(),
            Language::Cpp | Language::Rust => crate::shorten(&name).into(),
        };
        Some(Global { name, ty, address })
    }
}

pub(super) fn add_offer<'a>(directory: &mut Directory<'a>, symbol: &'a [u8], offer: Offer) {
    let best = directory.entry(symbol).or_insert(offer);
    *best = offer.min(*best);
}

impl<'a> Dwarf<'a> {
    fn symbol_in_unit(&self, symbol: &str, from: u64) -> Option<Entry<'_, 'a>> {
        let unit = self.unit_at(from)?;
        let directory = unit.symbols.get_or_init(|| {
            let mut directory = Directory::new();
            let mut walk = unit.walk(&self.files);
            while let Some((ref entry, _)) = walk.next_of(&SYMBOLS) {
                if entry.holds_only_members() {
                    walk.skip_children(entry);
                } else if matches!(entry.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_variable)
                    && let Some(symbol) = entry.symbol_attribute().and_then(|name| entry.bytes(name))
                {
                    add_offer(&mut directory, symbol, entry.offer());
                }
            }
            directory
        });
        self.files.entry(directory.get(symbol.as_bytes())?.entry)
    }

    /// The entry for a symbol: in the unit of the code that asks, or else anywhere.
    pub(super) fn symbol_entry(&self, symbol: &str, from: u64, tag: gimli::DwTag) -> Option<Entry<'_, 'a>> {
        let anywhere = || self.files.entry(self.index().symbols.get(symbol.as_bytes())?.entry);
        self.symbol_in_unit(symbol, from).or_else(anywhere).filter(|entry| entry.tag() == tag)
    }

    pub(super) fn variable_named(&self, symbol: &str, from: u64) -> Option<Global> {
        let address =
            self.files.image.symbol_named(symbol).filter(|symbol| !symbol.is_import).map(|s| s.address);
        match self.symbol_entry(symbol, from, gimli::DW_TAG_variable) {
            Some(variable) => variable.global(address.unwrap_or(0)),
            None => self.variable_at(address?, from),
        }
    }

    pub(super) fn variable_at(&self, address: u64, from: u64) -> Option<Global> {
        let image = self.files.image;
        if let Some(global) =
            self.unit_at(from).and_then(|u| self.covering(&u.outline(&self.files).statics, false, address))
        {
            return Some(global);
        }
        // Literals and jump tables have no symbol, and are not worth indexing the binary for.
        let symbol = image.symbol_at(address);
        if symbol.map_or_else(|| image.function_at(from).is_some(), |symbol| symbol.is_function) {
            return None;
        }
        let declared = |entry: Option<Entry<'_, 'a>>| {
            entry.filter(|entry| entry.tag() == gimli::DW_TAG_variable)?.global(symbol?.address)
        };
        // Another unit's static variable may have the name of this unit's external one.
        let name = symbol.filter(|&symbol| image.symbol_named(symbol.name) == Some(symbol)).map(|s| s.name);
        declared(name.and_then(|name| self.symbol_in_unit(name, from)))
            .or_else(|| self.covering(&self.index().statics, false, address))
            .or_else(|| declared(self.symbol_entry(name?, from, gimli::DW_TAG_variable)))
    }

    pub(super) fn thread_variable_at(&self, offset: u64, from: u64) -> Option<Global> {
        let in_unit = self
            .unit_at(from)
            .and_then(|unit| self.covering(&unit.outline(&self.files).statics, true, offset));
        // A discarded variable has offset 0 too, but its unit's code is then unlikely to ask.
        let by_symbol = || self.unplaced_thread_variable(offset, from);
        in_unit.or_else(by_symbol).or_else(|| self.covering(&self.index().statics, true, offset))
    }

    /// On AArch64, gcc gives thread-local variables no location, so only their symbols place them.
    fn unplaced_thread_variable(&self, offset: u64, from: u64) -> Option<Global> {
        let (symbol, unit) = self.files.image.thread_local_at(offset).zip(self.unit_at(from))?;
        let find = || {
            // A function's static variable has a number after its name.
            let name = symbol.name.split('.').next().map(str::as_bytes);
            let is_it = |entry: &Entry<'_, 'a>| {
                let size =
                    || Some(self.size_of(entry.with(gimli::DW_AT_type)?.follow(gimli::DW_AT_type)?, true));
                entry.tag() == gimli::DW_TAG_variable
                    && !entry.has(gimli::DW_AT_location)
                    && entry.symbol() == name
                    && size() == Some(symbol.size)
            };
            let mut all =
                unit.walk(&self.files).filter(is_it).filter_map(|entry| entry.global(symbol.address));
            all.next().filter(|first| all.all(|other| other.ty == first.ty))
        };
        remember(self.thread_variables.slot((unit.index as u64) << 32 ^ symbol.address), find).clone()
    }

    fn covering(&self, statics: &Statics, is_thread_local: bool, address: u64) -> Option<Global> {
        let covers = |variable: &Static| {
            let entry = self.files.entry(variable.entry)?;
            let (start, size) = match variable.piece {
                Some((start, end)) => (start.into(), u64::from(end - start)),
                None => (0, self.size_of(entry.with(gimli::DW_AT_type)?.follow(gimli::DW_AT_type)?, true)),
            };
            // A variable that ends in a flexible array is larger than its type.
            let symbol_covers =
                || self.files.image.symbol_at(address).is_some_and(|s| s.address == variable.address);
            let is_inside =
                address - variable.address < size || !is_thread_local && size > 0 && symbol_covers();
            is_inside.then(|| entry.global(variable.address.wrapping_sub(start)))?
        };
        statics.before(is_thread_local, address).iter().find_map(covers)
    }
}
