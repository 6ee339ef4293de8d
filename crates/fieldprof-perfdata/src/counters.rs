//! Turns the running totals that samples carry into what each counter gained since the last sample.

use hashbrown::HashMap;

use crate::bytes::Words;

/// What one counter gained since the previous sample of its group on the same CPU or thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counter {
    /// The counter's position in [`Header::events`](crate::Header::events).
    pub event_index: usize,
    /// The gain, scaled up by the share of the time that the group was not on the PMU.
    pub delta: u64,
    /// The gain as counted.
    pub raw_delta: u64,
}

/// The totals in one sample.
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
    fn totals(self) -> impl Iterator<Item = (u64, u64)> {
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

/// The last totals seen, by counter id and thread.
#[derive(Default)]
pub(crate) struct Totals {
    last: HashMap<(u64, Option<i32>), Total>,
    deltas: Vec<Counter>,
}

impl Totals {
    /// `thread` is given for inherited events, whose threads share an id but count apart.
    pub fn advance(
        &mut self,
        reading: Reading,
        thread: Option<i32>,
        events: &HashMap<u64, usize>,
        is_software: impl Fn(usize) -> bool,
    ) -> &[Counter] {
        self.deltas.clear();
        for (id, value) in reading.totals() {
            let Some(&event_index) = events.get(&id) else { continue };
            let now = Total { value, enabled: reading.times.0, running: reading.times.1 };
            // A total that went down belongs to a new thread with a reused number.
            let before =
                self.last.insert((id, thread), now).filter(|old| old.value <= value).unwrap_or_default();
            let raw_delta = value - before.value;
            let enabled = now.enabled.saturating_sub(before.enabled);
            let running = now.running.saturating_sub(before.running);
            self.deltas.push(Counter { event_index, delta: scale(raw_delta, enabled, running), raw_delta });
        }
        // Software events never wait for a PMU. Their times differ because an inherited counter for
        // one CPU stays enabled while the task runs on another.
        if thread.is_some() && self.deltas.iter().all(|counter| is_software(counter.event_index)) {
            self.deltas.iter_mut().for_each(|counter| counter.delta = counter.raw_delta);
        }
        &self.deltas
    }
}

fn scale(count: u64, enabled: u64, running: u64) -> u64 {
    if running == 0 || running >= enabled {
        return count;
    }
    (u128::from(count) * u128::from(enabled) / u128::from(running)).try_into().unwrap_or(u64::MAX)
}
