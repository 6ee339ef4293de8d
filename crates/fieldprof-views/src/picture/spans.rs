//! Which members a picture shows, and over which bits. Overlapping members share a line's height.

use std::cmp::Reverse;
use std::ops::Range;

use crate::tree::{Node, Tree};

/// A union shows no more arms than this, hottest first.
const MOST_ARMS: usize = 6;
/// Accesses that no single member accounts for get no more lanes than this.
const MOST_UNCLEAR_LANES: usize = 3;

#[derive(Clone, Debug)]
pub struct Span {
    pub node: usize,
    pub look: Look,
    pub bits: Range<u64>,
    pub lane: Lane,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    Member,
    /// The elements of an array after the first, whose members are drawn.
    OtherElements,
    /// The part of a union that this arm does not use.
    OtherArms,
    Hole,
}

/// A part of a line's height.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lane {
    pub top: f64,
    pub height: f64,
}

impl Lane {
    const WHOLE: Self = Self { top: 0.0, height: 1.0 };
}

/// The spans of a type, covering all its bits, by where they start.
pub fn of(tree: &Tree, event: usize) -> Vec<Span> {
    let mut spans = Walk { tree, event }.children(0).spans;
    let hole = |bits| Span { node: 0, look: Look::Hole, bits, lane: Lane::WHOLE };
    spans.extend(uncovered(&spans, tree.root().bits.clone()).into_iter().map(hole));
    spans.sort_by_key(|span| span.bits.start);
    spans
}

fn uncovered(spans: &[Span], within: Range<u64>) -> Vec<Range<u64>> {
    let mut taken: Vec<_> =
        spans.iter().map(|span| (span.bits.start.min(within.end), span.bits.end)).collect();
    taken.sort_unstable();
    let (mut gaps, mut reached) = (Vec::new(), within.start);
    for (start, end) in taken.into_iter().chain([(within.end, within.end)]) {
        if start > reached {
            gaps.push(reached..start);
        }
        reached = reached.max(end);
    }
    gaps
}

/// Spans whose lanes are parts of the block's own height.
#[derive(Default)]
struct Block {
    spans: Vec<Span>,
    /// How many lie above each other at most.
    lanes: usize,
}

impl Block {
    fn single(node: usize, look: Look, bits: Range<u64>) -> Self {
        let span = (!bits.is_empty()).then_some(Span { node, look, bits, lane: Lane::WHOLE });
        Self { spans: span.into_iter().collect(), lanes: 1 }
    }

    fn beside(blocks: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for block in blocks {
            all.spans.extend(block.spans);
            all.lanes = all.lanes.max(block.lanes);
        }
        all
    }

    /// What each block leaves of `bits` is marked as the `owner`'s.
    fn stacked(blocks: Vec<Self>, owner: usize, bits: Range<u64>) -> Self {
        let lanes: usize = blocks.iter().map(|block| block.lanes.max(1)).sum();
        let (mut spans, mut top) = (Vec::new(), 0.0);
        for block in blocks {
            let height = block.lanes.max(1) as f64 / lanes as f64;
            let rest = uncovered(&block.spans, bits.clone())
                .into_iter()
                .map(|bits| Self::single(owner, Look::OtherArms, bits));
            for span in Self::beside(rest.chain([block])).spans {
                let lane = Lane { top: top + span.lane.top * height, height: span.lane.height * height };
                spans.push(Span { lane, ..span });
            }
            top += height;
        }
        Self { spans, lanes }
    }
}

struct Walk<'o, 'a> {
    tree: &'o Tree<'a>,
    event: usize,
}

impl Walk<'_, '_> {
    fn node(&self, index: usize) -> Block {
        let (node, is_hot) = (&self.tree.nodes[index], self.is_hot(index));
        if node.is_gap() && !is_hot {
            return Block::default();
        }
        if node.children.is_empty() || node.is_overlay() && !is_hot {
            return Block::single(index, Look::Member, extent(node));
        }
        let other_elements = first_element(node).end..extent(node).end;
        let is_array = node.member().is_some_and(|member| member.array.is_some());
        let rest = is_array.then(|| Block::single(index, Look::OtherElements, other_elements));
        Block::beside([self.children(index)].into_iter().chain(rest))
    }

    fn children(&self, parent: usize) -> Block {
        let nodes = &self.tree.nodes;
        let (mut unclear, mut members): (Vec<usize>, Vec<usize>) =
            nodes[parent].children.iter().partition(|&&child| nodes[child].is_unclear());
        unclear.retain(|&child| self.is_hot(child));
        if nodes[parent].is_overlay() {
            members.retain(|&arm| self.is_hot(arm) || parent == 0 && !nodes[arm].is_gap());
            let arms = self.hottest(members, MOST_ARMS).into_iter().map(|arm| self.node(arm));
            let lanes = self.packed(unclear).into_iter().chain(arms).collect();
            return Block::stacked(lanes, parent, first_element(&nodes[parent]));
        }
        // Only the members that unclear accesses overlap give up some of their height.
        let mut children = [unclear, members].concat();
        children.sort_by_key(|&child| nodes[child].bits.start);
        let mut end = 0;
        let runs = children.chunk_by(|&a, &b| {
            end = nodes[a].bits.end.max(end);
            nodes[b].bits.start < end
        });
        Block::beside(runs.map(|run| {
            let (unclear, members): (Vec<usize>, Vec<usize>) =
                run.iter().partition(|&&child| nodes[child].is_unclear());
            let members = Block::beside(members.into_iter().map(|member| self.node(member)));
            if unclear.is_empty() {
                return members;
            }
            let end = run.iter().map(|&child| nodes[child].bits.end).max().unwrap_or_default();
            let lanes = self.packed(unclear).into_iter().chain(Some(members).filter(|block| block.lanes > 0));
            Block::stacked(lanes.collect(), parent, nodes[run[0]].bits.start..end)
        }))
    }

    /// Puts each node in the first lane that has room for it, hottest first.
    fn packed(&self, mut nodes: Vec<usize>) -> Vec<Block> {
        nodes.sort_by_key(|&node| self.coldness(node));
        let mut lanes: Vec<Block> =
            (0..MOST_UNCLEAR_LANES).map(|_| Block { spans: Vec::new(), lanes: 1 }).collect();
        for node in nodes {
            let bits = &self.tree.nodes[node].bits;
            let is_apart = |span: &Span| span.bits.end <= bits.start || bits.end <= span.bits.start;
            if let Some(lane) = lanes.iter_mut().find(|lane| lane.spans.iter().all(is_apart)) {
                lane.spans.extend(self.node(node).spans);
            }
        }
        lanes.retain(|lane| !lane.spans.is_empty());
        lanes
    }

    fn is_hot(&self, node: usize) -> bool {
        self.tree.nodes[node].counts(self.event).is_some()
    }

    fn coldness(&self, node: usize) -> impl Ord {
        Reverse(self.tree.nodes[node].counts(self.event).map(|counts| counts.heat()))
    }

    /// The hottest few, in their own order.
    fn hottest(&self, mut nodes: Vec<usize>, most: usize) -> Vec<usize> {
        nodes.sort_by_key(|&node| self.coldness(node));
        nodes.truncate(most);
        nodes.sort_unstable();
        nodes
    }
}

/// All of a node that is no array.
fn first_element(node: &Node) -> Range<u64> {
    match node.member().and_then(|member| member.array) {
        Some(array) => node.bits.start..node.bits.start.saturating_add(array.stride.saturating_mul(8)),
        None => node.bits.clone(),
    }
}

/// A flexible array that has samples is given some bytes, so that it can be seen.
fn extent(node: &Node) -> Range<u64> {
    const FLEXIBLE: u64 = 16 * 8;
    match node.bits.is_empty() && node.is_hot() {
        true => node.bits.start..node.bits.start.saturating_add(FLEXIBLE).max(first_element(node).end),
        false => node.bits.clone(),
    }
}
