//! From DWARF's stack machine to sums of multiples.

use std::ops::Range;

use fieldprof_image::Slice;
use gimli::{Operation, RawLocListEntry, Reader};
use smallvec::{SmallVec, smallvec};

use super::entry::{Entry, Value};
use super::unit::Unit;
use crate::{Atom, Expression, Location};

/// A piece that takes more operations is dropped, which also bounds its nesting.
const MAX_OPERATIONS: usize = 32;
/// Duplicating and loading could otherwise double an expression's size with each step.
const MAX_LOADS: usize = 4;

/// A part of a variable, apart from any range of code.
pub(super) struct Piece {
    pub bytes: Option<Range<u32>>,
    pub in_memory: bool,
    /// Whether the expression is an offset in the thread-local block.
    pub is_thread_local: bool,
    pub expression: Expression,
}

impl Piece {
    pub fn during(self, range: Option<Range<u64>>) -> Location {
        Location { range, piece: self.bytes, in_memory: self.in_memory, expression: self.expression }
    }

    /// The address or thread-local offset, if the piece always lies there.
    pub fn fixed_address(&self) -> Option<u64> {
        let is_fixed = self.is_thread_local || self.expression.terms[..] == [(Atom::Image, 1)];
        (self.in_memory && is_fixed).then_some(self.expression.constant as u64)
    }
}

fn constant(constant: i64) -> Expression {
    Expression { terms: SmallVec::new(), constant }
}

pub(super) fn atom(atom: Atom, constant: i64) -> Expression {
    Expression { terms: smallvec![(atom, 1)], constant }
}

fn scaled(mut expression: Expression, factor: i64) -> Expression {
    expression.constant = expression.constant.wrapping_mul(factor);
    expression.terms.retain(|(_, own)| {
        *own = own.wrapping_mul(factor);
        *own != 0
    });
    expression
}

fn sum(mut left: Expression, right: Expression) -> Expression {
    left.constant = left.constant.wrapping_add(right.constant);
    for (atom, factor) in right.terms {
        match left.terms.iter_mut().find(|(own, _)| *own == atom) {
            Some((_, own)) => *own = own.wrapping_add(factor),
            None => left.terms.push((atom, factor)),
        }
    }
    left.terms.retain(|(_, factor)| *factor != 0);
    left
}

fn as_constant(expression: &Expression) -> Option<i64> {
    expression.terms.is_empty().then_some(expression.constant)
}

#[derive(Default)]
struct Machine {
    stack: SmallVec<[Expression; 2]>,
    is_value: bool,
    is_thread_local: bool,
    has_failed: bool,
    operations: usize,
    loads: usize,
}

/// What the expressions of one function are relative to.
#[derive(Clone, Copy)]
pub(super) struct Evaluator<'d, 'a> {
    pub unit: &'d Unit<'a>,
    pub frame_base: Option<&'d Expression>,
}

impl<'a> Evaluator<'_, 'a> {
    /// Gives each piece that can be told as an [`Expression`].
    pub fn pieces(&self, mut code: Slice<'a>, mut give: impl FnMut(Piece)) {
        let mut machine = Machine::default();
        let mut next_bit: Option<u64> = None;
        while !code.is_empty() {
            match Operation::parse(&mut code, self.unit.raw.encoding()) {
                Ok(Operation::Piece { size_in_bits, bit_offset }) => {
                    let start = next_bit.unwrap_or(0);
                    let end = *next_bit.insert(start.saturating_add(size_in_bits));
                    let byte = |bit: u64| u32::try_from(bit / 8).ok().filter(|_| bit.is_multiple_of(8));
                    let finished = std::mem::take(&mut machine);
                    if let (Some(start), Some(end), None | Some(0)) = (byte(start), byte(end), bit_offset) {
                        finished.finish(Some(start..end)).map(&mut give);
                    }
                }
                Ok(_) if machine.has_failed => {}
                Ok(operation) => machine.has_failed = self.step(&mut machine, operation).is_none(),
                Err(_) => return,
            }
        }
        if next_bit.is_none() {
            machine.finish(None).map(give);
        }
    }

    fn step(&self, machine: &mut Machine, operation: Operation<Slice<'a>>) -> Option<()> {
        machine.operations += 1;
        if machine.operations > MAX_OPERATIONS {
            return None;
        }
        let stack = &mut machine.stack;
        let result = match operation {
            Operation::Register { register } => {
                machine.is_value = true;
                atom(Atom::Register(register.0), 0)
            }
            Operation::RegisterOffset { register, offset, base_type } if base_type.0 == 0 => {
                atom(Atom::Register(register.0), offset)
            }
            Operation::FrameOffset { offset } => sum(self.frame_base?.clone(), constant(offset)),
            Operation::CallFrameCFA => atom(Atom::Frame, 0),
            Operation::EntryValue { mut expression } => {
                match Operation::parse(&mut expression, self.unit.raw.encoding()).ok()? {
                    Operation::Register { register } if expression.is_empty() => {
                        atom(Atom::EntryValue(register.0), 0)
                    }
                    _ => return None,
                }
            }
            Operation::Address { address } => atom(Atom::Image, address as i64),
            Operation::AddressIndex { index } => {
                atom(Atom::Image, self.unit.gimli().address(index).ok()? as i64)
            }
            Operation::ConstantIndex { index } => constant(self.unit.gimli().address(index).ok()? as i64),
            Operation::UnsignedConstant { value } => constant(value as i64),
            Operation::SignedConstant { value } => constant(value),
            Operation::PlusConstant { value } => sum(stack.pop()?, constant(value as i64)),
            Operation::Plus | Operation::Minus => {
                let right = scaled(stack.pop()?, if operation == Operation::Plus { 1 } else { -1 });
                sum(stack.pop()?, right)
            }
            Operation::Mul => {
                let (right, left) = (stack.pop()?, stack.pop()?);
                match as_constant(&right) {
                    Some(factor) => scaled(left, factor),
                    None => scaled(right, as_constant(&left)?),
                }
            }
            Operation::Shl => {
                let bits = u32::try_from(as_constant(&stack.pop()?)?).ok()?;
                scaled(stack.pop()?, 1i64.checked_shl(bits)?)
            }
            Operation::Neg => scaled(stack.pop()?, -1),
            Operation::Not => sum(scaled(stack.pop()?, -1), constant(-1)),
            Operation::Deref { size, space: false, base_type }
                if size == self.unit.raw.encoding().address_size
                    && base_type.0 == 0
                    && machine.loads < MAX_LOADS =>
            {
                machine.loads += 1;
                atom(Atom::Load(Box::new(stack.pop()?)), 0)
            }
            Operation::Pick { index } => stack[stack.len().checked_sub(usize::from(index) + 1)?].clone(),
            Operation::Swap => stack.remove(stack.len().checked_sub(2)?),
            Operation::Rot => {
                let third = stack.len().checked_sub(3)?;
                stack[third..].rotate_right(1);
                return Some(());
            }
            Operation::Drop => return stack.pop().map(drop),
            Operation::TLS => {
                machine.is_thread_local = true;
                constant(stack.pop()?.constant)
            }
            Operation::StackValue => {
                machine.is_value = true;
                return Some(());
            }
            Operation::Nop | Operation::Uninitialized => return Some(()),
            _ => return None,
        };
        stack.push(result);
        Some(())
    }
}

impl Machine {
    fn finish(mut self, bytes: Option<Range<u32>>) -> Option<Piece> {
        let expression = self.stack.pop().filter(|_| !self.has_failed)?;
        Some(Piece { bytes, in_memory: !self.is_value, is_thread_local: self.is_thread_local, expression })
    }
}

impl<'a> Entry<'_, 'a> {
    /// Gives each expression of the entry's location with its range of code, empty ranges included.
    pub fn each_location(&self, mut give: impl FnMut(Option<Range<u64>>, Slice<'a>)) -> Option<()> {
        let unit = self.unit.gimli();
        let list = match self.value(gimli::DW_AT_location)? {
            Value::SecOffset(offset) => gimli::LocationListsOffset(offset),
            Value::DebugLocListsIndex(index) => unit.locations_offset(index).ok()?,
            value => return value.exprloc_value().map(|expression| give(None, expression.0)),
        };
        let address = |index| unit.address(index).ok();
        let mut base = self.unit.raw.low_pc;
        // gimli's own iterator drops empty ranges.
        let mut entries = unit.raw_locations(list).ok()?;
        while let Some(entry) = entries.next().ok()? {
            let (start, end, code) = match entry {
                RawLocListEntry::BaseAddress { addr } => {
                    base = addr;
                    continue;
                }
                RawLocListEntry::BaseAddressx { addr } => {
                    base = address(addr)?;
                    continue;
                }
                RawLocListEntry::DefaultLocation { .. } => continue,
                RawLocListEntry::AddressOrOffsetPair { begin, end, data }
                | RawLocListEntry::OffsetPair { begin, end, data } => {
                    (base.wrapping_add(begin), base.wrapping_add(end), data)
                }
                RawLocListEntry::StartEnd { begin, end, data } => (begin, end, data),
                RawLocListEntry::StartLength { begin, length, data } => {
                    (begin, begin.wrapping_add(length), data)
                }
                RawLocListEntry::StartxEndx { begin, end, data } => (address(begin)?, address(end)?, data),
                RawLocListEntry::StartxLength { begin, length, data } => {
                    (address(begin)?, address(begin)?.wrapping_add(length), data)
                }
            };
            if start <= end {
                give(Some(start..end), code.0);
            }
        }
        Some(())
    }

    /// What `DW_OP_fbreg` is relative to in this function.
    pub fn frame_base(&self) -> Option<Expression> {
        // A list, as in DWARF 2, follows the canonical frame address through the prologue.
        let Some(code) = self.value(gimli::DW_AT_frame_base)?.exprloc_value() else {
            return Some(atom(Atom::Frame, 0));
        };
        let mut base = None;
        Evaluator { unit: self.unit, frame_base: None }.pieces(code.0, |piece| base = Some(piece.expression));
        base
    }
}
