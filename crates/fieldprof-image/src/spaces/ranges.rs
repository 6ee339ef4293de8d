//! A map from address ranges, in which a new range replaces whatever it overlaps.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Location;

#[derive(Clone, Default)]
pub(super) struct Ranges {
    /// Each start address, with the end and the location of the start.
    by_start: BTreeMap<u64, (u64, Location)>,
}

impl Ranges {
    pub fn insert(&mut self, range: Range<u64>, location: Location) {
        if !range.is_empty() {
            self.remove(range.clone());
            self.by_start.insert(range.start, (range.end, location));
        }
    }

    pub fn remove(&mut self, range: Range<u64>) {
        while let Some((&start, &(end, location))) = self.by_start.range(..range.end).next_back()
            && end > range.start
            && !range.is_empty()
        {
            if end > range.end {
                self.by_start.insert(range.end, (end, location.advanced(range.end - start)));
            }
            if start < range.start {
                self.by_start.insert(start, (range.start, location));
            } else {
                self.by_start.remove(&start);
            }
        }
    }

    /// The start of the first range above `address`.
    pub fn next_start(&self, address: u64) -> Option<u64> {
        self.by_start.range(address.checked_add(1)?..).next().map(|(&start, _)| start)
    }

    /// Ends the range that holds `address` there.
    pub fn truncate(&mut self, address: u64) {
        if let Some((_, (end, _))) = self.by_start.range_mut(..=address).next_back() {
            *end = address.min(*end);
        }
    }

    pub fn get(&self, address: u64) -> Option<Location> {
        let (&start, &(end, location)) = self.by_start.range(..=address).next_back()?;
        (address < end).then(|| location.advanced(address - start))
    }
}
