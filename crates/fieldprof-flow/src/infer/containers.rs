//! Standard containers that keep their elements in memory of no type.

use fieldprof_types::{Hop, Kind, Route, TypeId};

use super::claim::{Candidate, Claim, Referent};
use super::facts::Facts;
use super::fit::{Fit, Probe};

/// Generic types whose pointer to bytes leads to their first type argument.
const ERASED_POINTERS: [(&str, Referent); 2] =
    [("alloc::raw_vec::RawVec<", Referent::Object), ("hashbrown::raw::RawTable<", Referent::Preceding)];
/// Templates whose bytes are an object of their first type argument.
const RAW_STORAGE: [&str; 2] = ["__gnu_cxx::__aligned_membuf<", "__gnu_cxx::__aligned_buffer<"];

impl Facts<'_> {
    fn element_of(&self, hop: &Hop, template: &str) -> Option<TypeId> {
        self.types.get(hop.container).name.as_ref().filter(|name| name.starts_with(template))?;
        Some(self.types.resolve(self.code.binary.template_argument(hop.container, 0)?))
    }

    /// The elements behind the pointer to bytes at the end of a route.
    pub fn erased_elements(&self, route: &Route) -> Option<Claim> {
        let of_hop = |hop| {
            ERASED_POINTERS.iter().find_map(|&(template, referent)| {
                Some(Claim { referent, ..Claim::object(self.element_of(hop, template)?) })
            })
        };
        route.hops.iter().rev().find_map(of_hop)
    }

    /// The element that a node's raw storage holds.
    pub fn stored_element(&self, fit: &Fit, probe: &Probe) -> Option<Fit> {
        let route = fit.routes.first().filter(|route| route.leaf.remaining == 1)?;
        let (hop, element) = route.hops.iter().rev().find_map(|hop| {
            Some((hop, RAW_STORAGE.iter().find_map(|template| self.element_of(hop, template))?))
        })?;
        let strides = fit.candidate.claim.strides.within(self.types.get(fit.candidate.claim.ty).size);
        let claim = Claim { strides, is_single: true, ..Claim::object(element).plus(hop.offset as i64) };
        self.fit(&Candidate { claim, ..fit.candidate }, probe)
    }

    /// Whether a type has members of its own to report.
    pub fn is_aggregate(&self, ty: TypeId) -> bool {
        matches!(self.types.get(ty).kind, Kind::Aggregate(_))
    }
}
