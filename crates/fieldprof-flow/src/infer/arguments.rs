//! What a function passes to those that it calls, going by its own types alone.

use fieldprof_types::TypeId;

use super::claim::{Claim, Closeness, Referent};
use super::facts::Facts;
use crate::trace::{Call, Definition, Symbol, Value};
use crate::{Evidence, Outgoing};

impl Facts<'_> {
    pub fn outgoing(&self, call: &Call) -> Outgoing {
        let operation = &self.code.body.operations[call.at as usize];
        let callee = self.code.callees.get(&call.at);
        let pointees = |register| (register, self.pointees(call.argument(register), call.at));
        let arguments: Vec<_> =
            call.convention.arguments.iter().copied().map(pointees).filter(|it| !it.1.is_empty()).collect();
        let made_of = super::ingredients(self.code, self.trace, call.values());
        let inputs = made_of.iter().flat_map(|&symbol| self.sources(symbol)).map(|source| source.0);
        let is_parameter =
            |symbol: Symbol| matches!(self.trace.symbols.definition(symbol), Definition::Entry(_));
        let has_parameter =
            |value: Value| self.trace.symbols.terms(value.symbol).iter().any(|term| is_parameter(term.0));
        Outgoing {
            return_address: operation.traits.is_call.then(|| operation.end()),
            callee: callee.map_or_else(|| self.callee_in_register(call)?.entry, |callee| callee.entry),
            follows_from_parameters: call.values().chain(inputs).any(has_parameter),
            arguments,
        }
    }

    /// The types that a value surely points to the start of, outermost first.
    fn pointees(&self, value: Value, at: u32) -> Vec<TypeId> {
        let mut known = self.candidates(value, at);
        known.retain(|candidate| {
            candidate.closeness <= Closeness::Earlier
                && candidate.evidence() != Evidence::Backward
                && candidate.claim.referent == Referent::Object
                && self.is_informative(&candidate.claim)
        });
        // A variable knows better than the result of a call, whose callee may be shared code too.
        if known.iter().any(|candidate| candidate.closeness <= Closeness::Live) {
            known.retain(|candidate| candidate.closeness <= Closeness::Live);
        }
        let in_element = |claim: Claim| match self.types.get(claim.ty).size as i64 {
            size @ 1.. if !claim.strides.is_empty() => {
                Claim { offset: claim.offset.rem_euclid(size), ..claim }
            }
            _ => claim,
        };
        let claims = known.iter().map(|candidate| in_element(candidate.claim));
        let mut pointees: Vec<_> = claims
            .flat_map(|claim| [claim].into_iter().chain(self.inner_claims(&claim)))
            .filter(|claim| {
                claim.offset == 0 && claim.strides.within(self.types.get(claim.ty).size).is_empty()
            })
            .map(|claim| claim.ty)
            .collect();
        pointees.sort_by_key(|&ty| std::cmp::Reverse(self.types.get(ty).size));
        pointees
    }
}
