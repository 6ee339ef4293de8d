//! Picks the allocations to tell of, when there are too many to tell of all.
//!
//! Each allocated byte has the same chance, independent of all others, so the recorder can weigh
//! each block that it hears of. Threads seldom share a gate, and a lost update only shifts one pick.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU32};

use super::GOLDEN_RATIO;
use super::machine::Caller;
use crate::protocol::chances;

const INDEX_BITS: u32 = 12;
/// A call's first allocations are all told of, so that a rare one is never missed.
const FIRST_ONES: u8 = 32;

pub struct Gate {
    /// Bytes until the next pick.
    left: AtomicU32,
    /// What `left` was drawn with.
    thinning: AtomicU8,
    picks: AtomicU8,
}

pub struct Gates([Gate; 1 << INDEX_BITS]);

impl Gates {
    pub const fn new() -> Self {
        Self(
            [const { Gate { left: AtomicU32::new(0), thinning: AtomicU8::new(0), picks: AtomicU8::new(0) } };
                _],
        )
    }

    /// The stack pointer tells threads apart, and most callers of one wrapper.
    #[inline(always)]
    pub fn of(&self, caller: Caller) -> &Gate {
        &self.0[(((caller.address ^ caller.stack) as u64).wrapping_mul(GOLDEN_RATIO) >> (64 - INDEX_BITS))
            as usize]
    }
}

impl Gate {
    /// Whether an allocation goes untold.
    #[inline(always)]
    pub fn lets_pass(&self, size: usize) -> bool {
        let (left, size) = (self.left.load(Relaxed), chances(size as u64));
        (size < left.into()).then(|| self.left.store(left - size as u32, Relaxed)).is_some()
    }

    pub fn open(&self) {
        self.left.store(u32::MAX, Relaxed);
    }

    /// Draws the next pick. Returns the thinning with which the present one was drawn.
    pub fn draw(&self, thinning: u8, seed: u64) -> u8 {
        let (drawn_with, picks) = (self.thinning.load(Relaxed), self.picks.load(Relaxed));
        let thinning = if picks < FIRST_ONES { 0 } else { thinning.min(26) };
        self.picks.store(picks.saturating_add(1), Relaxed);
        self.thinning.store(thinning, Relaxed);
        let left =
            if thinning == 0 { 0 } else { (exponential(seed) * (1_u32 << thinning) as f32) as u32 + 1 };
        self.left.store(left, Relaxed);
        drawn_with
    }
}

/// Has a mean of 1. `core` has no logarithm, so a short series stands in.
fn exponential(seed: u64) -> f32 {
    let mixed = (seed ^ seed >> 31).wrapping_mul(GOLDEN_RATIO);
    let uniform = ((mixed ^ mixed >> 29).wrapping_mul(GOLDEN_RATIO) >> 32) as u32 | 1;
    let halvings = uniform.leading_zeros();
    let fraction = (uniform << halvings) as f32 / u32::MAX as f32;
    let ratio = (1.0 - fraction) / (1.0 + fraction);
    let square = ratio * ratio;
    halvings as f32 * core::f32::consts::LN_2 + 2.0 * ratio * (1.0 + square * (1.0 / 3.0 + square / 5.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_picked_with_the_chance_that_its_size_gives() {
        const BLOCKS: u64 = 400_000;
        for (size, thinning) in [(24, 5), (48, 9), (1000, 8), (1, 4)] {
            let gates = Gates::new();
            let gate = gates.of(Caller { stack: 0, frame: 0, address: 0 });
            let picks =
                (0..BLOCKS).filter(|&seed| !gate.lets_pass(size) && gate.draw(thinning, seed) == thinning);
            let expected =
                BLOCKS as f64 * (1.0 - (-(chances(size as u64) as f64) / f64::from(1 << thinning)).exp());
            let ratio = picks.count() as f64 / expected;
            assert!((0.98..1.02).contains(&ratio), "{size} bytes: {ratio}");
        }
    }
}
