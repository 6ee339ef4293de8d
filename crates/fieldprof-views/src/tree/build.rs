//! Makes a tree's nodes, and sends each row down to the one that it names.

use std::ops::Range;

use fieldprof_profile::{Event, Member, Row};
use fieldprof_types::{Gap, Layout, LayoutMember, Role};

use super::heat::Heat;
use super::node::{Kind, Node};
use super::scope::Scope;

/// [`Open::hot`] opens a member that has this share of its type's samples.
const HOT_SHARE: f64 = 0.01;

/// Which members show their own members.
#[derive(Clone, Copy)]
pub enum Open<'o> {
    /// Those with samples, and those whose members go by their own names.
    Sampled,
    /// Those with at least this percentage of some event, and those that are declared in place.
    Above(f64, &'o [Event]),
    /// Those down to this many levels, not counting any that are declared in place.
    Levels(usize),
    /// Those on the way to the member with these indexes, and those that are declared in place.
    Towards(&'o [u32]),
}

impl<'o> Open<'o> {
    pub const ALL: Self = Self::Levels(usize::MAX);

    pub fn hot(rows: &[&Row], events: &'o [Event]) -> Self {
        Self::Above(Heat::of(rows.iter().copied()).percent(events) * HOT_SHARE, events)
    }

    /// The rule within a node, if the node is opened.
    fn within(self, node: &Node, parent: &Node) -> Option<Self> {
        let Kind::Member(index, member) = node.kind else { return None };
        let nested = member.nested.as_deref()?;
        let is_in_place = member.is_inline || matches!(member.role, Role::Variant { .. });
        let is_open = match self {
            Self::Sampled => {
                let is_arm = parent.depth == 0 && parent.is_overlay();
                node.is_hot() || is_arm || member.name.is_none() && !nested.overlaps()
            }
            Self::Towards([first, rest @ ..]) if *first as usize == index && !rest.is_empty() => {
                return Some(Self::Towards(rest));
            }
            Self::Towards(_) => return member.is_inline.then_some(Self::Towards(&[])),
            _ if is_in_place => true,
            Self::Levels(levels) => {
                return levels.checked_sub(1).filter(|_| !nested.members.is_empty()).map(Self::Levels);
            }
            Self::Above(least, events) => {
                node.is_hot()
                    && node.heat.percent(events) >= least
                    && (member.is_base() || has_several_parts(nested))
            }
        };
        is_open.then_some(self)
    }
}

/// Opening a wrapper around one value, such as an atomic or a smart pointer, tells nothing.
fn has_several_parts(layout: &Layout) -> bool {
    let mut parts = layout.members.iter().filter(|member| member.bit_size > 0 || member.array.is_some());
    match (parts.next(), parts.next()) {
        (Some(only), None) => only.nested.as_deref().is_some_and(has_several_parts),
        (first, _) => first.is_some(),
    }
}

/// A row on its way down the tree, to its own member or to another that it covers.
#[derive(Clone, Copy)]
struct Arrival<'a> {
    row: &'a Row,
    member: &'a Member,
    is_own: bool,
    /// The rest of its path.
    indexes: &'a [u32],
    /// Where it falls, moved to the first element of the arrays so far.
    bit: u64,
}

fn own_rows<'a>(arrivals: &[Arrival<'a>]) -> impl Iterator<Item = &'a Row> {
    arrivals.iter().filter(|arrival| arrival.is_own).map(|arrival| arrival.row)
}

pub fn nodes<'a>(size: u64, layout: Option<&'a Layout>, rows: &[&'a Row], open: Open) -> Vec<Node<'a>> {
    let mut arrivals = Vec::with_capacity(rows.len());
    for (row, hit) in rows.iter().filter_map(|&row| Some((row, row.hit()?))) {
        let members = std::iter::once(&hit.member).chain(&hit.also).enumerate();
        arrivals.extend(members.map(|(place, member)| Arrival {
            row,
            member,
            is_own: place == 0,
            indexes: &member.indexes,
            bit: member.offset.saturating_mul(8),
        }));
    }
    let heat = Heat::of(own_rows(&arrivals));
    let mut builder = Builder(vec![Node {
        bits: span(0, size.saturating_mul(8)),
        inside: layout,
        heat,
        ..Node::default()
    }]);
    builder.add_children(0, &Scope::default(), arrivals, open);
    builder.0
}

struct Builder<'a>(Vec<Node<'a>>);

impl<'a> Builder<'a> {
    fn push(&mut self, parent: usize, node: Node<'a>, arrivals: &[Arrival<'a>]) -> usize {
        // A row's own arrival comes before its others.
        let by_row = arrivals.chunk_by(|a, b| std::ptr::eq(a.row, b.row));
        let covered = Heat::of(by_row.filter(|same| !same[0].is_own).map(|same| same[0].row));
        let (index, depth, rows) =
            (self.0.len(), self.0[parent].depth + 1, Vec::from_iter(own_rows(arrivals)));
        self.0.push(Node { depth, heat: Heat::of(rows.iter().copied()), rows, covered, ..node });
        self.0[parent].children.push(index);
        index
    }

    fn add_children(&mut self, parent: usize, scope: &Scope, arrivals: Vec<Arrival<'a>>, open: Open) {
        let layout = self.0[parent].inside;
        let members = layout.map_or(&[][..], |layout| &layout.members);
        let mut by_member = vec![Vec::new(); members.len()];
        let mut strays = Vec::new();
        for arrival in arrivals {
            match arrival.indexes.split_first() {
                Some((&index, indexes)) if (index as usize) < members.len() => {
                    by_member[index as usize].push(Arrival { indexes, ..arrival });
                }
                _ => strays.extend(arrival.is_own.then_some(arrival)),
            }
        }
        let mut gaps = layout.map(|layout| scope.gaps(layout)).unwrap_or_default().into_iter().peekable();
        for (index, (member, arrivals)) in members.iter().zip(by_member).enumerate() {
            if let Some(gap) = gaps.next_if(|gap| gap.before == index) {
                self.add_gap(parent, gap, scope, &mut strays);
            }
            // A base's virtual bases are listed with the complete object.
            let is_elsewhere = matches!(
                member,
                LayoutMember { role: Role::VirtualBase { .. }, bit_size: 0, nested: None, .. }
            );
            if !is_elsewhere || !arrivals.is_empty() {
                self.add_member(parent, (index, member), scope, arrivals, open);
            }
        }
        gaps.for_each(|padding| self.add_gap(parent, padding, scope, &mut strays));
        self.add_unclear(parent, scope.prefix(), strays);
    }

    fn add_gap(&mut self, parent: usize, gap: Gap, scope: &Scope, strays: &mut Vec<Arrival<'a>>) {
        let bits = span(self.0[parent].bits.start.saturating_add(gap.bit_offset), gap.bit_size);
        let noun = if gap.is_padding { "padding" } else { "hole" };
        let (label, path) =
            (format!("({noun})"), format!("{}({noun} at {})", scope.prefix(), bits.start / 8));
        let arrivals: Vec<_> = strays.extract_if(.., |stray| bits.contains(&stray.bit)).collect();
        self.push(parent, Node { kind: Kind::Gap(gap), label, path, bits, ..Node::default() }, &arrivals);
    }

    fn add_member(
        &mut self,
        parent: usize,
        (index, member): (usize, &'a LayoutMember),
        scope: &Scope,
        mut arrivals: Vec<Arrival<'a>>,
        open: Open,
    ) {
        let start = self.0[parent].bits.start.saturating_add(member.bit_offset);
        let brackets = if member.array.is_some() { "[]" } else { "" };
        let label = [&fieldprof_types::shorten(member.label()), brackets].concat();
        let (kind, path) = (Kind::Member(index, member), [scope.prefix(), &label].concat());
        let node = self.push(
            parent,
            Node { kind, label, path, bits: span(start, member.bit_size), ..Node::default() },
            &arrivals,
        );
        let Some(open) = open.within(&self.0[node], &self.0[parent]) else { return };
        (self.0[node].inside, self.0[node].rows) = (member.nested.as_deref(), Vec::new());
        if let Some(stride) =
            member.array.map(|array| array.stride.saturating_mul(8)).filter(|&bits| bits > 0)
        {
            for arrival in &mut arrivals {
                arrival.bit = start.saturating_add(arrival.bit.saturating_sub(start) % stride);
            }
        }
        self.add_children(node, &scope.inside(member), arrivals, open);
    }

    fn add_unclear(&mut self, parent: usize, prefix: &str, mut strays: Vec<Arrival<'a>>) {
        let whole = self.0[parent].bits.clone();
        strays.sort_by_key(|stray| &stray.member.field);
        for strays in strays.chunk_by(|a, b| a.member.field == b.member.field) {
            let path = match &*strays[0].member.field {
                "" if self.0[parent].children.is_empty() => "(value)".to_owned(),
                path if path == self.0[parent].path => format!("{prefix}(whole)"),
                path => path.to_owned(),
            };
            let end = |stray: &Arrival| match stray.row.hit().map_or(0, |hit| hit.width) {
                0 => whole.end,
                width => stray.bit.saturating_add(u64::from(width) * 8).min(whole.end),
            };
            let start = strays.iter().map(|stray| stray.bit).min().unwrap_or_default();
            let bits = start..strays.iter().map(end).fold(start.saturating_add(8), u64::max);
            let label = path.strip_prefix(prefix).unwrap_or(&path).to_owned();
            self.push(parent, Node { kind: Kind::Unclear, label, path, bits, ..Node::default() }, strays);
        }
    }
}

fn span(start: u64, length: u64) -> Range<u64> {
    start..start.saturating_add(length)
}
