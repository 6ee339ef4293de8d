//! Decides how many of a process's allocations it tells of, to bound its time and our memory.

use fieldprof_preload::protocol::DEEPEST;

/// So many allocations are followed one by one, however fast they come.
const CREDIT: f64 = 50_000.0;
/// Beyond that, so many in each second. With its end, each costs the process about 0.3 microseconds.
const PER_SECOND: f64 = 40_000.0;
/// With each so many more, half as many bytes are picked.
const PER_HALVING: f64 = 8_000.0;
/// With more blocks than this in memory, each half as many again halves the bytes that are picked.
const BLOCKS: usize = 1 << 20;
/// One byte in 64 is the first step that spares the smallest blocks.
const LEAST_THINNING: u32 = 6;
const MOST_THINNING: u32 = 24;

#[derive(Default)]
pub struct Budget {
    spent: f64,
    time: u64,
}

impl Budget {
    /// Counts the picks since the last time, and gives the thinning from now on.
    pub fn thinning(&mut self, time: u64, picks: u64, blocks: usize) -> u32 {
        let earned = time.saturating_sub(std::mem::replace(&mut self.time, time)) as f64 / 1e9 * PER_SECOND;
        // A burst that we have seen late says nothing of what the next step will pick.
        let most =
            (self.spent.max(CREDIT) + PER_HALVING).min(CREDIT + f64::from(MOST_THINNING) * PER_HALVING);
        self.spent = ((self.spent - earned).max(0.0) + picks as f64).min(most);
        let for_time = (self.spent >= CREDIT).then(|| ((self.spent - CREDIT) / PER_HALVING) as u32);
        let for_memory = blocks.checked_sub(BLOCKS).map(|more| (more / (BLOCKS / 8)) as u32);
        for_time.max(for_memory).map_or(0, |steps| (LEAST_THINNING + steps).min(MOST_THINNING))
    }
}

/// Recursion makes no end of stacks, but it soon runs out of short ones.
pub fn shortening(stacks: usize) -> u32 {
    let depth = match stacks {
        ..4_000 => DEEPEST,
        4_000..12_000 => 12,
        12_000..32_000 => 8,
        32_000..64_000 => 4,
        _ => 1,
    };
    (DEEPEST - depth) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_thinned_and_a_calm_is_exact_again() {
        let mut budget = Budget::default();
        assert_eq!(budget.thinning(1, 45_000, 0), 0);
        assert_eq!(budget.thinning(2, 90_000, 0), LEAST_THINNING + 1);
        assert_eq!(budget.thinning(2_000_000_000, 1000, 0), 0);
        assert_eq!(budget.thinning(9_000_000_000, 0, 2 * BLOCKS), LEAST_THINNING + 8);
    }
}
