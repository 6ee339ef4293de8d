//! What is known of the function that a call reaches.

use fieldprof_isa::{Abi, POINTER_SIZE};
use fieldprof_types::{Kind, TypeGraph};

use super::claim::{Claim, Closeness, Referent};
use super::inference::Inference;
use super::knowledge::Site;
use super::rule::Rule;
use crate::callee::Callee;
use crate::passing::Passing;
use crate::trace::{Call, Definition};

pub(crate) fn learn_from_call(cx: &mut Inference<'_>, call: &Call) {
    for (register, ty) in with_passing(cx, call, |passing| passing.arguments.clone()).unwrap_or_default() {
        cx.known.give_use(
            call.argument(register),
            Claim::object(ty),
            Site::point(call.at, Rule::Argument { at: call.at }),
        );
    }
}

/// Applies a function to the pointers that a call passes, if its prototype is known.
pub(crate) fn with_passing<T>(
    cx: &Inference<'_>,
    call: &Call,
    function: impl FnOnce(&Passing) -> T,
) -> Option<T> {
    // What a stand-in calls is as likely to be another function than it seems.
    let is_trusted = cx.code.subject.stand_in.is_none();
    if let Some(callee) = cx.code.callees.get(&call.at) {
        return callee.passing.as_ref().filter(|_| is_trusted).map(function);
    }
    if let Some(callee) = callee_in_register(cx, call) {
        return callee.passing.as_ref().filter(|_| is_trusted).map(function);
    }
    let signature = cx.candidates(call.target?, call.at).iter().find_map(|candidate| {
        match (candidate.claim, &cx.types.get(candidate.claim.ty).kind) {
            (Claim { referent: Referent::Method, ty, offset, .. }, _) => {
                cx.types.virtual_method(ty, offset as u64 / u64::from(POINTER_SIZE))
            }
            (_, Kind::Function(signature))
                if candidate.closeness < Closeness::Possible && call.convention.abi != Abi::Go =>
            {
                Some(signature.clone())
            }
            _ => None,
        }
    })?;
    Some(function(&Passing::of_signature(cx.types, &signature, call.convention)))
}

/// The function that a call reaches through a register which was loaded with its address.
pub(crate) fn callee_in_register<'a>(cx: &Inference<'a>, call: &Call) -> Option<Callee<'a>> {
    let (binary, from, target) = (cx.code.binary, cx.code.subject.entry, call.target?);
    match cx.trace.symbols.definition(target.symbol) {
        Definition::Load { address, .. } => Callee::through(binary, cx.code.address_of(*address)?, from),
        _ => Some(Callee::at(binary, cx.code.address_of(target)?, from)),
    }
}
