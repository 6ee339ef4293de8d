//! Sums the samples that have no stack, data address, data source or counters.
//!
//! They are so cheap to read that cache misses are most of their cost. So each is summed in one
//! small table, without a visit to its site and tally, and in batches, so that the misses overlap.

use fieldprof_perfdata::{CpuMode, Precision, Sample};
use hashbrown::HashMap;

use super::{Fold, Key, Side, tally};
use crate::model::grow;

const BATCH: usize = 256;
/// The table is emptied when it has this many origins, and so outgrows a core's caches.
const MOST_ORIGINS: usize = 28_000;

/// All that decides the tally of a plain sample.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Origin {
    ip: u64,
    generation: u64,
    pid: i32,
    event: u32,
    mode: CpuMode,
    precision: Precision,
}

impl std::hash::Hash for Origin {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.ip);
        state.write_u64(self.generation << 46 ^ u64::from(self.event) << 32 ^ u64::from(self.pid as u32));
    }
}

struct Waiting {
    origin: Origin,
    period: u64,
    latency: u64,
}

#[derive(Default)]
struct Sums {
    tally: usize,
    samples: u64,
    period: u64,
    latency: u64,
    latency_samples: u64,
}

#[derive(Default)]
pub(super) struct Plain {
    batch: Vec<Waiting>,
    sums: HashMap<Origin, Sums>,
}

impl Fold<'_> {
    #[inline]
    pub(super) fn count_plain(&mut self, sample: &Sample) {
        let Sample { ip, pid, mode, precision, period, .. } = *sample;
        let (generation, event) = (self.machine.generation, sample.event_index as u32);
        let origin = Origin { ip, generation, pid, event, mode, precision };
        self.plain.batch.push(Waiting { origin, period, latency: tally::latency(sample) });
        if self.plain.batch.len() == BATCH {
            self.sum_batch();
        }
    }

    /// Must run before the machine changes, while the batch's addresses still mean the same.
    pub(super) fn sum_batch(&mut self) {
        if self.plain.batch.is_empty() {
            return;
        }
        let Plain { mut batch, mut sums } = std::mem::take(&mut self.plain);
        for Waiting { origin, period, latency } in batch.drain(..) {
            let sums = match sums.get_mut(&origin) {
                Some(known) => known,
                None => {
                    sums.entry(origin).or_insert(Sums { tally: self.plain_tally(origin), ..Sums::default() })
                }
            };
            sums.samples += 1;
            sums.latency_samples += u64::from(latency > 0);
            grow(&mut sums.period, period);
            grow(&mut sums.latency, latency);
        }
        self.plain = Plain { batch, sums };
        if self.plain.sums.len() > MOST_ORIGINS {
            self.move_sums_to_tallies();
        }
    }

    /// Brings every tally up to date.
    pub fn settle(&mut self) {
        self.sum_batch();
        self.move_sums_to_tallies();
    }

    #[cold]
    fn plain_tally(&mut self, Origin { ip, pid, event, mode, precision, .. }: Origin) -> usize {
        let site = self.site(mode, pid, ip);
        self.tally_with(Key { site, event, callers: 0, datum: 0, context: 0, precision, side: Side::Unknown })
    }

    fn move_sums_to_tallies(&mut self) {
        for (origin, sums) in self.plain.sums.drain() {
            let counts = &mut self.tallies[sums.tally].1;
            tally::add_samples(counts, sums.samples, sums.period, origin.precision);
            tally::add_latency(counts, sums.latency_samples, sums.latency);
        }
    }
}
