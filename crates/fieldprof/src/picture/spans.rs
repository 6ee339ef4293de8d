//! Which members a picture shows, and over which bits. Overlapping members share a line's height.

use std::cmp::Reverse;
use std::ops::Range;

use crate::outline::{Kind, Node, Outline};

/// A union shows no more arms than this, hottest first.
const MOST_ARMS: usize = 6;
/// The least part of a line's height that may be divided further.
const THINNEST: f64 = 1.0 / 7.0;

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

    fn part(self, index: usize, parts: usize) -> Self {
        let height = self.height / parts as f64;
        Self { top: self.top + index as f64 * height, height }
    }
}

/// The spans of a type, covering all its bits.
pub fn of(outline: &Outline, event: usize) -> Vec<Span> {
    let mut walk = Walk { outline, event, spans: Vec::new() };
    walk.add_children(0, Lane::WHOLE);
    let mut spans = walk.spans;
    let hole = |bits| Span { node: 0, look: Look::Hole, bits, lane: Lane::WHOLE };
    spans.extend(uncovered(&spans, outline.root().bits.clone()).into_iter().map(hole));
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

struct Walk<'o, 'a> {
    outline: &'o Outline<'a>,
    event: usize,
    spans: Vec<Span>,
}

impl Walk<'_, '_> {
    fn add(&mut self, index: usize, lane: Lane) {
        let node = &self.outline.nodes[index];
        let is_hot = node.counts(self.event).is_some();
        let may_open = node.kind != Kind::Overlay || is_hot && lane.height >= THINNEST;
        if may_open && !node.children.is_empty() {
            self.add_children(index, lane);
            if node.member.is_some_and(|member| member.array.is_some()) {
                let bits = first_element(node).end..extent(node).end;
                self.push(index, Look::OtherElements, bits, lane);
            }
        } else if is_hot || node.kind != Kind::Gap {
            self.push(index, Look::Member, extent(node), lane);
        }
    }

    fn push(&mut self, node: usize, look: Look, bits: Range<u64>, lane: Lane) {
        if !bits.is_empty() {
            self.spans.push(Span { node, look, bits, lane });
        }
    }

    fn add_children(&mut self, parent: usize, lane: Lane) {
        let nodes = &self.outline.nodes;
        if nodes[parent].kind == Kind::Overlay {
            return self.add_arms(parent, lane);
        }
        let (unclear, members): (Vec<usize>, Vec<usize>) =
            nodes[parent].children.iter().partition(|&&child| nodes[child].kind == Kind::Unclear);
        let unclear = self.hottest(unclear.into_iter().filter(|&child| self.is_hot(child)));
        let overlap = |a: usize, b: usize| {
            nodes[a].bits.start < nodes[b].bits.end && nodes[b].bits.start < nodes[a].bits.end
        };
        for &child in &unclear {
            let lane = if members.is_empty() { lane } else { lane.part(0, 2) };
            let rivals: Vec<_> = unclear.iter().filter(|&&other| overlap(child, other)).collect();
            let place = rivals.iter().position(|&&other| other == child).unwrap_or(0);
            self.add(child, lane.part(place, rivals.len().max(1)));
        }
        for child in members {
            let is_covered = unclear.iter().any(|&other| overlap(child, other));
            self.add(child, if is_covered { lane.part(1, 2) } else { lane });
        }
    }

    fn add_arms(&mut self, parent: usize, lane: Lane) {
        let nodes = &self.outline.nodes;
        let is_shown = |&arm: &usize| {
            self.is_hot(arm)
                || parent == 0 && nodes[arm].kind != Kind::Gap && nodes[arm].kind != Kind::Unclear
        };
        let arms = self.hottest(nodes[parent].children.iter().copied().filter(is_shown));
        for (place, &arm) in arms.iter().enumerate() {
            let (lane, first) = (lane.part(place, arms.len()), self.spans.len());
            self.add(arm, lane);
            for bits in uncovered(&self.spans[first..], first_element(&nodes[parent])) {
                self.push(parent, Look::OtherArms, bits, lane);
            }
        }
    }

    fn is_hot(&self, node: usize) -> bool {
        self.outline.nodes[node].counts(self.event).is_some()
    }

    /// The hottest few, in their own order.
    fn hottest(&self, nodes: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut nodes: Vec<_> = nodes.collect();
        nodes.sort_by_key(|&node| {
            Reverse(self.outline.nodes[node].counts(self.event).map(|counts| counts.heat()))
        });
        nodes.truncate(MOST_ARMS);
        nodes.sort_unstable();
        nodes
    }
}

/// All of a node that is no array.
fn first_element(node: &Node) -> Range<u64> {
    match node.member.and_then(|member| member.array) {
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
