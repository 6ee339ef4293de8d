//! Whether two threads use some bytes of a line at the same time, or take them over from each other.
//!
//! A pool moves tasks between threads, so over a whole recording each thread uses every task's data.
//! What tells is where one thread is while the other uses the bytes.

use hashbrown::HashMap;

use super::ThreadId;

/// Bytes are not used together if they meet less than this share of the times that chance predicts.
const SELDOM: f64 = 0.3;
/// Fewer predicted meetings than this prove nothing by their absence.
const LEAST_EXPECTED: f64 = 8.0;
const MOST_KINDS: usize = 1024;

/// One bit for each byte of a line.
pub(crate) type Bytes = u128;

#[derive(Clone, Copy)]
struct Visit {
    thread: ThreadId,
    bytes: Bytes,
    /// Its number among the thread's samples.
    sample: u64,
}

/// A thread's samples so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub samples: u64,
    pub time: u64,
}

#[derive(Default)]
pub(super) struct Meetings {
    /// The latest visits of the last two threads, the later first.
    latest: [Option<Visit>; 2],
    visits: HashMap<(ThreadId, Bytes), u64>,
    /// Visits while the line's previous user was running: their bytes, that user, and its bytes just then.
    encounters: HashMap<(Bytes, ThreadId, Bytes), u64>,
}

impl Meetings {
    /// A thread counts as running if it has been sampled after `since`.
    pub fn see(&mut self, thread: ThreadId, bytes: Bytes, threads: &HashMap<ThreadId, Progress>, since: u64) {
        let other = self.latest.into_iter().flatten().find(|visit| visit.thread != thread);
        self.latest = [Some(Visit { thread, bytes, sample: threads[&thread].samples }), other];
        if self.visits.len().max(self.encounters.len()) >= MOST_KINDS {
            return;
        }
        *self.visits.entry((thread, bytes)).or_default() += 1;
        if let Some(other) = other.filter(|other| threads[&other.thread].time > since) {
            let is_still_here = threads[&other.thread].samples == other.sample;
            let key = (bytes, other.thread, if is_still_here { other.bytes } else { 0 });
            *self.encounters.entry(key).or_default() += 1;
        }
    }

    /// False if the samples show that no thread uses `one` while another uses `other`.
    pub fn may_coincide(&self, one: Bytes, other: Bytes, threads: &HashMap<ThreadId, Progress>) -> bool {
        let (mut expected, mut observed) = (0.0, 0.0);
        for (own, theirs) in [(one, other), (other, one)] {
            let mut shares: HashMap<ThreadId, f64> = HashMap::new();
            for (&(thread, _), &count) in self.visits.iter().filter(|(key, _)| key.1 & theirs != 0) {
                *shares.entry(thread).or_default() += count as f64 / threads[&thread].samples as f64;
            }
            for (&(_, partner, found), &count) in self.encounters.iter().filter(|(key, _)| key.0 & own != 0) {
                expected += count as f64 * shares.get(&partner).unwrap_or(&0.0);
                observed += if found & theirs != 0 { count as f64 } else { 0.0 };
            }
        }
        expected < 2.0 * LEAST_EXPECTED || observed >= SELDOM * expected
    }
}
