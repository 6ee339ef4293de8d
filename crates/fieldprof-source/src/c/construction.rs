//! Finds the members of a C++ class that have to be constructed and destroyed in their order.

use std::ops::Range;

use fieldprof_types::Layout;

use super::Index;
use super::events::{Deed, Initialiser};
use super::tables::{At, Name, Tables, Ty};
use crate::definition::member_named;
use crate::dependence::{Dependence, Hold, Reliance};

/// Types of the standard library that only keep their arguments, or memory.
const KEEPERS: &str = "string wstring vector deque list forward_list map multimap set multiset unordered_map \
    unordered_set unordered_multimap unordered_multiset array pair tuple optional variant unique_ptr shared_ptr \
    weak_ptr queue priority_queue stack bitset string_view span complex mutex shared_mutex recursive_mutex \
    condition_variable atomic atomic_flag duration time_point";
const MOST_DEPTH: usize = 8;

/// Each member that a constructor's list names, with the text of its initialiser.
pub(super) type ListTexts = Vec<(usize, Range<usize>)>;

/// What making or ending a member does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Life {
    Nothing,
    /// It may be used by, or be affected by, an active member.
    Passive,
    /// It may run any of the program's code.
    Active,
}

pub(super) fn life(tables: &Tables, ty: &Ty, depth: usize) -> Life {
    let ty = tables.resolve(ty);
    let within = |types: &mut dyn Iterator<Item = &Ty>| {
        types.map(|ty| life(tables, ty, depth + 1)).max().unwrap_or(Life::Nothing)
    };
    match tables.records_named(&ty.name) {
        _ if ty.pointers > 0 || ty.name.starts_with(|first: char| first.is_ascii_digit()) => Life::Nothing,
        _ if depth == MOST_DEPTH => Life::Passive,
        [] if KEEPERS.split_whitespace().any(|name| *name == *ty.name) => {
            within(&mut ty.arguments.iter()).max(Life::Passive)
        }
        [] if is_scalar(&ty.name) => Life::Nothing,
        [] => Life::Active,
        records if records.iter().any(|it| it.has_constructor || it.has_destructor) => Life::Active,
        records => {
            within(&mut records.iter().flat_map(|it| it.fields.iter().map(|field| &field.1).chain(&it.bases)))
        }
    }
}

pub(super) fn is_scalar(name: &str) -> bool {
    let words =
        ["char", "short", "int", "long", "unsigned", "signed", "float", "double", "bool", "__int128", "byte"];
    words.contains(&name) || name.ends_with("_t")
}

fn lists<'i>(index: &'i Index, record: &'i Name) -> impl Iterator<Item = (At, &'i [Initialiser])> {
    index.events.of(record).filter_map(|event| match &event.deed {
        Deed::Initialised(list) => Some((event.at, &list[..])),
        _ => None,
    })
}

pub(super) fn dependences(index: &Index, layout: &Layout, record: &Name, at: At) -> Vec<Dependence> {
    let own = index.tables.records_named(record).iter().find(|it| it.at == at);
    let mut lives = vec![(Life::Nothing, at); layout.members.len()];
    for (name, ty) in own.iter().flat_map(|it| &it.fields) {
        let Some(member) = member_named(layout, name) else { continue };
        let is_class = layout.members[member].nested.is_some() || layout.members[member].is_opaque;
        lives[member].0 = if is_class { life(&index.tables, ty, 0) } else { Life::Nothing };
    }
    let (mut pairs, family) = (Vec::new(), index.tables.family(record));
    for (at, initialiser) in lists(index, record).flat_map(|(at, list)| list.iter().map(move |it| (at, it))) {
        let Some(member) = member_named(layout, &initialiser.member) else { continue };
        let is_method = |name: &Name| {
            family.iter().flat_map(|it| index.tables.records_named(it)).any(|it| it.methods.contains(name))
        };
        let sees_all = initialiser.reads.iter().any(|name| **name == *"this" || is_method(name));
        let read = initialiser.reads.iter().filter_map(|name| member_named(layout, name));
        pairs.extend(
            read.chain((0..layout.members.len()).filter(|_| sees_all)).map(|other| (member, other, at)),
        );
        let life = match (initialiser.has_effects, initialiser.reads.is_empty()) {
            (true, _) => Life::Active,
            (false, is_constant) => [Life::Passive, Life::Nothing][usize::from(is_constant)],
        };
        lives[member] = lives[member].max((life, at));
    }
    for (member, &(_, at)) in lives.iter().enumerate().filter(|(_, life)| life.0 == Life::Active) {
        pairs.extend(
            (0..lives.len()).filter(|&other| lives[other].0 > Life::Nothing).map(|other| (member, other, at)),
        );
    }
    let mut pairs: Vec<_> =
        pairs.into_iter().filter(|it| it.0 != it.1).map(|(a, b, at)| (a.min(b), a.max(b), at)).collect();
    pairs.sort_unstable();
    pairs.dedup_by_key(|pair| (pair.0, pair.1));
    let label = |member: usize| layout.members[member].label().to_owned();
    let dependence = |(a, b, at): (usize, usize, At)| Dependence {
        place: index.place(at),
        reliance: Reliance::Construction(label(a), label(b)),
        hold: Hold::Before(a, b),
    };
    pairs.into_iter().map(dependence).collect()
}

/// Each constructor's file and list. Compilers warn unless a list is in the members' order.
pub(super) fn initialiser_lists(index: &Index, layout: &Layout, record: &Name) -> Vec<(usize, ListTexts)> {
    let texts = |(at, list): (At, &[Initialiser])| {
        let members = list.iter().filter_map(|it| Some((member_named(layout, &it.member)?, it.text.clone())));
        Some((at.file, members.map(|(member, text)| Some((member, text?))).collect::<Option<_>>()?))
    };
    lists(index, record).filter_map(texts).collect()
}
