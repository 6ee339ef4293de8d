//! Follows the allocations of a command and of all that it starts.
//!
//! Each process tells of its blocks through a ring. Those events are merged by time with the kernel's
//! records, so a sample meets the heap as it was at that moment. Only each stack's totals and the blocks
//! around each sample's registers are written, so the file does not grow with the allocations.

mod budget;
mod clock;
mod door;
mod gaps;
mod ledger;
mod library;
mod process;

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fieldprof_perfdata::heap::{Gap, HeapRecord, News};
use fieldprof_perfdata::{Header, RawDecoder, Record, Sample};
use fieldprof_preload::protocol::greeting;
use hashbrown::HashMap;

use self::clock::Clock;
use self::door::{Door, Greeting};
use self::gaps::Gaps;
use self::ledger::Ledger;
use self::process::{Outbox, Process};
use crate::options::Options;

/// A ring takes longer than this to fill.
const CALM_TICK: Duration = Duration::from_millis(10);
const BUSY_TICK: Duration = Duration::from_millis(1);
/// Nanoseconds. A record that the kernel has begun at some time is in its ring so much later.
const SETTLING: u64 = 200_000;

/// What has to exist before the command does.
pub struct Preparation {
    door: Door,
    gaps: Gaps,
    pub environment: Vec<(OsString, OsString)>,
}

impl Preparation {
    pub fn new(options: &Options) -> io::Result<Self> {
        let (door, mut gaps) = (Door::open()?, Gaps::default());
        let named = options.processes.iter().chain(&options.threads).map(|id| format!("process {id}"));
        let others = options.wants_cpus().then(|| "each other process".into());
        named.chain(others).for_each(|name| gaps.add(Gap::Running, name));
        let command =
            options.command.first().filter(|_| options.processes.is_empty() && options.threads.is_empty());
        let library = command.and_then(|command| {
            library::install().or_else(|| {
                gaps.add(Gap::NoLibrary, command);
                None
            })
        });
        Ok(Self { environment: library.map(|it| door.environment(&it)).unwrap_or_default(), door, gaps })
    }

    pub fn start(self, header: Header, command: Option<u32>) -> Follower {
        let (mut clock, mut outbox) = (Clock::new(), Outbox::default());
        let time = clock.read();
        let first = command.filter(|_| !self.environment.is_empty()).map(|pid| pid as i32);
        let first = first.map(|pid| (pid, Process::new(pid, String::new(), Ledger::new(time), &mut outbox)));
        let family = Family {
            processes: first.into_iter().collect(),
            unclaimed: HashMap::new(),
            gaps: self.gaps,
            clock,
            outbox,
        };
        Follower { door: self.door, decoder: RawDecoder::new(header), family, now: time, is_busy: true }
    }
}

pub struct Follower {
    door: Door,
    decoder: RawDecoder,
    family: Family,
    now: u64,
    is_busy: bool,
}

/// The command and its descendants.
struct Family {
    processes: HashMap<i32, Process>,
    /// Greetings of programs whose start we have not come to yet.
    unclaimed: HashMap<i32, VecDeque<Greeting>>,
    gaps: Gaps,
    clock: Clock,
    outbox: Outbox,
}

impl Follower {
    pub fn tick(&self) -> Duration {
        if self.is_busy { BUSY_TICK } else { CALM_TICK }
    }

    /// Call it before the kernel's rings are drained.
    pub fn begin_pass(&mut self) {
        self.now = self.family.clock.read() - SETTLING;
    }

    /// What is to be written before these records of the kernel's.
    pub fn follow(&mut self, records: &[u8]) -> Vec<HeapRecord> {
        let family = &mut self.family;
        let greetings = self.door.greetings();
        self.is_busy = !greetings.is_empty() || family.processes.values().any(Process::is_busy);
        for greeting in greetings {
            family.unclaimed.entry(greeting.pid).or_default().push_back(greeting);
        }
        self.decoder.decode(records, |time, record| family.observe(time, record));
        for pid in Vec::from_iter(family.processes.keys().copied()) {
            family.advance(pid, self.now);
        }
        family.processes.values_mut().for_each(|it| it.report_if_due(self.now, &mut family.outbox));
        std::mem::take(&mut family.outbox.records)
    }

    /// The last records. Any process that runs on is told that nobody listens.
    pub fn finish(mut self) -> Vec<HeapRecord> {
        let family = &mut self.family;
        let time = family.clock.read();
        let mut running = Vec::from_iter(family.processes.keys().copied());
        running.sort_unstable();
        running.into_iter().for_each(|pid| family.end(pid, time));
        for greeting in family.unclaimed.values().flatten() {
            greeting.ring.iter().for_each(|ring| ring.orders.0.has_ended.store(1, Relaxed));
        }
        let Family { gaps, outbox, .. } = self.family;
        let gap = |(why, program)| HeapRecord { time, pid: -1, news: News::Gap { why, program } };
        outbox.records.into_iter().chain(gaps.finish().into_iter().map(gap)).collect()
    }
}

impl Family {
    fn observe(&mut self, time: u64, record: Record) -> Option<()> {
        match record {
            Record::Sample(sample) => self.look_up(time, sample)?,
            Record::Comm(comm) if comm.exec && self.processes.contains_key(&comm.pid) => {
                self.end(comm.pid, time);
                let mut process =
                    Process::new(comm.pid, comm.name.into(), Ledger::new(time), &mut self.outbox);
                process.is_new_program = true;
                self.processes.insert(comm.pid, process);
            }
            Record::Mmap(mmap) if mmap.executable && mmap.path.is_absolute() => {
                _ = self.processes.get_mut(&mmap.pid)?.program.get_or_insert_with(|| mmap.path.into())
            }
            Record::Fork(task) if task.pid == task.parent_pid => {
                self.processes.get_mut(&task.pid)?.threads += 1
            }
            Record::Fork(task) => {
                self.end(task.pid, time);
                self.advance(task.parent_pid, time);
                let parent = self.processes.get(&task.parent_pid)?;
                let mut child =
                    Process::new(task.pid, parent.name.clone(), parent.ledger.forked(time), &mut self.outbox);
                child.program = parent.program.clone();
                self.processes.insert(task.pid, child);
            }
            Record::Exit(task) => {
                let threads = &mut self.processes.get_mut(&task.pid)?.threads;
                *threads -= 1;
                (*threads == 0).then(|| self.end(task.pid, time));
            }
            _ => {}
        }
        Some(())
    }

    fn advance(&mut self, pid: i32, time: u64) -> Option<&mut Process> {
        let process = self.processes.get_mut(&pid)?;
        let is_its = |it: &mut Greeting| !process.has_greeted && self.clock.time_of(it.ticks) <= time;
        if let Some(waiting) = self.unclaimed.get_mut(&pid) {
            let greeting = waiting.pop_front_if(is_its);
            waiting.is_empty().then(|| self.unclaimed.remove(&pid));
            if let Some(Greeting { flags, ring, .. }) = greeting {
                let why = if flags & greeting::HAS_OLD_LIBRARY != 0 { Gap::OldLibrary } else { Gap::Limit };
                ring.is_none().then(|| self.gaps.add(why, process.program.clone().unwrap_or_default()));
                (process.ring, process.has_greeted) = (ring, true);
                process.ledger.uses_glibc = flags & greeting::USES_GLIBC != 0;
            }
        }
        process.advance(time, false, &self.clock, &mut self.outbox);
        Some(process)
    }

    fn end(&mut self, pid: i32, time: u64) {
        self.advance(pid, time);
        let Some(mut process) = self.processes.remove(&pid) else { return };
        let has_given_up =
            process.ring.as_ref().is_some_and(|ring| ring.orders.0.has_ended.swap(1, Relaxed) != 0);
        process.advance(time, true, &self.clock, &mut self.outbox);
        process.report(time, &mut self.outbox);
        let Some(program) = process.program else { return };
        has_given_up.then(|| self.gaps.add(Gap::GaveUp, &program));
        process.is_new_program.then(|| self.gaps.note_program(&program, process.has_greeted));
    }

    /// Only the analysis will know which register held the sample's address, so all are looked up.
    fn look_up(&mut self, time: u64, sample: &Sample) -> Option<()> {
        /// Smaller numbers are no addresses of blocks.
        const LEAST: u64 = 1 << 16;
        let process = self.advance(sample.pid, time)?;
        // Once a process has given up, its blocks may be gone.
        process.ring.as_ref().is_none_or(|ring| ring.orders.0.has_ended.load(Relaxed) == 0).then_some(())?;
        let registers = sample.registers().filter(|_| sample.event.is_timer());
        let values = registers.into_iter().flat_map(|it| it.values.iter()).chain(sample.data_address);
        let mut addresses =
            Vec::from_iter(values.map(|it| it << 8 >> 8).filter(|&it| (LEAST..1 << 48).contains(&it)));
        addresses.sort_unstable();
        addresses.dedup();
        let mut blocks =
            Vec::from_iter(addresses.into_iter().flat_map(|address| process.ledger.around(address)));
        blocks.sort_unstable();
        blocks.dedup();
        let news = (!blocks.is_empty()).then_some(News::Blocks { tid: sample.tid, blocks })?;
        self.outbox.records.push(HeapRecord { time, pid: sample.pid, news });
        Some(())
    }
}
