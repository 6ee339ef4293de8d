//! Registers, the System V calling convention, and what Linux and its compilers add to it.

use crate::architecture::{Helper, Platform};
use crate::registers::{Abi, Aggregates, Convention, Register, RegisterSet, Registers};
use crate::sampling::Sampling;

pub const RAX: Register = 0;
pub const RDX: Register = 1;
const RCX: Register = 2;
const RBX: Register = 3;
pub const RSI: Register = 4;
pub const RDI: Register = 5;
pub const FRAME_POINTER: Register = 6;
pub const STACK_POINTER: Register = 7;
pub const SCRATCH: Register = REGISTERS.scratch();

pub const REGISTERS: Registers = Registers {
    general: &[
        "%rax", "%rdx", "%rcx", "%rbx", "%rsi", "%rdi", "%rbp", "%rsp", "%r8", "%r9", "%r10", "%r11", "%r12",
        "%r13", "%r14", "%r15",
    ],
    stack_pointer: STACK_POINTER,
    frame_pointer: FRAME_POINTER,
    link: None,
    entry_stack: -8,
    vector_name: "%xmm",
    vectors: 17..33,
};

pub const SYSTEM_V: Convention = Convention {
    abi: Abi::Platform,
    arguments: &[RDI, RSI, RDX, RCX, 8, 9],
    results: &[RAX, RDX],
    clobbered: RegisterSet::of(&[RAX, RDX, RCX, RSI, RDI, 8, 9, 10, 11]),
    kept_lanes: &[],
    result_buffer: RDI,
    returns_buffer: true,
    largest_in_registers: 16,
    aggregates: Aggregates::ByWord,
    is_specified: true,
};

pub const RUST: Convention = Convention { abi: Abi::Rust, is_specified: false, ..SYSTEM_V };

const GO_ARGUMENTS: &[Register] = &[RAX, RBX, RCX, RDI, RSI, 8, 9, 10, 11];
pub const GO: Convention = Convention {
    abi: Abi::Go,
    arguments: GO_ARGUMENTS,
    results: GO_ARGUMENTS,
    clobbered: RegisterSet::of(&[RAX, RDX, RCX, RBX, RSI, RDI, 8, 9, 10, 11, 12, 13, 15]),
    ..SYSTEM_V
};

pub const PLATFORM: Platform = Platform {
    names: &["x86_64", "amd64"],
    elf_machine: 62,
    direct_call_length: 5,
    call_reach: 2 << 30,
    has_absolute_addresses: true,
    thread_points_to_itself: true,
    rust_prefetch: "unsafe { _mm_prefetch::<_MM_HINT_T0>(pointer.cast()) };",
    goroutine: 14,
    closure: RDX,
    canary: Some(0x28),
    cpu_base_variable: Some("this_cpu_off"),
    patched_calls: Some("pv_ops"),
    // With four and five levels of page tables.
    page_arrays: &[0xffff_ea00_0000_0000, 0xffd4_0000_0000_0000],
};

pub const SAMPLING: Sampling = Sampling {
    mask: 0xff_01ff,
    numbers: &[0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23],
    instruction_pointer: 8,
    copy_operands: Some([RSI, RDI]),
    longest_instruction: 15,
    longest_push: 2,
    longest_preamble: 9,
    tag_bits: 0,
    signature_bits: 0,
    kernel_bit: 63,
};

pub fn helper(symbol: &str) -> Option<Helper> {
    match symbol {
        "__fentry__" | "mcount" | "_mcount" | "__rust_probestack" => Some(Helper::Hook),
        "runtime.duffzero" | "runtime.duffcopy" => Some(Helper::Hook),
        "__x86_return_thunk" => Some(Helper::ReturnThunk),
        "__tls_get_addr" => Some(Helper::TlsAddress),
        _ if let Some(suffix) = symbol.strip_prefix("runtime.gcWriteBarrier") => {
            // Before Go 1.21 it made the store itself, and was named after the register that is stored.
            Some(if suffix.parse::<u8>().is_ok() { Helper::WriteBarrier(11) } else { Helper::Hook })
        }
        // The first thunk shares its address with the array of them all.
        "__x86_indirect_thunk_array" => Some(Helper::IndirectThunk(RAX)),
        _ => {
            let prefixes = ["__x86_indirect_thunk_", "__llvm_retpoline_"];
            let register = prefixes.iter().find_map(|prefix| symbol.strip_prefix(prefix))?;
            let number = REGISTERS.general.iter().position(|name| name[1..] == *register)?;
            Some(Helper::IndirectThunk(number as Register))
        }
    }
}
