//! Types that follow from how a value was made.

use fieldprof_isa::Register;
use fieldprof_types::{Kind, Role, Route, TypeGraph, TypeId};
use hashbrown::HashMap;

use super::merge::meet;
use crate::binary::Slot;
use crate::infer::calls::with_passing;
use crate::infer::claim::{Candidate, Candidates, Claim, Closeness, Referent, add};
use crate::infer::go;
use crate::infer::inference::Inference;
use crate::infer::rank::{Probe, choose};
use crate::infer::rule::Rule;
use crate::infer::variants;
use crate::known::containers;
use crate::passing::Passing;
use crate::trace::{Definition, Move, Symbol, Value};

/// A mask that clears no more than these bits takes a tag off a pointer.
const TAG_BITS: i32 = 15;
/// Bounds the work for a place in memory that is used very often.
const MOST_CELL_USES: usize = 64;

/// Works out a symbol's type anew.
pub(crate) fn update(cx: &mut Inference<'_>, symbol: Symbol) {
    let found = match *cx.trace.symbols.definition(symbol) {
        Definition::Load { at, address } => {
            let mut found = loaded(cx, address, at);
            if found.iter().all(|candidate| !cx.types.is_informative(candidate.claim.ty)) && !found.is_empty()
            {
                found.extend(held_before(cx, address, at));
            }
            found
        }
        Definition::Result { at, register } => result(cx, at, register),
        Definition::Masked { at, value, mask } if !mask <= TAG_BITS => {
            let untagged = |candidate: Candidate| Candidate {
                claim: Claim { offset: candidate.claim.offset & i64::from(mask), ..candidate.claim },
                ..candidate.carried(value, at)
            };
            // Of a union's arms, a mask is meant for the number.
            cx.candidates(value, at)
                .into_iter()
                .filter(|candidate| candidate.closeness < Closeness::Possible)
                .map(untagged)
                .collect()
        }
        Definition::Merge { .. } | Definition::Select { .. } => {
            let common = meet(cx, symbol);
            return cx.known.derive(symbol, common.as_deref());
        }
        Definition::Large(constant)
            if cx.code.binary.kernel().is_some_and(|kernel| kernel.is_page_array(constant)) =>
        {
            page_array(cx)
        }
        Definition::Task => kernel_struct(cx, "task_struct", Rule::CurrentTask),
        _ => return,
    };
    // A loop's first round typed this rightly, even if later rounds bring a conflict.
    if !found.is_empty() {
        cx.known.derive(symbol, Some(&found));
    }
}

fn page_array(cx: &Inference<'_>) -> Candidates {
    kernel_struct(cx, "page", Rule::PageArray)
}

fn kernel_struct(cx: &Inference<'_>, name: &str, rule: Rule) -> Candidates {
    let ty = cx.code.binary.type_named(name, cx.code.subject.entry);
    ty.map(|ty| Candidate::defined(Claim::object(ty), rule)).into_iter().collect()
}

/// What the pointer in memory at an address points to.
pub(crate) fn loaded(cx: &Inference<'_>, address: Value, at: u32) -> Candidates {
    loaded_for(cx, address, at, at)
}

/// Like [`loaded`], given that the instruction `user` runs.
pub(crate) fn loaded_for(cx: &Inference<'_>, address: Value, at: u32, user: u32) -> Candidates {
    let binary = cx.code.binary;
    if let Some(address) = cx.code.address_of(address) {
        if let Some(Slot::Import(name)) = binary.slot_at(address) {
            return cx.known.globals.imported(name).into_iter().collect();
        } else if binary.kernel().is_some_and(|kernel| kernel.holds_page_array(address)) {
            return page_array(cx);
        }
    }
    let rule = Rule::Loaded { at, address };
    if let Some(ty) = go::is_go(cx).then(|| go::iterated(cx, address, at)).flatten() {
        return [Candidate::defined(Claim::object(ty), rule)].into_iter().collect();
    }
    let candidates = cx.candidates(address, at);
    let mut found = Candidates::new();
    if let Ok(mut fit) = choose(&cx.fitter, &candidates, &Probe::pointer(at)) {
        variants::narrow(cx, &mut fit, address, user);
        let fit = cx.fitter.stored_element(&fit, &Probe::pointer(at)).unwrap_or(fit);
        let closeness = Some(fit.candidate.closeness)
            .filter(|&closeness| closeness > Closeness::Later)
            .unwrap_or(Closeness::Defined);
        for claim in fit.routes.iter().filter_map(|route| content(cx, route)) {
            add(cx.types, Candidate { claim, closeness, rule }, &mut found);
        }
        let is_bytes = found.len() == 1 && cx.types.get(found[0].claim.ty).size == 1;
        let mut erased =
            fit.routes.iter().filter(|_| is_bytes).filter_map(|it| containers::erased_elements(binary, it));
        // Variants may hold containers of different elements.
        let elements = erased.next().filter(|first| erased.all(|other| other == *first));
        if let Some((element, lie_before)) = elements {
            found.retain(|_| lie_before);
            let referent = if lie_before { Referent::Preceding } else { Referent::Object };
            found.push(Candidate { claim: Claim { referent, ..Claim::object(element) }, closeness, rule });
        } else if found.len() > 1 || fit.routes.iter().any(|route| is_number_arm(cx, route)) {
            found.iter_mut().for_each(|arm| arm.closeness = Closeness::Possible);
        } else if let Some(links) =
            found.first().map(|it| it.claim.ty).filter(|&it| containers::is_node_base(cx.types, it))
        {
            let of_neighbour =
                || Some(candidates.iter().find(|it| it.claim.referent == Referent::Payload)?.claim.ty);
            let element = containers::linked_element(binary, &fit.routes[0]).or_else(of_neighbour);
            let start = cx.types.get(links).size;
            if let Some(element) = element
                .filter(|&it| cx.types.get(it).stated_alignment.is_none_or(|to| start.is_multiple_of(to)))
            {
                let claim = Claim {
                    referent: Referent::Payload,
                    is_single: true,
                    ..Claim::object(element).plus(-(start as i64))
                };
                found.push(Candidate { claim, closeness: closeness.max(Closeness::Likely), rule });
            }
        }
    }
    for candidate in &candidates {
        let claim = match candidate.claim {
            Claim { referent: Referent::Vtable, offset: 0.., .. } => {
                Some(Claim { referent: Referent::Method, ..candidate.claim })
            }
            Claim { referent: Referent::Vtable, ty, offset, .. } => virtual_base(cx, ty, offset)
                .map(|base| Claim { referent: Referent::BaseDistance, ..Claim::object(base) }),
            // A variable that lives in this very cell may know better than the member does.
            Claim { referent: Referent::Object, ty, offset: 0, .. }
                if candidate.closeness <= Closeness::Live =>
            {
                cx.types.pointee(ty).map(Claim::object)
            }
            _ => None,
        };
        claim.into_iter().for_each(|claim| add(cx.types, Candidate::defined(claim, rule), &mut found));
    }
    found
}

/// Whether a route ends in a number, other than the tag that a Rust enum keeps in a pointer.
fn is_number_arm(cx: &Inference<'_>, route: &Route) -> bool {
    cx.types.pointee(route.leaf.ty).is_none()
        && route
            .hops
            .iter()
            .all(|hop| !matches!(cx.types.role(hop), Some(Role::Discriminant | Role::Variant { .. })))
}

/// What the pointer at the end of a route points to.
fn content(cx: &Inference<'_>, route: &Route) -> Option<Claim> {
    let target = cx.types.pointee(route.leaf.ty).filter(|_| route.leaf.offset == 0 && !route.leaf.is_hole)?;
    if let Some((last, outer)) =
        route.hops.split_last().filter(|(last, _)| cx.types.role(last) == Some(Role::VtablePointer))
    {
        let derived = outer
            .iter()
            .rev()
            .take_while(|hop| hop.offset == 0 && cx.types.role(hop) == Some(Role::Base))
            .last();
        return Some(Claim {
            referent: Referent::Vtable,
            ..Claim::object(derived.unwrap_or(last).container)
        });
    }
    Some(Claim::object(target))
}

/// The virtual base whose distance a class's vtable holds at an offset.
fn virtual_base(cx: &Inference<'_>, class: TypeId, offset: i64) -> Option<TypeId> {
    let members = |class| match &cx.types.get(class).kind {
        Kind::Aggregate(aggregate) => &aggregate.members[..],
        _ => &[],
    };
    let primary_base = |&class: &TypeId| {
        members(class).first().filter(|first| first.role == Role::Base).map(|base| cx.types.resolve(base.ty))
    };
    let mut all = std::iter::successors(Some(class), primary_base).take(16).flat_map(members);
    all.find(|member| member.role == Role::VirtualBase { vtable_offset: offset })
        .map(|base| cx.types.resolve(base.ty))
}

fn result(cx: &Inference<'_>, at: u32, register: Register) -> Candidates {
    let own =
        |passing: &Passing| passing.results.iter().find(|result| result.0 == register).map(|result| result.1);
    let pointee = cx
        .trace
        .call_at(at)
        .and_then(|call| go::result(cx, call, register).or_else(|| with_passing(cx, call, own)?));
    pointee.map(|ty| Candidate::defined(Claim::object(ty), Rule::Result { at })).into_iter().collect()
}

/// What a `void *` in memory was cast to when it was read from, or written to, the same place before.
fn held_before(cx: &Inference<'_>, address: Value, at: u32) -> Option<Candidate> {
    let cells = cx.cell_contents.get_or_init(|| {
        let mut cells: HashMap<Value, Vec<(u32, Value)>> = HashMap::new();
        for &Move { at, address, value } in cx.trace.loads.iter().chain(&cx.trace.stores) {
            cells.entry(address).or_default().push((at, value));
        }
        cells
    });
    let graph = &cx.code.graph;
    let earlier = cells
        .get(&address)?
        .iter()
        .take(MOST_CELL_USES)
        .filter(|&&(other, _)| other != at && graph.dominates(other, at));
    let seen = |&(other, value): &(u32, Value)| {
        let own = cx.known.of(value.symbol).given.iter().map(|fact| cx.known.closest(fact, at));
        let is_cast = |known: &Candidate| {
            known.claim.offset == -i64::from(value.offset)
                && known.closeness <= Closeness::Later
                && cx.types.is_aggregate(known.claim.ty)
        };
        let cast = own.filter(is_cast).max_by_key(|known| cx.types.get(known.claim.ty).size)?;
        Some((
            other,
            Candidate {
                claim: Claim::object(cast.claim.ty),
                closeness: Closeness::Likely,
                rule: Rule::Merged { at: other, value },
            },
        ))
    };
    let latest = earlier
        .filter_map(seen)
        .reduce(|one, other| if graph.dominates(one.0, other.0) { other } else { one });
    latest.map(|found| found.1)
}
