//! `perf inject --itrace` makes several samples of one operation, each under an event of its own.

use crate::abi::{pmu, sample as field};
use crate::event::{Event, Precision};
use crate::header::Header;
use crate::sample::Sample;

/// perf adds this to the id of the trace's event.
const FIRST_ID: u64 = 1_000_000_000;

/// Takes the samples of each operation for one.
#[derive(Default)]
pub(crate) struct Injected {
    /// For each event, whether perf has made it up.
    made_up: Vec<bool>,
    /// The event that the operations count for.
    pub event: usize,
    last: Option<(usize, Identity)>,
}

type Identity = (u64, Option<u64>, Option<u32>, i32);

impl Injected {
    pub fn of(header: &mut Header) -> Self {
        let is_made_up = |event: &Event| {
            event.attr.pmu == pmu::HARDWARE
                && event.attr.samples(field::DATA_SRC)
                && matches!(event.ids[..], [id] if id >= FIRST_ID)
        };
        let is_arm = header.arch.as_deref().is_none_or(|arch| matches!(arch, "aarch64" | "arm64"));
        let made_up: Vec<_> = header.events.iter().map(|event| is_arm && is_made_up(event)).collect();
        let Some(first) = made_up.iter().position(|&is_made_up| is_made_up) else { return Self::default() };
        let is_trace = |event: &Event| {
            event.ids.first().is_some_and(|id| [id.wrapping_add(FIRST_ID)] == *header.events[first].ids)
        };
        let event = header.events.iter().position(is_trace).unwrap_or(first);
        if event == first {
            header.events[first].name = "arm_spe".into();
        }
        Self { made_up, event, last: None }
    }

    #[inline]
    pub fn has(&self, event: usize) -> bool {
        self.made_up.get(event) == Some(&true)
    }

    /// The sample as that of its operation, unless that has been counted. One operation's samples follow
    /// each other, in the order of their events.
    pub fn first<'a>(&mut self, sample: &Sample<'a>, events: &'a [Event]) -> Option<Sample<'a>> {
        let own = (sample.event_index, (sample.ip, sample.time, sample.cpu, sample.tid));
        if self.last.replace(own).is_some_and(|last| last.0 < own.0 && last.1 == own.1) {
            return None;
        }
        let (event, data_source) =
            (&events[self.event], sample.data_source.filter(|it| it.operation().is_some()));
        Some(Sample {
            event_index: self.event,
            event,
            precision: Precision::Exact,
            exact_ip: true,
            period: event.attr.fixed_period(),
            data_source,
            // A branch has its target there.
            data_address: data_source.and(sample.data_address),
            ..*sample
        })
    }
}
