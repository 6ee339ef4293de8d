//! Go's convention: each number and pointer within a value takes a register, or else the value goes on the stack.

use fieldprof_isa::{Convention, POINTER_SIZE, Register, RegisterSet};
use fieldprof_types::{Kind, Prototype, TypeGraph, TypeId};
use smallvec::SmallVec;

use super::Passing;

/// No value with more parts fits the registers.
const MOST_PARTS: usize = 64;

type Pointers = SmallVec<[(Register, TypeId); 4]>;

/// `seen` has the pointers that the debug info places in registers on entry.
pub(super) fn passing(
    types: &dyn TypeGraph,
    prototype: &Prototype,
    convention: &Convention,
    seen: Pointers,
    is_generic: bool,
) -> Passing {
    let (arguments, argument_bytes) = assign(types, &prototype.signature.parameters, convention.arguments);
    let (results, result_bytes) = assign(types, &prototype.results, convention.results);
    // The debug info leaves out some parameters, such as the dictionary of generic code.
    let is_whole = seen.iter().all(|pointer| arguments.contains(pointer));
    Passing {
        arguments: if is_whole && !(is_generic && seen.is_empty()) { arguments } else { seen },
        results: results.into_iter().collect(),
        filled_results: RegisterSet::of(convention.results),
        on_stack: Vec::new(),
        written_stack: if result_bytes == 0 { 0 } else { argument_bytes.saturating_add(result_bytes) },
    }
}

/// The pointers that go in registers, and the bytes that go on the stack.
fn assign(types: &dyn TypeGraph, values: &[TypeId], mut free: &[Register]) -> (Pointers, u64) {
    let (mut pointers, mut bytes) = (Pointers::new(), 0u64);
    for &value in values {
        let words = words(types, value);
        match words.as_ref().and_then(|words| Some(words.iter().zip(free.split_off(..words.len())?))) {
            Some(placed) => {
                pointers.extend(placed.filter_map(|(&target, &register)| Some((register, target?))))
            }
            None => bytes = bytes.saturating_add(types.get(value).size.next_multiple_of(POINTER_SIZE.into())),
        }
    }
    (pointers, bytes)
}

/// For each part that takes a general register, what it points to. `None` if the value goes on the stack.
fn words(types: &dyn TypeGraph, value: TypeId) -> Option<Vec<Option<TypeId>>> {
    let (mut pending, mut words) = (vec![value], Vec::new());
    for _ in 0..MOST_PARTS {
        let Some(part) = pending.pop() else { return Some(words) };
        match &types.get(types.resolve(part)).kind {
            Kind::Pointer(target) => words.push(Some(types.resolve(*target))),
            Kind::Integer => words.push(None),
            Kind::Float | Kind::Array { count: Some(0), .. } => {}
            Kind::Array { element, count: Some(1) } => pending.push(*element),
            Kind::Aggregate(aggregate) => {
                pending.extend(aggregate.members.iter().rev().map(|member| member.ty))
            }
            _ => return None,
        }
    }
    None
}
