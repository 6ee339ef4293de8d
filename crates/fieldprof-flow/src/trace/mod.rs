//! Follows values through registers and stack slots to a fixpoint. Types play no part: the result
//! says which instructions handle the same value, so what is learnt of it anywhere holds for all.

mod locator;
mod sighting;
mod stack_frame;
mod state;
mod stepper;
mod value;

use fieldprof_types::TypeGraph;
use smallvec::SmallVec;

pub(crate) use self::sighting::Sighting;
use self::sighting::Watcher;
use self::stack_frame::StackFrame;
use self::state::{Join, State};
use self::stepper::Stepper;
use self::value::Holder;
pub(crate) use self::value::{Definition, Symbol, Symbols, Terms, Value, gcd};
use crate::answer::Reason;
use crate::code::Code;
use crate::provenance::Locator;
use fieldprof_isa::{Control, Convention, Destination, Effect, Register, RegisterSet};

/// After so many passes, merges are no longer undone.
const OPTIMISTIC_PASSES: u32 = 12;
const MOST_PASSES: u32 = 200;

#[derive(Debug)]
pub(crate) struct Call {
    pub at: u32,
    /// Where an indirect one goes.
    pub target: Option<Value>,
    pub convention: &'static Convention,
    /// In the convention's order.
    pub arguments: SmallVec<[Value; 9]>,
}

impl Call {
    /// Its target and what may be its arguments.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.target.into_iter().chain(self.arguments.iter().copied())
    }

    pub fn argument(&self, register: Register) -> Value {
        self.convention
            .arguments
            .iter()
            .position(|&known| known == register)
            .map_or(Value::DEAD, |position| self.arguments[position])
    }
}

/// A load or store of a pointer-sized value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub at: u32,
    pub address: Value,
    pub value: Value,
}

/// The values that a function's instructions handle. Lists are in address order.
#[derive(Debug)]
pub(crate) struct Trace {
    pub symbols: Symbols,
    /// The address of each instruction's memory operand.
    pub addresses: Vec<Value>,
    /// The second addresses of string instructions.
    pub sources: Vec<(u32, Value)>,
    /// For the instructions that overwrite a register of their own operand.
    pub locators: Vec<(u32, Option<Locator>)>,
    pub calls: Vec<Call>,
    pub stores: Vec<Move>,
    /// Only those into general registers.
    pub loads: Vec<Move>,
    pub returns: Vec<(u32, SmallVec<[Value; 2]>)>,
    pub sightings: Vec<Sighting>,
}

impl Trace {
    pub fn new(code: &Code<'_>, types: &dyn TypeGraph) -> Result<Self, Reason> {
        let stepper = Stepper {
            code,
            symbols: Symbols::new(code.body.effects.len()),
            frame: StackFrame::new(code.registers),
            fresh: SmallVec::new(),
        };
        let empty = || std::iter::repeat_with(|| None).take(code.graph.blocks.len()).collect();
        let mut entry = State::new(followed_registers(code), |register| Symbol::on_entry(register).into());
        entry.set(
            code.registers.stack_pointer,
            Value { symbol: Symbol::FRAME, offset: code.registers.entry_stack },
        );
        let mut solver = Solver {
            stepper,
            entry,
            tops: empty(),
            bottoms: empty(),
            is_stale: vec![true; code.graph.blocks.len()],
        };
        solver.pass(false);
        if solver.stepper.frame.settle(code) {
            (solver.tops, solver.bottoms) = (empty(), empty());
            solver.is_stale.fill(true);
        }
        if (0..MOST_PASSES).all(|pass| solver.pass(pass >= OPTIMISTIC_PASSES)) {
            return Err(Reason::TooLarge);
        }
        code.check()?;
        let trace = solver.record(types);
        code.check().map(|()| trace)
    }

    /// The first value that an instruction loads, or else stores.
    pub fn moved_at(&self, at: u32) -> Option<Value> {
        let first = |moves: &[Move]| moves.get(moves.partition_point(|it| it.at < at)).copied();
        [&self.loads, &self.stores]
            .into_iter()
            .find_map(|moves| Some(first(moves).filter(|it| it.at == at)?.value))
    }

    pub fn call_at(&self, at: u32) -> Option<&Call> {
        self.calls.binary_search_by_key(&at, |call| call.at).ok().map(|index| &self.calls[index])
    }
}

/// The general registers, and the vector lanes up to the last that an effect reads.
fn followed_registers(code: &Code<'_>) -> Register {
    let read = code.body.effects.iter().filter_map(|effect| match *effect {
        Effect::Set(_, sum) => sum.base,
        Effect::Store(from, _) => Some(from),
        _ => None,
    });
    read.fold(code.registers.scratch(), Register::max) + 1
}

struct Solver<'a> {
    stepper: Stepper<'a>,
    entry: State,
    /// The state at the top and at the bottom of each block.
    tops: Vec<Option<State>>,
    bottoms: Vec<Option<State>>,
    is_stale: Vec<bool>,
}

impl Solver<'_> {
    /// Runs each stale block once. Returns whether there was any.
    fn pass(&mut self, keeps_merges: bool) -> bool {
        let Code { graph, effort, .. } = self.stepper.code;
        let mut has_run = false;
        for &block in &graph.order {
            if !std::mem::take(&mut self.is_stale[block as usize]) {
                continue;
            }
            has_run = true;
            let (node, mut top) = (&graph.blocks[block as usize], self.join(block, keeps_merges));
            top.fit_among(graph.blocks.len());
            if !effort.spend(node.operations.len() + node.predecessors.len() * top.size()) {
                return false;
            }
            if self.tops[block as usize].as_ref() == Some(&top) {
                continue;
            }
            let mut state = top.clone();
            self.tops[block as usize] = Some(top);
            for at in node.operations.clone() {
                self.stepper.step(at, &mut state, |_, _| {});
            }
            state.fit_among(graph.blocks.len());
            // What a loop hands back is judged against the top, so a new top needs a second look.
            self.is_stale[block as usize] = node
                .predecessors
                .iter()
                .any(|&from| graph.position[from as usize] >= graph.position[block as usize]);
            if self.bottoms[block as usize].as_ref() != Some(&state) {
                self.bottoms[block as usize] = Some(state);
                node.successors.iter().for_each(|&next| self.is_stale[next as usize] = true);
            }
        }
        has_run
    }

    fn join(&mut self, block: u32, keeps_merges: bool) -> State {
        let Code { graph, binary, body, registers, .. } = self.stepper.code;
        let node = &graph.blocks[block as usize];
        let (mut forward, mut backward) = (SmallVec::<[&State; 4]>::new(), SmallVec::<[&State; 4]>::new());
        forward.extend((block == graph.entry).then_some(&self.entry));
        for &from in &node.predecessors {
            let list = if graph.position[from as usize] < graph.position[block as usize] {
                &mut forward
            } else {
                &mut backward
            };
            list.extend(self.bottoms[from as usize].as_ref());
        }
        if forward.is_empty() {
            let mut state = State::new(self.entry.registers.len() as Register, |register| {
                self.stepper.symbols.merge(block, Holder::Register(register)).into()
            });
            let height = node
                .operations
                .clone()
                .next()
                .and_then(|first| binary.frame_height(body.operations[first as usize].address));
            if let Some(offset) = height
                .and_then(|height| i32::try_from(height).ok()?.checked_neg())
                .or(self.stepper.frame.stack_pointer)
            {
                state.set(registers.stack_pointer, Value { symbol: Symbol::FRAME, offset });
            }
            return state;
        }
        Join {
            block,
            stack_pointer: registers.stack_pointer,
            forward: &forward,
            backward: &backward,
            previous: self.tops[block as usize].as_ref(),
            keeps_merges,
        }
        .result(&mut self.stepper.symbols)
    }

    fn record_merges(&mut self, block: u32, top: &State) {
        let (graph, symbols) = (&self.stepper.code.graph, &mut self.stepper.symbols);
        let predecessors = &graph.blocks[block as usize].predecessors;
        if predecessors.len() + usize::from(block == graph.entry) < 2 {
            return;
        }
        let bottoms =
            predecessors.iter().filter_map(|&from| Some((self.bottoms[from as usize].as_ref()?, from)));
        let states = (block == graph.entry).then_some((&self.entry, block)).into_iter().chain(bottoms);
        for (place, value) in top.places() {
            if symbols.is_merge(value, block, place) {
                symbols.set_inputs(
                    value.symbol,
                    states
                        .clone()
                        .map(|(state, from)| (state.at(place), from))
                        .filter(|input| !input.0.is_dead()),
                );
            }
        }
    }

    /// Runs every block once more, in address order, and notes what it does.
    fn record(mut self, types: &dyn TypeGraph) -> Trace {
        let code = self.stepper.code;
        let mut watcher = Watcher::new(&self.stepper, types);
        let mut locators = Vec::new();
        let mut addresses = vec![Value::DEAD; code.body.operations.len()];
        let (mut sources, mut calls, mut stores, mut loads, mut returns) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (block, node) in (0..).zip(&code.graph.blocks) {
            let Some(mut state) = self.tops[block as usize].take() else { continue };
            self.record_merges(block, &state);
            let mut changed = RegisterSet::ALL;
            for at in node.operations.clone() {
                let operation = &code.body.operations[at as usize];
                watcher.before(&mut self.stepper, at, &state, changed);
                // An empty range at a label may belong to the code on either side of it.
                let is_plain =
                    at > node.operations.start || node.predecessors.iter().all(|&from| from + 1 == block);
                watcher.instants(&mut self.stepper, at, is_plain.then_some(&state));

                sources.extend(
                    operation.memory.and_then(|memory| memory.source).map(|source| (at, state.get(source))),
                );
                let destination = match operation.control {
                    Control::Call(destination) => Some(destination),
                    Control::Jump(destination) if node.successors.is_empty() => Some(destination),
                    Control::Branch(target) if code.callees.contains_key(&at) => {
                        Some(Destination::Direct(target))
                    }
                    Control::Return => {
                        returns.push((
                            at,
                            code.own.convention.results.iter().map(|&it| state.get(it)).collect(),
                        ));
                        None
                    }
                    _ => None,
                };
                let call = destination.map(|destination| {
                    let convention = code.convention_at(at);
                    let target =
                        if let Destination::Indirect(register) = destination { Some(register) } else { None };
                    let arguments =
                        convention.arguments.iter().map(|&register| state.get(register)).collect();
                    (
                        target,
                        Call {
                            at,
                            target: target.map(|register| state.get(register)),
                            convention,
                            arguments,
                        },
                    )
                });
                addresses[at as usize] = self.stepper.step(at, &mut state, |moved, is_store| {
                    if is_store { &mut stores } else { &mut loads }.push(moved)
                });
                if locator::is_lost(code, at) {
                    locators.push((
                        at,
                        locator::find(code, &self.stepper.symbols, at, addresses[at as usize], &state),
                    ));
                }
                if let Some((register, mut call)) = call {
                    // A target in memory is loaded by the instruction itself.
                    if operation.memory.is_some() {
                        call.target = register.map(|register| state.get(register));
                    }
                    calls.push(call);
                }
                // The stack pointer's bit stands for changes other than to general registers.
                changed = if destination.is_some() {
                    RegisterSet::ALL
                } else {
                    operation.writes | RegisterSet::of(&[code.registers.stack_pointer])
                };
            }
        }
        Trace {
            symbols: self.stepper.symbols,
            addresses,
            sources,
            locators,
            calls,
            stores,
            loads,
            returns,
            sightings: watcher.finish(),
        }
    }
}
