//! One recording, from opening its events to closing its file.

mod binaries;
mod command;
mod counters;
mod destination;
mod heap;
pub(crate) mod kernel;
mod mappings;
mod outcome;
mod paging;
mod pipe;
mod procfs;
mod short_tasks;
mod sink;
mod snapshot;
mod target;

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use fieldprof_perfdata::heap::{HeapRecord, News};
use fieldprof_perfdata::{Cache, CpuMode, Header, RawRecord, Summary};

use self::counters::{Counters, Total};
use self::destination::Claim;
pub use self::destination::Earlier;
pub use self::outcome::{Notice, Outcome, Stop};
use self::short_tasks::ShortTasks;
use self::sink::Sink;
use self::target::Target;
use crate::error::{Error, Result};
use crate::events::Planner;
use crate::host::Host;
use crate::options::Options;
use crate::sys::{self, Child, Kernel, Signals};

/// The rings are drained at least this often, which is all that a killed recorder loses.
const TICK: Duration = Duration::from_millis(100);

/// Records until the target ends, the time is up, or SIGINT, SIGTERM or SIGHUP arrives.
///
/// It handles those signals for the whole process meanwhile, so only one call may run at a time.
/// On an error nothing was recorded, and an earlier recording is where it was.
pub fn record(options: &Options, mut tell: impl FnMut(Notice)) -> Result<Outcome> {
    let machine = Host::read(Path::new("/"));
    let planner = Planner::new(&machine, &Kernel, options)?;
    let plan = planner.plan()?;
    plan.warnings.iter().for_each(|warning| tell(Notice::Warning(warning.clone())));
    let claim = Claim::new(&options.output)?;
    let unwritable = || Error::system(format!("cannot write {}", options.output.display()));
    let unstartable = |error| command::explain(options, error);

    // The command is forked first, so as to inherit none of our changes to signals and limits.
    let heap = options.heap.then(|| heap::Preparation::new(options)).transpose();
    let heap = heap.map_err(Error::system("cannot open a socket to follow allocations"))?;
    let held =
        command::hold(options, heap.as_ref().map_or(&[], |it| &it.environment)).map_err(unstartable)?;
    let signals = Signals::catch().map_err(Error::system("cannot catch signals"))?;
    let symbols = plan.wants_kernel().then(kernel::Symbols::read);
    if let Some(None) = symbols {
        tell(Notice::Warning(kernel::hidden_addresses(&machine)));
    }
    let target = Target::new(options, plan.whole_cpus, held.as_ref().map(|held| held.pid))?;
    let mut counters = Counters::open(&plan, &target, &machine)?;
    if let Some(warning) = counters.map_rings(options.buffer_pages)? {
        tell(Notice::Warning(warning));
    }

    let destination = claim.open().map_err(unwritable())?;
    let mut session = Session {
        sink: Sink::new(&destination, header(&machine, &counters)).map_err(unwritable())?,
        short_tasks: ShortTasks::new(&plan, &counters, planner.support.inherited_reads),
        heap: heap.map(|it| it.start(header(&machine, &counters), held.as_ref().map(|held| held.pid))),
        round_began: Instant::now(),
        has_open_round: false,
        counters,
        modules: None,
        drops_kernel_samples: plan.has_stray_kernel_samples(),
        clock: plan.clock(),
        memory: paging::Before::now(),
        records: Vec::new(),
    };
    if let Some((pmu, clock)) = session.counters.trace() {
        session.sink.write(|writer| writer.begin_trace(pmu, clock)).map_err(unwritable())?;
    }
    if let Some(symbols) = symbols.flatten() {
        session.map_kernel(&symbols).map_err(unwritable())?;
    }
    if !target.starts_on_exec {
        session.counters.set_enabled(true).map_err(Error::system("cannot start the events"))?;
    }
    let deadline = options.duration.and_then(|duration| Instant::now().checked_add(duration));
    // After enabling, so that every mapping is either in the snapshot or reported by the kernel.
    let mut snapshot = snapshot::Snapshot::default();
    for &pid in &target.processes {
        snapshot.write(pid, &mut session.sink).map_err(unwritable())?;
    }

    let mut child = held.map(|held| held.release().map_err(unstartable)).transpose()?;
    tell(Notice::Sampling(plan.describe()));
    let stop = session.run(options, &signals, deadline, child.as_mut());
    let (stop, summary) = session.finish(stop, &mut tell);
    if let Some(cpus) = machine.newly_online(Path::new("/")).filter(|_| options.cpus.is_none()) {
        tell(Notice::Warning(format!(
            "CPUs that came online while recording were not sampled: {cpus}; record again"
        )));
    }
    let status = child.and_then(|child| command::end(child, &stop, &signals, &mut tell));
    let has_failed = match stop {
        Stop::TargetEnded => status.is_some_and(|status| !status.success()),
        Stop::TimeUp | Stop::Signal(_) => false,
        Stop::WriteFailed(_) => true,
    };
    let earlier = destination.settle(summary.as_ref().map(Summary::samples), has_failed);
    Ok(Outcome { stop, summary, status, earlier })
}

fn header(machine: &Host, counters: &Counters) -> Header {
    let (names, mut header) = (sys::system_names(), Header::new(counters.events.clone()));
    header.groups = counters.groups.clone();
    (header.hostname, header.os_release, header.arch) =
        (Some(names.host), Some(names.release), Some(names.architecture));
    header.recorder_version = Some(concat!("fieldprof ", env!("CARGO_PKG_VERSION")).into());
    header.cpu_description = machine.cpu_info.get("model name").cloned();
    header.cpu_id = machine.cpu_id.clone();
    header.cpus_online = Some(machine.online.0.len() as u32);
    header.cpus_available = machine.online.0.last().map(|last| last + 1);
    header.command_line = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    header.caches = Cache::of_this_machine();
    header.pmus = machine.pmus.iter().map(|pmu| (pmu.number, pmu.name.clone())).collect();
    header
}

struct Session {
    counters: Counters,
    sink: Sink,
    modules: Option<kernel::Modules>,
    drops_kernel_samples: bool,
    /// The event that counts the target's CPU time.
    clock: Option<usize>,
    memory: paging::Before,
    short_tasks: Option<ShortTasks>,
    heap: Option<heap::Follower>,
    round_began: Instant,
    has_open_round: bool,
    records: Vec<u8>,
}

impl Session {
    fn map_kernel(&mut self, symbols: &kernel::Symbols) -> io::Result<()> {
        symbols.write(&mut self.sink)?;
        self.modules.insert(kernel::Modules::default()).write_new(&mut self.sink)
    }

    fn run(
        &mut self,
        options: &Options,
        signals: &Signals,
        deadline: Option<Instant>,
        mut child: Option<&mut Child>,
    ) -> Stop {
        loop {
            let left = deadline.map_or(TICK, |deadline| deadline.saturating_duration_since(Instant::now()));
            if let Some(signal) = signals.take() {
                return Stop::Signal(signal);
            } else if child.as_mut().is_some_and(|child| child.status().is_some())
                || target::named_tasks_have_ended(options)
            {
                return Stop::TargetEnded;
            } else if left.is_zero() {
                return Stop::TimeUp;
            }
            let tick = self.short_tasks.as_ref().map_or(TICK, |tasks| tasks.tick().min(TICK));
            let tick = self.heap.as_ref().map_or(tick, |heap| heap.tick().min(tick));
            self.counters.wait(signals.descriptor(), left.min(tick));
            let ends_round = tick == TICK || self.round_began.elapsed() >= TICK;
            if let Err(error) = self.drain(ends_round) {
                return Stop::WriteFailed(error);
            }
        }
    }

    /// One pass over the rings.
    fn drain(&mut self, ends_round: bool) -> io::Result<()> {
        self.records.clear();
        self.heap.iter_mut().for_each(heap::Follower::begin_pass);
        self.counters.rings().for_each(|(_, ring)| ring.drain(&mut self.records));
        if let Some(tasks) = &mut self.short_tasks {
            tasks.sift(&mut self.records);
            tasks.steer(&self.counters);
        }
        if let Some(modules) = self.modules.as_mut().filter(|_| ends_round) {
            modules.write_new(&mut self.sink)?;
        }
        self.has_open_round |= !self.records.is_empty();
        self.sink.write_contents()?;
        let news = self.heap.as_mut().map(|heap| heap.follow(&self.records)).unwrap_or_default();
        self.sink.write_heap(&news)?;
        self.sink.write_ring(&mappings::complete(&self.records), |record| {
            !self.drops_kernel_samples || matches!(record.sample_mode, None | Some(CpuMode::User))
        })?;
        self.drain_traces()?;
        if ends_round {
            self.round_began = Instant::now();
            if std::mem::take(&mut self.has_open_round) {
                self.sink.write(|writer| writer.finish_round())?;
            }
        }
        Ok(())
    }

    fn drain_traces(&mut self) -> io::Result<()> {
        let has_overflowed = RawRecord::split(&self.records).any(|record| record.tells_of_full_trace());
        for (cpu, ring) in self.counters.rings() {
            self.records.clear();
            let offset = ring.drain_trace(&mut self.records);
            if !self.records.is_empty() {
                self.has_open_round = true;
                self.sink.write(|writer| writer.trace(cpu, offset, &self.records))?;
            }
        }
        if has_overflowed { self.counters.resume_trace() } else { Ok(()) }
    }

    fn finish_heap(&mut self, tell: &mut impl FnMut(Notice)) -> io::Result<()> {
        /// A build may start many programs that cannot be followed.
        const MOST_WARNINGS: usize = 5;
        let news = self.heap.take().map(heap::Follower::finish).unwrap_or_default();
        let warning = |record: &HeapRecord| match &record.news {
            News::Gap { why, program } => Some(format!("{} {why}", program.display())),
            _ => None,
        };
        news.iter().filter_map(warning).take(MOST_WARNINGS).for_each(|it| tell(Notice::Warning(it)));
        self.sink.write_heap(&news)
    }

    fn write_totals(&mut self, totals: &[Total]) -> io::Result<()> {
        let lost = totals.iter().map(|total| total.lost).sum();
        if lost > 0 {
            self.sink.write(|writer| writer.lost_in_total(lost))?;
        }
        let paging = self.memory.paging();
        self.sink.write(|writer| writer.paging(paging))?;
        match self.clock.and_then(|clock| Some((clock, totals.get(clock)?.count))) {
            Some((clock, nanoseconds)) => self.sink.write(|writer| writer.cpu_time(clock, nanoseconds)),
            None => Ok(()),
        }
    }

    fn finish(mut self, mut stop: Stop, tell: &mut impl FnMut(Notice)) -> (Stop, Option<Summary>) {
        // Closing the events stops them in any case.
        let _ = self.counters.set_enabled(false);
        if !matches!(stop, Stop::WriteFailed(_)) {
            let totals = self.counters.totals().unwrap_or_else(|error| {
                tell(Notice::Warning(format!("cannot count lost samples and CPU time: {error}")));
                Vec::new()
            });
            let result = self
                .drain(true)
                .and_then(|()| self.finish_heap(tell))
                .and_then(|()| self.write_totals(&totals));
            stop = result.map_or_else(Stop::WriteFailed, |()| stop);
        }
        drop((self.short_tasks, self.counters));
        let is_whole = !matches!(stop, Stop::WriteFailed(_));
        let closed = self.sink.close(is_whole);
        closed.warnings.into_iter().for_each(|warning| tell(Notice::Warning(warning)));
        (closed.result.err().filter(|_| is_whole).map_or(stop, Stop::WriteFailed), closed.summary)
    }
}
