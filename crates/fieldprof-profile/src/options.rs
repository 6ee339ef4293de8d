//! What to put in a profile.

use std::ops::RangeInclusive;

use crate::{Build, is_function_named};

/// The parts of a profile that cost time, and that not every view needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Detail {
    /// Each type's layout.
    pub layouts: bool,
    /// Each row's source line.
    pub sources: bool,
    /// Each row's instruction as text.
    pub instructions: bool,
    /// What else tells rows apart.
    pub split: Split,
}

impl Detail {
    /// Layouts, source lines and instructions.
    pub fn all() -> Self {
        Self { layouts: true, sources: true, instructions: true, split: Split::default() }
    }

    /// Layouts alone.
    pub fn layouts() -> Self {
        Self { layouts: true, ..Self::default() }
    }
}

/// The parts of [`Context`](crate::Context) that tell rows apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Split {
    /// The thread's name.
    pub comm: bool,
    /// The process.
    pub pid: bool,
    /// The thread.
    pub tid: bool,
    /// The processor.
    pub cpu: bool,
    /// Cache level, snoop, TLB and lock.
    pub data_source: bool,
}

/// Which samples count. An empty list accepts everything.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Filter {
    /// Events, by name, with or without modifiers.
    pub events: Vec<String>,
    /// Binaries, by path or file name.
    pub binaries: Vec<String>,
    /// Functions, by name, with or without parameters.
    pub functions: Vec<String>,
    /// Threads, by name.
    pub comms: Vec<String>,
    /// Processes.
    pub pids: Vec<u32>,
    /// Threads.
    pub tids: Vec<u32>,
    /// Processors.
    pub cpus: Vec<RangeInclusive<u32>>,
    /// Times in nanoseconds, by the recording's clock.
    pub times: Vec<RangeInclusive<u64>>,
    /// Whether only exact samples count.
    pub exact_only: bool,
}

impl Filter {
    /// Whether an event counts. `cycles` names `cycles:u` and `cpu_core/cycles/` too.
    pub fn accepts_event(&self, name: &str) -> bool {
        allows(&self.events, |wanted| {
            name == wanted || name.split(['/', ':', ',']).any(|part| part == wanted)
        })
    }

    /// Whether the samples that are charged to a function of a binary count.
    pub fn accepts_code(&self, build: Option<&Build>, function: Option<&str>) -> bool {
        allows(&self.binaries, |wanted| {
            build.is_some_and(|build| build.path == *wanted || build.name() == wanted)
        }) && allows(&self.functions, |wanted| function.is_some_and(|name| is_function_named(name, wanted)))
    }

    /// Whether the samples of a thread on a processor count.
    pub fn accepts_thread(
        &self,
        comm: Option<&str>,
        pid: Option<u32>,
        tid: Option<u32>,
        cpu: Option<u32>,
    ) -> bool {
        allows(&self.comms, |wanted| comm == Some(wanted))
            && allows(&self.pids, |&wanted| pid == Some(wanted))
            && allows(&self.tids, |&wanted| tid == Some(wanted))
            && allows(&self.cpus, |wanted| cpu.is_some_and(|cpu| wanted.contains(&cpu)))
    }

    pub(crate) fn accepts_time(&self, time: Option<u64>) -> bool {
        allows(&self.times, |wanted| time.is_some_and(|time| wanted.contains(&time)))
    }
}

fn allows<T>(wanted: &[T], matches: impl Fn(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(matches)
}
