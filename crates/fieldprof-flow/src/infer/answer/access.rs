//! The answer for each access.

use std::rc::Rc;

use fieldprof_isa::{Effect, MemoryOperand, Operation, Origin, POINTER_SIZE};
use fieldprof_types::{MemberPath, Role, Route, TypeGraph, TypeId};

use super::members::covered_after;
use crate::answer::{Access, Operand, Reason, Storage, Target};
use crate::binary::Slot;
use crate::infer::casts;
use crate::infer::claim::{Candidate, Candidates, Claim, Closeness, Strides, inner_claims};
use crate::infer::globals::LOWEST_ADDRESS;
use crate::infer::go;
use crate::infer::inference::Inference;
use crate::infer::opaque;
use crate::infer::rank::{Fit, Probe, choose};
use crate::infer::rule::Rule;
use crate::infer::variants;
use crate::trace::{Definition, Symbol, Value};
use crate::types::{is_member, reported_type};

/// What the instruction with an index accesses.
pub(crate) fn access(cx: &Inference<'_>, at: u32) -> Option<Access> {
    let operation = &cx.code.body.operations[at as usize];
    if let Some(memory) = &operation.memory {
        return Some(memory_access(cx, at, operation, memory));
    }
    operation.traits.uses_stack.then(|| {
        let operand = Operand { base: Some(cx.code.registers.stack_pointer), ..Operand::default() };
        let is_store = cx.code.body.effects_of(at).iter().any(|effect| matches!(effect, Effect::Push(_)));
        Access { width: POINTER_SIZE, operand, is_store, ..blank(cx, at, Err(Reason::Stack)) }
    })
}

pub(crate) fn blank(cx: &Inference<'_>, at: u32, target: Result<Target, Reason>) -> Access {
    Access {
        address: cx.code.body.operations[at as usize].address,
        block: cx.code.graph.block_of[at as usize],
        is_store: false,
        is_repeated: false,
        width: 0,
        step: 0,
        fixed_address: None,
        pointer: None,
        operand: Operand { origin: Origin::Unknown, ..Operand::default() },
        target,
        has_source: false,
        source: None,
    }
}

pub(crate) fn probe_of(cx: &Inference<'_>, at: u32, memory: &MemoryOperand) -> Probe {
    let is_repeated = cx.code.body.operations[at as usize].traits.is_repeated;
    Probe {
        at,
        beyond: memory.width - memory.first_width,
        width: if is_repeated { 0 } else { memory.first_width },
        is_float: memory.is_float,
        is_store: memory.is_store,
        bits: memory.bits,
    }
}

fn memory_access(cx: &Inference<'_>, at: u32, operation: &Operation, memory: &MemoryOperand) -> Access {
    let probe = probe_of(cx, at, memory);
    let source = cx
        .trace
        .sources
        .binary_search_by_key(&at, |source| source.0)
        .ok()
        .map(|index| cx.trace.sources[index].1);
    Access {
        is_store: memory.is_store,
        is_repeated: operation.traits.is_repeated,
        width: memory.width,
        operand: memory.address.into(),
        step: memory.step,
        pointer: Some(cx.trace.addresses[at as usize].symbol)
            .filter(|it| !it.is_fixed())
            .map(|it| it.index() as u32),
        fixed_address: cx.code.address_of(cx.trace.addresses[at as usize]),
        has_source: source.is_some(),
        source: source.and_then(|source| target(cx, source, &probe).ok()).map(Box::new),
        ..blank(cx, at, target(cx, cx.trace.addresses[at as usize], &probe))
    }
}

/// The chosen object for an address, with a union's arm narrowed by what is loaded or stored.
pub(crate) fn resolve(
    cx: &Inference<'_>,
    address: Value,
    probe: &Probe,
) -> Result<(Fit, Candidates), Reason> {
    if is_canary(cx, address) {
        return Err(Reason::StackCanary);
    }
    if let Some(reason) = go::is_go(cx).then(|| go::overhead(cx, address)).flatten() {
        return Err(reason);
    }
    let candidates = cx.candidates(address, probe.at);
    let mut choice = choose(&cx.fitter, &candidates, probe);
    if choice.as_ref().is_ok_and(|fit| fit.candidate.closeness > Closeness::Live)
        && opaque::covers(cx, address, probe.at)
    {
        return Err(Reason::IncompleteType);
    }
    if casts::is_doubtful(&candidates, &choice) && cx.trace.addresses[probe.at as usize] == address {
        choice = casts::reconsider(cx, address, probe, (&candidates, &choice)).unwrap_or(choice);
    }
    let mut fit = choice.map_err(|reason| refine(cx, reason, address))?;
    variants::narrow(cx, &mut fit, address, probe.at);
    if let Some(element) = cx
        .fitter
        .stored_element(&fit, probe)
        .filter(|element| cx.types.is_aggregate(element.candidate.claim.ty))
    {
        fit = element;
    }
    if fit.routes.len() > 1
        && probe.width == POINTER_SIZE
        && let Some(value) = cx.trace.moved_at(probe.at)
    {
        narrow_by_content(cx, &mut fit, value, probe.at);
    }
    // A niche is the tag only where it is compared: anything else moves the value that it is part of.
    let is_tag =
        |route: &Route| route.hops.last().is_some_and(|hop| cx.types.role(hop) == Some(Role::Discriminant));
    if fit.routes.iter().any(is_tag) && !fit.routes.iter().all(is_tag) {
        let is_compared = cx.code.body.operations[probe.at as usize].traits.is_only_tested;
        let is_niche = |route: &Route| {
            route.hops.iter().any(|hop| cx.types.role(hop) == Some(Role::Variant { tag: None }))
        };
        let wants_tag = is_compared || !fit.routes.iter().any(is_niche);
        Rc::make_mut(&mut fit.routes).retain(|route| is_tag(route) == wants_tag);
    }
    // Nested enums share one tag, which is the outermost one's.
    if fit.routes.len() > 1 && fit.routes.iter().all(is_tag) {
        fit.routes =
            Rc::new(fit.routes.iter().min_by_key(|route| route.hops.len()).cloned().into_iter().collect());
    }
    Ok((fit, candidates))
}

/// The stack protector keeps it at a fixed place beside the thread's data, or else in a variable.
fn is_canary(cx: &Inference<'_>, address: Value) -> bool {
    const VARIABLE: &str = "__stack_chk_guard";
    let (binary, place) = (cx.code.binary, |address| cx.code.address_of(address));
    match (binary.architecture().platform().canary, cx.trace.symbols.definition(address.symbol)) {
        (Some(offset), _) => {
            matches!(address.symbol, Symbol::THREAD | Symbol::CPU) && address.offset == offset
        }
        (None, &Definition::Load { address: slot, .. }) => {
            place(slot).and_then(|slot| binary.slot_at(slot)) == Some(Slot::Import(VARIABLE))
        }
        (None, _) => place(address).and_then(|it| binary.symbol_at(it)).is_some_and(|it| it.0 == VARIABLE),
    }
}

fn narrow_by_content(cx: &Inference<'_>, fit: &mut Fit, value: Value, at: u32) {
    let mut known = cx.candidates(value, at);
    known.retain(|candidate| !matches!(candidate.rule, Rule::Loaded { at: load, .. } if load == at));
    let is_known = |ty| {
        let is_it = |claim: &Claim| claim.offset == 0 && cx.types.same_type(claim.ty, ty);
        known.iter().any(|candidate| {
            is_it(&candidate.claim) || inner_claims(cx.types, &candidate.claim).iter().any(is_it)
        })
    };
    let is_pointer = !known.is_empty() || cx.known.of(value.symbol).is_dereferenced;
    for test in [&is_known as &dyn Fn(TypeId) -> bool, &|_| is_pointer] {
        let holds_it = |route: &Route| cx.types.pointee(route.leaf.ty).is_some_and(test);
        if fit.routes.iter().any(holds_it) {
            return Rc::make_mut(&mut fit.routes).retain(|route| holds_it(route));
        }
    }
}

fn refine(cx: &Inference<'_>, reason: Reason, address: Value) -> Reason {
    let terms = cx.trace.symbols.terms(address.symbol);
    let has = |symbol| terms.contains(&(symbol, 1));
    let (binary, location) = (cx.code.binary, cx.code.place(address.offset, has(Symbol::IMAGE)));
    let is_absolute = || {
        !binary.is_position_independent()
            && !has(Symbol::CPU)
            && location >= LOWEST_ADDRESS as u64
            && binary.bytes_at(location).is_some()
    };
    if has(Symbol::FRAME) {
        return Reason::Stack;
    }
    let is_static = has(Symbol::IMAGE) || is_absolute();
    match reason {
        Reason::UntrackedRegister if address == Symbol::THREAD.into() => Reason::CompilerData,
        _ if is_static && (binary.is_read_only(location) || binary.slot_at(location).is_some()) => {
            Reason::CompilerData
        }
        Reason::UntrackedRegister if is_static || (address.symbol.is_fixed() && !address.is_dead()) => {
            Reason::UnknownGlobal
        }
        Reason::UntrackedRegister if terms.iter().any(|term| cx.known.of(term.0).is_conflicting) => {
            Reason::ConflictingTypes
        }
        other => other,
    }
}

pub(crate) fn target(cx: &Inference<'_>, address: Value, probe: &Probe) -> Result<Target, Reason> {
    let (mut fit, candidates) = resolve(cx, address, probe)?;
    target_of(cx, address, probe, &mut fit, &candidates)
}

pub(crate) fn target_of(
    cx: &Inference<'_>,
    address: Value,
    probe: &Probe,
    fit: &mut Fit,
    candidates: &[Candidate],
) -> Result<Target, Reason> {
    let Candidate { claim, rule, .. } = fit.candidate;
    // A plain local is no more data than a spill is.
    if claim.storage == Storage::Stack
        && fit.routes.iter().all(|route| route.hops.is_empty() && !route.leaf.is_hole)
    {
        return Err(Reason::Stack);
    }
    let skipped = skip_to_member(cx, fit, probe);
    let first = &fit.routes[0];
    let (ty, member) = (reported_type(first), MemberPath::of_routes(cx.types, &fit.routes));
    let rest = u64::from(probe.width + probe.beyond).saturating_sub(skipped);
    let is_wide = probe.bits.is_none()
        && fit.routes.iter().all(|route| route.leaf.bits.is_none() && route.leaf.remaining < rest);

    let names_object =
        |other: &&Candidate| other.claim.offset == claim.offset && other.closeness <= Closeness::Later;
    let variable = cx.known.variable_name(rule).or_else(|| {
        candidates.iter().filter(names_object).find_map(|other| cx.known.variable_name(other.rule))
    });
    let outermost = first.hops.iter().position(is_member);
    let start = i64::from(address.offset)
        .wrapping_add(skipped as i64)
        .wrapping_sub(outermost.map_or(0, |at| first.hops[at].offset as i64));
    Ok(Target {
        ty,
        is_indexed: outermost.is_some_and(|at| first.variable_hops >> at != 0),
        also: if is_wide { covered_after(cx.types, ty, &member, rest) } else { Vec::new() },
        member,
        storage: if cx.trace.symbols.terms(address.symbol).contains(&(Symbol::CPU, 1)) {
            Storage::Cpu
        } else {
            claim.storage
        },
        variable,
        object: (object_symbol(cx, address, first).index() as u64) << 32 | u64::from(start as u32),
        evidence: fit.candidate.evidence(),
    })
}

/// The part of an address that tells objects apart: an index into a member array is left out.
fn object_symbol(cx: &Inference<'_>, address: Value, route: &Route) -> Symbol {
    if route.variable_hops == 0 {
        return address.symbol;
    }
    let size = cx.types.get(reported_type(route)).size;
    let mut terms = cx.trace.symbols.terms(address.symbol);
    terms.retain(|&mut (symbol, factor)| {
        symbol.is_fixed()
            || u64::from(factor.unsigned_abs()) >= size
            || (factor == 1 && cx.known.of(symbol).changed != 0)
    });
    cx.trace.symbols.existing(&terms).unwrap_or(address.symbol)
}

/// Moves on from a hole, or from bitfields that a mask leaves out, to the first member that the
/// access is about. Returns by how many bytes.
fn skip_to_member(cx: &Inference<'_>, fit: &mut Fit, probe: &Probe) -> u64 {
    let first = &fit.routes[0];
    let skipped = match probe.bits {
        Some(bits @ 1..) => u64::from(bits.trailing_zeros() / 8),
        _ if first.leaf.is_hole && first.leaf.remaining < probe.width.into() => first.leaf.remaining,
        _ => 0,
    };
    if skipped == 0 || (first.leaf.bits.is_none() && skipped < first.leaf.remaining) {
        return 0;
    }
    let probe = Probe {
        width: probe.width - skipped as u32,
        bits: probe.bits.map(|bits| bits >> (8 * skipped)),
        ..*probe
    };
    let Some(mut further) =
        cx.fitter.best_routes(&fit.candidate, fit.offset + skipped, Strides::default(), &probe)
    else {
        return 0;
    };
    for route in Rc::make_mut(&mut further.routes) {
        let shared = route
            .hops
            .iter()
            .zip(&first.hops)
            .take_while(|(left, right)| left.container == right.container)
            .count();
        route.variable_hops = first.variable_hops & !(u64::MAX << shared.min(63));
    }
    *fit = further;
    skipped
}
