//! Which symbolic values the debug info's variables have.

use std::ops::Range;

use fieldprof_types::{Atom, Expression, Function, Kind, Location, TypeGraph, TypeId, Variable, pointee_at};
use smallvec::SmallVec;

use super::state::State;
use super::stepper::Stepper;
use super::value::{Symbol, Value};
use crate::code::Code;
use crate::known::suffixes::is_coroutine_frame;
use fieldprof_isa::{POINTER_SIZE, RegisterSet, Registers};

/// During some instructions, a value points to the start of an object.
#[derive(Clone, Debug)]
pub(crate) struct Sighting {
    pub value: Value,
    /// The object's type, resolved.
    pub ty: TypeId,
    pub operations: Range<u32>,
    /// Indexes the function's variables.
    pub variable: u32,
    /// Whether the variable is the object, rather than a pointer to it.
    pub is_object: bool,
}

/// One location of one variable, to be evaluated as the code runs.
struct Watch<'a> {
    expression: &'a Expression,
    /// Whether the value wanted is in the slot that the expression addresses.
    reads_slot: bool,
    /// The registers on which the value depends; all if it depends on anything else that changes.
    registers: RegisterSet,
    end: u32,
    /// With the value seen last, and the instruction since which it has been so.
    sighting: Sighting,
}

/// Follows the instructions in address order.
pub(crate) struct Watcher<'a> {
    /// The next to start is last.
    waiting: Vec<Watch<'a>>,
    active: Vec<Watch<'a>>,
    /// Locations with an empty range, by instruction; the next is last.
    instants: Vec<Watch<'a>>,
    pub sightings: Vec<Sighting>,
}

impl<'a> Watcher<'a> {
    pub fn new(stepper: &Stepper<'a>, types: &dyn TypeGraph) -> Self {
        let mut watcher =
            Self { waiting: Vec::new(), active: Vec::new(), instants: Vec::new(), sightings: Vec::new() };
        if let Some(function) = stepper.code.subject.debug {
            for (index, variable) in (0..).zip(&function.variables) {
                variable
                    .locations
                    .iter()
                    .for_each(|location| watcher.add(stepper, types, function, index, variable, location));
            }
        }
        for list in [&mut watcher.waiting, &mut watcher.instants] {
            list.sort_by_key(|watch| std::cmp::Reverse(watch.sighting.operations.start));
        }
        watcher
    }

    fn add(
        &mut self,
        stepper: &Stepper<'a>,
        types: &dyn TypeGraph,
        function: &Function,
        index: u32,
        variable: &Variable,
        location: &'a Location,
    ) {
        let Code { body, effort, .. } = stepper.code;
        let ty = types.resolve(variable.ty);
        let piece = location
            .piece
            .as_ref()
            .filter(|piece| u64::from(piece.end) - u64::from(piece.start) != types.get(ty).size);
        let is_word = piece.map_or(types.get(ty).size, |piece| piece.len() as u64) == POINTER_SIZE.into();
        let pointee =
            is_word.then(|| pointee_at(types, ty, piece.map_or(0, |piece| piece.start.into()))).flatten();
        let slot = stepper.frame.offset_of(&location.expression).filter(|_| location.in_memory);
        let is_pointer = matches!(types.get(ty).kind, Kind::Pointer(_) | Kind::Reference(_));
        // A struct that fits a register, and whose address is never taken, has only been spilled to the frame.
        let is_home = |offset| {
            stepper.frame.has_escaped(offset)
                || location.range.is_none()
                || types.get(ty).size > POINTER_SIZE.into()
        };
        let is_object = location.in_memory
            && piece.is_none()
            && (slot.is_some_and(is_home) || is_pointer || is_coroutine_frame(types, ty));

        let scope = function.scopes.get(variable.scope as usize).map_or(&[][..], |scope| &scope.ranges);
        let ranges = location.range.as_ref().map_or(scope, std::slice::from_ref);
        for range in ranges.iter().take_while(|_| effort.keep::<Watch>(1)) {
            let operations = body.indexes_in(range);
            let is_instant = operations.is_empty();
            if is_instant && body.index_of(range.start).is_none() {
                continue;
            }
            let operations = operations.start..operations.end.max(operations.start + 1);
            let sighting = |value, ty, is_object| Sighting {
                value,
                ty,
                operations: operations.clone(),
                variable: index,
                is_object,
            };
            let list = if is_instant { &mut self.instants } else { &mut self.waiting };
            let mut watch = |ty, reads_slot, is_object| {
                let registers = if reads_slot {
                    RegisterSet::ALL
                } else {
                    dependencies(&location.expression, stepper.code.registers)
                };
                list.push(Watch {
                    expression: &location.expression,
                    reads_slot,
                    registers,
                    end: operations.end,
                    sighting: sighting(Value::DEAD, ty, is_object),
                });
            };
            match slot {
                Some(offset) if is_object => {
                    self.sightings.push(sighting(Value { symbol: Symbol::FRAME, offset }, ty, true))
                }
                None if is_object => watch(ty, false, true),
                _ => {}
            }
            // A variable that lives in its slot throughout may not have been set yet; its loads and stores type it.
            let is_spill = slot.is_some_and(|offset| !stepper.frame.has_escaped(offset))
                && (location.range.is_some() || piece.is_some());
            if let Some(pointee) = pointee.filter(|_| !location.in_memory || is_spill) {
                watch(pointee, location.in_memory, false);
            }
        }
    }

    /// Looks at the state before an instruction. `changed` has the registers that may differ from the last time.
    pub fn before(&mut self, stepper: &mut Stepper<'_>, at: u32, state: &State, changed: RegisterSet) {
        let (settled, known) = (self.active.len(), self.sightings.len());
        if !stepper.code.effort.spend(settled) {
            return;
        }
        while let Some(watch) = self.waiting.pop_if(|watch| watch.sighting.operations.start <= at) {
            self.active.push(watch);
        }
        let mut any_has_ended = false;
        for (position, watch) in self.active.iter_mut().enumerate() {
            let has_ended = watch.end <= at;
            if !has_ended && watch.registers & changed == RegisterSet::NONE && position < settled {
                continue;
            }
            any_has_ended |= has_ended;
            let value = if has_ended { Value::DEAD } else { watch.value(stepper, state) };
            if value != watch.sighting.value {
                if !watch.sighting.value.is_dead() {
                    self.sightings.push(Sighting {
                        operations: watch.sighting.operations.start..at.min(watch.end),
                        ..watch.sighting
                    });
                }
                (watch.sighting.value, watch.sighting.operations.start) = (value, at);
            }
        }
        if any_has_ended {
            self.active.retain(|watch| watch.end > at);
        }
        stepper.code.effort.keep::<Sighting>(self.sightings.len() - known);
    }

    /// Evaluates the empty ranges at an instruction, or drops them if there is no state to trust.
    pub fn instants(&mut self, stepper: &mut Stepper<'_>, at: u32, state: Option<&State>) {
        while let Some(watch) = self.instants.pop_if(|watch| watch.sighting.operations.start <= at) {
            let value = state
                .filter(|_| watch.sighting.operations.start == at)
                .map_or(Value::DEAD, |state| watch.value(stepper, state));
            self.sightings.extend((!value.is_dead()).then_some(Sighting { value, ..watch.sighting }));
        }
    }

    pub fn finish(mut self) -> Vec<Sighting> {
        let open = self.active.into_iter().filter(|watch| !watch.sighting.value.is_dead());
        self.sightings.extend(open.map(|watch| Sighting {
            operations: watch.sighting.operations.start..watch.end,
            ..watch.sighting
        }));
        self.sightings
    }
}

impl Watch<'_> {
    fn value(&self, stepper: &mut Stepper<'_>, state: &State) -> Value {
        let value = evaluate(stepper, state, self.expression);
        if self.reads_slot {
            value.and_then(|address| state.slot(address.from(Symbol::FRAME)?))
        } else {
            value
        }
        .unwrap_or(Value::DEAD)
    }
}

fn dependencies(expression: &Expression, registers: &Registers) -> RegisterSet {
    let of_atom = |atom: &Atom| match *atom {
        Atom::Register(number) if number < registers.scratch().into() => RegisterSet::of(&[number as u8]),
        Atom::Register(_) | Atom::Load(_) => RegisterSet::ALL,
        _ => RegisterSet::NONE,
    };
    expression.terms.iter().fold(RegisterSet::NONE, |all, (atom, _)| all | of_atom(atom))
}

fn evaluate(stepper: &mut Stepper<'_>, state: &State, expression: &Expression) -> Option<Value> {
    // Most variables are simply in a register.
    if let ([(Atom::Register(number), 1)], 0) = (&expression.terms[..], expression.constant) {
        let value = state.get(stepper.code.registers.with_dwarf_number(*number)?);
        if value.symbol != Symbol::FRAME {
            return Some(value).filter(|value| !value.is_dead());
        }
    }
    let (mut parts, mut constant) = (SmallVec::<[(Value, i64); 4]>::new(), expression.constant);
    for (atom, factor) in &expression.terms {
        let value = match atom {
            Atom::Register(number) => {
                let register = stepper.code.registers.with_dwarf_number(*number)?;
                let settled =
                    stepper.frame.settled(register).filter(|_| state.get(register).symbol == Symbol::FRAME);
                settled.map_or(state.get(register), |offset| Value { symbol: Symbol::FRAME, offset })
            }
            Atom::EntryValue(number) => {
                Symbol::on_entry(stepper.code.registers.with_dwarf_number(*number)?).into()
            }
            Atom::Frame => Symbol::FRAME.into(),
            Atom::Image if stepper.code.binary.is_position_independent() => {
                constant = constant.wrapping_sub((stepper.code.image_start as i64).wrapping_mul(*factor));
                Symbol::IMAGE.into()
            }
            Atom::Image => continue,
            Atom::Load(address) => state.slot(evaluate(stepper, state, address)?.from(Symbol::FRAME)?)?,
        };
        parts.push((Some(value).filter(|value| !value.is_dead())?, *factor));
    }
    stepper.symbols.combine(&parts, constant)
}
