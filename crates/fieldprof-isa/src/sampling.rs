//! What a sample holds of a processor's state, and how its stack is unwound.

use std::ops::Deref;

use framehop::{ExplicitModuleSectionInfo, Module};

use crate::registers::Register;

/// How perf numbers the registers, and what a sampled address may be near.
#[derive(Debug)]
pub struct Sampling {
    /// The registers to sample, with a bit for each of perf's numbers.
    pub mask: u64,
    /// perf's number for each general register.
    pub numbers: &'static [u32],
    /// perf's number for the instruction pointer.
    pub instruction_pointer: u32,
    /// Where an instruction that copies memory reads, and where it writes.
    pub copy_operands: Option<[Register; 2]>,
    pub longest_instruction: u64,
    pub longest_push: u64,
    /// Bytes of the branch marker and tracing hook with which a function may start.
    pub longest_preamble: u64,
}

impl Sampling {
    #[inline]
    pub fn number(&self, register: Register) -> Option<u32> {
        self.numbers.get(usize::from(register)).copied()
    }
}

/// The registers that lead from one frame to the next.
#[derive(Clone, Copy, Debug)]
pub struct StackPointers {
    pub stack: u64,
    pub frame: u64,
}

/// Gives the word at an address, if the sample has that part of the stack.
pub type ReadStack<'a> = &'a dyn Fn(u64) -> Option<u64>;

/// Unwinds by one section of call-frame information.
pub trait Unwinder: Send + Sync {
    /// Moves from the instruction at a link-time address to its caller, and gives the return address.
    fn leave(&mut self, address: u64, pointers: &mut StackPointers, read: ReadStack) -> Option<u64>;
}

/// The contents of a section, wherever they are kept.
pub struct SectionBytes(pub Box<dyn Deref<Target = [u8]> + Send + Sync>);

impl Default for SectionBytes {
    fn default() -> Self {
        Self(Box::new(Vec::new()))
    }
}

impl Deref for SectionBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// A binary's call-frame information, and the addresses that it counts from.
pub type UnwindSections = ExplicitModuleSectionInfo<SectionBytes>;

/// A binary at its link-time addresses.
pub(crate) fn module(sections: UnwindSections) -> Module<SectionBytes> {
    Module::new(String::new(), 0..u64::MAX, 0, sections)
}
