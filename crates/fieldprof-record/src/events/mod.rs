//! From what the user typed, or nothing, to attributes that the kernel accepts.
//!
//! `syntax` parses, `resolve` encodes for a machine, `negotiate` asks the kernel, and `choose` picks the
//! best on offer, which gives a `plan`.

mod choose;
mod generic;
mod member;
mod negotiate;
mod plan;
mod resolve;
#[cfg(test)]
pub(crate) mod simulated;
mod support;
mod syntax;

pub(crate) use member::{Member, named_event, set_term};
pub(crate) use negotiate::{Failure, Planner, SHORTEST_TIMER};
pub(crate) use plan::{Plan, PlannedGroup};
pub(crate) use support::{Probe, Refusal};
pub use syntax::EventList;
