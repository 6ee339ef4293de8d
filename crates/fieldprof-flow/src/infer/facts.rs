//! What is known of each symbol, and what follows for a value at an instruction.

use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use fieldprof_types::{Kind, Scope, Type, TypeGraph, TypeId};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::claim::{Candidate, Candidates, Cause, Claim, Closeness, Referent, Strides};
use super::fit::{BestRoutes, Question};
use super::globals::Globals;
use super::residue::Residues;
use crate::trace::{Symbol, Terms, Trace, Value};
use crate::{Code, Storage};

/// These bound the work for a frame with very many objects, and a value with very many uses.
const MOST_FACTS: usize = 4096;
const MOST_SITES: usize = 256;
/// Up to so many claims on a pointer are weighed even if they lie far from an access.
const FEW_FACTS: usize = 64;
/// An access weighs only the closest claims, the largest objects first.
const MOST_CANDIDATES: usize = 12;

/// Code in which a claim is known to hold.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Site {
    pub operations: Range<u32>,
    pub cause: Cause,
    /// The site bears on nothing more strongly than this.
    pub at_best: Closeness,
}

#[derive(Debug)]
pub(super) struct Fact {
    pub claim: Claim,
    pub sites: SmallVec<[Site; 1]>,
}

#[derive(Debug, Default)]
pub(super) struct Knowledge {
    /// From variables and from the symbol's uses. These only accumulate.
    pub given: Vec<Fact>,
    /// From the symbol's definition. These are replaced as more is learnt.
    pub derived: Vec<Candidate>,
    /// Whether the paths into a merge disagree.
    pub is_conflicting: bool,
    /// Whether it is the base of any access.
    pub is_dereferenced: bool,
    /// When either list last changed.
    pub changed: u32,
}

pub(super) struct Facts<'a> {
    pub code: &'a Code<'a>,
    pub trace: &'a Trace,
    pub types: &'a dyn TypeGraph,
    pub residues: Residues,
    /// By symbol.
    pub knowledge: Vec<Knowledge>,
    pub clock: u32,
    pub globals: RefCell<Globals>,
    /// By address: the instructions that load or store a pointer there, each with that pointer.
    pub cell_contents: OnceCell<HashMap<Value, Vec<(u32, Value)>>>,
    pub best_routes: RefCell<HashMap<Question, Option<BestRoutes>>>,
    pub headers: RefCell<HashMap<TypeId, bool>>,
    /// What the function's variables point to, with or without a location.
    pub declared_pointees: OnceCell<Vec<TypeId>>,
    /// The inlined calls that return a pointer to an aggregate: each scope's index, and that aggregate.
    pub returning_scopes: OnceCell<Vec<(usize, TypeId)>>,
}

impl<'a> Facts<'a> {
    pub fn new(code: &'a Code<'a>, trace: &'a Trace, residues: Residues) -> Self {
        let mut knowledge: Vec<_> =
            std::iter::repeat_with(Knowledge::default).take(trace.symbols.count()).collect();
        for address in trace.addresses.iter().filter(|address| !address.symbol.is_fixed()) {
            let bases = trace
                .symbols
                .terms(address.symbol)
                .into_iter()
                .filter(|term| term.1 == 1 && !term.0.is_fixed());
            bases.for_each(|(base, _)| knowledge[base.index()].is_dereferenced = true);
        }
        Self {
            code,
            trace,
            types: &*code.types,
            residues,
            knowledge,
            clock: 1,
            globals: RefCell::default(),
            cell_contents: OnceCell::new(),
            best_routes: RefCell::default(),
            headers: RefCell::default(),
            declared_pointees: OnceCell::new(),
            returning_scopes: OnceCell::new(),
        }
    }

    pub fn of(&self, symbol: Symbol) -> &Knowledge {
        &self.knowledge[symbol.index()]
    }

    pub fn same_type(&self, left: TypeId, right: TypeId) -> bool {
        // An identity costs a reading of all that the type contains.
        let may_be_same = || {
            let (left, right) = (self.types.get(left), self.types.get(right));
            let has_members = |ty: &Type| matches!(ty.kind, Kind::Aggregate(_));
            left.size == right.size && (left.name == right.name || !(has_members(left) || has_members(right)))
        };
        left == right || (may_be_same() && self.types.identity(left) == self.types.identity(right))
    }

    fn same_claim(&self, left: &Claim, right: &Claim) -> bool {
        Claim { ty: right.ty, ..*left } == *right && self.same_type(left.ty, right.ty)
    }

    /// Notes that a value satisfies a claim at a site.
    pub fn give(&mut self, value: Value, claim: Claim, site: Site) {
        if value.symbol.is_fixed() && value.symbol != Symbol::FRAME {
            return;
        }
        let storage = if value.symbol == Symbol::FRAME { Storage::Stack } else { claim.storage };
        let claim = Claim { storage, ..claim.plus(-i64::from(value.offset)) };
        if !self.code.effort.spend(self.of(value.symbol).given.len()) {
            return;
        }
        let position =
            self.of(value.symbol).given.iter().position(|fact| self.same_claim(&fact.claim, &claim));
        let given = &mut self.knowledge[value.symbol.index()].given;
        let is_full = given.len() >= MOST_FACTS;
        match position.map(|position| &mut given[position].sites) {
            Some(sites) if sites.len() >= MOST_SITES || sites.contains(&site) => return,
            Some(sites) => sites.push(site),
            None if is_full => return,
            None => given.push(Fact { claim, sites: smallvec::smallvec![site] }),
        }
        self.clock += 1;
        self.knowledge[value.symbol.index()].changed = self.clock;
    }

    pub fn derive(&mut self, symbol: Symbol, candidates: &[Candidate]) {
        let knowledge = &mut self.knowledge[symbol.index()];
        if knowledge.derived != candidates {
            self.clock += 1;
            (knowledge.derived, knowledge.changed) = (candidates.to_vec(), self.clock);
        }
    }

    /// When anything that bears on a symbol last changed.
    pub fn last_change(&self, symbol: Symbol) -> u32 {
        let parts = self.trace.symbols.terms(symbol).into_iter().map(|term| term.0);
        parts.chain([symbol]).map(|part| self.of(part).changed).max().unwrap_or(0)
    }

    /// A fact, by the site that bears most on an instruction.
    pub fn closest(&self, fact: &Fact, at: u32) -> Candidate {
        let Code { graph, effort, .. } = self.code;
        if !effort.spend(fact.sites.len()) {
            return Candidate {
                claim: fact.claim,
                closeness: Closeness::Possible,
                cause: fact.sites[0].cause,
            };
        }
        let mut covering: Option<(Closeness, Cause)> = None;
        for site in fact.sites.iter().rev().filter(|site| site.operations.contains(&at)) {
            let closeness = site.at_best.max(match site.cause {
                Cause::Variable(variable) if self.is_in_scope(variable, at) => Closeness::InScope,
                Cause::Variable(_) => Closeness::Live,
                _ => Closeness::Earlier,
            });
            if closeness == Closeness::InScope {
                return Candidate { claim: fact.claim, closeness, cause: site.cause };
            }
            covering = covering.filter(|known| known.0 <= closeness).or(Some((closeness, site.cause)));
        }
        let mut best = covering.unwrap_or((Closeness::Possible, fact.sites[0].cause));
        for site in &fact.sites {
            let (first, last) = (site.operations.start, site.operations.end - 1);
            let closeness = match best.0 {
                known if known <= Closeness::Earlier => break,
                known if known <= site.at_best => continue,
                _ if graph.dominates(first, at) || graph.dominates(last, at) => Closeness::Earlier,
                Closeness::Later => continue,
                _ if graph.leads_to(at, first) => Closeness::Later,
                _ => Closeness::Elsewhere,
            };
            best = std::cmp::min_by_key(best, (closeness.max(site.at_best), site.cause), |found| found.0);
        }
        Candidate { claim: fact.claim, closeness: best.0, cause: best.1 }
    }

    fn is_in_scope(&self, variable: u32, at: u32) -> bool {
        let address = self.code.body.operations[at as usize].address;
        let scope =
            self.code.subject.debug.and_then(|function| {
                function.scopes.get(function.variables[variable as usize].scope as usize)
            });
        scope.is_some_and(|scope| self.holds(scope, address))
    }

    pub fn holds(&self, scope: &Scope, address: u64) -> bool {
        self.code.effort.spend(1 + scope.ranges.len())
            && scope.ranges.iter().any(|range| range.contains(&address))
    }

    /// Everything that a value may point to at an instruction.
    pub fn candidates(&self, value: Value, at: u32) -> Candidates {
        let mut found = Candidates::new();
        let offset = i64::from(value.offset);
        let terms = self.trace.symbols.terms(value.symbol);
        self.add_own(value.symbol, offset, Strides::default(), at, &mut found);
        if terms.len() > 1 {
            self.add_indexed(&terms, offset, at, &mut found);
        }
        self.add_globals(&terms, offset, &mut found);
        if found.len() > MOST_CANDIDATES {
            found.sort_by_key(|candidate| {
                (
                    candidate.closeness.max(Closeness::Defined),
                    Reverse(self.types.get(candidate.claim.ty).size),
                )
            });
            found.truncate(MOST_CANDIDATES);
        }
        let is_bytes = |candidate: &Candidate| {
            candidate.claim.referent == Referent::Object && self.types.get(candidate.claim.ty).size <= 1
        };
        if !value.symbol.is_fixed() && found.iter().all(is_bytes) {
            found.extend(self.cast_of(value, at));
        }
        found
    }

    fn add_own(&self, symbol: Symbol, offset: i64, strides: Strides, at: u32, found: &mut Candidates) {
        let knowledge = self.of(symbol);
        if !self.code.effort.spend(knowledge.given.len()) {
            return;
        }
        // The frame holds many objects, most of them far from this offset. So does a very large struct.
        let has_many = symbol == Symbol::FRAME || knowledge.given.len() > FEW_FACTS;
        let reach = strides.iter().next().unwrap_or(0) as i64;
        let is_near = |fact: &&Fact| {
            let inside = fact.claim.offset.wrapping_add(offset);
            // The object that a pointer starts may end in a flexible array.
            let is_own = symbol != Symbol::FRAME && fact.claim.offset == 0;
            !has_many
                || is_own
                || (inside >= -reach && inside - reach < self.types.get(fact.claim.ty).size as i64)
        };
        let given = knowledge.given.iter().filter(is_near).map(|fact| self.closest(fact, at));
        for mut candidate in given.chain(knowledge.derived.iter().copied()) {
            candidate.claim =
                Claim { strides: candidate.claim.strides.with_all(strides), ..candidate.claim.plus(offset) };
            self.add(candidate, found);
        }
    }

    /// Adds a candidate, or strengthens its equal.
    pub fn add(&self, candidate: Candidate, found: &mut Candidates) {
        if !self.code.effort.spend(found.len()) {
            return;
        }
        match found.iter_mut().find(|known| self.same_claim(&known.claim, &candidate.claim)) {
            Some(known) if candidate.closeness < known.closeness => *known = candidate,
            Some(_) => {}
            None => found.push(candidate),
        }
    }

    /// Tries each part of a sum as the pointer, with the rest as its index.
    fn add_indexed(&self, terms: &Terms, offset: i64, at: u32, found: &mut Candidates) {
        let addends = terms.iter().filter(|term| term.1 == 1).flat_map(|term| &self.of(term.0).derived);
        if let Some(distance) =
            addends.into_iter().find(|known| known.claim.referent == Referent::BaseDistance)
        {
            return self
                .add(Candidate { claim: Claim::object(distance.claim.ty).plus(offset), ..*distance }, found);
        }
        for subset in 1..(1 << terms.len()) - 1 {
            let part = |is_base: bool| -> Terms {
                (0..)
                    .zip(terms)
                    .filter(|(bit, _)| (subset >> bit & 1 != 0) == is_base)
                    .map(|(_, term)| *term)
                    .collect()
            };
            let Some(base) =
                self.trace.symbols.existing(&part(true)).filter(|&base| self.of(base).changed != 0)
            else {
                continue;
            };
            if let Some((start, strides)) = self.index(&part(false)) {
                self.add_own(base, offset.wrapping_add(start), strides, at, found);
            }
        }
    }

    /// The constant and the strides of terms that serve as an index; `None` if one is surely a pointer.
    pub fn index(&self, terms: &[(Symbol, i32)]) -> Option<(i64, Strides)> {
        let (mut start, mut strides) = (0i64, Strides::default());
        for &(symbol, factor) in terms {
            match symbol {
                Symbol::CPU => {}
                Symbol::IMAGE | Symbol::FRAME | Symbol::THREAD if factor == 1 => return None,
                _ => {
                    let residue = self.residues.of(&self.trace.symbols, symbol);
                    start = start.wrapping_add(residue.start.wrapping_mul(factor.into()));
                    strides = strides.with(residue.stride.wrapping_mul(factor.unsigned_abs().into()));
                }
            }
        }
        Some((start, strides))
    }

    /// The name of the variable that a cause mentions.
    pub fn variable_name(&self, cause: Cause) -> Option<Arc<str>> {
        match cause {
            Cause::Variable(index) => self.code.subject.debug?.variables[index as usize].name.clone(),
            Cause::Global(index) => Some(self.globals.borrow().name(index)),
            _ => None,
        }
    }

    /// What a type points to, resolved.
    pub fn pointee(&self, ty: TypeId) -> Option<TypeId> {
        match self.types.get(ty).kind {
            Kind::Pointer(target) | Kind::Reference(target) => Some(self.types.resolve(target)),
            _ => None,
        }
    }

    /// Whether a claim says anything of the memory behind the pointer.
    pub fn is_informative(&self, claim: &Claim) -> bool {
        !matches!(self.types.get(claim.ty).kind, Kind::Void | Kind::Declaration(_))
    }
}
