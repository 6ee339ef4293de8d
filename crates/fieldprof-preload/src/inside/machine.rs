//! What differs between the architectures.

/// Where a function was called from.
#[derive(Clone, Copy)]
pub struct Caller {
    /// As it is once the call has returned.
    pub stack: usize,
    pub frame: usize,
    pub address: usize,
}

#[cfg(target_arch = "x86_64")]
mod own {
    /// DWARF's numbers.
    pub const STACK_POINTER: u64 = 7;
    pub const FRAME_POINTER: u64 = 6;
    pub const MMAP: usize = 9;
    pub const MUNMAP: usize = 11;
    pub const MADVISE: usize = 28;
    pub const CLOSE: usize = 3;
    pub const NANOSLEEP: usize = 35;
    pub const SOCKET: usize = 41;
    pub const CONNECT: usize = 42;
    pub const SENDMSG: usize = 46;
    pub const FCNTL: usize = 72;
    pub const FTRUNCATE: usize = 77;
    pub const GETRLIMIT: usize = 97;
    pub const MEMFD_CREATE: usize = 319;

    /// The processor's own count of time, which costs far less than a clock.
    pub fn ticks() -> u64 {
        // SAFETY: reads a register that every such processor has.
        unsafe { core::arch::x86_64::_rdtsc() }
    }

    /// # Safety
    /// The arguments must suit the system call.
    pub unsafe fn call(number: usize, arguments: [usize; 6]) -> isize {
        let ([a, b, c, d, e, f], result);
        [a, b, c, d, e, f] = arguments;
        // SAFETY: the kernel's convention; the caller answers for the rest.
        unsafe {
            core::arch::asm!("syscall", inlateout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c,
                in("r10") d, in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack));
        }
        result
    }

    /// Jumps to a function, with the parts of a `Caller` as its fourth to sixth arguments.
    macro_rules! pass_caller {
        ($to:path) => {
            core::arch::naked_asm!(
                ".cfi_startproc", "lea rcx, [rsp + 8]", "mov r8, rbp", "mov r9, [rsp]", "jmp {}", ".cfi_endproc",
                sym $to
            )
        };
    }
    pub(crate) use pass_caller;
}

#[cfg(target_arch = "aarch64")]
mod own {
    /// DWARF's numbers.
    pub const STACK_POINTER: u64 = 31;
    pub const FRAME_POINTER: u64 = 29;
    pub const MMAP: usize = 222;
    pub const MUNMAP: usize = 215;
    pub const MADVISE: usize = 233;
    pub const CLOSE: usize = 57;
    pub const NANOSLEEP: usize = 101;
    pub const SOCKET: usize = 198;
    pub const CONNECT: usize = 203;
    pub const SENDMSG: usize = 211;
    pub const FCNTL: usize = 25;
    pub const FTRUNCATE: usize = 46;
    pub const GETRLIMIT: usize = 163;
    pub const MEMFD_CREATE: usize = 279;

    /// The processor's own count of time, which costs far less than a clock.
    pub fn ticks() -> u64 {
        let ticks;
        // SAFETY: reads a register that Linux lets every program read.
        unsafe { core::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack)) };
        ticks
    }

    /// # Safety
    /// The arguments must suit the system call.
    pub unsafe fn call(number: usize, arguments: [usize; 6]) -> isize {
        let ([a, b, c, d, e, f], result);
        [a, b, c, d, e, f] = arguments;
        // SAFETY: the kernel's convention; the caller answers for the rest.
        unsafe {
            core::arch::asm!("svc 0", in("x8") number, inlateout("x0") a => result, in("x1") b, in("x2") c,
                in("x3") d, in("x4") e, in("x5") f, options(nostack));
        }
        result
    }

    /// Jumps to a function, with the parts of a `Caller` as its fourth to sixth arguments.
    macro_rules! pass_caller {
        ($to:path) => {
            core::arch::naked_asm!(
                ".cfi_startproc", "mov x3, sp", "mov x4, x29", "mov x5, x30", "b {}", ".cfi_endproc", sym $to
            )
        };
    }
    pub(crate) use pass_caller;
}

pub use own::*;

/// Without the tag or signature that a pointer may have in its top bits.
pub fn plain(address: usize) -> usize {
    address & ((1 << 48) - 1)
}
