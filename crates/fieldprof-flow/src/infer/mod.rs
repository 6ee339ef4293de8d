//! Gives types to the values of a trace, and members to its accesses.
//!
//! A value collects claims from the variables that hold it, from how it was made and from how it is
//! used. Casts make several claims true at once, so each access chooses among them.

mod access;
mod arguments;
mod backward;
mod caller;
mod carriers;
mod casts;
mod choose;
mod claim;
mod containers;
mod explain;
mod facts;
mod fit;
mod forward;
mod globals;
mod members;
mod merge;
mod residue;
mod routine_call;
mod surroundings;

use smallvec::SmallVec;

use self::facts::Facts;
pub use self::members::member_of_global;
use self::residue::Residues;
use crate::trace::{Call, Definition, Symbol, Trace, Value};
use crate::{Access, Code, Outgoing, RoutineCall, Step};

/// Each round carries types back through the function and then forward.
const MOST_ROUNDS: usize = 8;

pub(crate) struct Inference<'a>(Facts<'a>);

impl<'a> Inference<'a> {
    pub fn new(code: &'a Code<'a>, trace: &'a Trace) -> Self {
        Self::with_callers(code, trace, caller::MOST_CALLERS, &[], true)
    }

    /// What each call passes. What the callees are declared to take plays no part.
    pub fn outgoing(code: &'a Code<'a>, trace: &'a Trace) -> Vec<Outgoing> {
        let passed: Vec<_> = trace.calls.iter().flat_map(Call::values).collect();
        let Self(facts) = Self::with_callers(code, trace, 0, &passed, false);
        trace.calls.iter().map(|call| facts.outgoing(call)).collect()
    }

    fn with_callers(
        code: &'a Code<'a>,
        trace: &'a Trace,
        callers_left: u32,
        also_wanted: &[Value],
        learns_from_calls: bool,
    ) -> Self {
        let order = ingredients(code, trace, wanted_values(code, trace).chain(also_wanted.iter().copied()));
        let telling =
            ingredients(code, trace, telling_values(trace).chain(order.iter().map(|&symbol| symbol.into())));
        let mut facts = Facts::new(code, trace, Residues::new(&trace.symbols, &order));
        facts.seed();
        facts.learn_from_caller(callers_left);
        // When each thing was last looked at, so that only news is worked on.
        let mut updated = vec![0; order.len()];
        let mut handed_back = vec![0; telling.len()];
        let mut calls_seen = vec![0; trace.calls.len()];
        let mut stores_seen = vec![0; trace.stores.len()];
        let is_news = |seen: u32, change: u32| change > seen || seen == 0;
        for _ in 0..MOST_ROUNDS {
            let start = facts.clock;
            for (call, seen) in trace.calls.iter().zip(&mut calls_seen).filter(|_| learns_from_calls) {
                if is_news(*seen, call.target.map_or(0, |target| facts.last_change(target.symbol))) {
                    *seen = facts.clock;
                    facts.learn_from_call(call);
                }
            }
            for (&symbol, seen) in telling.iter().zip(&mut handed_back).rev() {
                if facts.of(symbol).changed > *seen {
                    *seen = facts.clock;
                    facts.learn_from_result(symbol);
                }
            }
            for (&symbol, seen) in order.iter().zip(&mut updated) {
                let change =
                    facts.sources(symbol).iter().map(|source| facts.last_change(source.0.symbol)).max();
                if is_news(*seen, change.unwrap_or(0)) {
                    *seen = facts.clock;
                    facts.update(symbol);
                }
            }
            for (store, seen) in trace.stores.iter().zip(&mut stores_seen) {
                let can_learn = !store.value.symbol.is_fixed() || store.value.symbol == Symbol::FRAME;
                if can_learn && is_news(*seen, facts.last_change(store.address.symbol)) {
                    *seen = facts.clock;
                    facts.learn_from_store(store);
                }
            }
            if facts.clock == start {
                break;
            }
        }
        Self(facts)
    }

    pub fn accesses(&self, is_wanted: impl Fn(u32) -> bool) -> Vec<Access> {
        self.0.accesses(is_wanted)
    }

    pub fn routine_calls(&self) -> Vec<RoutineCall> {
        self.0.routine_calls()
    }

    pub fn tail_routine(&self) -> Option<RoutineCall> {
        self.0.tail_routine()
    }

    pub fn explain(&self, at: u32) -> Vec<Step> {
        self.0.explain(at)
    }
}

/// The instruction at which a symbol comes to be.
fn place_of(code: &Code<'_>, trace: &Trace, symbol: Symbol) -> Option<u32> {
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

type Sources = SmallVec<[(Value, u32); 4]>;

/// The values from which a symbol's type follows, each with the instruction at which it is taken.
fn sources(code: &Code<'_>, trace: &Trace, symbol: Symbol) -> Sources {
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
fn wanted_values(code: &Code<'_>, trace: &Trace) -> impl Iterator<Item = Value> {
    let may_be_routine =
        |call: &&Call| code.callees.get(&call.at).is_none_or(|callee| callee.routine.is_some());
    let passed = trace.calls.iter().filter(may_be_routine).flat_map(|call| call.values().take(3));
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
fn telling_values(trace: &Trace) -> impl Iterator<Item = Value> {
    let used = trace.calls.iter().flat_map(Call::values).chain(trace.returns.iter().map(|exit| exit.1[0]));
    trace
        .sightings
        .iter()
        .map(|sighting| sighting.value)
        .chain(trace.stores.iter().map(|store| store.value))
        .chain(used)
}

/// The symbols that some values are made of, each after those that it is itself made of.
fn ingredients(code: &Code<'_>, trace: &Trace, values: impl Iterator<Item = Value>) -> Vec<Symbol> {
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
