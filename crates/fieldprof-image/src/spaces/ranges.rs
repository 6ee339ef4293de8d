//! A map from address ranges, in which a new range replaces whatever it overlaps.
//!
//! It is a treap whose nodes are shared between clones, and a change copies only the paths that it
//! touches. So a process that forks and then maps something costs a few nodes, not a whole map.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use super::Location;

#[derive(Clone, Default)]
pub(super) struct Ranges(Tree);

type Tree = Option<Arc<Node>>;

#[derive(Clone)]
struct Node {
    range: Range<u64>,
    /// That of the range's start.
    location: Location,
    /// No child has a higher one.
    priority: u32,
    below: Tree,
    above: Tree,
}

impl Ranges {
    pub fn insert(&mut self, range: Range<u64>, location: Location) {
        self.replace(range.clone(), leaf(range, location));
    }

    pub fn remove(&mut self, range: Range<u64>) {
        self.replace(range, None);
    }

    fn replace(&mut self, range: Range<u64>, new: Tree) {
        if range.is_empty() {
            return;
        }
        let overhang = self.holder(range.end).filter(|node| node.range.start < range.end).and_then(|node| {
            leaf(range.end..node.range.end, node.location.advanced(range.end - node.range.start))
        });
        let (below, rest) = split(self.0.take(), range.start);
        let (_, above) = split(rest, range.end);
        self.0 = join(join(below, new), join(overhang, above));
    }

    /// The start of the first range above `address`.
    pub fn next_start(&self, address: u64) -> Option<u64> {
        let (mut tree, mut next) = (&self.0, None);
        while let Some(node) = tree {
            if address < node.range.start {
                (tree, next) = (&node.below, Some(node.range.start));
            } else {
                tree = &node.above;
            }
        }
        next
    }

    /// Ends the range that holds `address` there.
    pub fn truncate(&mut self, address: u64) {
        if let Some(node) = self.holder(address) {
            self.remove(address..node.range.end);
        }
    }

    pub fn get(&self, address: u64) -> Option<Location> {
        self.holder(address).map(|node| node.location.advanced(address - node.range.start))
    }

    fn holder(&self, address: u64) -> Option<&Node> {
        let mut node = self.0.as_deref()?;
        while !node.range.contains(&address) {
            node = if address < node.range.start { &node.below } else { &node.above }.as_deref()?;
        }
        Some(node)
    }
}

fn leaf(range: Range<u64>, location: Location) -> Tree {
    // Random, so that no recording can make the tree deep. Only its shape depends on this.
    static PRIORITIES: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let priority = PRIORITIES.hash_one(range.start) as u32;
    Some(Arc::new(Node { range, location, priority, below: None, above: None }))
}

/// The ranges that start below `address`, cut short there, and the others.
fn split(tree: Tree, address: u64) -> (Tree, Tree) {
    let Some(mut top) = tree else { return (None, None) };
    let node = Arc::make_mut(&mut top);
    let other;
    if node.range.start < address {
        node.range.end = node.range.end.min(address);
        (node.above, other) = split(node.above.take(), address);
        (Some(top), other)
    } else {
        (other, node.below) = split(node.below.take(), address);
        (other, Some(top))
    }
}

/// All of `low` lies below all of `high`.
fn join(low: Tree, high: Tree) -> Tree {
    match (low, high) {
        (Some(mut low), Some(high)) if low.priority > high.priority => {
            let node = Arc::make_mut(&mut low);
            node.above = join(node.above.take(), Some(high));
            Some(low)
        }
        (Some(low), Some(mut high)) => {
            let node = Arc::make_mut(&mut high);
            node.below = join(Some(low), node.below.take());
            Some(high)
        }
        (low, high) => low.or(high),
    }
}

#[cfg(test)]
mod tests {
    use hashbrown::HashSet;

    use super::*;
    use crate::spaces::FileId;

    fn gather(tree: &Tree, nodes: &mut HashSet<*const Node>) {
        if let Some(node) = tree.as_ref().filter(|node| nodes.insert(Arc::as_ptr(node))) {
            gather(&node.below, nodes);
            gather(&node.above, nodes);
        }
    }

    #[test]
    fn clones_that_change_still_share_most_of_their_nodes() {
        const COUNT: u64 = 3000;
        let location = Location { file: FileId(0), offset: 0, shared: false };
        let (mut parent, mut children) = (Ranges::default(), Vec::new());
        for step in 0..COUNT {
            parent.insert(10 * step..10 * step + 5, location);
            let mut child = parent.clone();
            child.insert(5 * step..5 * step + 1, location);
            children.push(child);
        }
        let mut nodes = HashSet::new();
        children.iter().for_each(|child| gather(&child.0, &mut nodes));
        assert!(nodes.len() < 100 * COUNT as usize, "{}", nodes.len());
    }
}
