//! Turns the running totals that samples carry into what each counter gained since the last sample.
//!
//! Gains are never scaled by time enabled over time running. A group is scheduled as a whole, so a gain
//! covers the same running time as its sample's period, which is not scaled either. Nor does that
//! ratio measure multiplexing: a task's counter for one CPU stays enabled while it runs on another.

use hashbrown::HashMap;

use crate::bytes::Words;

/// What one counter gained since the previous sample of its group on the same CPU or thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counter {
    /// The counter's position in [`Header::events`](crate::Header::events).
    pub event_index: usize,
    /// The gain as counted, while the group was on the PMU.
    pub delta: u64,
}

/// The totals in one sample.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading<'a> {
    /// Outside a group, the value stands apart from its id.
    single: Option<u64>,
    words: Words<'a>,
    stride: usize,
    has_ids: bool,
}

impl<'a> Reading<'a> {
    pub fn group(words: Words<'a>, stride: usize, has_ids: bool) -> Self {
        Self { single: None, words, stride, has_ids }
    }

    pub fn single(value: u64, rest: Words<'a>, has_ids: bool) -> Self {
        Self { single: Some(value), words: rest, stride: 1, has_ids }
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

/// The last totals seen, by counter id and thread.
#[derive(Default)]
pub(crate) struct Totals {
    last: HashMap<(u64, Option<i32>), u64>,
    deltas: Vec<Counter>,
}

impl Totals {
    /// `thread` is given for inherited events, whose threads share an id but count apart.
    pub fn advance(
        &mut self,
        reading: Reading,
        thread: Option<i32>,
        events: &HashMap<u64, usize>,
    ) -> &[Counter] {
        self.deltas.clear();
        for (id, value) in reading.totals() {
            let Some(&event_index) = events.get(&id) else { continue };
            // A total that went down belongs to a new thread with a reused number.
            let before = self.last.insert((id, thread), value).filter(|&old| old <= value).unwrap_or(0);
            self.deltas.push(Counter { event_index, delta: value - before });
        }
        &self.deltas
    }
}
