//! Quick looks at code that is not being analysed.

use iced_x86::{InstructionInfoFactory, InstructionInfoOptions, Mnemonic as M};

use super::lower::{control, written_registers};
use super::operand::instructions;
use crate::architecture::{Interest, Reference, ReferenceKind, Skimmed};
use crate::registers::RegisterSet;

pub fn skim(code: &[u8], address: u64, visit: &mut dyn FnMut(Skimmed) -> Interest) {
    let (mut factory, mut interest) = (None, Interest::Everything);
    for instruction in instructions(code, address) {
        let writes = match interest {
            Interest::Everything => {
                let factory = factory.get_or_insert_with(InstructionInfoFactory::new);
                written_registers(factory.info_options(&instruction, InstructionInfoOptions::NO_MEMORY_USAGE))
            }
            Interest::Control => RegisterSet::NONE,
            Interest::Nothing => return,
        };
        let is_padding = matches!(instruction.mnemonic(), M::Nop | M::Int3);
        interest = visit(Skimmed { control: control(&instruction), is_padding, writes });
    }
}

pub fn stub_slot(code: &[u8], address: u64) -> Option<u64> {
    let jump = instructions(code, address).find(|instruction| instruction.mnemonic() != M::Endbr64)?;
    (jump.is_jmp_near_indirect() && jump.is_ip_rel_memory_operand()).then(|| jump.ip_rel_memory_address())
}

/// Every such instruction ends in a distance of 32 bits, after two bytes that tell its kind.
pub fn references(code: &[u8], address: u64) -> impl Iterator<Item = Reference> {
    use ReferenceKind::{Address, Call, Jump};
    code.array_windows().zip(0..).filter_map(move |(&[first, second, distance @ ..], at): (&[u8; 6], u64)| {
        let (kind, is_through_slot, start) = match (first, second) {
            (_, 0xe8) => (Call, false, at + 1),
            (_, 0xe9) => (Jump, false, at + 1),
            (0x0f, 0x80..0x90) => (Jump, false, at),
            (0xff, 0x15) => (Call, true, at),
            (0xff, 0x25) => (Jump, true, at),
            (0x8b | 0x8d, _) if second & 0xc7 == 0x05 => (Address, first == 0x8b, at),
            _ => return None,
        };
        let target = address.wrapping_add(at + 6).wrapping_add_signed(i32::from_le_bytes(distance).into());
        Some(Reference { target, from: address.wrapping_add(start), kind, is_through_slot })
    })
}
