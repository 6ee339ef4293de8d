//! The figures of a row, and how they add up.

use serde::{Deserialize, Deserializer, Serialize};

use super::is_default;

/// Figures that add up across the rows of one event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Counts {
    pub samples: u64,
    pub period: u64,
    /// Samples charged to a read.
    #[serde(skip_serializing_if = "is_default")]
    pub loads: u64,
    /// Samples charged to a write or a read-modify-write.
    #[serde(skip_serializing_if = "is_default")]
    pub stores: u64,
    /// Samples taken on the instruction that caused them.
    #[serde(skip_serializing_if = "is_default")]
    pub exact: u64,
    /// Samples taken one instruction later.
    #[serde(skip_serializing_if = "is_default")]
    pub constant_skid: u64,
    /// Samples whose cause may as well be a neighbouring access.
    #[serde(skip_serializing_if = "is_default")]
    pub approximate: u64,
    /// What the hardware said of the accesses, if it said anything.
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Option<Box<Memory>>,
    /// How far each of [`Event::counters`](super::Event::counters) advanced. Missing ones are 0.
    #[serde(skip_serializing_if = "is_default")]
    pub counters: Vec<u64>,
}

impl Counts {
    /// Adds the figures of another row of the same event.
    pub fn add(&mut self, other: &Self) {
        grow(&mut self.samples, other.samples);
        grow(&mut self.period, other.period);
        grow(&mut self.loads, other.loads);
        grow(&mut self.stores, other.stores);
        grow(&mut self.exact, other.exact);
        grow(&mut self.constant_skid, other.constant_skid);
        grow(&mut self.approximate, other.approximate);
        if let Some(memory) = &other.memory {
            self.memory.get_or_insert_default().add(memory);
        }
        if self.counters.len() < other.counters.len() {
            self.counters.resize(other.counters.len(), 0);
        }
        self.counters.iter_mut().zip(&other.counters).for_each(|(sum, &value)| grow(sum, value));
    }

    /// Takes some samples out, with their share of every figure.
    pub(crate) fn take(&mut self, samples: u64) -> Self {
        let (mut part, all) = (self.clone(), self.samples.max(1));
        for (left, taken) in self.figures().zip(part.figures()) {
            *taken = (u128::from(*left) * u128::from(samples.min(all)) / u128::from(all)) as u64;
            *left -= *taken;
        }
        part
    }

    fn figures(&mut self) -> impl Iterator<Item = &mut u64> {
        let Self { samples, period, loads, stores, exact, constant_skid, approximate, memory, counters } =
            self;
        let own = [samples, period, loads, stores, exact, constant_skid, approximate];
        own.into_iter().chain(counters).chain(memory.iter_mut().flat_map(|memory| memory.figures()))
    }

    /// What "hottest first" sorts by.
    pub fn heat(&self) -> (u64, u64) {
        (self.period, self.samples)
    }

    /// The summed latency in cycles; 0 if the samples have none.
    pub fn latency(&self) -> u64 {
        self.memory.as_ref().map_or(0, |memory| memory.latency)
    }
}

/// What the hardware said of some accesses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// The summed latency in cycles.
    pub latency: u64,
    pub latency_samples: u64,
    /// Samples by where the data came from, in the order of [`Level::ALL`].
    #[serde(deserialize_with = "read_levels")]
    pub(crate) levels: [u64; Level::ALL.len()],
    /// Samples whose address missed the TLB.
    pub tlb_misses: u64,
    /// Samples whose line another core had modified (HITM).
    pub snoop_hitm: u64,
    /// Samples whose line came from a peer's cache.
    pub snoop_peer: u64,
    /// Samples whose line another core held unmodified.
    pub snoop_hits: u64,
    pub locked: u64,
}

/// A later release may store more levels, after these. Their samples count as [`Level::Other`].
fn read_levels<'de, D: Deserializer<'de>>(stored: D) -> Result<[u64; Level::ALL.len()], D::Error> {
    let mut levels = [0; Level::ALL.len()];
    for (place, samples) in Vec::<u64>::deserialize(stored)?.into_iter().enumerate() {
        grow(&mut levels[*Level::ALL.get(place).unwrap_or(&Level::Other) as usize], samples);
    }
    Ok(levels)
}

impl Memory {
    fn figures(&mut self) -> impl Iterator<Item = &mut u64> {
        let Self { latency, latency_samples, levels, tlb_misses, snoop_hitm, snoop_peer, snoop_hits, locked } =
            self;
        [latency, latency_samples, tlb_misses, snoop_hitm, snoop_peer, snoop_hits, locked]
            .into_iter()
            .chain(levels)
    }

    fn add(&mut self, other: &Self) {
        self.figures().zip(other.clone().figures()).for_each(|(sum, value)| grow(sum, *value));
    }

    pub fn mean_latency(&self) -> Option<f64> {
        (self.latency_samples > 0).then(|| self.latency as f64 / self.latency_samples as f64)
    }

    /// The samples whose data came from a level.
    pub fn samples_at(&self, level: Level) -> u64 {
        self.levels[level as usize]
    }

    /// The levels that have samples, nearest first.
    pub fn by_level(&self) -> impl Iterator<Item = (Level, u64)> {
        Level::ALL.iter().copied().zip(self.levels).filter(|&(_, samples)| samples > 0)
    }
}

/// Where an access found its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// The first-level cache, or one in front of it.
    L1,
    /// A line that was already on its way.
    FillBuffer,
    L2,
    /// The third-level cache or a later one.
    L3,
    Ram,
    RemoteCache,
    /// Another node's memory.
    RemoteRam,
    /// A device, or uncached, persistent or CXL memory.
    Other,
    /// Not where it was first sought; the sample does not say where. Stores are sampled so.
    Miss,
}

impl Level {
    /// Nearest first. A later release may have more.
    pub const ALL: &'static [Self] = &[
        Self::L1,
        Self::FillBuffer,
        Self::L2,
        Self::L3,
        Self::Ram,
        Self::RemoteCache,
        Self::RemoteRam,
        Self::Other,
        Self::Miss,
    ];

    /// For scripts: `remote_ram`.
    pub fn key(self) -> &'static str {
        ["l1", "fill_buffer", "l2", "l3", "ram", "remote_cache", "remote_ram", "other", "miss"][self as usize]
    }

    /// For readers: `remote RAM`.
    pub fn label(self) -> &'static str {
        ["L1", "LFB", "L2", "L3", "RAM", "remote cache", "remote RAM", "other", "miss"][self as usize]
    }
}

/// Figures come from files, so a sum stops at the largest number rather than wrapping.
pub(crate) fn grow(sum: &mut u64, by: u64) {
    *sum = sum.saturating_add(by);
}

#[cfg(test)]
mod tests {
    use serde::de::value::{Error, SeqDeserializer};

    #[test]
    fn stored_levels_may_be_fewer_or_more() {
        let read = |count: u64| super::read_levels(SeqDeserializer::<_, Error>::new(1..=count)).unwrap();
        assert_eq!(read(2), [1, 2, 0, 0, 0, 0, 0, 0, 0]);
        assert_eq!(read(10), [1, 2, 3, 4, 5, 6, 7, 18, 9]);
    }
}
