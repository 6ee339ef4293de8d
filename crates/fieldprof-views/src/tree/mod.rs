//! A type's members as a tree with their samples. Every view of a layout renders this.

mod build;
mod heat;
mod node;
mod scope;

use std::collections::BTreeMap;

use fieldprof_profile::{Counts, Event, Profile, ProfiledType, Row, Source};
use fieldprof_types::Layout;

pub use build::Open;
pub use heat::{Heat, counters, mean_latency, share};
pub use node::{Kind, Node};

/// Each of the type's rows is in exactly one node.
pub struct Tree<'a> {
    /// Depth first, by offset. The first is the type itself.
    pub nodes: Vec<Node<'a>>,
    pub line_size: u64,
}

/// A source line and its function, either of which may be unknown.
pub type Site<'a> = (Option<&'a Source>, Option<&'a str>);

impl<'a> Tree<'a> {
    /// `rows` must all name the type.
    pub fn new(layout: &'a Layout, rows: &[&'a Row], open: Open, line_size: u64) -> Self {
        Self { nodes: build::nodes(layout.size, Some(layout), rows, open), line_size }
    }

    /// One of a profile's types. If it has no layout, its members are what the rows call them.
    pub fn of_profiled(ty: &'a ProfiledType, rows: &[&'a Row], open: Open, line_size: u64) -> Self {
        Self { nodes: build::nodes(ty.size, ty.layout.as_ref(), rows, open), line_size }
    }

    pub fn root(&self) -> &Node<'a> {
        &self.nodes[0]
    }

    pub fn children(&self, node: usize) -> impl Iterator<Item = (usize, &Node<'a>)> {
        self.nodes[node].children.iter().map(|&child| (child, &self.nodes[child]))
    }

    /// The percentage of the type's samples that some of them are, by period if they have one.
    pub fn share(&self, event: usize, counts: &Counts) -> f64 {
        self.root().counts(event).map_or(0.0, |all| share(counts, all))
    }

    pub fn rows_within(&self, node: usize) -> impl Iterator<Item = &'a Row> {
        let below =
            self.nodes[node + 1..].iter().take_while(move |other| other.depth > self.nodes[node].depth);
        std::iter::once(&self.nodes[node]).chain(below).flat_map(|node| node.rows.iter().copied())
    }

    /// The heat of each cache line that has any, counted from the start of the type.
    pub fn by_line(&self) -> BTreeMap<u64, Heat> {
        Heat::by(self.rows_within(0), |row| row.hit().map_or(0, |hit| hit.member.offset / self.line_size))
    }

    /// The rows directly in a node that belong to none of its members, by their offset and path.
    pub fn unplaced(&self, node: usize) -> BTreeMap<(u64, &'a str), Vec<&'a Row>> {
        let mut places = BTreeMap::<_, Vec<_>>::new();
        let others = self.children(node).filter(|(_, child)| child.member().is_none());
        for (row, hit) in others.flat_map(|(_, child)| &child.rows).filter_map(|&row| Some((row, row.hit()?)))
        {
            places.entry((hit.member.offset, &*hit.member.field)).or_default().push(row);
        }
        places
    }
}

/// The heat of each source line among some rows, hottest first.
pub fn by_site<'a>(rows: impl IntoIterator<Item = &'a Row>, events: &[Event]) -> Vec<(Site<'a>, Heat)> {
    let mut sites = Vec::from_iter(Heat::by(rows, |row| {
        let (function, source) = row.place();
        (source, function)
    }));
    sites.sort_by(|(_, a), (_, b)| b.percent(events).total_cmp(&a.percent(events)));
    sites
}

pub fn rows_by_type(profile: &Profile) -> Vec<Vec<&Row>> {
    let mut rows = vec![Vec::new(); profile.types.len()];
    profile.rows.iter().for_each(|row| row.hit().into_iter().for_each(|hit| rows[hit.ty].push(row)));
    rows
}
