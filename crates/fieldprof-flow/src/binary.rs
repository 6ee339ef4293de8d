//! The analysis's view of a binary.

use std::ops::Range;
use std::sync::Arc;

use fieldprof_isa::{Architecture, CodeSource, RegisterSet};
use fieldprof_types::{Function, Global, Prototype, RuntimeType, TypeGraph, TypeId};

use crate::answer::Reason;
use crate::known::kernel::Kernel;

/// What the analysis asks of a binary. Addresses are link-time ones. `from` is an address in the
/// function that asks, whose own unit is the best place to look.
pub trait Binary: CodeSource + Sync {
    fn architecture(&self) -> &'static dyn Architecture;
    fn types(&self) -> &dyn TypeGraph;
    fn kernel(&self) -> Option<&Kernel>;

    fn section_around(&self, address: u64) -> Option<Range<u64>>;
    fn is_read_only(&self, address: u64) -> bool;
    /// What the dynamic linker puts in a slot of the GOT.
    fn slot_at(&self, address: u64) -> Option<Slot<'_>>;
    fn symbol_at(&self, address: u64) -> Option<(&str, Range<u64>)>;
    fn demangle(&self, symbol: &str) -> String;
    /// How far the canonical frame address lies above the stack pointer, by the unwind tables.
    fn frame_height(&self, address: u64) -> Option<i64>;
    /// Ranges of calls, each with the place where their exceptions land.
    fn landing_pads(&self, function: u64) -> Vec<(Range<u64>, u64)>;

    fn type_named(&self, name: &str, from: u64) -> Option<TypeId>;
    fn template_argument(&self, ty: TypeId, position: usize) -> Option<TypeId>;
    /// The structs whose flexible tail a type of pointer may point to, each with that tail's offset.
    fn headers_before(&self, pointer: TypeId) -> &[(TypeId, u64)];
    /// The structs that begin with another.
    fn extensions_of(&self, base: TypeId) -> &[TypeId];
    /// The names and values of a C enumeration.
    fn enumerators(&self, ty: TypeId) -> Vec<(Arc<str>, i64)>;
    /// The Go type whose descriptor lies at an address.
    fn runtime_type(&self, descriptor: u64) -> Option<RuntimeType>;
    fn global_at(&self, address: u64, from: u64) -> Option<Global>;
    /// The variable behind an imported symbol.
    fn global_named(&self, name: &str, from: u64) -> Option<Global>;
    /// The thread-local variable that covers an offset in this binary's block.
    fn thread_local_at(&self, offset: u64, from: u64) -> Option<Global>;
    /// Where an executable's thread-local block starts, from the thread pointer.
    fn thread_block_start(&self) -> i64;

    /// The prototype of the function with this entry, or else with this symbol.
    fn prototype(&self, entry: Option<u64>, name: Option<&str>, from: u64) -> Option<Arc<Prototype>>;
    fn function_at(&self, address: u64) -> Option<Function>;
    /// [`Sketch::read`], memoised.
    fn sketch(&self, entry: u64) -> Arc<Sketch>;
}

/// What a function's own instructions do that matters to its callers.
#[derive(Clone, Debug)]
pub struct Sketch {
    pub(crate) writes: RegisterSet,
    pub(crate) callees: Vec<u64>,
    pub(crate) may_return: bool,
    /// For a PLT entry, the slot that it jumps through.
    pub slot: Option<u64>,
    /// For a veneer, where it leads.
    pub veneer: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot<'a> {
    Address(u64),
    /// The address of a symbol from elsewhere.
    Import(&'a str),
    /// The distance from the thread pointer to this offset of the thread-local block.
    ThreadOffset(u64),
    /// What `__tls_get_addr` takes to find this offset of the thread-local block.
    TlsIndex(u64),
    /// A descriptor whose function returns what `ThreadOffset` holds.
    TlsDescriptor(u64),
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FunctionCode<'a> {
    /// Where calls enter it.
    pub entry: u64,
    /// Its code, cold parts included.
    pub ranges: &'a [Range<u64>],
    /// Its variables, if the debug info has them.
    pub debug: Option<&'a Function>,
    /// If given, the code runs as a function that the debug info does not describe, whose argument
    /// registers (DWARF numbers) point to these types.
    pub stand_in: Option<&'a [(u8, TypeId)]>,
    /// What to say of an access that gets no type, if the debug info is to blame.
    pub lack: Option<Reason>,
}

impl<'a> FunctionCode<'a> {
    pub fn new(entry: u64, ranges: &'a [Range<u64>], debug: Option<&'a Function>) -> Self {
        Self { entry, ranges, debug, stand_in: None, lack: None }
    }
}
