//! Which symbols matter, what each is made of, and in which order they are solved.

use smallvec::SmallVec;

use crate::code::Code;
use crate::trace::{Call, Definition, Symbol, Trace, Value};

/// The instruction at which a symbol comes to be.
pub(crate) fn place_of(code: &Code<'_>, trace: &Trace, symbol: Symbol) -> Option<u32> {
    match *trace.symbols.definition(symbol) {
        Definition::Load { at, .. }
        | Definition::Result { at, .. }
        | Definition::Masked { at, .. }
        | Definition::Select { at, .. }
        | Definition::Unknown { at } => Some(at),
        Definition::Merge { block, .. } => Some(code.graph.first_operation(block)),
        _ => None,
    }
}

pub(crate) type Sources = SmallVec<[(Value, u32); 4]>;

/// The values from which a symbol's type follows, each with the instruction at which it is taken.
pub(crate) fn sources(code: &Code<'_>, trace: &Trace, symbol: Symbol) -> Sources {
    match trace.symbols.definition(symbol) {
        &Definition::Load { at, address: value } | &Definition::Masked { at, value, .. } => {
            Sources::from_slice(&[(value, at)])
        }
        &Definition::Select { at, values } => values.into_iter().map(|value| (value, at)).collect(),
        &Definition::Result { at, .. } => {
            trace.call_at(at).and_then(|call| call.target).map(|target| (target, at)).into_iter().collect()
        }
        Definition::Merge { inputs, .. } => trace
            .symbols
            .inputs(inputs)
            .iter()
            .map(|&(value, from)| (value, code.graph.last_operation(from)))
            .collect(),
        _ => Sources::new(),
    }
}

/// The values whose types the answers depend on.
pub(crate) fn wanted_values(code: &Code<'_>, trace: &Trace) -> impl Iterator<Item = Value> {
    let may_be_routine =
        |call: &&Call| code.callees.get(&call.at).is_none_or(|callee| callee.routine.is_some());
    let passed = trace.calls.iter().filter(may_be_routine).flat_map(|call| call.values().take(5));
    // A pointer that is read only to be passed on may lead to a member that owns the callee's data.
    let is_loaded = |value: &Value| matches!(trace.symbols.definition(value.symbol), Definition::Load { .. });
    let passed = passed.chain(trace.calls.iter().flat_map(|call| call.values().take(3)).filter(is_loaded));
    let stored =
        trace.stores.iter().filter(|store| store.address.symbol != Symbol::FRAME).map(|store| store.value);
    trace
        .addresses
        .iter()
        .copied()
        .chain(trace.sources.iter().map(|source| source.1))
        .chain(passed)
        .chain(stored)
}

/// The values that may be found to be pointers, and so have something to hand back.
pub(crate) fn telling_values(trace: &Trace) -> impl Iterator<Item = Value> {
    let used = trace.calls.iter().flat_map(Call::values).chain(trace.returns.iter().map(|exit| exit.1[0]));
    trace
        .sightings
        .iter()
        .map(|sighting| sighting.value)
        .chain(trace.stores.iter().map(|store| store.value))
        .chain(used)
}

/// The symbols that some values are made of, each after those that it is itself made of.
pub(crate) fn ingredients(
    code: &Code<'_>,
    trace: &Trace,
    values: impl Iterator<Item = Value>,
) -> Vec<Symbol> {
    let mut pending: Vec<Symbol> =
        values.map(|value| value.symbol).filter(|symbol| !symbol.is_fixed()).collect();
    let mut is_seen = vec![false; trace.symbols.count()];
    let mut found = Vec::new();
    while let Some(symbol) = pending.pop() {
        if std::mem::replace(&mut is_seen[symbol.index()], true) {
            continue;
        }
        let key = match trace.symbols.definition(symbol) {
            Definition::Fixed
            | Definition::Entry(_)
            | Definition::Integer { .. }
            | Definition::Unknown { .. } => {
                continue;
            }
            Definition::Sum(_) => {
                pending.extend(trace.symbols.terms(symbol).into_iter().map(|term| term.0));
                (u32::MAX, 0)
            }
            &Definition::Merge { block, .. } => (code.graph.position[block as usize], 0),
            _ => place_of(code, trace, symbol).map_or((0, 0), |at| {
                (code.graph.position[code.graph.block_of[at as usize] as usize], at + 1)
            }),
        };
        pending.extend(sources(code, trace, symbol).into_iter().map(|source| source.0.symbol));
        found.push((key, symbol));
    }
    found.sort_unstable();
    found.into_iter().map(|(_, symbol)| symbol).collect()
}
