//! Which cache lines threads take turns on, within a fixed amount of memory.
//!
//! Most lines are seen once. So once many are being followed, a new one is only glimpsed, in a table
//! of fixed size, until it changes hands quickly.

use std::ops::Range;

use fieldprof_perfdata::Snoop;
use fieldprof_profile::{CacheLine, Resolved};
use hashbrown::HashMap;

use super::line::{Arrival, Handover, Line, Progress, Touch};
use super::sites::SiteId;
use super::spot::{Space, Spot, ThreadId};

/// Timer samples further apart than this many periods do not use a line in the same period of time.
const SAME_PERIOD: u64 = 100;
/// A thread that was sampled within this many periods has been running all along.
const STILL_RUNNING: u64 = 4;
/// A scheduler lets a thread run for about this many nanoseconds at a time. Threads that change
/// places so often are both at work, and would run at once if the machine were less busy.
const TIME_SLICE: u64 = 6_000_000;
/// Without a timer, samples this many nanoseconds apart count as simultaneous.
const MOMENT: u64 = 2_000_000;
/// This many lines are followed from their first sample on.
const ROOM: usize = 1024;
const GLIMPSES: usize = 1 << 14;
/// Lines that show no contention are forgotten each time this many samples have passed.
const MEMORY: u64 = 1 << 16;
/// The most [`Line::weight`] in all. A unit is about 60 bytes.
const MOST_WEIGHT: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Use {
    thread: ThreadId,
    /// Whether it writes, or the hardware says that another core has.
    is_dirty: bool,
    time: u64,
    /// When the thread's unbroken run of uses began.
    since: u64,
}

#[derive(Default)]
pub(crate) struct Traffic {
    pub line: CacheLine,
    /// Each with its latest use, and the number of that sample.
    lines: HashMap<Spot, (Use, u64, Box<Line>)>,
    glimpses: Vec<Option<(Spot, Use)>>,
    first_cpu: Option<u32>,
    /// Whether samples come from several processors. On one, no thread takes a line from another.
    has_cores: bool,
    threads: Vec<Progress>,
    previous_visits: Vec<(Spot, u32)>,
    serial: u64,
}

impl Traffic {
    pub fn is_confined(&self) -> bool {
        self.first_cpu.is_some()
            && !self.has_cores
            && self.lines.values().any(|(.., line)| line.is_contended(true))
    }

    /// False if no thread uses one range of a line's addresses while another thread uses the other.
    pub fn may_coincide(&self, line: &Line, one: &Range<u64>, other: &Range<u64>) -> bool {
        line.may_coincide(one, other, &self.threads)
    }

    /// In order.
    pub fn contended(&self) -> Vec<(Spot, &Line)> {
        let whole = 0..self.line.bytes();
        let mut lines: Vec<_> = self.lines.iter().map(|(&spot, (.., line))| (spot, &**line)).collect();
        lines
            .retain(|(_, line)| line.is_contended(self.has_cores) && self.may_coincide(line, &whole, &whole));
        lines.sort_by_key(|&(spot, _)| spot);
        lines
    }

    pub(super) fn see(
        &mut self,
        thread: ThreadId,
        site: SiteId,
        event: u32,
        sample: &Resolved,
        touches: &mut [Touch],
    ) {
        self.serial += 1;
        if self.serial.is_multiple_of(MEMORY) {
            self.forget();
        }
        self.has_cores |= sample.cpu.is_some_and(|cpu| *self.first_cpu.get_or_insert(cpu) != cpu);
        self.threads.resize_with(self.threads.len().max(thread as usize + 1), Progress::default);
        let (time, progress) = (sample.time.unwrap_or(0), &mut self.threads[thread as usize]);
        let previous_time = (progress.samples > 0).then_some(progress.time);
        (progress.samples, progress.time) = (progress.samples + 1, time);
        std::mem::swap(&mut progress.visits, &mut self.previous_visits);
        progress.visits.clear();
        // Only a timer's period is a time. Other events have to do with the order of their samples.
        let period = (sample.event.is_timer() && sample.time.is_some()).then_some(sample.period);
        let running_since = time.saturating_sub(period.map_or(MOMENT, |period| period.saturating_mul(2)));

        let size = self.line;
        let line_of = |&Touch { spot, .. }: &Touch| Spot {
            address: spot.address - size.offset_of(spot.address),
            ..spot
        };
        touches.sort_by_key(line_of);
        for touches in touches.chunk_by(|a, b| line_of(a) == line_of(b)) {
            let is_modified = |touch: &Touch| touch.site == site && sample.snoop == Some(Snoop::HitModified);
            let is_dirty = touches.iter().any(|touch| touch.writes || is_modified(touch));
            let (spot, this) = (line_of(&touches[0]), Use { thread, is_dirty, time, since: time });
            let (last, serial, line) = match self.lines.get_mut(&spot) {
                Some(followed) => followed,
                None => {
                    if self.lines.len() >= ROOM {
                        self.glimpses.resize(GLIMPSES, None);
                        let glimpse = &mut self.glimpses[glimpse_of(spot)];
                        let (_, last) =
                            glimpse.insert(glimpse.filter(|known| known.0 == spot).unwrap_or((spot, this)));
                        let handover = last.pass_to(this, period, previous_time, &self.threads);
                        if handover.is_none_or(|handover| handover == Handover::Slow) {
                            continue;
                        }
                    }
                    self.lines.entry(spot).or_insert((this, 0, Box::new(Line::new(size))))
                }
            };
            *serial = self.serial;
            let handover = last.pass_to(this, period, previous_time, &self.threads);
            let previous = self.previous_visits.iter().find(|visit| visit.0 == spot).map(|visit| visit.1);
            let (period, snoop) = (sample.period, sample.snoop);
            let arrival = Arrival { thread, site, event, period, snoop, touches, previous, running_since };
            let visit = line.see(&arrival, handover, &self.threads);
            self.threads[thread as usize].visits.extend(visit.map(|visit| (spot, visit)));
        }
    }

    fn forget(&mut self) {
        if self.lines.len() >= ROOM {
            let is_recent = |serial: u64| serial + MEMORY > self.serial;
            self.lines.retain(|_, (_, serial, line)| {
                line.is_contended(true) || (is_recent(*serial) && line.is_promising())
            });
        }
        let mut lines: Vec<_> =
            self.lines.iter().map(|(&spot, (.., line))| (line.turns(), spot, line.weight())).collect();
        let mut weight: usize = lines.iter().map(|line| line.2).sum();
        if weight > MOST_WEIGHT {
            lines.sort_unstable();
        }
        for (_, spot, own) in lines {
            if weight <= MOST_WEIGHT {
                break;
            }
            self.lines.remove(&spot);
            weight -= own;
        }
    }
}

/// The hash is a fixed one, so that every run gives the same findings.
fn glimpse_of(spot: Spot) -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let (Space::Private(_, number) | Space::File(_, number)) = spot.space;
    ((spot.address ^ number << 40).wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - GLIMPSES.ilog2())) as usize
}

impl Use {
    /// Becomes the next use, and says how the line changed hands if it did with a write.
    #[inline]
    fn pass_to(
        &mut self,
        next: Self,
        period: Option<u64>,
        previous_time: Option<u64>,
        threads: &[Progress],
    ) -> Option<Handover> {
        let last = std::mem::replace(self, next);
        if last.thread == next.thread {
            self.since = last.since;
            return None;
        }
        let ran_at_once = period.is_none_or(|period| {
            let is_within =
                |periods: u64, then: u64| next.time.saturating_sub(then) <= period.saturating_mul(periods);
            let overlaps =
                |mine| is_within(STILL_RUNNING, mine) && threads[last.thread as usize].time >= mine;
            is_within(SAME_PERIOD, last.time) && previous_time.is_some_and(overlaps)
        });
        let was_brief = last.time.saturating_sub(last.since) <= TIME_SLICE
            && next.time.saturating_sub(last.time) <= 8 * TIME_SLICE;
        (last.is_dirty || next.is_dirty).then_some(match (ran_at_once, was_brief) {
            (true, _) => Handover::Turn,
            (false, true) => Handover::Slice,
            (false, false) => Handover::Slow,
        })
    }
}
