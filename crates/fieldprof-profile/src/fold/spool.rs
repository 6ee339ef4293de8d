//! Sets aside what is left to say of each sample once its access is known.
//!
//! Which registers give a sample's data address is known only after the analysis, a pipe cannot be
//! read twice, and reading a file twice would double the time. So the few words that matter go to a
//! temporary file. Each entry holds only those that differ from its thread's previous entry.

use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::sync::Arc;

use fieldprof_image::{AddressSpaces, Location, Mapping};
use fieldprof_perfdata::{CpuMode, Sample, Snoop};
use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexSet;
use tempfile::SpooledTempFile;

use super::processes::{Processes, Remap};

/// Up to this many bytes stay in memory.
const IN_MEMORY: usize = 16 << 20;
/// Words are written and read this many at a time. An entry lies in one block, and a zero ends the block.
const BLOCK: usize = 1 << 14;
/// An entry's words: these many, and then its registers.
const FIXED: usize = 7;
const WORDS: usize = 48;
/// Threads take turns in these many slots for their previous entry. The one after is for [`Remap`]s.
const SLOTS: usize = 64;

mod flag {
    pub const HAS_TIME: u64 = 1 << 32;
    pub const HAS_CPU: u64 = 1 << 33;
    pub const IS_KERNEL: u64 = 1 << 34;
    pub const HAS_SNOOP: u64 = 1 << 35;
    pub const IS_MODIFIED: u64 = 1 << 36;
    pub const IS_FROM_PEER: u64 = 1 << 37;
}

/// A thread, for as long as it has one name and one address space.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Actor {
    pub pid: i32,
    pub tid: i32,
    pub comm: Option<Arc<str>>,
    pub(crate) space: u64,
}

/// A sample that was set aside.
pub(crate) struct Spooled<'a> {
    pub tally: usize,
    pub actor: usize,
    pub time: Option<u64>,
    pub cpu: Option<u32>,
    pub is_kernel: bool,
    pub snoop: Option<Snoop>,
    pub period: u64,
    pub ip: u64,
    pub data_address: Option<u64>,
    register_mask: u64,
    registers: &'a [u64],
}

impl<'a> Spooled<'a> {
    #[inline]
    fn new(words: &'a [u64; WORDS]) -> Self {
        let &[ids, flags, time, period, ip, data_address, register_mask, ref registers @ ..] = words;
        let has = |flag| flags & flag != 0;
        let snoops = [
            (flag::IS_MODIFIED, Snoop::HitModified),
            (flag::IS_FROM_PEER, Snoop::Peer),
            (flag::HAS_SNOOP, Snoop::Miss),
        ];
        Self {
            tally: ids as u32 as usize,
            actor: (ids >> 32) as usize,
            time: has(flag::HAS_TIME).then_some(time),
            cpu: has(flag::HAS_CPU).then_some(flags as u32),
            is_kernel: has(flag::IS_KERNEL),
            snoop: snoops.into_iter().find(|snoop| has(snoop.0)).map(|snoop| snoop.1),
            period,
            ip,
            data_address: (data_address != 0).then_some(data_address),
            register_mask,
            registers,
        }
    }

    /// By perf's number. Only a timer's registers are kept.
    #[inline]
    pub fn register(&self, number: u32) -> Option<u64> {
        let bit = 1_u64.checked_shl(number).filter(|bit| self.register_mask & bit != 0)?;
        self.registers.get((self.register_mask & (bit - 1)).count_ones() as usize).copied()
    }
}

/// The shared mappings at the time of a sample.
#[derive(Default)]
pub(crate) struct SharedMemory {
    spaces: AddressSpaces,
    /// They all lie within this.
    extent: Range<u64>,
}

impl SharedMemory {
    /// All shared mappings of one file, and no others, have the same id.
    #[inline]
    pub fn at(&self, pid: i32, address: u64) -> Option<Location> {
        self.extent
            .contains(&address)
            .then(|| self.spaces.lookup(pid as u32, address))?
            .filter(|at| at.shared)
    }
}

pub(crate) struct Spool {
    file: io::Result<SpooledTempFile>,
    block: Box<[[u8; 8]]>,
    filled: usize,
    previous: Box<[[u64; WORDS]]>,
    actors: IndexSet<Actor, DefaultHashBuilder>,
    /// Each thread's actor, and the generation of the processes in which that was found.
    current: HashMap<(i32, i32), (u64, usize)>,
    shared_extent: Range<u64>,
}

impl Spool {
    pub fn new() -> Self {
        Self {
            file: Ok(SpooledTempFile::new(IN_MEMORY)),
            block: vec![[0; 8]; BLOCK].into(),
            filled: 0,
            previous: vec![[0; WORDS]; SLOTS + 1].into(),
            actors: IndexSet::default(),
            current: HashMap::new(),
            shared_extent: 0..0,
        }
    }

    pub fn actors(&self) -> Vec<Actor> {
        self.actors.iter().cloned().collect()
    }

    pub fn add(&mut self, sample: &Sample, tally: usize, processes: &Processes) {
        let Sample { pid, tid, .. } = *sample;
        let (generation, actor) = self.current.entry((pid, tid)).or_insert((u64::MAX, 0));
        if std::mem::replace(generation, processes.task_generation) != processes.task_generation {
            let now = Actor { pid, tid, comm: processes.comm(sample).cloned(), space: processes.space(pid) };
            *actor = self.actors.insert_full(now).0;
        }
        let (actor, snoop) = (*actor, sample.data_source.and_then(|source| source.snoop()));
        let flags = [
            (flag::HAS_TIME, sample.time.is_some()),
            (flag::HAS_CPU, sample.cpu.is_some()),
            (flag::IS_KERNEL, sample.mode == CpuMode::Kernel),
            (flag::HAS_SNOOP, snoop.is_some()),
            (flag::IS_MODIFIED, snoop == Some(Snoop::HitModified)),
            (flag::IS_FROM_PEER, snoop == Some(Snoop::Peer)),
        ];
        let flags = flags.into_iter().fold(sample.cpu.unwrap_or(0).into(), |all: u64, (flag, is_set)| {
            all | (flag * u64::from(is_set))
        });
        let registers = sample.registers().filter(|_| sample.event.is_timer());
        let fixed: [u64; FIXED] = [
            tally as u64 | (actor as u64) << 32,
            flags,
            sample.time.unwrap_or(0),
            sample.period,
            sample.ip,
            sample.data_address.unwrap_or(0),
            registers.map_or(0, |registers| registers.mask),
        ];
        self.write(
            actor % SLOTS,
            fixed,
            registers.map(|registers| registers.values).unwrap_or_default().iter(),
        );
    }

    /// Only what may bear on a shared mapping is kept.
    pub fn remap(&mut self, remap: Remap) {
        let Remap { pid, parent, range: Range { start, end }, offset, shared_file } = remap;
        let extent = &mut self.shared_extent;
        if shared_file.is_some() {
            *extent =
                if extent.is_empty() { start..end } else { extent.start.min(start)..extent.end.max(end) };
        }
        if start < extent.end && extent.start < end {
            let [parent, file] = [parent.map(u64::from), shared_file].map(|it| it.unwrap_or(u64::MAX));
            self.write(SLOTS, [pid.into(), parent, start, end, offset, file, 0], std::iter::empty());
        }
    }

    /// An entry starts with a word that has its slot, and a bit for each word that follows.
    #[inline]
    fn write(&mut self, slot: usize, fixed: [u64; FIXED], registers: impl Iterator<Item = u64>) {
        if self.filled + WORDS + 2 > BLOCK {
            self.flush();
        }
        let (entry, previous) = (&mut self.block[self.filled..], &mut self.previous[slot]);
        let (mut head, mut length) = ((slot as u64 + 1) << WORDS, 1);
        fixed.into_iter().chain(registers.take(WORDS - FIXED)).enumerate().for_each(|(at, word)| {
            let differs = std::mem::replace(&mut previous[at], word) != word;
            entry[length] = word.to_ne_bytes();
            (head, length) = (head | u64::from(differs) << at, length + usize::from(differs));
        });
        entry[0] = head.to_ne_bytes();
        self.filled += length;
    }

    fn flush(&mut self) {
        self.block[std::mem::take(&mut self.filled)] = [0; 8];
        if let Ok(Err(error)) = self.file.as_mut().map(|file| file.write_all(self.block.as_flattened())) {
            self.file = Err(error);
        }
    }

    /// Shows the samples in the order in which they were added.
    pub fn replay(mut self, mut visit: impl FnMut(Spooled, &SharedMemory)) -> io::Result<()> {
        self.flush();
        let (mut file, mut shared) =
            (self.file?, SharedMemory { extent: self.shared_extent, ..Default::default() });
        let blocks = file.stream_position()? / (8 * BLOCK as u64);
        file.rewind()?;
        self.previous.fill([0; WORDS]);
        for _ in 0..blocks {
            file.read_exact(self.block.as_flattened_mut())?;
            let mut words = self.block.iter().map(|&word| u64::from_ne_bytes(word));
            while let Some(head @ 1..) = words.next() {
                let (slot, mut differing) = ((head >> WORDS) as usize - 1, head & ((1 << WORDS) - 1));
                let entry = &mut self.previous[slot];
                while differing != 0 {
                    entry[differing.trailing_zeros() as usize] = words.next().unwrap_or(0);
                    differing &= differing - 1;
                }
                match slot {
                    SLOTS => apply_remap(entry, &mut shared.spaces),
                    _ => visit(Spooled::new(entry), &shared),
                }
            }
        }
        Ok(())
    }
}

fn apply_remap(&[pid, parent, start, end, offset, file, ..]: &[u64; WORDS], spaces: &mut AddressSpaces) {
    if let Ok(parent) = u32::try_from(parent) {
        return spaces.fork(parent, pid as u32);
    }
    let name = file.to_string();
    let mut mapping = Mapping::code(start, end - start, name.as_bytes());
    (mapping.offset, mapping.executable, mapping.shared) = (offset, false, file != u64::MAX);
    spaces.map(pid as u32, &mapping);
}
