//! Addresses that lie in global, thread-local and per-cpu variables.

use std::cell::RefCell;
use std::sync::Arc;

use fieldprof_types::Global;
use hashbrown::HashMap;

use super::claim::{Candidate, Candidates, Claim, Strides};
use super::rule::Rule;
use crate::answer::Storage;
use crate::code::Code;
use crate::trace::{Definition, Symbol, Terms, Trace};

/// No program's variables lie below this address, and few members lie beyond it.
pub(crate) const LOWEST_ADDRESS: i64 = 0x10000;

/// The variables that one function has met.
pub(crate) struct Globals<'a> {
    code: &'a Code<'a>,
    trace: &'a Trace,
    list: RefCell<Vec<Global>>,
    by_address: RefCell<HashMap<(Storage, u64), Option<u32>>>,
}

impl<'a> Globals<'a> {
    pub fn new(code: &'a Code<'a>, trace: &'a Trace) -> Self {
        Self { code, trace, list: RefCell::default(), by_address: RefCell::default() }
    }

    pub fn name(&self, index: u32) -> Arc<str> {
        Arc::clone(&self.list.borrow()[index as usize].name)
    }

    /// Takes the constant of a sum as the address of a variable. `index` gives the constant and strides of the other terms.
    pub fn at(
        &self,
        terms: &Terms,
        offset: i64,
        is_typed: bool,
        index: impl Fn(&Terms) -> Option<(i64, Strides)>,
    ) -> Candidates {
        let binary = self.code.binary;
        let has = |symbol| terms.contains(&(symbol, 1));
        // An address beyond 32 bits is a symbol of its own.
        let distant =
            terms.iter().find_map(|&(symbol, factor)| match *self.trace.symbols.definition(symbol) {
                Definition::Large(address) if factor == 1 => {
                    binary.symbol_at(address as u64).map(|_| (symbol, address))
                }
                _ => None,
            });
        let start = if has(Symbol::IMAGE) { self.code.image_start as i64 } else { 0 };
        let offset = offset.wrapping_add(distant.map_or(start, |(_, address)| address));
        let (anchor, storage) = match () {
            () if has(Symbol::CPU) => (Symbol::CPU, Storage::Cpu),
            () if has(Symbol::THREAD) => (Symbol::THREAD, Storage::Thread),
            () if has(Symbol::IMAGE) => (Symbol::IMAGE, Storage::Global),
            () if offset.unsigned_abs() < LOWEST_ADDRESS as u64 || binary.is_position_independent() => {
                return Candidates::new();
            }
            () if binary.kernel().is_some() == (offset < 0) => (Symbol::ZERO, Storage::Global),
            () => return Candidates::new(),
        };
        let is_index = |term: &(Symbol, i32)| {
            term.0 != anchor && *term != (Symbol::IMAGE, 1) && distant.is_none_or(|it| it.0 != term.0)
        };
        let rest: Terms = terms.iter().copied().filter(is_index).collect();
        // With a per-cpu base, a small constant is as likely a member's offset from a dynamic per-cpu pointer.
        let may_be_pointer = |term: &(Symbol, i32)| {
            term.1 == 1 && !matches!(self.trace.symbols.definition(term.0), Definition::Integer { .. })
        };
        if anchor == Symbol::CPU
            && !has(Symbol::IMAGE)
            && rest.iter().any(may_be_pointer)
            && (is_typed || (0..LOWEST_ADDRESS).contains(&offset))
        {
            return Candidates::new();
        }
        let Some((start, strides)) = index(&rest) else { return Candidates::new() };
        let block = if storage == Storage::Thread { binary.thread_block_start() } else { 0 };
        let address = offset.wrapping_add(start).wrapping_sub(block);
        // An index may start from one element before or after its array.
        let stride = strides.iter().next().unwrap_or(0) as i64;
        let shifted = |shift: i64| {
            let variable = self.global_at(storage, address.wrapping_add(shift) as u64)?;
            Some(Candidate { claim: Claim { strides, ..variable.claim.plus(-shift) }, ..variable })
        };
        [0, stride, -stride].into_iter().take(if stride == 0 { 1 } else { 3 }).filter_map(shifted).collect()
    }

    fn global_at(&self, storage: Storage, address: u64) -> Option<Candidate> {
        let (binary, from) = (self.code.binary, self.code.subject.entry);
        let (mut list, mut by_address) = (self.list.borrow_mut(), self.by_address.borrow_mut());
        let index = (*by_address.entry((storage, address)).or_insert_with(|| {
            list.push(if storage == Storage::Thread {
                binary.thread_local_at(address, from)
            } else {
                binary.global_at(address, from)
            }?);
            Some(list.len() as u32 - 1)
        }))?;
        let global = &list[index as usize];
        let claim = Claim {
            storage,
            ..Claim::object(self.code.binary.types().resolve(global.ty))
                .plus(address.wrapping_sub(global.address) as i64)
        };
        Some(Candidate::defined(claim, Rule::Global(index)))
    }

    /// A pointer to the start of an imported variable.
    pub fn imported(&self, name: &str) -> Option<Candidate> {
        let global = self.code.binary.global_named(name, self.code.subject.entry)?;
        let claim =
            Claim { storage: Storage::Global, ..Claim::object(self.code.binary.types().resolve(global.ty)) };
        let list = &mut self.list.borrow_mut();
        let index = list.iter().position(|known| *known == global).unwrap_or_else(|| {
            list.push(global);
            list.len() - 1
        });
        Some(Candidate::defined(claim, Rule::Global(index as u32)))
    }
}
