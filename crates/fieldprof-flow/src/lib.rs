//! Follows typed values through machine instructions to the members that they access.
//!
//! [`analyse`] takes one function of a [`Binary`] through four stages:
//!
//! 1. The architecture lowers each instruction to a few architecture-neutral effects.
//! 2. `graph` links the blocks, through jump tables, cold parts and landing pads.
//! 3. `trace` finds which instructions handle the same value, by a dataflow to a fixpoint.
//! 4. `infer` gives those values types, and each access its member or a [`Reason`].
//!
//! The crate opens no file and knows neither DWARF nor perf.data.

mod answer;
mod binary;
mod blame;
mod callee;
mod dominators;
mod graph;
mod infer;
mod known;
mod passing;
mod reason;
mod recent_types;
mod sketch;
mod trace;

pub use answer::*;
pub use binary::{Binary, Sketch, Slot, Subject};
pub use callee::DirectCall;
pub use fieldprof_isa::Origin;
pub use infer::member_of_global;
pub use known::kernel::{Kernel, KernelImage};
pub use known::routine::may_be_part_of_routine;
pub use passing::pointer_parameters;
pub use sketch::references;

use fieldprof_isa::{Body, Convention, Effort, Operation, Registers};
use fieldprof_types::TypeGraph;

use self::callee::{Callee, Callees};
use self::graph::Graph;
use self::infer::Inference;
use self::recent_types::RecentTypes;
use self::trace::Trace;

/// A function, decoded and linked.
struct Code<'a> {
    binary: &'a dyn Binary,
    types: Box<dyn TypeGraph + 'a>,
    subject: Subject<'a>,
    registers: &'static Registers,
    /// The function as its callers see it.
    own: Callee<'a>,
    body: Body,
    callees: Callees<'a>,
    graph: Graph,
    effort: Effort,
}

impl<'a> Code<'a> {
    fn new(binary: &'a dyn Binary, subject: Subject<'a>) -> Result<Self, Reason> {
        let mut body = binary.architecture().decode(binary, subject.ranges).ok_or(Reason::TooLarge)?;
        let (effort, entry) = (body.effort.clone(), subject.entry);
        let callees = callee::resolve_calls(binary, &mut body, subject.entry);
        let graph = Graph::new(binary, &subject, &body, &callees, &effort).ok_or(Reason::Undecodable)?;
        let name = binary.symbol_at(entry).filter(|symbol| symbol.1.start == entry).map(|symbol| symbol.0);
        Self {
            registers: binary.architecture().registers(),
            own: Callee::describe(binary, Some(entry), name, entry),
            binary,
            types: Box::new(RecentTypes::new(binary.types())),
            subject,
            body,
            callees,
            graph,
            effort,
        }
        .checked()
    }

    fn checked(self) -> Result<Self, Reason> {
        self.check().map(|()| self)
    }

    /// Fails if a stage may have stopped early, which leaves its results wrong.
    fn check(&self) -> Result<(), Reason> {
        if self.effort.is_spent() { Err(Reason::TooLarge) } else { Ok(()) }
    }

    /// That of the function which an instruction calls; if that is not known, this function's own.
    fn convention_at(&self, at: u32) -> &'static Convention {
        self.callees.get(&at).map_or(self.own.convention, |callee| callee.convention)
    }
}

/// Finds what each instruction of a function accesses.
pub fn analyse(binary: &dyn Binary, subject: Subject<'_>) -> Result<Analysis, Reason> {
    let code = Code::new(binary, subject)?;
    let trace = Trace::new(&code)?;
    let inference = Inference::new(&code, &trace);
    let instruction = |operation: &Operation| Instruction {
        address: operation.address,
        length: operation.length,
        traits: operation.traits,
        writes: operation.writes,
    };
    let suspects = subject.samples.map(|samples| blame::suspected_operations(&code, samples));
    let is_whole = suspects.is_none();
    let analysis = Analysis {
        entry: subject.entry,
        instructions: code.body.operations.iter().map(instruction).collect(),
        blocks: code.graph.describe(&code.body),
        accesses: inference.accesses(|at| suspects.as_ref().is_none_or(|suspects| suspects[at as usize])),
        routine_calls: if is_whole { inference.routine_calls() } else { Vec::new() },
        tail_routine: is_whole.then(|| inference.tail_routine()).flatten(),
    };
    code.check().map(|()| analysis)
}

/// What each call and tail call of a function passes, by the caller's own types.
pub fn outgoing(binary: &dyn Binary, subject: Subject<'_>) -> Result<Vec<Outgoing>, Reason> {
    let code = Code::new(binary, subject)?;
    let calls = Inference::outgoing(&code, &Trace::new(&code)?);
    code.check().map(|()| calls)
}

/// The evidence for the access at an address, from its start; or where the trail ends.
pub fn explain(binary: &dyn Binary, subject: Subject<'_>, address: u64) -> Result<Vec<Step>, Reason> {
    let code = Code::new(binary, subject)?;
    let at = code.body.index_of(address).ok_or(Reason::Undecodable)?;
    let trace = Trace::new(&code)?;
    let steps = Inference::new(&code, &trace).explain(at);
    code.check().map(|()| steps)
}

/// For property tests that give the same result on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
