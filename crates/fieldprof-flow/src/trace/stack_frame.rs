//! The stack frame: where its variables are, and which slots other code may write.

use std::ops::Range;

use fieldprof_types::{Atom, Expression};

use super::state::State;
use super::value::{Symbol, Symbols, Value};
use crate::code::Code;
use fieldprof_isa::{Operation, Origin, Register, Registers, Sum};

/// How much of the frame a nameless object is taken to cover once its address is taken.
const NAMELESS_EXTENT: i64 = 24;
/// Where a prologue that starts by saving the frame pointer and the return address points it.
const SAVED_FRAME_POINTER: i32 = -16;

/// Filled in by a first pass over the code, during which every slot is tracked.
#[derive(Debug)]
pub(crate) struct StackFrame {
    registers: &'static Registers,
    is_settled: bool,
    /// Each value of the stack pointer, with how often it is used as a base.
    stack_pointers: Vec<(i32, u32)>,
    /// Its value after the prologue.
    pub stack_pointer: Option<i32>,
    frame_pointer: Option<i32>,
    taken_addresses: Vec<i32>,
    /// Sorted and disjoint.
    escaped: Vec<Range<i64>>,
}

impl StackFrame {
    pub fn new(registers: &'static Registers) -> Self {
        let (is_settled, stack_pointers, stack_pointer, frame_pointer, taken_addresses, escaped) =
            Default::default();
        Self { registers, is_settled, stack_pointers, stack_pointer, frame_pointer, taken_addresses, escaped }
    }

    pub fn is_surveying(&self) -> bool {
        !self.is_settled
    }

    pub fn has_escaped(&self, offset: i32) -> bool {
        let after = self.escaped.partition_point(|range| range.start <= offset.into());
        after > 0 && self.escaped[after - 1].end > offset.into()
    }

    pub fn survey_access(&mut self, operation: &Operation, state: &State, address: Value, symbols: &Symbols) {
        let Some(memory) = &operation.memory else { return };
        self.count_base(memory.address.base, state);
        if memory.address.index.is_some()
            || memory.address.origin == Origin::Unsampled
            || operation.traits.is_repeated
        {
            self.take_address(address, symbols);
        }
    }

    pub fn survey_address(
        &mut self,
        to: Register,
        sum: &Sum,
        state: &State,
        value: Value,
        symbols: &Symbols,
    ) {
        let &Registers { stack_pointer, frame_pointer, .. } = self.registers;
        if to == stack_pointer || ![Some(stack_pointer), Some(frame_pointer)].contains(&sum.base) {
            return;
        }
        let saved_there = value.from(Symbol::FRAME).and_then(|offset| state.slot(offset));
        if to == frame_pointer
            && (saved_there == Some(Symbol::on_entry(frame_pointer).into())
                || value.from(Symbol::FRAME) == Some(SAVED_FRAME_POINTER))
        {
            self.frame_pointer = Some(value.offset);
        } else {
            self.count_base(sum.base, state);
            self.take_address(value, symbols);
        }
    }

    fn count_base(&mut self, base: Option<Register>, state: &State) {
        let Some(offset) = base
            .filter(|&base| base == self.registers.stack_pointer)
            .and_then(|base| state.get(base).from(Symbol::FRAME))
        else {
            return;
        };
        match self.stack_pointers.iter_mut().take(64).find(|seen| seen.0 == offset) {
            Some(seen) => seen.1 += 1,
            None => self.stack_pointers.push((offset, 1)),
        }
    }

    fn take_address(&mut self, value: Value, symbols: &Symbols) {
        if symbols.terms(value.symbol).contains(&(Symbol::FRAME, 1)) {
            self.taken_addresses.push(value.offset);
        }
    }

    /// Ends the survey. Returns whether any slot has turned out not to be trackable.
    pub fn settle(&mut self, code: &Code<'_>) -> bool {
        self.is_settled = true;
        self.stack_pointer =
            self.stack_pointers.iter().max_by_key(|&&(offset, uses)| (uses, offset)).map(|seen| seen.0);
        if self.taken_addresses.is_empty() {
            return false;
        }
        self.taken_addresses.sort_unstable();
        self.taken_addresses.dedup();
        let mut objects = Vec::new();
        for variable in code.subject.debug.iter().flat_map(|function| &function.variables) {
            let whole =
                variable.locations.iter().filter(|location| location.in_memory && location.piece.is_none());
            for start in whole.filter_map(|location| self.offset_of(&location.expression)) {
                objects.push((
                    i64::from(start),
                    i64::from(start) + code.binary.types().get(variable.ty).size.min(1 << 31) as i64,
                ));
            }
        }
        objects.sort_unstable();
        objects.dedup();

        let mut is_named = vec![false; self.taken_addresses.len()];
        let first_from =
            |offset: i64| self.taken_addresses.partition_point(|&taken| i64::from(taken) < offset);
        let mut ranges = Vec::new();
        for &(start, end) in &objects {
            let inside = first_from(start)..first_from(end);
            ranges.extend((!inside.is_empty()).then_some(start..end));
            is_named[inside].fill(true);
        }
        for (&taken, _) in self.taken_addresses.iter().zip(is_named).filter(|(_, is_named)| !is_named) {
            let start = i64::from(taken);
            let next = objects.get(objects.partition_point(|object| object.0 <= start));
            ranges.push(start..next.map_or(i64::MAX, |object| object.0).min(start + NAMELESS_EXTENT));
        }
        ranges.sort_unstable_by_key(|range| range.start);
        for range in ranges {
            match self.escaped.last_mut() {
                Some(last) if last.end >= range.start => last.end = last.end.max(range.end),
                _ => self.escaped.push(range),
            }
        }
        true
    }

    /// The value that the debug info assumes a register to have after the prologue, if it is the
    /// stack pointer or a frame pointer.
    pub fn settled(&self, register: Register) -> Option<i32> {
        match register {
            _ if register == self.registers.stack_pointer => self.stack_pointer,
            _ if register == self.registers.frame_pointer => self.frame_pointer,
            _ => None,
        }
    }

    /// The place in the frame that an expression stands for throughout the function.
    pub fn offset_of(&self, expression: &Expression) -> Option<i32> {
        let base = match expression.terms[..] {
            [(Atom::Frame, 1)] => 0,
            [(Atom::Register(number), 1)] => self.settled(self.registers.with_dwarf_number(number)?)?,
            _ => return None,
        };
        base.checked_add(expression.constant.try_into().ok()?)
    }
}
