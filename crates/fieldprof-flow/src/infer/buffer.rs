//! Structs that lie in buffers of bytes, with no variable to say so.

use fieldprof_types::{Kind, TypeId};

use super::claim::{Candidate, Cause, Claim, Closeness};
use super::facts::Facts;
use super::fit::Probe;
use super::members::reported_type;
use crate::kernel;
use crate::trace::{Definition, Symbol, Terms, Value};

impl Facts<'_> {
    /// What a pointer to bytes or to `void` is cast to, going by where it was computed.
    pub fn cast_of(&self, address: Value, at: u32) -> Option<Candidate> {
        let (parts, index): (Terms, Terms) =
            self.trace.symbols.terms(address.symbol).into_iter().partition(|term| term.1 == 1);
        let places: smallvec::SmallVec<[u32; 4]> =
            parts.iter().map(|term| self.read_at(term.0)).collect::<Option<_>>()?;
        let (ty, cause) = self
            .conventional(&places)
            .or_else(|| self.inlined_result(&places, at).filter(|_| index.is_empty()))?;
        let (start, strides) = self.index(&index)?;
        let claim =
            Claim { strides, is_single: true, ..Claim::object(ty).plus(address.offset.into()).plus(start) };
        Some(Candidate { claim, closeness: Closeness::Likely, cause })
    }

    /// The instruction that read a symbol from memory.
    fn read_at(&self, symbol: Symbol) -> Option<u32> {
        match *self.trace.symbols.definition(symbol) {
            Definition::Load { at, .. } | Definition::Integer { at } => {
                self.code.body.operations.get(at as usize)?.memory.map(|_| at)
            }
            _ => None,
        }
    }

    /// A kernel's sum of two members that always leads to one type.
    fn conventional(&self, places: &[u32]) -> Option<(TypeId, Cause)> {
        let (&[first, second], Some(_)) = (places, self.code.binary.kernel()) else { return None };
        let member = |at: u32| {
            // Only plain addresses are looked at, or a cycle of loads could be followed for ever.
            let address = Some(self.trace.addresses[at as usize])
                .filter(|address| self.trace.symbols.terms(address.symbol).len() == 1)?;
            let fit = self.choose(&self.candidates(address, at), &Probe { at, ..Probe::default() }).ok()?;
            let owner = self.types.get(reported_type(&fit.routes[0])).name.as_deref()?;
            Some((owner, fit.routes[0].hops.last()?.member(self.types)?.name.as_deref()?))
        };
        let name = kernel::sum_of_members(member(first)?, member(second)?)?;
        Some((
            self.code.binary.type_named(name, self.code.subject.entry)?,
            Cause::Convention { at: first.max(second) },
        ))
    }

    /// A pointer whose parts were all read inside an inlined function, and that is used outside it,
    /// is what that function returns.
    fn inlined_result(&self, places: &[u32], at: u32) -> Option<(TypeId, Cause)> {
        let scopes = &self.code.subject.debug?.scopes;
        let returning = self.returning_scopes.get_or_init(|| {
            let to_aggregate = |ty| {
                self.pointee(self.types.resolve(ty))
                    .filter(|&target| matches!(self.types.get(target).kind, Kind::Aggregate(_)))
            };
            scopes
                .iter()
                .enumerate()
                .filter_map(|(index, scope)| Some((index, to_aggregate(scope.inlined_result?)?)))
                .collect()
        });
        let holds = |scope: usize, at: u32| {
            scopes[scope]
                .ranges
                .iter()
                .any(|range| range.contains(&self.code.body.operations[at as usize].address))
        };
        // With an offset added, the buffer's start may have been read before.
        let is_offset = |at: &&u32| {
            self.code.body.operations[**at as usize].memory.is_some_and(|memory| memory.width < 8)
        };
        let last = *places.iter().find(is_offset).or(places.iter().max())?;
        let &(_, ty) = returning
            .iter()
            .rfind(|&&(scope, _)| holds(scope, last))
            .filter(|&&(scope, _)| !holds(scope, at))?;
        Some((ty, Cause::Inlined { at: last }))
    }
}
