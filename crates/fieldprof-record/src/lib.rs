//! Chooses perf events, opens them and drains their ring buffers into a perf.data.
//!
//! [`record`] does the whole job; [`Diagnosis`] says what it would do on this machine. The crate
//! knows nothing of types or instructions, and prints nothing.
//!
//! Only the names that this page and the examples show are stable. The rest is internal.

mod aarch64;
mod diagnosis;
mod error;
mod events;
mod host;
mod options;
mod session;
#[allow(unsafe_code)]
mod sys;
mod x86_64;

pub use diagnosis::{Capability, Diagnosis};
pub use error::Error;
pub use events::EventList;
pub use host::{CpuList, Host};
pub use options::{Options, Rate};
pub use session::{Earlier, Notice, Outcome, Stop, record};
