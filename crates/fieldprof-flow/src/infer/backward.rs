//! Types that follow from how a value is used.

use super::claim::{Candidates, Cause, Claim, Closeness, Referent};
use super::facts::{Fact, Facts, Site};
use crate::passing::Passing;
use crate::trace::{Call, Definition, Store, Symbol, Terms, Value};

fn point(at: u32, cause: Cause) -> Site {
    Site { operations: at..at + 1, cause, at_best: Closeness::Earlier }
}

impl Facts<'_> {
    /// Takes in what the debug info says outright: variables, and the function's own prototype.
    pub fn seed(&mut self) {
        for sighting in &self.trace.sightings {
            let site = Site {
                operations: sighting.operations.clone(),
                cause: Cause::Variable(sighting.variable),
                at_best: Closeness::InScope,
            };
            let is_single = sighting.is_object && sighting.value.symbol != Symbol::FRAME;
            self.give(sighting.value, Claim { is_single, ..Claim::object(sighting.ty) }, site);
        }
        let stand_in = |parameters: &[_]| Passing { arguments: parameters.into(), ..Passing::default() };
        let passing = self.code.subject.stand_in.map(stand_in);
        let Some(passing) = passing.or_else(|| self.code.own.passing.clone()) else {
            return;
        };
        let first = self.code.graph.first_operation(self.code.graph.entry);
        for (register, ty) in passing.arguments {
            self.give(Symbol::on_entry(register).into(), Claim::object(ty), point(first, Cause::Parameter));
        }
        for &(at, ref values) in &self.trace.returns {
            for (&value, &register) in values.iter().zip(self.code.own.convention.results) {
                if let Some(&(_, ty)) = passing.results.iter().find(|result| result.0 == register) {
                    self.give_use(value, Claim::object(ty), point(at, Cause::Returned { at }));
                }
            }
        }
    }

    fn give_use(&mut self, value: Value, claim: Claim, site: Site) {
        if claim.referent == Referent::Object && self.is_informative(&claim) {
            self.give(value, claim, site);
        }
    }

    pub fn learn_from_call(&mut self, call: &Call) {
        for (register, ty) in self.with_passing(call, |passing| passing.arguments.clone()).unwrap_or_default()
        {
            self.give_use(
                call.argument(register),
                Claim::object(ty),
                point(call.at, Cause::Argument { at: call.at }),
            );
        }
    }

    pub fn learn_from_store(&mut self, store: &Store) {
        let &Store { at, address, value } = store;
        for content in
            self.loaded(address, at).into_iter().filter(|content| content.closeness < Closeness::Possible)
        {
            let site = Site {
                at_best: content.closeness.max(Closeness::Earlier),
                ..point(at, Cause::Stored { at, address })
            };
            self.give_use(value, content.claim, site);
        }
    }

    /// Hands what is known of a symbol to the values that it is made of.
    pub fn learn_from_result(&mut self, symbol: Symbol) {
        match self.trace.symbols.definition(symbol) {
            Definition::Sum(_) => self.learn_from_element(symbol),
            Definition::Merge { .. } | Definition::Select { .. } => self.learn_from_merge(symbol),
            _ => {}
        }
    }

    fn learn_from_merge(&mut self, merge: Symbol) {
        let Some(top) = super::place_of(self.code, self.trace, merge) else { return };
        let own: Candidates = self.of(merge).given.iter().map(|fact| self.closest(fact, top)).collect();
        let siblings = Candidates::from_slice(&self.of(merge).derived);
        for (value, at) in self.sources(merge).into_iter().filter(|input| input.0.symbol != merge) {
            let site = |at_best| Site { at_best, ..point(at, Cause::FlowsInto { at: top, symbol: merge }) };
            for candidate in &own {
                // Going round a loop would otherwise claim the type at every step's offset.
                let is_shifted = |fact: &Fact| {
                    fact.claim.ty == candidate.claim.ty
                        && fact.claim.plus(value.offset.into()).offset != candidate.claim.offset
                };
                if value.symbol == Symbol::FRAME || !self.of(value.symbol).given.iter().any(is_shifted) {
                    self.give_use(value, candidate.claim, site(candidate.closeness.max(Closeness::Earlier)));
                }
            }
            // A value of which nothing is known is probably like those that it merges with.
            if !siblings.is_empty()
                && self.candidates(value, at).iter().all(|candidate| !self.is_informative(&candidate.claim))
            {
                for candidate in siblings.iter().filter(|candidate| {
                    candidate.claim.offset == 0 && candidate.claim.referent == Referent::Object
                }) {
                    self.give_use(
                        value,
                        Claim::object(candidate.claim.ty),
                        site(candidate.closeness.max(Closeness::Likely)),
                    );
                }
            }
        }
    }

    /// If `p + i * sizeof(T)` points to a `T`, so does `p`.
    fn learn_from_element(&mut self, sum: Symbol) {
        let may_be_base = |&(symbol, factor): &(Symbol, i32)| {
            factor == 1 && symbol != Symbol::CPU && self.residues.of(&self.trace.symbols, symbol).stride == 1
        };
        let (bases, index): (Terms, Terms) = self.trace.symbols.terms(sum).into_iter().partition(may_be_base);
        let (&[(base, _)], Some((0, strides))) = (&bases[..], self.index(&index)) else { return };
        for position in 0..self.of(sum).given.len() {
            let fact = &self.of(sum).given[position];
            let size = self.types.get(fact.claim.ty).size;
            let (claim, at, at_best) = (fact.claim, fact.sites[0].operations.start, fact.sites[0].at_best);
            if claim.offset == 0 && !base.is_fixed() && strides.iter().all(|stride| stride == size) {
                let site = Site {
                    at_best: at_best.max(Closeness::Likely),
                    ..point(at, Cause::FlowsInto { at, symbol: sum })
                };
                self.give_use(base.into(), claim, site);
            }
        }
    }
}
