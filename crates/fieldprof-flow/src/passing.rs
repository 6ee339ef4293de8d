//! In which registers a call passes pointers, by its prototype and its calling convention.

use fieldprof_isa::{Abi, Convention, Register, RegisterSet};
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
}

pub(crate) fn convention_of(binary: &dyn Binary, prototype: &Prototype) -> &'static Convention {
    let abi = if prototype.language == Language::Rust { Abi::Rust } else { Abi::Platform };
    binary.architecture().convention(abi)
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
        let mut passing = Self::of_signature(types, &prototype.signature, convention);
        let seen = prototype.entry_registers.as_deref().unwrap_or_default();
        // Optimisers drop unused parameters, so where the debug info places them counts for more.
        if derivation == Derivation::Clone || !convention.is_specified || !seen.is_empty() {
            let (result, buffer) = (prototype.signature.result, convention.result_buffer);
            let has_buffer = is_in_memory(types, result, convention)
                && seen.iter().all(|&(number, _)| number != u16::from(buffer));
            let registers = binary.architecture().registers();
            let pointer =
                |&(number, ty)| Some((registers.with_dwarf_number(number)?, pointee_at(types, ty, 0)?));
            let buffer = has_buffer.then(|| (buffer, types.resolve(result)));
            passing.arguments = seen.iter().filter_map(pointer).chain(buffer).collect();
        }
        if !convention.is_specified {
            passing.filled_results = RegisterSet::of(convention.results);
        }
        passing
    }

    pub fn of_signature(types: &dyn TypeGraph, signature: &Signature, convention: &Convention) -> Self {
        let mut passing = Self::default();
        let mut free = convention.arguments;
        let result = types.resolve(signature.result);
        if is_in_memory(types, result, convention) {
            passing.arguments.push((convention.result_buffer, result));
            free = free.strip_prefix(&[convention.result_buffer]).unwrap_or(free);
            passing.results.push((convention.results[0], result));
            passing.filled_results = RegisterSet::of(&convention.results[..1]);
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
                Kind::Aggregate(aggregate) if aggregate.passed_by_reference => {
                    passing.arguments.extend(free.split_off_first().map(|&register| (register, parameter)));
                }
                _ if is_in_memory(types, parameter, convention) => {}
                _ => {
                    let words = integer_words(types, parameter, convention);
                    let Some(registers) = free.split_off(..words.clone().count()) else { continue };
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

fn is_in_memory(types: &dyn TypeGraph, ty: TypeId, convention: &Convention) -> bool {
    let ty = types.get(types.resolve(ty));
    matches!(&ty.kind, Kind::Aggregate(aggregate) if aggregate.passed_by_reference || ty.size > convention.largest_in_registers)
}

/// The offsets of the words of a small type that travel in general registers.
fn integer_words(
    types: &dyn TypeGraph,
    ty: TypeId,
    convention: &Convention,
) -> impl Iterator<Item = u64> + Clone {
    let (described, most) = (types.get(ty), convention.largest_in_registers);
    let size = if matches!(described.kind, Kind::Declaration(_)) { most } else { described.size.min(most) };
    let is_integer = move |&word: &u64| match described.kind {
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
