//! Exact arithmetic, for the few instructions that lead from a tag to a branch.

use crate::effect::Sum;
use crate::registers::Register;

#[derive(Clone, Copy, Debug)]
pub struct Calculation {
    pub operator: Operator,
    /// A result of 4 bytes clears the rest of the register, and a shorter one leaves it.
    pub to: Option<Register>,
    pub inputs: [Input; 2],
    pub bytes: u8,
}

#[derive(Clone, Copy, Debug)]
pub enum Operator {
    Add,
    Subtract,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    /// Sets [`Flag::Below`] to the bit of the first input that the second numbers.
    TestBit,
    /// The first input if the condition holds, and else the second.
    Select(Condition),
    Branch(Condition),
    /// Branches by whether the inputs have a bit in common.
    BranchOnBits {
        if_any: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Input {
    Constant(u64),
    /// So many low bytes, extended and then shifted left.
    Register {
        register: Register,
        bytes: u8,
        is_signed: bool,
        shift: u8,
    },
    /// What the memory operand holds.
    Memory {
        bytes: u8,
        is_signed: bool,
    },
    Sum(Sum),
}

#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub flag: Flag,
    pub is_negated: bool,
}

/// What a subtraction says of its inputs.
#[derive(Clone, Copy, Debug)]
pub enum Flag {
    Equal,
    Below,
    BelowOrEqual,
    Less,
    LessOrEqual,
    Negative,
    Overflow,
}
