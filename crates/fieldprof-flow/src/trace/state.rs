//! What the registers and stack slots hold, and how the states of several paths join.

use smallvec::SmallVec;

use super::value::{Holder, Symbol, Symbols, Value};
use fieldprof_isa::{POINTER_SIZE, Register};

/// Further slots are not tracked, which keeps huge frames from costing quadratic time.
const MOST_SLOTS: usize = 512;
/// For all blocks together.
const MOST_KEPT_SLOTS: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct State {
    /// Without the vector lanes that the function never fills.
    pub registers: Box<[Value]>,
    /// By offset from the frame. A slot that is missing holds nothing known.
    slots: Vec<(i32, Value)>,
}

impl State {
    /// With so many registers, and no slots.
    pub fn new(registers: Register, value: impl FnMut(Register) -> Value) -> Self {
        Self { registers: (0..registers).map(value).collect(), slots: Vec::new() }
    }

    pub fn get(&self, register: Register) -> Value {
        self.registers.get(usize::from(register)).copied().unwrap_or(Value::DEAD)
    }

    pub fn set(&mut self, register: Register, value: Value) {
        if let Some(held) = self.registers.get_mut(usize::from(register)) {
            *held = value;
        }
    }

    pub fn slot(&self, offset: i32) -> Option<Value> {
        self.slots.binary_search_by_key(&offset, |slot| slot.0).ok().map(|at| self.slots[at].1)
    }

    pub fn at(&self, place: Holder) -> Value {
        match place {
            Holder::Register(register) => self.get(register),
            Holder::Slot(offset) => self.slot(offset).unwrap_or(Value::DEAD),
        }
    }

    pub fn places(&self) -> impl Iterator<Item = (Holder, Value)> {
        let registers =
            (0..).zip(&*self.registers).map(|(register, &value)| (Holder::Register(register), value));
        registers.chain(self.slots.iter().map(|&(offset, value)| (Holder::Slot(offset), value)))
    }

    /// The work of copying or joining it.
    pub fn size(&self) -> usize {
        self.registers.len() + self.slots.len()
    }

    /// Forgets the slots beyond a block's share of those that one function may keep.
    pub fn fit_among(&mut self, blocks: usize) {
        let share = MOST_KEPT_SLOTS / blocks;
        if self.slots.len() > share {
            self.slots = self.slots[..share].to_vec();
        }
    }

    /// Forgets the slots that overlap so many bytes, and puts `value` in their place.
    pub fn write_slot(&mut self, offset: i32, width: u32, value: Option<Value>) {
        let start =
            self.slots.partition_point(|slot| i64::from(slot.0) + i64::from(POINTER_SIZE) <= offset.into());
        let end = self
            .slots
            .partition_point(|slot| i64::from(slot.0) < i64::from(offset) + i64::from(width))
            .max(start);
        match value.filter(|value| !value.is_dead()) {
            Some(value) if end == start + 1 => self.slots[start] = (offset, value),
            Some(value) if self.slots.len() < MOST_SLOTS => {
                drop(self.slots.splice(start..end, [(offset, value)]))
            }
            _ => drop(self.slots.drain(start..end)),
        }
    }
}

/// The states that meet at the top of a block.
pub(crate) struct Join<'a> {
    pub block: u32,
    pub stack_pointer: Register,
    /// From blocks earlier in the order; at least one.
    pub forward: &'a [&'a State],
    /// From the ends of loops. They were computed from `previous`.
    pub backward: &'a [&'a State],
    pub previous: Option<&'a State>,
    /// Whether a place that has had a merge keeps it, which ensures an end to the iteration.
    pub keeps_merges: bool,
}

impl Join<'_> {
    /// A place keeps its value where the paths agree, and gets a merge symbol where they do not.
    pub fn result(&self, symbols: &mut Symbols) -> State {
        let mut state = self.forward[0].clone();
        if self.forward.len() == 1 && self.backward.is_empty() {
            return state;
        }
        for other in &self.forward[1..] {
            if !other.slots.iter().map(|slot| slot.0).eq(state.slots.iter().map(|slot| slot.0)) {
                for &(offset, value) in &other.slots {
                    if let Err(at) = state.slots.binary_search_by_key(&offset, |slot| slot.0) {
                        state.slots.insert(at, (offset, value));
                    }
                }
            }
        }
        state.slots.truncate(MOST_SLOTS);
        let mut merged = SmallVec::new();
        for (register, value) in (0..).zip(&mut state.registers) {
            let differs = |other: &&State| other.registers[usize::from(register)] != *value;
            if self.keeps_merges || self.forward[1..].iter().any(differs) || self.backward.iter().any(differs)
            {
                *value = self.place(Holder::Register(register), &mut merged, symbols);
            }
        }
        for (at, (offset, value)) in state.slots.iter_mut().enumerate() {
            let agree = |states: &[&State]| {
                states.iter().all(|other| other.slots.get(at) == Some(&(*offset, *value)))
            };
            if self.keeps_merges || !agree(&self.forward[1..]) || !agree(self.backward) {
                *value = self.place(Holder::Slot(*offset), &mut merged, symbols);
            }
        }
        state
    }

    fn place(
        &self,
        place: Holder,
        merged: &mut SmallVec<[(Holder, Symbol); 16]>,
        symbols: &mut Symbols,
    ) -> Value {
        let previous = self.previous.map(|state| state.at(place));
        if let Some(previous) =
            previous.filter(|&previous| self.keeps_merges && symbols.is_merge(previous, self.block, place))
        {
            return previous;
        }
        let mut forward = self.forward.iter().map(|state| state.at(place)).filter(|value| !value.is_dead());
        let first = forward.next().unwrap_or(Value::DEAD);
        // A loop that hands back what it was given has not changed it.
        let backward = self
            .backward
            .iter()
            .map(|state| state.at(place))
            .filter(|&value| !value.is_dead() && Some(value) != previous);
        // Paths that disagree on the stack pointer come from a call that never returns, or from `alloca`.
        let is_stack = place == Holder::Register(self.stack_pointer);
        let mut others = forward.chain(backward);
        if others.all(|value| value == first || (is_stack && value.symbol == first.symbol)) {
            return first;
        }
        // Copies of one value stay copies, and pointers a fixed distance apart stay so.
        let shared = merged
            .iter()
            .filter(|_| !self.keeps_merges)
            .take(32)
            .find_map(|&(other, symbol)| Some(Value { symbol, offset: self.distance(other, place)? }));
        shared.unwrap_or_else(|| {
            let symbol = symbols.merge(self.block, place);
            merged.push((place, symbol));
            symbol.into()
        })
    }

    /// How far one place's value lies beyond another's, if that is the same on every path.
    fn distance(&self, from: Holder, to: Holder) -> Option<i32> {
        let apart = |state: &State| {
            let (from, to) = (state.at(from), state.at(to));
            (from.symbol == to.symbol && !from.is_dead())
                .then(|| to.offset.wrapping_sub(from.offset))
                .filter(|&distance| distance == 0 || from.symbol != Symbol::ZERO)
        };
        let distance = apart(self.forward[0])?;
        self.forward[1..]
            .iter()
            .chain(self.backward)
            .all(|state| apart(state) == Some(distance))
            .then_some(distance)
    }
}

#[cfg(test)]
mod tests;
