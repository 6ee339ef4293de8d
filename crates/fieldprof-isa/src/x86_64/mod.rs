//! x86-64.

mod abi;
mod bits;
mod calculation;
mod jump_table;
mod linking;
mod lower;
mod operand;
mod skim;
mod text;
mod vector;

use std::ops::Range;

use iced_x86::Instruction;

use self::operand::instructions;
use crate::architecture::{
    Architecture, CodeSource, Disassembly, Helper, Interest, Platform, Reference, Skimmed, Stub,
};
use crate::calculation::Calculation;
use crate::effect::{Body, MOST_INSTRUCTIONS};
use crate::linking::RelocationKind;
use crate::registers::{Abi, Convention, Registers};
use crate::sampling::Sampling;

pub struct X86_64;

/// A symbol without a size reaches to the next one, which in a kernel may be megabytes of `int3` away.
fn without_padding(code: &[u8]) -> &[u8] {
    const INT3: u8 = 0xcc;
    const LONGEST_INSTRUCTION: usize = 15;
    let padding = code.iter().rev().take_while(|&&byte| byte == INT3).count();
    &code[..code.len() - padding.saturating_sub(LONGEST_INSTRUCTION)]
}

impl Architecture for X86_64 {
    fn registers(&self) -> &'static Registers {
        &abi::REGISTERS
    }

    fn convention(&self, abi: Abi) -> &'static Convention {
        match abi {
            Abi::Platform => &abi::SYSTEM_V,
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

    fn thread_block_start(&self, size: u64, _alignment: u64) -> i64 {
        (size as i64).wrapping_neg()
    }

    fn decode(&self, binary: &dyn CodeSource, ranges: &[Range<u64>]) -> Option<Body> {
        let mut ranges = ranges.to_vec();
        ranges.sort_by_key(|range| range.start);
        let bytes =
            ranges.iter().map(|range| range.end.saturating_sub(range.start)).fold(0, u64::saturating_add);
        let mut decoded: Vec<Instruction> = Vec::with_capacity(bytes.min(1 << 16) as usize / 3);
        for range in ranges {
            let start = range.start.max(decoded.last().map_or(0, Instruction::next_ip));
            let room = MOST_INSTRUCTIONS + 1 - decoded.len();
            decoded
                .extend(instructions(without_padding(binary.bytes_in(start..range.end)), start).take(room));
        }
        let mut body = (decoded.len() <= MOST_INSTRUCTIONS).then(|| lower::lower(binary, &decoded))?;
        body.jump_tables = jump_table::find_all(binary, &decoded, &body);
        Some(body)
    }

    fn skim(&self, code: &[u8], address: u64, visit: &mut dyn FnMut(Skimmed) -> Interest) {
        skim::skim(code, address, visit);
    }

    fn stub(&self, code: &[u8], address: u64) -> Option<Stub> {
        skim::stub_slot(code, address).map(Stub::Slot)
    }

    fn references(&self, code: &[u8], address: u64, visit: &mut dyn FnMut(Reference)) {
        skim::references(code, address).for_each(visit);
    }

    fn disassemble(&self, code: &[u8], address: u64) -> Option<Disassembly> {
        instructions(code, address).next().as_ref().map(text::disassemble)
    }

    fn calculation(&self, code: &[u8], address: u64) -> Option<Calculation> {
        calculation::calculation(&instructions(code, address).next()?)
    }

    fn access_width(&self, code: &[u8]) -> u32 {
        instructions(code, 0).next().map_or(0, |instruction| instruction.memory_size().size() as u32)
    }

    fn sampling(&self) -> &'static Sampling {
        &abi::SAMPLING
    }
}
