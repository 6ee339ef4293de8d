//! The state that gathering and solving fill in, and what it says of a value.

use std::cell::{OnceCell, RefCell};

use fieldprof_isa::Abi;
use fieldprof_types::{TypeGraph, TypeId, Via};
use hashbrown::HashMap;

use super::claim::{Candidate, Candidates, Claim, Closeness, Referent, Strides};
use super::coroutine;
use super::go;
use super::knowledge::{Knowledge, Site};
use super::prefix::header_before;
use super::rank::{Fitter, Probe, choose};
use super::residue::Residues;
use super::rule::Rule;
use super::solve::loaded_for;
use super::variants::Variant;
use crate::code::Code;
use crate::guards::Guards;
use crate::known::kernel;
use crate::known::suffixes::is_coroutine_frame;
use crate::trace::{Definition, Symbol, Terms, Trace, Value};
use crate::types::{Types, reported_type};

type Accesses<K> = HashMap<K, Vec<u32>>;
/// A struct and an offset in it, and the union there and its arm.
type Arm = (TypeId, u64, TypeId, Via);

pub(crate) struct Inference<'a> {
    pub code: &'a Code<'a>,
    pub trace: &'a Trace,
    pub types: &'a Types<'a>,
    pub known: Knowledge<'a>,
    pub fitter: Fitter<'a>,
    /// By address: the instructions that load or store a pointer there, each with that pointer.
    pub cell_contents: OnceCell<HashMap<Value, Vec<(u32, Value)>>>,
    pub guards: Guards<'a>,
    pub has_opaque_local: OnceCell<bool>,
    is_coroutine: OnceCell<bool>,
    pub named_tags: RefCell<HashMap<Arm, Option<Variant>>>,
    /// The Go types that the function may test an interface for, by the word that stands for each.
    pub dynamic_types: OnceCell<Vec<(u64, TypeId)>>,
    /// The instructions that read or write an address, and those at any distance from a symbol.
    accesses: OnceCell<(Accesses<Value>, Accesses<Symbol>)>,
    /// The inlined calls that return a pointer to an aggregate: each scope's index, and that aggregate.
    returning_scopes: OnceCell<Vec<(usize, TypeId)>>,
}

impl<'a> Inference<'a> {
    /// Nothing is known yet.
    pub fn new(code: &'a Code<'a>, trace: &'a Trace, types: &'a Types<'a>, residues: Residues) -> Self {
        let (known, fitter) = (Knowledge::new(code, trace, types, residues), Fitter::new(code, types));
        let (cell_contents, has_opaque_local, dynamic_types, accesses, returning_scopes) = Default::default();
        Self {
            code,
            trace,
            types,
            known,
            fitter,
            cell_contents,
            guards: Guards::new(code),
            has_opaque_local,
            is_coroutine: OnceCell::new(),
            named_tags: RefCell::default(),
            dynamic_types,
            accesses,
            returning_scopes,
        }
    }

    pub fn is_coroutine(&self) -> bool {
        *self
            .is_coroutine
            .get_or_init(|| self.trace.sightings.iter().any(|it| is_coroutine_frame(self.types, it.ty)))
    }

    /// The first few instructions whose memory operand starts at an address.
    pub fn accesses_at(&self, address: Value) -> &[u32] {
        self.accesses().0.get(&address).map_or(&[], Vec::as_slice)
    }

    /// The first few instructions whose memory operand lies a fixed distance from a symbol.
    pub fn accesses_from(&self, symbol: Symbol) -> &[u32] {
        self.accesses().1.get(&symbol).map_or(&[], Vec::as_slice)
    }

    fn accesses(&self) -> &(Accesses<Value>, Accesses<Symbol>) {
        const MOST: usize = 256;
        self.accesses.get_or_init(|| {
            let (mut by_address, mut by_symbol) = (Accesses::new(), Accesses::new());
            for (at, &address) in (0..).zip(&self.trace.addresses).filter(|(_, address)| !address.is_dead()) {
                for all in
                    [by_address.entry(address).or_default(), by_symbol.entry(address.symbol).or_default()]
                {
                    all.extend((all.len() < MOST).then_some(at));
                }
            }
            (by_address, by_symbol)
        })
    }

    /// Everything that a value may point to at an instruction.
    pub fn candidates(&self, value: Value, at: u32) -> Candidates {
        let mut found = self.known.claims(value, at);
        if self.code.own.convention.abi == Abi::Rust {
            self.drop_other_variants(value, at, &mut found);
            self.drop_misplaced(value, &mut found);
        }
        let is_bytes = |candidate: &Candidate| {
            candidate.claim.referent == Referent::Object && self.types.get(candidate.claim.ty).size <= 1
        };
        if value.symbol.is_fixed() || found.iter().any(|it| self.types.is_aggregate(it.claim.ty)) {
            return found;
        }
        let cast = || {
            found.iter().all(is_bytes).then_some(())?;
            go::asserted(self, value, at)
                .or_else(|| self.cast_of(value, at))
                .or_else(|| self.element_of(value))
                .or_else(|| coroutine::kept_pointer(self, value, at))
        };
        let guess = header_before(self, value, at).or_else(cast);
        found.extend(guess);
        found
    }

    /// When LLVM biases a loop's pointer, it may leave a variable there without the bias. Safe Rust has
    /// no two objects of one type that overlap, so the arithmetic is right.
    fn drop_misplaced(&self, value: Value, found: &mut Candidates) {
        let known: Candidates =
            found.iter().filter(|it| it.closeness <= Closeness::Earlier).copied().collect();
        found.retain(|&mut Candidate { claim, rule, .. }| {
            let size = self.types.get(claim.ty).size;
            let is_unbiased = |claim: &Claim| {
                !value.symbol.is_fixed() && claim.offset.abs_diff(value.offset.into()).is_multiple_of(size)
            };
            let overlaps = |other: &Candidate| {
                let is_computed = (other.closeness == Closeness::Defined
                    || matches!(other.rule, Rule::Merged { .. }))
                    && other.claim.strides.iter().eq([size]);
                other.claim.ty == claim.ty
                    && (is_computed || is_unbiased(&other.claim))
                    && !other.claim.offset.abs_diff(claim.offset).is_multiple_of(size)
            };
            !matches!(rule, Rule::Variable(_)) || !known.iter().any(overlaps)
        });
    }

    /// A pointer is often read from an enum before the tag is tested.
    fn drop_other_variants(&self, value: Value, at: u32, found: &mut Candidates) {
        let is_arm =
            |it: &Candidate| it.closeness == Closeness::Possible && matches!(it.rule, Rule::Loaded { .. });
        let Some(Rule::Loaded { at: load, address }) = found.iter().find(|it| is_arm(it)).map(|it| it.rule)
        else {
            return;
        };
        if self.trace.symbols.terms(value.symbol).iter().all(|term| self.read_at(term.0) != Some(load))
            || !self.code.effort.spend(1)
        {
            return;
        }
        let left = loaded_for(self, address, load, at);
        found.retain(|candidate| {
            let same = left.iter().find(|other| self.types.same_type(other.claim.ty, candidate.claim.ty));
            let is_kept = !is_arm(candidate) || same.is_some();
            candidate.closeness =
                same.map_or(candidate.closeness, |it| it.closeness.min(candidate.closeness));
            is_kept
        });
    }

    /// What a number, or a pointer to bytes or to `void`, is cast to, going by where it was computed.
    fn cast_of(&self, address: Value, at: u32) -> Option<Candidate> {
        let (parts, index): (Terms, Terms) =
            self.trace.symbols.terms(address.symbol).into_iter().partition(|term| term.1 == 1);
        let places: smallvec::SmallVec<[u32; 4]> =
            parts.iter().map(|term| self.read_at(term.0)).collect::<Option<_>>()?;
        let (ty, rule) = self
            .conventional(&places)
            .or_else(|| self.inlined_result(&places, at).filter(|_| index.is_empty()))?;
        let (start, strides) = self.known.index(&index)?;
        let claim =
            Claim { strides, is_single: true, ..Claim::object(ty).plus(address.offset.into()).plus(start) };
        Some(Candidate { claim, closeness: Closeness::Likely, rule })
    }

    /// Where a pointer of no type is indexed by the size of just one struct that the function has a variable for.
    fn element_of(&self, address: Value) -> Option<Candidate> {
        /// Smaller strides are those of numbers and pointers too.
        const LEAST_SIZE: u64 = 17;
        let (bases, index): (Terms, Terms) =
            self.trace.symbols.terms(address.symbol).into_iter().partition(|it| it.1 == 1);
        let (&[(base, _)], &[(_, stride)]) = (&bases[..], &index[..]) else { return None };
        let size = u64::try_from(stride).ok().filter(|&size| size >= LEAST_SIZE && !base.is_fixed())?;
        let is_element = |&&ty: &&TypeId| self.types.get(ty).size == size && self.types.is_aggregate(ty);
        let mut all = self.fitter.declared_pointees().iter().filter(is_element);
        let &ty = all.next().filter(|&&first| all.all(|&other| self.types.same_type(first, other)))?;
        let claim =
            Claim { strides: Strides::default().with(size), ..Claim::object(ty).plus(address.offset.into()) };
        (!size.is_power_of_two()).then_some(Candidate {
            claim,
            closeness: Closeness::Likely,
            rule: Rule::Stride,
        })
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
    fn conventional(&self, places: &[u32]) -> Option<(TypeId, Rule)> {
        let (&[first, second], Some(_)) = (places, self.code.binary.kernel()) else { return None };
        let member = |at: u32| {
            // Only plain addresses are looked at, or a cycle of loads could be followed for ever.
            let address = Some(self.trace.addresses[at as usize])
                .filter(|address| self.trace.symbols.terms(address.symbol).len() == 1)?;
            let fit =
                choose(&self.fitter, &self.known.claims(address, at), &Probe { at, ..Probe::default() })
                    .ok()?;
            let owner = self.types.get(reported_type(&fit.routes[0])).name.as_deref()?;
            Some((owner, fit.routes[0].hops.last()?.member(self.types)?.name.as_deref()?))
        };
        let name = kernel::sum_of_members(member(first)?, member(second)?)?;
        Some((
            self.code.binary.type_named(name, self.code.subject.entry)?,
            Rule::Convention { at: first.max(second) },
        ))
    }

    /// A pointer whose parts were all read inside an inlined function, and that is used outside it,
    /// is what that function returns.
    fn inlined_result(&self, places: &[u32], at: u32) -> Option<(TypeId, Rule)> {
        let function = self.code.subject.debug?;
        let (scopes, parts) = (&function.scopes, places.len());
        let returning = self.returning_scopes.get_or_init(|| {
            let to_aggregate = |ty| {
                self.types.pointee(self.types.resolve(ty)).filter(|&target| self.types.is_aggregate(target))
            };
            scopes
                .iter()
                .enumerate()
                .filter_map(|(index, scope)| Some((index, to_aggregate(scope.inlined_result?)?)))
                .collect()
        });
        let holds = |scope: usize, at: u32| {
            self.code.holds(&scopes[scope], self.code.body.operations[at as usize].address)
        };
        self.code.effort.spend(returning.len()).then_some(())?;
        // With an offset added, the buffer's start may have been read before.
        let is_offset = |at: &&u32| {
            self.code.body.operations[**at as usize].memory.is_some_and(|memory| memory.width < 8)
        };
        let last = *places.iter().find(is_offset).or(places.iter().max())?;
        // An accessor's one instruction may be credited to its caller, but its parameter is still placed there.
        let base = self
            .known
            .of(self.trace.addresses[last as usize].symbol)
            .given
            .iter()
            .flat_map(|fact| &fact.sites);
        let placed_scope = |site: &Site| match site.rule {
            Rule::Variable(index) if site.operations == (last..last + 1) && parts == 1 => {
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
        Some((ty, Rule::Inlined { at: last }))
    }
}
