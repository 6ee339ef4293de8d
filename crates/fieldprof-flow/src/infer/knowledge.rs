//! What is claimed of each symbol, and what follows for a value at an instruction.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use fieldprof_types::TypeGraph;
use smallvec::SmallVec;

use super::claim::{Candidate, Candidates, Claim, Closeness, Referent, Strides, add};
use super::globals::Globals;
use super::residue::Residues;
use super::rule::Rule;
use crate::answer::Storage;
use crate::code::Code;
use crate::trace::{Definition, Symbol, Terms, Trace, Value};
use crate::types::Types;

/// These bound the work for a frame with very many objects, and a value with very many uses.
const MOST_CLAIMS: usize = 4096;
const MOST_SITES: usize = 256;
/// Up to so many claims on a pointer are weighed even if they lie far from an access.
const FEW_CLAIMS: usize = 64;
/// An access weighs only the closest claims, the largest objects first.
const MOST_CANDIDATES: usize = 12;

/// Code in which a claim is known to hold.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Site {
    pub operations: Range<u32>,
    pub rule: Rule,
    /// The site bears on nothing more strongly than this.
    pub at_best: Closeness,
}

impl Site {
    pub fn point(at: u32, rule: Rule) -> Self {
        Self { operations: at..at + 1, rule, at_best: Closeness::Earlier }
    }
}

/// A claim that holds at some sites, and bears on other code by how near that is to them.
#[derive(Debug)]
pub(crate) struct Given {
    pub claim: Claim,
    pub sites: SmallVec<[Site; 1]>,
}

#[derive(Debug, Default)]
pub(crate) struct Known {
    /// From variables and from the symbol's uses. These only accumulate.
    pub given: Vec<Given>,
    /// From the symbol's definition. These are replaced as more is learnt.
    pub derived: Vec<Candidate>,
    /// Whether the paths into a merge disagree, or the solver cannot settle on a type.
    pub is_conflicting: bool,
    pub is_dereferenced: bool,
    /// When either list last changed.
    pub changed: u32,
}

pub(crate) struct Knowledge<'a> {
    code: &'a Code<'a>,
    trace: &'a Trace,
    types: &'a Types<'a>,
    symbols: Vec<Known>,
    pub residues: Residues,
    pub globals: Globals<'a>,
    /// Counts the changes.
    pub clock: u32,
}

impl<'a> Knowledge<'a> {
    pub fn new(code: &'a Code<'a>, trace: &'a Trace, types: &'a Types<'a>, residues: Residues) -> Self {
        let mut symbols: Vec<_> =
            std::iter::repeat_with(Known::default).take(trace.symbols.count()).collect();
        for address in trace.addresses.iter().filter(|address| !address.symbol.is_fixed()) {
            let terms = trace.symbols.terms(address.symbol).into_iter();
            let bases = terms.filter(|term| term.1 == 1 && !term.0.is_fixed());
            bases.for_each(|(base, _)| symbols[base.index()].is_dereferenced = true);
        }
        Self { code, trace, types, symbols, residues, globals: Globals::new(code, trace), clock: 1 }
    }

    pub fn of(&self, symbol: Symbol) -> &Known {
        &self.symbols[symbol.index()]
    }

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
            self.of(value.symbol).given.iter().position(|given| given.claim.is_same(&claim, self.types));
        let all = &mut self.symbols[value.symbol.index()].given;
        let is_full = all.len() >= MOST_CLAIMS;
        match position.map(|position| &mut all[position].sites) {
            Some(sites) if sites.len() >= MOST_SITES || sites.contains(&site) => return,
            Some(sites) => sites.push(site),
            None if is_full => return,
            None => all.push(Given { claim, sites: smallvec::smallvec![site] }),
        }
        self.clock += 1;
        self.symbols[value.symbol.index()].changed = self.clock;
    }

    /// Notes a use of a value as a pointer, if that says anything.
    pub fn give_use(&mut self, value: Value, claim: Claim, site: Site) {
        if claim.referent == Referent::Object && self.types.is_informative(claim.ty) {
            self.give(value, claim, site);
        }
    }

    /// Replaces what follows from a symbol's definition. `None` is a conflict.
    pub fn derive(&mut self, symbol: Symbol, candidates: Option<&[Candidate]>) {
        let knowledge = &mut self.symbols[symbol.index()];
        knowledge.is_conflicting = candidates.is_none();
        let candidates = candidates.unwrap_or_default();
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

    /// A claim, by the site that bears most on an instruction.
    pub fn closest(&self, given: &Given, at: u32) -> Candidate {
        let Code { graph, effort, .. } = self.code;
        if !effort.spend(given.sites.len()) {
            return Candidate {
                claim: given.claim,
                closeness: Closeness::Possible,
                rule: given.sites[0].rule,
            };
        }
        let mut covering: Option<(Closeness, Rule)> = None;
        for site in given.sites.iter().rev().filter(|site| site.operations.contains(&at)) {
            let closeness = site.at_best.max(match site.rule {
                Rule::Variable(variable) if self.is_in_scope(variable, at) => Closeness::InScope,
                Rule::Variable(_) => Closeness::Live,
                _ => Closeness::Earlier,
            });
            if closeness == Closeness::InScope {
                return Candidate { claim: given.claim, closeness, rule: site.rule };
            }
            covering = covering.filter(|known| known.0 <= closeness).or(Some((closeness, site.rule)));
        }
        let mut best = covering.unwrap_or((Closeness::Possible, given.sites[0].rule));
        for site in &given.sites {
            let (first, last) = (site.operations.start, site.operations.end - 1);
            let closeness = match best.0 {
                known if known <= Closeness::Earlier => break,
                known if known <= site.at_best => continue,
                _ if graph.dominates(first, at) || graph.dominates(last, at) => Closeness::Earlier,
                Closeness::Later => continue,
                _ if graph.leads_to(at, first) => Closeness::Later,
                _ => Closeness::Elsewhere,
            };
            best = std::cmp::min_by_key(best, (closeness.max(site.at_best), site.rule), |found| found.0);
        }
        Candidate { claim: given.claim, closeness: best.0, rule: best.1 }
    }

    fn is_in_scope(&self, variable: u32, at: u32) -> bool {
        let address = self.code.body.operations[at as usize].address;
        let scope =
            self.code.subject.debug.and_then(|function| {
                function.scopes.get(function.variables[variable as usize].scope as usize)
            });
        scope.is_some_and(|scope| self.code.holds(scope, address))
    }

    pub fn claims(&self, value: Value, at: u32) -> Candidates {
        let mut found = Candidates::new();
        let offset = i64::from(value.offset);
        let terms = self.trace.symbols.terms(value.symbol);
        self.add_own(value.symbol, offset, Strides::default(), at, &mut found);
        if terms.len() > 1 {
            self.add_indexed(&terms, offset, at, &mut found);
        }
        let variables = self.globals.at(&terms, offset, !found.is_empty(), |rest| self.index(rest));
        variables.into_iter().for_each(|variable| add(self.types, variable, &mut found));
        if found.len() > MOST_CANDIDATES {
            found.sort_by_key(|candidate| {
                (
                    candidate.closeness.max(Closeness::Defined),
                    Reverse(self.types.get(candidate.claim.ty).size),
                )
            });
            found.truncate(MOST_CANDIDATES);
        }
        found
    }

    fn add_own(&self, symbol: Symbol, offset: i64, strides: Strides, at: u32, found: &mut Candidates) {
        let knowledge = self.of(symbol);
        if !self.code.effort.spend(knowledge.given.len() * (1 + found.len())) {
            return;
        }
        // The frame holds many objects, most of them far from this offset. So does a very large struct.
        let has_many = symbol == Symbol::FRAME || knowledge.given.len() > FEW_CLAIMS;
        let reach = strides.iter().next().unwrap_or(0) as i64;
        let is_near = |given: &&Given| {
            let inside = given.claim.offset.wrapping_add(offset);
            // The object that a pointer starts may end in a flexible array.
            let is_own = symbol != Symbol::FRAME && given.claim.offset == 0;
            !has_many
                || is_own
                || (inside >= -reach && inside - reach < self.types.get(given.claim.ty).size as i64)
        };
        let near = knowledge.given.iter().filter(is_near).map(|given| self.closest(given, at));
        // rustc keeps stale values in slots that other paths fill, so their merging there proves nothing.
        let is_merge = |symbol| matches!(self.trace.symbols.definition(symbol), Definition::Merge { .. });
        let near = near.filter(|it| {
            it.closeness < Closeness::Elsewhere
                || !matches!(it.rule, Rule::FlowsInto { symbol, .. } if is_merge(symbol))
                || !self.types.is_rust(it.claim.ty)
        });
        for mut candidate in near.chain(knowledge.derived.iter().copied()) {
            candidate.claim =
                Claim { strides: candidate.claim.strides.with_all(strides), ..candidate.claim.plus(offset) };
            add(self.types, candidate, found);
        }
    }

    /// Tries each part of a sum as the pointer, with the rest as its index.
    fn add_indexed(&self, terms: &Terms, offset: i64, at: u32, found: &mut Candidates) {
        let addends = terms.iter().filter(|term| term.1 == 1).flat_map(|term| &self.of(term.0).derived);
        if let Some(distance) =
            addends.into_iter().find(|known| known.claim.referent == Referent::BaseDistance)
        {
            return add(
                self.types,
                Candidate { claim: Claim::object(distance.claim.ty).plus(offset), ..*distance },
                found,
            );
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
                let before = found.len();
                self.add_own(base, offset.wrapping_add(start), strides, at, found);
                let is_plain = part(false).iter().all(|term| self.is_plain_number(term.0));
                let counts_up = part(false)
                    .iter()
                    .all(|it| it.1 > 0 && !self.residues.of(&self.trace.symbols, it.0).is_exact);
                for Candidate { claim, .. } in &mut found[before..] {
                    (claim.has_plain_index, claim.counts_up) = (is_plain, counts_up);
                }
            }
        }
    }

    /// Whether a number comes from outside the function as it is, or is one of some constants.
    fn is_plain_number(&self, symbol: Symbol) -> bool {
        match *self.trace.symbols.definition(symbol) {
            Definition::Entry(_) | Definition::Load { .. } | Definition::Result { .. } => true,
            Definition::Integer { at } => self.code.body.operations[at as usize].memory.is_some(),
            _ => self.residues.of(&self.trace.symbols, symbol).is_exact,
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

    pub fn variable_name(&self, rule: Rule) -> Option<Arc<str>> {
        match rule {
            Rule::Variable(index) => self.code.subject.debug?.variables[index as usize].name.clone(),
            Rule::Global(index) => Some(self.globals.name(index)),
            _ => None,
        }
    }
}
