//! The struct that embeds an object, for an access outside that object.

use fieldprof_types::{TypeGraph, TypeId, Variable};

use super::cost;
use super::fit::{Fit, Fitter, Probe};
use crate::answer::Storage;
use crate::infer::claim::{Candidate, Claim, Closeness, Referent, Strides};
use crate::infer::rule::Rule;

/// For an access outside the object pointed to: the struct around that object, if just one of the
/// types that this function's variables point to embeds it so that the access meets a member.
/// Such variables are often optimised away, as in `container_of`, but are still declared.
pub(super) fn container(fitter: &Fitter<'_>, candidates: &[Candidate], probe: &Probe) -> Option<Fit> {
    let is_embeddable = |inner: &&Candidate| {
        let claim = &inner.claim;
        let is_plain = claim.referent == Referent::Object
            && claim.storage == Storage::Pointer
            && claim.strides == Strides::default();
        is_plain && inner.closeness <= Closeness::Likely && fitter.types.is_aggregate(claim.ty)
    };
    let inner =
        candidates.iter().filter(is_embeddable).max_by_key(|inner| fitter.types.get(inner.claim.ty).size)?;
    let declared = fitter.declared_pointees();
    let mut found: Option<Fit> = None;
    let mut is_unique = true;
    for &outer in
        declared.iter().filter(|&&outer| fitter.types.get(outer).size > fitter.types.get(inner.claim.ty).size)
    {
        fitter.types.each_part(outer, &mut |_, part, start| {
            if !is_unique || !fitter.types.same_type(part, inner.claim.ty) {
                return;
            }
            let claim = Claim::object(outer).plus(inner.claim.offset).plus(start as i64);
            let candidate =
                Candidate { claim, closeness: Closeness::Likely, rule: Rule::Container { inner: part } };
            let is_inside = (0..fitter.types.get(outer).size as i64).contains(&claim.offset);
            let Some(fit) =
                fitter.fit(&candidate, probe).filter(|fit| is_inside && fit.cost <= cost::ORDINARY)
            else {
                return;
            };
            // Of containers that embed each other, the innermost is the safest.
            match &found {
                Some(known) if fitter.narrowed(&fit, known).is_some() => {}
                Some(known) if fitter.narrowed(known, &fit).is_none() && !fitter.agree(known, &fit) => {
                    is_unique = false
                }
                _ => found = Some(fit),
            }
        });
    }
    found.filter(|_| is_unique)
}

impl Fitter<'_> {
    /// What the function's variables point to, with or without a location.
    pub fn declared_pointees(&self) -> &[TypeId] {
        self.declared_pointees.get_or_init(|| {
            let functions = self.code.subject.debug.iter();
            let results =
                functions.clone().flat_map(|it| &it.scopes).filter_map(|scope| scope.inlined_result);
            let types = functions.flat_map(|it| &it.variables).map(|variable| variable.ty).chain(results);
            let mut pointees: Vec<_> =
                types.filter_map(|ty| self.types.pointee(self.types.resolve(ty))).collect();
            pointees.sort_unstable();
            pointees.dedup();
            pointees
        })
    }

    /// Whether only the function's own parameters point to a type. They are never the result of a cast.
    pub(super) fn is_only_passed(&self, ty: TypeId) -> bool {
        let points_there = |pointer| self.types.pointee(self.types.resolve(pointer)) == Some(ty);
        self.code.subject.debug.is_some_and(|function| {
            let is_own = |variable: &Variable| variable.is_parameter && variable.scope == 0;
            self.code.effort.spend(function.variables.len())
                && function.variables.iter().all(|variable| is_own(variable) || !points_there(variable.ty))
                && !function.scopes.iter().filter_map(|scope| scope.inlined_result).any(points_there)
        })
    }
}
