//! The System V calling convention.

use fieldprof_types::{Kind, Language, Prototype, Signature, TypeGraph, TypeId, pointee_at, walk};

use crate::effect::{FIRST_LANE, Register};

pub(crate) const RAX: Register = 0;
pub(crate) const RDX: Register = 1;
pub(crate) const RSI: Register = 4;
pub(crate) const RDI: Register = 5;
pub(crate) const FRAME_POINTER: Register = 6;
pub(crate) const STACK_POINTER: Register = 7;
pub(crate) const ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, 2, 8, 9];
pub(crate) const RESULTS: [Register; 2] = [RAX, RDX];
pub(crate) const CALLER_SAVED: u16 = 0b1111_0011_0111;
/// The stack pointer on entry, from the canonical frame address.
pub(crate) const ENTRY_STACK: i32 = -8;
/// Where the stack protector keeps its canary, from the thread pointer or per-cpu base.
pub(crate) const CANARY: i32 = 0x28;

/// By DWARF number.
pub(crate) const REGISTER_NAMES: [&str; 16] = [
    "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13", "r14",
    "r15",
];

pub(crate) fn register_name(register: Register) -> String {
    match REGISTER_NAMES.get(usize::from(register)) {
        Some(name) => format!("%{name}"),
        None => register
            .checked_sub(FIRST_LANE)
            .map_or("the operand".to_owned(), |lane| format!("%xmm{}", lane / 2)),
    }
}

/// The tracked register with a DWARF number.
pub(crate) fn register(number: u16) -> Option<Register> {
    match number {
        0..=15 => Some(number as u8),
        17..33 => Some(FIRST_LANE + 2 * (number - 17) as u8),
        _ => None,
    }
}

/// The registers in which a call passes pointers, each with the type pointed to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Passing {
    pub arguments: Vec<(Register, TypeId)>,
    pub results: Vec<(Register, TypeId)>,
    /// The result registers that hold anything.
    pub result_mask: u16,
}

impl Passing {
    /// `is_clone` says that the compiler may have changed the function's parameters.
    pub fn of_prototype(types: &dyn TypeGraph, prototype: &Prototype, is_clone: bool) -> Self {
        let mut passing = Self::of_signature(types, &prototype.signature);
        let seen = prototype.entry_registers.as_deref().unwrap_or_default();
        // Rust's own convention is unspecified, and optimisers drop unused parameters.
        if is_clone || prototype.language == Language::Rust || !seen.is_empty() {
            let result = prototype.signature.result;
            let has_buffer =
                is_in_memory(types, result) && seen.iter().all(|&(number, _)| register(number) != Some(RDI));
            let pointers =
                seen.iter().filter_map(|&(number, ty)| Some((register(number)?, pointee_at(types, ty, 0)?)));
            passing.arguments = pointers.chain(has_buffer.then(|| (RDI, types.resolve(result)))).collect();
        }
        if prototype.language == Language::Rust {
            passing.result_mask = 1 << RAX | 1 << RDX;
        }
        passing
    }

    pub fn of_signature(types: &dyn TypeGraph, signature: &Signature) -> Self {
        let mut passing = Self::default();
        let mut free = &ARGUMENTS[..];
        let result = types.resolve(signature.result);
        if is_in_memory(types, result) {
            passing.arguments.push((RDI, result));
            passing.results.push((RAX, result));
            passing.result_mask = 1 << RAX;
            free = &free[1..];
        } else {
            for (offset, register) in integer_words(types, result).zip(RESULTS) {
                passing.results.extend(pointee_at(types, result, offset).map(|target| (register, target)));
                passing.result_mask |= 1 << register;
            }
        }
        for parameter in signature.parameters.iter().map(|&parameter| types.resolve(parameter)) {
            match &types.get(parameter).kind {
                // Nothing after a parameter of unknown size can be placed.
                Kind::Declaration(_) | Kind::Void => break,
                Kind::Aggregate(aggregate) if aggregate.passed_by_reference => {
                    passing.arguments.extend(free.split_off_first().map(|&register| (register, parameter)));
                }
                _ if is_in_memory(types, parameter) => {}
                _ => {
                    let words = integer_words(types, parameter);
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

fn is_in_memory(types: &dyn TypeGraph, ty: TypeId) -> bool {
    let ty = types.get(types.resolve(ty));
    matches!(&ty.kind, Kind::Aggregate(aggregate) if aggregate.passed_by_reference || ty.size > 16)
}

/// The offsets of the words of a small type that travel in general registers.
fn integer_words(types: &dyn TypeGraph, ty: TypeId) -> impl Iterator<Item = u64> + Clone {
    let described = types.get(ty);
    let size = if matches!(described.kind, Kind::Declaration(_)) { 16 } else { described.size.min(16) };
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
