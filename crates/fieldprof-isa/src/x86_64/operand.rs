//! Registers and memory operands in the analysis's terms.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpAccess, OpKind, Register as X86};

use super::abi::REGISTERS;
use crate::effect::{Origin, Sum};
use crate::registers::Register;

pub(super) fn instructions(code: &[u8], address: u64) -> impl Iterator<Item = Instruction> {
    let length = (u64::MAX - address).min(code.len() as u64);
    Decoder::with_ip(64, &code[..length as usize], address, DecoderOptions::NONE).into_iter()
}

/// The general register that holds `register`.
pub(super) fn general(register: X86) -> Option<Register> {
    const DWARF_NUMBERS: [Register; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
    let full = register.full_register();
    full.is_gpr64().then(|| DWARF_NUMBERS.get(full.number()).copied()).flatten()
}

/// The low lane of a tracked vector register. The next register number is its high lane.
pub(super) fn low_lane(register: X86) -> Option<Register> {
    (register.is_vector_register() && register.number() < 16)
        .then(|| REGISTERS.first_lane() + 2 * register.number() as u8)
}

pub(super) fn writes(access: OpAccess) -> bool {
    matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operand {
    Wide(Register),
    /// The low 32 bits of a general register.
    Narrow(Register),
    /// An `xmm` register, by its low lane.
    Vector(Register),
    Memory,
    Constant(i64),
    Other,
}

pub(super) fn operand(instruction: &Instruction, position: u32) -> Operand {
    if position >= instruction.op_count() {
        return Operand::Other;
    }
    match instruction.op_kind(position) {
        OpKind::Memory => Operand::Memory,
        OpKind::Register => {
            let register = instruction.op_register(position);
            match (general(register), low_lane(register)) {
                (Some(number), _) if register.is_gpr64() => Operand::Wide(number),
                (Some(number), _) if register.is_gpr32() => Operand::Narrow(number),
                (_, Some(lane)) if register.is_xmm() => Operand::Vector(lane),
                _ => Operand::Other,
            }
        }
        _ => instruction
            .try_immediate(position)
            .map_or(Operand::Other, |value| Operand::Constant(value as i64)),
    }
}

/// The address that the explicit memory operand stands for.
pub(super) fn address(instruction: &Instruction, is_position_independent: bool) -> Sum {
    let is_relative = instruction.is_ip_rel_memory_operand();
    let origin = match instruction.memory_segment() {
        _ if instruction.memory_index().is_vector_register() => Origin::Unknown,
        X86::FS if instruction.mnemonic() != Mnemonic::Lea => Origin::Thread,
        X86::GS if instruction.mnemonic() != Mnemonic::Lea => Origin::Cpu,
        _ if is_relative && is_position_independent => Origin::Image,
        _ => Origin::Absolute,
    };
    Sum {
        base: general(instruction.memory_base()),
        index: general(instruction.memory_index()),
        scale: instruction.memory_index_scale() as i32,
        constant: instruction.memory_displacement64() as i64,
        origin,
        ..Sum::default()
    }
}
