//! Turns the running totals that samples carry into what each counter gained since the last sample.

use hashbrown::HashMap;

use crate::abi::{flag, pmu};
use crate::bytes::Words;
use crate::header::Header;
use crate::sample::Sample;

/// What one counter gained since the previous sample of its group on the same CPU or thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    /// The counter's position in [`Header::events`](crate::Header::events).
    pub event_index: usize,
    /// The gain, scaled up by the share of the time that the group was not on the PMU.
    pub delta: u64,
    /// The gain as counted.
    pub raw_delta: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading<'a> {
    /// Outside a group, the value stands apart from its id.
    single: Option<u64>,
    words: Words<'a>,
    stride: usize,
    has_ids: bool,
    /// Nanoseconds enabled and running.
    times: (u64, u64),
}

impl<'a> Reading<'a> {
    pub fn group(words: Words<'a>, stride: usize, has_ids: bool, times: (u64, u64)) -> Self {
        Self { single: None, words, stride, has_ids, times }
    }

    pub fn single(value: u64, rest: Words<'a>, has_ids: bool, times: (u64, u64)) -> Self {
        Self { single: Some(value), words: rest, stride: 1, has_ids, times }
    }

    pub fn group_size(&self) -> Option<usize> {
        self.single.is_none().then(|| self.words.len() / self.stride)
    }

    /// Each counter's id and total. Without ids there is no telling whose totals they are.
    pub fn totals(self) -> impl Iterator<Item = (u64, u64)> {
        let count = if self.has_ids { self.group_size().unwrap_or(1) } else { 0 };
        (0..count).filter_map(move |member| match self.single {
            Some(value) => Some((self.words.get(0)?, value)),
            None => Some((self.words.get(member * self.stride + 1)?, self.words.get(member * self.stride)?)),
        })
    }
}

#[derive(Clone, Copy, Default)]
struct Total {
    value: u64,
    enabled: u64,
    running: u64,
}

/// The time between two samples of one counter.
#[derive(Clone, Copy)]
struct Interval {
    id: u64,
    enabled: u64,
    running: u64,
}

#[derive(Default)]
pub(crate) struct Totals {
    /// By counter id, and by thread if that is inherited: threads then share an id but count apart.
    last: HashMap<(u64, Option<i32>), Total>,
    /// By counter id, the thread of its samples; `None` once it has had two.
    only_threads: HashMap<u64, Option<i32>>,
    /// By sampling event and thread.
    last_intervals: HashMap<(usize, i32), Interval>,
    deltas: Vec<Counter>,
}

impl Totals {
    pub fn advance(
        &mut self,
        sample: &Sample,
        reading: Reading,
        header: &Header,
        events: &HashMap<u64, usize>,
    ) -> &[Counter] {
        let thread = sample.event.attr.has(flag::INHERIT).then_some(sample.tid);
        let mut interval = None;
        self.deltas.clear();
        for (id, value) in reading.totals() {
            let Some(&event_index) = events.get(&id) else { continue };
            let now = Total { value, enabled: reading.times.0, running: reading.times.1 };
            // A total that went down belongs to a new thread with a reused number.
            let before =
                self.last.insert((id, thread), now).filter(|old| old.value <= value).unwrap_or_default();
            let enabled = now.enabled.saturating_sub(before.enabled);
            interval.get_or_insert(Interval {
                id,
                enabled,
                running: now.running.saturating_sub(before.running),
            });
            let raw_delta = value - before.value;
            self.deltas.push(Counter { event_index, delta: raw_delta, raw_delta });
        }
        // Software events never wait for a PMU.
        let needs_pmu = |counter: &Counter| header.events[counter.event_index].attr.pmu != pmu::SOFTWARE;
        if let Some(interval) = interval.filter(|_| self.deltas.iter().any(needs_pmu)) {
            let Interval { enabled, running, .. } =
                self.without_migration(interval, sample, thread.is_some());
            self.deltas
                .iter_mut()
                .for_each(|counter| counter.delta = scale(counter.raw_delta, enabled, running));
        }
        &self.deltas
    }

    /// A task's counter for one CPU stays enabled while the task runs on another, which looks like
    /// multiplexing. So the first sample after a move is scaled as the one before it was.
    fn without_migration(&mut self, interval: Interval, sample: &Sample, is_inherited: bool) -> Interval {
        let only_thread = self.only_threads.entry(interval.id).or_insert(Some(sample.tid));
        *only_thread = only_thread.filter(|&tid| tid == sample.tid);
        // Every CPU's idle task has the number 0.
        let follows_task = (is_inherited || only_thread.is_some()) && sample.tid > 0;
        let last = self.last_intervals.entry((sample.event_index, sample.tid)).or_insert(interval);
        *last = if follows_task && last.id != interval.id {
            Interval { id: interval.id, ..*last }
        } else {
            interval
        };
        *last
    }
}

fn scale(count: u64, enabled: u64, running: u64) -> u64 {
    if running == 0 || running >= enabled {
        return count;
    }
    (u128::from(count) * u128::from(enabled) / u128::from(running)).try_into().unwrap_or(u64::MAX)
}
