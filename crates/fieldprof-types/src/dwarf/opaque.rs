//! Which definition a declaration such as `struct ctx;` stands for.
//!
//! In C each file may have a `struct ctx` of its own, so the name proves nothing. Two units mean the
//! same type if they share something whose type mentions it: a function or variable that one links
//! to in the other, or a struct, typedef or inline function from one header.

use std::path::Path;

use super::Dwarf;
use super::entry::Entry;
use super::files::Files;
use super::names::is_aggregate;
use super::unit::Unit;
use crate::hash::StableHash;
use crate::{Language, TypeId};

/// A handle is followed through this many units that only pass it on.
const MOST_UNITS: usize = 8;
/// Of one name in one unit.
const MOST_USES: usize = 64;
/// The entries that are read for the type of one member or parameter.
const MOST_STEPS: u32 = 64;

/// Something that other units may have too, and whose type mentions an aggregate.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Use {
    /// Hashes of the aggregate's name and of the user's.
    aggregate: u32,
    user: u32,
    /// Of the user's entry.
    offset: u32,
}

fn key(name: &[u8]) -> u32 {
    StableHash(0).bytes(name).0 as u32
}

/// The name by which units know the same function, variable or type.
fn shared_name<'a>(user: &Entry<'_, 'a>) -> Option<&'a [u8]> {
    user.bytes(user.symbol_attribute().unwrap_or(gimli::DW_AT_name))
}

fn is_linked(user: &Entry<'_, '_>) -> bool {
    matches!(user.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_variable)
        && user.flag(gimli::DW_AT_external)
}

/// Visits the named aggregates in the type of a function, variable, typedef or struct.
fn mentions<'d, 'a>(user: Entry<'d, 'a>, visit: &mut impl FnMut(Entry<'d, 'a>)) {
    let is_part =
        |child: &Entry<'_, '_>| matches!(child.tag(), gimli::DW_TAG_member | gimli::DW_TAG_formal_parameter);
    for typed in std::iter::once(user).chain(user.children().filter(is_part)) {
        mentions_in_type(typed, &mut { MOST_STEPS }, visit);
    }
}

fn mentions_in_type<'d, 'a>(
    mut entry: Entry<'d, 'a>,
    steps: &mut u32,
    visit: &mut impl FnMut(Entry<'d, 'a>),
) {
    while *steps > 0
        && let Some(ty) = entry.follow(gimli::DW_AT_type)
    {
        *steps -= 1;
        entry = ty.follow(gimli::DW_AT_signature).unwrap_or(ty);
        if is_aggregate(entry.tag()) && entry.has(gimli::DW_AT_name) {
            return visit(entry);
        }
        if is_aggregate(entry.tag()) || entry.tag() == gimli::DW_TAG_subroutine_type {
            entry.children().take(*steps as usize).for_each(|part| mentions_in_type(part, steps, visit));
        }
    }
}

fn mention<'d, 'a>(user: Entry<'d, 'a>, name: &[u8]) -> Option<Entry<'d, 'a>> {
    let mut found = None;
    mentions(user, &mut |it| found = found.or((it.bytes(gimli::DW_AT_name) == Some(name)).then_some(it)));
    found
}

impl<'a> Unit<'a> {
    /// The uses of the aggregates that it defines, or else of those that it only declares.
    fn list_uses(&self, files: &Files<'a>, of_definitions: bool) -> Vec<Use> {
        let mut uses = Vec::new();
        let mut walk = self.walk(files);
        while let Some(user) = walk.next() {
            let tag = user.tag();
            let is_user = is_aggregate(tag)
                || matches!(tag, gimli::DW_TAG_subprogram | gimli::DW_TAG_variable | gimli::DW_TAG_typedef);
            if is_user && let Some(name) = shared_name(&user) {
                mentions(user, &mut |aggregate| {
                    if aggregate.is_incomplete() != of_definitions {
                        let aggregate = key(aggregate.bytes(gimli::DW_AT_name).unwrap_or_default());
                        uses.push(Use { aggregate, user: key(name), offset: user.offset as u32 });
                    }
                });
            }
            if tag == gimli::DW_TAG_subprogram || user.holds_only_members() {
                walk.skip_children(&user);
            }
        }
        uses.sort_unstable();
        uses.dedup();
        uses.shrink_to_fit();
        uses
    }
}

impl<'d, 'a> Entry<'d, 'a> {
    /// The uses of this aggregate in its unit, ordered by user.
    fn uses(&self) -> &'d [Use] {
        let is_defined = !self.is_incomplete();
        let all = self.unit.uses[usize::from(is_defined)]
            .get_or_init(|| self.unit.list_uses(self.files, is_defined));
        let own = key(self.bytes(gimli::DW_AT_name).unwrap_or_default());
        &all[all.partition_point(|it| it.aggregate < own)..all.partition_point(|it| it.aggregate <= own)]
    }

    fn user(&self, used: &Use) -> Option<Self> {
        Self::at(self.files, self.unit, used.offset as usize)
    }

    /// The last part of its file's path, which units may reach in different ways, and its line.
    fn origin(&self) -> Option<(std::ffi::OsString, u32)> {
        let place = self.place(gimli::DW_AT_decl_file, gimli::DW_AT_decl_line)?;
        Some((Path::new(&*place.file).file_name()?.to_owned(), place.line))
    }

    fn shares_a_user_with(&self, other: &Self) -> bool {
        let theirs = other.uses();
        let pair = |own: &Use| {
            let their = &theirs[theirs.binary_search_by_key(&own.user, |it| it.user).ok()?];
            self.user(own).zip(other.user(their))
        };
        self.uses().iter().filter_map(pair).take(MOST_USES).any(|(own, their)| {
            is_linked(&own) && is_linked(&their) || own.origin().is_some_and(|at| Some(at) == their.origin())
        })
    }

    /// Whether its unit may use a definition that the compiler left to another unit to describe.
    fn may_abbreviate(&self, definition: &Self, qualified_name: &str) -> bool {
        let root = self.unit.root(self.files);
        let producer = root.and_then(|root| root.bytes(gimli::DW_AT_producer)).unwrap_or_default();
        let is_in_header = || {
            let file = definition.origin().map(|(file, _)| file).unwrap_or_default();
            Path::new(&file)
                .extension()
                .is_some_and(|extension| extension.as_encoded_bytes().starts_with(b"h"))
        };
        // gcc describes a class where its vtable is, and clang also where its constructor is.
        let is_described_once = || {
            let is_not_plain =
                |child: Self| matches!(child.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_inheritance);
            definition.has(gimli::DW_AT_containing_type)
                || !producer.starts_with(b"GNU") && definition.children().any(is_not_plain)
        };
        let are_cpp = self.language() == Language::Cpp && definition.language() == Language::Cpp;
        self.unit.is_type_unit
            || self.unit.is_partial && is_in_header()
            || memchr::memmem::find(producer, b"-femit-struct-debug").is_some()
            || are_cpp && (qualified_name.contains([':', '<']) || is_described_once())
    }
}

impl<'a> Dwarf<'a> {
    /// Those of the definitions by a declaration's name that it is known to stand for.
    pub(super) fn own_definitions(
        &self,
        declaration: TypeId,
        name: &str,
        namesakes: &[TypeId],
    ) -> Vec<TypeId> {
        let Some(declaration) = self.files.entry(declaration) else { return Vec::new() };
        let namesakes: Vec<_> = namesakes.iter().filter_map(|&id| self.files.entry(id)).collect();
        let matching = |test: &dyn Fn(&Entry<'_, 'a>) -> bool| {
            let found: Vec<_> = namesakes.iter().filter(|it| test(it)).map(Entry::id).collect();
            Some(found).filter(|found| !found.is_empty())
        };
        let is_private = name.contains("(anonymous namespace)") && !declaration.unit.is_type_unit;
        let elsewhere = || {
            matching(&|it| declaration.may_abbreviate(it, name)).or_else(|| {
                match self.follow_symbols(declaration) {
                    Ok(definition) => Some(vec![definition]),
                    Err(passed) => matching(&|it| passed.iter().any(|passed| passed.shares_a_user_with(it))),
                }
            })
        };
        matching(&|it| std::ptr::eq(it.unit, declaration.unit))
            .or_else(|| if is_private { None } else { elsewhere() })
            .unwrap_or_default()
    }

    /// The definition in a unit that the handle is passed to, or else the declarations on its way.
    fn follow_symbols<'d>(&'d self, first: Entry<'d, 'a>) -> Result<TypeId, Vec<Entry<'d, 'a>>> {
        let name = first.bytes(gimli::DW_AT_name).unwrap_or_default();
        let mut passed = vec![first];
        for next in 0..MOST_UNITS {
            let Some(&declaration) = passed.get(next) else { break };
            let users = declaration.uses().iter().filter_map(|used| declaration.user(used)).filter(is_linked);
            let linked = |user| self.files.entry(self.index().symbols.get(shared_name(&user)?)?.entry);
            for found in users.take(MOST_USES).filter_map(linked).filter_map(|user| mention(user, name)) {
                if !found.is_incomplete() {
                    return Ok(found.id());
                }
                if passed.len() < MOST_UNITS && passed.iter().all(|known| known.id() != found.id()) {
                    passed.push(found);
                }
            }
        }
        Err(passed)
    }
}
