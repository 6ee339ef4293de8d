//! The blocks that one run of a program holds, and the totals of each stack.

use fieldprof_perfdata::heap::{Block, Live, Sizes, Totals, WHOLE, footprint};
use fieldprof_preload::protocol::chances;
use hashbrown::HashMap;
use imbl::GenericOrdMap;
use imbl::shared_ptr::RcK;

/// An estimate makes a new peak only if it exceeds the last by so many standard deviations.
/// Otherwise the peak of a heap that holds steady would be its luckiest estimate.
const DOUBT: f64 = 5.0;
/// A block further from an address than this says nothing of what lies there.
const NEARBY: u64 = 1 << 20;

#[derive(Clone, Copy)]
struct Entry {
    size: u64,
    /// Its number in the recording.
    stack: u32,
    /// Its position among the accounts of the process that allocated it.
    account: u32,
    weight: u32,
}

#[derive(Default)]
struct Account {
    totals: Totals,
    /// The peak for which `totals.at_peak` holds. For a later one, nothing has changed since.
    peak: u64,
}

#[derive(Default)]
pub struct Ledger {
    /// By address. A forked child starts with its parent's, which costs nothing until either changes.
    blocks: GenericOrdMap<u64, Entry, RcK>,
    accounts: Vec<Account>,
    by_hash: HashMap<u64, u32>,
    /// The last few that were freed, in case a resizing has failed.
    freed: [Option<(u64, Entry)>; 32],
    live: Live,
    peaks: u64,
    highest: f64,
    pub uses_glibc: bool,
    pub start: u64,
    pub peak_time: u64,
}

impl Ledger {
    pub fn new(start: u64) -> Self {
        Self { start, peak_time: start, ..Self::default() }
    }

    /// The inherited blocks are found by address, but count for the parent alone.
    pub fn forked(&self, time: u64) -> Self {
        Self { blocks: self.blocks.clone(), uses_glibc: self.uses_glibc, ..Self::new(time) }
    }

    pub fn stacks(&self) -> usize {
        self.accounts.len()
    }

    pub fn blocks(&self) -> usize {
        self.blocks.len()
    }

    /// Whether the stack is new, and so has got this number.
    pub fn add_stack(&mut self, hash: u64, stack: u32) -> bool {
        let is_new = self.by_hash.try_insert(hash, self.accounts.len() as u32).is_ok();
        let totals =
            Totals { stack, sizes: Sizes { least: u64::MAX, ..Sizes::default() }, ..Totals::default() };
        self.accounts.extend(is_new.then_some(Account { totals, peak: self.peaks }));
        is_new
    }

    pub fn allocate(&mut self, time: u64, address: u64, size: u64, thinning: u8, hash: u64) {
        let Some(&account) = self.by_hash.get(&hash) else { return };
        let chance = if thinning == 0 {
            1.0
        } else {
            -(-(chances(size) as f64) / (1_u64 << thinning) as f64).exp_m1()
        };
        let totals = &mut self.accounts[account as usize].totals;
        let Sizes { least, most, step } = totals.sizes;
        let step = if least == u64::MAX { 0 } else { greatest_divisor(step, size.abs_diff(least)) };
        totals.sizes = Sizes { least: least.min(size), most: most.max(size), step };
        let entry =
            Entry { size, stack: totals.stack, account, weight: (f64::from(WHOLE) / chance).round() as u32 };
        totals.allocations += entry.blocks();
        totals.allocated_bytes += entry.blocks() * size as f64;
        self.insert(time, address, entry);
    }

    fn insert(&mut self, time: u64, address: u64, entry: Entry) {
        // An allocator may have ways to free that we do not see.
        if let Some(earlier) = self.blocks.insert(address, entry) {
            self.count(time, earlier, -1.0);
        }
        self.count(time, entry, 1.0);
        let surely = self.live.bytes - DOUBT * self.live.variance.max(0.0).sqrt();
        if surely > self.highest {
            (self.highest, self.peak_time, self.peaks) = (surely, time, self.peaks + 1);
        }
    }

    pub fn free(&mut self, time: u64, address: u64) {
        if let Some(entry) = self.blocks.remove(&address) {
            self.count(time, entry, -1.0);
            self.freed[(address >> 4) as usize % self.freed.len()] = Some((address, entry));
        }
    }

    pub fn keep(&mut self, time: u64, address: u64) {
        if let Some((_, entry)) =
            self.freed[(address >> 4) as usize % self.freed.len()].take_if(|it| it.0 == address)
        {
            self.insert(time, address, entry);
        }
    }

    fn count(&mut self, time: u64, entry: Entry, sign: f64) {
        let own = self.accounts.get_mut(entry.account as usize).filter(|it| it.totals.stack == entry.stack);
        let Some(Account { totals, peak }) = own else { return };
        if std::mem::replace(peak, self.peaks) != self.peaks {
            totals.at_peak = totals.at_end;
        }
        let (blocks, size) = (sign * entry.blocks(), entry.size as f64);
        for live in [&mut totals.at_end, &mut self.live] {
            live.blocks += blocks;
            live.bytes += blocks * size;
            live.footprint += blocks * footprint(entry.size, self.uses_glibc) as f64;
            live.variance += blocks * (entry.blocks() - 1.0) * size * size;
        }
        totals.lived -= blocks * time.saturating_sub(self.start) as f64 / 1e9;
    }

    /// Those of each stack that has allocated, as if the run ended now.
    pub fn totals(&self, time: u64) -> impl Iterator<Item = Totals> {
        let seconds = time.saturating_sub(self.start) as f64 / 1e9;
        self.accounts.iter().filter(|it| it.totals.allocations > 0.0).map(move |&Account { totals, peak }| {
            Totals {
                at_peak: if peak == self.peaks { totals.at_peak } else { totals.at_end },
                lived: totals.lived + totals.at_end.blocks * seconds,
                ..totals
            }
        })
    }

    /// The block that holds an address, if we know of one, and our nearest ones on both sides.
    pub fn around(&self, address: u64) -> impl Iterator<Item = Block> {
        let block = |(&start, entry): (&u64, &Entry)| Block {
            start,
            size: entry.size,
            stack: entry.stack,
            weight: entry.weight,
        };
        let mut below = self.blocks.range(..=address).rev().map(block);
        let nearest = below.next();
        let holds = nearest.is_some_and(|it| address - it.start <= it.size);
        let above = self.blocks.range(address.saturating_add(1)..).next().map(block);
        let is_near = move |it: &Block| {
            // Between blocks that stand for themselves alone, there are no others.
            let reach = if holds || it.weight > WHOLE { NEARBY } else { 0 };
            it.start.saturating_sub(reach) <= address && address <= it.start.saturating_add(it.size + reach)
        };
        [holds.then(|| below.next()).flatten(), nearest, above].into_iter().flatten().filter(is_near)
    }
}

impl Entry {
    fn blocks(self) -> f64 {
        f64::from(self.weight) / f64::from(WHOLE)
    }
}

fn greatest_divisor(one: u64, other: u64) -> u64 {
    if other == 0 { one } else { greatest_divisor(other, one % other) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    fn ledger() -> Ledger {
        let mut ledger = Ledger::new(0);
        assert!(ledger.add_stack(0xa, 1) && ledger.add_stack(0xb, 2) && !ledger.add_stack(0xa, 3));
        ledger
    }

    fn figures(ledger: &Ledger, time: u64) -> Vec<[f64; 3]> {
        ledger.totals(time).map(|it| [it.at_peak.bytes, it.at_end.bytes, it.lived]).collect()
    }

    #[test]
    fn each_stack_is_counted_as_it_was_at_the_peak() {
        let mut ledger = ledger();
        ledger.allocate(0, 0x100, 40, 0, 0xa);
        ledger.allocate(SECOND, 0x200, 100, 0, 0xb);
        ledger.free(2 * SECOND, 0x200);
        ledger.allocate(2 * SECOND, 0x200, 64, 0, 0xa);
        assert_eq!(figures(&ledger, 3 * SECOND), [[40.0, 104.0, 4.0], [100.0, 0.0, 1.0]]);
        assert_eq!(ledger.totals(0).next().unwrap().sizes, Sizes { least: 40, most: 64, step: 24 });
        assert_eq!(ledger.peak_time, SECOND);
    }

    #[test]
    fn a_child_finds_its_parents_blocks_but_counts_only_its_own() {
        let mut parent = ledger();
        parent.allocate(0, 0x100, 40, 0, 0xa);
        let mut child = parent.forked(0);
        parent.free(0, 0x100);
        child.add_stack(0xa, 3);
        child.allocate(0, 0x900, 8, 0, 0xa);
        assert_eq!(Vec::from_iter(child.around(0x110).map(|it| it.stack)), [1, 3]);
        child.free(0, 0x100);
        assert_eq!(figures(&child, 0), [[8.0, 8.0, 0.0]]);
        assert_eq!(parent.around(0x110).count(), 0);
    }

    #[test]
    fn a_block_that_could_not_be_resized_stays() {
        let mut ledger = ledger();
        ledger.allocate(0, 0x100, 40, 0, 0xa);
        ledger.free(0, 0x100);
        ledger.keep(0, 0x100);
        assert_eq!(figures(&ledger, SECOND), [[40.0, 40.0, 1.0]]);
    }
}
