//! The bodies of the records that a [`Writer`](crate::Writer) makes.

use std::os::unix::ffi::OsStrExt;

use crate::abi::{flag, map, misc, read, sample as field};
use crate::attr::Attr;
use crate::bytes::Output;
use crate::contents::MARK;
use crate::data_source::DataSource;
use crate::event::Event;
use crate::record::Mmap;
use crate::sample::{CpuMode, Weight};

/// A sample to write. Its event's `sample_type` decides which of the fields are stored.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewSample {
    pub event_index: usize,
    pub mode: CpuMode,
    pub exact_ip: bool,
    pub ip: u64,
    pub pid: i32,
    pub tid: i32,
    pub time: u64,
    pub data_address: u64,
    pub cpu: u32,
    /// The event's own period if `None`.
    pub period: Option<u64>,
    /// Each counter's event index and running total.
    pub counters: Vec<(usize, u64)>,
    pub time_enabled: u64,
    pub time_running: u64,
    /// Addresses and [context markers](crate::abi::context).
    pub callchain: Vec<u64>,
    /// Numbers and values, for both sets of registers. The others are 0; if empty, none are stored.
    pub registers: Vec<(u32, u64)>,
    pub user_stack: Vec<u64>,
    pub weight: Weight,
    pub data_source: Option<DataSource>,
}

impl NewSample {
    /// An inexact sample of the first event, in user space.
    pub fn new(pid: i32, tid: i32, ip: u64) -> Self {
        Self { pid, tid, ip, ..Self::default() }
    }
}

pub fn id_of(event: &Event) -> u64 {
    event.ids.first().copied().unwrap_or(0)
}

fn word_if(out: &mut Output, present: bool, word: u64) {
    if present {
        out.u64(word);
    }
}

fn pair_if(out: &mut Output, present: bool, first: u32, second: u32) {
    if present {
        out.u32(first).u32(second);
    }
}

/// Returns the record's `misc`.
pub fn sample(out: &mut Output, sample: &NewSample, events: &[Event]) -> u16 {
    let event = &events[sample.event_index];
    let (attr, id) = (&event.attr, id_of(event));
    let has = |fields| attr.samples(fields);
    word_if(out, has(field::IDENTIFIER), id);
    word_if(out, has(field::IP), sample.ip);
    pair_if(out, has(field::TID), sample.pid as u32, sample.tid as u32);
    word_if(out, has(field::TIME), sample.time);
    word_if(out, has(field::ADDR), sample.data_address);
    word_if(out, has(field::ID), id);
    word_if(out, has(field::STREAM_ID), id);
    pair_if(out, has(field::CPU), sample.cpu, 0);
    word_if(out, has(field::PERIOD), sample.period.unwrap_or(attr.fixed_period()));
    if has(field::READ) {
        reading(out, sample, attr.read_format, events);
    }
    if has(field::CALLCHAIN) {
        out.u64(sample.callchain.len() as u64).words(&sample.callchain);
    }
    pair_if(out, has(field::RAW), 4, 0);
    word_if(out, has(field::BRANCH_STACK), 0);
    if has(field::REGS_USER) {
        registers(out, &sample.registers, attr.user_registers);
    }
    if has(field::STACK_USER) {
        let size = 8 * sample.user_stack.len() as u64;
        out.u64(size).words(&sample.user_stack);
        word_if(out, size > 0, size);
    }
    let Weight { latency, instruction_latency, retire_latency } = sample.weight;
    let parts =
        latency & 0xffff_ffff | u64::from(instruction_latency) << 32 | u64::from(retire_latency) << 48;
    word_if(
        out,
        has(field::WEIGHT | field::WEIGHT_STRUCT),
        if has(field::WEIGHT_STRUCT) { parts } else { latency },
    );
    word_if(out, has(field::DATA_SRC), sample.data_source.unwrap_or(DataSource::UNKNOWN).0);
    word_if(out, has(field::TRANSACTION), 0);
    if has(field::REGS_INTR) {
        registers(out, &sample.registers, attr.interrupt_registers);
    }
    word_if(out, has(field::PHYS_ADDR), 0);
    sample.mode as u16 | if sample.exact_ip { misc::EXACT_IP } else { 0 }
}

pub fn reading(out: &mut Output, sample: &NewSample, format: u64, events: &[Event]) {
    let has = |bit| format & bit != 0;
    let single = [sample.counters.first().copied().unwrap_or((sample.event_index, 0))];
    let counters = if has(read::GROUP) { sample.counters.as_slice() } else { &single };
    out.u64(if has(read::GROUP) { counters.len() as u64 } else { single[0].1 });
    word_if(out, has(read::TIME_ENABLED), sample.time_enabled);
    word_if(out, has(read::TIME_RUNNING), sample.time_running);
    for &(index, value) in counters {
        word_if(out, has(read::GROUP), value);
        word_if(out, has(read::ID), id_of(&events[index]));
        word_if(out, has(read::LOST), 0);
    }
}

fn registers(out: &mut Output, values: &[(u32, u64)], mask: u64) {
    const ABI_64: u64 = 2;
    if values.is_empty() {
        out.u64(0);
        return;
    }
    out.u64(ABI_64);
    for number in (0..64).filter(|number| mask >> number & 1 == 1) {
        out.u64(values.iter().find(|value| value.0 == number).map_or(0, |value| value.1));
    }
}

/// Returns the record's `misc`.
pub fn mmap2(out: &mut Output, mmap: &Mmap) -> u16 {
    out.u32(mmap.pid as u32).u32(mmap.tid as u32).words(&[mmap.start, mmap.length, mmap.file_offset]);
    let inode = mmap.inode.unwrap_or_default();
    match mmap.build_id {
        Some(id) => out.raw(&[id.as_bytes().len() as u8, 0, 0, 0]).raw(&id.padded),
        None => out.u32(inode.major).u32(inode.minor).u64(inode.number).u64(inode.generation),
    };
    let bit = |on: bool, bit: u32| if on { bit } else { 0 };
    out.u32(map::PROT_READ | bit(mmap.writable, map::PROT_WRITE) | bit(mmap.executable, map::PROT_EXEC));
    out.u32(if mmap.shared { map::SHARED } else { map::PRIVATE }).c_string(mmap.path.as_os_str().as_bytes());
    mmap.stamp.iter().for_each(|&stamp| _ = out.words(&[MARK, stamp]));
    let data = if mmap.executable { 0 } else { misc::MMAP_DATA };
    mmap.mode as u16 | data | mmap.build_id.map_or(0, |_| misc::MMAP_BUILD_ID)
}

/// The fields that end every kernel record but a sample.
pub fn trailer(out: &mut Output, attr: &Attr, id: u64, (pid, tid): (i32, i32), time: u64) {
    let has = |fields| attr.has(flag::SAMPLE_ID_ALL) && attr.samples(fields);
    pair_if(out, has(field::TID), pid as u32, tid as u32);
    word_if(out, has(field::TIME), time);
    word_if(out, has(field::ID), id);
    word_if(out, has(field::STREAM_ID), id);
    word_if(out, has(field::CPU), 0);
    word_if(out, has(field::IDENTIFIER), id);
}
