//! Picks, among the things that an address may point to, the one to report.

use fieldprof_types::{Hop, Kind, Route, TypeGraph, Via};
use smallvec::SmallVec;

use super::cost::{self, Doubt};
use super::fit::{Fit, Fitter, Probe};
use super::surroundings::container;
use crate::answer::Reason;
use crate::infer::claim::{Candidate, Claim, Closeness, Referent};
use crate::infer::rule::Rule;
use crate::types::is_member;

pub(crate) fn choose(fitter: &Fitter<'_>, candidates: &[Candidate], probe: &Probe) -> Result<Fit, Reason> {
    match best_fit(fitter, candidates, probe) {
        Some(Ok(fit)) if fit.is_unproven_element || is_beyond_number(fitter, &fit) => {
            Ok(container(fitter, candidates, probe)
                .filter(|outer| !fitter.is_only_passed(outer.candidate.claim.ty))
                .unwrap_or(fit))
        }
        Some(chosen) => chosen,
        None => container(fitter, candidates, probe).ok_or_else(|| why_none_fits(fitter, candidates)),
    }
}

/// A pointer to a number in a struct says nothing of what follows that number.
fn is_beyond_number(fitter: &Fitter<'_>, fit: &Fit) -> bool {
    let claim = fit.candidate.claim;
    !fit.has_members() && claim.strides.is_empty() && claim.offset >= fitter.types.get(claim.ty).size as i64
}

/// `None` if no candidate fits.
fn best_fit(fitter: &Fitter<'_>, candidates: &[Candidate], probe: &Probe) -> Option<Result<Fit, Reason>> {
    if let [only] = candidates {
        return fitter.fit(only, probe).map(Ok);
    }
    let fits = candidates.iter().filter_map(|candidate| fitter.fit(candidate, probe));
    let mut fits: SmallVec<[(Doubt, Fit); 3]> = fits.map(|fit| (0, fit)).collect();
    let has_overlay = fits.iter().any(|(_, fit)| {
        fit.cost <= cost::ORDINARY
            && fit.has_members()
            && fit.candidate.closeness <= Closeness::Likely
            && !is_buffer(fitter, fit)
    });
    fits.iter_mut().for_each(|(cost, fit)| *cost = total_cost(fitter, fit, has_overlay));
    // Of variables that are equally close, the one declared last is the likeliest to be in use.
    fits.sort_by_key(|(cost, fit)| {
        (*cost, if let Rule::Variable(index) = fit.candidate.rule { !index } else { u32::MAX })
    });
    let (best_cost, best) = fits.first()?;

    let mut chosen = best.clone();
    for _ in 1..fits.len() {
        let may_enclose = |outer: &&Fit| {
            outer.candidate.closeness <= Closeness::Likely.max(best.candidate.closeness)
                && !outer.is_unproven_element
        };
        let Some(outer) = fits
            .iter()
            .map(|(_, fit)| fit)
            .filter(may_enclose)
            .find_map(|outer| fitter.narrowed(outer, &chosen))
        else {
            break;
        };
        chosen = outer;
    }
    let is_settled = best.candidate.closeness <= Closeness::Live || !best.has_members();
    // Where all the evidence is weak, a slightly better fit proves nothing.
    let is_weak = |fit: &Fit| {
        fit.candidate.closeness >= Closeness::Elsewhere && fit.candidate.closeness == best.candidate.closeness
    };
    let is_as_good = |cost: &Doubt, other: &Fit| {
        cost == best_cost
            || (is_weak(other) && other.has_members() && other.cost <= best.cost + cost::ORDINARY)
    };
    let is_rival = |(cost, other): &(Doubt, Fit)| {
        is_as_good(cost, other) && !fitter.agree(other, &chosen) && !fitter.agree(other, best)
    };
    if !is_settled && fits[1..].iter().any(is_rival) {
        return Some(Err(Reason::ConflictingTypes));
    }
    // What else points here may tell which arm of a union is meant.
    for (_, inner) in fits.iter().filter(|(_, inner)| inner.candidate.closeness <= Closeness::Later) {
        if chosen.routes.len() > 1
            && let Some(narrowed) = fitter.narrowed(&chosen, inner)
        {
            chosen = narrowed;
        }
    }
    Some(Ok(chosen))
}

fn total_cost(fitter: &Fitter<'_>, fit: &Fit, has_overlay: bool) -> Doubt {
    let is_byte = |route: &Route| fitter.types.get(route.leaf.ty).size == 1;
    let vagueness = match fit.has_members() {
        true if has_overlay && is_buffer(fitter, fit) => cost::BUFFER,
        true => 0,
        false if fit.routes.iter().all(is_byte) => cost::BYTES,
        false => cost::PLAIN_TYPE,
    };
    cost::distance(fit.candidate.closeness) + fit.cost + vagueness
}

fn is_buffer(fitter: &Fitter<'_>, fit: &Fit) -> bool {
    let is_open = |hop: &Hop| matches!(hop.via, Via::Element { count: None, .. });
    let is_number_in_array = |route: &Route| {
        route.hops.last().is_some_and(|hop| !is_member(hop))
            && fitter.types.get(route.leaf.ty).kind == Kind::Integer
    };
    fit.routes.iter().any(|route| route.hops.iter().any(is_open) || is_number_in_array(route))
}

fn why_none_fits(fitter: &Fitter<'_>, candidates: &[Candidate]) -> Reason {
    let has_loose_index = |claim: &Claim| !claim.strides.within(fitter.types.get(claim.ty).size).is_empty();
    let reason = |candidate: &Candidate| match fitter.types.get(candidate.claim.ty).kind {
        _ if matches!(candidate.claim.referent, Referent::Vtable | Referent::Method) => Reason::CompilerData,
        Kind::Function(_) => Reason::CompilerData,
        Kind::Void => Reason::VoidPointer,
        Kind::Declaration(_) => Reason::IncompleteType,
        Kind::Aggregate(_) if has_loose_index(&candidate.claim) => Reason::RunTimeOffset,
        _ => Reason::OutsideType,
    };
    let precedence = [
        Reason::CompilerData,
        Reason::RunTimeOffset,
        Reason::OutsideType,
        Reason::IncompleteType,
        Reason::VoidPointer,
    ];
    precedence
        .into_iter()
        .find(|&wanted| candidates.iter().any(|candidate| reason(candidate) == wanted))
        .unwrap_or(Reason::UntrackedRegister)
}
