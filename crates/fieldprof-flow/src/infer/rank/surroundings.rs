//! The struct that embeds an object, for an access outside that object.

use fieldprof_types::TypeGraph;

use super::cost;
use super::fit::{Fit, Fitter, Probe};
use crate::answer::Storage;
use crate::infer::claim::{Candidate, Claim, Closeness, Referent, Strides};
use crate::infer::rule::Rule;

/// For an access outside the object pointed to: the struct around that object, if just one of the
/// types that this function's variables point to embeds it so that the access meets a member.
/// Such variables are often optimised away, as in `container_of`, but are still declared.
pub(super) fn container(fitter: &Fitter<'_>, candidates: &[Candidate], probe: &Probe) -> Option<Fit> {
    let function = fitter.code.subject.debug?;
    let is_embeddable = |inner: &&Candidate| {
        let claim = &inner.claim;
        let is_plain = claim.referent == Referent::Object
            && claim.storage == Storage::Pointer
            && claim.strides == Strides::default();
        is_plain && inner.closeness <= Closeness::Likely && fitter.types.is_aggregate(claim.ty)
    };
    let inner =
        candidates.iter().filter(is_embeddable).max_by_key(|inner| fitter.types.get(inner.claim.ty).size)?;
    let declared = fitter.declared_pointees.get_or_init(|| {
        let results = function.scopes.iter().filter_map(|scope| scope.inlined_result);
        let types = function.variables.iter().map(|variable| variable.ty).chain(results);
        let mut pointees: Vec<_> =
            types.filter_map(|ty| fitter.types.pointee(fitter.types.resolve(ty))).collect();
        pointees.sort_unstable();
        pointees.dedup();
        pointees
    });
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
