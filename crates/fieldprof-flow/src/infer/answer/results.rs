//! What a function does with the pointer that a call gives it. That tells the type of an allocation.

use fieldprof_isa::Register;
use fieldprof_types::{Kind, TypeGraph, TypeId};

use crate::answer::{Reach, Role, Use};
use crate::infer::claim::{Candidate, Closeness, Referent};
use crate::infer::inference::Inference;
use crate::infer::order::sources;
use crate::infer::rule::Rule;
use crate::trace::{Call, Definition, Symbol, Trace, Value};

/// Merges are followed no further than this.
const MOST_COPIES: usize = 64;

/// The values that a call may have made: its result, or what it has left in the place that its first argument names.
pub(crate) fn made_by(trace: &Trace, call: &Call, writes_through_first: bool) -> Vec<Symbol> {
    if writes_through_first {
        let reads = trace.loads.iter().filter(|it| it.at > call.at && it.address == call.arguments[0]);
        return reads.take(1).map(|read| read.value.symbol).collect();
    }
    let is_result = |&symbol: &Symbol| {
        matches!(*trace.symbols.definition(symbol), Definition::Result { at, register }
            if at == call.at && register == call.convention.results[0])
    };
    trace.symbols.all().filter(is_result).collect()
}

pub(crate) fn use_of(cx: &Inference<'_>, call: &Call, made: Vec<Symbol>) -> Use {
    // Each with how far beyond the call's result it points.
    let mut copies = Vec::from_iter(made.into_iter().map(|symbol| (symbol, 0_i32)));
    let merges = Vec::from_iter(cx.trace.symbols.all().filter(|&it| is_merge(cx, it)));
    while copies.len() < MOST_COPIES && cx.code.effort.spend(merges.len() + cx.trace.calls.len()) {
        let fresh = merges.iter().filter(|&&merge| copies.iter().all(|copy| copy.0 != merge));
        let copy = |&merge: &Symbol| {
            Some((merge, sources(cx.code, cx.trace, merge).iter().find_map(|it| distance(&copies, it.0))?))
        };
        let handed_back = |other: &Call| {
            let beyond =
                distance(&copies, *other.arguments.first()?).filter(|_| returns_its_argument(cx, other))?;
            made_by(cx.trace, other, false)
                .into_iter()
                .find(|&it| copies.iter().all(|copy| copy.0 != it))
                .map(|it| (it, beyond))
        };
        let Some(next) = fresh.filter_map(copy).chain(cx.trace.calls.iter().filter_map(handed_back)).next()
        else {
            break;
        };
        copies.push(next);
    }
    let mut roles = Vec::new();
    for (position, &(symbol, beyond)) in copies.iter().enumerate() {
        let known = cx.known.of(symbol);
        let given = known.given.iter().map(|given| cx.known.closest(given, call.at));
        // A merge's own type may come from the other paths into it.
        let all = given.chain(known.derived.iter().copied().filter(|_| position == 0));
        let role = |Candidate { claim, closeness, rule }: Candidate| {
            let is_plain = claim.referent == Referent::Object
                && claim.strides.within(cx.types.get(claim.ty).size).is_empty()
                && cx.types.is_informative(claim.ty)
                && closeness < Closeness::Possible;
            let is_named = matches!(rule, Rule::Variable(_) | Rule::Returned { .. } | Rule::Result { .. });
            is_plain.then(|| Role { ty: claim.ty, start: i64::from(beyond) - claim.offset, is_named })
        };
        roles.extend(all.filter_map(role));
    }
    let returned = cx.trace.returns.iter().find_map(|(_, values)| distance(&copies, *values.first()?));
    let is_tail = |other: &&Call| {
        !cx.code.body.operations[other.at as usize].traits.is_call && returns_its_argument(cx, other)
    };
    let by_tail_call =
        || cx.trace.calls.iter().filter(is_tail).find_map(|it| distance(&copies, *it.arguments.first()?));
    Use { roles, returned: returned.or_else(by_tail_call), reach: reach(cx, &copies) }
}

fn is_merge(cx: &Inference<'_>, symbol: Symbol) -> bool {
    matches!(cx.trace.symbols.definition(symbol), Definition::Merge { .. } | Definition::Select { .. })
}

/// How far beyond the call's result a value points, if it is made from one of the copies.
fn distance(copies: &[(Symbol, i32)], value: Value) -> Option<i32> {
    Some(copies.iter().find(|copy| copy.0 == value.symbol)?.1.wrapping_add(value.offset))
}

fn reach(cx: &Inference<'_>, copies: &[(Symbol, i32)]) -> Reach {
    let is_stepped = |&(copy, beyond): &(Symbol, i32)| {
        is_merge(cx, copy)
            && sources(cx.code, cx.trace, copy)
                .iter()
                .filter_map(|it| distance(copies, it.0))
                .any(|it| it != beyond)
    };
    if copies.iter().any(is_stepped) {
        return Reach::Anywhere;
    }
    let is_copy = |term: &(Symbol, i32)| copies.iter().any(|copy| copy.0 == term.0);
    let of_address = |address: &Value| match distance(copies, *address) {
        Some(offset) => Reach::Fixed(offset),
        None if cx.trace.symbols.terms(address.symbol).iter().any(is_copy) => Reach::Anywhere,
        None => Reach::Nowhere,
    };
    cx.trace.addresses.iter().map(of_address).max().unwrap_or(Reach::Nowhere)
}

/// As `memset` does, and any function that takes a `void *` first and returns one probably does.
fn returns_its_argument(cx: &Inference<'_>, call: &Call) -> bool {
    const FILLERS: [&str; 5] = ["memset", "memcpy", "memmove", "strcpy", "strncpy"];
    let Some(callee) = cx.code.callees.get(&call.at) else { return false };
    let is_void = |all: &[(Register, TypeId)], register| {
        all.iter().any(|it| it.0 == register && cx.types.get(it.1).kind == Kind::Void)
    };
    callee.name.is_some_and(|name| FILLERS.contains(&name.trim_start_matches("__").trim_end_matches("_chk")))
        || callee.passing.as_ref().is_some_and(|it| {
            is_void(&it.arguments, call.convention.arguments[0])
                && is_void(&it.results, call.convention.results[0])
        })
}
