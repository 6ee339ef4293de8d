//! What only the single samples tell: where objects lie, and which threads use a line at once.

mod meetings;
mod objects;
mod sites;
mod traffic;

use std::sync::Arc;

use fieldprof_profile::Resolved;
use hashbrown::HashMap;

pub(crate) use objects::Objects;
pub(crate) use sites::{Site, SiteId, Sites};
pub(crate) use traffic::{Line, Party, Place, Space, ThreadId};

use sites::Reach;
use traffic::{Touch, Traffic};

/// Pairs of consecutive sites that are counted. Those that matter turn up early.
const MOST_TRANSITIONS: usize = 1 << 16;

/// Follows a recording's samples, in time order, for [`sharing`](crate::sharing) and
/// [`advise`](crate::advise).
#[derive(Default)]
pub struct Watch {
    pub(crate) sites: Sites,
    pub(crate) traffic: Traffic,
    /// By the identity of their type.
    pub(crate) objects: HashMap<u64, Objects>,
    /// How often a thread's sample at one site was followed by one at another, or at the same.
    pub(crate) transitions: HashMap<(SiteId, SiteId), u64>,
    /// The events' names.
    pub(crate) events: Vec<String>,
    /// Each thread's latest name.
    pub(crate) names: HashMap<ThreadId, Arc<str>>,
    last_site: HashMap<ThreadId, SiteId>,
    accesses: u64,
    located: u64,
    touches: Vec<Touch>,
}

impl Watch {
    /// Takes in a sample. Samples of different recordings never contend.
    pub fn observe(&mut self, recording: usize, resolved: &Resolved) {
        let sample = resolved.sample;
        let thread = ThreadId { recording: recording as u32, pid: sample.pid, tid: sample.tid };
        if let Some(name) =
            resolved.comm.filter(|&name| self.names.get(&thread).is_none_or(|known| known != name))
        {
            self.names.insert(thread, name.clone());
        }
        let id = self.sites.sampled(resolved);
        *self.sites.get_mut(id).threads.entry(thread).or_default() += 1;
        if let Some(last) = self.last_site.insert(thread, id)
            && (self.transitions.len() < MOST_TRANSITIONS || self.transitions.contains_key(&(last, id)))
        {
            *self.transitions.entry((last, id)).or_default() += 1;
        }

        let place = place_of(thread.recording, resolved);
        self.accesses += 1;
        self.located += u64::from(place.is_some());
        let site = self.sites.get(id);
        if let Some(place) = place {
            for &(identity, offset, size) in &site.objects {
                self.objects.entry(identity).or_default().see(place.moved(-(offset as i64)), size, thread);
            }
        }

        self.touches.clear();
        let link_address =
            resolved.data_address.zip(resolved.load_bias).map(|(at, bias)| at.wrapping_sub(bias));
        let (writes, width) = (resolved.is_store, resolved.access.width);
        let sampled = |place| Touch { place, width, site: id, writes, link_address, is_sampled: true };
        self.touches.extend(place.map(sampled));
        for &(other, reach) in site.companions.iter().flatten() {
            let found = match reach {
                Reach::Beside(distance) => place.map(|place| {
                    (place.moved(distance), link_address.map(|at| at.wrapping_add_signed(distance)))
                }),
                Reach::Static(address) => resolved.load_bias.map(|bias| {
                    let space = Space::Private(thread.recording, resolved.space);
                    (Place { space, address: address.wrapping_add(bias) }, Some(address))
                }),
            };
            let fieldprof_flow::Access { is_store: writes, width, .. } = self.sites.get(other).access;
            let touch = |(place, link_address)| Touch {
                place,
                width,
                site: other,
                writes,
                link_address,
                is_sampled: false,
            };
            self.touches.extend(found.map(touch));
        }

        let event = self.events.iter().position(|name| *name == sample.event.name).unwrap_or_else(|| {
            self.events.push(sample.event.name.to_string());
            self.events.len() - 1
        });
        self.traffic.see(thread, sample, event, &mut self.touches);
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

    /// The threads that made them.
    pub fn threads(&self) -> usize {
        self.last_site.len()
    }
}

fn place_of(recording: u32, resolved: &Resolved) -> Option<Place> {
    let address = resolved.data_address?;
    Some(match resolved.locate(address).filter(|location| location.shared) {
        Some(location) => {
            Place { space: Space::File(recording, location.file.index()), address: location.offset }
        }
        None => Place { space: Space::Private(recording, resolved.space), address },
    })
}
