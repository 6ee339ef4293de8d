//! Turns samples into hot struct members.
//!
//! A [`Profiler`] folds a recording's samples by instruction as they stream by, so memory does not
//! grow with their number, and then analyses the sampled functions. The [`Profile`] that it
//! makes is plain data that needs no binary: every view renders one. Nothing here prints.
//!
//! ```no_run
//! use fieldprof_image::LocatorOptions;
//! use fieldprof_perfdata::Reader;
//! use fieldprof_profile::Profiler;
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let profile = Profiler::new(LocatorOptions::from_env()).run(Reader::open("perf.data")?)?.profile;
//! for group in profile.group(|row| row.hit().map(|hit| (hit.ty, &hit.member.field))) {
//!     let (ty, field) = group.key;
//!     println!("{} {} {field}", group.counts.samples, profile.types[ty].name);
//! }
//! # Ok(()) }
//! ```
//!
//! Only the names that this page and the examples show are stable. The rest is internal.

mod binaries;
mod cause;
mod charge;
mod fold;
mod heap;
mod model;
mod names;
mod observe;
mod owner;
mod profiler;
mod rows;
mod untyped;
mod warnings;
mod words;

pub use fold::Actor;
pub use model::*;
pub use names::{is_function_named, without_parameters};
pub use observe::{Charged, Observed, Resolved};
pub use profiler::{Detail, Profiled, Profiler, Stage};
pub use rows::source_at;
pub use words::bytes;
