//! Finds the pointers and indexes that a loop moves by a constant.

use crate::infer::inference::Inference;
use crate::infer::order::{place_of, sources};
use crate::provenance::Motion;
use crate::trace::{Definition, Symbol, Value};

/// A step is sought through this many merges.
const MOST_VISITS: usize = 16;

/// How an address with this symbol moves. `base` is its term that is a pointer.
pub(super) fn of(cx: &Inference<'_>, symbol: Symbol, base: Symbol) -> Motion {
    let terms = cx.trace.symbols.terms(symbol);
    // The term that is made last changes fastest.
    let age = |symbol: Symbol| {
        let at = match *cx.trace.symbols.definition(symbol) {
            Definition::Integer { at } => Some(at),
            _ => place_of(cx.code, cx.trace, symbol),
        };
        at.map(|at| (cx.code.graph.position[cx.code.graph.block_of[at as usize] as usize], at))
    };
    let indexes = || terms.iter().filter(|term| term.0 != base && !term.0.is_fixed());
    let newest = indexes().map(|term| age(term.0)).chain(step(cx, base).map(|_| age(base))).max();
    let moving = terms.iter().filter(|term| Some(age(term.0)) == newest);
    let steps = moving.filter_map(|&(symbol, factor)| Some(step(cx, symbol)?.saturating_mul(factor.into())));
    match steps.fold(0, i64::saturating_add) {
        0 if indexes().next().is_none() => Motion::Fixed,
        0 => Motion::Indexed,
        bytes => Motion::Steps(bytes),
    }
}

/// Whether a symbol counts up or down from a constant.
pub(super) fn is_counter(cx: &Inference<'_>, symbol: Symbol) -> bool {
    matches!(cx.trace.symbols.definition(symbol), Definition::Merge { .. })
        && sources(cx.code, cx.trace, symbol).iter().any(|input| input.0.symbol == Symbol::ZERO)
        && step(cx, symbol).is_some()
}

/// What one round adds to a symbol: in a register, or in the place that it is read from.
fn step(cx: &Inference<'_>, symbol: Symbol) -> Option<i64> {
    let (graph, trace) = (&cx.code.graph, cx.trace);
    let handed_back: Vec<Value> = match *trace.symbols.definition(symbol) {
        Definition::Merge { block, ref inputs } => {
            let is_later = |from: u32| graph.position[from as usize] >= graph.position[block as usize];
            trace
                .symbols
                .inputs(inputs)
                .iter()
                .filter(|input| is_later(input.1))
                .map(|input| input.0)
                .collect()
        }
        Definition::Load { address, .. } if cx.code.effort.spend(trace.stores.len() / 8) => {
            trace.stores.iter().filter(|store| store.address == address).map(|store| store.value).collect()
        }
        _ => return None,
    };
    let (mut pending, mut seen, mut least) = (handed_back, Vec::new(), None::<i64>);
    while let Some(value) = pending.pop() {
        if value.symbol == symbol {
            let own = Some(i64::from(value.offset)).filter(|&step| step != 0);
            least = least.into_iter().chain(own).min_by_key(|step| step.abs());
        } else if !seen.contains(&value.symbol) {
            let is_choice = matches!(
                trace.symbols.definition(value.symbol),
                Definition::Merge { .. } | Definition::Select { .. }
            );
            if !is_choice || seen.len() == MOST_VISITS {
                return None;
            }
            seen.push(value.symbol);
            pending
                .extend(sources(cx.code, trace, value.symbol).iter().map(|input| input.0.plus(value.offset)));
        }
    }
    least
}
