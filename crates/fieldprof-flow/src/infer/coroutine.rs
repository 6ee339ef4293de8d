//! The pointers in the frame of a coroutine that clang built, which its debug info calls `void *`.

use super::answer::access::probe_of;
use super::claim::{Candidate, Claim, Closeness};
use super::inference::Inference;
use super::rule::Rule;
use crate::known::suffixes::is_coroutine_frame;
use crate::trace::{Definition, Terms, Value};

/// Such a slot holds one of the coroutine's variables. This is the type of those that fits every use of
/// the slot, if just one does.
pub(crate) fn kept_pointer(cx: &Inference<'_>, address: Value, at: u32) -> Option<Candidate> {
    let slot_of = |symbol| match *cx.trace.symbols.definition(symbol) {
        Definition::Load { at, address } => cx
            .known
            .claims(address, at)
            .iter()
            .any(|it| is_coroutine_frame(cx.types, it.claim.ty))
            .then_some(address),
        _ => None,
    };
    cx.is_coroutine().then_some(())?;
    let terms = cx.trace.symbols.terms(address.symbol);
    let (base, slot) =
        terms.iter().find_map(|&(it, factor)| Some((it, slot_of(it).filter(|_| factor == 1)?)))?;
    let claim_at = |ty, address: Value, base| {
        let index: Terms =
            cx.trace.symbols.terms(address.symbol).into_iter().filter(|it| it.0 != base).collect();
        let (start, strides) = cx.known.index(&index)?;
        let claim =
            Claim { strides, is_single: true, ..Claim::object(ty).plus(address.offset.into()).plus(start) };
        Some(Candidate { claim, closeness: Closeness::Likely, rule: Rule::Suspended })
    };
    cx.code.effort.spend(cx.trace.loads.len()).then_some(())?;
    let copies = cx.trace.loads.iter().filter(|load| load.address == slot).map(|load| load.value.symbol);
    let uses = copies.flat_map(|copy| cx.accesses_from(copy).iter().map(move |&other| (copy, other)));
    let uses = Vec::from_iter(uses.chain((cx.trace.addresses[at as usize] == address).then_some((base, at))));
    let fits = |ty, &(base, at): &(_, u32)| {
        let probe = probe_of(cx, at, &cx.code.body.operations[at as usize].memory?);
        let fit = cx.fitter.fit(&claim_at(ty, cx.trace.addresses[at as usize], base)?, &probe)?;
        Some(fit.is_exact())
    };
    let structs = cx.fitter.declared_pointees().iter().copied().filter(|&ty| cx.types.is_aggregate(ty));
    let mut fitting =
        structs.filter(|&ty| !uses.is_empty() && uses.iter().all(|it| fits(ty, it) == Some(true)));
    let ty = fitting.next().filter(|&first| fitting.all(|other| cx.types.same_type(first, other)))?;
    claim_at(ty, address, base)
}
