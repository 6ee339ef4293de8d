//! Which variant of an enum an access means, by the tests of its tag that lead there.

use std::rc::Rc;

use fieldprof_types::{Hop, Kind, Role, Route, TypeGraph};
use smallvec::SmallVec;

use super::inference::Inference;
use super::rank::Fit;
use crate::guards::{Number, Origin};
use crate::known::{containers, tags};
use crate::trace::Value;

/// So many of the reads of a tag are followed, the nearest first.
const MOST_READS: usize = 8;
/// A variant that keeps the tag in one of its own fields is tried with these values of that field.
const ORDINARY_VALUES: [u64; 6] = [0, 1, 2, 9, 0x61, 0x1000];

/// A variant, by where its tag lies from the access, and by the values that the tag may then have.
#[derive(Clone)]
pub(crate) struct Variant {
    distance: i32,
    bytes: u8,
    values: SmallVec<[u64; 6]>,
}

/// Drops the routes through variants that cannot be there, unless that leaves none.
pub(crate) fn narrow(cx: &Inference<'_>, fit: &mut Fit, address: Value, at: u32) {
    if fit.routes.len() < 2 {
        return;
    }
    let is_possible = |route: &&Route| {
        let in_enums = route.hops.iter().filter_map(|hop| of_enum(cx, hop));
        let in_unions = route.hops.windows(2).filter_map(|hops| of_union(cx, hops));
        in_enums
            .chain(of_class(cx, route))
            .chain(in_unions)
            .all(|variant| may_hold(cx, &variant, address, at))
    };
    let possible = Vec::from_iter(fit.routes.iter().filter(is_possible).cloned());
    if !possible.is_empty() {
        fit.routes = Rc::new(possible);
    }
}

fn of_enum(cx: &Inference<'_>, hop: &Hop) -> Option<Variant> {
    let (Role::Variant { tag }, Kind::Aggregate(all)) =
        (cx.types.role(hop)?, &cx.types.get(hop.container).kind)
    else {
        return None;
    };
    let member = all.members.iter().find(|member| member.role == Role::Discriminant)?;
    let bytes = (member.bit_size / 8).min(8) as u8;
    let is_free = |&value: &u64| {
        let is_it = |tag: u64| Number::new(tag, bytes) == Number::new(value, bytes);
        !all.members.iter().any(|it| matches!(it.role, Role::Variant { tag: Some(tag) } if is_it(tag)))
    };
    let values = tag.map_or_else(
        || ORDINARY_VALUES.into_iter().filter(is_free).collect(),
        |tag| [tag].into_iter().collect(),
    );
    let distance = i32::try_from(member.offset() as i64 - hop.offset as i64).ok()?;
    Some(Variant { distance, bytes, values }).filter(|it| !it.values.is_empty())
}

fn of_class(cx: &Inference<'_>, route: &Route) -> Option<Variant> {
    let (distance, bytes, index) = containers::alternative(cx.types, route)?;
    Some(Variant { distance: distance.try_into().ok()?, bytes, values: [index].into_iter().collect() })
}

fn of_union(cx: &Inference<'_>, hops: &[Hop]) -> Option<Variant> {
    let key = (hops[0].container, hops[0].offset, hops[1].container, hops[1].via);
    let mut known = cx.named_tags.borrow_mut();
    let find = || {
        let (distance, bytes, values) = tags::named_tag(cx.code.binary, &hops[0], &hops[1])?;
        Some(Variant { distance: distance.try_into().ok()?, bytes, values })
    };
    known.entry(key).or_insert_with(find).clone()
}

fn may_hold(cx: &Inference<'_>, variant: &Variant, address: Value, at: u32) -> bool {
    let (graph, tag) = (&cx.code.graph, address.plus(variant.distance));
    let uses = cx.accesses_at(tag);
    let is_store = |other: u32| cx.code.body.operations[other as usize].memory.is_some_and(|it| it.is_store);
    let values = || variant.values.iter().map(|&value| Number::new(value, variant.bytes));
    // Code that makes a new value writes its tag and its fields together, in any order.
    let stores = uses.iter().copied().filter(|&other| is_store(other));
    if is_store(at)
        && let Some(store) =
            stores.clone().find(|&other| graph.block_of[other as usize] == graph.block_of[at as usize])
    {
        return cx
            .guards
            .stored(store, variant.bytes)
            .is_none_or(|stored| values().any(|value| value == stored));
    }
    let reads =
        uses.iter().rev().copied().filter(|&read| !is_store(read) && read != at && graph.dominates(read, at));
    let is_fresh =
        |&read: &u32| !stores.clone().any(|store| graph.dominates(read, store) && graph.dominates(store, at));
    reads
        .take(MOST_READS)
        .filter(is_fresh)
        .all(|read| values().any(|value| cx.guards.may_reach(Origin::Read(read), value, at)))
}
