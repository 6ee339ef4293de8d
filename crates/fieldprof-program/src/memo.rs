//! Results that are shared between threads.

use std::hash::Hash;

use dashmap::DashMap;

pub(crate) struct Memo<K, V>(DashMap<K, V, hashbrown::DefaultHashBuilder>);

impl<K: Eq + Hash, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(DashMap::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: &K) -> Option<V> {
        self.0.get(key).map(|known| known.clone())
    }

    /// No lock is held while `compute` runs, so two threads may both run it; the first result stays.
    pub fn get_or_insert(&self, key: K, compute: impl FnOnce() -> V) -> V {
        self.get(&key).unwrap_or_else(|| {
            let value = compute();
            self.0.entry(key).or_insert(value).clone()
        })
    }
}
