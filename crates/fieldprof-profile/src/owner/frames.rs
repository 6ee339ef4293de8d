//! The functions through which a pointer is followed: a sample's callers, and those that return it.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use fieldprof_flow::provenance::{Callee, Cell, Handover, Provenance};
use fieldprof_isa::Register;
use fieldprof_program::Program;

/// A return address on a sample's stack.
pub(crate) type Return<'a> = (&'a Program, u64);

/// A function that is running, or that has returned to one.
pub(crate) struct Activation<'a> {
    pub program: &'a Program,
    pub entry: u64,
    pub provenance: Arc<Provenance>,
    /// The calls that led to it, innermost first; `None` if it has returned.
    stack: Option<&'a [Return<'a>]>,
    /// The calling function, and the position of the call among its calls.
    caller: OnceCell<Option<(Rc<Activation<'a>>, usize)>>,
}

impl<'a> Activation<'a> {
    pub fn running(program: &'a Program, entry: u64, stack: &'a [Return<'a>]) -> Option<Rc<Self>> {
        let in_binary = stack.iter().take_while(|frame| std::ptr::eq(frame.0, program));
        let readings = program.readings(entry, &Vec::from_iter(in_binary.map(|frame| frame.1)));
        let provenance = program.provenance(entry, &readings)?;
        Some(Rc::new(Self { program, entry, provenance, stack: Some(stack), caller: OnceCell::new() }))
    }

    /// The function that one of its calls goes to, if that is in the same binary.
    pub fn callee(self: &Rc<Self>, call: usize) -> Option<Rc<Self>> {
        let (program, Handover { callee, return_address, .. }) = (self.program, &self.provenance.calls[call]);
        let Callee::Entry(entry) = *callee else { return None };
        let provenance = program.provenance(entry, &program.readings(entry, return_address.as_slice()))?;
        Some(Rc::new(Self {
            program,
            entry,
            provenance,
            stack: None,
            caller: Some((self.clone(), call)).into(),
        }))
    }

    pub fn has_returned(&self) -> bool {
        self.stack.is_none()
    }

    /// The function that has called it, and what that has passed in a register.
    pub fn argument(&self, register: Register) -> Option<(&Rc<Self>, &Cell)> {
        let (caller, call) = self.caller.get_or_init(|| self.find_caller()).as_ref()?;
        let passed = caller.provenance.calls[*call].arguments.iter().find(|passed| passed.0 == register)?;
        Some((caller, &passed.1))
    }

    /// Whether it is known to have been called through a pointer.
    pub fn is_callback(&self) -> bool {
        let caller = self.caller.get().and_then(Option::as_ref);
        caller.is_some_and(|(caller, call)| caller.provenance.calls[*call].callee == Callee::Indirect)
    }

    fn find_caller(&self) -> Option<(Rc<Self>, usize)> {
        let Some((&(program, return_address), outer)) = self.stack?.split_first() else {
            // A large frame hides its caller from the sampled stack bytes.
            let caller = Self::running(self.program, self.program.only_caller(self.entry)?, &[])?;
            let mut calls = caller.provenance.calls.iter();
            let call = calls.position(|call| call.callee == Callee::Entry(self.entry))?;
            return Some((caller, call));
        };
        let caller = Self::running(program, program.entry_of(return_address.wrapping_sub(1)), outer)?;
        let calls = &caller.provenance.calls;
        let call = calls.iter().position(|call| call.return_address == Some(return_address))?;
        let is_own = std::ptr::eq(program, self.program);
        let reaches_us = |call: &Handover| match call.callee {
            Callee::Entry(entry) => is_own && entry == self.entry,
            Callee::Import => !is_own,
            Callee::Indirect => true,
        };
        let (Callee::Entry(between), false) = (calls[call].callee, reaches_us(&calls[call])) else {
            return Some((caller, call));
        };
        // The function that was called has left by a tail call.
        let between = Self::running(program, between, self.stack?)?;
        let calls = between.provenance.calls.iter().enumerate();
        let mut jumps = calls.filter(|(_, call)| call.return_address.is_none() && reaches_us(call));
        let jump = jumps.next().filter(|_| jumps.next().is_none())?.0;
        Some((between, jump))
    }
}
