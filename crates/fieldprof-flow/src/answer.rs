//! What the analysis of one function yields.

use std::ops::Range;
use std::sync::Arc;

use fieldprof_isa::{Extension, Origin, RegisterSet, Sum, Traits};
use fieldprof_types::{MemberPath, TypeId};

/// Every memory access of one function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Analysis {
    /// Where calls enter the function.
    pub entry: u64,
    /// By address.
    pub instructions: Vec<Instruction>,
    /// By address.
    pub blocks: Vec<Block>,
    /// By address, at most one for an instruction. Pushes, pops and returns are among them.
    pub accesses: Vec<Access>,
    /// The calls to `memcpy`, `strlen`, lock functions and their like, by address. Each is given as
    /// the access that the routine makes for its caller.
    pub routine_calls: Vec<RoutineCall>,
    /// The routine that the function ends by jumping to, if all its tail calls agree. The routine
    /// then returns to the function's caller.
    pub tail_routine: Option<RoutineCall>,
}

impl Analysis {
    pub fn access_at(&self, address: u64) -> Option<&Access> {
        self.accesses
            .binary_search_by_key(&address, |access| access.address)
            .ok()
            .map(|at| &self.accesses[at])
    }

    /// The load of the function pointer by the call that returns to an address.
    pub fn call_returning_to(&self, return_address: u64) -> Option<&Access> {
        let call = self.instructions
            [..self.instructions.partition_point(|call| call.address < return_address)]
            .last()?;
        self.access_at(call.address)
            .filter(|_| call.traits.is_call && call.address + u64::from(call.length) == return_address)
    }

    pub fn routine_returning_to(&self, return_address: u64) -> Option<&RoutineCall> {
        let found = self.routine_calls.binary_search_by_key(&return_address, |call| call.return_address);
        found.ok().map(|at| &self.routine_calls[at])
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    /// Its link-time address.
    pub address: u64,
    pub length: u8,
    pub(crate) traits: Traits,
    /// For a call, also what the callee changes.
    pub(crate) writes: RegisterSet,
    pub(crate) reads: RegisterSet,
}

/// A run of instructions that is entered only at its top.
#[derive(Clone, Debug)]
pub struct Block {
    /// Its addresses. An empty block stands for a table that several indirect jumps share.
    pub range: Range<u64>,
    /// The blocks that lead here, as indexes.
    pub predecessors: Vec<u32>,
    /// The first block of the innermost loop that holds this one.
    pub loop_header: Option<u32>,
    /// For a loop's first block, the first block of the loop around that loop.
    pub outer_loop: Option<u32>,
}

/// What one instruction does to memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Access {
    /// The instruction's link-time address.
    pub address: u64,
    /// Index of its block.
    pub block: u32,
    /// Whether it writes. A read-modify-write does, and so does a copy.
    pub is_store: bool,
    /// Whether the instruction repeats itself over a run of memory.
    pub is_repeated: bool,
    /// Bytes; 0 if not known.
    pub width: u32,
    /// How the instruction forms the address.
    pub operand: Operand,
    /// What the instruction then adds to the base register.
    pub step: i16,
    /// The link-time address that it touches, if that is always the same.
    pub fixed_address: Option<u64>,
    /// Equal for accesses a fixed distance apart, other than those to the frame and to globals.
    pub(crate) pointer: Option<u32>,
    /// What it touches; for a copy, the destination.
    pub target: Result<Target, Reason>,
    /// Whether it reads a second object, whose type may be unknown.
    pub has_source: bool,
    /// What a copy or comparison of two objects reads, if that is known.
    pub source: Option<Box<Target>>,
}

impl Access {
    /// How the address follows from the registers that the instruction leaves, if it has only stepped its base.
    pub fn operand_afterwards(&self) -> Operand {
        Operand { displacement: self.operand.displacement.wrapping_sub(self.step.into()), ..self.operand }
    }
}

/// The parts of a memory operand. Registers go by their DWARF numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operand {
    pub base: Option<u8>,
    pub index: Option<u8>,
    pub extension: Extension,
    pub scale: i32,
    pub displacement: i64,
    /// What the sum counts from.
    pub origin: Origin,
}

impl Operand {
    /// What it comes to at run time, if registers and the binary's load bias tell.
    #[inline]
    pub fn evaluate(self, load_bias: u64, register: impl Fn(u8) -> Option<u64>) -> Option<u64> {
        let origin = match self.origin {
            Origin::Absolute => 0,
            Origin::Image => load_bias,
            _ => return None,
        };
        let base = self.base.map_or(Some(0), &register)?;
        Some(
            origin
                .wrapping_add(base)
                .wrapping_add(self.scaled_index(register)?)
                .wrapping_add_signed(self.displacement),
        )
    }

    #[inline]
    pub fn scaled_index(self, register: impl Fn(u8) -> Option<u64>) -> Option<u64> {
        let index = self.index.map_or(Some(0), register)?;
        let index = match self.extension {
            Extension::None => index,
            Extension::Unsigned => (index as u32).into(),
            Extension::Signed => index as i32 as u64,
        };
        Some(index.wrapping_mul(self.scale as u64))
    }

    pub(crate) fn registers(self) -> RegisterSet {
        self.base.into_iter().chain(self.index).collect()
    }
}

impl From<Sum> for Operand {
    fn from(Sum { base, index, scale, constant, origin, extension }: Sum) -> Self {
        Self { base, index, scale, displacement: constant, origin, extension }
    }
}

/// The object and member that an access touches.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Target {
    /// The outermost type known, resolved; for an array, its element. It may be no aggregate.
    pub ty: TypeId,
    /// The first member touched. Its text is empty if `ty` has no members.
    pub member: MemberPath,
    /// The other members that a wide access covers.
    pub also: Vec<MemberPath>,
    /// Whether a variable index into a member array was counted as 0.
    pub is_indexed: bool,
    /// Where the object lives.
    pub storage: Storage,
    /// The variable that is the object or points to it.
    pub variable: Option<Arc<str>>,
    /// Equal for the accesses of this function that go through the same object.
    pub object: u64,
    pub evidence: Evidence,
}

/// Where an object lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Storage {
    /// Anywhere: it was reached through a pointer.
    Pointer,
    Stack,
    Global,
    Thread,
    Cpu,
}

/// Kinds of evidence, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Evidence {
    /// The debug info places a variable there.
    Variable,
    /// Earlier instructions carried the type there.
    Forward,
    /// A later use of the value shows its type.
    Backward,
}

/// A call to a routine that works on memory which its caller names.
#[derive(Clone, Debug)]
pub struct RoutineCall {
    pub name: &'static str,
    pub return_address: u64,
    /// What the routine touches. Its address is the call's.
    pub access: Access,
    /// Each pointer that it is passed: the register, and the access through that alone.
    pub sides: Vec<(u8, Access)>,
}

/// The pointers that a function takes and passes on.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// The registers that it uses as pointers to aggregates, whatever its prototype says.
    pub parameters: Vec<(u8, TypeId)>,
    /// By address.
    pub calls: Vec<Outgoing>,
}

/// A call or tail call, as its caller sees it.
#[derive(Clone, Debug)]
pub struct Outgoing {
    /// Where it returns to; `None` for a tail call.
    pub return_address: Option<u64>,
    /// The entry that it goes to, if that is fixed and in this binary.
    pub callee: Option<u64>,
    /// The registers (DWARF numbers) that hold pointers, each with the types that start there, outermost first.
    pub arguments: Vec<(u8, Vec<TypeId>)>,
    /// Whether any argument is made from the caller's own parameters.
    pub follows_from_parameters: bool,
}

/// Why an address has no type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Reason {
    NoMemoryAccess,
    /// A spill slot, saved register, return address or stack argument.
    Stack,
    StackCanary,
    /// A literal, jump table, vtable or GOT slot that the compiler made.
    CompilerData,
    /// A variable that a Go closure has captured.
    Closure,
    /// The work of Go's garbage collector.
    Collector,
    /// A static address at which the debug info has no variable.
    UnknownGlobal,
    /// No type reaches the register that holds the address.
    UntrackedRegister,
    /// The address comes from a `void *` that nothing gives a type.
    VoidPointer,
    /// The pointer's target is only declared in the debug info.
    IncompleteType,
    /// The access does not fit the type that the pointer has.
    OutsideType,
    /// The evidence names different types.
    ConflictingTypes,
    /// Several functions with different types share the code, and nothing tells which one ran.
    SharedCode,
    /// A number of bytes that is known only at run time is added to the pointer.
    RunTimeOffset,
    /// Different accesses lead to the sampled instruction.
    AmbiguousPredecessor,
    /// The sample is on a function's first instruction, and its caller is not known.
    UnknownCaller,
    NoDebugInfo,
    /// The code was written in assembly, which has no types.
    Assembly,
    /// The debug info has lines but no types.
    LineTablesOnly,
    /// The function's debug info cannot be read.
    BadDebugInfo,
    NoFunction,
    /// The bytes are no instruction that the decoder knows.
    Undecodable,
    /// The function is beyond the stated limits.
    TooLarge,
    /// The code is for a processor that is not decoded.
    UnsupportedArchitecture,
}

/// What a function does with the pointer that one of its calls gives it.
#[derive(Clone, Debug)]
pub struct Use {
    pub roles: Vec<Role>,
    /// If the function returns it, the bytes that it adds first.
    pub returned: Option<i32>,
    pub reach: Reach,
}

/// Where a function reads and writes through a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Nowhere,
    /// Only at constant offsets, of which this is the largest.
    Fixed(i32),
    /// It indexes the pointer, or steps it.
    Anywhere,
}

/// The pointer is used as that of an object.
#[derive(Clone, Copy, Debug)]
pub struct Role {
    pub ty: TypeId,
    /// How far beyond the pointer the object starts.
    pub start: i64,
    /// Whether a variable or a function's result has the type, and not just a place that the pointer goes to.
    pub is_named: bool,
}
