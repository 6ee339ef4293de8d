//! A map from address ranges, in which a new range replaces whatever it overlaps.

use std::ops::Bound::{Excluded, Unbounded};
use std::ops::Range;

use super::Location;

/// From each range's start to its end and its start's location. Clones share their nodes, so a
/// process that forks and then maps something costs a few of them, not a whole map.
#[derive(Clone, Default)]
pub(super) struct Ranges(imbl::OrdMap<u64, (u64, Location)>);

impl Ranges {
    pub fn insert(&mut self, range: Range<u64>, location: Location) {
        if !range.is_empty() {
            self.remove(range.clone());
            self.0.insert(range.start, (range.end, location));
        }
    }

    pub fn remove(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.split(range.start);
            self.split(range.end);
            while let Some((&start, _)) = self.0.get_next(&range.start).filter(|next| *next.0 < range.end) {
                self.0.remove(&start);
            }
        }
    }

    pub fn next_start(&self, address: u64) -> Option<u64> {
        self.0.range((Excluded(address), Unbounded)).next().map(|(&start, _)| start)
    }

    pub fn truncate(&mut self, address: u64) {
        if let Some((range, _)) = self.holder(address) {
            self.remove(address..range.end);
        }
    }

    pub fn get(&self, address: u64) -> Option<Location> {
        self.holder(address).map(|(range, location)| location.advanced(address - range.start))
    }

    fn holder(&self, address: u64) -> Option<(Range<u64>, Location)> {
        let (&start, &(end, location)) = self.0.get_prev(&address)?;
        (address < end).then_some((start..end, location))
    }

    fn split(&mut self, address: u64) {
        if let Some((range, location)) = self.holder(address).filter(|(range, _)| range.start < address) {
            self.0.insert(range.start, (address, location));
            self.0.insert(address, (range.end, location.advanced(address - range.start)));
        }
    }
}
