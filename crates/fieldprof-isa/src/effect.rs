//! Instructions, reduced to the few effects that matter to pointers.

use std::ops::Range;

use crate::effort::Effort;
use crate::registers::{Register, RegisterSet};

/// Functions with more instructions are refused.
pub const MOST_INSTRUCTIONS: usize = 2_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// Zero: the sum is the run-time address.
    #[default]
    Absolute,
    /// The load bias: the sum is a link-time address.
    Image,
    Thread,
    /// The kernel's per-cpu base.
    Cpu,
    /// The kernel's current task.
    Task,
    /// A multiple of the scale that general registers do not tell, such as a number of vectors.
    Unsampled,
    /// Anything that general registers do not tell.
    Unknown,
}

/// How the low 32 bits of an index become 64, if only those count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extension {
    #[default]
    None,
    Unsigned,
    Signed,
}

/// `origin + base + index * scale + constant`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    pub base: Option<Register>,
    pub index: Option<Register>,
    pub scale: i32,
    pub constant: i64,
    pub origin: Origin,
    pub extension: Extension,
}

impl Sum {
    pub fn constant(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub fn register(base: Register) -> Self {
        Self { base: Some(base), ..Self::default() }
    }

    pub fn plus(self, constant: i64) -> Self {
        Self { constant: self.constant.wrapping_add(constant), ..self }
    }

    pub fn plus_multiple(self, index: Register, scale: i32) -> Self {
        Self { index: Some(index), scale, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Effect {
    Set(Register, Sum),
    /// Like `Set`, but cut to 32 bits, so that only a constant can be an address.
    SetNarrow(Register, Sum),
    /// Bitwise and.
    Mask(Register, i64),
    /// The product of the second and the third register.
    Multiply(Register, Register, Register),
    /// Replaces 16 bits of a register.
    Insert {
        to: Register,
        bits: u16,
        shift: u8,
    },
    /// The first register may take the second's value.
    Select(Register, Register),
    /// A number that is no pointer.
    Integer(Register),
    /// A value that may be a pointer.
    Unknown(Register),
    /// A value that no later instruction uses as a pointer.
    Discard(Register),
    /// Reads a pointer-sized value so many bytes into the memory operand.
    Load(Register, u8),
    /// Writes a pointer-sized value so many bytes into the memory operand.
    Store(Register, u8),
    /// Writes something else over the memory operand.
    Overwrite,
    /// Writes from the memory operand on, over at most so many bytes.
    OverwriteUpTo(u16),
    Push(Register),
    Pop(Register),
    /// Whatever a call leaves in a result register.
    Result(Register),
}

/// A memory operand that is really read or written.
#[derive(Clone, Copy, Debug)]
pub struct MemoryOperand {
    pub address: Sum,
    pub width: u32,
    /// Bytes of the first register, if the instruction moves several; else `width`.
    pub first_width: u32,
    /// What the instruction adds to the base register.
    pub step: i16,
    pub is_store: bool,
    /// Whether the instruction treats the bytes as a floating-point number.
    pub is_float: bool,
    /// The bits that matter, where a mask tells.
    pub bits: Option<u64>,
    /// The register with the second address of a string instruction.
    pub source: Option<Register>,
}

impl MemoryOperand {
    pub fn new(address: Sum, width: u32, is_store: bool) -> Self {
        Self {
            address,
            width,
            first_width: width,
            step: 0,
            is_store,
            is_float: false,
            bits: None,
            source: None,
        }
    }
}

/// Where a call or jump goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    Direct(u64),
    /// Those that go through memory load the scratch register first.
    Indirect(Register),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Next,
    Jump(Destination),
    Branch(u64),
    Call(Destination),
    Return,
    /// A trap, which a kernel may resume after.
    Trap,
    Undecodable,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    pub is_padding: bool,
    pub is_repeated: bool,
    /// A push or a pop, also as part of a return.
    pub uses_stack: bool,
    /// A comparison, whose only result is the flags.
    pub compares: bool,
    /// Retires together with a conditional branch that follows it.
    pub fuses_with_branch: bool,
    /// What it reads from memory serves only to decide a branch.
    pub is_only_tested: bool,
    /// It makes a new value, rather than copying one or adding an offset to it.
    pub computes: bool,
    pub sets_flags: bool,
    pub reads_flags: bool,
    /// It adds a constant to its one operand, or takes one from it.
    pub adds_constant: bool,
    pub is_branch: bool,
    pub is_call: bool,
    pub reads_before_storing: bool,
    pub is_undecodable: bool,
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub address: u64,
    pub length: u8,
    pub control: Control,
    pub memory: Option<MemoryOperand>,
    pub effects: Range<u32>,
    pub traits: Traits,
    /// The general registers written, a call's clobbers aside.
    pub writes: RegisterSet,
    pub reads: RegisterSet,
}

impl Operation {
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.length.into())
    }
}

/// A function's instructions, by address.
#[derive(Debug)]
pub struct Body {
    pub operations: Vec<Operation>,
    pub effects: Vec<Effect>,
    pub jump_tables: Vec<JumpTable>,
    /// What is left for analysing them.
    pub effort: Effort,
}

#[derive(Debug)]
pub struct JumpTable {
    /// Indexes of the jumps that share the table.
    pub jumps: Vec<u32>,
    pub targets: Vec<u64>,
}

impl Body {
    #[inline]
    pub fn effects_of(&self, at: u32) -> &[Effect] {
        let effects = &self.operations[at as usize].effects;
        &self.effects[effects.start as usize..effects.end as usize]
    }

    #[inline]
    pub fn index_of(&self, address: u64) -> Option<u32> {
        self.operations.binary_search_by_key(&address, |operation| operation.address).ok().map(|at| at as u32)
    }

    /// Lets a call leave results in other registers than the platform's.
    pub fn set_results(&mut self, call: u32, registers: &[Register]) {
        let others = self.effects_of(call).iter().filter(|effect| !matches!(effect, Effect::Result(_)));
        let effects = Vec::from_iter(others.copied().chain(registers.iter().copied().map(Effect::Result)));
        let start = self.effects.len() as u32;
        self.effects.extend(effects);
        self.operations[call as usize].effects = start..self.effects.len() as u32;
    }

    /// The instructions that start within a range of addresses.
    pub fn indexes_in(&self, range: &Range<u64>) -> Range<u32> {
        let first_from =
            |address| self.operations.partition_point(|operation| operation.address < address) as u32;
        first_from(range.start)..first_from(range.end)
    }
}
