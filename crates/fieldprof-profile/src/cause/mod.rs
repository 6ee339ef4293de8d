//! Judges by its sampled addresses whether an access waits for its data.

mod footprint;
mod lines;
mod sighting;

use fieldprof_perfdata::Cache;

use crate::owner::Course;
use crate::{CacheLine, Cause, Level, Locality, Memory, Pattern};
use lines::Lines;
pub(crate) use sighting::{Probe, Sighting};

/// Bytes, if neither the recording nor this machine says.
const USUAL_FIRST_LEVEL: u64 = 32 << 10;
/// An access that has moved less than this many bytes between two samples has met few new lines meanwhile.
const STANDSTILL: u64 = 8 << 10;
/// Nanoseconds between samples that count as neighbours in time.
const SOON: u64 = 20_000_000;
const ALLOCATION_ALIGNMENT: u64 = 16;
/// Enough to tell an even spread from a pile.
const MANY_SIGHTINGS: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct Caches {
    pub line: CacheLine,
    /// Bytes of the first-level data cache.
    pub first_level: u64,
}

impl Caches {
    pub fn new(recorded: &[Cache], line: CacheLine) -> Self {
        // The reading machine's caches say nothing of the recorded one's.
        let first_level = recorded
            .iter()
            .find(|cache| cache.level == 1 && cache.kind != "Instruction")
            .and_then(|first| {
                u64::from(first.sets).checked_mul(u64::from(first.ways) * u64::from(first.line))
            })
            .filter(|bytes| (4 << 10..=1 << 20).contains(bytes));
        Self { line, first_level: first_level.unwrap_or(USUAL_FIRST_LEVEL) }
    }
}

/// Judges accesses in the light of all sampled addresses.
pub(crate) struct Judge {
    lines: Lines,
    caches: Caches,
}

impl Judge {
    /// `all` has one sighting for each sample, in time order.
    pub fn new<'a>(all: impl Iterator<Item = &'a Sighting>, caches: Caches) -> Self {
        Self { lines: Lines::new(all.filter(|sighting| sighting.is_address), caches), caches }
    }

    /// `sightings` are those of one access, in time order.
    pub fn locality(&self, mut sightings: Vec<&Sighting>, course: Option<Course>) -> Locality {
        if sightings.iter().filter(|it| it.is_address).count() >= footprint::LEAST_ADDRESSES {
            sightings.retain(|it| it.is_address);
        }
        let sightings = &sightings[..];
        let line = self.caches.line.bytes();
        let footprint =
            footprint::estimate(sightings.iter().map(|it| (it.space, it.address)).collect(), line)
                .or_else(|| self.by_reach(sightings).filter(|_| course == Some(Course::Indexed)));
        let count = |test: &dyn Fn(usize) -> bool| (0..sightings.len()).filter(|&at| test(at)).count();
        let is_most = |count: usize| 2 * count >= sightings.len();
        let step = match course {
            Some(Course::Steps(bytes)) => Some(bytes.unsigned_abs()),
            _ => None,
        };
        let cause = if sightings.is_empty() {
            Cause::Unsure
        } else if is_most(count(&|at| self.lines.is_contended(sightings[at]))) {
            Cause::Contention
        } else if footprint.map_or(self.lines.fit_the_cache, |bytes| bytes <= self.caches.first_level)
            || !is_most(count(&|at| self.is_cold(sightings, at)))
            || !self.meets_new_lines(sightings, step)
        {
            Cause::Cached
        } else if footprint.is_some() {
            Cause::Memory
        } else {
            Cause::Unsure
        };
        // What only moves as the address does may also stand still while that moves, except in a chase.
        let is_by_proxy = sightings.iter().any(|it| !it.is_address) && course != Some(Course::Linked);
        let (cause, footprint) = match cause {
            Cause::Cached if is_by_proxy => (Cause::Unsure, None),
            // How far apart its pointers lead says nothing of an array's size.
            _ if is_by_proxy && sightings.iter().any(|it| it.is_content) => (cause, self.by_reach(sightings)),
            _ => (cause, footprint),
        };
        let pattern = course.map(|course| match course {
            Course::Steps(bytes) if bytes.unsigned_abs() <= line => Pattern::Sequential,
            Course::Steps(_) => Pattern::Stride,
            Course::Indexed => Pattern::RandomIndex,
            Course::Chased | Course::Linked => Pattern::PointerChase,
        });
        let rounds = step.map_or(1.0, |step| (line as f64 / step as f64).max(1.0));
        let used: f64 = sightings.iter().map(|it| (f64::from(it.used) * rounds / line as f64).min(1.0)).sum();
        let line_use = (used > 0.0).then(|| (100.0 * used / sightings.len() as f64).round() as u8);
        Locality { cause, footprint, pattern, line_use }
    }

    /// Even one large index shows that an array is large. It ends about one gap beyond the largest.
    fn by_reach(&self, sightings: &[&Sighting]) -> Option<u64> {
        let reaches: Vec<_> = sightings.iter().filter_map(|it| it.reach).collect();
        let (least, most) = (*reaches.iter().min()?, *reaches.iter().max()?);
        (least > self.caches.first_level).then(|| most.saturating_add(most / reaches.len() as u64))
    }

    /// Whether nothing shows that a sample's line was in the cache.
    fn is_cold(&self, sightings: &[&Sighting], at: usize) -> bool {
        let own = sightings[at];
        let is_near = |other: &&Sighting| {
            let is_soon = own.time.zip(other.time).is_some_and(|(a, b)| a.abs_diff(b) < SOON);
            is_soon && other.space == own.space && other.address.abs_diff(own.address) < STANDSTILL
        };
        let stands_still = at.checked_sub(1).map(|before| &sightings[before]).is_some_and(is_near)
            && sightings.get(at + 1).is_none_or(is_near);
        !(own.is_warm || stands_still || self.lines.is_hot(own))
    }

    /// A walk in small steps misses once for each line. If it waits for that, its samples pile up there.
    /// Those of many short walks pile up at their starts, which allocators align.
    fn meets_new_lines(&self, sightings: &[&Sighting], step: Option<u64>) -> bool {
        let (line, all) = (self.caches.line.bytes(), sightings.len());
        let Some(step) = step.filter(|&step| step * 8 <= line) else { return true };
        let count = |test: &dyn Fn(u64) -> bool| sightings.iter().filter(|it| test(it.address)).count();
        let at_new_lines =
            count(&|address| self.caches.line.offset_of(address.wrapping_add(step)) < 2 * step);
        let at_starts = count(&|address| address % ALLOCATION_ALIGNMENT < step);
        let is_even = all >= MANY_SIGHTINGS
            && (at_starts as f64 / all as f64 - step as f64 / ALLOCATION_ALIGNMENT as f64).abs() < 0.15;
        3 * at_new_lines >= all || (step * 16 >= line && !is_even)
    }
}

/// What the hardware says of most of some samples, if it says enough.
pub(crate) fn by_hardware(memory: &Memory) -> Option<Cause> {
    let all: u64 = memory.by_level().map(|level| level.1).fold(0, u64::saturating_add);
    let contended = memory.snoop_hitm.saturating_add(memory.snoop_peer);
    let at_hand = memory.samples_at(Level::L1);
    // One miss takes as long as many hits.
    match all {
        _ if contended > 0 && contended.saturating_mul(4) >= all => Some(Cause::Contention),
        0 => None,
        _ if (all - at_hand).saturating_mul(8) >= all => Some(Cause::Memory),
        _ => Some(Cause::Cached),
    }
}
