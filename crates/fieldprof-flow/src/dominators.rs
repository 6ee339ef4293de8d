//! Which blocks lie on every path to another.

use fieldprof_isa::Effort;

const NONE: u32 = u32::MAX;

/// The nodes reachable from the roots, each before its successors unless a cycle prevents it.
/// Those reached from an earlier root come first.
pub(crate) fn reverse_postorder<'a>(
    count: usize,
    roots: impl IntoIterator<Item = u32>,
    successors: impl Fn(u32) -> &'a [u32],
) -> (Vec<u32>, Vec<u32>) {
    let (mut order, mut used_roots) = (Vec::with_capacity(count), Vec::new());
    let mut seen = vec![false; count];
    let mut stack = Vec::new();
    for root in roots {
        if std::mem::replace(&mut seen[root as usize], true) {
            continue;
        }
        used_roots.push(root);
        let start = order.len();
        stack.push((root, successors(root).iter()));
        while let Some((node, rest)) = stack.last_mut() {
            match rest.next() {
                Some(&next) if !std::mem::replace(&mut seen[next as usize], true) => {
                    stack.push((next, successors(next).iter()))
                }
                Some(_) => {}
                None => {
                    order.push(*node);
                    stack.pop();
                }
            }
        }
        order[start..].reverse();
    }
    (order, used_roots)
}

/// A dominator forest, numbered so that a question costs two comparisons.
#[derive(Debug)]
pub(crate) struct Dominators {
    /// For each node, its number in a preorder walk and the size of its subtree.
    spans: Vec<(u32, u32)>,
}

impl Dominators {
    /// Cooper, Harvey and Kennedy's iteration. `order` is a reverse postorder from `roots`.
    pub fn new<'a>(
        count: usize,
        order: &[u32],
        roots: &[u32],
        predecessors: impl Fn(u32) -> &'a [u32],
        effort: &Effort,
    ) -> Self {
        // Works on positions in `order`, counted from 1; position 0 is above every root.
        let mut position = vec![NONE; count];
        (1..).zip(order).for_each(|(at, &node)| position[node as usize] = at);
        let mut parent = vec![NONE; order.len() + 1];
        parent[0] = 0;
        roots.iter().for_each(|&root| parent[position[root as usize] as usize] = 0);
        let (mut changed, mut known) = (true, Vec::new());
        while std::mem::take(&mut changed) {
            for (at, &node) in (1..).zip(order) {
                if parent[at] == 0 {
                    continue;
                }
                let positions = predecessors(node).iter().map(|&from| position[from as usize]);
                known.extend(positions.filter(|&from| from != NONE && parent[from as usize] != NONE));
                // Deepest first, so that many branches to one label walk their chain only once.
                known.sort_unstable_by(|left, right| right.cmp(left));
                let common = known.drain(..).reduce(|mut left, mut right| {
                    while left != right {
                        if !effort.spend(1) {
                            return 0;
                        }
                        let deeper = if left > right { &mut left } else { &mut right };
                        *deeper = parent[*deeper as usize];
                    }
                    left
                });
                changed |= std::mem::replace(&mut parent[at], common.unwrap_or(0)) != common.unwrap_or(0);
            }
        }
        let mut size = vec![1; parent.len()];
        (1..parent.len()).rev().for_each(|at| size[parent[at] as usize] += size[at]);
        let mut next_number = vec![1; parent.len()];
        let mut spans = vec![(NONE, 0); count];
        for (at, &node) in (1..).zip(order) {
            let number = next_number[parent[at] as usize];
            next_number[parent[at] as usize] += size[at];
            next_number[at] = number + 1;
            spans[node as usize] = (number, size[at]);
        }
        Self { spans }
    }

    pub fn dominates(&self, above: u32, below: u32) -> bool {
        let (number, size) = self.spans[above as usize];
        above == below || self.spans[below as usize].0.wrapping_sub(number) < size
    }
}
