//! Registers, the AAPCS64 calling convention, and what Linux and its compilers add to it.

use crate::architecture::{Helper, Platform};
use crate::registers::{Abi, Aggregates, Convention, Register, RegisterSet, Registers};
use crate::sampling::Sampling;

const RESULT_BUFFER: Register = 8;
pub const LINK: Register = 30;
pub const STACK_POINTER: Register = 31;
pub const SCRATCH: Register = REGISTERS.scratch();
/// Bytes between the thread pointer and an executable's thread-local data.
pub const THREAD_CONTROL_BLOCK: u64 = 16;

pub const REGISTERS: Registers = Registers {
    general: &[
        "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
        "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29",
        "x30", "sp",
    ],
    stack_pointer: STACK_POINTER,
    frame_pointer: 29,
    link: Some(LINK),
    entry_stack: 0,
    vector_name: "v",
    vectors: 64..96,
};

/// The low lane of a vector register. The next register number is its high lane.
pub const fn low_lane(vector: u8) -> Register {
    REGISTERS.first_lane() + 2 * vector
}

pub const AAPCS: Convention = Convention {
    abi: Abi::Platform,
    arguments: &[0, 1, 2, 3, 4, 5, 6, 7, RESULT_BUFFER],
    results: &[0, 1],
    clobbered: RegisterSet::of(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, LINK]),
    kept_lanes: &[
        low_lane(8),
        low_lane(9),
        low_lane(10),
        low_lane(11),
        low_lane(12),
        low_lane(13),
        low_lane(14),
        low_lane(15),
    ],
    result_buffer: RESULT_BUFFER,
    returns_buffer: false,
    largest_in_registers: 16,
    aggregates: Aggregates::Whole,
    is_specified: true,
};

pub const RUST: Convention = Convention { abi: Abi::Rust, is_specified: false, ..AAPCS };

const GO_ARGUMENTS: &[Register] = &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
pub const GO: Convention = Convention {
    abi: Abi::Go,
    arguments: GO_ARGUMENTS,
    results: GO_ARGUMENTS,
    clobbered: RegisterSet::ALL.without(RegisterSet::of(&[
        PLATFORM.goroutine,
        REGISTERS.frame_pointer,
        STACK_POINTER,
    ])),
    kept_lanes: &[],
    ..AAPCS
};

pub const PLATFORM: Platform = Platform {
    names: &["aarch64", "arm64"],
    elf_machine: 183,
    direct_call_length: 4,
    call_reach: 128 << 20,
    has_absolute_addresses: false,
    thread_points_to_itself: false,
    rust_prefetch: r#"unsafe { asm!("prfm pldl1keep, [{}]", in(reg) pointer) };"#,
    goroutine: 28,
    closure: 26,
    canary: None,
    cpu_base_variable: None,
    patched_calls: None,
    // With pages of 4 KiB and addresses of 48, 39 and 52 bits, and with 48 bits before Linux 6.9.
    page_arrays: &[
        0xffff_fdff_c000_0000,
        0xffff_fffe_c000_0000,
        0xffff_c1ff_c000_0000,
        0xffff_fc00_0000_0000,
    ],
};

pub const SAMPLING: Sampling = Sampling {
    mask: 0x1_ffff_ffff,
    numbers: &[
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27,
        28, 29, 30, 31,
    ],
    instruction_pointer: 32,
    copy_operands: None,
    longest_instruction: 4,
    longest_push: 4,
    longest_preamble: 12,
    tag_bits: 0xff << 56,
    signature_bits: 0xff7f << 48,
    kernel_bit: 55,
};

pub fn helper(symbol: &str) -> Option<Helper> {
    match symbol {
        "__tls_get_addr" => Some(Helper::TlsAddress),
        "runtime.gcWriteBarrier" | "runtime.duffzero" | "runtime.duffcopy" => Some(Helper::Hook),
        _ if symbol.starts_with("runtime.gcWriteBarrier") => Some(Helper::WriteBarrier(25)),
        _ => atomic(symbol.strip_prefix("__aarch64_")?),
    }
}

/// Such as `ldadd8_acq_rel`: the operation, the width in bytes and the ordering.
fn atomic(name: &str) -> Option<Helper> {
    const OPERATIONS: [(&str, &str); 6] = [
        ("cas", "atomic_compare_exchange"),
        ("swp", "atomic_exchange"),
        ("ldadd", "atomic_fetch_add"),
        ("ldclr", "atomic_fetch_and"),
        ("ldeor", "atomic_fetch_xor"),
        ("ldset", "atomic_fetch_or"),
    ];
    let (sized, _ordering) = name.split_once('_')?;
    OPERATIONS.into_iter().find_map(|(operation, name)| {
        let width: u8 = sized.strip_prefix(operation)?.parse().ok().filter(|width| *width <= 16)?;
        // The pointer follows the values.
        let values = if operation == "cas" { 2 } else { 1 };
        Some(Helper::Atomic { name, pointer: values * width.div_ceil(8), width })
    })
}
