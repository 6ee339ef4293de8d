//! The trait that each architecture implements.

use std::ops::Range;

use crate::calculation::Calculation;
use crate::effect::{Body, Control};
use crate::linking::RelocationKind;
use crate::registers::{Abi, Convention, Register, RegisterSet, Registers};
use crate::sampling::Sampling;

/// One instruction set, with the conventions that Linux and its compilers have on it.
///
/// Where a method takes `code` and `address`, the bytes start at that address.
pub trait Architecture: Sync {
    fn registers(&self) -> &'static Registers;
    fn convention(&self, abi: Abi) -> &'static Convention;
    fn platform(&self) -> &'static Platform;
    /// What a function that compilers call for their own purposes does, by its symbol.
    fn helper(&self, symbol: &str) -> Option<Helper>;
    fn relocation_kind(&self, number: object::elf::RelocationType) -> Option<RelocationKind>;
    /// Where an executable's thread-local block starts, from the thread pointer. `size` is aligned.
    fn thread_block_start(&self, size: u64, alignment: u64) -> i64;
    /// The jumps that a kernel may patch in or out at boot, by the table of alternatives at an address.
    fn patched_jumps(&self, _table: &[u8], _address: u64, _code_at: CodeAt) -> Vec<(u64, u64)> {
        Vec::new()
    }

    /// The effects of a function's instructions, and its jump tables. `None` if it has too many instructions.
    fn decode(&self, binary: &dyn CodeSource, ranges: &[Range<u64>]) -> Option<Body>;
    /// Shows instructions one by one, far more cheaply than [`Self::decode`].
    fn skim(&self, code: &[u8], address: u64, visit: &mut dyn FnMut(Skimmed) -> Interest);
    /// Where the code leads, if a linker has made it only to pass a call on.
    fn stub(&self, code: &[u8], address: u64) -> Option<Stub>;
    /// Shows the places that look as if they name a function. Nothing is decoded, so some do not.
    fn references(&self, code: &[u8], address: u64, visit: &mut dyn FnMut(Reference));
    /// The first instruction, as the platform's assembler spells it.
    fn disassemble(&self, code: &[u8], address: u64) -> Option<Disassembly>;
    /// What the first instruction computes, if that is simple.
    fn calculation(&self, code: &[u8], address: u64) -> Option<Calculation>;
    /// The bytes that the first instruction reads or writes in memory; 0 if there are none.
    fn access_width(&self, code: &[u8]) -> u32;

    fn sampling(&self) -> &'static Sampling;
}

pub type CodeAt<'a> = &'a dyn Fn(u64) -> Option<&'a [u8]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stub {
    /// An entry of the PLT, which jumps through this slot of the GOT.
    Slot(u64),
    /// It jumps to this address, which a direct call cannot reach.
    Veneer(u64),
}

/// What decoding asks of a binary. Addresses are link-time ones.
pub trait CodeSource {
    /// Whether its code finds addresses from its own place, so that a plain constant is never an address in it.
    fn is_position_independent(&self) -> bool;
    fn bytes_at(&self, address: u64) -> Option<&[u8]>;
    fn pointer_at(&self, address: u64) -> Option<u64>;

    /// The bytes of a range, as far as the section of its start has them.
    fn bytes_in(&self, range: Range<u64>) -> &[u8] {
        let bytes = self.bytes_at(range.start).unwrap_or_default();
        &bytes[..range.end.saturating_sub(range.start).min(bytes.len() as u64) as usize]
    }
}

/// Names and numbers that differ between architectures.
#[derive(Debug)]
pub struct Platform {
    /// What `uname -m` and recordings call it.
    pub names: &'static [&'static str],
    pub elf_machine: u16,
    /// Bytes of a call to a fixed address.
    pub direct_call_length: u64,
    /// How many bytes away such a call can lead.
    pub call_reach: u64,
    /// Whether code that is linked at a fixed address holds addresses as plain constants.
    pub has_absolute_addresses: bool,
    /// Whether the word at the thread pointer holds that pointer.
    pub thread_points_to_itself: bool,
    /// A statement of Rust that prefetches what `pointer` points to.
    pub rust_prefetch: &'static str,
    /// Where Go keeps the running goroutine, and where it passes the variables that a closure has captured.
    pub goroutine: Register,
    pub closure: Register,
    /// Where the stack protector keeps its canary, from the thread pointer or the per-cpu base.
    pub canary: Option<i32>,
    /// The kernel's per-cpu variable that holds the per-cpu base.
    pub cpu_base_variable: Option<&'static str>,
    /// The kernel's table of calls that boot patches to code which changes only the result register.
    pub patched_calls: Option<&'static str>,
    /// Where the kernel's `struct page`s start when memory is not randomised.
    pub page_arrays: &'static [u64],
}

/// A function that compilers call for their own purposes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helper {
    /// It stands for a call or jump through this register.
    IndirectThunk(Register),
    /// It stands for a return.
    ReturnThunk,
    /// A tracing hook, a stack probe or a run of copies. It keeps every register that its caller reads again.
    Hook,
    /// It finds room in the buffer of Go's collector, and changes only this register, which points there.
    WriteBarrier(Register),
    /// It finds a thread-local variable.
    TlsAddress,
    /// It reads and writes so many bytes at once, through the argument at the position `pointer`.
    Atomic { name: &'static str, pointer: u8, width: u8 },
}

#[derive(Clone, Copy, Debug)]
pub struct Skimmed {
    pub control: Control,
    pub is_padding: bool,
    /// Empty after [`Interest::Control`].
    pub writes: RegisterSet,
}

/// What a visitor wants to know of the next instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    Everything,
    Control,
    Nothing,
}

/// An instruction that seems to name a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    /// The function's entry, or the slot that holds it.
    pub target: u64,
    /// The instruction's address, give or take a prefix.
    pub from: u64,
    pub kind: ReferenceKind,
    pub is_through_slot: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReferenceKind {
    Call,
    Jump,
    Address,
}

#[derive(Clone, Debug)]
pub struct Disassembly {
    pub text: String,
    /// Without prefixes or operands.
    pub mnemonic: String,
    pub target: Option<u64>,
    /// Whether it calls or jumps to that address.
    pub is_transfer: bool,
}
