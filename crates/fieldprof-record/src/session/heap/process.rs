//! One run of a program in one process: its ring, and what that has told.

use std::path::PathBuf;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use fieldprof_perfdata::heap::{HeapRecord, News, Run};
use fieldprof_preload::protocol::{DEEPEST, Event, SLOTS};

use super::budget::{self, Budget};
use super::clock::Clock;
use super::ledger::Ledger;
use crate::sys::HeapRing;

/// What is to be written, and the numbers that have been given out.
#[derive(Default)]
pub struct Outbox {
    pub records: Vec<HeapRecord>,
    stacks: u32,
    runs: u32,
}

pub struct Process {
    pub pid: i32,
    pub name: String,
    /// Its program's file, once that is mapped.
    pub program: Option<PathBuf>,
    /// Whether it began with `exec`, and so has to greet us.
    pub is_new_program: bool,
    pub has_greeted: bool,
    pub threads: u32,
    pub ledger: Ledger,
    pub ring: Option<HeapRing>,
    number: u32,
    position: u64,
    /// The ring's count when the budget was last consulted.
    picks: u64,
    budget: Budget,
    frames: Vec<u64>,
    /// When its totals are next written, in case we are killed.
    due: u64,
}

const SECOND: u64 = 1_000_000_000;

impl Process {
    pub fn new(pid: i32, name: String, ledger: Ledger, outbox: &mut Outbox) -> Self {
        outbox.runs += 1;
        Self {
            pid,
            name,
            program: None,
            is_new_program: false,
            has_greeted: false,
            threads: 1,
            due: ledger.start + SECOND,
            ledger,
            ring: None,
            number: outbox.runs,
            position: 0,
            picks: 0,
            budget: Budget::default(),
            frames: Vec::new(),
        }
    }

    /// Reads its events up to a time. If it `has_ended`, those that a thread left half written are passed over.
    pub fn advance(&mut self, limit: u64, has_ended: bool, clock: &Clock, outbox: &mut Outbox) {
        /// Room is handed back, and the budget consulted, after so many events.
        const BATCH: u64 = 4096;
        let Some(ring) = self.ring.take() else { return };
        let end = ring.written.0.head.load(Acquire).min(self.position + SLOTS);
        while self.position < end {
            match ring.get(self.position) {
                Some(event) if self.apply(event, limit, clock, outbox) => {}
                None if has_ended => self.frames.clear(),
                _ => break,
            }
            self.position += 1;
            if self.position.is_multiple_of(BATCH) {
                ring.tail.0.store(self.position, Release);
                self.steer(&ring, limit);
            }
        }
        ring.tail.0.store(self.position, Release);
        self.steer(&ring, limit);
        self.ring = Some(ring);
    }

    /// It goes by what the process has written, since we may be well behind that.
    fn steer(&mut self, ring: &HeapRing, time: u64) {
        let all = ring.written.0.picks.load(Relaxed);
        let picks = all.saturating_sub(std::mem::replace(&mut self.picks, all));
        let thinning = self.budget.thinning(time, picks, self.ledger.blocks());
        for (order, value) in [
            (&ring.orders.0.thinning, thinning),
            (&ring.orders.0.shortening, budget::shortening(self.ledger.stacks())),
        ] {
            // Each store takes the line from every thread of the process.
            (order.load(Relaxed) != value).then(|| order.store(value, Relaxed));
        }
    }

    /// False if the event is later than the limit.
    fn apply(&mut self, event: Event, limit: u64, clock: &Clock, outbox: &mut Outbox) -> bool {
        let time = match event {
            Event::Frames(_) => 0,
            Event::Allocated { ticks, .. }
            | Event::Freed { ticks, .. }
            | Event::Kept { ticks, .. }
            | Event::Stack { ticks, .. } => clock.time_of(ticks),
        };
        // No event is from the far future, so a damaged one does not hold up the rest.
        if (limit.saturating_add(1)..limit.saturating_add(60 * SECOND)).contains(&time) {
            return false;
        }
        let time = time.min(limit);
        match event {
            Event::Allocated { address, size, thinning, stack, .. } => {
                self.ledger.allocate(time, address, size, thinning, stack)
            }
            Event::Freed { address, .. } => self.ledger.free(time, address),
            Event::Kept { address, .. } => self.ledger.keep(time, address),
            Event::Frames(frames) => {
                self.frames.extend(frames.into_iter().filter(|&it| it != 0).take(DEEPEST - self.frames.len()))
            }
            Event::Stack { stack: hash, .. } => {
                let (stack, frames) = (outbox.stacks, std::mem::take(&mut self.frames));
                if self.ledger.add_stack(hash, stack) {
                    outbox.stacks += 1;
                    outbox.records.push(HeapRecord {
                        time,
                        pid: self.pid,
                        news: News::Stack { stack, frames },
                    });
                }
            }
        }
        true
    }

    pub fn is_busy(&self) -> bool {
        self.ring.as_ref().is_some_and(|ring| ring.written.0.head.load(Relaxed) > self.position + SLOTS / 256)
    }

    /// Writes its totals after one second, and then each time its age has doubled.
    pub fn report_if_due(&mut self, time: u64, outbox: &mut Outbox) {
        if time >= self.due {
            self.due = time + time.saturating_sub(self.ledger.start);
            self.report(time, outbox);
        }
    }

    pub fn report(&self, time: u64, outbox: &mut Outbox) {
        let (ledger, pid) = (&self.ledger, self.pid);
        let run = News::Run(Run {
            number: self.number,
            uses_glibc: ledger.uses_glibc,
            nanoseconds: time.saturating_sub(ledger.start),
            peak_after: ledger.peak_time.saturating_sub(ledger.start),
            name: self.name.clone(),
        });
        let all = [run].into_iter().chain(ledger.totals(time).map(News::Totals));
        outbox.records.extend(all.filter(|_| self.ring.is_some()).map(|news| HeapRecord { time, pid, news }));
    }
}
