//! In which registers a call passes pointers, by its prototype and its calling convention.

mod go;

use fieldprof_isa::{Abi, Aggregates, Convention, Register, RegisterSet};
use fieldprof_types::{Kind, Language, Prototype, Signature, TypeGraph, TypeId, pointee_at, walk};
use smallvec::SmallVec;

use crate::binary::Binary;
use crate::known::suffixes::Derivation;

/// The registers in which a call passes pointers, each with the type pointed to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Passing {
    pub arguments: SmallVec<[(Register, TypeId); 4]>,
    pub results: SmallVec<[(Register, TypeId); 2]>,
    pub filled_results: RegisterSet,
    /// The structs that are passed on the stack, each with its distance from the canonical frame address.
    pub on_stack: Vec<(i32, TypeId)>,
    /// The bytes at the top of the caller's stack, if results come back among them.
    pub written_stack: u64,
}

pub(crate) fn convention_of(binary: &dyn Binary, prototype: &Prototype) -> &'static Convention {
    binary.architecture().convention(match prototype.language {
        Language::Rust => Abi::Rust,
        Language::Go => Abi::Go,
        Language::C | Language::Cpp => Abi::Platform,
    })
}

/// The registers in which the code at an entry takes pointers if it has this prototype, each with the type pointed to.
pub fn pointer_parameters(binary: &dyn Binary, entry: u64, prototype: &Prototype) -> Vec<(Register, TypeId)> {
    Passing::of_prototype(binary, prototype, binary.symbol_at(entry).map(|symbol| symbol.0))
        .arguments
        .to_vec()
}

impl Passing {
    pub fn of_prototype(binary: &dyn Binary, prototype: &Prototype, symbol: Option<&str>) -> Self {
        let derivation = symbol.map_or(Derivation::None, Derivation::of);
        if derivation == Derivation::CoroutinePart {
            return Self::default();
        }
        let (types, convention) = (binary.types(), convention_of(binary, prototype));
        let seen = prototype.entry_registers.as_deref().unwrap_or_default();
        let registers = binary.architecture().registers();
        let pointer = |&(number, ty)| Some((registers.with_dwarf_number(number)?, pointee_at(types, ty, 0)?));
        if convention.abi == Abi::Go {
            return go::passing(
                types,
                prototype,
                convention,
                seen.iter().filter_map(pointer).collect(),
                symbol.is_none_or(|it| it.contains('[')),
            );
        }
        let mut passing = Self::of_signature(types, &prototype.signature, convention);
        // Optimisers drop unused parameters, so where the debug info places them counts for more.
        if derivation == Derivation::Clone || !convention.is_specified || !seen.is_empty() {
            let (result, first) = (prototype.signature.result, convention.arguments[0]);
            // In a function that only its own crate calls, LLVM makes the buffer an ordinary first argument.
            let is_first = !convention.is_specified
                && !seen.is_empty()
                && seen.iter().all(|it| it.0 != u16::from(first));
            let buffer = if is_first { first } else { convention.result_buffer };
            let has_buffer = is_in_memory(types, result, convention)
                && seen.iter().all(|&(number, _)| number != u16::from(buffer));
            let buffer = has_buffer.then(|| (buffer, types.resolve(result)));
            passing.arguments = seen.iter().filter_map(pointer).chain(buffer).collect();
            // Nor does it then return the buffer.
            passing.results.retain(|_| convention.is_specified || !is_in_memory(types, result, convention));
        }
        if convention.is_specified && derivation == Derivation::None {
            passing.on_stack = on_stack(types, &prototype.signature, convention);
        } else if !convention.is_specified {
            passing.filled_results = RegisterSet::of(convention.results);
        }
        passing
    }

    pub fn of_signature(types: &dyn TypeGraph, signature: &Signature, convention: &Convention) -> Self {
        let mut passing = Self::default();
        let result = types.resolve(signature.result);
        let mut free = convention.parameters(is_in_memory(types, result, convention));
        if is_in_memory(types, result, convention) {
            passing.arguments.push((convention.result_buffer, result));
            if convention.returns_buffer {
                passing.results.push((convention.results[0], result));
                passing.filled_results = RegisterSet::of(&convention.results[..1]);
            }
        } else {
            for (offset, &register) in integer_words(types, result, convention).zip(convention.results) {
                passing.results.extend(pointee_at(types, result, offset).map(|target| (register, target)));
                passing.filled_results |= RegisterSet::of(&[register]);
            }
        }
        for parameter in signature.parameters.iter().map(|&parameter| types.resolve(parameter)) {
            match &types.get(parameter).kind {
                // Nothing after a parameter of unknown size can be placed.
                Kind::Declaration(_) | Kind::Void => break,
                Kind::Aggregate(aggregate)
                    if aggregate.passed_by_reference
                        || convention.aggregates == Aggregates::Whole
                            && is_in_memory(types, parameter, convention) =>
                {
                    passing.arguments.extend(free.split_off_first().map(|&register| (register, parameter)));
                }
                _ if is_in_memory(types, parameter, convention) => {}
                _ => {
                    let words = integer_words(types, parameter, convention);
                    let is_whole = convention.aggregates == Aggregates::Whole;
                    // A number of two words starts at an even register.
                    if is_whole && words.clone().count() == 2 && types.get(parameter).kind == Kind::Integer {
                        free = &free[free.len() % 2..];
                    }
                    let Some(registers) = free.split_off(..words.clone().count()) else {
                        free = if is_whole { &[] } else { free };
                        continue;
                    };
                    let pointers = words.zip(registers).filter_map(|(offset, &register)| {
                        Some((register, pointee_at(types, parameter, offset)?))
                    });
                    passing.arguments.extend(pointers);
                }
            }
        }
        passing
    }
}

/// It stops at a parameter that is unusual, since the place of all later ones depends on it.
fn on_stack(types: &dyn TypeGraph, signature: &Signature, convention: &Convention) -> Vec<(i32, TypeId)> {
    const VECTOR_REGISTERS: usize = 8;
    let mut free =
        [convention.parameters(is_in_memory(types, signature.result, convention)).len(), VECTOR_REGISTERS];
    let (mut found, mut top) = (Vec::new(), 0i32);
    let parameters = signature.parameters.iter().map(|&parameter| types.resolve(parameter));
    for parameter in parameters.filter(|_| convention.aggregates == Aggregates::ByWord) {
        let ty = types.get(parameter);
        let words = ty.size.div_ceil(8) as usize;
        let wanted = match &ty.kind {
            Kind::Aggregate(aggregate) if aggregate.passed_by_reference => [1, 0],
            Kind::Aggregate(_) if !is_word_aligned(types, parameter, 0) => break,
            Kind::Aggregate(_) if is_in_memory(types, parameter, convention) => [usize::MAX; 2],
            Kind::Aggregate(aggregate) if !aggregate.members.is_empty() => {
                let integers = integer_words(types, parameter, convention).count();
                [integers, words - integers]
            }
            Kind::Float if words == 1 => [0, 1],
            Kind::Integer | Kind::Enumeration | Kind::Pointer(_) | Kind::Reference(_) if words == 1 => [1, 0],
            _ => break,
        };
        if let (Some(general), Some(vector)) =
            (free[0].checked_sub(wanted[0]), free[1].checked_sub(wanted[1]))
        {
            free = [general, vector];
            continue;
        }
        let is_struct = matches!(&ty.kind, Kind::Aggregate(aggregate) if !aggregate.passed_by_reference);
        found.extend(is_struct.then_some((top, parameter)));
        let Some(next) = i32::try_from(if is_struct { 8 * words } else { 8 })
            .ok()
            .and_then(|bytes| top.checked_add(bytes))
        else {
            break;
        };
        top = next;
    }
    found
}

/// Whether nothing in a type may need more than a word's alignment.
fn is_word_aligned(types: &dyn TypeGraph, ty: TypeId, depth: u32) -> bool {
    const MOST_DEPTH: u32 = 4;
    const MOST_MEMBERS: usize = 32;
    let (is_plain, ty) =
        (|stated: Option<u64>| stated.is_none_or(|bytes| bytes <= 8), types.get(types.resolve(ty)));
    is_plain(ty.stated_alignment)
        && match &ty.kind {
            _ if !ty.size.is_multiple_of(16) => true,
            Kind::Aggregate(aggregate) if depth < MOST_DEPTH && aggregate.members.len() <= MOST_MEMBERS => {
                aggregate
                    .members
                    .iter()
                    .all(|it| is_plain(it.stated_alignment) && is_word_aligned(types, it.ty, depth + 1))
            }
            // A vector is described as an array of its lanes.
            Kind::Array { element, .. } => {
                ty.size > 64
                    || types.get(*element).size < 4
                    || matches!(types.get(types.resolve(*element)).kind, Kind::Aggregate(_))
            }
            _ => false,
        }
}

fn is_in_memory(types: &dyn TypeGraph, ty: TypeId, convention: &Convention) -> bool {
    let ty = types.resolve(ty);
    let is_large =
        types.get(ty).size > convention.largest_in_registers && !goes_as_floats(types, ty, convention);
    matches!(&types.get(ty).kind, Kind::Aggregate(aggregate) if aggregate.passed_by_reference || is_large)
}

/// Whether an aggregate is up to four floats of one kind, and takes vector registers for that.
fn goes_as_floats(types: &dyn TypeGraph, ty: TypeId, convention: &Convention) -> bool {
    let float_at = |offset| {
        let mut sizes = SmallVec::<[_; 2]>::new();
        walk(types, ty, offset, &mut |_, leaf| {
            sizes.push((!leaf.is_hole && types.get(leaf.ty).kind == Kind::Float).then_some(leaf.remaining));
        });
        sizes.iter().copied().reduce(|one, other| one.filter(|_| one == other))?
    };
    let size = types.get(ty).size;
    convention.aggregates == Aggregates::Whole
        && float_at(0).is_some_and(|each| {
            (1..=4).contains(&size.div_ceil(each.max(1)))
                && (0..size).step_by(each.max(1) as usize).all(|at| float_at(at) == Some(each))
        })
}

/// The offsets of the words of a small type that travel in general registers.
fn integer_words(
    types: &dyn TypeGraph,
    ty: TypeId,
    convention: &Convention,
) -> impl Iterator<Item = u64> + Clone {
    let (described, most) = (types.get(ty), convention.largest_in_registers);
    let size = if matches!(described.kind, Kind::Declaration(_)) { most } else { described.size.min(most) };
    let (is_integers, by_word) =
        (!goes_as_floats(types, ty, convention), convention.aggregates == Aggregates::ByWord);
    let is_integer = move |&word: &u64| match described.kind {
        Kind::Aggregate(_) if !by_word => is_integers,
        Kind::Aggregate(_) => {
            let mut found = false;
            for offset in [word, word + 4] {
                walk(types, ty, offset, &mut |_, leaf| {
                    found |= !leaf.is_hole && types.get(leaf.ty).kind != Kind::Float
                });
            }
            found
        }
        Kind::Float | Kind::Array { .. } => false,
        _ => true,
    };
    (0..size).step_by(8).filter(is_integer)
}
