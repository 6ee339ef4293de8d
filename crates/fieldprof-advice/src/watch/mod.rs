//! What only the single samples tell: where objects lie, and which threads use a line at once.

mod line;
mod objects;
mod sites;
mod spot;
mod traffic;

use std::sync::Arc;

use fieldprof_profile::{Actor, Resolved};
use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

pub(crate) use line::{Line, Party};
pub(crate) use objects::Objects;
pub(crate) use sites::{Site, SiteId, Sites};
pub(crate) use spot::{Space, Spot, ThreadId};

use line::Touch;
use sites::Reach;
use traffic::Traffic;

/// Pairs of consecutive sites that are counted. Those that matter turn up early.
const MOST_TRANSITIONS: usize = 1 << 16;
const MOST_GOROUTINES: usize = 1 << 16;

/// Follows a recording's samples, in time order, for [`sharing`](crate::sharing) and
/// [`advise`](crate::advise).
#[derive(Default)]
pub struct Watch {
    pub(crate) sites: Sites,
    pub(crate) traffic: Traffic,
    /// By the identity of their type.
    pub(crate) objects: IndexMap<u64, Objects, DefaultHashBuilder>,
    /// How often a thread's sample at one site was followed by one at another, or at the same.
    pub(crate) transitions: HashMap<(SiteId, SiteId), u64>,
    /// The events' names.
    pub(crate) events: IndexSet<String, DefaultHashBuilder>,
    /// By recording, process, id and goroutine. A goroutine goes by the first thread that it was seen on.
    pub(crate) threads: IndexMap<(u32, i32, i32, u64), Watched, DefaultHashBuilder>,
    goroutines: HashMap<(u32, i32, u64), ThreadId>,
    /// By the numbers that the present recording gives them.
    actors: Vec<Option<ThreadId>>,
    charges: Vec<Option<Charge>>,
    accesses: u64,
    located: u64,
    touches: Vec<Touch>,
}

#[derive(Default)]
pub(crate) struct Watched {
    /// Its latest.
    pub name: Option<Arc<str>>,
    last_site: Option<SiteId>,
}

/// What the samples that are charged to one access have in common.
struct Charge {
    site: SiteId,
    event: u32,
    /// The objects around the access: position in [`Watch::objects`], and how far into each it lies.
    objects: Vec<(usize, u64)>,
    last_thread: Option<ThreadId>,
}

fn slot<T>(list: &mut Vec<Option<T>>, index: usize) -> &mut Option<T> {
    if list.len() <= index {
        list.resize_with(index + 1, || None);
    }
    &mut list[index]
}

impl Watch {
    /// Takes in a sample. Samples of different recordings never contend.
    pub fn observe(&mut self, recording: usize, sample: &Resolved) {
        let (recording, charged) = (recording as u32, sample.charged);
        if sample.is_first {
            if self.accesses == 0 {
                self.traffic.line = sample.recording.cache_line;
            }
            (self.actors, self.charges) = Default::default();
        }
        let thread = self.runner(recording, sample);
        let charge = slot(&mut self.charges, charged.number).get_or_insert_with(|| {
            let site = self.sites.sampled(&charged.program, &charged.access);
            let objects = self.sites.get(site).objects.iter().map(|&(identity, offset, size)| {
                let entry = self.objects.entry(identity);
                let position = entry.index();
                entry.or_insert_with(|| Objects::new(size, self.traffic.line));
                (position, offset)
            });
            let event = self.events.insert_full(sample.event.name.clone()).0 as u32;
            Charge { site, event, objects: objects.collect(), last_thread: None }
        });
        let id = charge.site;
        if charge.last_thread.replace(thread) != Some(thread) {
            self.sites.get_mut(id).threads.insert(thread);
        }
        if let Some(last) = self.threads[thread as usize].last_site.replace(id)
            && (self.transitions.len() < MOST_TRANSITIONS || self.transitions.contains_key(&(last, id)))
        {
            *self.transitions.entry((last, id)).or_default() += 1;
        }

        let private = |address| Spot { space: Space::Private(recording, sample.space), address };
        let spot = match sample.shared {
            Some(at) => {
                Some(Spot { space: Space::File(recording, at.file.index() as u64), address: at.offset })
            }
            None => sample.data_address.map(private),
        };
        self.accesses += 1;
        if let Some(spot) = spot {
            self.located += 1;
            for &(objects, offset) in &charge.objects {
                self.objects[objects].see(spot.moved((offset as i64).wrapping_neg()), thread);
            }
        }
        if !sample.recording.has_threads {
            return;
        }

        self.touches.clear();
        let link_address = sample.data_address.zip(sample.load_bias).map(|(at, bias)| at.wrapping_sub(bias));
        let (writes, width) = (charged.is_store, charged.access.width);
        self.touches.extend(spot.map(|spot| Touch { spot, width, site: id, writes, link_address }));
        for companion in self.sites.get(id).companions.iter().flatten() {
            let found = match companion.reach {
                Reach::Beside(distance) => spot.map(|spot| {
                    (spot.moved(distance), link_address.map(|at| at.wrapping_add_signed(distance)))
                }),
                Reach::Static(at) => sample.load_bias.map(|bias| (private(at.wrapping_add(bias)), Some(at))),
            };
            let sites::Companion { site, width, writes, .. } = *companion;
            self.touches.extend(found.map(|(spot, link_address)| Touch {
                spot,
                width,
                site,
                writes,
                link_address,
            }));
        }
        self.traffic.see(thread, id, charge.event, sample, &mut self.touches);
    }

    /// The thread of a sample, or in Go its goroutine, which moves from thread to thread.
    fn runner(&mut self, recording: u32, sample: &Resolved) -> ThreadId {
        let Actor { pid, tid, ref comm, .. } = sample.recording.actors[sample.actor];
        let mut add = |goroutine| {
            let entry = self.threads.entry((recording, pid, tid, goroutine));
            let (id, name) = (entry.index(), &mut entry.or_default().name);
            *name = comm.clone().or(name.take());
            id as ThreadId
        };
        match sample.goroutine.filter(|_| self.goroutines.len() < MOST_GOROUTINES) {
            Some(goroutine) => {
                *self.goroutines.entry((recording, pid, goroutine)).or_insert_with(|| add(goroutine))
            }
            None => *slot(&mut self.actors, sample.actor).get_or_insert_with(|| add(0)),
        }
    }

    /// The samples that were charged to an access.
    pub fn accesses(&self) -> u64 {
        self.accesses
    }

    /// Those of them whose data address is known.
    pub fn located(&self) -> u64 {
        self.located
    }

    /// Whether threads wrote to one line in turns, but all on one processor.
    pub fn is_confined(&self) -> bool {
        self.traffic.is_confined()
    }

    pub fn threads(&self) -> usize {
        HashSet::<_>::from_iter(self.threads.keys().map(|key| (key.0, key.1, key.2))).len()
    }
}
