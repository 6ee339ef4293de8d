//! Instructions as AT&T text.

use std::cell::RefCell;

use iced_x86::{FormatMnemonicOptions, Formatter, GasFormatter, Instruction, OpKind};

use crate::architecture::Disassembly;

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

pub fn disassemble(instruction: &Instruction) -> Disassembly {
    let (mut text, mut mnemonic) = (String::with_capacity(32), String::new());
    FORMATTER.with_borrow_mut(|formatter| {
        formatter.format(instruction, &mut text);
        formatter.format_mnemonic_options(instruction, &mut mnemonic, FormatMnemonicOptions::NO_PREFIXES);
    });
    // objdump spells out a scale of 1.
    if instruction.memory_index() != iced_x86::Register::None
        && instruction.memory_index_scale() == 1
        && let Some(end) = text.rfind(')')
    {
        text.insert_str(end, ",1");
    }
    let target = match instruction.op0_kind() {
        OpKind::NearBranch64 => Some(instruction.near_branch_target()),
        _ => instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address()),
    };
    Disassembly {
        text,
        mnemonic,
        target,
        is_transfer: instruction.is_call_near() || instruction.is_jmp_near(),
    }
}
