//! What a sample holds of a processor's state.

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
    /// The bits of a pointer to data that may hold a tag, and those of a return address that may hold a signature.
    pub tag_bits: u64,
    pub signature_bits: u64,
    /// The bit that tells whether those are all ones in the address, as in the kernel's, or all zeros.
    pub kernel_bit: u32,
}

impl Sampling {
    #[inline]
    pub fn number(&self, register: Register) -> Option<u32> {
        self.numbers.get(usize::from(register)).copied()
    }

    #[inline]
    pub fn untagged(&self, pointer: u64) -> u64 {
        self.without(self.tag_bits, pointer)
    }

    #[inline]
    pub fn unsigned(&self, return_address: u64) -> u64 {
        self.without(self.signature_bits, return_address)
    }

    #[inline]
    fn without(&self, bits: u64, pointer: u64) -> u64 {
        if pointer >> self.kernel_bit & 1 == 1 { pointer | bits } else { pointer & !bits }
    }
}
