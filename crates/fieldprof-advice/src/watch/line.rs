//! How threads use one cache line, and whether they use it at the same time.
//!
//! A pool moves tasks between threads, so over a whole recording each thread uses every task's data.
//! What tells is where one thread is while the other uses the bytes, and whether it comes back.

use std::collections::BTreeMap;
use std::ops::Range;

use fieldprof_perfdata::Snoop;
use fieldprof_profile::CacheLine;
use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexMap;

use super::sites::SiteId;
use super::spot::{Spot, ThreadId};

/// A line with fewer turns than this may have them by chance.
const LEAST_TURNS: u64 = 4;
/// One in this many of the rarer side's uses must be a turn. Threads that hand a line over now and
/// then have fewer.
const USES_PER_TURN: u64 = 30;
const LEAST_SLICES: u64 = 6;
/// Bytes are not used together if they meet less than this share of the times that chance predicts.
const SELDOM: f64 = 0.3;
/// Fewer predicted meetings than this prove nothing by their absence.
const LEAST_EXPECTED: f64 = 16.0;
const MOST_VISITS: usize = 1024;
const MOST_PAIRS: usize = 4096;

/// One bit for each byte of a line; for each two, in a line of 256.
type Bytes = u128;

/// Those of some addresses that lie in the line of the first.
fn bytes_of(addresses: &Range<u64>, line: CacheLine) -> Bytes {
    let (first, grain) = (line.offset_of(addresses.start), line.bytes().div_ceil(Bytes::BITS.into()));
    let last = first + addresses.end.saturating_sub(addresses.start).clamp(1, line.bytes() - first) - 1;
    Bytes::MAX >> (u64::from(Bytes::BITS) - 1 - last / grain) & Bytes::MAX << (first / grain)
}

/// An access that a sample shows to be running.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub spot: Spot,
    pub width: u32,
    pub site: SiteId,
    pub writes: bool,
    /// The address in the site's binary, should the data be a global.
    pub link_address: Option<u64>,
}

/// One thread's use of some bytes of a line, by one instruction.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Party {
    pub thread: ThreadId,
    pub site: SiteId,
    pub address: u64,
    pub link_address: Option<u64>,
    pub writes: bool,
    pub event: u32,
    /// The turns that it had a part in.
    turns: u64,
    pub samples: u64,
    pub period: u64,
    /// Samples whose data came from another core's cache.
    pub snoops: u64,
}

/// A thread's samples so far.
#[derive(Clone, Default)]
pub(super) struct Progress {
    pub samples: u64,
    pub time: u64,
    /// The visits of its latest sample, by line.
    pub visits: Vec<(Spot, u32)>,
}

/// One sample, as a line sees it.
pub(super) struct Arrival<'a> {
    pub thread: ThreadId,
    pub site: SiteId,
    pub event: u32,
    pub period: u64,
    pub snoop: Option<Snoop>,
    /// Those on this line.
    pub touches: &'a [Touch],
    /// The visit of the thread's previous sample, if that was to this line too.
    pub previous: Option<u32>,
    /// A thread counts as running if it has been sampled after this time.
    pub running_since: u64,
}

/// How a line went from one thread to another, with one of them writing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Handover {
    /// Both were running.
    Turn,
    /// They were not, but it took no more than a time slice.
    Slice,
    Slow,
}

/// The thread, sampled site and event, and the site, address and number of the touches. With the
/// last, whether any writes.
type VisitKey = (ThreadId, SiteId, u32, SiteId, u64, u16, bool);

/// The samples of one thread that touch a line in the same way.
#[derive(Default)]
struct Visit {
    touches: Box<[Touch]>,
    bytes: Bytes,
    count: u64,
    period: u64,
    snoops: u64,
    turns: u64,
    /// How often the thread's next sample was on the same bytes.
    stays: u64,
    /// The number of its latest among its thread's samples.
    sample: u64,
    /// The visit that came straight after that one, before the thread's next sample.
    interrupted_by: Option<u32>,
}

/// How often one visit came after another thread's.
#[derive(Default)]
struct Pair {
    /// The other thread was running.
    while_running: u64,
    /// And it had not been seen anywhere else since.
    met: u64,
    /// It came straight after, and before the other thread's next sample.
    interruptions: u64,
    /// And that sample was on the same bytes again.
    resumptions: u64,
}

#[derive(Default)]
pub(crate) struct Line {
    size: CacheLine,
    visits: IndexMap<VisitKey, Visit, DefaultHashBuilder>,
    /// By the earlier visit, and the later.
    pairs: HashMap<(u32, u32), Pair>,
    /// The latest visits of the last two threads, the later first.
    latest: [Option<(ThreadId, u32)>; 2],
    /// By [`Handover`].
    handovers: [u64; 3],
    /// Samples for which the hardware says whether another core had the line.
    snoop_reports: u64,
}

impl Line {
    pub(super) fn new(size: CacheLine) -> Self {
        Self { size, ..Self::default() }
    }

    /// Counts a sample, which `threads` has counted already. Gives its visit, unless the line has too many.
    pub(super) fn see(
        &mut self,
        arrival: &Arrival,
        handover: Option<Handover>,
        threads: &[Progress],
    ) -> Option<u32> {
        let Arrival { thread, site, event, touches, snoop, .. } = *arrival;
        let writes = touches.iter().any(|touch| touch.writes);
        let key =
            (thread, site, event, touches[0].site, touches[0].spot.address, touches.len() as u16, writes);
        let Some(index) = self.visits.get_index_of(&key).or_else(|| self.add_visit(key, touches)) else {
            self.latest = [None; 2];
            return None;
        };
        let (id, sample) = (index as u32, threads[thread as usize].samples);
        if let Some(previous) = arrival.previous {
            self.stay(previous, self.visits[index].bytes, thread, sample);
        }
        let visit = &mut self.visits[index];
        (visit.sample, visit.interrupted_by) = (sample, None);
        visit.count += 1;
        visit.period = visit.period.saturating_add(arrival.period);
        if let Some(sampled) = snoop.and_then(|_| touches.iter().find(|touch| touch.site == site)) {
            visit.snoops += u64::from(matches!(snoop, Some(Snoop::HitModified | Snoop::Peer)));
            self.snoop_reports += u64::from(!sampled.writes);
        }

        let other = self.latest.into_iter().flatten().find(|&(other, _)| other != thread);
        let is_adjacent = std::mem::replace(&mut self.latest, [Some((thread, id)), other])[0] == other;
        let Some((other, earlier)) = other else { return Some(id) };
        if let Some(handover) = handover {
            self.handovers[handover as usize] += 1;
            for visit in [index, earlier as usize] {
                self.visits[visit].turns += u64::from(handover != Handover::Slow);
            }
        }
        let (other, visit) = (&threads[other as usize], &mut self.visits[earlier as usize]);
        let (is_running, is_here) = (other.time > arrival.running_since, other.samples == visit.sample);
        let interrupts = is_adjacent && is_here;
        if (is_running || interrupts)
            && (self.pairs.len() < MOST_PAIRS || self.pairs.contains_key(&(earlier, id)))
        {
            let pair = self.pairs.entry((earlier, id)).or_default();
            pair.while_running += u64::from(is_running);
            pair.met += u64::from(is_running && is_here);
            pair.interruptions += u64::from(interrupts);
            visit.interrupted_by = visit.interrupted_by.or(interrupts.then_some(id));
        }
        Some(id)
    }

    #[cold]
    fn add_visit(&mut self, key: VisitKey, touches: &[Touch]) -> Option<usize> {
        let touched = |touch: &Touch| touch.spot.address..touch.spot.moved(touch.width.into()).address;
        let bytes = touches.iter().fold(0, |bytes, touch| bytes | bytes_of(&touched(touch), self.size));
        let has_room = self.visits.len() < MOST_VISITS;
        has_room.then(|| {
            self.visits.insert_full(key, Visit { touches: touches.into(), bytes, ..Visit::default() }).0
        })
    }

    /// The line may have been forgotten since the previous visit, so that its number means another.
    fn stay(&mut self, previous: u32, bytes: Bytes, thread: ThreadId, sample: u64) {
        let Some((key, visit)) = self.visits.get_index_mut(previous as usize) else { return };
        if key.0 == thread && visit.sample + 1 == sample && visit.bytes & bytes != 0 {
            visit.stays += 1;
            if let Some(pair) = visit.interrupted_by.and_then(|later| self.pairs.get_mut(&(previous, later)))
            {
                pair.resumptions += 1;
            }
        }
    }

    /// What it costs to keep.
    pub(super) fn weight(&self) -> usize {
        2 + self.visits.values().map(|visit| 2 + visit.touches.len()).sum::<usize>() + self.pairs.len()
    }

    /// How often it changed hands quickly.
    pub(super) fn turns(&self) -> u64 {
        self.handovers[Handover::Turn as usize] + self.handovers[Handover::Slice as usize]
    }

    fn uses(&self) -> HashMap<ThreadId, u64> {
        let mut uses = HashMap::new();
        self.visits.iter().for_each(|(key, visit)| *uses.entry(key.0).or_default() += visit.count);
        uses
    }

    /// The uses of all but its most frequent user.
    fn rarer_uses(&self) -> u64 {
        let uses = self.uses();
        uses.values().sum::<u64>() - uses.values().max().unwrap_or(&0)
    }

    /// Whether it changes hands often enough to turn out contended.
    pub(super) fn is_promising(&self) -> bool {
        self.latest[1].is_some() && (self.turns() + 1) * USES_PER_TURN >= self.rarer_uses()
    }

    /// Whether its threads were seen to run at the same instant.
    pub fn is_simultaneous(&self) -> bool {
        let turns = self.handovers[Handover::Turn as usize];
        turns >= LEAST_TURNS && turns * USES_PER_TURN >= self.rarer_uses()
    }

    pub(super) fn is_contended(&self, has_cores: bool) -> bool {
        let [turns, slices, slow] = self.handovers;
        let is_sliced = has_cores && slices >= LEAST_SLICES && slices + turns >= slow;
        let is_disproved = || self.snoop_reports > 0 && self.visits.values().all(|visit| visit.snoops == 0);
        (is_sliced || self.is_simultaneous()) && !is_disproved()
    }

    /// By address, those with a part in more than the odd turn. That leaves out the code that set things up.
    pub fn contenders(&self) -> Vec<Party> {
        let mut parties = BTreeMap::new();
        for (&(thread, sampled, event, ..), visit) in &self.visits {
            for &Touch { spot: Spot { address, .. }, site, writes, link_address, .. } in &visit.touches {
                let new = Party { thread, site, address, link_address, writes, event, ..Party::default() };
                let party = parties.entry((address, thread, site, writes, event)).or_insert(new);
                party.turns += visit.turns;
                if site == sampled {
                    (party.samples, party.snoops) =
                        (party.samples + visit.count, party.snoops + visit.snoops);
                    party.period = party.period.saturating_add(visit.period);
                }
            }
        }
        let least = 1 + self.turns() / (100 * self.uses().len().max(2) as u64);
        parties.into_values().filter(|party| party.turns > least).collect()
    }

    /// False if the samples show that no thread uses some addresses while another uses the others.
    pub(super) fn may_coincide(&self, one: &Range<u64>, other: &Range<u64>, threads: &[Progress]) -> bool {
        let [one, other] = [one, other].map(|addresses| bytes_of(addresses, self.size));
        let (mut expected, mut met) = (0.0, 0.0);
        let (mut due, mut resumed, mut variance) = (0.0, 0.0, 0.0);
        for (own, theirs) in [(one, other), (other, one)] {
            let mut shares: HashMap<ThreadId, f64> = HashMap::new();
            for (key, visit) in self.visits.iter().filter(|(_, visit)| visit.bytes & theirs != 0) {
                *shares.entry(key.0).or_default() +=
                    visit.count as f64 / threads[key.0 as usize].samples as f64;
            }
            for (&(earlier, _), pair) in
                self.pairs.iter().filter(|(key, _)| self.visits[key.1 as usize].bytes & own != 0)
            {
                let Some((key, earlier)) = self.visits.get_index(earlier as usize) else { continue };
                expected += pair.while_running as f64 * shares.get(&key.0).unwrap_or(&0.0);
                if earlier.bytes & theirs != 0 {
                    let (interruptions, stays) =
                        (pair.interruptions as f64, earlier.stays as f64 / earlier.count as f64);
                    (met, resumed) = (met + pair.met as f64, resumed + pair.resumptions as f64);
                    (due, variance) =
                        (due + interruptions * stays, variance + interruptions * stays * (1.0 - stays));
                }
            }
        }
        let never_meet = expected >= LEAST_EXPECTED && met < SELDOM * expected;
        // A thread that shares bytes goes on using them after the other's use; one that hands them over does not.
        let never_resume = due - resumed > (due / 2.0).max(3.0 * variance.sqrt()).max(4.0);
        !(never_meet || never_resume)
    }
}
