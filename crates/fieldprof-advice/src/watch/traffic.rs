//! Which threads take turns on a cache line.

use std::ops::Range;

use fieldprof_perfdata::{Sample, Snoop};
use hashbrown::HashMap;

use super::SiteId;
use super::meetings::{Bytes, Meetings, Progress};
use crate::lines::LINE;

/// Timer samples further apart than this many periods do not use a line in the same period of time.
const SAME_PERIOD: u64 = 100;
/// A thread that was sampled within this many periods has been running all along.
const STILL_RUNNING: u64 = 4;
/// A line with fewer turns than this may have them by chance.
const LEAST_TURNS: u64 = 4;
/// One in this many of the rarer side's uses must be a turn. Threads that hand a line over now and
/// then have fewer.
const USES_PER_TURN: u64 = 30;
/// A scheduler lets a thread run for about this many nanoseconds at a time. Threads that change
/// places so often are both at work, and would run at once if the machine were less busy.
const TIME_SLICE: u64 = 6_000_000;
/// Without a timer, samples this many nanoseconds apart count as simultaneous.
const MOMENT: u64 = 2_000_000;
const LEAST_SLICES: u64 = 6;
/// Lines without turns are forgotten once this many samples have passed them by.
const MEMORY: u64 = 1 << 16;
const MOST_PARTIES: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ThreadId {
    pub recording: u32,
    pub pid: i32,
    pub tid: i32,
}

/// What an address counts in. The first number is the recording's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Space {
    /// One address space. Equal addresses of forked processes are different memory.
    Private(u32, u64),
    /// A file that is mapped shared, wherever each process has it.
    File(u32, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Place {
    pub space: Space,
    pub address: u64,
}

impl Place {
    pub fn moved(self, distance: i64) -> Self {
        Self { address: self.address.wrapping_add_signed(distance), ..self }
    }

    fn line(self) -> Self {
        Self { address: self.address - self.address % LINE, ..self }
    }
}

/// An access that a sample shows to be running.
pub(super) struct Touch {
    pub place: Place,
    pub width: u32,
    pub site: SiteId,
    pub writes: bool,
    /// The address in the site's binary, should the data be a global.
    pub link_address: Option<u64>,
    pub is_sampled: bool,
}

/// One thread's use of some bytes of a line, by one instruction.
#[derive(Clone, Debug)]
pub(crate) struct Party {
    pub thread: ThreadId,
    pub site: SiteId,
    pub address: u64,
    pub link_address: Option<u64>,
    pub writes: bool,
    pub event: usize,
    /// The turns that it had a part in.
    pub turns: u64,
    pub samples: u64,
    pub period: u64,
    /// Samples whose data came from another core's cache.
    pub snoops: u64,
}

/// One sample's use of a line.
#[derive(Default)]
struct Use {
    thread: ThreadId,
    time: u64,
    /// When the thread's unbroken run of uses began.
    since: u64,
    /// The sample's number.
    serial: u64,
    /// Whether it writes, or the hardware says that another core has.
    is_dirty: bool,
    parties: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Line {
    parties: Vec<Party>,
    last: Option<Use>,
    /// How often the line went from one running thread to another, with one of them writing.
    turns: u64,
    /// How often it went to another thread after no more than a time slice, though not at once.
    slices: u64,
    /// How often it went to another thread after longer.
    handovers: u64,
    /// Uses by thread, in order of appearance.
    uses: Vec<(ThreadId, u64)>,
    /// Samples for which the hardware says whether another core had the line.
    snoop_reports: u64,
    meetings: Meetings,
}

/// Those of some addresses that lie in the line of the first.
fn bytes_of(addresses: &Range<u64>) -> Bytes {
    let (start, length) = (addresses.start % LINE, addresses.end.saturating_sub(addresses.start));
    Bytes::MAX >> (u64::from(Bytes::BITS) - length.clamp(1, LINE - start)) << start
}

impl Line {
    /// Whether its threads were seen to run at the same instant.
    pub fn is_simultaneous(&self) -> bool {
        let uses = self.uses.iter().map(|&(_, uses)| uses);
        let rarer = uses.clone().sum::<u64>() - uses.max().unwrap_or(0);
        self.turns >= LEAST_TURNS && self.turns * USES_PER_TURN >= rarer
    }

    fn is_contended(&self, has_cores: bool) -> bool {
        let is_sliced =
            has_cores && self.slices >= LEAST_SLICES && self.slices + self.turns >= self.handovers;
        let is_disproved = self.snoop_reports > 0 && self.parties.iter().all(|party| party.snoops == 0);
        (self.is_simultaneous() || is_sliced) && !is_disproved
    }

    /// Those with a part in more than the odd turn. That leaves out the code that set things up.
    pub fn contenders(&self) -> Vec<&Party> {
        let threads = self.uses.len().max(2) as u64;
        self.parties
            .iter()
            .filter(|party| party.turns > 1 + (self.turns + self.slices) / (100 * threads))
            .collect()
    }

    fn party(&mut self, thread: ThreadId, event: usize, touch: &Touch) -> Option<usize> {
        let Touch { site, writes, link_address, place: Place { address, .. }, .. } = *touch;
        let key = (thread, site, address, writes, event);
        let found = self.parties.iter().position(|p| (p.thread, p.site, p.address, p.writes, p.event) == key);
        found.or_else(|| {
            let (turns, samples, period, snoops) = Default::default();
            let party =
                Party { thread, site, address, link_address, writes, event, turns, samples, period, snoops };
            (self.parties.len() < MOST_PARTIES).then(|| self.parties.push(party))?;
            Some(self.parties.len() - 1)
        })
    }
}

#[derive(Default)]
pub(crate) struct Traffic {
    lines: HashMap<Place, Line>,
    first_cpu: Option<u32>,
    /// Whether samples come from several processors. On one, no thread takes a line from another.
    has_cores: bool,
    threads: HashMap<ThreadId, Progress>,
    serial: u64,
}

impl Traffic {
    pub fn is_confined(&self) -> bool {
        self.first_cpu.is_some() && !self.has_cores && self.lines.values().any(|line| line.is_contended(true))
    }

    /// False if no thread uses one range of a line's addresses while another thread uses the other.
    pub fn may_coincide(&self, line: &Line, one: &Range<u64>, other: &Range<u64>) -> bool {
        line.meetings.may_coincide(bytes_of(one), bytes_of(other), &self.threads)
    }

    /// In order.
    pub fn contended(&self) -> Vec<(Place, &Line)> {
        let is_contended = |line: &Line| {
            line.is_contended(self.has_cores) && self.may_coincide(line, &(0..LINE), &(0..LINE))
        };
        let lines = self.lines.iter().filter(|(_, line)| is_contended(line));
        let mut lines: Vec<_> = lines.map(|(&place, line)| (place, line)).collect();
        lines.sort_by_key(|&(place, _)| place);
        lines
    }

    pub(super) fn see(&mut self, thread: ThreadId, sample: &Sample, event: usize, touches: &mut [Touch]) {
        self.serial += 1;
        if self.serial.is_multiple_of(MEMORY) {
            let is_recent = |last: &Use| last.serial + MEMORY > self.serial;
            self.lines.retain(|_, line| {
                line.turns + line.slices >= LEAST_TURNS || line.last.as_ref().is_some_and(is_recent)
            });
        }
        self.has_cores |= sample.cpu.is_some_and(|cpu| *self.first_cpu.get_or_insert(cpu) != cpu);
        let time = sample.time.unwrap_or(0);
        let progress = self.threads.entry(thread).or_default();
        let previous = (progress.samples > 0).then_some(progress.time);
        *progress = Progress { samples: progress.samples + 1, time };
        // Only a timer's period is a time. Other events have to do with the order of their samples.
        let period = (sample.event.is_timer() && sample.time.is_some()).then_some(sample.period);
        let ran_at_once = |other: &Use| {
            let is_recent = |then: u64, periods: u64| {
                period.is_none_or(|period| time.saturating_sub(then) <= period.saturating_mul(periods))
            };
            let overlaps = |mine| is_recent(mine, STILL_RUNNING) && self.threads[&other.thread].time >= mine;
            period.is_none() || (is_recent(other.time, SAME_PERIOD) && previous.is_some_and(overlaps))
        };
        let snoop = sample.data_source.and_then(|source| source.snoop());
        let is_snooped = matches!(snoop, Some(Snoop::HitModified | Snoop::Peer));

        touches.sort_by_key(|touch| touch.place.line());
        for touches in touches.chunk_by(|a, b| a.place.line() == b.place.line()) {
            let line = self.lines.entry(touches[0].place.line()).or_default();
            let touched = |touch: &Touch| touch.place.address..touch.place.moved(touch.width.into()).address;
            let bytes = touches.iter().fold(0, |bytes, touch| bytes | bytes_of(&touched(touch)));
            let moment = period.map_or(MOMENT, |period| period.saturating_mul(2));
            line.meetings.see(thread, bytes, &self.threads, time.saturating_sub(moment));
            let since =
                line.last.as_ref().filter(|last| last.thread == thread).map_or(time, |last| last.since);
            let mut this = Use { thread, time, since, serial: self.serial, ..Use::default() };
            for touch in touches {
                let Some(index) = line.party(thread, event, touch) else { continue };
                this.parties.push(index);
                this.is_dirty |= touch.writes;
                if touch.is_sampled {
                    let party = &mut line.parties[index];
                    party.samples += 1;
                    party.period = party.period.saturating_add(sample.period);
                    party.snoops += u64::from(is_snooped);
                    line.snoop_reports += u64::from(snoop.is_some() && !touch.writes);
                    this.is_dirty |= snoop == Some(Snoop::HitModified);
                }
            }
            match line.uses.iter().position(|&(user, _)| user == thread) {
                Some(known) => line.uses[known].1 += 1,
                None if line.uses.len() < MOST_PARTIES => line.uses.push((thread, 1)),
                None => {}
            }
            if let Some(last) = &line.last
                && last.thread != thread
                && (last.is_dirty || this.is_dirty)
            {
                let was_brief = last.time.saturating_sub(last.since) <= TIME_SLICE
                    && time.saturating_sub(last.time) <= 8 * TIME_SLICE;
                let (count, contends) = match ran_at_once(last) {
                    true => (&mut line.turns, true),
                    false if was_brief => (&mut line.slices, true),
                    false => (&mut line.handovers, false),
                };
                *count += 1;
                last.parties
                    .iter()
                    .chain(&this.parties)
                    .for_each(|&party| line.parties[party].turns += u64::from(contends));
            }
            line.last = Some(this);
        }
    }
}
