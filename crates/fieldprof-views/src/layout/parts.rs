//! A layout as the tree that every format prints: members and gaps in order, expanded as asked.

use fieldprof_advice::LINE;
use fieldprof_types::{Gap, Layout, LayoutMember, Role};

use super::Heat;
use crate::scope::Scope;

/// A nested member is expanded if it has this share of its type's samples.
const HOT_SHARE: f64 = 0.01;

/// An excerpt shows this many members on each side.
const NEIGHBOURS: usize = 1;

#[derive(Clone)]
pub struct Options {
    pub expand: Expand,
    /// Whether offsets and sizes are in hexadecimal.
    pub hex: bool,
    /// Whether members list their source lines.
    pub lines: bool,
    /// Bytes.
    pub cacheline: u64,
    /// Shows only the member with these indexes and its neighbours, and no summary.
    pub excerpt: Option<Vec<u32>>,
}

impl Default for Options {
    fn default() -> Self {
        Self { expand: Expand::Hot, hex: false, lines: false, cacheline: LINE, excerpt: None }
    }
}

/// Which members with named types show their own members. Nameless ones and variants always do.
#[derive(Clone, Copy)]
pub enum Expand {
    Hot,
    Levels(usize),
}

pub enum Part<'l, 'p> {
    Member(Placed<'l, 'p>),
    /// With its offset from the start of the outermost type.
    Gap(Gap),
    /// Samples that belong to no single member: in a hole, or in one of several arms.
    Unplaced {
        field: &'p str,
        offset: u64,
        heat: Heat<'p>,
    },
    /// Members that an excerpt leaves out.
    Omitted,
}

pub struct Placed<'l, 'p> {
    pub member: &'l LayoutMember,
    /// From the start of the outermost type, in element 0 of any array.
    pub bit_offset: u64,
    /// As in a report: `work.arg`, `slots[].key`, `Pos::y`. Empty for an anonymous member.
    pub field: String,
    pub heat: Option<Heat<'p>>,
    /// Its layout and parts, if it is expanded.
    pub inside: Option<(&'l Layout, Vec<Part<'l, 'p>>)>,
    /// Whether it is the subject of an excerpt.
    pub is_marked: bool,
}

/// Where in the outermost type a layout lies.
#[derive(Clone, Default)]
struct Place<'o> {
    bit_offset: u64,
    depth: usize,
    /// The levels that were expanded by choice.
    levels: usize,
    scope: Scope,
    excerpt: Option<&'o [u32]>,
}

pub fn parts<'l, 'p>(layout: &'l Layout, heat: Option<&Heat<'p>>, options: &Options) -> Vec<Part<'l, 'p>> {
    let hot_percent = heat.map_or(0.0, Heat::percent) * HOT_SHARE;
    let place = Place { excerpt: options.excerpt.as_deref(), ..Place::default() };
    Builder { expand: options.expand, hot_percent }.parts(layout, heat, &place)
}

/// The number of parts, at all depths.
pub fn count(parts: &[Part]) -> usize {
    let with_inner = |part: &Part| match part {
        Part::Member(Placed { inside: Some((_, inner)), .. }) => 1 + count(inner),
        _ => 1,
    };
    parts.iter().map(with_inner).sum()
}

struct Builder {
    expand: Expand,
    hot_percent: f64,
}

impl Builder {
    fn parts<'l, 'p>(&self, layout: &'l Layout, heat: Option<&Heat<'p>>, place: &Place) -> Vec<Part<'l, 'p>> {
        let index_of = |member: &fieldprof_profile::Member| {
            member
                .indexes
                .get(place.depth)
                .map(|&index| index as usize)
                .filter(|&index| index < layout.members.len())
        };
        let mut shares = heat.map(|heat| heat.split(index_of)).unwrap_or_default();
        let subject = place.excerpt.and_then(|indexes| indexes.first()).map(|&index| index as usize);
        let is_shown = |index: usize| subject.is_none_or(|subject| subject.abs_diff(index) <= NEIGHBOURS);
        let mut gaps = place.scope.gaps(layout).into_iter().peekable();
        let mut parts = Vec::new();
        for index in 0..=layout.members.len() {
            if let Some(mut gap) = gaps.next_if(|gap| gap.before == index).filter(|_| is_shown(index)) {
                gap.bit_offset = gap.bit_offset.saturating_add(place.bit_offset);
                parts.push(Part::Gap(gap));
            }
            match layout.members.get(index) {
                None => {}
                // A base's virtual bases are listed with the complete object.
                Some(LayoutMember { role: Role::VirtualBase { .. }, bit_size: 0, nested: None, .. }) => {}
                Some(member) if is_shown(index) => {
                    let heat = heat
                        .map(|heat| shares.remove(&Some(index)).unwrap_or_else(|| Heat::none(heat.profile)));
                    let excerpt =
                        place.excerpt.filter(|_| subject == Some(index)).map(|indexes| &indexes[1..]);
                    parts.push(Part::Member(self.placed(member, heat, place, excerpt)));
                }
                Some(_) if matches!(parts.last(), Some(Part::Omitted)) => {}
                Some(_) => parts.push(Part::Omitted),
            }
        }
        let unplaced = shares.remove(&None).map(|heat| heat.split(|member| (member.offset, &*member.field)));
        let unplaced = unplaced.into_iter().flatten().filter(|(_, heat)| !heat.rows.is_empty());
        parts.extend(unplaced.map(|((offset, field), heat)| Part::Unplaced { field, offset, heat }));
        parts
    }

    fn placed<'l, 'p>(
        &self,
        member: &'l LayoutMember,
        heat: Option<Heat<'p>>,
        outer: &Place,
        excerpt: Option<&[u32]>,
    ) -> Placed<'l, 'p> {
        let bit_offset = outer.bit_offset.saturating_add(member.bit_offset);
        let field = member.name.as_ref().map(|name| format!("{}{name}", outer.scope.prefix()));
        let is_variant = matches!(member.role, Role::Variant { .. });
        let is_always_open = member.is_inline || is_variant;
        let is_open = |nested: &&Layout| match self.expand {
            _ if outer.excerpt.is_some() => {
                excerpt.is_some_and(|indexes| !indexes.is_empty()) || member.is_inline
            }
            _ if is_always_open => true,
            Expand::Levels(levels) => outer.levels < levels && !nested.members.is_empty(),
            Expand::Hot => {
                let is_hot = |heat: &Heat| !heat.rows.is_empty() && heat.percent() >= self.hot_percent;
                heat.as_ref().is_some_and(is_hot) && (member.is_base() || has_several_parts(nested))
            }
        };
        let inside = member.nested.as_deref().filter(is_open).map(|nested| {
            let (depth, levels) = (outer.depth + 1, outer.levels + usize::from(!is_always_open));
            let excerpt = outer.excerpt.map(|_| excerpt.unwrap_or_default());
            let place = Place { bit_offset, depth, levels, scope: outer.scope.inside(member), excerpt };
            (nested, self.parts(nested, heat.as_ref(), &place))
        });
        let is_marked = excerpt.is_some_and(|indexes| indexes.is_empty() || inside.is_none());
        Placed { member, bit_offset, field: field.unwrap_or_default(), heat, inside, is_marked }
    }
}

/// Expanding a wrapper around one value, such as an atomic or a smart pointer, tells nothing.
fn has_several_parts(layout: &Layout) -> bool {
    let mut parts = layout.members.iter().filter(|member| member.bit_size > 0 || member.array.is_some());
    match (parts.next(), parts.next()) {
        (Some(only), None) => only.nested.as_deref().is_some_and(has_several_parts),
        (first, _) => first.is_some(),
    }
}
