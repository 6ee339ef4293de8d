//! Picks, among the things that an address may point to, the one to report.

use fieldprof_types::{Hop, Kind, Route, Via, walk};
use smallvec::SmallVec;

use super::claim::{Candidate, Cause, Closeness, Referent};
use super::facts::Facts;
use super::fit::{Fit, Probe, is_member};
use crate::Reason;

/// A pointer to a plain number says less than one to a struct, and one to bytes says next to nothing.
const PLAIN_TYPE: u32 = 4;
const BYTES: u32 = 12;
/// Programs lay other structs over arrays of numbers, and after their last members.
const BUFFER: u32 = 4;

fn distance(closeness: Closeness) -> u32 {
    match closeness {
        Closeness::InScope => 0,
        Closeness::Live => 1,
        Closeness::Defined => 2,
        Closeness::Earlier => 3,
        Closeness::Later => 4,
        Closeness::Likely => 5,
        Closeness::Elsewhere => 7,
        Closeness::Possible => 8,
    }
}

impl Fit {
    pub fn has_members(&self) -> bool {
        self.routes.iter().any(|route| route.leaf.is_hole || route.hops.iter().any(is_member))
    }
}

impl Facts<'_> {
    pub fn choose(&self, candidates: &[Candidate], probe: &Probe) -> Result<Fit, Reason> {
        match self.best_fit(candidates, probe) {
            Some(Ok(fit)) if fit.is_unproven_element => Ok(self.container(candidates, probe).unwrap_or(fit)),
            Some(chosen) => chosen,
            None => self.container(candidates, probe).ok_or_else(|| self.why_none_fits(candidates)),
        }
    }

    /// `None` if no candidate fits.
    fn best_fit(&self, candidates: &[Candidate], probe: &Probe) -> Option<Result<Fit, Reason>> {
        if let [only] = candidates {
            return self.fit(only, probe).map(Ok);
        }
        let fits = candidates.iter().filter_map(|candidate| self.fit(candidate, probe));
        let mut fits: SmallVec<[(u32, Fit); 3]> = fits.map(|fit| (0, fit)).collect();
        let has_overlay = fits.iter().any(|(_, fit)| {
            fit.cost <= 1
                && fit.has_members()
                && fit.candidate.closeness <= Closeness::Likely
                && !self.is_buffer(fit)
        });
        fits.iter_mut().for_each(|(cost, fit)| *cost = self.total_cost(fit, has_overlay));
        // Of variables that are equally close, the one declared last is the likeliest to be in use.
        fits.sort_by_key(|(cost, fit)| {
            (*cost, if let Cause::Variable(index) = fit.candidate.cause { !index } else { u32::MAX })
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
                .find_map(|outer| self.narrowed(outer, &chosen))
            else {
                break;
            };
            chosen = outer;
        }
        let is_settled = best.candidate.closeness <= Closeness::Live || !best.has_members();
        // Where all the evidence is weak, a slightly better fit proves nothing.
        let is_weak = |fit: &Fit| {
            fit.candidate.closeness >= Closeness::Elsewhere
                && fit.candidate.closeness == best.candidate.closeness
        };
        let is_as_good = |cost: &u32, other: &Fit| {
            cost == best_cost || (is_weak(other) && other.has_members() && other.cost <= best.cost + 1)
        };
        let is_rival = |(cost, other): &(u32, Fit)| {
            is_as_good(cost, other) && !self.agree(other, &chosen) && !self.agree(other, best)
        };
        if !is_settled && fits[1..].iter().any(is_rival) {
            return Some(Err(Reason::ConflictingTypes));
        }
        // What else points here may tell which arm of a union is meant.
        for (_, inner) in fits.iter().filter(|(_, inner)| inner.candidate.closeness <= Closeness::Later) {
            if chosen.routes.len() > 1
                && let Some(narrowed) = self.narrowed(&chosen, inner)
            {
                chosen = narrowed;
            }
        }
        Some(Ok(chosen))
    }

    fn total_cost(&self, fit: &Fit, has_overlay: bool) -> u32 {
        let is_byte = |route: &Route| self.types.get(route.leaf.ty).size == 1;
        let vagueness = match fit.has_members() {
            true if has_overlay && self.is_buffer(fit) => BUFFER,
            true => 0,
            false if fit.routes.iter().all(is_byte) => BYTES,
            false => PLAIN_TYPE,
        };
        distance(fit.candidate.closeness) + fit.cost + vagueness
    }

    fn is_buffer(&self, fit: &Fit) -> bool {
        let is_open = |hop: &Hop| matches!(hop.via, Via::Element { count: None, .. });
        let is_number_in_array = |route: &Route| {
            route.hops.last().is_some_and(|hop| !is_member(hop))
                && self.types.get(route.leaf.ty).kind == Kind::Integer
        };
        fit.routes.iter().any(|route| route.hops.iter().any(is_open) || is_number_in_array(route))
    }

    /// Whether two fits name the same member of the same type, or one is part of the other.
    pub fn agree(&self, left: &Fit, right: &Fit) -> bool {
        let is_same =
            self.same_type(left.candidate.claim.ty, right.candidate.claim.ty) && left.offset == right.offset;
        is_same || self.narrowed(left, right).is_some() || self.narrowed(right, left).is_some()
    }

    /// `outer` with only its routes through `inner`, if it has any.
    pub fn narrowed(&self, outer: &Fit, inner: &Fit) -> Option<Fit> {
        let (outer_type, inner_type) = (outer.candidate.claim.ty, inner.candidate.claim.ty);
        // A pointer to one member says nothing of the members that follow it.
        let is_beside = !inner.has_members() && inner.candidate.claim.offset != inner.offset as i64;
        if is_beside && outer.routes.len() > 1 {
            return None;
        }
        if outer.offset < inner.offset || self.same_type(outer_type, inner_type) {
            return None;
        }
        let mut routes: Vec<_> = outer
            .routes
            .iter()
            .filter(|route| self.passes(&route.hops, &route.leaf, inner_type, inner.offset))
            .cloned()
            .collect();
        if routes.is_empty() && outer.has_other_routes && inner.has_members() {
            // The arm that holds the inner object need not be the one that fits the width best.
            let variable_hops = outer.routes[0].variable_hops;
            walk(self.types, outer_type, outer.offset, &mut |hops, leaf| {
                routes.extend(
                    self.passes(hops, leaf, inner_type, inner.offset)
                        .then(|| Route::new(hops, leaf, variable_hops)),
                );
            });
        }
        (!routes.is_empty()).then(|| Fit { routes: routes.into(), ..*outer })
    }

    fn why_none_fits(&self, candidates: &[Candidate]) -> Reason {
        let reason = |candidate: &Candidate| match self.types.get(candidate.claim.ty).kind {
            _ if matches!(candidate.claim.referent, Referent::Vtable | Referent::Method) => {
                Reason::CompilerData
            }
            Kind::Void => Reason::VoidPointer,
            Kind::Declaration(_) => Reason::IncompleteType,
            _ => Reason::OutsideType,
        };
        let precedence =
            [Reason::CompilerData, Reason::OutsideType, Reason::IncompleteType, Reason::VoidPointer];
        precedence
            .into_iter()
            .find(|&wanted| candidates.iter().any(|candidate| reason(candidate) == wanted))
            .unwrap_or(Reason::UntrackedRegister)
    }
}
