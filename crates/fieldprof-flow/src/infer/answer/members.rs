//! The members that a run of bytes covers.

use fieldprof_types::{Global, Hop, Kind, MemberPath, Route, TypeGraph, TypeId, Via, walk};

use crate::answer::{Evidence, Storage, Target};
use crate::types::reported_type;

/// A wide access lists no more members than this.
const MOST_COVERED: usize = 64;

fn all_routes(types: &dyn TypeGraph, ty: TypeId, offset: u64) -> Vec<Route> {
    let mut routes = Vec::new();
    walk(types, ty, offset, &mut |hops, leaf| routes.push(Route::new(hops, leaf, 0)));
    routes
}

/// The members that so many bytes of an aggregate cover, apart from `first`. An array's elements count as one.
pub(super) fn covered_after(
    types: &dyn TypeGraph,
    ty: TypeId,
    first: &MemberPath,
    width: u64,
) -> Vec<MemberPath> {
    let mut members: Vec<MemberPath> = Vec::new();
    let mut offset = first.offset;
    let is_aggregate = matches!(types.get(ty).kind, Kind::Aggregate(_));
    for _ in 0..MOST_COVERED {
        if !is_aggregate || offset - first.offset >= width {
            break;
        }
        let mut routes = all_routes(types, ty, offset);
        let length = |route: &Route| match route.hops.last() {
            _ if route.leaf.bits.is_some() => 1,
            Some(&Hop { offset, via: Via::Element { size, count }, .. }) => {
                count.map_or(u64::MAX, |count| count.saturating_mul(size) - offset)
            }
            _ => route.leaf.remaining,
        };
        let Some(step) = routes.iter().map(length).max() else { break };
        routes.retain(|route| !route.leaf.is_hole);
        let together = if routes.iter().all(|route| route.leaf.bits.is_some()) { 1 } else { routes.len() };
        for member in routes.chunks(together).map(|routes| MemberPath::of_routes(types, routes)) {
            let member = member.indexed_like(first);
            if member.indexes != first.indexes
                && members.iter().all(|known| known.steps != member.steps)
                && offset > first.offset
            {
                members.push(member);
            }
        }
        offset = offset.saturating_add(step);
    }
    members
}

/// The member of a variable that an access of `width` bytes at a link-time address touches.
pub fn member_of_global(types: &dyn TypeGraph, global: &Global, address: u64, width: u32) -> Option<Target> {
    let mut routes = all_routes(types, global.ty, address.checked_sub(global.address)?);
    let is_exact =
        |route: &Route| route.leaf.offset == 0 && route.leaf.remaining == width.into() && !route.leaf.is_hole;
    if routes.iter().any(is_exact) {
        routes.retain(|route| is_exact(route));
    }
    let ty = reported_type(routes.first()?);
    let member = MemberPath::of_routes(types, &routes);
    Some(Target {
        ty,
        also: covered_after(types, ty, &member, width.into()),
        object: address - member.offset,
        member,
        is_indexed: false,
        storage: Storage::Global,
        variable: Some(global.name.clone()),
        evidence: Evidence::Variable,
    })
}
