//! User call chains that the kernel sends after their samples, on the way back to user space.
//!
//! Samples wait in the sorting queue for a whole round, so their chains have been read by the time
//! that they are handed out. Only a sample in a system call that then sleeps misses its user frames.

use hashbrown::HashMap;

use crate::bytes::{ByteOrder, Input, Words};

/// Each chain's time and frames, by its cookie.
#[derive(Default)]
pub struct DeferredChains(HashMap<u64, (u64, Box<[u8]>)>);

impl DeferredChains {
    /// `None` if the record is malformed.
    pub fn add(&mut self, time: u64, mut body: Input) -> Option<()> {
        let (cookie, count) = (body.u64()?, body.u64()?);
        self.0.insert(cookie, (time, body.words(count)?.as_bytes().into()));
        Some(())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, cookie: u64, order: ByteOrder) -> Option<Words<'_>> {
        self.0.get(&cookie).map(|(_, frames)| Words::new(frames, order))
    }

    /// Call once every sample up to `time` has been handed out.
    pub fn forget_up_to(&mut self, time: u64) {
        self.0.retain(|_, chain| chain.0 > time);
    }
}
