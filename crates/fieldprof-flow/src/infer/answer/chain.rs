//! The chain of evidence for one access.

use fieldprof_types::MemberPath;

use super::access::{probe_of, resolve};
use super::carriers::{Notes, with_carriers};
use super::routine_call::routine_of;
use crate::answer::Reason;
use crate::evidence::{Action, Basis, DeadEnd, Finding, Link, Pointee};
use crate::infer::claim::{Candidate, Claim, Referent};
use crate::infer::inference::Inference;
use crate::infer::order::{place_of, sources};
use crate::infer::rank::Probe;
use crate::infer::rule::Rule;
use crate::trace::{Definition, Value};
use crate::types::reported_type;

const MOST_LINKS: usize = 32;

/// From where the type starts to the access, or from the point where the trail ends.
pub(crate) fn chain(cx: &Inference<'_>, at: u32) -> Vec<Link> {
    let Some((mut address, mut probe, mut action)) = subject_of(cx, at) else { return Vec::new() };
    let (mut notes, mut loads) = (Notes::new(), Vec::new());
    while loads.len() < MOST_LINKS {
        let load = match resolve(cx, address, &probe) {
            Ok((fit, _)) => {
                let path = || (reported_type(&fit.routes[0]), MemberPath::of_routes(cx.types, &fit.routes));
                let member = fit.has_members().then(path);
                let content = (member.is_none() || fit.routes.len() == 1).then_some(fit.routes[0].leaf.ty);
                notes.push((probe.at, Finding::Touches { action, member, content }));
                follow(cx, fit.candidate, probe.at, &mut notes)
            }
            Err(reason) => {
                notes.push((probe.at, Finding::Untyped(action, reason)));
                dead_end(cx, address, reason, probe.at, &mut notes)
            }
        };
        let Some((next, load)) = load else { break };
        (address, probe, action) = (next, Probe::pointer(load), Action::Loads);
        loads.push(load);
    }
    let link = |(at, finding): (u32, Finding)| Link {
        address: cx.code.body.operations[at as usize].address,
        finding,
    };
    with_carriers(cx, at, &loads, notes).into_iter().rev().map(link).collect()
}

/// The address that an instruction accesses or passes to a known routine.
fn subject_of(cx: &Inference<'_>, at: u32) -> Option<(Value, Probe, Action)> {
    if let Some((call, routine)) = cx.trace.call_at(at).and_then(|call| Some((call, routine_of(cx, call)?))) {
        let probe = Probe { at, ..Probe::default() };
        let has_member =
            |&address: &Value| resolve(cx, address, &probe).is_ok_and(|(fit, _)| fit.has_members());
        let passed = std::iter::once(routine.object)
            .chain(routine.source)
            .map(|position| call.arguments[position])
            .find(has_member);
        return Some((passed.unwrap_or(call.arguments[routine.object]), probe, Action::Passes(routine.name)));
    }
    let memory = cx.code.body.operations[at as usize].memory.as_ref()?;
    let action = if memory.is_store { Action::Writes } else { Action::Reads };
    Some((cx.trace.addresses[at as usize], probe_of(cx, at, memory), action))
}

fn pointee(&Claim { referent, ty, offset, strides, .. }: &Claim) -> Pointee {
    match referent {
        Referent::Object | Referent::Payload => {
            Pointee::Object { ty, offset, strides: strides.iter().collect() }
        }
        Referent::Preceding => Pointee::EndOfArray(ty),
        Referent::Vtable | Referent::Method | Referent::BaseDistance => Pointee::Vtable(ty),
    }
}

/// Notes where a candidate comes from. Returns the load that continues the chain, if one does.
fn follow(
    cx: &Inference<'_>,
    mut candidate: Candidate,
    mut at: u32,
    notes: &mut Notes,
) -> Option<(Value, u32)> {
    let mut followed = Vec::new();
    while followed.len() < MOST_LINKS {
        let ty = candidate.claim.ty;
        notes.extend(basis(cx, &candidate, at).map(|(place, basis)| (place, Finding::Types(basis, ty))));
        let value;
        (value, at) = match candidate.rule {
            Rule::Loaded { at, address } => return Some((address, at)),
            Rule::Merged { at, value } => (value, at),
            Rule::FlowsInto { at, symbol } => (symbol.into(), at),
            _ => return None,
        };
        followed.push(candidate.rule);
        let others = cx.candidates(value, at).into_iter().filter(|other| !followed.contains(&other.rule));
        candidate = others.min_by_key(|other| (!cx.types.same_type(other.claim.ty, ty), other.closeness))?;
    }
    None
}

/// A candidate's rule, and the instruction at which that applies. A load is a link of its own.
fn basis(cx: &Inference<'_>, candidate: &Candidate, at: u32) -> Option<(u32, Basis)> {
    let (graph, name) = (&cx.code.graph, cx.known.variable_name(candidate.rule));
    let callee = |at| Some(cx.code.callees.get(&at)?.name?.to_owned());
    Some(match candidate.rule {
        Rule::Variable(variable) => {
            let sightings = cx.trace.sightings.iter();
            let own = sightings
                .filter(|it| it.variable == variable && cx.types.same_type(it.ty, candidate.claim.ty));
            let sighting = own.min_by_key(|sighting| {
                let start = sighting.operations.start;
                (!sighting.operations.contains(&at), !graph.dominates(start, at), start.abs_diff(at))
            })?;
            (sighting.operations.start, Basis::Variable { name, is_object: sighting.is_object })
        }
        Rule::Global(_) => (at, Basis::Global { name, storage: candidate.claim.storage }),
        Rule::Parameter => (graph.first_operation(graph.entry), Basis::Parameter),
        Rule::Caller { address } => (graph.first_operation(graph.entry), Basis::Caller { address }),
        Rule::Argument { at } => (at, Basis::Argument { callee: callee(at) }),
        Rule::Returned { at } => (at, Basis::Returned),
        Rule::Result { at } => (at, Basis::Result { callee: callee(at) }),
        Rule::Loaded { .. } => return None,
        Rule::Merged { at, .. } => (at, Basis::Merged),
        Rule::PageArray => (at, Basis::PageArray),
        Rule::CurrentTask => (at, Basis::CurrentTask),
        Rule::Stored { at, .. } => (at, Basis::Stored),
        Rule::FlowsInto { at, .. } => (at, Basis::FlowsInto),
        Rule::Inlined { at } => (at, Basis::Inlined),
        Rule::Convention { at } => (at, Basis::Convention),
        Rule::Asserted { at } => (at, Basis::Asserted),
        Rule::Prefix { at } => (at, Basis::Prefix),
        Rule::Extension { base } => (at, Basis::Extension { base }),
        Rule::Suspended => (at, Basis::Suspended),
        Rule::Stride => (at, Basis::Stride),
        Rule::Container { inner } => (at, Basis::Container { inner }),
    })
}

/// Notes why an address has no type. Returns the load that continues the chain, if one does.
fn dead_end(
    cx: &Inference<'_>,
    address: Value,
    reason: Reason,
    at: u32,
    notes: &mut Notes,
) -> Option<(Value, u32)> {
    let (candidates, symbols) = (cx.candidates(address, at), &cx.trace.symbols);
    if let Some(&first) = candidates.first() {
        notes.push((at, Finding::MayPointTo(candidates.iter().map(|it| pointee(&it.claim)).collect())));
        return follow(cx, first, at, notes);
    }
    let (base, _) = symbols.terms(address.symbol).into_iter().rfind(|&(symbol, factor)| {
        let is_number = matches!(symbols.definition(symbol), Definition::Integer { .. });
        factor == 1 && !symbol.is_fixed() && !is_number && reason != Reason::Stack
    })?;
    let end = match *symbols.definition(base) {
        Definition::Load { at, address } => return Some((address, at)),
        Definition::Entry(register) => DeadEnd::Entry(register),
        Definition::Result { .. } => DeadEnd::Result,
        Definition::Merge { .. } | Definition::Select { .. } => {
            let input = |(value, at)| cx.candidates(value, at).first().map(|first| pointee(&first.claim));
            DeadEnd::Paths(sources(cx.code, cx.trace, base).into_iter().map(input).collect())
        }
        _ => DeadEnd::Arithmetic,
    };
    let entry = cx.code.graph.first_operation(cx.code.graph.entry);
    notes.push((place_of(cx.code, cx.trace, base).unwrap_or(entry), Finding::Ends(end)));
    None
}
