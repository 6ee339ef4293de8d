//! How well an access fits a claimed object.

use std::cmp::Ordering;
use std::rc::Rc;

use fieldprof_types::{Hop, Kind, Language, Leaf, Route, TypeId, Via, walk};
use smallvec::SmallVec;

use super::claim::{Candidate, Claim, Closeness, Referent, Strides};
use super::facts::Facts;
use crate::Storage;
use fieldprof_isa::POINTER_SIZE;

/// The cost of a poor fit, on the scale of `choose`'s costs.
mod cost {
    pub const WIDER_THAN_MEMBER: u32 = 1;
    pub const PART_OF_MEMBER: u32 = 2;
    pub const WRONG_KIND_OF_NUMBER: u32 = 1;
    pub const ACROSS_MEMBERS: u32 = 4;
    pub const HOLE: u32 = 6;
    pub const UNPROVEN_STRIDE: u32 = 2;
    pub const INDEX_OFF_BY_ONE: u32 = 3;
    pub const OTHER_ELEMENT: u32 = 4;
    pub const UNPROVEN_ELEMENT: u32 = 8;
}

/// An access, apart from its address.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Probe {
    pub at: u32,
    /// 0 if not known.
    pub width: u32,
    pub is_float: bool,
    pub bits: Option<u64>,
}

impl Probe {
    pub fn pointer(at: u32) -> Self {
        Self { at, width: POINTER_SIZE, ..Self::default() }
    }
}

type Routes = Rc<Vec<Route>>;

/// All that decides the best routes into a type.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Question {
    ty: TypeId,
    offset: u64,
    strides: Strides,
    width: u32,
    is_float: bool,
    bits: Option<u64>,
}

#[derive(Clone)]
pub(super) struct BestRoutes {
    routes: Routes,
    cost: u32,
    has_others: bool,
}

/// A candidate that can explain an access.
#[derive(Clone, Debug)]
pub(super) struct Fit {
    pub candidate: Candidate,
    /// Within the object that is touched.
    pub offset: u64,
    /// The best routes: at least one, and several in a union.
    pub routes: Routes,
    pub cost: u32,
    /// Whether there are other routes, which fit worse.
    pub has_other_routes: bool,
    /// Whether the object is taken to be a neighbour, in an array, of the one pointed to, with no index to show it.
    pub is_unproven_element: bool,
}

impl Facts<'_> {
    pub fn fit(&self, candidate: &Candidate, probe: &Probe) -> Option<Fit> {
        let claim = &candidate.claim;
        let described = self.types.get(claim.ty);
        if claim.referent == Referent::Preceding
            && claim.offset < 0
            && claim.strides.within(described.size).is_empty()
        {
            let offset = claim.offset.checked_rem_euclid(described.size as i64)?;
            return self.fit(&Candidate { claim: Claim::object(claim.ty).plus(offset), ..*candidate }, probe);
        }
        if claim.referent != Referent::Object
            || matches!(described.kind, Kind::Void | Kind::Declaration(_) | Kind::Function(_))
        {
            return None;
        }
        let size = i64::try_from(described.size).ok()?;
        let may_be_element = claim.storage == Storage::Pointer && !claim.is_single && size > 0;
        let inner = if may_be_element { claim.strides.within(described.size) } else { claim.strides };

        let attempt = |offset: i64, strides: Strides, extra: u32| {
            let mut fit = self.best_routes(candidate, u64::try_from(offset).ok()?, strides, probe)?;
            fit.cost += extra;
            Some(fit)
        };
        // That a pointer also serves as a `char *` somewhere says nothing of a wider access.
        if size == 1
            && probe.width > 1
            && candidate.closeness > Closeness::Defined
            && described.kind == Kind::Integer
        {
            return None;
        }
        let is_inside = (0..size).contains(&claim.offset);
        let mut best = attempt(claim.offset, claim.strides, 0);
        let mut consider = |offset, extra| {
            if best.as_ref().is_none_or(|best| best.cost > extra) {
                best =
                    best.take().into_iter().chain(attempt(offset, inner, extra)).min_by_key(|fit| fit.cost);
            }
        };
        if inner != claim.strides
            && (is_inside
                || claim.strides.iter().any(|stride| stride == described.size)
                || !self.is_header(claim.ty))
        {
            consider(claim.offset.rem_euclid(size), if is_inside { 0 } else { cost::OTHER_ELEMENT });
        }
        for stride in inner.iter().map(|stride| stride as i64) {
            consider(claim.offset.wrapping_add(stride), cost::INDEX_OFF_BY_ONE);
            consider(claim.offset.wrapping_sub(stride), cost::INDEX_OFF_BY_ONE);
        }
        if claim.storage == Storage::Stack && best.as_ref().is_some_and(|fit| self.may_be_stale(fit, probe)) {
            return None;
        }
        let is_tail_padding = |fit: &Fit| {
            fit.routes.iter().all(|route| {
                route.leaf.is_hole
                    && route.hops.is_empty()
                    && fit.offset + route.leaf.remaining == described.size
            })
        };
        if best.as_ref().is_some_and(is_tail_padding) && may_be_element && self.shares_tail(claim.ty) {
            return None;
        }
        if best.is_some() || !may_be_element {
            return best;
        }
        // An index whose multiplication is hidden, or a constant one.
        if !inner.iter().all(|stride| described.size.is_multiple_of(stride))
            || (is_inside && inner.is_empty())
        {
            return None;
        }
        let mut fit = attempt(claim.offset.rem_euclid(size), Strides::default(), 0)?;
        if matches!(described.kind, Kind::Aggregate(_)) {
            let is_displaced = is_inside && claim.offset > 0 && fit.cost == 0;
            let is_plausible =
                candidate.closeness <= Closeness::Defined && (is_displaced || !self.is_header(claim.ty));
            if inner == claim.strides && !is_plausible {
                return None;
            }
            fit.is_unproven_element = true;
            fit.cost = (fit.cost <= cost::WIDER_THAN_MEMBER).then_some(fit.cost + cost::UNPROVEN_ELEMENT)?;
        } else if !is_inside {
            fit.cost += cost::OTHER_ELEMENT;
        }
        Some(fit)
    }

    /// Objects share the frame's slots, so one that is not known to be there now must fit well. Rust
    /// fills the frame with nameless temporaries, so there even a good fit is not enough.
    fn may_be_stale(&self, fit: &Fit, probe: &Probe) -> bool {
        let Candidate { claim, closeness, .. } = fit.candidate;
        let is_rust = matches!(&self.types.get(claim.ty).kind, Kind::Aggregate(aggregate) if aggregate.language == Language::Rust);
        let fits_badly = fit.cost > cost::WIDER_THAN_MEMBER && probe.width <= POINTER_SIZE;
        (closeness > Closeness::Defined && fits_badly) || (closeness >= Closeness::Elsewhere && is_rust)
    }

    pub fn best_routes(
        &self,
        candidate: &Candidate,
        offset: u64,
        strides: Strides,
        probe: &Probe,
    ) -> Option<Fit> {
        self.code.effort.spend(1).then_some(())?;
        let (ty, &Probe { width, is_float, bits, .. }) = (candidate.claim.ty, probe);
        let mut known = self.best_routes.borrow_mut();
        let best = known.entry(Question { ty, offset, strides, width, is_float, bits });
        let BestRoutes { routes, cost, has_others } =
            best.or_insert_with(|| self.find_routes(ty, offset, strides, probe)).clone()?;
        Some(Fit {
            candidate: *candidate,
            offset,
            routes,
            cost,
            has_other_routes: has_others,
            is_unproven_element: false,
        })
    }

    fn find_routes(&self, ty: TypeId, offset: u64, strides: Strides, probe: &Probe) -> Option<BestRoutes> {
        let (mut routes, mut least, mut has_others) = (Vec::with_capacity(1), u32::MAX, false);
        walk(self.types, ty, offset, &mut |hops, leaf| {
            let Some((variable_hops, stride_cost)) = absorb(hops, strides) else { return };
            let cost = stride_cost + self.leaf_cost(leaf, probe);
            has_others |= cost != least && !routes.is_empty();
            if cost < least {
                least = cost;
                routes.clear();
            }
            if cost == least {
                routes.push(Route::new(hops, leaf, variable_hops));
            }
        });
        self.code.effort.keep::<Route>(routes.len());
        (!routes.is_empty()).then(|| BestRoutes { routes: Rc::new(routes), cost: least, has_others })
    }

    fn leaf_cost(&self, leaf: &Leaf, probe: &Probe) -> u32 {
        let width = u64::from(probe.width);
        if leaf.is_hole {
            return cost::HOLE;
        }
        if let Some(bits) = &leaf.bits {
            let own = (bits.start.max(0)..bits.end.min(64)).fold(0u64, |mask, bit| mask | 1 << bit);
            return u32::from(probe.bits.is_some_and(|wanted| wanted & own == 0));
        }
        let kind = &self.types.get(leaf.ty).kind;
        let is_float = *kind == Kind::Float;
        match (leaf.offset, width.cmp(&leaf.remaining)) {
            _ if matches!(kind, Kind::Declaration(_)) => 0,
            (0, _) if width == 0 => 0,
            (0, Ordering::Equal) if is_float == probe.is_float => 0,
            (0, Ordering::Equal) => cost::WRONG_KIND_OF_NUMBER,
            (0, Ordering::Greater) => cost::WIDER_THAN_MEMBER,
            (_, Ordering::Greater) => cost::ACROSS_MEMBERS,
            _ if self.pointee(leaf.ty).is_some() => cost::ACROSS_MEMBERS,
            _ => cost::PART_OF_MEMBER,
        }
    }

    /// Whether a route goes through an object of this type at this offset.
    pub fn passes(&self, hops: &[Hop], leaf: &Leaf, ty: TypeId, offset: u64) -> bool {
        hops.iter().any(|hop| hop.offset == offset && self.same_type(hop.container, ty))
            || (!leaf.is_hole && leaf.offset == offset && self.same_type(leaf.ty, ty))
    }

    /// The objects inside a claimed one that the value points into as well, outermost first.
    pub fn inner_claims(&self, claim: &Claim) -> SmallVec<[Claim; 4]> {
        let mut inner = SmallVec::new();
        let (Ok(offset), Referent::Object) = (u64::try_from(claim.offset), claim.referent) else {
            return inner;
        };
        let strides = claim.strides.within(self.types.get(claim.ty).size);
        walk(self.types, claim.ty, offset, &mut |hops, leaf| {
            let Some((variable_hops, _)) = absorb(hops, strides) else { return };
            let below_indexes = (u64::BITS - variable_hops.leading_zeros()).max(1) as usize;
            let containers = hops
                .iter()
                .skip(below_indexes)
                .filter(|hop| is_member(hop))
                .map(|hop| (hop.container, hop.offset));
            let last =
                (!leaf.is_hole && leaf.bits.is_none() && !hops.is_empty()).then_some((leaf.ty, leaf.offset));
            for claim in containers.chain(last).map(|(ty, offset)| Claim::object(ty).plus(offset as i64)) {
                if !inner.contains(&claim) {
                    inner.push(claim);
                }
            }
        });
        inner
    }
}

pub(super) fn is_member(hop: &Hop) -> bool {
    matches!(hop.via, Via::Member(_))
}

/// Gives each stride to an array on the route. Returns those arrays, one bit a hop, and a cost.
fn absorb(hops: &[Hop], strides: Strides) -> Option<(u64, u32)> {
    let (mut variable_hops, mut total) = (0, 0);
    for stride in strides.iter() {
        let arrays = (0..).zip(hops).filter_map(|(at, hop)| match hop.via {
            Via::Element { size, count } => {
                Some((at, size, count.map_or(u64::MAX, |count| count.saturating_mul(size))))
            }
            Via::Member(_) => None,
        });
        let proven =
            arrays.clone().find(|&(_, size, length)| stride.is_multiple_of(size) && stride <= length);
        let (at, ..) = proven.or_else(|| arrays.clone().find(|&(_, size, _)| size.is_multiple_of(stride)))?;
        total += if proven.is_some() { 0 } else { cost::UNPROVEN_STRIDE };
        variable_hops |= 1 << at;
    }
    Some((variable_hops, total))
}
