//! The samples of some rows, summed for each event.

use std::collections::BTreeMap;

use fieldprof_profile::{Counts, Event, Row};

#[derive(Clone, Default)]
pub struct Heat(BTreeMap<usize, Counts>);

impl Heat {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let mut heat = Self::default();
        rows.into_iter().for_each(|row| heat.add_row(row));
        heat
    }

    pub fn by<'a, K: Ord>(
        rows: impl IntoIterator<Item = &'a Row>,
        key: impl Fn(&'a Row) -> K,
    ) -> BTreeMap<K, Self> {
        let mut parts = BTreeMap::<K, Self>::new();
        rows.into_iter().for_each(|row| parts.entry(key(row)).or_default().add_row(row));
        parts
    }

    fn add_row(&mut self, row: &Row) {
        self.0.entry(row.event).or_default().add(&row.counts);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn events(&self) -> impl ExactSizeIterator<Item = usize> {
        self.0.keys().copied()
    }

    /// `None` if the event has no samples here.
    pub fn get(&self, event: usize) -> Option<&Counts> {
        self.0.get(&event).filter(|counts| counts.samples > 0)
    }

    pub fn counts(&self, event: usize) -> Counts {
        self.get(event).cloned().unwrap_or_default()
    }

    /// The greatest share that it has of any event.
    pub fn percent(&self, events: &[Event]) -> f64 {
        self.0.iter().map(|(&event, sum)| events[event].percent(sum)).fold(0.0, f64::max)
    }
}

/// A part's percentage of a whole, by period if they have one.
pub fn share(part: &Counts, whole: &Counts) -> f64 {
    match whole.period {
        0 => 100.0 * part.samples as f64 / whole.samples.max(1) as f64,
        period => 100.0 * part.period as f64 / period as f64,
    }
}

/// In cycles; `None` if the samples have no latency.
pub fn mean_latency(counts: &Counts) -> Option<u64> {
    Some(counts.memory.as_ref()?.mean_latency()?.round() as u64)
}

/// How far each of an event's other counters advanced.
pub fn counters(event: &Event, counts: &Counts) -> impl Iterator<Item = u64> {
    counts.counters.iter().copied().chain(std::iter::repeat(0)).take(event.counters.len())
}
