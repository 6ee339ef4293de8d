//! Sums the samples that have no stack, data address, data source or counters.
//!
//! They are so cheap to read that finding their tallies would be most of their cost. So they are
//! summed by run-time address first, on a thread of their own while the address spaces stay the same.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use fieldprof_perfdata::{CpuMode, Precision, Sample};
use hashbrown::DefaultHashBuilder;
use indexmap::IndexMap;

use super::{Fold, Key, Side, tally};
use crate::model::grow;

const BATCH: usize = 8192;
const BATCHES_AHEAD: usize = 2;
/// Generated code has no end of addresses, so the thread hands over its sums once it has this many.
const MOST_ORIGINS: usize = 1 << 16;

/// All that decides the tally of a plain sample.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Origin {
    ip: u64,
    pid: i32,
    event: u16,
    mode: CpuMode,
    precision: Precision,
}

impl Hash for Origin {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.ip);
        state.write_u64(u64::from(self.event) << 32 | u64::from(self.pid as u32));
    }
}

struct Waiting {
    origin: Origin,
    period: u64,
    latency: u64,
}

#[derive(Default)]
struct Sum {
    samples: u64,
    period: u64,
    latency: u64,
    latency_samples: u64,
}

type Sums = IndexMap<Origin, Sum, DefaultHashBuilder>;

fn add(sums: &mut Sums, batch: &[Waiting]) {
    for waiting in batch {
        let sum = sums.entry(waiting.origin).or_default();
        sum.samples += 1;
        sum.latency_samples += u64::from(waiting.latency > 0);
        grow(&mut sum.period, waiting.period);
        grow(&mut sum.latency, waiting.latency);
    }
}

/// The thread that sums full batches.
struct Adder {
    batches: SyncSender<Vec<Waiting>>,
    is_full: Arc<AtomicBool>,
    thread: JoinHandle<Sums>,
}

impl Adder {
    /// `None` if there is no thread to be had.
    fn start() -> Option<Self> {
        if rayon::current_num_threads() == 1 {
            return None;
        }
        let (batches, received) = sync_channel::<Vec<Waiting>>(BATCHES_AHEAD);
        let is_full = Arc::new(AtomicBool::new(false));
        let has_filled = is_full.clone();
        let work = move || {
            let mut sums = Sums::default();
            for batch in received {
                add(&mut sums, &batch);
                has_filled.store(sums.len() > MOST_ORIGINS, Ordering::Relaxed);
            }
            sums
        };
        Some(Self { batches, is_full, thread: std::thread::Builder::new().spawn(work).ok()? })
    }

    fn finish(self) -> Sums {
        drop(self.batches);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

#[derive(Default)]
pub(super) struct Plain {
    batch: Vec<Waiting>,
    adder: Option<Adder>,
    /// Of the batches that no thread has taken.
    sums: Sums,
}

impl Plain {
    fn add_batch(&mut self) {
        add(&mut self.sums, &self.batch);
        self.batch.clear();
    }
}

impl Fold<'_> {
    #[inline]
    pub(super) fn count_plain(&mut self, sample: &Sample, event: u16) {
        let Sample { ip, pid, mode, precision, period, .. } = *sample;
        let origin = Origin { ip, pid, event, mode, precision };
        self.plain.batch.push(Waiting { origin, period, latency: tally::latency(sample) });
        if self.plain.batch.len() == BATCH {
            self.hand_over_batch();
        }
    }

    #[cold]
    fn hand_over_batch(&mut self) {
        self.plain.adder = self.plain.adder.take().or_else(Adder::start);
        match self.plain.adder.as_ref().filter(|adder| !adder.is_full.load(Ordering::Relaxed)) {
            // It fails only if the thread has panicked, which `finish` passes on.
            Some(adder) => {
                drop(adder.batches.send(std::mem::replace(&mut self.plain.batch, Vec::with_capacity(BATCH))))
            }
            None if self.plain.adder.is_some() || self.plain.sums.len() > MOST_ORIGINS => self.settle(),
            None => self.plain.add_batch(),
        }
    }

    /// Brings every tally up to date. It must run before addresses change their meaning.
    pub fn settle(&mut self) {
        self.plain.add_batch();
        let handed_over = self.plain.adder.take().map(Adder::finish).unwrap_or_default();
        let most = handed_over.len() + self.plain.sums.len();
        self.sites.expect(most);
        self.tallies.reserve(most.saturating_sub(self.tallies.len()));
        for (Origin { ip, pid, event, mode, precision }, sum) in
            handed_over.into_iter().chain(std::mem::take(&mut self.plain.sums))
        {
            let (site, event) = (self.site(mode, pid, ip), event.into());
            let tally = self.tally_with(Key {
                site,
                event,
                callers: 0,
                datum: 0,
                context: 0,
                precision,
                side: Side::Unknown,
            });
            let counts = &mut self.tallies[tally].1;
            tally::add_samples(counts, sum.samples, sum.period, precision);
            tally::add_latency(counts, sum.latency_samples, sum.latency);
        }
    }
}
