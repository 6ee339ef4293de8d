//! Judges the casts that only other code shows: downcasts from a common base, and unions of pointers.
//!
//! A cast that is made for other values of a tag says nothing here. Of the types that are left, the
//! right one fits all accesses through the pointer.

use fieldprof_types::{TypeGraph, TypeId};

use super::answer::access::probe_of;
use super::claim::{Candidate, Claim, Closeness, Referent};
use super::inference::Inference;
use super::knowledge::Site;
use super::rank::{Fit, Probe, choose};
use super::rule::Rule;
use crate::answer::Reason;
use crate::guards::Origin;
use crate::trace::{Definition, Symbol, Value};

const WIDEST_TAG: u32 = 4;
const MOST_TAGS: usize = 3;
const MOST_COMPANIONS: usize = 32;
/// A base with more extensions is a link, such as that of a list, and is also found in the middle of structs.
const MOST_EXTENSIONS: usize = 64;

/// A read of a small number, and the values of it with which the access in question can run.
struct Tag {
    read: u32,
    values: u64,
}

/// Whether a choice rests on no evidence from the path of the access itself.
pub(crate) fn is_doubtful(candidates: &[Candidate], choice: &Result<Fit, Reason>) -> bool {
    match choice {
        Ok(fit) => {
            let Candidate { rule, closeness, .. } = fit.candidate;
            // A pointer is read from a union once, and the variable of just one branch may get it.
            let is_hoisted = matches!(rule, Rule::Variable(_))
                && closeness > Closeness::InScope
                && candidates.iter().any(|it| it.closeness == Closeness::Possible);
            is_guess(fit) || (is_hoisted || closeness >= Closeness::Elsewhere) && fit.has_members()
        }
        Err(reason) => {
            matches!(reason, Reason::ConflictingTypes | Reason::OutsideType | Reason::RunTimeOffset)
        }
    }
}

fn is_guess(fit: &Fit) -> bool {
    fit.is_unproven_element || matches!(fit.candidate.rule, Rule::Container { .. })
}

/// `None` if nothing more is known.
pub(crate) fn reconsider(
    cx: &Inference<'_>,
    address: Value,
    probe: &Probe,
    (candidates, choice): (&[Candidate], &Result<Fit, Reason>),
) -> Option<Result<Fit, Reason>> {
    let is_pointer = |&(symbol, factor): &(Symbol, i32)| {
        factor == 1 && !symbol.is_fixed() && cx.known.of(symbol).changed != 0
    };
    let pointer = cx.trace.symbols.terms(address.symbol).into_iter().find(is_pointer)?.0;
    let tags = tags(cx, pointer, probe.at);
    let is_apart = |other: u32| {
        tags.iter().any(|tag| values_at(cx, tag.read, other).is_some_and(|it| it & tag.values == 0))
    };
    let given = cx.known.of(pointer).given.iter();
    let refuted = given.filter(|given| {
        given.sites.iter().all(|site| {
            is_apart(site.operations.start) || end_of_scope(cx, site, probe.at).is_some_and(is_apart)
        })
    });
    let refuted = Vec::from_iter(refuted.map(|given| given.claim.ty));
    let is_refuted = |ty: TypeId| refuted.iter().any(|&other| cx.types.same_type(ty, other));
    let is_overturned = choice.as_ref().is_ok_and(|fit| is_refuted(fit.candidate.claim.ty));
    if !is_overturned && choice.as_ref().is_ok_and(|fit| !is_guess(fit)) {
        return None;
    }

    let mut rivals =
        Vec::from_iter(candidates.iter().copied().filter(|it| it.closeness >= Closeness::Elsewhere));
    rivals.extend(extensions(cx, candidates));
    let is_companion = |&&other: &&u32| {
        let is_on_path = cx.code.graph.dominates(other, probe.at) || cx.code.graph.dominates(probe.at, other);
        let has_same_tags = tags.iter().all(|tag| values_at(cx, tag.read, other) == Some(tag.values));
        other != probe.at && has_same_tags && (is_on_path || !tags.is_empty())
    };
    let companions =
        Vec::from_iter(cx.accesses_from(address.symbol).iter().filter(is_companion).take(MOST_COMPANIONS));
    let fits = |rival: &Candidate, at: u32, distance: i32| {
        let memory = cx.code.body.operations[at as usize].memory?;
        let moved = Candidate { claim: rival.claim.plus(distance.into()), ..*rival };
        cx.fitter
            .fit(&moved, &probe_of(cx, at, &memory))
            .filter(|fit| fit.is_exact() || fit.is_ordinary() && memory.width >= 16)
    };
    rivals.retain(|rival| {
        let distance = |other: u32| cx.trace.addresses[other as usize].offset.wrapping_sub(address.offset);
        !is_refuted(rival.claim.ty)
            && fits(rival, probe.at, 0).is_some()
            && companions.iter().all(|&&other| fits(rival, other, distance(other)).is_some())
    });
    // Of extensions that extend each other, the shortest is all that the access shows.
    let fitting = Vec::from_iter(rivals.iter().filter_map(|rival| fits(rival, probe.at, 0)));
    rivals.retain(|rival| {
        let encloses = |outer: Fit| fitting.iter().any(|inner| cx.fitter.narrowed(&outer, inner).is_some());
        !matches!(rival.rule, Rule::Extension { .. }) || !fits(rival, probe.at, 0).is_some_and(encloses)
    });
    rivals.iter_mut().for_each(|rival| rival.closeness = Closeness::Possible);
    match rivals[..] {
        [] => is_overturned.then_some(Err(Reason::OutsideType)),
        _ => Some(choose(&cx.fitter, &rivals, probe)).filter(|second| second.is_ok() || is_overturned),
    }
}

/// The last instruction in the scope of a site's variable, unless that scope holds another instruction.
fn end_of_scope(cx: &Inference<'_>, site: &Site, other: u32) -> Option<u32> {
    let (Rule::Variable(variable), function) = (site.rule, cx.code.subject.debug?) else { return None };
    let scope = function.scopes.get(function.variables[variable as usize].scope as usize)?;
    (!cx.code.holds(scope, cx.code.body.operations[other as usize].address)).then_some(())?;
    scope.ranges.iter().map(|range| cx.code.body.indexes_in(range)).max_by_key(|all| all.len())?.last()
}

/// The tags that decide whether an instruction runs, the nearest first.
fn tags(cx: &Inference<'_>, pointer: Symbol, at: u32) -> Vec<Tag> {
    let holder = match *cx.trace.symbols.definition(pointer) {
        Definition::Load { address, .. } if !address.symbol.is_fixed() => Some(address.symbol),
        _ => None,
    };
    let is_small = |read: u32| {
        cx.code.body.operations[read as usize]
            .memory
            .is_some_and(|it| !it.is_store && !it.is_float && it.width <= WIDEST_TAG)
    };
    let of_object = |object: Symbol| {
        let reads = cx.accesses_from(object).iter().rev().copied();
        let reads =
            reads.filter(move |&read| read != at && is_small(read) && cx.code.graph.dominates(read, at));
        reads.take(2 * MOST_TAGS).filter_map(move |read| {
            let values = values_at(cx, read, at).filter(|&values| values != cx.guards.all_tried(read))?;
            Some(Tag { read, values })
        })
    };
    [pointer].into_iter().chain(holder).flat_map(of_object).take(MOST_TAGS).collect()
}

/// With which of the values that are tried for a read an instruction can run, one bit for each.
fn values_at(cx: &Inference<'_>, read: u32, at: u32) -> Option<u64> {
    cx.code.graph.dominates(read, at).then_some(())?;
    let tried = cx.guards.tried(read);
    let reaching =
        (0..).zip(tried.iter()).filter(|&(_, &value)| cx.guards.may_reach(Origin::Read(read), value, at));
    Some(reaching.fold(0, |bits, (position, _)| bits | 1 << position)).filter(|&bits| bits != 0)
}

/// The structs that begin with the one which an access has left.
fn extensions(cx: &Inference<'_>, candidates: &[Candidate]) -> Vec<Candidate> {
    let is_base = |it: &&Candidate| {
        it.closeness <= Closeness::Later
            && it.claim.referent == Referent::Object
            && cx.types.is_aggregate(it.claim.ty)
    };
    let Some(base) = candidates.iter().filter(is_base).max_by_key(|it| cx.types.get(it.claim.ty).size) else {
        return Vec::new();
    };
    let all = Some(cx.code.binary.extensions_of(base.claim.ty)).filter(|all| all.len() <= MOST_EXTENSIONS);
    let all =
        all.filter(|_| base.claim.offset >= cx.types.get(base.claim.ty).size as i64).unwrap_or_default();
    let extension = |&ty: &TypeId| Candidate {
        claim: Claim { ty: cx.types.resolve(ty), is_single: true, ..base.claim },
        closeness: Closeness::Possible,
        rule: Rule::Extension { base: base.claim.ty },
    };
    all.iter().map(extension).collect()
}
