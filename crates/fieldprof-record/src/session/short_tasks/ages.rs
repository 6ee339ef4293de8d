//! How long each copy of a second timer has run, by the context switches that it reports.
//!
//! Counting its samples would not tell, since it leaves none when it fires in the kernel.

use std::collections::HashMap;

use super::ring::Seat;

struct Copy {
    /// The id of its original.
    timer: u64,
    cpu: u32,
    /// Nanoseconds, before it was last switched in.
    ran: u64,
    running_since: Option<u64>,
}

#[derive(Default)]
pub struct Ages {
    copies: HashMap<u32, Vec<Copy>>,
    ended: Vec<u32>,
}

impl Ages {
    fn find(&self, seat: Seat) -> Option<&Copy> {
        self.copies.get(&seat.thread)?.iter().find(|copy| copy.cpu == seat.cpu)
    }

    pub fn knows(&self, seat: Seat) -> bool {
        self.find(seat).is_some()
    }

    /// `None` if the thread has no copy on that CPU.
    pub fn at(&self, seat: Seat, time: u64) -> Option<u64> {
        self.find(seat)
            .map(|copy| copy.ran + copy.running_since.map_or(0, |since| time.saturating_sub(since)))
    }

    /// False if the thread turns out to have copies of two timers.
    pub fn switch(&mut self, timer: u64, seat: Seat, time: u64, is_out: bool) -> bool {
        let ran = self.at(seat, time).unwrap_or(0);
        let now = Copy { timer, cpu: seat.cpu, ran, running_since: (!is_out).then_some(time) };
        let copies = self.copies.entry(seat.thread).or_default();
        match copies.iter_mut().find(|copy| copy.cpu == seat.cpu) {
            Some(copy) => std::mem::replace(copy, now).timer == timer,
            None => {
                copies.push(now);
                true
            }
        }
    }

    pub fn forget_timers(&mut self, timers: &[u64]) {
        self.copies.retain(|_, copies| {
            copies.retain(|copy| !timers.contains(&copy.timer));
            !copies.is_empty()
        });
    }

    /// Takes effect at the next call: a ring that was drained earlier may still hold their records.
    pub fn forget_threads(&mut self, ended: Vec<u32>) {
        for thread in std::mem::replace(&mut self.ended, ended) {
            self.copies.remove(&thread);
        }
    }
}
