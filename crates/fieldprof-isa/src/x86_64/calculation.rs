//! What an instruction computes exactly.

use iced_x86::{ConditionCode as C, Instruction, Mnemonic as M, OpKind, Register as X86};

use super::operand::{address, general};
use crate::calculation::{Calculation, Condition, Flag, Input, Operator};

pub(super) fn calculation(instruction: &Instruction) -> Option<Calculation> {
    let is_signed = matches!(instruction.mnemonic(), M::Movsx | M::Movsxd);
    let input = |position| match instruction.op_kind(position) {
        OpKind::Register => {
            let register =
                Some(instruction.op_register(position)).filter(|it| !(X86::AH..=X86::BH).contains(it))?;
            Some(Input::Register {
                register: general(register)?,
                bytes: register.size() as u8,
                is_signed,
                shift: 0,
            })
        }
        OpKind::Memory => Some(Input::Memory { bytes: instruction.memory_size().size() as u8, is_signed }),
        _ => instruction.try_immediate(position).ok().map(Input::Constant),
    };
    let [zero, one] = [0, 1].map(Input::Constant);
    if instruction.is_jcc_short_or_near() {
        let operator = Operator::Branch(condition(instruction)?);
        return Some(Calculation { operator, to: None, inputs: [zero; 2], bytes: 8 });
    }
    let first = input(0).filter(|_| instruction.op_count() > 0)?;
    let (own, bytes) = match first {
        Input::Register { register, bytes, .. } => (Some(register), bytes),
        Input::Memory { bytes, .. } => (None, bytes),
        _ => return None,
    };
    let (operator, inputs) = match instruction.mnemonic() {
        M::Xor | M::Sub if own.is_some() && instruction.op0_register() == instruction.op1_register() => {
            (Operator::Or, [zero; 2])
        }
        M::Mov | M::Movzx | M::Movsx | M::Movsxd => (Operator::Or, [input(1)?, zero]),
        M::Lea => (Operator::Or, [Input::Sum(address(instruction, false)), zero]),
        M::Add => (Operator::Add, [first, input(1)?]),
        M::Inc => (Operator::Add, [first, one]),
        M::Sub | M::Cmp => (Operator::Subtract, [first, input(1)?]),
        M::Dec => (Operator::Subtract, [first, one]),
        M::Neg => (Operator::Subtract, [zero, first]),
        M::And | M::Test => (Operator::And, [first, input(1)?]),
        M::Or => (Operator::Or, [first, input(1)?]),
        M::Xor => (Operator::Xor, [first, input(1)?]),
        M::Shl => (Operator::ShiftLeft, [first, input(1)?]),
        M::Shr => (Operator::ShiftRight, [first, input(1)?]),
        M::Bt => (Operator::TestBit, [first, input(1)?]),
        _ if instruction.op_count() == 1 => (Operator::Select(condition(instruction)?), [one, zero]),
        _ => (Operator::Select(condition(instruction)?), [input(1)?, first]),
    };
    let to = own.filter(|_| !matches!(instruction.mnemonic(), M::Cmp | M::Test | M::Bt));
    (bytes <= 8).then_some(Calculation { operator, to, inputs, bytes })
}

fn condition(instruction: &Instruction) -> Option<Condition> {
    let code = instruction.condition_code();
    let flag = match code {
        C::e | C::ne => Flag::Equal,
        C::b | C::ae => Flag::Below,
        C::be | C::a => Flag::BelowOrEqual,
        C::l | C::ge => Flag::Less,
        C::le | C::g => Flag::LessOrEqual,
        C::s | C::ns => Flag::Negative,
        C::o | C::no => Flag::Overflow,
        _ => return None,
    };
    Some(Condition { flag, is_negated: matches!(code, C::ne | C::ae | C::a | C::ge | C::g | C::ns | C::no) })
}
