//! Results that are shared between threads.

use std::hash::{BuildHasher, Hash};
use std::sync::{PoisonError, RwLock};

use hashbrown::{DefaultHashBuilder, HashMap};

/// Spreads the locks, so that threads seldom meet.
const SHARDS: usize = 32;

pub(crate) struct Memo<K, V> {
    shards: [RwLock<HashMap<K, V>>; SHARDS],
    hasher: DefaultHashBuilder,
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self { shards: std::array::from_fn(|_| RwLock::default()), hasher: DefaultHashBuilder::default() }
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: &K) -> Option<V> {
        self.shards[self.hasher.hash_one(key) as usize % SHARDS].read().ok()?.get(key).cloned()
    }

    /// No lock is held while `compute` runs, so two threads may both run it; the first result stays.
    pub fn get_or_insert(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let shard = &self.shards[self.hasher.hash_one(&key) as usize % SHARDS];
        if let Some(known) = shard.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return known.clone();
        }
        let value = compute();
        shard.write().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert(value).clone()
    }
}
