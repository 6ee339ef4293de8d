//! Finds the address of an access that has overwritten a register of its own operand.

use fieldprof_isa::{Effect, Origin, Register, RegisterSet};

use super::state::State;
use super::value::{Definition, Symbol, Symbols, Terms, Value};
use crate::answer::Operand;
use crate::code::Code;
use crate::provenance::Locator;

/// Whether the registers after an instruction no longer give its operand.
pub(super) fn is_lost(code: &Code<'_>, at: u32) -> bool {
    let operation = &code.body.operations[at as usize];
    let sum = operation.memory.map(|memory| memory.address).unwrap_or_default();
    let used = Operand::from(sum).registers();
    !operation.traits.is_repeated && operation.writes & used != RegisterSet::NONE
}

/// `after` is the state that the instruction leaves.
pub(super) fn find(
    code: &Code<'_>,
    symbols: &Symbols,
    at: u32,
    address: Value,
    after: &State,
) -> Option<Locator> {
    let holder = |symbol: Symbol| {
        let general = 0..code.registers.scratch();
        general.map(|it| (it, after.get(it))).find(|(_, value)| value.symbol == symbol && !value.is_dead())
    };
    let operand = |parts: &[(Symbol, i32)], origin| {
        let mut operand = Operand {
            displacement: code.place(address.offset, origin == Origin::Image) as i64,
            origin,
            ..Operand::default()
        };
        for &(symbol, factor) in parts {
            let (register, value) = holder(symbol)?;
            operand.displacement -= i64::from(value.offset) * i64::from(factor);
            match (operand.base, operand.index) {
                (None, _) if factor == 1 => operand.base = Some(register),
                (_, None) => (operand.index, operand.scale) = (Some(register), factor),
                _ => return None,
            }
        }
        Some(operand)
    };
    let mut terms = symbols.terms(address.symbol);
    let origin = if terms.contains(&(Symbol::IMAGE, 1)) { Origin::Image } else { Origin::Absolute };
    terms.retain(|term| term.0 != Symbol::IMAGE);
    if let Some(whole) = operand(&[(address.symbol, 1)], Origin::Absolute).or_else(|| operand(&terms, origin))
    {
        return Some(Locator::Address(whole));
    }
    let operation = &code.body.operations[at as usize];
    let sum = operation.memory?.address;
    let is_kept = |register: &Register| !operation.writes.contains(*register);
    let scaled = terms.iter().filter(|term| term.1 != 1).find_map(|term| operand(&[*term], Origin::Absolute));
    let own_index = sum.index.filter(is_kept).filter(|_| sum.scale > 1);
    let own_index = own_index.map(|_| Operand { base: None, ..Operand::from(sum) });
    match (own_index.or(scaled), code.body.effects_of(at)) {
        (Some(offset), _) => Some(Locator::Offset(offset)),
        (None, &[Effect::Load(to, _), ..]) if to < code.registers.scratch() => Some(Locator::Content(to)),
        (None, &[Effect::Integer(to), ..]) => {
            next_index(symbols, &terms, to, after.get(to)).map(Locator::Offset)
        }
        _ => None,
    }
}

/// In `i = next[i]`, the number that was read moves as the address does, one pass ahead.
fn next_index(symbols: &Symbols, terms: &Terms, register: Register, read: Value) -> Option<Operand> {
    let is_fed = |&&(symbol, _): &&(Symbol, i32)| match symbols.definition(symbol) {
        Definition::Merge { inputs, .. } => symbols.inputs(inputs).iter().any(|input| input.0 == read),
        _ => false,
    };
    terms.iter().find(is_fed).map(|&(_, scale)| Operand {
        index: Some(register),
        scale,
        ..Operand::default()
    })
}
