//! Puts records in time order within bounded memory.
//!
//! A recorder copies each CPU's ring buffer in turn, so a file is a series of sorted runs. It marks
//! the end of each pass over the buffers; nothing that follows a pass is older than the pass before.
//! Files without such marks get a window that adapts to the disorder seen so far.

use crate::bytes::{ByteOrder, Envelope, Input};
use crate::error::Error;

/// How much is held before a recording without marks is assumed to have settled.
const WINDOW_BYTES: usize = 16 << 20;
/// How much is held at most.
const MAX_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
struct Entry {
    time: u64,
    offset: usize,
    kind: u32,
    misc: u16,
    length: u16,
}

impl Entry {
    #[inline]
    fn body<'a>(&self, bodies: &'a [u8]) -> &'a [u8] {
        &bodies[self.offset..][..self.length.into()]
    }
}

/// Records whose turn has come, each with its time.
#[derive(Clone)]
pub(crate) struct Due<'a> {
    entries: std::slice::Iter<'a, Entry>,
    bodies: &'a [u8],
    order: ByteOrder,
}

impl<'a> Iterator for Due<'a> {
    type Item = (u64, Envelope<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let entry = self.entries.next()?;
        let body = Input::new(entry.body(self.bodies), self.order);
        Some((entry.time, Envelope { kind: entry.kind, misc: entry.misc, body }))
    }
}

/// Records that wait for their turn.
#[derive(Default)]
pub struct Queue {
    entries: Vec<Entry>,
    bodies: Vec<u8>,
    spare: Vec<u8>,
    /// The size after the last release.
    kept: usize,
    pub newest: u64,
    /// `newest` at the previous mark, once there has been one.
    previous_round: Option<u64>,
    /// The furthest that a record has lagged behind an earlier one of its file.
    lateness: u64,
    /// The time of the last record handed out.
    pub released: u64,
}

impl Queue {
    /// `newest_in_file` is kept up to date for [`Self::overflow`].
    #[inline]
    pub fn push(&mut self, time: u64, frame: Envelope, newest_in_file: &mut u64) {
        *newest_in_file = time.max(*newest_in_file);
        self.lateness = self.lateness.max(*newest_in_file - time);
        self.newest = self.newest.max(time);
        let (offset, length) = (self.bodies.len(), frame.body.rest.len() as u16);
        self.entries.push(Entry { time, offset, kind: frame.kind, misc: frame.misc, length });
        self.bodies.extend_from_slice(frame.body.rest);
    }

    fn size(&self) -> usize {
        self.bodies.len() + size_of_val(self.entries.as_slice())
    }

    /// Notes the end of a pass, and gives the time up to which records can be released.
    pub fn finish_round(&mut self) -> Option<u64> {
        let settled = self.previous_round.replace(self.newest);
        // Releasing costs as much as is held, so it must not follow every small pass after a large one.
        settled.filter(|_| self.size() > self.kept + self.kept / 4)
    }

    /// The time up to which records should be released to save memory, given that every file has
    /// been read up to `progress`.
    pub fn overflow(&mut self, progress: u64) -> Option<u64> {
        let is_full = self.size() > MAX_BYTES;
        if !is_full && (self.previous_round.is_some() || self.size() < WINDOW_BYTES.max(2 * self.kept)) {
            return None;
        }
        self.entries.sort_by_key(|entry| entry.time);
        let median = self.entries.get(self.entries.len() / 2)?.time;
        Some(if is_full {
            median
        } else {
            median.min(progress.saturating_sub(self.lateness.saturating_mul(2)))
        })
    }

    /// Hands out the records up to `limit`, oldest first, and those of equal times in file order.
    pub(crate) fn release(
        &mut self,
        limit: u64,
        order: ByteOrder,
        visit: impl FnOnce(Due) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.entries.sort_by_key(|entry| entry.time);
        let due = &self.entries[..self.entries.partition_point(|entry| entry.time <= limit)];
        self.released = due.last().map_or(0, |entry| entry.time).max(self.released);
        visit(Due { entries: due.iter(), bodies: &self.bodies, order })?;
        self.entries.drain(..due.len());
        self.spare.clear();
        for entry in &mut self.entries {
            let offset = self.spare.len();
            self.spare.extend_from_slice(entry.body(&self.bodies));
            entry.offset = offset;
        }
        std::mem::swap(&mut self.bodies, &mut self.spare);
        self.kept = self.size();
        Ok(())
    }
}
