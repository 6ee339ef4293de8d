//! One bit for each address, set while a block that the recorder knows of starts there.
//!
//! A forked child inherits them, as it does the blocks.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicU64, AtomicUsize};

use super::machine::plain;
use super::system::{self, Advice};

/// No allocator aligns its blocks to less.
const GRAIN: usize = 8;
const REGION: usize = 1 << 28;
const BYTES: usize = REGION / GRAIN / 8;

static REGIONS: [AtomicUsize; (1 << 48) / REGION] = [const { AtomicUsize::new(0) }; _];

#[inline(always)]
fn bit(address: usize) -> Option<(&'static AtomicU64, u64)> {
    let bits = Some(REGIONS[plain(address) / REGION].load(Acquire)).filter(|&bits| bits != 0)?;
    let index = address % REGION / GRAIN;
    // SAFETY: within `BYTES` bytes that are never unmapped.
    Some((unsafe { &*(bits as *const AtomicU64).add(index / 64) }, 1 << (index % 64)))
}

#[inline(always)]
pub fn has(address: usize) -> bool {
    bit(address).is_some_and(|(word, bit)| word.load(Relaxed) & bit != 0)
}

/// `None` if there is no memory for it.
pub fn set(address: usize) -> Option<()> {
    if bit(address).is_none() {
        let bits = system::map(BYTES, None)?;
        // SAFETY: the mapping is new, and nothing else has it unless the exchange succeeds.
        unsafe {
            system::advise(bits, BYTES, Advice::NoHugePages);
            if REGIONS[plain(address) / REGION].compare_exchange(0, bits, AcqRel, Acquire).is_err() {
                system::unmap(bits, BYTES);
            }
        }
    }
    bit(address).map(|(word, bit)| _ = word.fetch_or(bit, Relaxed))
}

pub fn clear(address: usize) {
    bit(address).into_iter().for_each(|(word, bit)| _ = word.fetch_and(!bit, Relaxed));
}
