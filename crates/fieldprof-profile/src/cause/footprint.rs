//! Estimates how much memory some sampled addresses are drawn from.

/// Fewer addresses than this tell nothing.
pub(super) const LEAST_ADDRESSES: usize = 4;
/// Each scale is this many bits coarser than the last.
const SCALE_STEP: usize = 2;

/// Bytes. Each address comes after the number of its address space.
///
/// How often a block is seen once rather than twice tells how many were never seen (Chao, 1984). A few
/// samples of a large table never meet on a line, so the finest size of block at which they do is taken.
pub(super) fn estimate(mut addresses: Vec<(u64, u64)>, line: u64) -> Option<u64> {
    if addresses.len() < LEAST_ADDRESSES {
        return None;
    }
    addresses.sort_unstable();
    // Processes do not share a first-level cache at one moment, so the largest stands for all.
    let spaces = addresses.chunk_by(|a, b| a.0 == b.0).filter(|space| space.len() >= LEAST_ADDRESSES);
    spaces.max_by_key(|space| space.len()).map(|space| within_space(space, line))
}

fn within_space(sorted: &[(u64, u64)], line: u64) -> u64 {
    let extent = (sorted[sorted.len() - 1].1 - sorted[0].1).saturating_add(line);
    let at_scale = |shift: u32| {
        let (mut seen, mut once, mut twice) = (0u64, 0u64, 0u64);
        for block in sorted.chunk_by(|a, b| a.1 >> shift == b.1 >> shift) {
            (seen, once, twice) =
                (seen + 1, once + u64::from(block.len() == 1), twice + u64::from(block.len() == 2));
        }
        let is_telling = twice >= 4 || once <= (sorted.len() as u64 / 8).max(1);
        let unseen = once * once.saturating_sub(1) / (2 * (twice + 1));
        is_telling.then(|| (seen + unseen).saturating_mul(1 << shift))
    };
    let found = (line.trailing_zeros()..48).step_by(SCALE_STEP).find_map(at_scale);
    found.unwrap_or(extent).min(extent).next_multiple_of(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sampled(count: u64, bytes: u64) -> Vec<(u64, u64)> {
        let random = |n: u64| {
            (n * n + 1)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(29)
                .wrapping_mul(0x2545_f491_4f6c_dd1d)
        };
        (0..count).map(|n| (1, 0x7000_0000 + (random(n) >> 20) % bytes)).collect()
    }

    #[test]
    fn a_table_of_any_size_is_measured_within_a_factor_of_two() {
        for (count, bytes) in
            [(50, 4 << 10), (200, 24 << 10), (200, 1 << 20), (1000, 64 << 20), (100, 4 << 30)]
        {
            let found = estimate(sampled(count, bytes), 64).unwrap();
            assert!((bytes / 2..=bytes * 2).contains(&found), "{found} for {bytes}");
        }
    }

    #[test]
    fn a_few_objects_far_apart_are_small() {
        let addresses = (0..90).map(|n| (1, (n % 3) << 40)).collect();
        assert_eq!((estimate(addresses, 64), estimate(sampled(3, 64), 64)), (Some(192), None));
    }
}
