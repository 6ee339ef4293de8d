//! What to record.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::events::EventList;
use crate::host::CpuList;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// Samples for each second that a thread runs; `u64::MAX` for as many as the kernel allows.
    Frequency(u64),
    /// Events for each sample; nanoseconds for a timer.
    Period(u64),
}

/// What to record, and where to. The default takes the best events on offer, in user space.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The file to write; `-` is standard output.
    pub output: PathBuf,
    /// A program and its arguments. With another target it only sets how long to record.
    pub command: Vec<OsString>,
    /// Running processes, with all their threads and future children.
    pub processes: Vec<u32>,
    pub threads: Vec<u32>,
    /// Every process, and the kernel.
    pub system_wide: bool,
    /// Only these CPUs.
    pub cpus: Option<CpuList>,
    /// The kernel too, where it works for the target.
    pub kernel: bool,
    /// The events; if empty, the best on offer.
    pub events: EventList,
    /// The rate of events that have no `period` or `freq` term.
    pub rate: Option<Rate>,
    /// The least latency, in cycles, of the loads that are sampled by their latency.
    pub load_latency: Option<u16>,
    /// User call chains, by frame pointers.
    pub call_chains: bool,
    /// The command's allocations too.
    pub heap: bool,
    pub duration: Option<Duration>,
    /// Pages of each CPU's ring buffer, rounded up to a power of two.
    pub buffer_pages: Option<u32>,
}

impl Options {
    /// Whether the target is whole CPUs. As in perf, naming CPUs and no task asks for that.
    pub(crate) fn wants_cpus(&self) -> bool {
        self.system_wide || (self.cpus.is_some() && self.processes.is_empty() && self.threads.is_empty())
    }
}
