//! Keeps the addresses and registers of a bounded, even choice of the samples.
//!
//! Which register gives an access's address is known only after the analysis, so all are kept.

use fieldprof_isa::Sampling;
use fieldprof_perfdata::Sample;
use fieldprof_perfdata::heap::Block;

const MOST: usize = 1 << 15;
/// Samples are kept or dropped in runs of this many, since neighbours in time tell of patterns and contention.
const RUN: u64 = 64;

/// A sample that can tell where its access went.
pub(crate) struct Witness {
    pub tally: u32,
    run: u64,
    pub pid: i32,
    pub tid: i32,
    pub cpu: Option<u32>,
    pub time: Option<u64>,
    /// Equal for samples of one address space.
    pub space: u64,
    pub ip: u64,
    pub data_address: Option<u64>,
    /// A timer's, by DWARF number; empty if it has none.
    pub registers: Box<[u64]>,
    pub sampling: &'static Sampling,
    /// The heap's blocks around its addresses, in order.
    pub blocks: Box<[Block]>,
}

impl Witness {
    pub fn register(&self, number: u8) -> Option<u64> {
        self.registers.get(usize::from(number)).copied()
    }
}

#[derive(Default)]
pub(crate) struct Witnesses {
    /// In the order of the recording.
    pub kept: Vec<Witness>,
    seen: u64,
    /// A run is kept if these bits of its number are 0.
    mask: u64,
}

impl Witnesses {
    #[inline]
    pub(super) fn add(
        &mut self,
        sample: &Sample,
        tally: usize,
        sampling: &'static Sampling,
        blocks: Box<[Block]>,
        space: impl Fn() -> u64,
    ) {
        let registers =
            sample.registers().filter(|registers| sample.event.is_timer() && !registers.is_32_bit);
        if registers.is_none() && sample.data_address.is_none() {
            return;
        }
        let run = self.seen / RUN;
        self.seen += 1;
        if run & self.mask != 0 {
            return;
        }
        let all =
            registers.and_then(|registers| sampling.numbers.iter().map(|&it| registers.get(it)).collect());
        let Sample { pid, tid, cpu, time, ip, data_address, .. } = *sample;
        let (tally, registers) = (tally as u32, all.unwrap_or_default());
        self.kept.push(Witness {
            tally,
            run,
            pid,
            tid,
            cpu,
            time,
            space: space(),
            ip,
            data_address,
            registers,
            sampling,
            blocks,
        });
        if self.kept.len() == MOST {
            self.mask = self.mask << 1 | 1;
            self.kept.retain(|witness| witness.run & self.mask == 0);
        }
    }
}
