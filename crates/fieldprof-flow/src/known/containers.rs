//! Standard containers that keep their elements in memory of no type.

use fieldprof_types::{Hop, Route, TypeId};

use crate::binary::Binary;

/// Generic types whose pointer to bytes leads to their first type argument, each with whether the
/// elements lie before that address.
const ERASED_POINTERS: [(&str, bool); 2] =
    [("alloc::raw_vec::RawVec<", false), ("hashbrown::raw::RawTable<", true)];
/// Templates whose bytes are an object of their first type argument.
const RAW_STORAGE: [&str; 2] = ["__gnu_cxx::__aligned_membuf<", "__gnu_cxx::__aligned_buffer<"];

fn element_of(binary: &dyn Binary, hop: &Hop, template: &str) -> Option<TypeId> {
    binary.types().get(hop.container).name.as_ref().filter(|name| name.starts_with(template))?;
    Some(binary.types().resolve(binary.template_argument(hop.container, 0)?))
}

/// The elements behind the pointer to bytes at the end of a route, and whether they lie before that address.
pub(crate) fn erased_elements(binary: &dyn Binary, route: &Route) -> Option<(TypeId, bool)> {
    route.hops.iter().rev().find_map(|hop| {
        ERASED_POINTERS
            .iter()
            .find_map(|&(template, lie_before)| Some((element_of(binary, hop, template)?, lie_before)))
    })
}

/// The element in the raw storage that a route ends in, and the offset within it.
pub(crate) fn stored_element(binary: &dyn Binary, route: &Route) -> Option<(TypeId, u64)> {
    route.hops.iter().rev().find_map(|hop| {
        Some((RAW_STORAGE.iter().find_map(|template| element_of(binary, hop, template))?, hop.offset))
    })
}
