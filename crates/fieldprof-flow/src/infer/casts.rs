//! Structs behind pointers to bytes or to `void`, with no variable to say so.

use fieldprof_types::TypeId;
use hashbrown::HashMap;

use super::claim::{Candidate, Cause, Claim, Closeness};
use super::facts::{Facts, Site};
use super::fit::Probe;
use super::members::reported_type;
use crate::known::kernel;
use crate::trace::{Definition, Symbol, Terms, Value};

/// Bounds the work for a place in memory that is used very often.
const MOST_CELL_USES: usize = 64;

impl Facts<'_> {
    /// What a number, or a pointer to bytes or to `void`, is cast to, going by where it was computed.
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

    /// What a `void *` in memory was cast to when it was read from, or written to, the same place before.
    pub fn held_before(&self, address: Value, at: u32) -> Option<Candidate> {
        let cells = self.cell_contents.get_or_init(|| {
            let loads =
                self.trace.loads.iter().map(|&(at, value)| (self.trace.addresses[at as usize], at, value));
            let mut cells: HashMap<Value, Vec<(u32, Value)>> = HashMap::new();
            for (address, at, value) in
                loads.chain(self.trace.stores.iter().map(|store| (store.address, store.at, store.value)))
            {
                cells.entry(address).or_default().push((at, value));
            }
            cells
        });
        let graph = &self.code.graph;
        let earlier = cells
            .get(&address)?
            .iter()
            .take(MOST_CELL_USES)
            .filter(|&&(other, _)| other != at && graph.dominates(other, at));
        let seen = |&(other, value): &(u32, Value)| {
            let own = self.of(value.symbol).given.iter().map(|fact| self.closest(fact, at));
            let is_cast = |known: &Candidate| {
                known.claim.offset == -i64::from(value.offset)
                    && known.closeness <= Closeness::Later
                    && self.is_aggregate(known.claim.ty)
            };
            let cast = own.filter(is_cast).max_by_key(|known| self.types.get(known.claim.ty).size)?;
            Some((
                other,
                Candidate {
                    claim: Claim::object(cast.claim.ty),
                    closeness: Closeness::Likely,
                    cause: Cause::Merged { at: other, value },
                },
            ))
        };
        let latest = earlier
            .filter_map(seen)
            .reduce(|one, other| if graph.dominates(one.0, other.0) { other } else { one });
        latest.map(|found| found.1)
    }

    /// The instruction that read a symbol from memory, or took its tag off.
    fn read_at(&self, symbol: Symbol) -> Option<u32> {
        match *self.trace.symbols.definition(symbol) {
            Definition::Load { at, .. } | Definition::Integer { at } => {
                self.code.body.operations.get(at as usize)?.memory.map(|_| at)
            }
            Definition::Masked { at, mask: -16.., .. } => Some(at),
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
        let function = self.code.subject.debug?;
        let (scopes, parts) = (&function.scopes, places.len());
        let returning = self.returning_scopes.get_or_init(|| {
            let to_aggregate =
                |ty| self.pointee(self.types.resolve(ty)).filter(|&target| self.is_aggregate(target));
            scopes
                .iter()
                .enumerate()
                .filter_map(|(index, scope)| Some((index, to_aggregate(scope.inlined_result?)?)))
                .collect()
        });
        let holds = |scope: usize, at: u32| {
            self.holds(&scopes[scope], self.code.body.operations[at as usize].address)
        };
        self.code.effort.spend(returning.len()).then_some(())?;
        // With an offset added, the buffer's start may have been read before.
        let is_offset = |at: &&u32| {
            self.code.body.operations[**at as usize].memory.is_some_and(|memory| memory.width < 8)
        };
        let last = *places.iter().find(is_offset).or(places.iter().max())?;
        // An accessor's one instruction may be credited to its caller, but its parameter is still placed there.
        let base =
            self.of(self.trace.addresses[last as usize].symbol).given.iter().flat_map(|fact| &fact.sites);
        let placed_scope = |site: &Site| match site.cause {
            Cause::Variable(index) if site.operations == (last..last + 1) && parts == 1 => {
                Some(&function.variables[index as usize])
                    .filter(|variable| variable.is_parameter)
                    .map(|variable| variable.scope as usize)
            }
            _ => None,
        };
        let placed: smallvec::SmallVec<[usize; 4]> = base.filter_map(placed_scope).collect();
        let &(_, ty) = returning
            .iter()
            .rfind(|&&(scope, _)| placed.contains(&scope) || holds(scope, last))
            .filter(|&&(scope, _)| !holds(scope, at))?;
        Some((ty, Cause::Inlined { at: last }))
    }
}
