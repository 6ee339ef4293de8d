//! Revises the types of blocks by the samples that touch them.
//!
//! A block that is kept in a `void *` gets its type only where it is read again. And a block that
//! the program cuts up for other objects is not of the type that it was allocated as.

use std::collections::BTreeMap;

use fieldprof_flow::Reach;
use fieldprof_image::FileId;
use fieldprof_types::{Kind, TypeGraph, TypeId};

use super::fit::{self, Grade};
use super::typing::{Element, Typed};
use super::{Census, Touch, Touches};
use crate::{Form, Hit, Row};

const LEAST_TO_TYPE: usize = 3;
const LEAST_TO_DOUBT: usize = 10;
/// The share of the samples that has to agree.
const MOST: f64 = 0.9;

/// One sample within a block.
struct Seen<'r> {
    file: FileId,
    ty: TypeId,
    hit: &'r Hit,
    offset: u64,
}

pub(super) fn revise(census: &mut Census, tallies: &[Touches], rows: &[&mut Row]) {
    let mut by_stack: BTreeMap<u32, Vec<Seen>> = BTreeMap::new();
    for (tally, row) in tallies.iter().zip(rows) {
        for touch in tally.all {
            if let (&Touch::Known { block, offset, .. }, Some((file, ty)), Some(hit)) =
                (touch, tally.ty, row.hit())
            {
                by_stack.entry(block.stack).or_default().push(Seen { file, ty, hit, offset });
            }
        }
    }
    for (stack, seen) in by_stack {
        let typed = match census.verdicts.get(&stack).and_then(|verdict| verdict.typed) {
            Some(typed) => Some(typed).filter(|_| is_cut_up(census, typed, &seen) != Some(true)),
            None => agreed(census, stack, &seen),
        };
        census.verdicts.entry(stack).and_modify(|verdict| verdict.typed = typed);
    }
}

fn agreed(census: &Census, stack: u32, seen: &[Seen]) -> Option<Typed> {
    let sizes = *census.sizes.get(&stack)?;
    let reach =
        |size| if seen.iter().any(|it| it.offset >= size) { Reach::Anywhere } else { Reach::Fixed(0) };
    let vote = |&Seen { file, ty, hit, offset }: &Seen| {
        let debug = census.debug(file)?;
        let form = fit::grade(debug, ty, sizes, reach(debug.get(ty).size))
            .filter(|it| !matches!(it, Grade::Prefix | Grade::Bytes))?
            .form();
        let within = if form == Form::Array { offset % debug.get(ty).size } else { offset };
        let is_there = within == hit.member.offset || (hit.is_indexed && within > hit.member.offset);
        is_there
            .then(|| (debug.identity(ty), Typed { element: Element::Described(file, ty), form, header: 0 }))
    };
    let mut votes = Vec::from_iter(seen.iter().filter_map(vote));
    votes.sort_by_key(|vote| vote.0);
    let most = votes.chunk_by(|a, b| a.0 == b.0).max_by_key(|same| same.len())?;
    (most.len() >= LEAST_TO_TYPE && most.len() as f64 >= MOST * seen.len() as f64).then_some(most[0].1)
}

/// Whether an array of structs is used as other structs.
fn is_cut_up(census: &Census, typed: Typed, seen: &[Seen]) -> Option<bool> {
    let (Element::Described(file, ty), Form::Array) = (typed.element, typed.form) else { return None };
    let debug = census.debug(file).filter(|debug| matches!(debug.get(ty).kind, Kind::Aggregate(_)))?;
    let is_stranger = |it: &Seen| {
        let own = census.debug(it.file).filter(|own| matches!(own.get(it.ty).kind, Kind::Aggregate(_)))?;
        Some(
            !fit::holds(debug, ty, own.identity(it.ty))
                && own.get(it.ty).size > debug.get(ty).size
                && !fit::holds(own, it.ty, debug.identity(ty)),
        )
    };
    let all = Vec::from_iter(seen.iter().filter_map(is_stranger));
    Some(all.len() >= LEAST_TO_DOUBT && 2 * all.iter().filter(|&&it| it).count() > all.len())
}
