//! From instructions to effects: what all the groups of encodings share.

use std::ops::Range;

use super::abi::{SCRATCH, STACK_POINTER, low_lane};
use super::word::{Word, words};
use crate::architecture::CodeSource;
use crate::effect::{Body, Control, Destination, Effect, MOST_INSTRUCTIONS, Operation, Sum, Traits};
use crate::effort::Effort;
use crate::registers::{Register, RegisterSet};

/// The number that stands for zero in data, and for the stack pointer in an address.
pub(super) const ZERO: u8 = 31;

/// `None` if there are too many instructions.
pub(super) fn lower(binary: &dyn CodeSource, ranges: &[Range<u64>]) -> Option<(Body, Vec<Word>)> {
    let mut ranges = ranges.to_vec();
    ranges.sort_by_key(|range| range.start);
    let bytes = ranges.iter().map(|range| range.end.saturating_sub(range.start)).fold(0, u64::saturating_add);
    let expected = bytes.min(1 << 18) as usize / 4;
    let (mut operations, mut all) = (Vec::<Operation>::with_capacity(expected), Vec::with_capacity(expected));
    let mut effects = Vec::with_capacity(expected * 3 / 2);
    for range in &ranges {
        let start = range.start.max(operations.last().map_or(0, Operation::end));
        for (address, word) in words(binary.bytes_in(start..range.end), start) {
            let word = displaced(binary, word, address, range).unwrap_or(word);
            operations.push(Lowering::run(word, address, &mut effects));
            all.push(word);
            if all.len() > MOST_INSTRUCTIONS {
                return None;
            }
        }
    }
    let effort = Effort::for_instructions(operations.len());
    Some((Body { operations, effects, jump_tables: Vec::new(), effort }, all))
}

/// To avoid an erratum, a linker moves one instruction out of its function, and jumps there and back.
fn displaced(binary: &dyn CodeSource, jump: Word, address: u64, own: &Range<u64>) -> Option<Word> {
    let veneer = jump.jump_target(address).filter(|target| !own.contains(target))?;
    let mut there = words(binary.bytes_at(veneer)?, veneer);
    let ((_, moved), (from, back)) = there.next().zip(there.next())?;
    let is_movable = moved.is(0x3b00_0000, 0x3900_0000) || moved.is(0x1f00_0000, 0x1b00_0000);
    (is_movable && back.jump_target(from)? == address.wrapping_add(4)).then_some(moved)
}

/// One instruction while it is being described.
pub(super) struct Lowering<'a> {
    pub word: Word,
    pub operation: Operation,
    effects: &'a mut Vec<Effect>,
}

impl Lowering<'_> {
    /// Adds an instruction's effects to those before it.
    pub fn run(word: Word, address: u64, effects: &mut Vec<Effect>) -> Operation {
        let operation = Operation {
            address,
            length: 4,
            control: Control::Next,
            memory: None,
            effects: effects.len() as u32..0,
            traits: Traits::default(),
            writes: RegisterSet::NONE,
            reads: RegisterSet::NONE,
        };
        let mut lowering = Lowering { word, operation, effects };
        let understood = match word.bits(28, 25) {
            0b0000 => lowering.reserved_or_matrix(),
            0b0010 => lowering.scalable(),
            0b1000 | 0b1001 => lowering.with_constant(),
            0b1010 | 0b1011 => lowering.branch_or_system(),
            0b0100 | 0b0110 | 0b1100 | 0b1110 => lowering.load_or_store(),
            0b0101 | 0b1101 => lowering.with_registers(),
            0b0111 | 0b1111 => lowering.vector(),
            _ => None,
        };
        if understood.is_none() {
            lowering.forget_everything();
        }
        let Lowering { mut operation, effects, .. } = lowering;
        operation.effects.end = effects.len() as u32;
        operation.traits.is_branch = matches!(operation.control, Control::Branch(_));
        operation.traits.is_call = matches!(operation.control, Control::Call(_));
        operation
    }

    /// For an instruction whose effects are not wanted.
    pub fn alone(word: Word, address: u64) -> Operation {
        Lowering::run(word, address, &mut Vec::new())
    }

    fn forget_everything(&mut self) {
        self.effects.truncate(self.operation.effects.start as usize);
        self.effects.extend((0..STACK_POINTER).map(Effect::Unknown));
        (self.operation.control, self.operation.memory) = (Control::Undecodable, None);
        self.operation.writes = RegisterSet::ALL.without(RegisterSet::of(&[STACK_POINTER]));
        self.operation.traits = Traits { is_undecodable: true, ..Traits::default() };
    }

    pub fn push(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    /// Notes that a register is read, where 31 is the stack pointer.
    pub fn base(&mut self, number: u8) -> Register {
        self.operation.reads |= RegisterSet::of(&[number]);
        number
    }

    /// Notes that a register is read; `None` for zero.
    pub fn source(&mut self, number: u8) -> Option<Register> {
        (number != ZERO).then(|| self.base(number))
    }

    pub fn value(&mut self, number: u8) -> Sum {
        Sum { base: self.source(number), ..Sum::default() }
    }

    /// A register that holds what an operand does, even if that is zero.
    pub fn held(&mut self, number: u8) -> Register {
        self.source(number).unwrap_or_else(|| {
            self.push(Effect::Set(SCRATCH, Sum::default()));
            SCRATCH
        })
    }

    /// Notes that a register is written, where 31 is the stack pointer.
    pub fn pointer_target(&mut self, number: u8) -> Register {
        self.operation.writes |= RegisterSet::of(&[number]);
        number
    }

    /// Notes that a register is written. What is written to zero goes to the scratch register.
    pub fn target(&mut self, number: u8) -> Register {
        if number == ZERO { SCRATCH } else { self.pointer_target(number) }
    }

    /// As wide as the instruction's top bit says.
    pub fn set(&mut self, to: Register, sum: Sum) {
        self.push(if self.word.is_wide() { Effect::Set(to, sum) } else { Effect::SetNarrow(to, sum) });
    }

    pub fn copy(&mut self, to: Register, from: Register) {
        self.push(Effect::Set(to, Sum::register(from)));
    }

    pub fn integer(&mut self, number: u8) {
        let to = self.target(number);
        self.push(Effect::Integer(to));
    }

    pub fn unknown(&mut self, number: u8) {
        let to = self.target(number);
        self.push(Effect::Unknown(to));
    }

    pub fn discard(&mut self, vector: u8) {
        let lane = low_lane(vector % 32);
        self.effects.extend([Effect::Discard(lane), Effect::Discard(lane + 1)]);
    }

    pub fn call(&mut self, destination: Destination) {
        self.pointer_target(super::abi::LINK);
        self.operation.control = Control::Call(destination);
        self.effects.extend([Effect::Result(0), Effect::Result(1)]);
    }
}
