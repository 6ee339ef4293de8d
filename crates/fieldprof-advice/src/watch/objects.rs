//! What sampled addresses say of a type's objects.

use std::f64::consts::TAU;

use fieldprof_profile::CacheLine;
use hashbrown::HashMap;

use super::spot::{Spot, ThreadId};
use crate::lines::Starts;

/// Objects are told apart up to this many.
const FEW: usize = 64;
/// Fewer addresses than this show nothing.
const LEAST_SAMPLES: u64 = 16;
const MOST_STEPS: usize = 4096;

#[derive(Default)]
pub(crate) struct Objects {
    size: u64,
    line: CacheLine,
    samples: u64,
    /// Samples by how far into a line their object starts.
    starts: Vec<u64>,
    /// The last thread to use each of the first objects.
    known: HashMap<Spot, ThreadId>,
    known_samples: u64,
    /// Samples of an object that another thread had used last.
    handovers: u64,
    last: HashMap<ThreadId, u64>,
    /// From one sampled object to the thread's next, in objects; `None` if that is no whole number.
    steps: Vec<Option<i64>>,
    /// The lowest and highest address, and the objects between them.
    extent: (u64, u64, u64),
}

impl Objects {
    pub(super) fn new(size: u64, line: CacheLine) -> Self {
        Self {
            size,
            line,
            starts: vec![0; line.bytes() as usize],
            extent: (u64::MAX, 0, 0),
            ..Self::default()
        }
    }

    pub(super) fn see(&mut self, object: Spot, thread: ThreadId) {
        self.samples += 1;
        self.starts[self.line.offset_of(object.address) as usize] += 1;
        if self.known.len() < FEW || self.known.contains_key(&object) {
            self.known_samples += 1;
            self.handovers += u64::from(self.known.insert(object, thread).is_some_and(|last| last != thread));
        }
        if self.steps.len() < MOST_STEPS
            && let Some(last) = self.last.insert(thread, object.address)
        {
            let (distance, size) = (object.address.wrapping_sub(last) as i64, (self.size as i64).max(1));
            self.steps.push((distance % size == 0).then(|| distance / size));
            let (lowest, highest) = (self.extent.0.min(object.address), self.extent.1.max(object.address));
            self.extent = (lowest, highest, (highest - lowest) / size as u64 + 1);
        }
    }

    pub fn is_telling(&self) -> bool {
        self.samples >= LEAST_SAMPLES
    }

    pub fn starts(&self, line: CacheLine) -> Option<Starts> {
        Starts::sampled(&self.starts, line)
    }

    /// The number of objects, if so few take nearly all the samples that they stay in the cache.
    pub fn few(&self) -> Option<usize> {
        let are_all = self.known_samples * 10 >= self.samples * 9;
        (are_all && self.known_samples >= 4 * self.known.len() as u64).then_some(self.known.len())
    }

    /// Whether threads keep using the same objects.
    pub fn are_shared(&self) -> bool {
        self.handovers * 100 > self.samples
    }

    /// Whether they lie in arrays, as opposed to being allocated one by one.
    pub fn are_in_array(&self) -> bool {
        let whole = self.steps.iter().flatten().filter(|&&step| step != 0).count();
        whole as u64 >= LEAST_SAMPLES / 2
            && whole * 10 >= self.steps.iter().filter(|&&step| step != Some(0)).count() * 8
    }

    /// The bytes from the first to the last, if they lie in an array. Even a part that is seldom used takes pages.
    pub fn array_bytes(&self) -> Option<u64> {
        self.are_in_array().then(|| self.extent.1 - self.extent.0)
    }

    /// Whether they lie in an array and are visited in its order.
    pub fn are_walked(&self) -> bool {
        let steps: Vec<i64> = self.steps.iter().flatten().copied().filter(|&step| step != 0).collect();
        let count = steps.len() as f64;
        if count < LEAST_SAMPLES as f64 || count < 0.8 * self.steps.len() as f64 {
            return false;
        }
        let forward = steps.iter().filter(|&&step| step > 0).count() as f64 / count;
        // If a pass takes only a few samples the steps wrap round, but are still much alike.
        let angles = steps.iter().map(|&step| TAU * step as f64 / self.extent.2 as f64);
        let (x, y) =
            angles.fold((0.0, 0.0), |(x, y), angle| (x + angle.cos() / count, y + angle.sin() / count));
        let chance = 2.0 / count.sqrt();
        (forward - 0.5).abs() > 0.1 + chance / 2.0
            || (x.hypot(y) > 0.15 + chance && y.atan2(x).abs() > 0.1 * TAU)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::watch::spot::Space;

    fn seen(index: impl Fn(u64) -> u64) -> Objects {
        let mut objects = Objects::new(256, CacheLine::default());
        for sample in 0..500 {
            let place =
                Spot { space: Space::Private(0, 1), address: 0x1_0010 + 256 * (index(sample) % 100_000) };
            objects.see(place, ThreadId::default());
        }
        objects
    }

    #[test]
    fn walks_are_told_from_random_use() {
        let random = |sample: u64| (sample * sample).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20;
        assert!(seen(|sample| sample * 3_001).are_walked());
        assert!(seen(|sample| sample * 50_311).are_walked());
        assert!(!seen(random).are_walked());
        assert_eq!((seen(random).few(), seen(|sample| sample % 3).few()), (None, Some(3)));
        assert_eq!(seen(random).starts(CacheLine::default()).and_then(Starts::only), Some(16));
    }
}
