//! Remembers the last stack that was unwound from each place, since the next is mostly the same.

use fieldprof_perfdata::Sample;
use smallvec::SmallVec;

use super::SiteId;

const SLOTS: usize = 1024;

/// The words of a sample's stack that decided its callers, each after its position.
pub(super) type Words = SmallVec<[(usize, u64); 10]>;

/// All else that the callers of a timer sample depend on.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Origin {
    pub site: SiteId,
    pub pid: i32,
    /// Threads that run the same code often have different callers.
    pub tid: i32,
    /// Of the processes' mappings.
    pub generation: u64,
    pub stack_words: usize,
}

impl Origin {
    fn slot(self) -> usize {
        (self.site.index() ^ (self.tid as usize).wrapping_mul(0x9e37)) % SLOTS
    }
}

pub(super) struct RecentStacks(Box<[Option<(Origin, Words, u32)>]>);

impl Default for RecentStacks {
    fn default() -> Self {
        Self(vec![None; SLOTS].into())
    }
}

impl RecentStacks {
    /// The number of the callers.
    pub fn get(&self, origin: Origin, sample: &Sample) -> Option<u32> {
        let (known, words, callers) = self.0[origin.slot()].as_ref()?;
        (*known == origin && words.iter().all(|&(at, word)| sample.user_stack.get(at) == Some(word)))
            .then_some(*callers)
    }

    pub fn keep(&mut self, origin: Origin, words: Words, callers: u32) {
        self.0[origin.slot()] = Some((origin, words, callers));
    }
}
