//! Runs one instruction on a state.

use super::Move;
use super::stack_frame::StackFrame;
use super::state::State;
use super::value::{Definition, Symbol, Symbols, Value, gcd};
use crate::binary::Slot;
use crate::code::Code;
use fieldprof_isa::{
    Control, Destination, Effect, Helper, Operation, Origin, POINTER_SIZE, Register, RegisterSet, Sum,
};

/// A realigned stack is at an unknown distance from the frame, so it gets an area of its own.
const REALIGNED_AREA: i32 = -(1 << 28);
const MOST_FRESH: usize = 16;

pub(crate) struct Stepper<'a> {
    pub code: &'a Code<'a>,
    pub symbols: Symbols,
    pub frame: StackFrame,
    /// The pointers that this block has put in slots which other code may write, before any could.
    pub fresh: smallvec::SmallVec<[(i32, Value); 4]>,
}

impl Stepper<'_> {
    /// `effect` is the one that computes the sum, with its instruction, unless the sum is an operand.
    fn evaluate(&mut self, state: &State, sum: &Sum, effect: Option<(u32, u32)>) -> Option<Value> {
        if let (Some(base), None, Origin::Absolute, Ok(constant)) =
            (sum.base, sum.index, sum.origin, i32::try_from(sum.constant))
        {
            return Some(state.get(base).plus(constant));
        }
        let mut constant = sum.constant;
        let origin = match sum.origin {
            Origin::Absolute => None,
            Origin::Image => {
                constant = constant.wrapping_sub(self.code.image_start as i64);
                Some((Symbol::IMAGE, 1))
            }
            Origin::Thread => Some((Symbol::THREAD, 1)),
            Origin::Cpu => Some((Symbol::CPU, 1)),
            Origin::Task => Some((Symbol::TASK, 1)),
            Origin::Unsampled if sum.scale != 1 => Some((Symbol::UNSAMPLED, sum.scale.into())),
            Origin::Unsampled | Origin::Unknown => return None,
        };
        let base = sum.base.map(|base| (state.get(base), 1));
        let index = sum.index.map(|index| (state.get(index), sum.scale.into()));
        let origin = origin.map(|(symbol, factor)| (symbol.into(), factor));
        let parts: smallvec::SmallVec<[_; 3]> = origin.into_iter().chain(base).chain(index).collect();
        self.symbols.combine_or_fold(&parts, constant, |symbols| {
            Some(
                effect.map_or(Symbol::UNSAMPLED, |(id, at)| {
                    symbols.define(id, Definition::Integer { at }).symbol
                }),
            )
        })
    }

    /// Applies an instruction and returns the address of its memory operand. `moved` is told each
    /// pointer-sized store and each such load into a general register, and whether it is a store.
    pub fn step(&mut self, at: u32, state: &mut State, mut moved: impl FnMut(Move, bool)) -> Value {
        let operation = &self.code.body.operations[at as usize];
        let address = operation
            .memory
            .and_then(|memory| self.evaluate(state, &memory.address, None))
            .unwrap_or(Value::DEAD);
        if self.frame.is_surveying() {
            self.frame.survey_access(operation, state, address, &self.symbols);
        }
        if !self.fresh.is_empty() && (operation.traits.is_call || self.code.graph.starts_block(at)) {
            self.fresh.clear();
        }
        let (mut call, stack_pointer) = (None, self.code.registers.stack_pointer);
        for id in operation.effects.clone() {
            let (register, value) = match self.code.body.effects[id as usize] {
                Effect::Set(to, sum) => {
                    let value = self
                        .evaluate(state, &sum, Some((id, at)))
                        .unwrap_or_else(|| self.symbols.define(id, Definition::Unknown { at }));
                    if self.frame.is_surveying() {
                        self.frame.survey_address(to, &sum, state, value, &self.symbols);
                    }
                    (to, value)
                }
                Effect::SetNarrow(to, sum) => (to, self.narrow(id, at, state, &sum)),
                Effect::Mask(to, mask) => (to, self.mask(id, at, to, state.get(to), mask)),
                Effect::Multiply(to, left, right) => {
                    (to, self.product(id, at, state.get(left), state.get(right)))
                }
                Effect::Insert { to, bits, shift } => (to, self.insert(id, at, state.get(to), bits, shift)),
                Effect::Select(to, other) if state.get(to) == state.get(other) => continue,
                Effect::Select(to, other) => (
                    to,
                    self.symbols
                        .define(id, Definition::Select { at, values: [state.get(to), state.get(other)] }),
                ),
                Effect::Integer(to) => (to, self.symbols.define(id, Definition::Integer { at })),
                Effect::Unknown(to) => (to, self.symbols.define(id, Definition::Unknown { at })),
                Effect::Discard(to) => (to, Value::DEAD),
                Effect::Load(to, offset) => {
                    let address = address.plus(offset.into());
                    let value = self.load(id, at, state, address);
                    if to < self.code.registers.scratch() {
                        moved(Move { at, address, value }, false);
                    }
                    (to, value)
                }
                Effect::Store(from, offset) => {
                    moved(Move { at, address: address.plus(offset.into()), value: state.get(from) }, true);
                    self.store(state, address.plus(offset.into()), POINTER_SIZE, Some(state.get(from)));
                    continue;
                }
                Effect::Overwrite => {
                    self.store(state, address, operation.memory.map_or(0, |memory| memory.width), None);
                    continue;
                }
                Effect::OverwriteUpTo(most) => {
                    self.store(state, address, most.into(), None);
                    continue;
                }
                Effect::Push(from) => {
                    let top = state.get(stack_pointer).plus(-8);
                    self.store(state, top, POINTER_SIZE, Some(state.get(from)));
                    (stack_pointer, top)
                }
                Effect::Pop(to) => {
                    let top = state.get(stack_pointer);
                    let value = top.from(Symbol::FRAME).and_then(|offset| state.slot(offset));
                    self.store(state, top, POINTER_SIZE, None);
                    state.set(stack_pointer, top.plus(8));
                    (to, value.unwrap_or_else(|| self.symbols.define(id, Definition::Unknown { at })))
                }
                Effect::Result(to) => {
                    let call = *call.get_or_insert_with(|| self.call(at, operation, state, address));
                    match call.known_result {
                        Some((register, value)) if to == register => (to, value),
                        _ if !call.results.contains(to) => continue,
                        _ => (to, self.symbols.define(id, Definition::Result { at, register: to })),
                    }
                }
            };
            state.set(register, value);
        }
        address
    }

    /// A 32-bit result is a constant, or else a number that keeps only its being a multiple.
    fn narrow(&mut self, id: u32, at: u32, state: &State, sum: &Sum) -> Value {
        // Widening a number that was just read leaves it the same number.
        if let (Some(value), None, 0) = (sum.base.map(|base| state.get(base)), sum.index, sum.constant)
            && value.offset == 0
            && matches!(self.symbols.definition(value.symbol), Definition::Integer { .. })
        {
            return value;
        }
        let parts = [(sum.base, 1), (sum.index, sum.scale)]
            .into_iter()
            .filter_map(|(register, factor)| Some((state.get(register?), factor)));
        let (mut constant, mut multiple) = (sum.constant as i32, 0);
        for (value, factor) in parts {
            constant = constant.wrapping_add(value.offset.wrapping_mul(factor));
            let factors = self
                .symbols
                .terms(value.symbol)
                .into_iter()
                .map(|term| (i64::from(term.1) * i64::from(factor)).unsigned_abs());
            multiple = factors.fold(multiple, gcd);
        }
        if multiple == 0 && sum.origin == Origin::Absolute {
            return Value { symbol: Symbol::ZERO, offset: constant };
        }
        let multiple = match (sum.base, sum.index) {
            (Some(base), Some(index)) if base == index => {
                gcd(multiple * (i64::from(sum.scale) + 1).unsigned_abs(), constant.unsigned_abs().into())
            }
            _ => gcd(multiple, constant.unsigned_abs().into()),
        };
        self.multiple(id, at, multiple)
    }

    fn multiple(&mut self, id: u32, at: u32, factor: u64) -> Value {
        let integer = self.symbols.define(id, Definition::Integer { at });
        self.symbols.combine(&[(integer, factor.max(1) as i64)], 0).unwrap_or(integer)
    }

    fn product(&mut self, id: u32, at: u32, left: Value, right: Value) -> Value {
        let by_constant = |(value, factor): (Value, Value)| Some((value, factor.from(Symbol::ZERO)?.into()));
        let part = [(left, right), (right, left)].into_iter().find_map(by_constant);
        part.and_then(|part| self.symbols.combine(&[part], 0)).unwrap_or_else(|| self.multiple(id, at, 1))
    }

    fn insert(&mut self, id: u32, at: u32, value: Value, bits: u16, shift: u8) -> Value {
        let changed =
            self.symbols.constant(value).map(|old| old & !(0xffff << shift) | i64::from(bits) << shift);
        changed.and_then(|new| self.symbols.combine(&[], new)).unwrap_or_else(|| self.multiple(id, at, 1))
    }

    fn mask(&mut self, id: u32, at: u32, to: Register, value: Value, mask: i64) -> Value {
        match i32::try_from(mask) {
            Ok(..0) if to == self.code.registers.stack_pointer && value.symbol == Symbol::FRAME => {
                Value { symbol: Symbol::FRAME, offset: REALIGNED_AREA }
            }
            Ok(mask @ ..0) => self.symbols.define(id, Definition::Masked { at, value, mask }),
            _ => self.multiple(id, at, 1 << mask.trailing_zeros().min(30)),
        }
    }

    fn tracked_slot(&self, address: Value) -> Option<i32> {
        address.from(Symbol::FRAME).filter(|&offset| !self.frame.has_escaped(offset))
    }

    fn store(&mut self, state: &mut State, address: Value, width: u32, value: Option<Value>) {
        match (self.tracked_slot(address), address.from(Symbol::FRAME)) {
            (Some(offset), _) => state.write_slot(offset, width, value),
            (None, Some(offset)) => {
                self.fresh.retain(|slot| slot.0.abs_diff(offset) >= width.max(POINTER_SIZE) && width > 0);
                let value = value.filter(|value| !value.is_dead() && self.fresh.len() < MOST_FRESH);
                self.fresh.extend(value.map(|value| (offset, value)));
            }
            (None, None) => self.fresh.clear(),
        }
    }

    fn load(&mut self, id: u32, at: u32, state: &mut State, address: Value) -> Value {
        let slot = self.tracked_slot(address);
        let fresh = self.fresh.iter().find(|slot| address.from(Symbol::FRAME) == Some(slot.0)).map(|it| it.1);
        let known = slot.map_or_else(|| fresh.or_else(|| self.known_content(address)), |at| state.slot(at));
        if let Some(value) = known {
            return value;
        }
        let value = self.symbols.define(id, Definition::Load { at, address });
        if let Some(offset) = slot {
            state.write_slot(offset, POINTER_SIZE, Some(value));
        }
        value
    }

    /// What a load yields where the linker or the run-time has put an address.
    fn known_content(&mut self, address: Value) -> Option<Value> {
        let binary = self.code.binary;
        if address == Symbol::THREAD.into() && binary.architecture().platform().thread_points_to_itself {
            return Some(address);
        }
        if let Some(kernel) = binary.kernel() {
            let is_in_image = self.symbols.terms(address.symbol).contains(&(Symbol::IMAGE, 1));
            if kernel
                .holds_cpu_base(self.code.place(address.offset, is_in_image), address.symbol == Symbol::CPU)
            {
                return Some(Symbol::CPU.into());
            }
        }
        let place = self.code.address_of(address)?;
        match binary.slot_at(place)? {
            Slot::Address(target) => {
                Some(address.plus(i32::try_from(target.wrapping_sub(place) as i64).ok()?))
            }
            Slot::ThreadOffset(offset) => self.thread_local(Symbol::ZERO, offset),
            _ => None,
        }
    }

    fn thread_local(&self, symbol: Symbol, offset: u64) -> Option<Value> {
        let offset = self.code.binary.thread_block_start().wrapping_add_unsigned(offset);
        Some(Value { symbol, offset: offset.try_into().ok()? })
    }

    /// Clobbers what a call does not keep.
    fn call(&self, at: u32, operation: &Operation, state: &mut State, slot: Value) -> Outcome {
        let binary = self.code.binary;
        let slot_content = |value: Value| binary.slot_at(self.code.address_of(value)?);
        // Where an earlier instruction has read the target from.
        let slot = match operation.control {
            Control::Call(Destination::Indirect(target))
                if operation.memory.is_none()
                    && let Definition::Load { address, .. } =
                        self.symbols.definition(state.get(target).symbol) =>
            {
                *address
            }
            _ => slot,
        };
        let convention = self.code.convention_at(at);
        let (first_argument, first_result) = (state.get(convention.arguments[0]), convention.results[0]);
        let (mut clobbers, mut results, mut known_result) = (convention.clobbered, RegisterSet::ALL, None);
        if let Some(callee) = self.code.callees.get(&at) {
            clobbers = callee.clobbers;
            results = callee.passing.as_ref().map_or(results, |passing| passing.filled_results);
            if let Some(bytes @ 1..) = callee.passing.as_ref().map(|passing| passing.written_stack)
                && let Some(top) = state.get(self.code.registers.stack_pointer).from(Symbol::FRAME)
            {
                // Where a call leaves its return address in a register, the first word is kept for that.
                let start = top.saturating_add(if self.code.registers.link.is_some() { 8 } else { 0 });
                state.write_slot(start, bytes.try_into().unwrap_or(u32::MAX), None);
            }
            if callee.routine.is_some_and(|routine| routine.returns_first_argument) {
                known_result = Some(first_argument);
            } else if let (Some(Helper::TlsAddress), Some(Slot::TlsIndex(offset))) =
                (callee.helper, slot_content(first_argument))
            {
                known_result = self.thread_local(Symbol::THREAD, offset);
            }
        } else if let Some(Slot::TlsDescriptor(offset)) = slot_content(slot) {
            (clobbers, known_result) =
                (RegisterSet::of(&[first_result]), self.thread_local(Symbol::ZERO, offset));
        } else if binary
            .kernel()
            .zip(self.code.address_of(slot).filter(|_| operation.memory.is_some()))
            .is_some_and(|(kernel, slot)| kernel.is_paravirt_call(slot))
        {
            clobbers = RegisterSet::of(&[first_result]);
        }
        clobbers.iter().for_each(|register| state.set(register, Value::DEAD));
        if clobbers == convention.clobbered {
            let lanes = self.code.registers.first_lane()..state.registers.len() as Register;
            lanes
                .filter(|lane| !convention.kept_lanes.contains(lane))
                .for_each(|lane| state.set(lane, Value::DEAD));
        }
        Outcome { results: results & clobbers, known_result: known_result.map(|value| (first_result, value)) }
    }
}

#[derive(Clone, Copy)]
struct Outcome {
    /// The registers that hold something new.
    results: RegisterSet,
    known_result: Option<(Register, Value)>,
}
