//! What one sample adds to a tally.

use std::hash::Hash;

use fieldprof_perfdata::{self as perfdata, DataSource, Precision, Sample, Snoop, Tlb};
use hashbrown::HashMap;

use super::Processes;
use crate::model::grow;
use crate::{Context, Counts, Level, Memory, Split};

/// Numbers distinct values in order of appearance. The default value is number 0.
pub(crate) struct Interner<T> {
    values: Vec<T>,
    ids: HashMap<T, u32>,
}

impl<T: Clone + Default + Eq + Hash> Default for Interner<T> {
    fn default() -> Self {
        Self { values: vec![T::default()], ids: [(T::default(), 0)].into() }
    }
}

impl<T: Clone + Eq + Hash> Interner<T> {
    pub fn id(&mut self, value: T) -> u32 {
        *self.ids.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }

    pub fn has(&self, value: &T) -> bool {
        self.ids.contains_key(value)
    }

    pub fn get(&self, id: u32) -> &T {
        &self.values[id as usize]
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }
}

pub(super) fn add(counts: &mut Counts, sample: &Sample) {
    let latency = latency(sample);
    add_samples(counts, 1, sample.period, sample.precision);
    add_latency(counts, u64::from(latency > 0), latency);
    if let Some(source) = sample.data_source.filter(|&source| says_anything(source)) {
        add_source(counts.memory.get_or_insert_default(), source);
    }
}

pub(super) fn add_samples(counts: &mut Counts, samples: u64, period: u64, precision: Precision) {
    counts.samples += samples;
    grow(&mut counts.period, period);
    match precision {
        Precision::Exact => counts.exact += samples,
        Precision::ConstantSkid => counts.constant_skid += samples,
        Precision::UnknownSkid => {}
    }
}

pub(super) fn add_latency(counts: &mut Counts, samples: u64, latency: u64) {
    if samples > 0 {
        let memory = counts.memory.get_or_insert_default();
        memory.latency_samples += samples;
        grow(&mut memory.latency, latency);
    }
}

/// 0 if the sample has none. A store has no latency of its own, but may have that of its instruction.
#[inline]
pub(super) fn latency(sample: &Sample) -> u64 {
    sample.weight.map_or(0, |weight| match weight.latency {
        0 => weight.instruction_latency.into(),
        latency => latency,
    })
}

fn says_anything(source: DataSource) -> bool {
    source != DataSource::UNKNOWN
        && (source.level().is_some()
            || source.snoop().is_some()
            || source.tlb().is_some()
            || source.is_locked())
}

fn add_source(memory: &mut Memory, source: DataSource) {
    if let Some(level) = level(source) {
        memory.levels[level as usize] += 1;
    }
    match source.snoop() {
        Some(Snoop::HitModified) => memory.snoop_hitm += 1,
        Some(Snoop::Peer) => memory.snoop_peer += 1,
        Some(Snoop::Hit | Snoop::Forward) => memory.snoop_hits += 1,
        _ => {}
    }
    memory.tlb_misses += u64::from(source.tlb() == Some(Tlb::Miss));
    memory.locked += u64::from(source.is_locked());
}

fn level(source: DataSource) -> Option<Level> {
    use perfdata::Level::{AnyCache, FillBuffer, L0, L1, L2, L2MissBuffer, L3, L4, MemorySideCache, Ram};
    Some(match source.level()? {
        _ if source.missed() => Level::Miss,
        L0 | L1 => Level::L1,
        FillBuffer | L2MissBuffer => Level::FillBuffer,
        L2 | L3 | L4 | AnyCache if source.is_remote() => Level::RemoteCache,
        L2 => Level::L2,
        L3 | L4 | AnyCache | MemorySideCache => Level::L3,
        Ram if source.is_remote() => Level::RemoteRam,
        Ram => Level::Ram,
        _ => Level::Other,
    })
}

/// `columns` lists, for each sampling event, the other events whose counters it has carried.
pub(super) fn add_counters(counts: &mut Counts, sample: &Sample, columns: &mut Vec<Vec<usize>>) {
    if columns.len() <= sample.event_index {
        columns.resize(sample.event_index + 1, Vec::new());
    }
    let columns = &mut columns[sample.event_index];
    for counter in sample.counters.iter().filter(|counter| counter.event_index != sample.event_index) {
        let column = columns.iter().position(|&event| event == counter.event_index).unwrap_or_else(|| {
            columns.push(counter.event_index);
            columns.len() - 1
        });
        counts.counters.resize(columns.len(), 0);
        grow(&mut counts.counters[column], counter.delta);
    }
}

pub(super) fn context(split: Split, sample: &Sample, processes: &Processes) -> Context {
    let source = sample.data_source.filter(|&source| split.data_source && says_anything(source));
    Context {
        comm: if split.comm { processes.comm(sample).cloned() } else { None },
        pid: sample.pid.try_into().ok().filter(|_| split.pid),
        tid: sample.tid.try_into().ok().filter(|_| split.tid),
        cpu: sample.cpu.filter(|_| split.cpu),
        level: source.and_then(level),
        contended: source
            .and_then(DataSource::snoop)
            .map(|snoop| matches!(snoop, Snoop::HitModified | Snoop::Peer)),
        tlb_miss: source.and_then(DataSource::tlb).map(|tlb| tlb == Tlb::Miss),
        locked: source.map(DataSource::is_locked),
    }
}
