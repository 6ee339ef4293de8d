//! Instructions as AT&T text.

use std::cell::RefCell;
use std::fmt::Write;

use iced_x86::{FormatMnemonicOptions, Formatter, GasFormatter, Instruction, OpKind};

use crate::Binary;

const LONGEST_INSTRUCTION: u64 = 15;

thread_local! {
    static FORMATTER: RefCell<GasFormatter> = {
        let mut formatter = GasFormatter::new();
        let options = formatter.options_mut();
        options.set_uppercase_hex(false);
        options.set_small_hex_numbers_in_decimal(false);
        options.set_rip_relative_addresses(true);
        options.set_branch_leading_zeros(false);
        RefCell::new(formatter)
    };
}

fn decode(binary: &dyn Binary, address: u64) -> Option<Instruction> {
    super::instructions(binary, address, LONGEST_INSTRUCTION).next()
}

/// The instruction at an address, followed by the symbol that it refers to.
pub fn disassemble(binary: &dyn Binary, address: u64) -> Option<String> {
    let instruction = decode(binary, address)?;
    let mut text = String::with_capacity(32);
    FORMATTER.with_borrow_mut(|formatter| formatter.format(&instruction, &mut text));
    // objdump spells out a scale of 1.
    if instruction.memory_index() != iced_x86::Register::None
        && instruction.memory_index_scale() == 1
        && let Some(end) = text.rfind(')')
    {
        text.insert_str(end, ",1");
    }
    let target = match instruction.op0_kind() {
        OpKind::NearBranch64 => instruction.near_branch_target(),
        _ if instruction.is_ip_rel_memory_operand() => instruction.ip_rel_memory_address(),
        _ => return Some(text),
    };
    let imported = || {
        let slot = if instruction.is_call_near() || instruction.is_jmp_near() {
            binary.outline(target).slot?
        } else {
            target
        };
        match binary.slot_at(slot)? {
            crate::Slot::Import(name) => Some((name, 0)),
            crate::Slot::Address(address) => {
                binary.symbol_at(address).map(|(name, range)| (name, address - range.start))
            }
            _ => None,
        }
    };
    let _ = match binary.symbol_at(target).map(|(name, range)| (name, target - range.start)).or_else(imported)
    {
        Some((name, 0)) => write!(text, " <{}>", binary.demangle(name)),
        Some((name, offset)) => write!(text, " <{}+{offset:#x}>", binary.demangle(name)),
        None => Ok(()),
    };
    Some(text)
}

/// The name of the instruction at an address, without prefixes or operands.
pub fn mnemonic(binary: &dyn Binary, address: u64) -> Option<String> {
    let instruction = decode(binary, address)?;
    let mut text = String::new();
    FORMATTER.with_borrow_mut(|formatter| {
        formatter.format_mnemonic_options(&instruction, &mut text, FormatMnemonicOptions::NO_PREFIXES)
    });
    Some(text)
}
