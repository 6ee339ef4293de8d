//! Turns the processor's ticks into the time that samples have.

use fieldprof_preload::ticks;
use rustix::time::{ClockId, clock_gettime};

#[derive(Clone, Copy)]
struct Reading {
    ticks: u64,
    time: u64,
}

impl Reading {
    /// Of a few tries, the one that was interrupted least.
    fn now() -> Self {
        let read = |_| {
            let (before, time, after) = (ticks(), clock_gettime(ClockId::MonotonicRaw), ticks());
            let time = time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64;
            (after.wrapping_sub(before), Self { ticks: before.midpoint(after), time })
        };
        (0..3).map(read).min_by_key(|it| it.0).expect("there are tries").1
    }
}

pub struct Clock {
    first: Reading,
    last: Reading,
    nanoseconds_per_tick: f64,
}

impl Clock {
    pub fn new() -> Self {
        let now = Reading::now();
        Self { first: now, last: now, nanoseconds_per_tick: 0.0 }
    }

    /// The time now. Ticks near this moment are converted best.
    pub fn read(&mut self) -> u64 {
        let (first, last) = (self.first, Reading::now());
        self.nanoseconds_per_tick =
            (last.time - first.time) as f64 / last.ticks.wrapping_sub(first.ticks).max(1) as f64;
        self.last = last;
        last.time
    }

    #[inline]
    pub fn time_of(&self, ticks: u64) -> u64 {
        let later = ticks.wrapping_sub(self.last.ticks) as i64 as f64 * self.nanoseconds_per_tick;
        self.last.time.saturating_add_signed(later as i64)
    }
}
