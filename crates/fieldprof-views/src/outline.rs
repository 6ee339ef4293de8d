//! A type's members as a tree with their samples: what the browser and the pictures show.

use std::collections::BTreeMap;
use std::ops::Range;

use fieldprof_profile::{Counts, Profile, Row};
use fieldprof_types::{Layout, LayoutMember, Role};

use crate::scope::Scope;

/// Each of the type's rows is in exactly one node.
pub struct Outline<'a> {
    /// Depth first, by offset. The first is the type itself.
    pub nodes: Vec<Node<'a>>,
}

pub struct Node<'a> {
    pub kind: Kind,
    /// Its own name: `arg`.
    pub label: String,
    /// Its name within the type: `work.arg`.
    pub path: String,
    pub member: Option<&'a LayoutMember>,
    /// From the start of the type; within an array, those of the first element.
    pub bits: Range<u64>,
    /// The type itself is at 0.
    pub depth: usize,
    pub children: Vec<usize>,
    /// The rows that name this node and none below it, of all events.
    pub rows: Vec<&'a Row>,
    /// By event, with those of the nodes below.
    counts: BTreeMap<usize, Counts>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Member,
    /// A union or Rust enum, whose children overlap.
    Overlay,
    /// A hole or padding.
    Gap,
    /// Samples that no single member accounts for, such as `{a|b}`. It overlaps its siblings.
    Unclear,
}

/// Which aggregates get children.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Open {
    /// Those with samples, and those whose members go by their own names.
    Hot,
    All,
}

impl Node<'_> {
    /// `None` if the event has no samples here.
    pub fn counts(&self, event: usize) -> Option<&Counts> {
        self.counts.get(&event).filter(|counts| counts.samples > 0)
    }

    /// The events that have rows here.
    pub fn events(&self) -> impl ExactSizeIterator<Item = usize> {
        self.counts.keys().copied()
    }

    pub fn is_hot(&self) -> bool {
        !self.counts.is_empty()
    }

    pub fn offset(&self) -> u64 {
        self.bits.start / 8
    }

    pub fn bit_size(&self) -> u64 {
        self.bits.end - self.bits.start
    }

    /// Whether its size is better given in bits.
    pub fn is_in_bits(&self) -> bool {
        !self.bit_size().is_multiple_of(8) || self.member.is_some_and(|member| member.role == Role::Bitfield)
    }

    pub fn type_name(&self) -> String {
        self.member
            .map(|member| fieldprof_types::shorten(&member.type_name()).into_owned())
            .unwrap_or_default()
    }
}

impl<'a> Outline<'a> {
    /// `rows` must all name the type. Without a layout, its members are what the rows call them.
    pub fn new(size: u64, layout: Option<&'a Layout>, rows: &[&'a Row], open: Open) -> Self {
        let arrival = |row: &&'a Row| {
            let hit = row.hit()?;
            Some(Arrival { row, indexes: &hit.member.indexes, bit: hit.member.offset.saturating_mul(8) })
        };
        let mut builder = Builder { nodes: Vec::new(), open };
        let kind = if layout.is_some_and(Layout::overlaps) { Kind::Overlay } else { Kind::Member };
        builder.push(None, kind, String::new(), String::new(), 0..size.saturating_mul(8));
        builder.add_children(0, layout, &Scope::default(), rows.iter().filter_map(arrival).collect());
        let mut nodes = builder.nodes;
        for index in (0..nodes.len()).rev() {
            nodes[index].counts = sum_by_event(&nodes, index);
        }
        Self { nodes }
    }

    pub fn root(&self) -> &Node<'a> {
        &self.nodes[0]
    }

    /// The percentage of the type's samples that some of them are, by period if they have one.
    pub fn share(&self, event: usize, counts: &Counts) -> f64 {
        self.root().counts(event).map_or(0.0, |all| share(counts, all))
    }

    /// The rows of a node and of all below it.
    pub fn rows_within(&self, node: usize) -> impl Iterator<Item = &'a Row> {
        let below =
            self.nodes[node + 1..].iter().take_while(move |other| other.depth > self.nodes[node].depth);
        std::iter::once(&self.nodes[node]).chain(below).flat_map(|node| node.rows.iter().copied())
    }
}

/// A part's percentage of a whole, by period if they have one.
pub fn share(part: &Counts, whole: &Counts) -> f64 {
    match whole.period {
        0 => 100.0 * part.samples as f64 / whole.samples.max(1) as f64,
        period => 100.0 * part.period as f64 / period as f64,
    }
}

/// The rows of each of a profile's types.
pub fn rows_by_type(profile: &Profile) -> Vec<Vec<&Row>> {
    let mut rows = vec![Vec::new(); profile.types.len()];
    for row in &profile.rows {
        if let Some(hit) = row.hit() {
            rows[hit.ty].push(row);
        }
    }
    rows
}

fn sum_by_event(nodes: &[Node], index: usize) -> BTreeMap<usize, Counts> {
    let own = nodes[index].rows.iter().map(|row| (&row.event, &row.counts));
    let below = nodes[index].children.iter().flat_map(|&child| &nodes[child].counts);
    let mut sums = BTreeMap::<usize, Counts>::new();
    own.chain(below).for_each(|(&event, counts)| sums.entry(event).or_default().add(counts));
    sums
}

/// A row on its way down the tree.
#[derive(Clone, Copy)]
struct Arrival<'a> {
    row: &'a Row,
    /// The rest of its path.
    indexes: &'a [u32],
    /// Where it falls, moved to the first element of the arrays so far.
    bit: u64,
}

struct Builder<'a> {
    nodes: Vec<Node<'a>>,
    open: Open,
}

impl<'a> Builder<'a> {
    fn push(
        &mut self,
        parent: Option<usize>,
        kind: Kind,
        label: String,
        path: String,
        bits: Range<u64>,
    ) -> usize {
        let index = self.nodes.len();
        let depth = parent.map_or(0, |parent| self.nodes[parent].depth + 1);
        let (children, rows, counts) = Default::default();
        self.nodes.push(Node { kind, label, path, member: None, bits, depth, children, rows, counts });
        if let Some(parent) = parent {
            self.nodes[parent].children.push(index);
        }
        index
    }

    fn add_children(
        &mut self,
        parent: usize,
        layout: Option<&'a Layout>,
        scope: &Scope,
        arrivals: Vec<Arrival<'a>>,
    ) {
        let (start, prefix) = (self.nodes[parent].bits.start, scope.prefix());
        let members = layout.map_or(&[][..], |layout| &layout.members);
        let mut by_member = vec![Vec::new(); members.len()];
        let mut strays = Vec::new();
        for arrival in arrivals {
            match arrival.indexes.split_first() {
                Some((&index, indexes)) if (index as usize) < members.len() => {
                    by_member[index as usize].push(Arrival { indexes, ..arrival });
                }
                _ => strays.push(arrival),
            }
        }
        let mut gaps = layout.map(|layout| scope.gaps(layout)).unwrap_or_default().into_iter().peekable();
        // One more round finds the padding after the last member.
        for (index, member) in members.iter().zip(by_member).map(Some).chain([None]).enumerate() {
            if let Some(gap) = gaps.next_if(|gap| gap.before == index) {
                let bits = span(start.saturating_add(gap.bit_offset), gap.bit_size);
                let label = if gap.is_padding { "padding" } else { "hole" };
                let path = format!("{prefix}({label} at {})", bits.start / 8);
                let rows =
                    strays.extract_if(.., |stray| bits.contains(&stray.bit)).map(|stray| stray.row).collect();
                let node = self.push(Some(parent), Kind::Gap, format!("({label})"), path, bits);
                self.nodes[node].rows = rows;
            }
            if let Some((member, arrivals)) = member {
                self.add_member(parent, member, scope, arrivals);
            }
        }
        self.add_unclear(parent, prefix, strays);
    }

    fn add_member(
        &mut self,
        parent: usize,
        member: &'a LayoutMember,
        scope: &Scope,
        mut arrivals: Vec<Arrival<'a>>,
    ) {
        let bits = span(self.nodes[parent].bits.start.saturating_add(member.bit_offset), member.bit_size);
        let brackets = if member.array.is_some() { "[]" } else { "" };
        let label = format!("{}{brackets}", fieldprof_types::shorten(member.label()));
        let path = format!("{}{label}", scope.prefix());
        let nested = member.nested.as_deref();
        let kind = if nested.is_some_and(Layout::overlaps) { Kind::Overlay } else { Kind::Member };
        let is_part_of_parent = member.name.is_none() && kind == Kind::Member
            || self.nodes[parent].kind == Kind::Overlay && parent == 0;
        let node = self.push(Some(parent), kind, label, path, bits.clone());
        self.nodes[node].member = Some(member);
        if nested.is_none() || arrivals.is_empty() && self.open == Open::Hot && !is_part_of_parent {
            self.nodes[node].rows = arrivals.iter().map(|arrival| arrival.row).collect();
            return;
        }
        if let Some(stride) =
            member.array.map(|array| array.stride.saturating_mul(8)).filter(|&bits| bits > 0)
        {
            for arrival in &mut arrivals {
                arrival.bit = bits.start.saturating_add(arrival.bit.saturating_sub(bits.start) % stride);
            }
        }
        self.add_children(node, nested, &scope.inside(member), arrivals);
    }

    fn add_unclear(&mut self, parent: usize, prefix: &str, mut strays: Vec<Arrival<'a>>) {
        let field = |stray: &Arrival<'a>| stray.row.hit().map_or("", |hit| &hit.member.field);
        let whole = self.nodes[parent].bits.clone();
        strays.sort_by_key(field);
        for strays in strays.chunk_by(|a, b| field(a) == field(b)) {
            let path = match field(&strays[0]) {
                "" if self.nodes[parent].children.is_empty() => "(value)".to_owned(),
                path if path == self.nodes[parent].path => format!("{prefix}(whole)"),
                path => path.to_owned(),
            };
            let end = |stray: &Arrival| match stray.row.hit().map_or(0, |hit| hit.width) {
                0 => whole.end,
                width => stray.bit.saturating_add(u64::from(width) * 8).min(whole.end),
            };
            let start = strays.iter().map(|stray| stray.bit).min().unwrap_or_default();
            let bits = start..strays.iter().map(end).fold(start.saturating_add(8), u64::max);
            let label = path.strip_prefix(prefix).unwrap_or(&path).to_owned();
            let node = self.push(Some(parent), Kind::Unclear, label, path, bits);
            self.nodes[node].rows = strays.iter().map(|stray| stray.row).collect();
        }
    }
}

fn span(start: u64, length: u64) -> Range<u64> {
    start..start.saturating_add(length)
}
