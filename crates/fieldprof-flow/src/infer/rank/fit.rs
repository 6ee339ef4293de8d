//! How well an access fits a claimed object.

use std::cell::{OnceCell, RefCell};
use std::cmp::Ordering;
use std::rc::Rc;

use fieldprof_isa::POINTER_SIZE;
use fieldprof_types::{Hop, Kind, Leaf, Role, Route, TypeGraph, TypeId, Via, walk};
use hashbrown::HashMap;

use super::cost::{self, Doubt};
use crate::answer::Storage;
use crate::code::Code;
use crate::infer::claim::{Candidate, Claim, Closeness, Referent, Strides};
use crate::known::containers;
use crate::types::{Types, is_member};

/// An access, apart from its address.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Probe {
    pub at: u32,
    /// 0 if not known.
    pub width: u32,
    /// The bytes that further registers take after those.
    pub beyond: u32,
    pub is_float: bool,
    pub is_store: bool,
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
struct Question {
    ty: TypeId,
    offset: u64,
    strides: Strides,
    width: u32,
    is_float: bool,
    is_store: bool,
    bits: Option<u64>,
}

#[derive(Clone)]
struct BestRoutes {
    routes: Routes,
    cost: Doubt,
    has_others: bool,
}

/// A candidate that can explain an access.
#[derive(Clone, Debug)]
pub(crate) struct Fit {
    pub candidate: Candidate,
    /// Within the object that is touched.
    pub offset: u64,
    /// The best routes: at least one, and several in a union.
    pub routes: Routes,
    pub cost: Doubt,
    /// Whether there are other routes, which fit worse.
    pub has_other_routes: bool,
    /// Whether the object is taken to be a neighbour, in an array, of the one pointed to, with no index to show it.
    pub is_unproven_element: bool,
}

impl Fit {
    pub fn is_ordinary(&self) -> bool {
        self.cost <= cost::ORDINARY
    }

    pub fn is_exact(&self) -> bool {
        self.cost == cost::EXACT
    }

    pub fn has_members(&self) -> bool {
        self.routes.iter().any(|route| route.leaf.is_hole || route.hops.iter().any(is_member))
    }
}

/// How far into its innermost indexed array a fit lies, and that array's bytes.
fn indexed_place(fit: &Fit) -> Option<(u64, u64)> {
    let route = &fit.routes[0];
    let hop = route.hops.get(route.variable_hops.checked_ilog2()? as usize)?;
    let Via::Element { size, count } = hop.via else { return None };
    Some((hop.offset, count.map_or(u64::MAX, |count| count.saturating_mul(size))))
}

/// Fits accesses to the types of one function, and remembers the routes.
pub(crate) struct Fitter<'a> {
    pub code: &'a Code<'a>,
    pub types: &'a Types<'a>,
    best_routes: RefCell<HashMap<Question, Option<BestRoutes>>>,
    pub(super) declared_pointees: OnceCell<Vec<TypeId>>,
}

impl<'a> Fitter<'a> {
    pub fn new(code: &'a Code<'a>, types: &'a Types<'a>) -> Self {
        Self { code, types, best_routes: RefCell::default(), declared_pointees: OnceCell::new() }
    }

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
        if claim.referent == Referent::Payload && claim.offset >= 0 {
            return self.fit(
                &Candidate { claim: Claim { referent: Referent::Object, ..*claim }, ..*candidate },
                probe,
            );
        }
        if claim.referent != Referent::Object
            || matches!(described.kind, Kind::Void | Kind::Declaration(_) | Kind::Function(_))
        {
            return None;
        }
        let size = i64::try_from(described.size).ok()?;
        let may_be_element = claim.storage == Storage::Pointer && !claim.is_single && size > 0;
        let inner = if may_be_element { claim.strides.within(described.size) } else { claim.strides };

        let attempt = |offset: i64, strides: Strides, extra: Doubt| {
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
        // An index that counts up from an array's last element is `i - 1` into the array after it.
        let step = inner.iter().last().filter(|_| claim.counts_up).unwrap_or(0);
        if step > 0
            && let Some(last) = best.as_ref().filter(|fit| {
                indexed_place(fit).is_some_and(|(at, length)| at + step >= length && at >= 2 * step)
            })
            && let Some(next) = attempt(claim.offset.wrapping_add_unsigned(step), inner, 0)
            && next.cost <= last.cost
            && indexed_place(&next).is_some_and(|(at, _)| at < step)
        {
            best = Some(next);
        }
        let mut consider = |offset, extra| {
            if best.as_ref().is_none_or(|best| best.cost > extra) {
                best =
                    best.take().into_iter().chain(attempt(offset, inner, extra)).min_by_key(|fit| fit.cost);
            }
        };
        if inner != claim.strides
            && (is_inside
                || claim.strides.iter().any(|stride| stride == described.size)
                || !self.types.is_header(claim.ty))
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
        if best.as_ref().is_some_and(is_tail_padding) && may_be_element && self.types.shares_tail(claim.ty) {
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
            let is_plausible = candidate.closeness <= Closeness::Defined
                && (is_displaced || !self.types.is_header(claim.ty));
            if (inner == claim.strides && !is_plausible) || (claim.has_plain_index && !inner.is_empty()) {
                return None;
            }
            fit.is_unproven_element = true;
            fit.cost = (fit.cost <= cost::ORDINARY).then_some(fit.cost + cost::UNPROVEN_ELEMENT)?;
        } else if !is_inside {
            fit.cost += cost::OTHER_ELEMENT;
        }
        Some(fit)
    }

    /// Objects share the frame's slots, so one that is not known to be there now must fit well. Rust
    /// fills the frame with nameless temporaries, so there even a good fit is not enough.
    fn may_be_stale(&self, fit: &Fit, probe: &Probe) -> bool {
        let Candidate { claim, closeness, .. } = fit.candidate;
        let fits_badly = fit.cost > cost::ORDINARY && probe.width <= POINTER_SIZE;
        (closeness > Closeness::Defined && fits_badly)
            || (closeness >= Closeness::Elsewhere && self.types.is_rust(claim.ty))
    }

    pub fn best_routes(
        &self,
        candidate: &Candidate,
        offset: u64,
        strides: Strides,
        probe: &Probe,
    ) -> Option<Fit> {
        self.code.effort.spend(1).then_some(())?;
        let (ty, &Probe { width, is_float, is_store, bits, .. }) = (candidate.claim.ty, probe);
        let mut known = self.best_routes.borrow_mut();
        let best = known.entry(Question { ty, offset, strides, width, is_float, is_store, bits });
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
        let mut of_variants = Vec::new();
        walk(self.types, ty, offset, &mut |hops, leaf| {
            let Some((variable_hops, unproven)) = strides.absorbed_by(hops) else { return };
            let cost = unproven * cost::UNPROVEN_STRIDE + self.leaf_cost(leaf, probe);
            has_others |= cost != least && !routes.is_empty();
            if cost < least {
                least = cost;
                routes.clear();
            }
            if cost == least {
                routes.push(Route::new(hops, leaf, variable_hops));
            }
            if unproven == 0 && self.is_usual_for_variant(hops, leaf, probe) {
                of_variants.push(Route::new(hops, leaf, variable_hops));
            }
        });
        // A better fit does not show which variant an enum holds.
        if routes.iter().any(|route| of_variants.contains(route)) {
            routes.retain(|route| !of_variants.contains(route));
            routes.append(&mut of_variants);
        }
        self.code.effort.keep::<Route>(routes.len());
        (!routes.is_empty()).then(|| BestRoutes { routes: Rc::new(routes), cost: least, has_others })
    }

    /// Whether an access is an ordinary way to use a field of a Rust enum's variant.
    fn is_usual_for_variant(&self, hops: &[Hop], leaf: &Leaf, probe: &Probe) -> bool {
        let in_variant = |hop| matches!(self.types.role(hop), Some(Role::Variant { .. }));
        let is_tag = |hop| self.types.role(hop) == Some(Role::Discriminant);
        if !hops.iter().any(in_variant) || hops.last().is_some_and(is_tag) {
            return false;
        }
        match self.leaf_cost(leaf, probe) {
            cost::EXACT => true,
            // A cast reads the low part of a number, and one wider than a register is moved in halves.
            cost::PART_OF_MEMBER => {
                self.types.get(leaf.ty).kind == Kind::Integer
                    && !probe.is_float
                    && (probe.width == POINTER_SIZE || (leaf.offset == 0 && !probe.is_store))
            }
            _ => false,
        }
    }

    fn leaf_cost(&self, leaf: &Leaf, probe: &Probe) -> Doubt {
        let width = u64::from(probe.width);
        if leaf.is_hole {
            return cost::HOLE;
        }
        if let Some(bits) = &leaf.bits {
            let own = (bits.start.max(0)..bits.end.min(64)).fold(0u64, |mask, bit| mask | 1 << bit);
            return if probe.bits.is_some_and(|wanted| wanted & own == 0) {
                cost::BITS_MASKED_AWAY
            } else {
                cost::EXACT
            };
        }
        let kind = &self.types.get(leaf.ty).kind;
        let is_float = *kind == Kind::Float;
        match (leaf.offset, width.cmp(&leaf.remaining)) {
            _ if matches!(kind, Kind::Declaration(_)) => cost::EXACT,
            (0, _) if width == 0 => cost::EXACT,
            (0, Ordering::Equal) if is_float == probe.is_float => cost::EXACT,
            (0, Ordering::Equal) => cost::WRONG_KIND_OF_NUMBER,
            (0, Ordering::Greater) => cost::WIDER_THAN_MEMBER,
            (_, Ordering::Greater) => cost::ACROSS_MEMBERS,
            _ if self.types.pointee(leaf.ty).is_some() => cost::ACROSS_MEMBERS,
            _ => cost::PART_OF_MEMBER,
        }
    }

    /// Whether two fits name the same member of the same type, or one is part of the other.
    pub fn agree(&self, left: &Fit, right: &Fit) -> bool {
        let is_same = self.types.same_type(left.candidate.claim.ty, right.candidate.claim.ty)
            && left.offset == right.offset;
        is_same || self.narrowed(left, right).is_some() || self.narrowed(right, left).is_some()
    }

    /// `outer` with only its routes through `inner`, if it has any.
    pub fn narrowed(&self, outer: &Fit, inner: &Fit) -> Option<Fit> {
        let (outer_type, inner_type) = (outer.candidate.claim.ty, inner.candidate.claim.ty);
        // A pointer to one member says nothing of the members that follow it.
        let is_beside = !inner.has_members() && inner.candidate.claim.offset != inner.offset as i64;
        if is_beside && outer.routes.len() > 1 {
            return None;
        }
        if outer.offset < inner.offset || self.types.same_type(outer_type, inner_type) {
            return None;
        }
        let mut routes: Vec<_> = outer
            .routes
            .iter()
            .filter(|route| self.types.passes(&route.hops, &route.leaf, inner_type, inner.offset))
            .cloned()
            .collect();
        if routes.is_empty() && outer.has_other_routes && inner.has_members() {
            // The arm that holds the inner object need not be the one that fits the width best.
            let variable_hops = outer.routes[0].variable_hops;
            walk(self.types, outer_type, outer.offset, &mut |hops, leaf| {
                routes.extend(
                    self.types
                        .passes(hops, leaf, inner_type, inner.offset)
                        .then(|| Route::new(hops, leaf, variable_hops)),
                );
            });
        }
        (!routes.is_empty()).then(|| Fit { routes: routes.into(), ..*outer })
    }

    /// The element that a node's raw storage holds.
    pub fn stored_element(&self, fit: &Fit, probe: &Probe) -> Option<Fit> {
        let route = fit.routes.first().filter(|route| route.leaf.remaining == 1)?;
        let (element, offset) = containers::stored_element(self.code.binary, route)?;
        let strides = fit.candidate.claim.strides.within(self.types.get(fit.candidate.claim.ty).size);
        let claim = Claim { strides, is_single: true, ..Claim::object(element).plus(offset as i64) };
        self.fit(&Candidate { claim, ..fit.candidate }, probe)
    }
}
