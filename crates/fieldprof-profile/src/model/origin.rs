//! Which samples a profile holds, so that none is merged in twice.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::Filter;

/// The samples of one recording that passed some filters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// A hash of the recording's samples and host name.
    pub recording: u64,
    /// Each has been applied.
    pub filters: Vec<Filter>,
}

impl Origin {
    pub fn whole(recording: u64) -> Self {
        Self { recording, filters: Vec::new() }
    }

    pub(crate) fn narrow(&mut self, filter: &Filter) {
        self.filters.extend(Some(filter.clone()).filter(|filter| *filter != Filter::default()));
    }

    /// Whether it surely has every sample of the other.
    pub fn includes(&self, other: &Self) -> bool {
        self.recording == other.recording && self.filters.iter().all(|filter| other.filters.contains(filter))
    }

    /// Whether the two may have a sample in common.
    pub fn may_overlap(&self, other: &Self) -> bool {
        self.recording == other.recording
            && !self.filters.iter().any(|own| other.filters.iter().any(|other| excludes(own, other)))
    }
}

fn excludes(one: &Filter, other: &Filter) -> bool {
    fn apart<T>(one: &[T], other: &[T], meet: impl Fn(&T, &T) -> bool) -> bool {
        !one.is_empty() && !other.is_empty() && !one.iter().any(|a| other.iter().any(|b| meet(a, b)))
    }
    fn intersect<T: Ord>(a: &RangeInclusive<T>, b: &RangeInclusive<T>) -> bool {
        a.start() <= b.end() && b.start() <= a.end()
    }
    // A short name stands for the longer ones that hold it.
    let may_name_same = |a: &String, b: &String| a.contains(&**b) || b.contains(&**a);
    apart(&one.events, &other.events, may_name_same)
        || apart(&one.binaries, &other.binaries, may_name_same)
        || apart(&one.functions, &other.functions, may_name_same)
        || apart(&one.comms, &other.comms, PartialEq::eq)
        || apart(&one.pids, &other.pids, PartialEq::eq)
        || apart(&one.tids, &other.tids, PartialEq::eq)
        || apart(&one.cpus, &other.cpus, intersect)
        // Slices of time that merely touch are meant to be apart.
        || apart(&one.times, &other.times, |a, b| a.start() < b.end() && b.start() < a.end())
}
