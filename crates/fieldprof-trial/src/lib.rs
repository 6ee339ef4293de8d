//! Tries a change in a copy of the project: builds it, tests it, compares what it prints, and times it
//! against the original. The project's own folder is only ever read. Nothing here prints.
//!
//! Nothing here is a stable interface.

mod copies;
mod lab;
mod memory;
mod meter;
#[allow(unsafe_code)]
mod mounts;
mod process;
mod timing;
mod transcript;

pub use lab::{Breakage, Change, Edit, FIRST_RUNS, Lab, Outcome, Plan, Step};
pub use memory::{MemoryVerdict, Peaks};
pub use meter::measure;
pub use timing::{Estimate, Verdict};
