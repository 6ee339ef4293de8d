//! The parameters that a compiler made up for a clone, which only its callers can type.

use super::Inference;
use super::claim::{Cause, Claim, Closeness, Referent};
use super::facts::{Facts, Site};
use crate::callee::is_clone;
use crate::trace::{Symbol, Trace};
use crate::x86::abi::ARGUMENTS;
use crate::{Code, Storage, Subject, x86};

/// How many callers up a chain of clones are analysed.
pub(super) const MOST_CALLERS: u32 = 2;

impl Facts<'_> {
    /// Gives the argument registers that are dereferenced, but have no type, what a caller passes.
    pub fn learn_from_caller(&mut self, callers_left: u32) -> Option<()> {
        let (binary, entry) = (self.code.binary, self.code.subject.entry);
        let is_wanted = |&register: &u8| {
            let knowledge = self.of(Symbol::on_entry(register));
            knowledge.is_dereferenced && knowledge.given.is_empty()
        };
        let wanted: Vec<_> = ARGUMENTS.into_iter().filter(is_wanted).collect();
        if wanted.is_empty() || callers_left == 0 || !is_clone(binary.symbol_at(entry)?.0) {
            return None;
        }
        let is_elsewhere = |call: &u64| !self.code.subject.ranges.iter().any(|range| range.contains(call));
        let call = x86::calls_near(binary, entry).find(is_elsewhere)?;
        let function = binary.function_at(call)?;
        let code = Code::new(
            binary,
            Subject { entry: function.entry, ranges: &function.ranges, debug: Some(&function) },
        )
        .ok()?;
        let trace = Trace::new(&code).ok()?;
        let at = code.body.index_of(call)?;
        let (passing, caller) =
            (trace.call_at(at)?, Inference::with_callers(&code, &trace, callers_left - 1).0);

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
