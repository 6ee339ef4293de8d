//! What `memcpy`, lock functions and their like touch for their callers.

use fieldprof_types::{Hop, MemberPath, TypeGraph, Via};

use super::access::{blank, resolve, target, target_of};
use super::members::covered_after;
use crate::answer::{Access, Reason, RoutineCall, Target};
use crate::infer::calls::callee_in_register;
use crate::infer::inference::Inference;
use crate::infer::rank::Probe;
use crate::known::routine::Routine;
use crate::trace::{Call, Symbol};
use crate::types::is_member;

pub(crate) fn routine_calls(cx: &Inference<'_>) -> Vec<RoutineCall> {
    cx.trace
        .calls
        .iter()
        .filter(|call| returns_here(cx, call))
        .filter_map(|call| routine_call(cx, call))
        .collect()
}

pub(crate) fn tail_routine(cx: &Inference<'_>) -> Option<RoutineCall> {
    let mut tail_calls =
        cx.trace.calls.iter().filter(|call| !returns_here(cx, call)).map(|call| routine_call(cx, call));
    let first = tail_calls.next()??;
    let member = |call: &RoutineCall| {
        (call.name, call.access.target.as_ref().ok().map(|target| (target.ty, target.member.offset)))
    };
    tail_calls.all(|other| other.as_ref().map(member) == Some(member(&first))).then_some(first)
}

pub(crate) fn routine_of(cx: &Inference<'_>, call: &Call) -> Option<Routine> {
    cx.code
        .callees
        .get(&call.at)
        .map_or_else(|| callee_in_register(cx, call)?.routine, |callee| callee.routine)
}

fn returns_here(cx: &Inference<'_>, call: &Call) -> bool {
    cx.code.body.operations[call.at as usize].traits.is_call
}

fn routine_call(cx: &Inference<'_>, call: &Call) -> Option<RoutineCall> {
    let routine = &routine_of(cx, call)?;
    let operation = &cx.code.body.operations[call.at as usize];
    let length = routine
        .length
        .and_then(|position| call.arguments[position].from(Symbol::ZERO))
        .map_or(routine.atomic_width.unwrap_or(0), |length| length.max(0) as u32);
    let first = passed(cx, call, routine.object, routine, length);
    let has_member = |target: &Target| !target.member.steps.is_empty();
    let second = routine.source.map(|position| (position, passed(cx, call, position, routine, length)));
    let side = |position: usize, target: &Result<Target, Reason>| {
        let access = Access {
            is_store: routine.writes && position == routine.object,
            width: length,
            ..blank(cx, call.at, target.clone())
        };
        (call.convention.arguments[position], access)
    };
    let sides =
        [side(routine.object, &first)].into_iter().chain(second.iter().map(|it| side(it.0, &it.1))).collect();
    let access = match second.and_then(|(_, target)| target.ok()) {
        // A copy to a nameless buffer is better charged to what it reads.
        Some(source) if has_member(&source) && !first.as_ref().is_ok_and(has_member) => {
            blank(cx, call.at, Ok(source))
        }
        source => Access {
            is_store: routine.writes,
            has_source: routine.source.is_some(),
            source: source.map(Box::new),
            ..blank(cx, call.at, first)
        },
    };
    Some(RoutineCall {
        name: routine.name,
        return_address: operation.end(),
        access: Access { width: length, ..access },
        sides,
    })
}

/// A routine works on a whole lock, array or struct, not on its first byte.
fn passed(
    cx: &Inference<'_>,
    call: &Call,
    position: usize,
    routine: &Routine,
    length: u32,
) -> Result<Target, Reason> {
    let (address, probe) = (call.arguments[position], Probe { at: call.at, ..Probe::default() });
    if let Some(width) = routine.atomic_width {
        return target(cx, address, &Probe { width, is_store: true, ..probe });
    }
    let (mut fit, candidates) = resolve(cx, address, &probe)?;
    let mut target = target_of(cx, address, &probe, &mut fit, &candidates)?;
    if routine.is_container {
        return Ok(Target { member: MemberPath::default(), also: Vec::new(), ..target });
    }
    let mut route = fit.routes[0].clone();
    let is_whole = |hop: &Hop| {
        let is_filled = hop.offset == 0 && u64::from(length) == cx.types.get(hop.container).size;
        match hop.via {
            Via::Member(_) if routine.is_lock => {
                hop.offset == 0 && routine.is_lock_type(&cx.types.name(hop.container))
            }
            Via::Member(_) => is_filled,
            Via::Element { size, .. } => {
                // A length that varies counts elements, unless they start with bytes of their own.
                let is_run = length == 0
                    && routine.length.is_some()
                    && hop.offset.is_multiple_of(size)
                    && route.leaf.remaining > 1;
                !routine.is_lock && (is_filled || is_run || route.hops.last() == Some(hop))
            }
        }
    };
    let inside = route.hops.iter().position(is_member).map_or(route.hops.len(), |outermost| outermost + 1);
    if let Some(depth) = route.hops[inside..].iter().position(is_whole) {
        route.hops.truncate(inside + depth);
        target.member = MemberPath::of_routes(cx.types, &[route]);
    }
    target.also = covered_after(cx.types, target.ty, &target.member, length.into());
    target.also.retain(|other| !other.indexes.starts_with(&target.member.indexes));
    Ok(target)
}
