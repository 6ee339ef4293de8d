//! Sums plain samples in one cache line each, so that they need not visit their site and tally.

use fieldprof_perfdata::{CpuMode, Precision, Sample};

use super::sites::slot_of;
use super::{Fold, tally};
use crate::model::grow;

const BITS: u32 = 15;

/// All that decides the tally of a sample with no stack, data address, data source or counters.
#[derive(Clone, Copy, PartialEq)]
struct Origin {
    ip: u64,
    generation: u64,
    pid: i32,
    event: u32,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Pending {
    origin: Origin,
    mode: CpuMode,
    precision: Precision,
    tally: u32,
    /// 0 while the slot is free.
    samples: u64,
    period: u64,
    latency: u64,
    latency_samples: u64,
}

const _: () = assert!(size_of::<Pending>() == 64);

impl Pending {
    const FREE: Self = Self {
        origin: Origin { ip: 0, generation: 0, pid: 0, event: 0 },
        mode: CpuMode::Unknown,
        precision: Precision::Exact,
        tally: 0,
        samples: 0,
        period: 0,
        latency: 0,
        latency_samples: 0,
    };

    pub fn table() -> Box<[Self]> {
        vec![Self::FREE; 1 << BITS].into()
    }
}

impl Fold<'_> {
    #[inline]
    pub(super) fn count_plain(&mut self, sample: &Sample) -> usize {
        let Sample { ip, pid, mode, precision, .. } = *sample;
        let origin =
            Origin { ip, generation: self.machine.generation, pid, event: sample.event_index as u32 };
        let slot = slot_of(ip ^ u64::from(origin.event) << 24, pid, BITS);
        let old = &self.pending[slot];
        if old.origin != origin || old.mode != mode || old.precision != precision || old.samples == 0 {
            self.settle(slot);
            let tally = self.tally_of(sample) as u32;
            self.pending[slot] = Pending { origin, mode, precision, tally, ..Pending::FREE };
        }
        let (pending, latency) = (&mut self.pending[slot], tally::latency(sample));
        pending.samples += 1;
        pending.latency_samples += u64::from(latency > 0);
        grow(&mut pending.period, sample.period);
        grow(&mut pending.latency, latency);
        pending.tally as usize
    }

    /// Brings every tally up to date.
    pub fn settle_all(&mut self) {
        (0..self.pending.len()).for_each(|slot| self.settle(slot));
    }

    fn settle(&mut self, slot: usize) {
        let pending = std::mem::replace(&mut self.pending[slot], Pending::FREE);
        if pending.samples > 0 {
            let counts = &mut self.tallies[pending.tally as usize].1;
            tally::add_samples(counts, pending.samples, pending.period, pending.precision);
            tally::add_latency(counts, pending.latency_samples, pending.latency);
        }
    }
}
