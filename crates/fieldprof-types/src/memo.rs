//! A map that only grows, shared between threads.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Maps numbers to slots that never move, so a hit takes no lock and returns a plain reference.
/// It is a table of tries over the key's hash.
pub(crate) struct Memo<V> {
    roots: Box<[Link<V>]>,
    /// Boxed, so that counting does not contend with reading the roots.
    keys: Box<AtomicUsize>,
}

type Link<V> = OnceLock<Box<Node<V>>>;

struct Node<V> {
    key: u64,
    children: [Link<V>; 2],
    value: V,
}

impl<V: Default> Memo<V> {
    /// A map that is fastest up to about `expected` keys.
    pub fn new(expected: usize) -> Self {
        let roots = expected.clamp(16, 1 << 17).next_power_of_two();
        Self { roots: (0..roots).map(|_| OnceLock::new()).collect(), keys: Box::default() }
    }

    pub fn keys(&self) -> usize {
        self.keys.load(Ordering::Relaxed)
    }

    /// The key's slot, made on first use.
    #[inline]
    pub fn slot(&self, key: u64) -> &V {
        // Both steps are one-to-one, so two keys part ways within 64 levels.
        let mut path = key.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(24);
        let mut link = &self.roots[path as usize & (self.roots.len() - 1)];
        loop {
            let node = link.get_or_init(|| {
                self.keys.fetch_add(1, Ordering::Relaxed);
                Box::new(Node { key, children: Default::default(), value: V::default() })
            });
            if node.key == key {
                return &node.value;
            }
            path = path.rotate_left(1);
            link = &node.children[path as usize & 1];
        }
    }
}

/// Like `get_or_init`, but threads never wait for each other's `compute`, which may therefore ask
/// for other cells in any order.
#[inline]
pub(crate) fn remember<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = compute();
        cell.get_or_init(|| value)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_keeps_its_own_slot() {
        let memo = Memo::<OnceLock<u64>>::new(0);
        let keys = || (0..5000u64).flat_map(|key| [key, key << 40, !key]);
        keys().for_each(|key| assert_eq!(*memo.slot(key).get_or_init(|| key), key));
        keys().for_each(|key| assert_eq!(memo.slot(key).get(), Some(&key)));
    }
}
