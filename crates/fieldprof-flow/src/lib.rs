//! Follows typed values through machine instructions to the members that they access.
//!
//! [`analyse`] takes one function of a [`Binary`] through four stages:
//!
//! 1. The binary's architecture lowers each instruction to a few neutral effects.
//! 2. `graph` links the blocks, through jump tables, cold parts and landing pads.
//! 3. `trace` finds which instructions handle the same value, by a dataflow to a fixpoint.
//! 4. `infer` gives those values types, and each access its member or a [`Reason`].
//!
//! The crate opens no file, and knows no architecture, no debug format and no samples.
//!
//! Only the names that this page and the examples show are stable. The rest is internal.

mod answer;
mod binary;
mod blame;
mod callee;
mod code;
mod dominators;
pub mod evidence;
mod facts;
mod graph;
mod guards;
mod infer;
mod known;
mod passes;
mod passing;
pub mod provenance;
mod sketch;
mod suspects;
mod trace;
mod types;
mod words;

pub use answer::*;
pub use binary::{Binary, FunctionCode, Sketch, Slot};
pub use blame::{Blame, Skid};
pub use callee::DirectCall;
pub use facts::Facts;
pub use fieldprof_isa::{Extension, Origin};
pub use infer::answer::members::member_of_global;
pub use known::containers::is_raw_storage;
pub use known::go::is_collector;
pub use known::kernel::{Kernel, KernelImage};
pub use known::routine::may_be_part_of_routine;
pub use passes::Passes;
pub use passing::pointer_parameters;
pub use sketch::references;

use self::code::Code;
use self::infer::answer::{arguments, results};
use self::trace::Trace;
use self::types::Types;

/// Finds what each instruction of a function accesses.
pub fn analyse(binary: &dyn Binary, subject: FunctionCode<'_>) -> Result<Analysis, Reason> {
    with_facts(binary, subject, |facts| facts.into_analysis())?
}

/// Lends a function's facts, which take far more memory than any answer that is read off them.
pub fn with_facts<T>(
    binary: &dyn Binary,
    subject: FunctionCode<'_>,
    ask: impl FnOnce(Facts<'_>) -> T,
) -> Result<T, Reason> {
    let code = Code::new(binary, subject)?;
    let types = Types::new(binary.types());
    let trace = Trace::new(&code, &types)?;
    let inference = infer::infer(&code, &trace, &types)?;
    Ok(ask(Facts::new(&inference)))
}

/// What a function takes, and what each of its calls and tail calls passes, by its own types.
pub fn interface(binary: &dyn Binary, subject: FunctionCode<'_>) -> Result<Interface, Reason> {
    let code = Code::new(binary, subject)?;
    let types = Types::new(binary.types());
    let trace = Trace::new(&code, &types)?;
    let inference = infer::infer_arguments(&code, &trace, &types)?;
    let calls = trace.calls.iter().map(|call| arguments::outgoing(&inference, call)).collect();
    code.check().map(|()| Interface { parameters: arguments::incoming(&inference), calls })
}

/// What a function does with the results of the calls that return to these addresses.
pub fn uses_of_results(
    binary: &dyn Binary,
    subject: FunctionCode<'_>,
    return_addresses: &[u64],
) -> Result<Vec<Option<Use>>, Reason> {
    let code = Code::new(binary, subject)?;
    let types = Types::new(binary.types());
    let trace = Trace::new(&code, &types)?;
    let made = |&address: &u64| {
        let call = trace.calls.iter().find(|call| code.body.operations[call.at as usize].end() == address)?;
        let is_aligned_allocation =
            code.callees.get(&call.at).is_some_and(|it| it.name == Some("posix_memalign"));
        Some((call, results::made_by(&trace, call, is_aligned_allocation)))
    };
    let made = Vec::from_iter(return_addresses.iter().map(made));
    let wanted = Vec::from_iter(made.iter().flatten().flat_map(|it| &it.1).map(|&symbol| symbol.into()));
    let inference = infer::infer_also(&code, &trace, &types, &wanted)?;
    let uses =
        made.into_iter().map(|it| it.map(|(call, made)| results::use_of(&inference, call, made))).collect();
    code.check().map(|()| uses)
}

/// For property tests that give the same result on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
