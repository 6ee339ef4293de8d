//! Functions that have no code of their own, because another's is identical.
//!
//! gold leaves each one's entry at the shared address. lld moves it to address 0, and keeps its
//! symbol. gcc folds within a unit, and leaves an entry without any address and often no symbol.

use std::cell::LazyCell;

use hashbrown::HashMap;

use super::Dwarf;
use super::entry::Entry;
use super::walk::Walk;
use crate::{Language, Twin, TypeId, without_template_arguments};

/// Drop glue, size and alignment come before a Rust vtable's methods; this bounds the rest.
const MOST_VTABLE_SLOTS: u64 = 1024;

/// The functions that the linker left without code, by symbol or else by bare name.
pub(super) type Discarded = HashMap<String, Vec<TypeId>>;
/// For each function in a Rust vtable, the types whose vtables hold it.
pub(super) type Implementors = HashMap<u64, Vec<TypeId>>;

impl Entry<'_, '_> {
    /// Whether this function was compiled, and the linker then dropped its code.
    #[inline]
    pub fn is_discarded_function(&self) -> bool {
        let is_code = |address| self.files.image.is_code(address);
        match self.has(gimli::DW_AT_ranges) {
            true => !self.ranges().iter().any(|range| is_code(range.start)),
            false => self.has(gimli::DW_AT_low_pc) && !self.address(gimli::DW_AT_low_pc).is_some_and(is_code),
        }
    }

    /// Whether this defines a function that is neither inlined nor placed anywhere.
    #[inline]
    pub fn is_unplaced_function(&self) -> bool {
        [gimli::DW_AT_declaration, gimli::DW_AT_low_pc, gimli::DW_AT_ranges, gimli::DW_AT_inline]
            .iter()
            .all(|&name| !self.has(name))
            && self.has_children()
    }

    /// What a symbol of this function has in common with it. gcc gives local C++ functions no linkage name.
    fn key(&self) -> Option<String> {
        let name = String::from_utf8_lossy(self.symbol()?);
        Some(if self.linkage_name().is_some() { name.into_owned() } else { bare_name(&name) })
    }

    /// How many parameters its source declares, and how many variables outside any inner block.
    fn declarations(&self) -> [usize; 2] {
        let source = self.follow(gimli::DW_AT_abstract_origin).unwrap_or(*self);
        [gimli::DW_TAG_formal_parameter, gimli::DW_TAG_variable]
            .map(|tag| source.children().filter(|child| child.tag() == tag).count())
    }

    fn twin(&self, is_certain: bool) -> Option<Twin> {
        let name = match self.linkage_name() {
            Some(symbol) => fieldprof_image::demangle(&String::from_utf8_lossy(symbol)).into(),
            None => self.with(gimli::DW_AT_name)?.qualified_name()?,
        };
        Some(Twin { name, prototype: self.prototype(), is_certain })
    }
}

fn bare_name(function: &str) -> String {
    without_template_arguments(function).rsplit("::").next().unwrap_or_default().to_owned()
}

fn keys(symbol: &str) -> [String; 2] {
    let symbol = symbol.split('.').next().unwrap_or(symbol);
    [symbol.to_owned(), bare_name(&fieldprof_image::demangle(symbol))]
}

/// Whether two symbols name one function, as the variants of a C++ constructor or destructor do.
fn are_variants(left: &str, right: &str) -> bool {
    let [left, right] = [left, right].map(|symbol| symbol.split('.').next().unwrap_or(symbol).as_bytes());
    let agrees = |at: usize| left[at] == right[at] || (at > 0 && matches!(left[at - 1], b'C' | b'D'));
    left == right || (left.starts_with(b"_Z") && left.len() == right.len() && (0..left.len()).all(agrees))
}

impl Dwarf<'_> {
    pub(super) fn functions_folded_at(&self, address: u64) -> Vec<Twin> {
        let Ok(Some(own)) = self.function_entry(address) else { return Vec::new() };
        if own.unit.is_assembly || matches!(own.language(), Language::Rust | Language::Go) {
            return Vec::new();
        }
        let symbols: Vec<_> = self.files.image.aliases_at(address).map(|symbol| symbol.name).collect();
        let has_aliases = symbols.iter().any(|symbol| !are_variants(symbol, symbols[0]));
        let keys: Vec<_> = symbols.iter().filter(|_| has_aliases).flat_map(|symbol| keys(symbol)).collect();

        let unplaced = own.unit.outline(&self.files).unplaced.iter();
        let own_outline = LazyCell::new(|| own.declarations());
        let twin = |entry: Entry<'_, '_>| {
            let is_certain = has_aliases && entry.key().is_some_and(|key| keys.contains(&key));
            // A function that other units may call keeps its symbol.
            let is_private = || entry.with(gimli::DW_AT_external).is_none();
            // Each uncertain twin costs an analysis of all callers, so only a likely one is worth it.
            let is_alike = || {
                let [parameters, variables] = entry.declarations();
                parameters == own_outline[0] && variables.abs_diff(own_outline[1]) <= 1
            };
            (is_certain || is_private() && is_alike()).then(|| entry.twin(is_certain))?
        };
        let mut twins: Vec<_> =
            unplaced.filter_map(|&offset| twin(Entry::at(&self.files, own.unit, offset)?)).collect();
        if has_aliases {
            let discarded = self.discarded.get_or_init(|| self.read_discarded());
            let dropped = keys.iter().filter_map(|key| discarded.get(key)).flatten();
            let beside = self
                .units_at(address)
                .filter_map(|index| self.files.full_unit(index).ok())
                .flat_map(|unit| {
                    let functions = unit.outline(&self.files).functions.covering(address);
                    functions.filter_map(|&offset| Entry::at(&self.files, unit, offset))
                });
            let others = dropped.filter_map(|&id| self.files.entry(id)).chain(beside);
            twins.extend(others.filter(|entry| entry.id() != own.id()).filter_map(|entry| entry.twin(true)));
        }
        if twins.is_empty() { twins } else { own.twin(true).into_iter().chain(twins).collect() }
    }

    fn read_discarded(&self) -> Discarded {
        let mut discarded = Discarded::new();
        for &id in &self.index().discarded {
            if let Some(key) = self.files.entry(id).and_then(|entry| entry.key()) {
                discarded.entry(key).or_default().push(id);
            }
        }
        discarded.values_mut().for_each(|namesakes| namesakes.sort_unstable());
        discarded
    }

    pub(super) fn function_called_before(&self, return_address: u64) -> Option<Twin> {
        let caller = self.function_entry(return_address.wrapping_sub(1)).ok()??;
        let origin = |site: Entry<'_, '_>| {
            let (place, origin) = match site.tag() {
                gimli::DW_TAG_call_site => (gimli::DW_AT_call_return_pc, gimli::DW_AT_call_origin),
                gimli::DW_TAG_GNU_call_site => (gimli::DW_AT_low_pc, gimli::DW_AT_abstract_origin),
                _ => return None,
            };
            (site.address(place)? == return_address).then(|| site.follow(origin)?.twin(true))?
        };
        Walk::below(&caller).find_map(origin)
    }

    pub(super) fn types_with_method_at(&self, address: u64) -> &[TypeId] {
        self.implementors.get_or_init(|| self.read_vtables()).get(&address).map_or(&[], Vec::as_slice)
    }

    fn read_vtables(&self) -> Implementors {
        let mut implementors = Implementors::new();
        for variable in &self.index().statics.0 {
            let Some(entry) = self.files.entry(variable.entry) else { continue };
            let is_vtable = entry.bytes(gimli::DW_AT_name).is_some_and(|name| name.ends_with(b"{vtable}"));
            let Some(table) = is_vtable.then(|| entry.follow(gimli::DW_AT_type)).flatten() else { continue };
            let Some(implementor) = table.reference(gimli::DW_AT_containing_type) else { continue };
            let slots = (table.number(gimli::DW_AT_byte_size).unwrap_or(0) / 8).min(MOST_VTABLE_SLOTS);
            for slot in (0..slots).map(|slot| variable.address.wrapping_add(8 * slot)) {
                if let Some(method) =
                    self.files.image.pointer_at(slot).filter(|&at| self.files.image.is_code(at))
                {
                    implementors.entry(method).or_default().push(implementor);
                }
            }
        }
        implementors
    }
}
