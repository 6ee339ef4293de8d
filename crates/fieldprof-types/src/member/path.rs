//! From routes to the path that a reader expects.

use smallvec::SmallVec;

use super::steps::{Named, Step, Steps};
use super::walk::{Hop, Route, Via, innermost_element};
use crate::{Kind, Member, Role, Subscripts, TypeGraph, TypeId};

/// More alternatives than this are left out of a path.
const MOST_ALTERNATIVES: usize = 4;
const MOST_COMPARED: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct MemberPath {
    /// As a reader wants it: `work.arg`, `slots[].key`, `lamp[2].off`, `Pos::y`, `(hole)`. Union
    /// arms or bitfields that cannot be told apart are listed: `u.{i|p}`.
    pub text: String,
    /// The position in `Aggregate::members` at each level, passing through arrays. It stops at a
    /// union whose arm is not known and at the aggregate that has the hole.
    pub indexes: SmallVec<[u32; 4]>,
    /// Where the access meets this member, in bytes from the start of the outermost type.
    pub offset: u64,
    /// What `text` is written from.
    pub steps: Steps,
}

impl MemberPath {
    fn new(steps: Steps, indexes: SmallVec<[u32; 4]>, offset: u64) -> Self {
        let mut text = String::with_capacity(steps.names().map(|name| name.len() + 1).sum());
        steps.write(&mut text).expect("a string takes any text");
        Self { text, indexes, offset, steps }
    }

    /// The path of equally likely routes from one type. Arrays around that type are left out, and
    /// a variable index counts as 0.
    pub fn of_routes(types: &dyn TypeGraph, routes: &[Route]) -> Self {
        let Some(first) = routes.first() else { return Self::default() };
        let is_member = |hop: &Hop| matches!(hop.via, Via::Member(_));
        let start = first.hops.iter().position(is_member).unwrap_or(first.hops.len());
        let (routes, steps) = match routes {
            [only] => (SmallVec::from_buf([only]), steps_of(types, only, start)),
            _ => distinct(types, routes, start),
        };
        let first = routes[0];
        let shared = routes
            .iter()
            .map(|route| route.hops.iter().zip(&first.hops).take_while(|(a, b)| a == b).count())
            .min()
            .unwrap_or(0);

        let mut offset = first.hops.get(start).map_or(first.leaf.offset, |hop| hop.offset);
        let mut indexes = SmallVec::new();
        for (at, hop) in first.hops.iter().enumerate().skip(start) {
            match hop.via {
                Via::Member(index) if at < shared || first.leaf.bits.is_some() && at == shared => {
                    indexes.push(index)
                }
                Via::Element { size, .. } if first.variable_hops >> at & 1 != 0 => {
                    offset -= hop.offset - hop.offset % size
                }
                _ => {}
            }
        }
        Self::new(steps, indexes, offset)
    }

    /// The members that some routes from one type all go through.
    pub fn indexes_of(routes: &[Route]) -> SmallVec<[u32; 4]> {
        let hops = routes.first().map_or(&[][..], |first| &first.hops).iter().enumerate();
        let shared = hops.take_while(|&(at, hop)| routes.iter().all(|route| route.hops.get(at) == Some(hop)));
        shared
            .filter_map(|(_, hop)| if let Via::Member(index) = hop.via { Some(index) } else { None })
            .collect()
    }

    /// `slots[].key` at the first element's offset, for `slots[3].key` in the type `outermost`.
    pub fn in_any_element(&self, types: &dyn TypeGraph, outermost: TypeId) -> Self {
        if !self.steps.has_elements() {
            return self.clone();
        }
        let (mut ty, mut offset) = (outermost, 0u64);
        for &index in &self.indexes {
            let Kind::Aggregate(aggregate) = &types.get(innermost_element(types, ty)).kind else { break };
            let Some(member) = aggregate.members.get(index as usize) else { break };
            (ty, offset) = (member.ty, offset.saturating_add(member.offset()));
        }
        Self::new(self.steps.in_any_element(), self.indexes.clone(), offset)
    }

    /// Gives a member of a first element the variable indexes of its neighbour: beside `slots[].key`,
    /// `slots[0].value` becomes `slots[].value`.
    pub fn indexed_like(mut self, neighbour: &Self) -> Self {
        let variable = Step::Element(None);
        let Some(last) = neighbour.steps.iter().rposition(|step| *step == variable) else { return self };
        let shared = &neighbour.steps[..=last];
        let is_counterpart = |(theirs, own): (&Step, &Step)| {
            *own == *if *theirs == variable { &Step::Element(Some(0)) } else { theirs }
        };
        if self.steps.len() <= last || !shared.iter().zip(self.steps.iter()).all(is_counterpart) {
            return self;
        }
        self.steps.0[..=last].clone_from_slice(shared);
        Self::new(self.steps, self.indexes, self.offset)
    }
}

/// The routes that lead to different members, and their one path.
fn distinct<'r>(
    types: &dyn TypeGraph,
    routes: &'r [Route],
    start: usize,
) -> (SmallVec<[&'r Route; 1]>, Steps) {
    // Routes come in order, so the first and last show how much all of them share.
    let sampled = routes.iter().take(MOST_COMPARED).chain(routes.iter().skip(MOST_COMPARED).next_back());
    let (routes, paths): (Vec<_>, Vec<_>) = sampled.map(|it| (it, steps_of(types, it, start))).unzip();
    let is_distinct = |(at, path): (usize, &Steps)| {
        !paths[..at].contains(path) && !paths.iter().any(|other| is_alias(path, other))
    };
    let kept: SmallVec<[bool; 16]> = paths.iter().enumerate().map(is_distinct).collect();
    let (routes, paths) =
        routes.into_iter().zip(paths).zip(kept).filter_map(|(pair, is_kept)| is_kept.then_some(pair)).unzip();
    (routes, Steps::one_of(paths, MOST_ALTERNATIVES))
}

fn steps_of(types: &dyn TypeGraph, route: &Route, start: usize) -> Steps {
    let mut steps = Vec::with_capacity(route.hops.len() - start.min(route.hops.len()));
    let mut base: Option<(&Member, bool)> = None;
    let mut name_end = 0;
    for (at, hop) in route.hops.iter().enumerate().skip(start) {
        match (hop.via, hop.member(types)) {
            (Via::Element { size, count }, _) => {
                let Subscripts { first, is_column_major } = types.get(hop.container).subscripts;
                let is_constant = count.is_some() && route.variable_hops >> at & 1 == 0;
                let index = first.checked_add_unsigned(hop.offset / size).filter(|_| is_constant);
                steps.insert(if is_column_major { name_end } else { steps.len() }, Step::Element(index));
            }
            (_, Some(member)) if matches!(member.role, Role::Base | Role::VirtualBase { .. }) => {
                base = Some((member, member.bit_offset == 0 && base.is_none_or(|(_, is_first)| is_first)));
            }
            (_, Some(&Member { name: Some(ref name), role, .. })) => {
                // The primary base's vtable pointer is the object's own.
                if let Some((base, _)) =
                    base.take().filter(|&(_, is_first)| !(is_first && role == Role::VtablePointer))
                {
                    steps.extend(Step::base(&types.name(types.resolve(base.ty))));
                }
                steps.push(Step::Member(Named { name: name.clone(), role: Some(role) }));
                name_end = steps.len();
            }
            _ => {}
        }
    }
    steps.extend(route.leaf.is_hole.then_some(Step::Hole));
    Steps(steps)
}

/// Whether a path is another with one more name in it. A union of an anonymous struct and a named
/// copy, such as the kernel's `struct_group`, has both for one member.
fn is_alias(longer: &Steps, shorter: &Steps) -> bool {
    let same: usize =
        longer.parts().zip(shorter.parts()).take_while(|(a, b)| a == b).map(|(part, _)| part.len()).sum();
    let mut start = 0;
    longer.parts().any(|part| {
        let (before, after) = (start, start + part.len());
        start = after;
        before <= same && after < longer.len() && longer[after..] == shorter[before..]
    })
}

/// What a path puts before a base class's members: `Pos::` for `geo::Pos<int>`, and nothing for a
/// library's private class.
pub fn base_qualifier(class: &str) -> String {
    Steps(Vec::from_iter(Step::base(class))).to_string()
}

/// `slots[].key` for `slots[3].key`.
pub fn without_indexes(path: &str) -> String {
    let mut is_in_brackets = false;
    let is_kept = |&character: &char| {
        is_in_brackets = character == '[' || (is_in_brackets && character != ']');
        !(is_in_brackets && (character.is_ascii_digit() || character == '-'))
    };
    path.chars().filter(is_kept).collect()
}
