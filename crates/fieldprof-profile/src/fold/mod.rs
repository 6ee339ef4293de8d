//! Sums samples as they stream by, under a key that the code bounds and the samples do not.

mod callers;
mod data;
mod heap;
mod plain;
mod processes;
mod recent_stacks;
mod sites;
mod spool;
mod tally;
mod witnesses;

use fieldprof_isa::Architecture;
use fieldprof_perfdata::{Header, Precision, Record, Sample};
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

pub(crate) use callers::Callers;
pub(crate) use data::{Datum, Side};
pub(crate) use heap::Allocations;
pub(crate) use processes::Processes;
pub(crate) use sites::{SiteId, Spot};
pub use spool::Actor;
pub(crate) use spool::{Spool, Spooled};
pub(crate) use tally::Interner;
pub(crate) use witnesses::Witness;

use crate::binaries::Binaries;
use crate::{Context, Counts, Detail, Filter, Split};

/// All that decides what a sample is charged to. The numbers are positions in a [`Fold`]'s lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub site: SiteId,
    pub event: u32,
    pub callers: u32,
    pub datum: u32,
    pub context: u32,
    pub precision: Precision,
    pub side: Side,
}

pub(crate) struct Fold<'f> {
    /// That of the recording. If that is not decoded, no binary is opened and this goes unused.
    pub architecture: &'static dyn Architecture,
    pub processes: Processes,
    pub binaries: Binaries,
    pub sites: sites::Sites,
    pub callers: Interner<Callers>,
    pub data: data::Data,
    pub contexts: Interner<Context>,
    pub tallies: Vec<(Key, Counts)>,
    /// For each event, the events whose counters its samples carry.
    pub counters: Vec<Vec<usize>>,
    /// Present if the samples are to be shown one by one.
    pub spool: Option<Spool>,
    pub witnesses: witnesses::Witnesses,
    /// Present if allocations were followed.
    pub heap: Option<Allocations>,
    /// How many callers of a sample are sought.
    pub stack_depth: usize,
    later_tallies: HashMap<Key, u32>,
    recent_stacks: recent_stacks::RecentStacks,
    plain: plain::Plain,
    filter: Option<&'f Filter>,
    split: Option<Split>,
}

impl<'f> Fold<'f> {
    pub fn new(header: &Header, binaries: Binaries, filter: &'f Filter, detail: Detail) -> Self {
        Self {
            architecture: header
                .arch
                .as_deref()
                .and_then(fieldprof_isa::named)
                .unwrap_or(fieldprof_isa::ALL[0]),
            processes: Processes::new(header),
            binaries,
            sites: Default::default(),
            callers: Default::default(),
            data: Default::default(),
            contexts: Default::default(),
            tallies: Vec::new(),
            counters: Vec::new(),
            spool: None,
            heap: None,
            witnesses: Default::default(),
            stack_depth: if detail.callers { callers::DEEPEST } else { crate::rows::OWNER_DEPTH },
            later_tallies: HashMap::new(),
            recent_stacks: Default::default(),
            plain: Default::default(),
            filter: Some(filter).filter(|&filter| *filter != Filter::default()),
            split: Some(detail.split).filter(|&split| split != Split::default()),
        }
    }

    /// Takes in a record that is no sample.
    #[inline(never)]
    pub fn follow(&mut self, record: &Record) {
        if let Record::Heap(record) = record {
            return self.follow_heap(record);
        }
        self.settle();
        if let (Some(remap), Some(spool)) = (self.processes.follow(record), &mut self.spool) {
            spool.remap(remap);
        }
        if matches!(record, Record::Contents(_)) {
            self.seek_missing_binaries();
        }
    }

    /// Counts a sample, unless the filter leaves it out. Its tally may lag until [`Self::settle`].
    #[inline(always)]
    pub fn count(&mut self, sample: &Sample) {
        let has_data = sample.data_address.is_some() || sample.data_source.is_some();
        let is_plain = !has_data
            && !has_stack(sample)
            && sample.registers().is_none()
            && sample.counters.is_empty()
            && self.split.is_none();
        match u16::try_from(sample.event_index) {
            Ok(event) if is_plain && self.filter.is_none() && self.spool.is_none() => {
                self.count_plain(sample, event)
            }
            _ => self.count_now(sample),
        }
    }

    #[inline(never)]
    fn count_now(&mut self, sample: &Sample) {
        if self.filter.is_some_and(|filter| !self.accepts(filter, sample)) {
            return;
        }
        let place = self.tally_of(sample);
        let counts = &mut self.tallies[place].1;
        tally::add(counts, sample);
        if !sample.counters.is_empty() {
            tally::add_counters(counts, sample, &mut self.counters);
        }
        let blocks = self.heap.as_mut().map(|heap| heap.blocks_of(sample)).unwrap_or_default();
        self.witnesses
            .add(sample, place, self.architecture.sampling(), blocks, || self.processes.space(sample.pid));
        if let Some(spool) = &mut self.spool {
            spool.add(sample, place, &self.processes);
        }
    }

    fn tally_of(&mut self, sample: &Sample) -> usize {
        let site = self.site(sample.mode, sample.pid, sample.ip);
        let key = Key {
            site,
            event: sample.event_index as u32,
            callers: if has_stack(sample) { self.callers_of(sample, site) } else { 0 },
            datum: sample.data_address.map_or(0, |address| self.datum_at(address, sample, site)),
            context: self
                .split
                .map_or(0, |split| self.contexts.id(tally::context(split, sample, &self.processes))),
            precision: sample.precision,
            side: Side::of(sample, self.architecture),
        };
        self.tally_with(key)
    }

    fn tally_with(&mut self, key: Key) -> usize {
        let add = |tallies: &mut Vec<_>| {
            tallies.push((key, Counts::default()));
            tallies.len() as u32 - 1
        };
        // Most sites have one key only, which then needs no place in the table.
        let first = *self.sites.first_tally[key.site.index()].get_or_insert_with(|| add(&mut self.tallies));
        if self.tallies[first as usize].0 == key {
            return first as usize;
        }
        *self.later_tallies.entry(key).or_insert_with(|| add(&mut self.tallies)) as usize
    }

    fn accepts(&self, filter: &Filter, sample: &Sample) -> bool {
        let comm =
            if filter.comms.is_empty() { None } else { self.processes.comm(sample).map(|comm| &**comm) };
        (!filter.exact_only || sample.precision == Precision::Exact)
            && filter.accepts_event(&sample.event.name)
            && filter.accepts_thread(comm, sample.pid.try_into().ok(), sample.tid.try_into().ok(), sample.cpu)
            && filter.accepts_time(sample.time)
    }

    /// Opens, side by side, the programs that the tallies need.
    pub fn open_programs(&mut self, needs_provenance: bool) {
        let sites = self.tallies.iter().flat_map(|(key, _)| {
            std::iter::once(key.site).chain(self.callers.get(key.callers).all().iter().copied())
        });
        let sites = sites.chain(self.heap.iter().flat_map(|heap| heap.stacks.values().flatten().copied()));
        let files: HashSet<_> = sites.filter_map(|site| self.sites.spot(site).file()).collect();
        let binaries: Vec<_> =
            files.into_iter().map(|file| self.binaries.enter(file, &self.processes.spaces).clone()).collect();
        binaries.par_iter().for_each(|binary| binary.open());
        if needs_provenance {
            binaries.iter().filter_map(|binary| binary.opened_program()).for_each(|it| it.keep_provenance());
        }
    }
}

#[inline]
fn has_stack(sample: &Sample) -> bool {
    !sample.callchain.is_empty() || !sample.user_stack.is_empty()
}
