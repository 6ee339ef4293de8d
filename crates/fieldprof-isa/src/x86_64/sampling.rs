//! Sampled registers and stacks.

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{FrameAddress, Unwinder as _};

use super::abi::{RDI, RSI};
use crate::sampling::{ReadStack, Sampling, SectionBytes, StackPointers, UnwindSections, Unwinder, module};

pub const SAMPLING: Sampling = Sampling {
    mask: 0xff_01ff,
    numbers: &[0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23],
    instruction_pointer: 8,
    copy_operands: Some([RSI, RDI]),
    longest_instruction: 15,
    longest_push: 2,
    longest_preamble: 9,
};

pub struct TableUnwinder(UnwinderX86_64<SectionBytes>, CacheX86_64);

impl TableUnwinder {
    pub fn new(sections: UnwindSections) -> Self {
        let mut unwinder = UnwinderX86_64::new();
        unwinder.add_module(module(sections));
        Self(unwinder, CacheX86_64::new())
    }
}

impl Unwinder for TableUnwinder {
    fn leave(&mut self, address: u64, pointers: &mut StackPointers, read: ReadStack) -> Option<u64> {
        let mut registers = UnwindRegsX86_64::new(address, pointers.stack, pointers.frame);
        let address = FrameAddress::from_instruction_pointer(address);
        let found = self.0.unwind_frame(address, &mut registers, &mut self.1, &mut |at| read(at).ok_or(()));
        *pointers = StackPointers { stack: registers.sp(), frame: registers.bp() };
        found.ok()?
    }
}

/// A call has pushed its return address, and nothing else has happened.
pub fn leave_entry(pointers: &mut StackPointers, read: ReadStack) -> Option<u64> {
    let top = pointers.stack;
    pointers.stack = top.wrapping_add(8);
    read(top)
}
