//! AArch64.
//!
//! Instructions are lowered straight from their bit fields, which say where the registers are even in
//! extensions that no decoder crate knows. A crate gives only their text.

mod abi;
mod access;
mod branch;
mod calculation;
mod integer;
mod jump_table;
mod linking;
mod lower;
mod scalable;
mod skim;
#[cfg(test)]
mod tests;
mod text;
mod usage;
mod vector;
mod word;

use std::ops::Range;

use self::lower::Lowering;
use self::word::words;
use crate::architecture::{
    Architecture, CodeAt, CodeSource, Disassembly, Helper, Interest, Platform, Reference, Skimmed, Stub,
};
use crate::calculation::Calculation;
use crate::effect::Body;
use crate::linking::RelocationKind;
use crate::registers::{Abi, Convention, Registers};
use crate::sampling::Sampling;

pub struct AArch64;

impl Architecture for AArch64 {
    fn registers(&self) -> &'static Registers {
        &abi::REGISTERS
    }

    fn convention(&self, abi: Abi) -> &'static Convention {
        match abi {
            Abi::Platform => &abi::AAPCS,
            Abi::Rust => &abi::RUST,
            Abi::Go => &abi::GO,
        }
    }

    fn platform(&self) -> &'static Platform {
        &abi::PLATFORM
    }

    fn helper(&self, symbol: &str) -> Option<Helper> {
        abi::helper(symbol)
    }

    fn relocation_kind(&self, number: object::elf::RelocationType) -> Option<RelocationKind> {
        linking::relocation_kind(number)
    }

    fn thread_block_start(&self, _size: u64, alignment: u64) -> i64 {
        abi::THREAD_CONTROL_BLOCK.max(alignment) as i64
    }

    fn patched_jumps(&self, table: &[u8], address: u64, code_at: CodeAt) -> Vec<(u64, u64)> {
        skim::patched_jumps(table, address, code_at)
    }

    fn decode(&self, binary: &dyn CodeSource, ranges: &[Range<u64>]) -> Option<Body> {
        let (mut body, words) = lower::lower(binary, ranges)?;
        usage::note_uses(&mut body, &words);
        body.jump_tables = jump_table::find_all(binary, &body, &words);
        Some(body)
    }

    fn skim(&self, code: &[u8], address: u64, visit: &mut dyn FnMut(Skimmed) -> Interest) {
        skim::skim(code, address, visit);
    }

    fn stub(&self, code: &[u8], address: u64) -> Option<Stub> {
        skim::stub(code, address)
    }

    fn references(&self, code: &[u8], address: u64, visit: &mut dyn FnMut(Reference)) {
        skim::references(code, address, visit);
    }

    fn disassemble(&self, code: &[u8], address: u64) -> Option<Disassembly> {
        words(code, address).next().map(|(address, word)| text::disassemble(word, address))
    }

    fn calculation(&self, code: &[u8], address: u64) -> Option<Calculation> {
        calculation::calculation(words(code, address).next()?.1)
    }

    fn access_width(&self, code: &[u8]) -> u32 {
        let memory = words(code, 0).next().and_then(|(_, word)| Lowering::alone(word, 0).memory);
        memory.map_or(0, |memory| memory.width)
    }

    fn sampling(&self) -> &'static Sampling {
        &abi::SAMPLING
    }
}
