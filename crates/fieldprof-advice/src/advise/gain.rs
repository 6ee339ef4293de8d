//! How much of the wait for some data goes when there is less of it.

use fieldprof_profile::CacheLine;

/// The share of a contended line's time that goes with the contention.
pub(crate) const CONTENTION: f64 = 0.8;

const MIB: f64 = (1 << 20) as f64;
/// Data that is read at random gains from a split only if it is well beyond a core's own caches.
const LEAST_FOOTPRINT: u64 = 8 << 20;

/// The nanoseconds that a random read takes on a usual server.
fn latency(footprint: f64) -> f64 {
    let beyond = |bytes: f64| (1.0 - bytes / footprint).max(0.0);
    // The second level, the third, memory, and the reach of the TLB.
    4.0 + 10.0 * beyond(MIB) + 80.0 * beyond(12.0 * MIB) + 40.0 * beyond(8.0 * MIB)
}

/// For random reads, when the data shrinks to a share of its size.
pub(super) fn of_less_data(footprint: u64, share: f64) -> f64 {
    let before = (footprint as f64).max(1.0);
    // Other data competes for the caches, so that no array has them to itself.
    (1.0 - latency(before * share) / latency(before)).min(0.5)
}

/// For an array whose elements shrink, of which each use needs so many lines now. 0 if it is not worthwhile.
pub(super) fn of_split(
    footprint: u64,
    (before, after): (u64, u64),
    lines: f64,
    is_walked: bool,
    line: CacheLine,
) -> f64 {
    let saved = match is_walked {
        // In a walk, a small object shares its line with the next ones.
        true => 1.0 - after as f64 / (lines * line.bytes() as f64).min(before as f64),
        false if footprint < LEAST_FOOTPRINT || 2 * after > before => 0.0,
        false => {
            let fewer_lines =
                super::cost::time_of(1.0 + after.saturating_sub(8) as f64 / line.bytes() as f64 / 4.0)
                    / super::cost::time_of(lines.max(1.25));
            1.0 - (1.0 - of_less_data(footprint, after as f64 / before as f64)) * fewer_lines.min(1.0)
        }
    };
    if saved >= if is_walked { 0.2 } else { 0.05 } { saved } else { 0.0 }
}
