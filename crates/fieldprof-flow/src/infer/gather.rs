//! Gathers what the debug info says outright. None of it depends on another claim.

use fieldprof_isa::Register;
use fieldprof_types::{Function, TypeGraph, TypeId};

use super::claim::{Claim, Closeness, Referent};
use super::inference::Inference;
use super::knowledge::Site;
use super::rule::Rule;
use crate::code::Code;
use crate::passing::Passing;
use crate::sketch;
use crate::trace::{Symbol, Value};

/// Bytes of code. A larger caller costs more than a few parameters are worth.
const LARGEST_CALLER: u64 = 8192;

pub(crate) fn variables(cx: &mut Inference<'_>) {
    for sighting in &cx.trace.sightings {
        let site = Site {
            operations: sighting.operations.clone(),
            rule: Rule::Variable(sighting.variable),
            at_best: Closeness::InScope,
        };
        let is_single = sighting.is_object && sighting.value.symbol != Symbol::FRAME;
        cx.known.give(sighting.value, Claim { is_single, ..Claim::object(sighting.ty) }, site);
    }
}

/// What the function takes and returns.
pub(crate) fn prototype(cx: &mut Inference<'_>) {
    let stand_in = |parameters: &[_]| Passing { arguments: parameters.into(), ..Passing::default() };
    let passing = cx.code.subject.stand_in.map(stand_in);
    let Some(passing) = passing.or_else(|| cx.code.own.passing.clone()) else {
        return;
    };
    passing.arguments.iter().for_each(|&(register, ty)| parameter(cx, register, ty, Rule::Parameter));
    for &(offset, ty) in &passing.on_stack {
        let everywhere = 0..cx.code.body.operations.len() as u32;
        let site = Site { operations: everywhere, rule: Rule::Parameter, at_best: Closeness::Earlier };
        cx.known.give(Value { symbol: Symbol::FRAME, offset }, Claim::object(ty), site);
    }
    for &(at, ref values) in &cx.trace.returns {
        for (&value, &register) in values.iter().zip(cx.code.own.convention.results) {
            if let Some(&(_, ty)) = passing.results.iter().find(|result| result.0 == register) {
                cx.known.give_use(value, Claim::object(ty), Site::point(at, Rule::Returned { at }));
            }
        }
    }
}

/// The argument registers that are dereferenced but have no type, as in a clone. Only a caller can type them.
pub(crate) fn undescribed_parameters(cx: &Inference<'_>) -> Vec<Register> {
    let is_wanted = |&register: &Register| {
        let known = cx.known.of(Symbol::on_entry(register));
        known.is_dereferenced && known.given.is_empty() && cx.code.subject.debug.is_some()
    };
    cx.code.own.convention.arguments.iter().copied().filter(is_wanted).collect()
}

/// The address of a call from another function, and that function.
pub(crate) fn caller(Code { binary, subject, .. }: &Code<'_>) -> Option<(u64, Function)> {
    let is_elsewhere = |call: u64| !subject.ranges.iter().any(|range| range.contains(&call));
    let call = sketch::call_near(*binary, subject.entry, is_elsewhere)?;
    binary.symbol_at(call).filter(|(_, range)| range.end - range.start <= LARGEST_CALLER)?;
    Some((call, binary.function_at(call)?))
}

/// The type that a caller's argument points to the start of. Other callers may pass a member of another object.
pub(crate) fn passed(caller: &Inference<'_>, argument: Value, at: u32) -> Option<TypeId> {
    let is_sure = |claim: &Claim| {
        claim.referent == Referent::Object
            && claim.offset == 0
            && claim.strides.within(caller.types.get(claim.ty).size).is_empty()
    };
    let sure = caller.candidates(argument, at).into_iter();
    let sure = sure.filter(|candidate| candidate.closeness <= Closeness::Later && is_sure(&candidate.claim));
    Some(sure.min_by_key(|it| (!caller.types.is_aggregate(it.claim.ty), it.closeness))?.claim.ty)
}

pub(crate) fn parameter(cx: &mut Inference<'_>, register: Register, ty: TypeId, rule: Rule) {
    let first = cx.code.graph.first_operation(cx.code.graph.entry);
    cx.known.give(Symbol::on_entry(register).into(), Claim::object(ty), Site::point(first, rule));
}
