//! Gives threads and processes that run only briefly their share of a timer's samples.
//!
//! A new task inherits the timer with a whole period to go, so nothing that it does before then is
//! ever sampled. The kernel has no way to start a copy partway. But a copy takes the period that its
//! original has at the time of the fork. So while tasks start often, each thread that starts them gets
//! a second timer, whose period changes every millisecond. Young tasks are sampled by their copies of
//! that one, and [`odds`] thins those samples until each stands for one usual period. They are written
//! as the first timer's, whose own samples of young tasks are left out.

mod ages;
mod odds;
mod ring;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::time::{Duration, Instant};

use fieldprof_perfdata::abi::{flag, pmu, sample, software};
use fieldprof_perfdata::{Attr, RawRecord};

use self::ages::Ages;
use self::odds::{Draws, Thinning};
use self::ring::{Entry, Sampled};
use super::counters::Counters;
use crate::events::Plan;
use crate::sys::Counter;

const BUSY_TICK: Duration = Duration::from_millis(1);
/// Tasks that start within this time after a quiet spell have the first timer only.
const QUIET_TICK: Duration = Duration::from_millis(10);
/// A copy's period cannot be changed, so a task that lives on is freed of it by closing the original.
/// That is put off for this long, since all other copies go too.
const LEAST_LIFE: Duration = Duration::from_millis(100);
/// With a shorter period, in nanoseconds, a second timer could not fire much sooner.
const LEAST_PERIOD: u64 = 100_000;
const MOST_SPAWNERS: usize = 64;
const TIMERS_PER_TICK: usize = 128;

/// Tasks started and samples taken, with the past fading.
#[derive(Default)]
struct Churn {
    births: f64,
    samples: f64,
}

impl Churn {
    fn fade(&mut self, time: Duration) {
        const HALF_LIFE: f64 = 0.5;
        let rest = 0.5_f64.powf(time.as_secs_f64() / HALF_LIFE);
        (self.births, self.samples) = (self.births * rest, self.samples * rest);
    }

    /// A task loses half a sample on average, so this is where 3% would go missing.
    fn matters(&self) -> bool {
        self.births > 2.5 && self.births * 16.0 > self.samples
    }
}

/// The second timer of a thread that starts tasks.
struct Spawner {
    /// One for each CPU.
    timers: Vec<Counter>,
    ids: Vec<u64>,
    _separator: Counter,
    opened: Instant,
}

/// Stands between the ring buffers and the recording.
pub struct ShortTasks {
    /// The first timer's period, in nanoseconds.
    period: u64,
    first_ids: BTreeSet<u64>,
    /// Those of all events in the recording. Any other is a second timer's.
    recorded_ids: HashSet<u64>,
    second: Attr,
    separator: Attr,
    cpus: Vec<u32>,
    most_spawners: usize,
    spawners: BTreeMap<u32, Spawner>,
    ages: Ages,
    draws: Draws,
    thinning: Thinning,
    churn: Churn,
    news: News,
    steered: Instant,
    tick: Duration,
}

/// What the rings have told since the last turn at steering.
#[derive(Default)]
struct News {
    /// Threads that started a task without passing on a second timer.
    bare_parents: BTreeSet<u32>,
    /// Second timers whose copy is no longer young.
    outgrown: HashSet<u64>,
    ended: Vec<u32>,
    /// Whether ages can no longer be trusted.
    is_confused: bool,
}

impl ShortTasks {
    /// `None` unless new tasks inherit a timer that samples by itself.
    pub fn new(plan: &Plan, counters: &Counters, has_inherited_reads: bool) -> Option<Self> {
        let clock = plan.clock()?;
        let first = &counters.events[clock];
        let rate = first.attr.period_or_frequency;
        let period = if first.attr.has(flag::FREQ) { 1_000_000_000 / rate } else { rate };
        if !first.attr.has(flag::INHERIT) || first.attr.samples(sample::READ) || period < LEAST_PERIOD {
            return None;
        }
        let mut second = first.attr.clone();
        second.flags &= flag::INHERIT
            | flag::SAMPLE_ID_ALL
            | flag::EXCLUDE_USER
            | flag::EXCLUDE_KERNEL
            | flag::EXCLUDE_HV
            | flag::EXCLUDE_CALLCHAIN_KERNEL
            | flag::EXCLUDE_CALLCHAIN_USER;
        second.set(flag::CONTEXT_SWITCH, true);
        // Relatives with the same events trade them at a context switch, and so their timers' ages.
        // An inherited read forbids that. An event that is not inherited does for the spawner at least.
        let mut separator = Attr::new(pmu::SOFTWARE, software::DUMMY);
        separator.flags = flag::DISABLED | flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV;
        separator.set(flag::INHERIT, has_inherited_reads);
        separator.sample_type = sample::READ | sample::TID;
        let mut groups = plan.groups.iter().flat_map(|group| group.events.iter().map(move |_| group));
        let cpus: Vec<u32> = groups.nth(clock)?.cpus.0.iter().copied().collect();
        Some(Self {
            period,
            first_ids: first.ids.iter().copied().collect(),
            recorded_ids: counters.events.iter().flat_map(|event| event.ids.iter().copied()).collect(),
            second,
            separator,
            most_spawners: MOST_SPAWNERS.min(counters.files_left / (cpus.len() + 1)),
            cpus,
            spawners: BTreeMap::new(),
            ages: Ages::default(),
            draws: Draws::default(),
            thinning: Thinning::default(),
            churn: Churn::default(),
            news: News::default(),
            steered: Instant::now(),
            tick: BUSY_TICK,
        })
    }

    /// How soon the rings should be drained and [`Self::steer`] be called.
    pub fn tick(&self) -> Duration {
        self.tick
    }

    /// Turns the contents of the rings into the records to write.
    pub fn sift(&mut self, records: &mut Vec<u8>) {
        let first_id = self.first_ids.first().copied().unwrap_or(0);
        let mut kept = Vec::with_capacity(records.len());
        for record in RawRecord::split(records) {
            let (id, entry) = ring::parse(&record);
            let is_recorded = self.recorded_ids.contains(&id);
            if self.keeps(id, is_recorded, entry) {
                let start = kept.len();
                kept.extend_from_slice(record.bytes);
                if !is_recorded {
                    ring::relabel(&record, &mut kept[start..], first_id, self.period);
                }
            }
        }
        *records = kept;
    }

    fn keeps(&mut self, id: u64, is_recorded: bool, entry: Entry) -> bool {
        match entry {
            Entry::Sample(sampled) if self.first_ids.contains(&id) => {
                self.churn.samples += 1.0;
                let age = self.ages.at(sampled.seat, sampled.time);
                return age.is_none_or(|age| !odds::is_young(age, self.period));
            }
            Entry::Sample(sampled) if !is_recorded => return self.keeps_second(id, sampled),
            Entry::Switch { seat, time, is_out } if self.is_copy(id, seat.thread) => {
                self.news.is_confused |= !self.ages.switch(id, seat, time, is_out);
                if self.ages.at(seat, time).is_some_and(|age| !odds::is_young(age, self.period)) {
                    self.news.outgrown.insert(id);
                }
            }
            Entry::Birth { parent } => {
                self.churn.births += 1.0;
                if self.spawners.contains_key(&parent.thread) || self.ages.knows(parent) {
                    self.draws.count_birth();
                } else {
                    self.news.bare_parents.insert(parent.thread);
                }
            }
            Entry::End(thread) => self.news.ended.push(thread),
            Entry::Loss => {
                self.news.is_confused = true;
                return true;
            }
            _ => {}
        }
        is_recorded
    }

    /// Whether a record of a second timer comes from a copy of one that is still open.
    fn is_copy(&self, id: u64, thread: u32) -> bool {
        self.spawners.iter().any(|(&own, spawner)| own != thread && spawner.ids.binary_search(&id).is_ok())
    }

    fn keeps_second(&mut self, id: u64, sampled: Sampled) -> bool {
        let Some(age) = self.ages.at(sampled.seat, sampled.time) else { return false };
        if !odds::is_young(age, self.period) {
            self.news.outgrown.insert(id);
            return false;
        }
        self.thinning.keeps(odds::worth(age, sampled.period, self.period))
    }

    /// Opens and closes second timers as the drained records suggest, and changes their period.
    /// Call it straight after draining: tasks are counted for the period that they are drained under.
    pub fn steer(&mut self, counters: &Counters) {
        self.second.period_or_frequency = self.draws.next(self.period);
        for timer in self.spawners.values().flat_map(|spawner| &spawner.timers) {
            // It fails only for a thread that is ending.
            let _ = timer.set_period(self.second.period_or_frequency);
        }

        let (news, now) = (std::mem::take(&mut self.news), Instant::now());
        let matters = self.churn.matters();
        self.churn.fade(now - std::mem::replace(&mut self.steered, now));
        let mut wanted = news.bare_parents;
        let is_quiet = wanted.is_empty();
        self.spawners.retain(|&thread, spawner| {
            let is_outgrown =
                now - spawner.opened >= LEAST_LIFE && spawner.ids.iter().any(|id| news.outgrown.contains(id));
            // The period of an original whose thread has ended stays as it is.
            let stays = matters && !is_outgrown && !news.is_confused && !news.ended.contains(&thread);
            if !stays {
                self.ages.forget_timers(&spawner.ids);
                wanted.insert(thread);
            }
            stays
        });
        wanted.retain(|thread| matters && !news.ended.contains(thread));
        self.ages.forget_threads(news.ended);

        for thread in wanted {
            // What cannot be opened shows as CPU time without samples.
            if self.spawners.len() < self.most_spawners
                && let Ok(spawner) = self.open(thread, counters)
            {
                self.spawners.insert(thread, spawner);
            }
        }
        self.tick = if matters || !is_quiet {
            // With many CPUs and spawners, steering must still be a small part of the time.
            BUSY_TICK * (1 + self.spawners.len() * self.cpus.len() / TIMERS_PER_TICK) as u32
        } else {
            (self.tick + BUSY_TICK).min(QUIET_TICK)
        };
    }

    fn open(&self, thread: u32, counters: &Counters) -> io::Result<Spawner> {
        let _separator = Counter::open(&self.separator, Some(thread), self.cpus[0], None)?;
        let timers = self.cpus.iter().map(|&cpu| counters.open_beside(&self.second, thread, cpu));
        let timers = timers.collect::<io::Result<Vec<_>>>()?;
        // The kernel's ids rise, so these are in order.
        let ids = timers.iter().map(Counter::id).collect::<io::Result<_>>()?;
        Ok(Spawner { timers, ids, _separator, opened: Instant::now() })
    }
}
