//! How much of the wait for some data goes when there is less of it.

use fieldprof_profile::CacheLine;

/// The share of a contended line's time that goes with the contention.
pub(crate) const CONTENTION: f64 = 0.8;
/// The share of the wait for random reads that goes each time their data halves, up to a limit.
const PER_HALVING: f64 = 0.13;
const MOST: f64 = 0.6;
/// Data that is read at random gains from a split only if it is well beyond a core's own caches.
const LEAST_FOOTPRINT: u64 = 8 << 20;
/// A split of an array that is walked has to save this share of its lines.
const WORTHWHILE: f64 = 0.2;

/// For random reads of objects that shrink.
pub(super) fn of_less_data(before: u64, after: u64) -> f64 {
    (PER_HALVING * (before as f64 / after.max(1) as f64).log2()).clamp(0.0, MOST)
}

/// For an array whose elements shrink, of which each use needs so many lines now. 0 if it is not worthwhile.
pub(super) fn of_split(
    footprint: u64,
    (before, after): (u64, u64),
    lines: f64,
    is_walked: bool,
    line: CacheLine,
) -> f64 {
    if is_walked {
        // In a walk, a small object shares its line with the next ones.
        let saved = 1.0 - after as f64 / (lines * line.bytes() as f64).min(before as f64);
        if saved >= WORTHWHILE { saved } else { 0.0 }
    } else if footprint >= LEAST_FOOTPRINT && 2 * after <= before {
        let lines_after = lines.min(after.div_ceil(line.bytes()) as f64);
        1.0 - (1.0 - of_less_data(before, after)) * super::cost::time_of(lines_after)
            / super::cost::time_of(lines)
    } else {
        0.0
    }
}
