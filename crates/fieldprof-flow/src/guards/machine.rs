//! Runs instructions on registers of which only some are known.

use fieldprof_isa::{
    Calculation, Condition, Effect, Flag, Input, Operator, Origin, Register, RegisterSet, Sum,
};

use crate::answer::Operand;
use crate::code::Code;

/// So many low bytes of a value are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Number {
    pub bits: u64,
    pub bytes: u8,
}

impl Number {
    pub fn new(bits: u64, bytes: u8) -> Self {
        Self { bits: low(bits, bytes), bytes }
    }

    fn extended(self, bytes: u8, is_signed: bool) -> Option<u64> {
        let unused = 64u32.checked_sub(8 * u32::from(bytes)).filter(|_| (1..=self.bytes).contains(&bytes))?;
        Some(if is_signed { ((self.bits << unused) as i64 >> unused) as u64 } else { low(self.bits, bytes) })
    }
}

fn low(bits: u64, bytes: u8) -> u64 {
    bits & !u64::MAX.unbounded_shl(8 * u32::from(bytes))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Flags {
    is_zero: Option<bool>,
    has_carry: Option<bool>,
    is_negative: Option<bool>,
    has_overflow: Option<bool>,
}

impl Flags {
    fn hold(self, Condition { flag, is_negated }: Condition) -> Option<bool> {
        let is_less = || Some(self.is_negative? != self.has_overflow?);
        let holds = match flag {
            Flag::Equal => self.is_zero?,
            Flag::Below => self.has_carry?,
            Flag::BelowOrEqual => self.is_zero? || self.has_carry?,
            Flag::Less => is_less()?,
            Flag::LessOrEqual => self.is_zero? || is_less()?,
            Flag::Negative => self.is_negative?,
            Flag::Overflow => self.has_overflow?,
        };
        Some(holds != is_negated)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Machine {
    registers: [Number; 32],
    flags: Flags,
    /// The registers whose values may follow from the tag, and whether the flags may.
    from_tag: RegisterSet,
    are_flags_from_tag: bool,
}

impl Machine {
    pub fn get(&self, register: Register) -> Option<u64> {
        self.registers.get(usize::from(register))?.extended(8, false)
    }

    pub fn hold_tag(&mut self, register: Register, tag: Number) {
        self.set(register, tag);
        self.from_tag |= RegisterSet::of(&[register]);
    }

    pub fn knows_tag(&self) -> bool {
        self.from_tag.iter().any(|register| self.registers[usize::from(register)].bytes > 0)
            || self.are_flags_from_tag && self.flags != Flags::default()
    }

    fn set(&mut self, register: Register, number: Number) {
        self.registers.get_mut(usize::from(register)).into_iter().for_each(|held| *held = number);
    }

    /// Keeps what another agrees on. Returns whether anything was lost.
    pub fn join(&mut self, other: &Self) -> bool {
        let before = self.clone();
        let differing = self.registers.iter_mut().zip(other.registers).filter(|(own, other)| **own != *other);
        differing.for_each(|(own, _)| *own = Number::default());
        self.flags = if self.flags == other.flags { self.flags } else { Flags::default() };
        self.from_tag |= other.from_tag;
        self.are_flags_from_tag |= other.are_flags_from_tag;
        *self != before
    }

    fn sum(&self, sum: Sum) -> Option<u64> {
        // Image addresses stay link-time ones.
        Operand::from(sum).evaluate(0, |register| self.get(register))
    }

    /// What a table that the program cannot change holds at an instruction's operand.
    fn constant_read(&self, code: &Code<'_>, at: u32) -> Option<Number> {
        let memory = code.body.operations[at as usize].memory.filter(|it| it.width <= 8 && !it.is_store)?;
        let address = self.sum(memory.address).filter(|&it| code.binary.is_read_only(it))?;
        let read = |width| {
            code.binary
                .bytes_at(address)?
                .get(..width)
                .map(|it| it.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte)))
        };
        let bits =
            if memory.width == 8 { code.binary.pointer_at(address) } else { read(memory.width as usize) };
        Some(Number::new(bits?, memory.width as u8))
    }

    /// Runs an instruction, whose memory operand may be assumed to hold something. Returns whether it branches, if that is known.
    pub fn step(
        &mut self,
        code: &Code<'_>,
        at: u32,
        calculation: Option<Calculation>,
        assumed: Option<Number>,
    ) -> Option<bool> {
        let operation = &code.body.operations[at as usize];
        let memory = assumed.or_else(|| self.constant_read(code, at)).unwrap_or_default();
        let mut result;
        let mut flags = None;
        if let Some(Calculation { operator, to, inputs, bytes }) = calculation {
            let inputs = inputs.map(|input| Some(low(self.input(input, memory)?, bytes)));
            let bits;
            (bits, flags) = match (operator, inputs) {
                (Operator::Branch(condition), _) => return self.flags.hold(condition),
                (Operator::BranchOnBits { if_any }, [left, right]) => {
                    return Some((left? & right? != 0) == if_any);
                }
                (Operator::Select(condition), [yes, no]) => {
                    (self.flags.hold(condition).and_then(|it| if it { yes } else { no }), None)
                }
                (_, [Some(left), Some(right)]) => calculate(operator, left, right, bytes),
                _ => (None, None),
            };
            result = to
                .zip(bits)
                .map(|(to, bits)| (to, Number::new(low(bits, bytes), if bytes < 4 { bytes } else { 8 })));
            // A wider load of a tag still gives the tag's own bytes.
            if let (Operator::Or, None, Some([Input::Memory { .. }, Input::Constant(0)])) =
                (operator, result, calculation.map(|it| it.inputs))
            {
                result = to.map(|to| (to, memory));
            }
        } else {
            result = match *code.body.effects_of(at) {
                [Effect::Set(to, sum)] if matches!(sum.origin, Origin::Absolute | Origin::Image) => {
                    self.sum(sum).map(|bits| (to, Number::new(bits, 8)))
                }
                [Effect::Load(to, 0), ..]
                    if memory.bytes == 8 && operation.writes.iter().all(|it| it == to) =>
                {
                    Some((to, memory))
                }
                _ => None,
            };
        }
        let is_from_tag = assumed.is_some()
            || operation.reads & self.from_tag != RegisterSet::NONE
            || operation.traits.reads_flags && self.are_flags_from_tag;
        let is_call = operation.traits.is_call;
        let lost = operation.writes | if is_call { code.clobbers_at(at) } else { RegisterSet::NONE };
        lost.iter()
            .chain([code.registers.scratch()])
            .for_each(|register| self.set(register, Number::default()));
        self.from_tag = self.from_tag.without(lost);
        match result {
            Some((to, number)) if is_from_tag && usize::from(to) < self.registers.len() => {
                self.hold_tag(to, number)
            }
            Some((to, number)) => self.set(to, number),
            None => {}
        }
        if operation.traits.sets_flags || is_call {
            (self.flags, self.are_flags_from_tag) = (flags.unwrap_or_default(), is_from_tag);
        }
        None
    }

    /// The low bytes of what an instruction copies.
    pub fn moved(&self, calculation: Calculation, bytes: u8) -> Option<Number> {
        let (Operator::Or, [input, Input::Constant(0)]) = (calculation.operator, calculation.inputs) else {
            return None;
        };
        self.input(input, Number::default())
            .filter(|_| calculation.bytes >= bytes)
            .map(|bits| Number::new(bits, bytes))
    }

    fn input(&self, input: Input, memory: Number) -> Option<u64> {
        match input {
            Input::Constant(bits) => Some(bits),
            Input::Register { register, bytes, is_signed, shift } => self
                .registers
                .get(usize::from(register))?
                .extended(bytes, is_signed)?
                .checked_shl(shift.into()),
            Input::Memory { bytes, is_signed } => memory.extended(bytes, is_signed),
            Input::Sum(sum) => self.sum(sum),
        }
    }
}

fn calculate(operator: Operator, left: u64, right: u64, bytes: u8) -> (Option<u64>, Option<Flags>) {
    let width = 8 * u32::from(bytes.clamp(1, 8));
    let sign = |bits: u64| bits >> (width - 1) & 1 != 0;
    let count = right as u32 % width.max(32);
    let (bits, has_carry, has_overflow) = match operator {
        Operator::Add => {
            let sum = low(left.wrapping_add(right), bytes);
            (sum, sum < left, sign((sum ^ left) & (sum ^ right)))
        }
        Operator::Subtract => {
            let difference = low(left.wrapping_sub(right), bytes);
            (difference, left < right, sign((left ^ right) & (left ^ difference)))
        }
        Operator::And => (left & right, false, false),
        Operator::Or => (left | right, false, false),
        Operator::Xor => (left ^ right, false, false),
        Operator::ShiftLeft => return (Some(left << count), None),
        Operator::ShiftRight => return (Some(left >> count), None),
        Operator::TestBit => {
            return (None, Some(Flags { has_carry: Some(left >> count & 1 != 0), ..Flags::default() }));
        }
        _ => return (None, None),
    };
    let [is_zero, has_carry, is_negative, has_overflow] =
        [bits == 0, has_carry, sign(bits), has_overflow].map(Some);
    (Some(bits), Some(Flags { is_zero, has_carry, is_negative, has_overflow }))
}
