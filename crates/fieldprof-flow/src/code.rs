//! A function, decoded and linked.

use fieldprof_isa::{Abi, Body, Convention, Effort, RegisterSet, Registers};
use fieldprof_types::Scope;

use crate::answer::Reason;
use crate::binary::{Binary, FunctionCode};
use crate::callee::{Callee, Callees, resolve_calls, widen_results};
use crate::graph::Graph;
use crate::trace::{Symbol, Value};

pub(crate) struct Code<'a> {
    pub binary: &'a dyn Binary,
    pub subject: FunctionCode<'a>,
    pub registers: &'static Registers,
    /// The function as its callers see it.
    pub own: Callee<'a>,
    pub body: Body,
    pub callees: Callees<'a>,
    pub graph: Graph,
    pub effort: Effort,
    /// The link-time address that [`Symbol::IMAGE`] stands for. It lies near the code, since offsets have 32 bits.
    pub image_start: u64,
}

impl<'a> Code<'a> {
    pub fn new(binary: &'a dyn Binary, subject: FunctionCode<'a>) -> Result<Self, Reason> {
        let mut body = binary.architecture().decode(binary, subject.ranges).ok_or(Reason::TooLarge)?;
        let (effort, entry) = (body.effort.clone(), subject.entry);
        let callees = resolve_calls(binary, &mut body, subject.entry);
        let name = binary.symbol_at(entry).filter(|symbol| symbol.1.start == entry).map(|symbol| symbol.0);
        let own = Callee::describe(binary, Some(entry), name, entry);
        if own.convention.abi == Abi::Go {
            widen_results(&mut body, &callees, own.convention);
        }
        let graph = Graph::new(binary, &subject, &body, &callees, &effort).ok_or(Reason::Undecodable)?;
        let is_far = binary.is_position_independent() && i32::try_from(entry as i64).is_err();
        let code = Self {
            image_start: if is_far { entry & !0xfff_ffff } else { 0 },
            registers: binary.architecture().registers(),
            own,
            binary,
            subject,
            body,
            callees,
            graph,
            effort,
        };
        code.check().map(|()| code)
    }

    /// The link-time address that a value may be.
    pub fn address_of(&self, value: Value) -> Option<u64> {
        matches!(value.symbol, Symbol::ZERO | Symbol::IMAGE)
            .then(|| self.place(value.offset, value.symbol == Symbol::IMAGE))
    }

    /// What the constant of a sum is, as a link-time address.
    pub fn place(&self, offset: i32, counts_from_image: bool) -> u64 {
        (if counts_from_image { self.image_start } else { 0 }).wrapping_add_signed(offset.into())
    }

    /// Fails if a stage may have stopped early, which leaves its results wrong.
    pub fn check(&self) -> Result<(), Reason> {
        if self.effort.is_spent() { Err(Reason::TooLarge) } else { Ok(()) }
    }

    /// That of the function which an instruction calls; if that is not known, this function's own.
    pub fn convention_at(&self, at: u32) -> &'static Convention {
        self.callees.get(&at).map_or(self.own.convention, |callee| callee.convention)
    }

    /// The registers that the function which an instruction calls may change.
    pub fn clobbers_at(&self, at: u32) -> RegisterSet {
        self.callees.get(&at).map_or(self.own.convention.clobbered, |callee| callee.clobbers)
    }

    pub fn holds(&self, scope: &Scope, address: u64) -> bool {
        self.effort.spend(1 + scope.ranges.len()) && scope.ranges.iter().any(|range| range.contains(&address))
    }
}
