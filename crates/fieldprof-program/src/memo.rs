//! Results by address, shared between threads.

use std::sync::{PoisonError, RwLock};

use hashbrown::HashMap;

/// Spreads the locks, so that threads seldom meet.
const SHARDS: usize = 32;

pub(crate) struct Memo<T>([RwLock<HashMap<u64, T>>; SHARDS]);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| RwLock::default()))
    }
}

impl<T: Clone> Memo<T> {
    /// No lock is held while `compute` runs, so two threads may both run it; the first result stays.
    pub fn get_or_insert(&self, address: u64, compute: impl FnOnce() -> T) -> T {
        let shard = &self.0[(address >> 4) as usize % SHARDS];
        if let Some(known) = shard.read().unwrap_or_else(PoisonError::into_inner).get(&address) {
            return known.clone();
        }
        let value = compute();
        shard.write().unwrap_or_else(PoisonError::into_inner).entry(address).or_insert(value).clone()
    }
}
