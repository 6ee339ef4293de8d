//! From what the user typed, or nothing, to attributes that the kernel accepts.
//!
//! `syntax` parses, `resolve` encodes for a machine, `negotiate` asks the kernel, and `plan` picks the
//! best on offer. Only `x86` knows the events of particular processors.

mod generic;
mod negotiate;
mod plan;
mod resolve;
mod support;
mod syntax;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;
pub(crate) mod x86;

pub(crate) use negotiate::{Failure, SHORTEST_TIMER};
pub(crate) use plan::{Plan, PlannedGroup, Planner};
pub(crate) use support::{Probe, Refusal};
pub use syntax::EventList;
pub(crate) use x86 as arch;
