//! The ring buffer into which the kernel writes one CPU's records.

use std::io;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Counter, page_size};

/// Where `data_head` and `data_tail` lie in the control page.
const HEAD: usize = 1024;
const TAIL: usize = 1032;

/// A control page, then `size` bytes of records.
pub struct Ring {
    base: *mut u8,
    size: usize,
}

impl Ring {
    /// `pages` is a power of two.
    pub fn map(counter: &Counter, pages: usize) -> io::Result<Self> {
        let size = pages * page_size();
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice.
        let base = unsafe {
            libc::mmap(ptr::null_mut(), page_size() + size, access, libc::MAP_SHARED, counter.descriptor(), 0)
        };
        if base == libc::MAP_FAILED {
            Err(io::Error::last_os_error())
        } else {
            Ok(Self { base: base.cast(), size })
        }
    }

    fn position(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: an aligned word of the control page, which lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.base.add(offset).cast()) }
    }

    /// Moves all records, which are always whole, to the end of `out`.
    pub fn drain(&mut self, out: &mut Vec<u8>) {
        let (head, tail) =
            (self.position(HEAD).load(Ordering::Acquire), self.position(TAIL).load(Ordering::Relaxed));
        let (start, length) = (tail as usize % self.size, (head.wrapping_sub(tail) as usize).min(self.size));
        let before_wrap = length.min(self.size - start);
        for (offset, length) in [(start, before_wrap), (0, length - before_wrap)] {
            // SAFETY: within the data pages, and the kernel leaves these bytes alone until the tail moves.
            out.extend_from_slice(unsafe {
                std::slice::from_raw_parts(self.base.add(page_size() + offset), length)
            });
        }
        self.position(TAIL).store(head, Ordering::Release);
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: our own mapping, to which no reference is left.
        unsafe { libc::munmap(self.base.cast(), page_size() + self.size) };
    }
}
