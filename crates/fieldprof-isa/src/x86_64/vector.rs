//! Pointers that travel through the two 64-bit lanes of an `xmm` register.

use iced_x86::{Instruction, Mnemonic as M, Register as X86};

use super::abi::SCRATCH;
use super::operand::{Operand, operand};
use crate::effect::{Effect, Sum};
use crate::registers::Register;

/// Adds the effects of an instruction that only moves lanes. Returns whether it is one.
pub(super) fn lower(instruction: &Instruction, effects: &mut Vec<Effect>) -> bool {
    use Operand::{Constant, Memory, Vector, Wide};
    if instruction.op_mask() != X86::None {
        return false;
    }
    let copy = |to: Register, from: Register| Effect::Set(to, Sum::register(from));
    let lane = |to: Register, from: Operand, high: bool| match from {
        Vector(from) => copy(to, from + u8::from(high)),
        Wide(from) => copy(to, from),
        Memory => Effect::Load(to, 8 * u8::from(high)),
        _ => Effect::Discard(to),
    };
    let combine = |to: Register, low: (Operand, bool), high: (Operand, bool)| {
        [lane(SCRATCH, low.0, low.1), lane(to + 1, high.0, high.1), copy(to, SCRATCH)]
    };
    let [first, second, third, fourth] = [0, 1, 2, 3].map(|position| operand(instruction, position));
    // The VEX forms name their first source; the older forms use the destination.
    let is_vex = instruction.encoding() != iced_x86::EncodingKind::Legacy;
    let (left, right, selector) = if is_vex { (second, third, fourth) } else { (first, second, third) };

    match (instruction.mnemonic(), first, second) {
        (M::Movq | M::Vmovq, Vector(to), _) => {
            effects.extend([lane(to, second, false), Effect::Discard(to + 1)])
        }
        (M::Movq | M::Vmovq, Wide(to), Vector(from)) => effects.push(copy(to, from)),
        (M::Movsd | M::Vmovsd, Vector(to), Memory) => {
            effects.extend([Effect::Load(to, 0), Effect::Discard(to + 1)])
        }
        (M::Movq | M::Vmovq | M::Movlps | M::Vmovlps | M::Movsd | M::Vmovsd, Memory, Vector(from)) => {
            effects.push(Effect::Store(from, 0));
        }
        (M::Movhps | M::Vmovhps, Memory, Vector(from)) => effects.push(Effect::Store(from + 1, 0)),
        (mnemonic, Vector(to), Vector(_) | Memory) if moves_whole(mnemonic) => {
            effects.extend([lane(to, second, false), lane(to + 1, second, true)]);
        }
        (mnemonic, Memory, Vector(from)) if moves_whole(mnemonic) => {
            effects.extend([Effect::Store(from, 0), Effect::Store(from + 1, 8)]);
        }
        (
            M::Punpcklqdq | M::Vpunpcklqdq | M::Movlhps | M::Vmovlhps | M::Movhps | M::Vmovhps,
            Vector(to),
            _,
        ) => {
            effects.extend(combine(to, (left, false), (right, false)));
        }
        (M::Punpckhqdq | M::Vpunpckhqdq, Vector(to), _) => {
            effects.extend(combine(to, (left, true), (right, true)))
        }
        (M::Movhlps | M::Vmovhlps, Vector(to), _) => effects.extend(combine(to, (right, true), (left, true))),
        (M::Movddup | M::Vmovddup | M::Vpbroadcastq, Vector(to), _) => {
            effects.extend([lane(to, second, false), copy(to + 1, to)]);
        }
        (M::Shufpd | M::Vshufpd, Vector(to), _) if let Constant(bits) = selector => {
            effects.extend(combine(to, (left, bits & 1 != 0), (right, bits & 2 != 0)));
        }
        (M::Pshufd | M::Vpshufd, Vector(to), _) if let Constant(order @ (0x44 | 0x4e | 0xee)) = third => {
            effects.extend(combine(to, (second, order & 2 != 0), (second, order & 0x20 != 0)));
        }
        (M::Pinsrq | M::Vpinsrq, Vector(to), _) if selector == Constant(1) => {
            effects.extend(combine(to, (left, false), (right, false)));
        }
        (M::Pextrq | M::Vpextrq, Wide(to), _) => effects.push(lane(to, second, third == Constant(1))),
        _ => return false,
    }
    true
}

fn moves_whole(mnemonic: M) -> bool {
    use M::*;
    matches!(
        mnemonic,
        Movups
            | Movaps
            | Movupd
            | Movapd
            | Movdqu
            | Movdqa
            | Vmovups
            | Vmovaps
            | Vmovupd
            | Vmovapd
            | Vmovdqu
            | Vmovdqa
            | Vmovdqu64
            | Vmovdqa64
    )
}
