//! What a function passes to those that it calls, going by its own types alone.

use fieldprof_isa::Register;
use fieldprof_types::{TypeGraph, TypeId};

use crate::answer::{Evidence, Outgoing};
use crate::infer::calls::callee_in_register;
use crate::infer::claim::{Claim, Closeness, Referent, inner_claims};
use crate::infer::inference::Inference;
use crate::infer::order::{ingredients, sources};
use crate::trace::{Call, Definition, Symbol, Value};

pub(crate) fn outgoing(cx: &Inference<'_>, call: &Call) -> Outgoing {
    let operation = &cx.code.body.operations[call.at as usize];
    let callee = cx.code.callees.get(&call.at);
    let of_register = |register| (register, pointees(cx, call.argument(register), call.at));
    let arguments: Vec<_> =
        call.convention.arguments.iter().copied().map(of_register).filter(|it| !it.1.is_empty()).collect();
    let made_of = ingredients(cx.code, cx.trace, call.values());
    let inputs = made_of.iter().flat_map(|&symbol| sources(cx.code, cx.trace, symbol)).map(|source| source.0);
    let is_parameter = |symbol: Symbol| matches!(cx.trace.symbols.definition(symbol), Definition::Entry(_));
    let has_parameter =
        |value: Value| cx.trace.symbols.terms(value.symbol).iter().any(|term| is_parameter(term.0));
    Outgoing {
        return_address: operation.traits.is_call.then(|| operation.end()),
        callee: callee.map_or_else(|| callee_in_register(cx, call)?.entry, |callee| callee.entry),
        follows_from_parameters: call.values().chain(inputs).any(has_parameter),
        arguments,
    }
}

/// The argument registers that the function uses as pointers to aggregates, each with the largest.
pub(crate) fn incoming(cx: &Inference<'_>) -> Vec<(Register, TypeId)> {
    let pointee = |&register: &Register| {
        let claims = cx.known.of(Symbol::on_entry(register)).given.iter().map(|given| given.claim);
        let whole = claims.filter(|claim| claim.offset == 0 && cx.types.is_aggregate(claim.ty));
        Some((register, whole.max_by_key(|claim| cx.types.get(claim.ty).size)?.ty))
    };
    cx.code.own.convention.arguments.iter().filter_map(pointee).collect()
}

/// The types that a value surely points to the start of, outermost first.
fn pointees(cx: &Inference<'_>, value: Value, at: u32) -> Vec<TypeId> {
    let mut known = cx.candidates(value, at);
    known.retain(|candidate| {
        candidate.closeness <= Closeness::Earlier
            && candidate.evidence() != Evidence::Backward
            && candidate.claim.referent == Referent::Object
            && cx.types.is_informative(candidate.claim.ty)
    });
    // A variable knows better than the result of a call, whose callee may be shared code too.
    if known.iter().any(|candidate| candidate.closeness <= Closeness::Live) {
        known.retain(|candidate| candidate.closeness <= Closeness::Live);
    }
    let in_element = |claim: Claim| match cx.types.get(claim.ty).size as i64 {
        size @ 1.. if !claim.strides.is_empty() => Claim { offset: claim.offset.rem_euclid(size), ..claim },
        _ => claim,
    };
    let claims = known.iter().map(|candidate| in_element(candidate.claim));
    let mut pointees: Vec<_> = claims
        .flat_map(|claim| [claim].into_iter().chain(inner_claims(cx.types, &claim)))
        .filter(|claim| claim.offset == 0 && claim.strides.within(cx.types.get(claim.ty).size).is_empty())
        .map(|claim| claim.ty)
        .collect();
    pointees.sort_by_key(|&ty| std::cmp::Reverse(cx.types.get(ty).size));
    pointees
}
