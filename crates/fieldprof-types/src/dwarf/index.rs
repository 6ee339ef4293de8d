//! The index of the whole binary: types and symbols by name, variables by address.
//!
//! Every unit repeats the types of its headers, so repeats are recognised by a fingerprint of their
//! encoded attributes and those of their members' types, without even reading a name. The optional
//! name tables (`.debug_names`, `.gdb_index`) are rarely there, and cannot tell namesakes apart.

use std::sync::atomic::{AtomicUsize, Ordering};

use gimli::DwAt;
use hashbrown::{HashMap, HashSet};

use super::entry::Entry;
use super::files::{File, Files};
use super::names::{CONTAINERS, is_aggregate, is_container};
use super::outline::Statics;
use super::shapes::Shapes;
use super::symbols::{Directory, add_offer};
use super::templates::Namer;
use super::types::keyword;
use super::unit::Unit;
use super::walk::{Tags, Walk};
use crate::hash::StableHash;
use crate::source::NamedType;
use crate::{Language, TypeId};

/// Threads take this many units at a time, and then give back their pages.
const BATCH: usize = 16;

/// What is indexed, and what is better jumped over than walked through.
const WANTED: Tags = CONTAINERS.with(&[
    gimli::DW_TAG_member,
    gimli::DW_TAG_inheritance,
    gimli::DW_TAG_variable,
    gimli::DW_TAG_typedef,
    gimli::DW_TAG_inlined_subroutine,
    gimli::DW_TAG_enumeration_type,
    gimli::DW_TAG_call_site,
]);

#[derive(Default)]
pub(super) struct Index<'a> {
    pub types: Vec<NamedType>,
    pub symbols: Directory<'a>,
    pub statics: Statics,
    /// The functions whose code the linker dropped.
    pub discarded: Vec<TypeId>,
    /// For types in other units than their typedefs.
    pub typedefs: HashMap<TypeId, TypeId>,
}

#[derive(Default)]
struct Part<'a> {
    index: Index<'a>,
    /// The batch being read. A thread takes batches in order.
    batch: usize,
    /// The first of each fingerprint, with that and its batch.
    types: Vec<(u64, usize, NamedType)>,
    seen_types: HashSet<u64>,
    seen_symbols: HashSet<u64>,
    shapes: Shapes,
}

/// A named type whose fingerprint waits for the end of its unit, where its members' types are known.
struct Named<'d, 'a> {
    entry: Entry<'d, 'a>,
    path: StableHash,
    /// Itself, or what it is a typedef of.
    subject: TypeId,
    is_local: bool,
}

/// A container that the walk is inside.
struct Open<'d, 'a> {
    entry: Entry<'d, 'a>,
    depth: usize,
    /// Of its name with its qualifiers.
    path: StableHash,
    /// Of its members so far.
    members: StableHash,
    /// Where its members' types start in [`Shapes`].
    mark: usize,
    is_local: bool,
}

impl<'a> Index<'a> {
    /// Uses threads of its own: the callers may be all of rayon's, waiting for this.
    pub fn build(files: &Files<'a>) -> Self {
        let mut batches = Vec::new();
        for file in std::iter::once(&files.main).chain(files.other_files()) {
            let count = file.slots.len();
            batches.extend((0..count).step_by(BATCH).map(|first| (file, first..count.min(first + BATCH))));
        }
        let next = AtomicUsize::new(0);
        let work = || {
            let mut part = Part::default();
            loop {
                part.batch = next.fetch_add(1, Ordering::Relaxed);
                let Some((file, units)) = batches.get(part.batch) else { break };
                units.clone().for_each(|index| part.add_unit_and_split(files, file, index));
                if file.is_large() {
                    files.image.release(file.bytes_of(units.clone()));
                }
            }
            part
        };
        let parts = std::thread::scope(|scope| {
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> =
                (1..rayon::current_num_threads().min(batches.len())).filter_map(spawn).collect();
            let mut parts = vec![work()];
            parts.extend(
                helpers
                    .into_iter()
                    .map(|h| h.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
            );
            parts
        });
        Self::merge(parts)
    }

    fn merge(parts: Vec<Part<'a>>) -> Self {
        let mut parts = parts.into_iter();
        let Part { mut index, mut types, .. } = parts.next().unwrap_or_default();
        for part in parts {
            types.extend(part.types);
            part.index
                .symbols
                .into_iter()
                .for_each(|(symbol, offer)| add_offer(&mut index.symbols, symbol, offer));
            part.index.typedefs.into_iter().for_each(|(target, typedef)| index.add_typedef(target, typedef));
            index.statics.0.extend(part.index.statics.0);
            index.discarded.extend(part.index.discarded);
        }
        index.statics.0.sort_unstable();
        types.sort_unstable_by_key(|&(fingerprint, batch, _)| (fingerprint, batch));
        types.dedup_by_key(|(fingerprint, ..)| *fingerprint);
        index.types = types.into_iter().map(|(.., named)| named).collect();
        index.types.sort_unstable_by(|a, b| (&a.name, a.id).cmp(&(&b.name, b.id)));
        index
    }

    fn add_typedef(&mut self, target: TypeId, typedef: TypeId) {
        let first = self.typedefs.entry(target).or_insert(typedef);
        *first = typedef.min(*first);
    }
}

#[inline(always)]
fn with_string(hash: StableHash, entry: &Entry<'_, '_>, name: DwAt) -> StableHash {
    hash.number(entry.string_key(name))
}

#[inline(always)]
fn with_member(hash: StableHash, member: &Entry<'_, '_>) -> StableHash {
    let place = member
        .number(gimli::DW_AT_data_member_location)
        .or_else(|| member.number(gimli::DW_AT_data_bit_offset));
    let width = member.number(gimli::DW_AT_bit_size).unwrap_or(0);
    hash.number(member.string_key(gimli::DW_AT_name) ^ place.unwrap_or(0).rotate_right(16) ^ width << 56)
}

fn with_size_and_line(hash: StableHash, entry: &Entry<'_, '_>) -> StableHash {
    let (size, line) = (entry.number(gimli::DW_AT_byte_size), entry.number(gimli::DW_AT_decl_line));
    let size = size.unwrap_or(0) ^ entry.number(gimli::DW_AT_alignment).unwrap_or(0).rotate_right(32);
    hash.number(size).number(line.unwrap_or(0) << 16 | u64::from(entry.tag().0))
}

impl<'a> Part<'a> {
    fn add_unit_and_split(&mut self, files: &Files<'a>, file: &File<'a>, index: usize) {
        files.visit(file, index, |unit| match files.split_file(unit) {
            Some(Ok(split)) => {
                (0..split.slots.len()).for_each(|index| self.add_unit_and_split(files, split, index))
            }
            _ => self.add_unit(unit, unit.walk(files)),
        });
    }

    fn add_unit<'d>(&mut self, unit: &'d Unit<'a>, mut walk: Walk<'d, 'a>) {
        let mut open: Vec<Open<'d, 'a>> = Vec::new();
        let mut named: Vec<Named<'d, 'a>> = Vec::new();
        self.shapes.clear();
        let is_qualified = !matches!(unit.language, Some(Language::C | Language::Go));
        while let Some((ref entry, ended)) = walk.next_of(&WANTED) {
            while let Some(done) = open.last().filter(|container| container.depth >= ended) {
                self.close(done, &mut named);
                open.pop();
            }
            let tag = entry.tag();
            match tag {
                gimli::DW_TAG_member | gimli::DW_TAG_inheritance => {
                    if let Some(parent) = open.last_mut() {
                        let mut members = with_member(parent.members, entry);
                        self.shapes.add_member(entry);
                        walk.take_run(tag, |member| {
                            members = with_member(members, member);
                            self.shapes.add_member(member);
                        });
                        parent.members = members;
                    }
                    continue;
                }
                gimli::DW_TAG_variable => {
                    self.index.statics.add(entry);
                    self.add_symbol(entry);
                    continue;
                }
                gimli::DW_TAG_subprogram => {
                    self.add_symbol(entry);
                    self.index.discarded.extend(entry.is_discarded_function().then(|| entry.id()));
                    if !is_qualified && entry.has(gimli::DW_AT_declaration) {
                        walk.skip_children(entry);
                        continue;
                    }
                }
                // Inlined calls declare no types, and their static variables are with their origins.
                gimli::DW_TAG_inlined_subroutine
                | gimli::DW_TAG_enumeration_type
                | gimli::DW_TAG_call_site
                | gimli::DW_TAG_GNU_call_site => walk.skip_children(entry),
                _ => {}
            }
            if tag != gimli::DW_TAG_typedef && !is_container(tag) {
                continue;
            }
            let parent = open.last();
            let is_local = parent.is_some_and(|p| p.is_local || p.entry.tag() == gimli::DW_TAG_subprogram);
            let mut path = parent
                .filter(|_| is_qualified)
                .map_or(StableHash(0).number(is_local.into()), |parent| parent.path);
            if is_qualified || tag != gimli::DW_TAG_subprogram {
                path = with_string(path, entry, gimli::DW_AT_name);
            }
            if is_qualified && is_aggregate(tag) && entry.omits_arguments() {
                path = path.text(Namer::default().own(*entry).as_deref());
            }
            // Its qualifiers are elsewhere, so nothing in it can be told to be a repeat.
            if is_qualified
                && [gimli::DW_AT_specification, gimli::DW_AT_signature].iter().any(|&name| entry.has(name))
            {
                path = path.number(entry.id().0);
            }
            match tag {
                gimli::DW_TAG_typedef => named.extend(self.typedef(entry, path, is_local)),
                _ => open.push(Open {
                    entry: *entry,
                    depth: walk.depth,
                    path,
                    members: StableHash(0),
                    mark: self.shapes.mark(),
                    is_local,
                }),
            }
        }
        open.iter().rev().for_each(|done| self.close(done, &mut named));
        for Named { entry, path, subject, is_local } in &named {
            let shape = self.shapes.of(*subject, entry);
            self.add_type(entry, path.number(shape), *is_local);
        }
    }

    #[inline]
    fn add_symbol(&mut self, entry: &Entry<'_, 'a>) {
        let Some(name) = entry.symbol_attribute() else { return };
        let offer = entry.offer();
        // Strings of one file come to a thread in order, so the first offer is its best.
        let kind = StableHash(0).number(u64::from(entry.unit.file) << 1 | u64::from(offer.is_declaration));
        let key = with_string(kind, entry, name);
        if self.seen_symbols.insert(key.0)
            && let Some(symbol) = entry.bytes(name)
        {
            add_offer(&mut self.index.symbols, symbol, offer);
        }
    }

    fn close<'d>(&mut self, done: &Open<'d, 'a>, named: &mut Vec<Named<'d, 'a>>) {
        let &Open { ref entry, path, members, mark, is_local, .. } = done;
        if is_aggregate(entry.tag()) && !entry.is_incomplete() && !entry.has(gimli::DW_AT_signature) {
            self.shapes.close(entry.id(), mark, with_size_and_line(path.number(members.0), entry));
            if entry.has(gimli::DW_AT_name) || entry.has(gimli::DW_AT_specification) {
                named.push(Named { entry: *entry, path: StableHash(0), subject: entry.id(), is_local });
            }
        }
    }

    fn typedef<'d>(
        &mut self,
        entry: &Entry<'d, 'a>,
        path: StableHash,
        is_local: bool,
    ) -> Option<Named<'d, 'a>> {
        let subject = entry.typedef_target();
        match entry.in_unit(subject) {
            None if subject == TypeId::VOID => return None,
            None => self.index.add_typedef(subject, entry.id()),
            Some(target) if is_aggregate(target.tag()) || target.tag() == gimli::DW_TAG_typedef => {}
            Some(_) => return None,
        }
        Some(Named { entry: *entry, path: path.number(entry.tag().0.into()), subject, is_local })
    }

    fn add_type(&mut self, entry: &Entry<'_, 'a>, fingerprint: StableHash, is_local: bool) {
        if self.seen_types.insert(fingerprint.0)
            && let Some(name) = entry.qualified_name()
        {
            let keyword = is_aggregate(entry.tag()).then(|| keyword(entry.tag()));
            let size = entry
                .byte_size()
                .or_else(|| entry.is_erased(gimli::DW_AT_byte_size).then(|| super::erased::size(*entry))?)
                .unwrap_or(0);
            let named = NamedType { name: name.as_ref().into(), id: entry.id(), keyword, size, is_local };
            self.types.push((fingerprint.0, self.batch, named));
        }
    }
}
