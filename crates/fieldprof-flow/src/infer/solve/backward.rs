//! Types that follow from how a value is used.

use fieldprof_types::TypeGraph;

use super::forward::loaded;
use crate::infer::claim::{Candidates, Claim, Closeness, Referent};
use crate::infer::inference::Inference;
use crate::infer::knowledge::{Given, Site};
use crate::infer::order::{place_of, sources};
use crate::infer::rule::Rule;
use crate::trace::{Definition, Move, Symbol, Terms};

pub(crate) fn learn_from_store(cx: &mut Inference<'_>, store: &Move) {
    let &Move { at, address, value } = store;
    for content in
        loaded(cx, address, at).into_iter().filter(|content| content.closeness < Closeness::Possible)
    {
        let site = Site {
            at_best: content.closeness.max(Closeness::Earlier),
            ..Site::point(at, Rule::Stored { at, address })
        };
        cx.known.give_use(value, content.claim, site);
    }
}

/// Hands what is known of a symbol to the values that it is made of.
pub(crate) fn learn_from_result(cx: &mut Inference<'_>, symbol: Symbol) {
    match cx.trace.symbols.definition(symbol) {
        Definition::Sum(_) => learn_from_element(cx, symbol),
        Definition::Merge { .. } | Definition::Select { .. } => learn_from_merge(cx, symbol),
        _ => {}
    }
}

fn learn_from_merge(cx: &mut Inference<'_>, merge: Symbol) {
    let Some(top) = place_of(cx.code, cx.trace, merge) else { return };
    let own: Candidates = cx.known.of(merge).given.iter().map(|fact| cx.known.closest(fact, top)).collect();
    let siblings = Candidates::from_slice(&cx.known.of(merge).derived);
    for (value, at) in sources(cx.code, cx.trace, merge).into_iter().filter(|input| input.0.symbol != merge) {
        let site = |at_best| Site { at_best, ..Site::point(at, Rule::FlowsInto { at: top, symbol: merge }) };
        for candidate in &own {
            // Going round a loop would otherwise claim the type at every step's offset.
            let is_shifted = |fact: &Given| {
                fact.claim.ty == candidate.claim.ty
                    && fact.claim.plus(value.offset.into()).offset != candidate.claim.offset
            };
            if value.symbol == Symbol::FRAME || !cx.known.of(value.symbol).given.iter().any(is_shifted) {
                cx.known.give_use(value, candidate.claim, site(candidate.closeness.max(Closeness::Earlier)));
            }
        }
        // A value of which nothing is known is probably like those that it merges with.
        if !siblings.is_empty()
            && cx.candidates(value, at).iter().all(|candidate| !cx.types.is_informative(candidate.claim.ty))
        {
            for candidate in siblings.iter().filter(|candidate| {
                candidate.claim.offset == 0 && candidate.claim.referent == Referent::Object
            }) {
                cx.known.give_use(
                    value,
                    Claim::object(candidate.claim.ty),
                    site(candidate.closeness.max(Closeness::Likely)),
                );
            }
        }
    }
}

/// If `p + i * sizeof(T)` points to a `T`, so does `p`.
fn learn_from_element(cx: &mut Inference<'_>, sum: Symbol) {
    let may_be_base = |&(symbol, factor): &(Symbol, i32)| {
        factor == 1 && symbol != Symbol::CPU && cx.known.residues.of(&cx.trace.symbols, symbol).stride == 1
    };
    let (bases, index): (Terms, Terms) = cx.trace.symbols.terms(sum).into_iter().partition(may_be_base);
    let (&[(base, _)], Some((0, strides))) = (&bases[..], cx.known.index(&index)) else { return };
    for position in 0..cx.known.of(sum).given.len() {
        let fact = &cx.known.of(sum).given[position];
        let size = cx.types.get(fact.claim.ty).size;
        let (claim, at, at_best) = (fact.claim, fact.sites[0].operations.start, fact.sites[0].at_best);
        if claim.offset == 0 && !base.is_fixed() && strides.iter().all(|stride| stride == size) {
            let site = Site {
                at_best: at_best.max(Closeness::Likely),
                ..Site::point(at, Rule::FlowsInto { at, symbol: sum })
            };
            cx.known.give_use(base.into(), claim, site);
        }
    }
}
