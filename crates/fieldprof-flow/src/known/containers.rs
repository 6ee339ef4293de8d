//! Standard containers that keep their elements in memory of no type.

use fieldprof_types::{Hop, Kind, Route, TypeGraph, TypeId};

use crate::binary::Binary;

/// Generic types whose pointer to bytes leads to their first type argument, each with whether the
/// elements lie before that address.
const ERASED_POINTERS: [(&str, bool); 2] =
    [("alloc::raw_vec::RawVec<", false), ("hashbrown::raw::RawTable<", true)];
/// Templates whose bytes are an object of their first type argument.
const RAW_STORAGE: [&str; 2] = ["__gnu_cxx::__aligned_membuf<", "__gnu_cxx::__aligned_buffer<"];
/// Templates whose links lead to nodes, each with the position of the argument that follows the links there.
const LINKED: [(&str, usize); 9] = [
    ("std::_Rb_tree_iterator<", 0),
    ("std::_Rb_tree_const_iterator<", 0),
    ("std::_List_iterator<", 0),
    ("std::_List_const_iterator<", 0),
    ("std::_Rb_tree<", 1),
    ("std::_Rb_tree_node<", 0),
    ("std::__cxx11::_List_base<", 0),
    ("std::_List_node<", 0),
    ("std::_Fwd_list_base<", 0),
];

/// Whether a type with this name is only bytes, for an object of its first type argument.
pub fn is_raw_storage(name: &str) -> bool {
    RAW_STORAGE.iter().any(|template| name.starts_with(template)) && is_whole_template(name)
}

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

/// For a route into a `std::variant`: where its index lies from the route's end, that index's size, and
/// the value that selects the route. Each alternative lies one union deeper than the one before.
pub(crate) fn alternative(types: &dyn TypeGraph, route: &Route) -> Option<(i64, u8, u64)> {
    let is_named = |hop: &Hop, names: [&str; 2]| {
        hop.member(types).and_then(|member| member.name.as_deref()).is_some_and(|name| names.contains(&name))
    };
    route.hops.iter().enumerate().filter(|(_, hop)| is_named(hop, ["_M_u", "__data"])).find_map(
        |(at, hop)| {
            let Kind::Aggregate(storage) = &types.get(hop.container).kind else { return None };
            let index = storage
                .members
                .iter()
                .find(|it| matches!(it.name.as_deref(), Some("_M_index" | "__index")))?;
            let depth =
                route.hops[at + 1..].iter().take_while(|hop| is_named(hop, ["_M_rest", "__tail"])).count();
            Some((index.offset() as i64 - hop.offset as i64, (index.bit_size / 8).min(8) as u8, depth as u64))
        },
    )
}

/// The element of the nodes that the link at the end of a route leads to.
pub(crate) fn linked_element(binary: &dyn Binary, route: &Route) -> Option<TypeId> {
    let types = binary.types();
    route.hops.iter().rev().find_map(|hop| {
        let name = types.get(hop.container).name.as_ref().filter(|name| name.ends_with('>'))?;
        let &(_, position) =
            LINKED.iter().find(|(template, _)| name.starts_with(template) && is_whole_template(name))?;
        Some(types.resolve(binary.template_argument(hop.container, position)?))
    })
}

/// Whether a type is the part of a node that is the same for all elements.
pub(crate) fn is_node_base(types: &dyn TypeGraph, ty: TypeId) -> bool {
    const NAMES: [&str; 3] =
        ["std::_Rb_tree_node_base", "std::__detail::_List_node_base", "std::_Fwd_list_node_base"];
    types.get(ty).name.as_deref().is_some_and(|name| NAMES.contains(&name))
}

/// False for a class within a template, such as `tree<T>::header<U>`.
fn is_whole_template(name: &str) -> bool {
    fieldprof_types::without_template_arguments(name).len() == name.find('<').unwrap_or(0)
}
