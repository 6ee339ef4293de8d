//! What the samples of all accesses together say of each cache line.

use hashbrown::HashMap;

use super::{Caches, Sighting, footprint};
use crate::CacheLine;

/// Nanoseconds. Samples that are further apart do not show threads using a line at the same time.
const AT_ONCE: u64 = 10_000_000;

#[derive(Default)]
struct Line {
    samples: u32,
    is_written: bool,
    /// How often its sample came from another running thread than the one before.
    handovers: u32,
    last: Option<(i32, Option<u32>, u64)>,
}

pub(super) struct Lines {
    all: HashMap<(u64, u64), Line>,
    size: CacheLine,
    /// A line with so many samples has a greater share of them than the cache's average line could.
    hot: u32,
    /// Whether all that was sampled fits the first-level cache.
    pub fit_the_cache: bool,
}

impl Lines {
    /// The sightings are in time order.
    pub fn new<'a>(sightings: impl Iterator<Item = &'a Sighting>, caches: Caches) -> Self {
        let (mut all, mut addresses) = (HashMap::<_, Line>::new(), Vec::new());
        for sighting in sightings {
            addresses.push((sighting.space, sighting.address));
            let line = all.entry((sighting.space, caches.line.holding(sighting.address))).or_default();
            line.samples += 1;
            line.is_written |= sighting.is_written;
            let Some(now) = sighting.time else { continue };
            let last = line.last.replace((sighting.thread, sighting.cpu, now));
            line.handovers += u32::from(last.is_some_and(|(thread, cpu, time)| {
                thread != sighting.thread
                    && (cpu != sighting.cpu || cpu.is_none())
                    && now.abs_diff(time) < AT_ONCE
            }));
        }
        let capacity = caches.first_level / caches.line.bytes();
        let hot = 1 + (addresses.len() as u64).div_ceil(2 * capacity.max(1)) as u32;
        let is_one_space = addresses.iter().all(|address| address.0 == addresses[0].0);
        let total = footprint::estimate(addresses, caches.line.bytes()).filter(|_| is_one_space);
        Self {
            all,
            size: caches.line,
            hot,
            fit_the_cache: total.is_some_and(|bytes| bytes <= caches.first_level),
        }
    }

    fn of(&self, sighting: &Sighting) -> Option<&Line> {
        self.all.get(&(sighting.space, self.size.holding(sighting.address)))
    }

    pub fn is_hot(&self, sighting: &Sighting) -> bool {
        self.of(sighting).is_some_and(|line| line.samples >= self.hot)
    }

    pub fn is_contended(&self, sighting: &Sighting) -> bool {
        self.of(sighting).is_some_and(|line| line.is_written && line.handovers >= (line.samples / 16).max(3))
    }
}
