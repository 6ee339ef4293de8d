//! What an instruction computes exactly.

use super::word::{Word, ones};
use crate::calculation::{Calculation, Condition, Flag, Input, Operator};

const ZERO: Input = Input::Constant(0);

pub(super) fn calculation(word: Word) -> Option<Calculation> {
    let bytes = if word.is_wide() { 8 } else { 4 };
    let part = |register, bytes, is_signed, shift| match register {
        31 => ZERO,
        _ => Input::Register { register, bytes, is_signed, shift },
    };
    let whole = |register| part(register, bytes, false, 0);
    let branch = |operator, inputs| Some(Calculation { operator, to: None, inputs, bytes: 8 });
    let logic = [Operator::And, Operator::Or, Operator::Xor, Operator::And][word.bits(30, 29) as usize];
    let sum = if word.bit(30) { Operator::Subtract } else { Operator::Add };
    let shifted = || (word.bits(23, 21) == 0).then(|| part(word.m(), bytes, false, word.bits(15, 10) as u8));
    let (operator, inputs) = match word.0 {
        _ if word.is(0xff00_0010, 0x5400_0000) => {
            return branch(Operator::Branch(condition(word.bits(3, 0))?), [ZERO; 2]);
        }
        _ if word.is(0x7c00_0000, 0x3400_0000) => {
            let mask =
                if word.bit(25) { 1 << (word.bits(31, 31) << 5 | word.bits(23, 19)) } else { u64::MAX };
            let tested =
                if word.bit(25) { part(word.d(), 4 << word.bits(31, 31), false, 0) } else { whole(word.d()) };
            return branch(Operator::BranchOnBits { if_any: word.bit(24) }, [tested, Input::Constant(mask)]);
        }
        // Loads and stores of one general register that leave their base alone.
        _ if word.is(0x3f00_0000, 0x3900_0000)
            || word.is(0x3f20_0c00, 0x3800_0000)
            || word.is(0x3f20_0c00, 0x3820_0800) =>
        {
            let (size, is_signed) = (1 << word.bits(31, 30), word.bit(23));
            if word.bits(23, 22) == 0 {
                let inputs = [part(word.d(), size, false, 0), ZERO];
                return Some(Calculation { operator: Operator::Or, to: None, inputs, bytes: size });
            }
            let to = Some(word.d()).filter(|&it| it != 31 && !(is_signed && size == 8));
            let inputs = [Input::Memory { bytes: size, is_signed }, ZERO];
            let bytes = if word.bits(23, 22) == 3 { 4 } else { 8 };
            return Some(Calculation { operator: Operator::Or, to: Some(to?), inputs, bytes });
        }
        _ if word.is(0x1f80_0000, 0x1100_0000) && word.n() != 31 => {
            let constant = u64::from(word.bits(21, 10)) << (12 * word.bits(22, 22));
            // As a subtraction, so that the flags mean what they do after `cmp`.
            let subtrahend = if word.bit(30) { constant } else { constant.wrapping_neg() };
            (Operator::Subtract, [whole(word.n()), Input::Constant(subtrahend)])
        }
        _ if word.is(0x1f00_0000, 0x0b00_0000) && (word.bit(30) || !word.bit(29)) => {
            (sum, [whole(word.n()), shifted()?])
        }
        _ if word.is(0x1f00_0000, 0x0a00_0000) => (logic, [whole(word.n()), shifted()?]),
        _ if let Some(constant) = word.logical_constant() => {
            (logic, [whole(word.n()), Input::Constant(constant)])
        }
        _ if word.is(0x3f80_0000, 0x1280_0000) => {
            let constant = u64::from(word.bits(20, 5)) << (16 * word.bits(22, 21));
            (Operator::Or, [Input::Constant(if word.bit(30) { constant } else { !constant }), ZERO])
        }
        _ if word.is(0x3fe0_0800, 0x1a80_0000) => {
            let otherwise = match (word.bit(30), word.bit(10), word.m()) {
                (false, false, register) => whole(register),
                (false, true, 31) => Input::Constant(1),
                (true, false, 31) => Input::Constant(u64::MAX),
                _ => return None,
            };
            (Operator::Select(condition(word.bits(15, 12))?), [whole(word.n()), otherwise])
        }
        _ if word.is(0x7fe0_f800, 0x1ac0_2000) => (
            if word.bit(10) { Operator::ShiftRight } else { Operator::ShiftLeft },
            [whole(word.n()), whole(word.m())],
        ),
        _ => match word.bitfield().filter(|_| word.bits(30, 29) == 2)? {
            (0, 0, length) => (Operator::And, [whole(word.n()), Input::Constant(ones(length))]),
            _ => return None,
        },
    };
    Some(Calculation { operator, to: Some(word.d()).filter(|&it| it != 31), inputs, bytes })
}

fn condition(code: u32) -> Option<Condition> {
    use Flag::{Below, BelowOrEqual, Equal, Less, LessOrEqual, Negative, Overflow};
    let flags = [
        (Equal, false),
        (Below, true),
        (Negative, false),
        (Overflow, false),
        (BelowOrEqual, true),
        (Less, true),
        (LessOrEqual, true),
    ];
    let &(flag, is_negated) = flags.get(code as usize / 2)?;
    Some(Condition { flag, is_negated: is_negated != (code % 2 == 1) })
}
