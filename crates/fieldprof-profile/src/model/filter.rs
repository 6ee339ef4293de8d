//! Which samples count, and what tells them apart.

use std::ops::RangeInclusive;

use super::Build;
use crate::names::is_function_named;

/// The parts of [`Context`](crate::Context) that tell rows apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Split {
    pub comm: bool,
    pub pid: bool,
    pub tid: bool,
    pub cpu: bool,
    /// Cache level, snoop, TLB and lock.
    pub data_source: bool,
}

/// Which samples count. An empty list accepts everything.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Events, by name, with or without modifiers.
    pub events: Vec<String>,
    /// Binaries, by path or file name.
    pub binaries: Vec<String>,
    /// Functions, by name, with or without parameters.
    pub functions: Vec<String>,
    pub comms: Vec<String>,
    pub pids: Vec<u32>,
    pub tids: Vec<u32>,
    pub cpus: Vec<RangeInclusive<u32>>,
    /// Times in nanoseconds, by the recording's clock.
    pub times: Vec<RangeInclusive<u64>>,
    pub exact_only: bool,
}

impl Filter {
    /// Whether an event counts. `cycles` names `cycles:u` and `cpu_core/cycles/` too.
    pub fn accepts_event(&self, name: &str) -> bool {
        allows(&self.events, |wanted| {
            name == wanted || name.split(['/', ':', ',']).any(|part| part == wanted)
        })
    }

    /// Whether the samples that are charged to code of a binary count. Shared code has several names.
    pub(crate) fn accepts_code<'n>(
        &self,
        build: Option<&Build>,
        names: impl Iterator<Item = &'n str> + Clone,
    ) -> bool {
        allows(&self.binaries, |wanted| {
            build.is_some_and(|build| build.path == *wanted || build.name() == wanted)
        }) && allows(&self.functions, |wanted| names.clone().any(|name| is_function_named(name, wanted)))
    }

    /// Whether the samples of a thread on a processor count.
    pub(crate) fn accepts_thread(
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

    pub(crate) fn accepts_process(&self, name: &str, pid: u32) -> bool {
        allows(&self.comms, |wanted| name == wanted) && allows(&self.pids, |&wanted| pid == wanted)
    }

    pub(crate) fn goes_by_code(&self) -> bool {
        !self.binaries.is_empty() || !self.functions.is_empty()
    }

    pub(crate) fn accepts_time(&self, time: Option<u64>) -> bool {
        allows(&self.times, |wanted| time.is_some_and(|time| wanted.contains(&time)))
    }
}

fn allows<T>(wanted: &[T], matches: impl Fn(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(matches)
}
