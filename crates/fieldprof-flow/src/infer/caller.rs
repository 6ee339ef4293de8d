//! Parameters that the compiler made up or left undescribed, as in clones. Only callers can type them.

use super::Inference;
use super::claim::{Cause, Claim, Closeness, Referent};
use super::facts::{Facts, Site};
use crate::trace::{Symbol, Trace};
use crate::{Code, Storage, Subject, sketch};

/// How many callers up a chain of clones are analysed.
pub(super) const MOST_CALLERS: u32 = 2;
/// Bytes of code. A larger caller costs more than a few parameters are worth.
const LARGEST_CALLER: u64 = 8192;

impl Facts<'_> {
    /// Gives the argument registers that are dereferenced, but have no type, what a caller passes.
    pub fn learn_from_caller(&mut self, callers_left: u32) -> Option<()> {
        let (binary, entry) = (self.code.binary, self.code.subject.entry);
        let is_wanted = |&register: &u8| {
            let knowledge = self.of(Symbol::on_entry(register));
            knowledge.is_dereferenced && knowledge.given.is_empty()
        };
        let wanted: Vec<_> = self.code.own.convention.arguments.iter().copied().filter(is_wanted).collect();
        if wanted.is_empty() || callers_left == 0 || self.code.subject.debug.is_none() {
            return None;
        }
        let is_elsewhere = |call: u64| !self.code.subject.ranges.iter().any(|range| range.contains(&call));
        let call = sketch::call_near(binary, entry, is_elsewhere)?;
        binary.symbol_at(call).filter(|(_, range)| range.end - range.start <= LARGEST_CALLER)?;
        let function = binary.function_at(call)?;
        let code = Code::new(binary, Subject::new(function.entry, &function.ranges, Some(&function))).ok()?;
        let trace = Trace::new(&code).ok()?;
        let at = code.body.index_of(call)?;
        let passing = trace.call_at(at)?;
        let caller =
            Inference::with_callers(&code, &trace, callers_left - 1, &Vec::from_iter(passing.values()), true)
                .0;

        let first = self.code.graph.first_operation(self.code.graph.entry);
        for register in wanted {
            // Other callers may pass a member of another object, so only what the pointer starts is kept.
            let is_sure = |claim: &Claim| {
                claim.referent == Referent::Object
                    && claim.offset == 0
                    && claim.strides.within(self.types.get(claim.ty).size).is_empty()
            };
            let passed = caller.candidates(passing.argument(register), at);
            let sure = passed
                .iter()
                .filter(|candidate| candidate.closeness <= Closeness::Later && is_sure(&candidate.claim));
            if let Some(best) =
                sure.min_by_key(|candidate| (!self.is_aggregate(candidate.claim.ty), candidate.closeness))
            {
                let site = Site {
                    operations: first..first + 1,
                    cause: Cause::Caller { address: call },
                    at_best: Closeness::Earlier,
                };
                self.give(
                    Symbol::on_entry(register).into(),
                    Claim { storage: Storage::Pointer, ..Claim::object(best.claim.ty) },
                    site,
                );
            }
        }
        Some(())
    }
}
