//! The answer for each access.

use std::rc::Rc;

use fieldprof_types::{MemberPath, Role, Route, TypeId};

use super::claim::{Candidate, Candidates, Cause, Claim, Closeness, Strides};
use super::facts::Facts;
use super::fit::{Fit, Probe, is_member};
use super::globals::LOWEST_ADDRESS;
use super::members::{covered_after, reported_type};
use crate::trace::{Symbol, Value};
use crate::{Access, Operand, Origin, Reason, Storage, Target};
use fieldprof_isa::{Effect, MemoryOperand, Operation, POINTER_SIZE};

impl Facts<'_> {
    pub fn accesses(&self, is_wanted: impl Fn(u32) -> bool) -> Vec<Access> {
        let access = |(at, operation): (u32, &Operation)| match &operation.memory {
            Some(memory) => Some(self.access(at, operation, memory)),
            None if operation.traits.uses_stack => {
                let operand = Operand { base: Some(self.code.registers.stack_pointer), ..Operand::default() };
                let is_store = self.code.body.effects
                    [operation.effects.start as usize..operation.effects.end as usize]
                    .iter()
                    .any(|effect| matches!(effect, Effect::Push(_)));
                Some(Access { width: POINTER_SIZE, operand, is_store, ..self.blank(at, Err(Reason::Stack)) })
            }
            None => None,
        };
        let wanted = (0..).zip(&self.code.body.operations).filter(|&(at, _)| is_wanted(at));
        let touches_memory =
            |(_, operation): &(u32, &Operation)| operation.memory.is_some() || operation.traits.uses_stack;
        let mut accesses = Vec::with_capacity(wanted.clone().filter(touches_memory).count());
        accesses.extend(wanted.filter_map(access));
        accesses
    }

    pub fn blank(&self, at: u32, target: Result<Target, Reason>) -> Access {
        Access {
            address: self.code.body.operations[at as usize].address,
            block: self.code.graph.block_of[at as usize],
            is_store: false,
            is_repeated: false,
            width: 0,
            operand: Operand { origin: Origin::Unknown, ..Operand::default() },
            target,
            has_source: false,
            source: None,
        }
    }

    pub fn probe(&self, at: u32, memory: &MemoryOperand) -> Probe {
        let is_repeated = self.code.body.operations[at as usize].traits.is_repeated;
        Probe {
            at,
            width: if is_repeated { 0 } else { memory.width },
            is_float: memory.is_float,
            bits: memory.bits,
        }
    }

    fn access(&self, at: u32, operation: &Operation, memory: &MemoryOperand) -> Access {
        let probe = self.probe(at, memory);
        let source = self
            .trace
            .sources
            .binary_search_by_key(&at, |source| source.0)
            .ok()
            .map(|index| self.trace.sources[index].1);
        let sum = memory.address;
        Access {
            is_store: memory.is_store,
            is_repeated: operation.traits.is_repeated,
            width: memory.width,
            operand: Operand {
                base: sum.base,
                index: sum.index,
                scale: sum.scale as u8,
                displacement: sum.constant,
                origin: sum.origin,
            },
            has_source: source.is_some(),
            source: source.and_then(|source| self.target(source, &probe).ok()).map(Box::new),
            ..self.blank(at, self.target(self.trace.addresses[at as usize], &probe))
        }
    }

    /// The chosen object for an address, with a union's arm narrowed by what is loaded or stored.
    pub fn resolve(&self, address: Value, probe: &Probe) -> Result<(Fit, Candidates), Reason> {
        if matches!(address.symbol, Symbol::THREAD | Symbol::CPU)
            && Some(address.offset) == self.code.binary.architecture().platform().canary
        {
            return Err(Reason::StackCanary);
        }
        let candidates = self.candidates(address, probe.at);
        let mut fit = self.choose(&candidates, probe).map_err(|reason| self.refine(reason, address))?;
        if let Some(element) =
            self.stored_element(&fit, probe).filter(|element| self.is_aggregate(element.candidate.claim.ty))
        {
            fit = element;
        }
        if fit.routes.len() > 1 && probe.width == POINTER_SIZE {
            let loaded = self
                .trace
                .loads
                .binary_search_by_key(&probe.at, |load| load.0)
                .map(|index| self.trace.loads[index].1);
            let stored = || {
                self.trace
                    .stores
                    .binary_search_by_key(&probe.at, |store| store.at)
                    .map(|index| self.trace.stores[index].value)
            };
            if let Ok(value) = loaded.or_else(|_| stored()) {
                self.narrow_by_content(&mut fit, value, probe.at);
            }
        }
        // A niche is the tag only where it is compared: anything else moves the value that it is part of.
        let is_tag =
            |route: &Route| route.hops.last().is_some_and(|hop| self.role(hop) == Some(Role::Discriminant));
        if fit.routes.iter().any(is_tag) && !fit.routes.iter().all(is_tag) {
            let is_compared = self.code.body.operations[probe.at as usize].traits.fuses_with_branch;
            let is_niche = |route: &Route| {
                route.hops.iter().any(|hop| self.role(hop) == Some(Role::Variant { tag: None }))
            };
            let wants_tag = is_compared || !fit.routes.iter().any(is_niche);
            Rc::make_mut(&mut fit.routes).retain(|route| is_tag(route) == wants_tag);
        }
        // Nested enums share one tag, which is the outermost one's.
        if fit.routes.len() > 1 && fit.routes.iter().all(is_tag) {
            fit.routes = Rc::new(
                fit.routes.iter().min_by_key(|route| route.hops.len()).cloned().into_iter().collect(),
            );
        }
        Ok((fit, candidates))
    }

    fn narrow_by_content(&self, fit: &mut Fit, value: Value, at: u32) {
        let mut known = self.candidates(value, at);
        known.retain(|candidate| !matches!(candidate.cause, Cause::Loaded { at: load, .. } if load == at));
        let is_known = |ty| {
            let is_it = |claim: &Claim| claim.offset == 0 && self.same_type(claim.ty, ty);
            known.iter().any(|candidate| {
                is_it(&candidate.claim) || self.inner_claims(&candidate.claim).iter().any(is_it)
            })
        };
        let is_pointer = !known.is_empty() || self.of(value.symbol).is_dereferenced;
        for test in [&is_known as &dyn Fn(TypeId) -> bool, &|_| is_pointer] {
            let holds_it = |route: &Route| self.pointee(route.leaf.ty).is_some_and(test);
            if fit.routes.iter().any(holds_it) {
                return Rc::make_mut(&mut fit.routes).retain(|route| holds_it(route));
            }
        }
    }

    fn refine(&self, reason: Reason, address: Value) -> Reason {
        let terms = self.trace.symbols.terms(address.symbol);
        let has = |symbol| terms.contains(&(symbol, 1));
        let (binary, location) = (self.code.binary, i64::from(address.offset) as u64);
        let is_absolute = || {
            !binary.is_position_independent()
                && !has(Symbol::CPU)
                && location >= LOWEST_ADDRESS as u64
                && binary.bytes_at(location).is_some()
        };
        if has(Symbol::FRAME) {
            return Reason::Stack;
        }
        let is_static = has(Symbol::IMAGE) || is_absolute();
        match reason {
            Reason::UntrackedRegister if address == Symbol::THREAD.into() => Reason::CompilerData,
            _ if is_static && (binary.is_read_only(location) || binary.slot_at(location).is_some()) => {
                Reason::CompilerData
            }
            Reason::UntrackedRegister if is_static || (address.symbol.is_fixed() && !address.is_dead()) => {
                Reason::UnknownGlobal
            }
            Reason::UntrackedRegister if terms.iter().any(|term| self.of(term.0).is_conflicting) => {
                Reason::ConflictingTypes
            }
            other => other,
        }
    }

    pub fn target(&self, address: Value, probe: &Probe) -> Result<Target, Reason> {
        let (mut fit, candidates) = self.resolve(address, probe)?;
        self.target_of(address, probe, &mut fit, &candidates)
    }

    pub fn target_of(
        &self,
        address: Value,
        probe: &Probe,
        fit: &mut Fit,
        candidates: &[Candidate],
    ) -> Result<Target, Reason> {
        let Candidate { claim, cause, .. } = fit.candidate;
        // A plain local is no more data than a spill is.
        if claim.storage == Storage::Stack
            && fit.routes.iter().all(|route| route.hops.is_empty() && !route.leaf.is_hole)
        {
            return Err(Reason::Stack);
        }
        let skipped = self.skip_to_member(fit, probe);
        let first = &fit.routes[0];
        let (ty, member) = (reported_type(first), MemberPath::of_routes(self.types, &fit.routes));
        let rest = u64::from(probe.width).saturating_sub(skipped);
        let is_wide = probe.bits.is_none()
            && fit.routes.iter().all(|route| route.leaf.bits.is_none() && route.leaf.remaining < rest);

        let names_object =
            |other: &&Candidate| other.claim.offset == claim.offset && other.closeness <= Closeness::Later;
        let variable = self.variable_name(cause).or_else(|| {
            candidates.iter().filter(names_object).find_map(|other| self.variable_name(other.cause))
        });
        let outermost = first.hops.iter().position(is_member);
        let start = i64::from(address.offset)
            .wrapping_add(skipped as i64)
            .wrapping_sub(outermost.map_or(0, |at| first.hops[at].offset as i64));
        Ok(Target {
            ty,
            is_indexed: outermost.is_some_and(|at| first.variable_hops >> at != 0),
            also: if is_wide { covered_after(self.types, ty, &member, rest) } else { Vec::new() },
            member,
            storage: if self.trace.symbols.terms(address.symbol).contains(&(Symbol::CPU, 1)) {
                Storage::Cpu
            } else {
                claim.storage
            },
            variable,
            object: (self.object_symbol(address, first).index() as u64) << 32 | u64::from(start as u32),
            evidence: fit.candidate.evidence(),
        })
    }

    /// The part of an address that tells objects apart: an index into a member array is left out.
    fn object_symbol(&self, address: Value, route: &Route) -> Symbol {
        if route.variable_hops == 0 {
            return address.symbol;
        }
        let size = self.types.get(reported_type(route)).size;
        let mut terms = self.trace.symbols.terms(address.symbol);
        terms.retain(|&mut (symbol, factor)| {
            symbol.is_fixed()
                || u64::from(factor.unsigned_abs()) >= size
                || (factor == 1 && self.of(symbol).changed != 0)
        });
        self.trace.symbols.existing(&terms).unwrap_or(address.symbol)
    }

    /// Moves on from a hole, or from bitfields that a mask leaves out, to the first member that the
    /// access is about. Returns by how many bytes.
    fn skip_to_member(&self, fit: &mut Fit, probe: &Probe) -> u64 {
        let first = &fit.routes[0];
        let skipped = match probe.bits {
            Some(bits @ 1..) => u64::from(bits.trailing_zeros() / 8),
            _ if first.leaf.is_hole && first.leaf.remaining < probe.width.into() => first.leaf.remaining,
            _ => 0,
        };
        if skipped == 0 || (first.leaf.bits.is_none() && skipped < first.leaf.remaining) {
            return 0;
        }
        let probe = Probe {
            width: probe.width - skipped as u32,
            bits: probe.bits.map(|bits| bits >> (8 * skipped)),
            ..*probe
        };
        let Some(mut further) =
            self.best_routes(&fit.candidate, fit.offset + skipped, Strides::default(), &probe)
        else {
            return 0;
        };
        for route in Rc::make_mut(&mut further.routes) {
            let shared = route
                .hops
                .iter()
                .zip(&first.hops)
                .take_while(|(left, right)| left.container == right.container)
                .count();
            route.variable_hops = first.variable_hops & !(u64::MAX << shared.min(63));
        }
        *fit = further;
        skipped
    }
}
