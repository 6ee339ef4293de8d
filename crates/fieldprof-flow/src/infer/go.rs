//! The types that Go's code hands to its run-time, or keeps in registers of its own.

use fieldprof_isa::{Abi, Helper, POINTER_SIZE, Register};
use fieldprof_types::{RuntimeType, TypeGraph, TypeId, pointee_at};

use super::claim::{Candidate, Claim};
use super::gather::parameter;
use super::inference::Inference;
use super::rule::Rule;
use crate::answer::Reason;
use crate::guards::{Number, Origin};
use crate::known::go::{self, Yield};
use crate::trace::{Call, Definition, Symbol, Value};

/// Where a goroutine keeps the limit of its stack, which most functions check first.
const STACK_GUARD: i32 = 16;
const MOST_DYNAMIC_TYPES: usize = 256;

pub(crate) fn is_go(cx: &Inference<'_>) -> bool {
    cx.code.own.convention.abi == Abi::Go
}

pub(crate) fn goroutine(cx: &mut Inference<'_>) {
    let register = cx.code.binary.architecture().platform().goroutine;
    let is_used = |at: &Value| at.symbol == Symbol::on_entry(register) && at.offset != STACK_GUARD;
    if cx.trace.addresses.iter().any(is_used)
        && let Some(ty) = cx.code.binary.type_named("runtime.g", cx.code.subject.entry)
    {
        parameter(cx, register, ty, Rule::CurrentTask);
    }
}

/// Why an address is none of the program's data.
pub(crate) fn overhead(cx: &Inference<'_>, address: Value) -> Option<Reason> {
    let platform = cx.code.binary.architecture().platform();
    match *cx.trace.symbols.definition(address.symbol) {
        Definition::Entry(register) if register == platform.goroutine && address.offset == STACK_GUARD => {
            Some(Reason::Stack)
        }
        Definition::Entry(register) if register == platform.closure => Some(Reason::Closure),
        Definition::Result { at, .. } => {
            matches!(cx.code.callees.get(&at)?.helper, Some(Helper::WriteBarrier(_)))
                .then_some(Reason::Collector)
        }
        _ => None,
    }
}

fn described(cx: &Inference<'_>, descriptor: Value) -> Option<RuntimeType> {
    cx.code.binary.runtime_type(cx.code.address_of(descriptor)?)
}

/// What a function of the run-time returns a pointer to.
pub(crate) fn result(cx: &Inference<'_>, call: &Call, register: Register) -> Option<TypeId> {
    let name = cx.code.callees.get(&call.at)?.name.filter(|_| register == call.convention.results[0])?;
    // Releases differ in the descriptor's position, and what is left in later registers may be stale.
    let passed = || call.arguments.iter().take(5).find_map(|&argument| described(cx, argument));
    let ty = match go::yield_of(name)? {
        Yield::Object => passed()?.ty,
        Yield::MapElement => described(cx, call.arguments[0])?.element?,
    };
    Some(cx.types.resolve(ty))
}

/// What a pointer that is read from a map's iterator points to.
pub(crate) fn iterated(cx: &Inference<'_>, address: Value, at: u32) -> Option<TypeId> {
    let offset = address.from(Symbol::FRAME)?;
    cx.code.effort.spend(cx.trace.calls.len()).then_some(())?;
    let part = |call: &Call| {
        let inside = offset.checked_sub(call.arguments.get(2)?.from(Symbol::FRAME)?)?;
        cx.code.callees.get(&call.at)?.name.filter(|name| go::starts_iteration(name))?;
        let map = described(cx, call.arguments[0]).filter(|_| cx.code.graph.dominates(call.at, at))?;
        [(0, map.key), (POINTER_SIZE as i32, map.element)].into_iter().find(|it| it.0 == inside)?.1
    };
    cx.trace.calls.iter().rev().find_map(part).map(|ty| cx.types.resolve(ty))
}

/// What the value in an interface points to, if only one type of it leads to an instruction.
pub(crate) fn asserted(cx: &Inference<'_>, value: Value, at: u32) -> Option<Candidate> {
    is_go(cx).then_some(())?;
    let (graph, convention) = (&cx.code.graph, cx.code.own.convention);
    let before = |register| {
        convention.arguments.array_windows().find(|[_, second]| *second == register).map(|pair| pair[0])
    };
    // The word before the value tells its type.
    let origins: Vec<_> = match *cx.trace.symbols.definition(value.symbol) {
        Definition::Load { address, .. } => {
            let reads = cx.accesses_at(address.plus(-(POINTER_SIZE as i32))).iter().rev().copied();
            let is_read =
                |&read: &u32| cx.code.body.operations[read as usize].memory.is_some_and(|it| !it.is_store);
            reads
                .filter(|&read| graph.dominates(read, at))
                .filter(is_read)
                .take(2)
                .map(Origin::Read)
                .collect()
        }
        Definition::Entry(register) => {
            vec![Origin::Held(graph.first_operation(graph.entry), before(register)?)]
        }
        Definition::Result { at: call, register } => {
            vec![Origin::Held(
                Some(call + 1).filter(|&next| (next as usize) < cx.trace.addresses.len())?,
                before(register)?,
            )]
        }
        _ => return None,
    };
    let types = cx.dynamic_types.get_or_init(|| dynamic_types(cx));
    origins.into_iter().find_map(|origin| {
        let may_reach = |word| cx.guards.may_reach(origin, Number::new(word, 8), at);
        // No type has this address, so it stands for all that the function does not name.
        (!may_reach(1)).then_some(())?;
        let mut possible = types.iter().filter(|it| may_reach(it.0)).map(|it| it.1);
        let ty = possible.next().filter(|_| possible.next().is_none())?;
        let claim =
            Claim { is_single: true, ..Claim::object(held_pointee(cx, ty)).plus(value.offset.into()) };
        Some(Candidate::defined(claim, Rule::Asserted { at: origin.at() }))
    })
}

/// The descriptors and method tables that a function names, each with its type.
fn dynamic_types(cx: &Inference<'_>) -> Vec<(u64, TypeId)> {
    let (binary, mut found) = (cx.code.binary, Vec::new());
    for range in cx.code.subject.ranges {
        binary.architecture().references(binary.bytes_in(range.clone()), range.start, &mut |reference| {
            let is_table =
                |(name, _): (&str, _)| name.starts_with("go:itab.") || name.starts_with("go.itab.");
            let descriptor = match binary.symbol_at(reference.target).is_some_and(is_table) {
                true => binary.pointer_at(reference.target.wrapping_add(POINTER_SIZE.into())),
                false => Some(reference.target),
            };
            found.extend(
                descriptor.and_then(|it| binary.runtime_type(it)).map(|it| (reference.target, it.ty)),
            );
        });
    }
    found.sort_unstable();
    found.dedup();
    found.truncate(MOST_DYNAMIC_TYPES);
    found
}

/// An interface holds a value that is just one pointer as it is, and points to any other.
fn held_pointee(cx: &Inference<'_>, ty: TypeId) -> TypeId {
    let ty = cx.types.resolve(ty);
    let is_word = cx.types.get(ty).size == POINTER_SIZE.into();
    is_word.then(|| pointee_at(cx.types, ty, 0)).flatten().unwrap_or(ty)
}
