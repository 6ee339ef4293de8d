//! Finds the containers whose shape is the cost: trees, chains of nodes, and keys behind pointers.

use fieldprof_profile::Pattern;
use fieldprof_types::declaration::own_name;
use fieldprof_types::{DebugInfo, Kind, Language, TypeGraph, TypeId, innermost_element};

use super::{Remedy, RemedyKind, Wait, grouped, most, percent, words};
use crate::binaries::Binaries;
use crate::nesting::aggregate;
use crate::watch::Watch;

/// Less time than this, in percent, is not worth another container.
const LEAST_PERCENT: f64 = 3.0;
/// The nodes of a tree take this share of their owner's time, at least.
const LEAST_IN_NODES: f64 = 0.25;
/// Wrappers around a link are opened this deep.
const MOST_DEPTH: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shape {
    Tree,
    /// A tree that is also gone through in order.
    OrderedTree,
    List,
    ChainedTable,
    /// Any container that has to follow a pointer to compare a key.
    FarKeys,
}

impl Shape {
    /// The share of its waiting that the better container saves.
    fn saving(self) -> f64 {
        match self {
            Self::Tree => 0.7,
            Self::List => 0.75,
            Self::OrderedTree => 0.5,
            Self::ChainedTable => 0.45,
            Self::FarKeys => 0.6,
        }
    }
}

/// Lists get pools only with a `watch`.
pub(super) fn remedies(waits: &[&Wait], binaries: &Binaries, watch: Option<&Watch>) -> Vec<Remedy> {
    // Nodes without an owner go by their type.
    let holder = |wait: &Wait| {
        let owner = wait.row.owner.as_ref().map(|it| (it.name.clone(), it.type_name.clone()));
        owner.or_else(|| Some((Default::default(), wait.program.debug()?.name(wait.ty?))))
    };
    let mut remedies = Vec::new();
    for ((name, type_name), waits) in
        grouped(waits, holder).into_iter().filter(|it| percent(&it.1) >= LEAST_PERCENT)
    {
        let Some((shape, costly)) = shape(&type_name, &waits) else { continue };
        remedies.extend(container(shape, (&name, &type_name), &costly, binaries));
        remedies.extend(
            watch.filter(|_| shape == Shape::List).and_then(|watch| super::pool::of_list(&costly, watch)),
        );
    }
    remedies
}

/// A container's shape, and the waits that come of it.
fn shape<'w, 'a>(type_name: &str, waits: &[&'w Wait<'a>]) -> Option<(Shape, Vec<&'w Wait<'a>>)> {
    let pick = |is_wanted: &dyn Fn(&Wait) -> bool| {
        Vec::from_iter(waits.iter().copied().filter(|wait| is_wanted(wait)))
    };
    let is_key = |wait: &Wait| {
        wait.row
            .via
            .as_deref()
            .is_some_and(|routine| routine.ends_with("cmp") || matches!(routine, "memequal" | "cmpstring"))
    };
    let name_of = |wait: &Wait| Some(wait.program.debug()?.name(wait.ty?));
    let is_bare = |wait: &Wait| {
        wait.program.debug().zip(wait.ty).is_none_or(|(debug, ty)| aggregate(debug, ty).is_none())
    };
    let standard = most(waits, |wait| standard_shape(&name_of(wait)?)).or_else(|| standard_shape(type_name));
    let (shape, nodes) = match standard {
        Some(shape) => (
            Some(shape),
            pick(&|wait| name_of(wait).is_some_and(|it| standard_shape(&it).is_some()) || is_bare(wait)),
        ),
        None => {
            let node = most(waits, |wait| Some((links_followed(wait)?, name_of(wait)?)));
            let nodes =
                pick(&|wait| node.as_ref().is_some_and(|node| name_of(wait).as_ref() == Some(&node.1)));
            let buckets = pick(&|wait| {
                wait.row.locality.pattern == Some(Pattern::RandomIndex) && holds_heads(wait, &nodes)
            });
            let shape = node.map(|(shape, _)| {
                if shape == Shape::List
                    && (percent(&buckets) > 0.02 * percent(&nodes)
                        || type_name.ends_with("**")
                        || type_name.contains("*["))
                {
                    Shape::ChainedTable
                } else {
                    shape
                }
            });
            let keys = pick(&|wait| {
                is_key(wait) || is_bare(wait) && wait.row.locality.pattern == Some(Pattern::PointerChase)
            });
            (shape, [nodes, buckets, keys].concat())
        }
    };
    let keys = pick(&is_key);
    let by_keys = (percent(&keys) >= LEAST_PERCENT).then_some((Shape::FarKeys, keys));
    let by_nodes =
        shape.filter(|_| percent(&nodes) >= LEAST_IN_NODES * percent(waits)).map(|shape| (shape, nodes));
    by_nodes.or(by_keys)
}

/// By the name of a standard container, or of one of its parts.
fn standard_shape(name: &str) -> Option<Shape> {
    let plain = name.split('<').next()?;
    let is_standard = !plain.contains("::") || ["std::", "alloc::"].iter().any(|it| plain.starts_with(it));
    let is_typed = name.contains('<') || plain.contains('_');
    Some(match own_name(plain).trim_end_matches("_base").trim_start_matches('_') {
        _ if !is_standard || !is_typed || plain.starts_with("struct ") => return None,
        "map" | "set" | "multimap" | "multiset" | "Rb_tree_node" | "tree_node" | "BTreeMap" | "BTreeSet"
        | "LeafNode" | "InternalNode" => Shape::Tree,
        "unordered_map" | "unordered_set" | "Hash_node" | "hash_node" => Shape::ChainedTable,
        "list" | "forward_list" | "List_node" | "Fwd_list_node" | "list_node" | "forward_list_node"
        | "LinkedList" => Shape::List,
        _ => return None,
    })
}

/// Whether a member holds a pointer to a type, perhaps within wrappers such as `Option<Box<_>>`.
fn leads_to(debug: &DebugInfo, member: TypeId, target: u64, depth: usize) -> bool {
    match &debug.get(innermost_element(debug, member)).kind {
        Kind::Pointer(pointee) => debug.identity(*pointee) == target,
        Kind::Aggregate(inner)
            if depth < MOST_DEPTH && debug.get(innermost_element(debug, member)).size <= 32 =>
        {
            inner.members.iter().any(|it| leads_to(debug, it.ty, target, depth + 1))
        }
        _ => false,
    }
}

/// The shape of the nodes that an access reads, if its function goes from one of them to the next.
fn links_followed(wait: &Wait) -> Option<Shape> {
    let (debug, ty) = wait
        .program
        .debug()
        .zip(wait.ty)
        .filter(|_| wait.row.locality.pattern == Some(Pattern::PointerChase))?;
    let (members, identity) = (&aggregate(debug, ty)?.members, debug.identity(ty));
    let links: Vec<_> =
        (0..members.len()).filter(|&it| leads_to(debug, members[it].ty, identity, 0)).collect();
    let analysis = wait.program.analyse(wait.row.address).ok().filter(|_| !links.is_empty())?;
    let header = analysis.loops_around(analysis.block_at(wait.row.address)?).next();
    let recurs = wait
        .row
        .returns
        .first()
        .is_some_and(|it| wait.program.entry_of(it.wrapping_sub(1)) == analysis.entry);
    let is_near = |block: u32| {
        recurs || header.is_some_and(|header| analysis.loops_around(block).any(|it| it == header))
    };
    let loads = analysis.accesses.iter().filter(|it| !it.is_store && is_near(it.block));
    let own = loads.filter_map(|it| it.target.as_ref().ok()).filter(|it| debug.identity(it.ty) == identity);
    let mut followed: Vec<_> = own
        .filter_map(|it| Some(*it.member.indexes.first()? as usize))
        .filter(|it| links.contains(it))
        .collect();
    followed.sort_unstable();
    followed.dedup();
    let is_array =
        |&link: &usize| matches!(debug.get(debug.resolve(members[link].ty)).kind, Kind::Array { .. });
    match followed.len() {
        0 => None,
        1 if !followed.iter().any(is_array) => Some(Shape::List),
        _ => Some(Shape::Tree),
    }
}

/// Whether an access reads a table of pointers to some nodes.
fn holds_heads(wait: &Wait, nodes: &[&Wait]) -> bool {
    let Some(((debug, ty), node)) = wait.program.debug().zip(wait.ty).zip(nodes.first()) else {
        return false;
    };
    let node = node.program.debug().zip(node.ty).map(|(debug, ty)| debug.identity(ty));
    node.is_some_and(|node| debug.identity(ty) != node && leads_to(debug, ty, node, 0))
}

fn container(
    shape: Shape,
    (owner, type_name): (&str, &str),
    waits: &[&Wait],
    binaries: &Binaries,
) -> Option<Remedy> {
    let hottest = waits.iter().max_by(|a, b| a.percent.total_cmp(&b.percent))?;
    let (language, code) = (hottest.language(), binaries.code_of(hottest.program));
    let variable = owner.rsplit('.').next().filter(|it| !it.is_empty() && shape == Shape::Tree);
    let class = owner.rsplit_once('.').map(|(class, _)| own_name(class).split('<').next().unwrap_or(class));
    let is_standard =
        standard_shape(type_name).is_some() || waits.iter().any(|it| it.row.called_from.is_some());
    let verdict = match (language, variable.zip(code)) {
        (Language::Cpp, Some((variable, code))) if standard_shape(type_name).is_some() => {
            code.hashed(class, variable)
        }
        (Language::Rust, Some((variable, code))) => code.ordered_use(variable).map(Err),
        _ => None,
    };
    let obstacle = verdict.as_ref().and_then(|it| it.as_ref().err());
    let is_ordered = obstacle.is_some_and(|it| it.reliance == fieldprof_source::Reliance::Ordered);
    // Rust's ordered map keeps many keys in each node already.
    (!is_ordered || language != Language::Rust).then_some(())?;
    let shape = if is_ordered { Shape::OrderedTree } else { shape };
    let subject = if owner.is_empty() { type_name } else { owner };
    let is_checked = matches!(verdict, Some(Ok(_)));
    let about = Remedy::new(
        RemedyKind::Container,
        if shape == Shape::Tree && !is_checked { Shape::OrderedTree } else { shape }.saving()
            * percent(waits),
        words::container_action(shape, subject, is_checked),
    )
    .about(waits);
    Some(Remedy {
        evidence: words::container_evidence(shape, percent(waits), obstacle, is_checked),
        sketch: Some(words::container_sketch(shape, language, is_standard)),
        edits: verdict.and_then(Result::ok),
        ..about
    })
}
