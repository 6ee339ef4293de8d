//! A plan's events, open on every thread and CPU, with one ring buffer for each CPU.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, RawFd};
use std::time::Duration;

use fieldprof_perfdata::abi::{flag, read};
use fieldprof_perfdata::{Attr, Clock, Event, Group};

use super::procfs;
use super::target::Target;
use crate::error::{Error, Result};
use crate::events::{Plan, PlannedGroup, Refusal};
use crate::host::Host;
use crate::sys::{self, Counter, Ring};

/// Several seconds of samples, so that none is lost while busy threads keep the recorder waiting.
const RING_BYTES: usize = 4 << 20;
const ALL_RINGS_BYTES: usize = 128 << 20;
/// What every user may lock for each CPU by default.
const USUAL_RING_BYTES: usize = 512 << 10;
/// Files left free for the output, for `/proc`, and for copying binaries into the cache.
const SPARE_FILES: usize = 8;

/// The open copies of one group on one CPU, for one thread.
struct OpenGroup {
    counters: Vec<Counter>,
    /// The position of its first event.
    leader: usize,
}

#[derive(Default)]
struct Cpu {
    groups: Vec<OpenGroup>,
    ring: Option<Ring>,
    /// Any counter wakes us for the shared ring, until its thread ends. This many groups' have.
    hung_up: usize,
}

pub struct Counters {
    cpus: BTreeMap<u32, Cpu>,
    pub events: Vec<Event>,
    pub groups: Vec<Group>,
    /// How many more files may be opened.
    pub files_left: usize,
    /// The position of the event that writes a trace.
    trace: Option<usize>,
    is_enabled: bool,
}

impl Counters {
    pub fn open(plan: &Plan, target: &Target, machine: &Host) -> Result<Self> {
        let file_limit = sys::raise_open_file_limit();
        let files =
            |group: &PlannedGroup| group.events.len() * group.cpus.0.len() * target.threads_for(group).len();
        let files = SPARE_FILES + plan.groups.iter().map(files).sum::<usize>();
        let needed = procfs::limit_for_more_files(files).unwrap_or(files.saturating_add(file_limit as usize));
        let too_few_files = || too_few_files(needed, file_limit);
        // Held until the events are open.
        let spare = (0..SPARE_FILES).map(|_| io::stderr().as_fd().try_clone_to_owned());
        let _spare = spare.collect::<io::Result<Vec<_>>>().map_err(|_| too_few_files())?;
        let files_left = (file_limit as usize).saturating_sub(needed);
        let mut open = Self {
            cpus: BTreeMap::new(),
            events: Vec::new(),
            groups: Vec::new(),
            files_left,
            trace: plan.trace(),
            is_enabled: target.starts_on_exec,
        };
        for group in &plan.groups {
            let leader = open.events.len();
            open.events.extend(group.events.iter().cloned());
            open.events[leader].attr.set(flag::ENABLE_ON_EXEC, target.starts_on_exec);
            open.groups.extend(Some(Group::new(leader, group.events.len())).filter(|group| group.size > 1));
            for &thread in target.threads_for(group) {
                for &cpu in &group.cpus.0 {
                    let Err(error) = open.open_group(leader, thread, cpu) else { continue };
                    match error.raw_os_error().map(Refusal) {
                        Some(Refusal(libc::ESRCH)) => break,
                        Some(refusal) if refusal.is_permission() && target.is_best_effort => break,
                        Some(Refusal(libc::EMFILE)) => return Err(too_few_files()),
                        _ => return Err(explain(error, thread, machine)),
                    }
                }
            }
            if open.events[leader].ids.is_empty() {
                return Err(Error::Unavailable(
                    "the target has ended, or has no thread that you may sample".into(),
                ));
            }
        }
        Ok(open)
    }

    fn open_group(&mut self, leader: usize, thread: Option<u32>, cpu: u32) -> io::Result<()> {
        let (events, mut counters) = (&mut self.events[leader..], Vec::new());
        for event in events.iter() {
            counters.push(Counter::open(&event.attr, thread, cpu, counters.first())?);
        }
        for (event, counter) in events.iter_mut().zip(&counters) {
            event.ids.push(counter.id()?);
        }
        let groups = &mut self.cpus.entry(cpu).or_default().groups;
        // The first owns the ring, and only a trace's own ring can have its buffer.
        groups.insert(
            if self.trace == Some(leader) { 0 } else { groups.len() },
            OpenGroup { counters, leader },
        );
        Ok(())
    }

    /// Maps the largest rings that the limit on locked memory allows, and returns a warning if they are small.
    pub fn map_rings(&mut self, pages: Option<u32>) -> Result<Option<String>> {
        let remedy = "raise `ulimit -l` or kernel.perf_event_mlock_kb, or stop other profilers";
        let default =
            (ALL_RINGS_BYTES / self.cpus.len()).clamp(USUAL_RING_BYTES, RING_BYTES) / sys::page_size();
        let wanted = pages.map_or(default, |pages| pages as usize).next_power_of_two();
        let mut size = wanted;
        loop {
            self.cpus.values_mut().for_each(|cpu| cpu.ring = None);
            let map = |cpu: &mut Cpu| {
                let owner = &cpu.groups[0];
                let has_trace = self.trace == Some(owner.leader);
                Ring::map(owner.counters[0].descriptor(), size, has_trace).map(|ring| cpu.ring = Some(ring))
            };
            match self.cpus.values_mut().try_for_each(map) {
                Ok(()) => break,
                Err(error) if !matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOMEM)) => {
                    return Err(Error::system("cannot map a ring buffer")(error));
                }
                Err(_) if size > 1 => size /= 2,
                Err(_) => {
                    return Err(Error::Unavailable(format!(
                        "no locked memory is left for ring buffers; {remedy}"
                    )));
                }
            }
        }
        for cpu in self.cpus.values() {
            let mut counters = cpu.groups.iter().flat_map(|group| &group.counters);
            let Some(owner) = counters.next() else { continue };
            counters
                .try_for_each(|counter| counter.share_ring(owner))
                .map_err(Error::system("cannot share a ring buffer"))?;
        }
        let bytes = size * sys::page_size();
        let is_small = size < wanted && (pages.is_some() || bytes < USUAL_RING_BYTES);
        Ok(is_small
            .then(|| format!("ring buffers are only {} KiB, so samples may be lost; {remedy}", bytes >> 10)))
    }

    /// Opens one more event, whose records go to the ring of its CPU.
    pub fn open_beside(&self, attr: &Attr, thread: u32, cpu: u32) -> io::Result<Counter> {
        let counter = Counter::open(attr, Some(thread), cpu, None)?;
        let cpu = self.cpus.get(&cpu).ok_or(io::ErrorKind::NotFound)?;
        counter.share_ring(&cpu.groups[0].counters[0]).map(|()| counter)
    }

    fn open_groups(&self) -> impl Iterator<Item = &OpenGroup> {
        self.cpus.values().flat_map(|cpu| &cpu.groups)
    }

    pub fn set_enabled(&mut self, enabled: bool) -> io::Result<()> {
        self.is_enabled = enabled;
        self.open_groups().try_for_each(|group| group.counters[0].set_enabled(enabled))
    }

    /// The PMU that writes a trace, and how its ticks become times.
    pub fn trace(&self) -> Option<(u32, Option<Clock>)> {
        let clock = self.cpus.values().find_map(|cpu| cpu.ring.as_ref()?.clock());
        Some((self.events[self.trace?].attr.pmu, clock))
    }

    /// Switches a trace on again once its buffer has room, unless the recording is over.
    pub fn resume_trace(&self) -> io::Result<()> {
        let mut traces =
            self.open_groups().filter(|group| self.is_enabled && self.trace == Some(group.leader));
        traces.try_for_each(|group| group.counters[0].set_enabled(true))
    }

    /// Sleeps until a ring is half full, `other` is readable or the time is up.
    pub fn wait(&mut self, other: RawFd, timeout: Duration) {
        let watched =
            |cpu: &Cpu| cpu.groups.get(cpu.hung_up).map_or(-1, |group| group.counters[0].descriptor());
        let hung_up = sys::wait(self.cpus.values().map(watched).chain([other]), timeout);
        for (position, cpu) in self.cpus.values_mut().enumerate() {
            cpu.hung_up += usize::from(hung_up.contains(&position));
        }
    }

    /// Each after its CPU.
    pub fn rings(&mut self) -> impl Iterator<Item = (u32, &mut Ring)> {
        self.cpus.iter_mut().filter_map(|(&number, cpu)| Some((number, cpu.ring.as_mut()?)))
    }

    /// For each of the events, what it has counted and lost on all threads and CPUs.
    pub fn totals(&self) -> io::Result<Vec<Total>> {
        let mut totals = vec![Total::default(); self.events.len()];
        for group in self.open_groups() {
            let format = self.events[group.leader].attr.read_format;
            // A value, an id and perhaps a loss for each member; two times, and for a group its size.
            let member_words = 2 + usize::from(format & read::LOST != 0);
            for (position, counter) in group.counters.iter().enumerate() {
                let words = counter.read(3 + member_words * group.counters.len())?;
                let (value, id) = match format & read::GROUP {
                    0 => (0, 3),
                    _ => (3 + position * member_words, 4 + position * member_words),
                };
                // A pinned group that lost its place on the PMU reads as empty.
                let word = |index| words.get(index).copied().unwrap_or(0);
                let total = &mut totals[group.leader + position];
                total.count += word(value);
                total.lost += if format & read::LOST != 0 { word(id + 1) } else { 0 };
            }
        }
        Ok(totals)
    }
}

/// The closing figures of one event.
#[derive(Clone, Copy, Default)]
pub struct Total {
    pub count: u64,
    /// Records that did not fit a ring. The ring itself reports a loss only with the next record.
    pub lost: u64,
}

fn too_few_files(needed: usize, limit: u64) -> Error {
    Error::Unavailable(format!(
        "each event takes an open file for each thread and CPU, so this needs {needed} with our own, but the \
         limit is {limit}; raise it with `ulimit -n`"
    ))
}

fn explain(error: io::Error, thread: Option<u32>, machine: &Host) -> Error {
    match (error.raw_os_error().map(Refusal), thread) {
        (Some(refusal), Some(tid)) if refusal.is_permission() => Error::Unavailable(format!(
            "sampling {tid} is not permitted: it is another user's, or is not dumpable; record as root or with CAP_PERFMON"
        )),
        (Some(refusal), None) if refusal.is_permission() => Error::Unavailable(machine.permission_remedy(0)),
        _ => Error::system("cannot open the events")(error),
    }
}
