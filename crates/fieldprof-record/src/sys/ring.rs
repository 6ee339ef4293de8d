//! The ring buffers into which the kernel writes one CPU's records, and the hardware its trace.

use std::io;
use std::os::fd::RawFd;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use fieldprof_perfdata::Clock;

use super::page_size;

/// Offsets in the control page, `perf_event_mmap_page`. Each tail follows its head.
mod control {
    pub const CAPABILITIES: usize = 40;
    /// The width of a counter in 16 bits, a shift in 16 and a multiplier in 32.
    pub const TIME_SCALE: usize = 48;
    pub const TIME_ZERO: usize = 64;
    pub const TIME_CYCLES: usize = 80;
    pub const TIME_MASK: usize = 88;
    pub const DATA_HEAD: usize = 1024;
    pub const AUX_HEAD: usize = 1056;
    pub const AUX_OFFSET: usize = 1072;
    pub const AUX_SIZE: usize = 1080;
}
const HAS_TIME_ZERO: u64 = 1 << 4;
const HAS_SHORT_TIME: u64 = 1 << 5;

pub(super) struct Mapping {
    pub base: *mut u8,
    length: usize,
}

impl Mapping {
    pub fn new(event: RawFd, offset: usize, length: usize) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice.
        let base = unsafe {
            libc::mmap(ptr::null_mut(), length, access, libc::MAP_SHARED, event, offset as libc::off_t)
        };
        if base == libc::MAP_FAILED {
            Err(io::Error::last_os_error())
        } else {
            Ok(Self { base: base.cast(), length })
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: our own mapping, to which no reference is left.
        unsafe { libc::munmap(self.base.cast(), self.length) };
    }
}

pub struct Ring {
    trace: Option<Mapping>,
    /// A control page, then the records.
    records: Mapping,
}

impl Ring {
    /// `pages` is a power of two. A trace gets as many again.
    pub fn map(event: RawFd, pages: usize, has_trace: bool) -> io::Result<Self> {
        let mut ring = Self { records: Mapping::new(event, 0, (1 + pages) * page_size())?, trace: None };
        if has_trace {
            let (offset, length) = (ring.records.length, pages.max(2) * page_size());
            ring.word(control::AUX_OFFSET).store(offset as u64, Ordering::Relaxed);
            ring.word(control::AUX_SIZE).store(length as u64, Ordering::Relaxed);
            ring.trace = Some(Mapping::new(event, offset, length)?);
        }
        Ok(ring)
    }

    fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: an aligned word of the control page, which lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.records.base.add(offset).cast()) }
    }

    pub fn clock(&self) -> Option<Clock> {
        let read = |offset| self.word(offset).load(Ordering::Acquire);
        let (capabilities, scale) = (read(control::CAPABILITIES), read(control::TIME_SCALE));
        (capabilities & HAS_TIME_ZERO != 0).then(|| Clock {
            shift: (scale >> 16) as u16,
            multiplier: (scale >> 32) as u32,
            zero: read(control::TIME_ZERO),
            wraps: (capabilities & HAS_SHORT_TIME != 0)
                .then(|| (read(control::TIME_CYCLES), read(control::TIME_MASK))),
        })
    }

    /// Moves all records, which are always whole, to the end of `out`.
    pub fn drain(&mut self, out: &mut Vec<u8>) {
        self.take(&self.records, page_size(), control::DATA_HEAD, out);
    }

    /// The same for the trace. Returns how many of its bytes came before.
    pub fn drain_trace(&mut self, out: &mut Vec<u8>) -> u64 {
        self.trace.as_ref().map_or(0, |trace| self.take(trace, 0, control::AUX_HEAD, out))
    }

    /// The ring is all of the mapping from `first` on. Returns where its tail was.
    fn take(&self, mapping: &Mapping, first: usize, head_at: usize, out: &mut Vec<u8>) -> u64 {
        let (size, tail_word) = (mapping.length - first, self.word(head_at + 8));
        let (head, tail) = (self.word(head_at).load(Ordering::Acquire), tail_word.load(Ordering::Relaxed));
        let (start, length) = (tail as usize % size, (head.wrapping_sub(tail) as usize).min(size));
        let before_wrap = length.min(size - start);
        for (offset, length) in [(start, before_wrap), (0, length - before_wrap)] {
            // SAFETY: within the mapping, and the kernel leaves these bytes alone until the tail moves.
            out.extend_from_slice(unsafe {
                std::slice::from_raw_parts(mapping.base.add(first + offset), length)
            });
        }
        tail_word.store(head, Ordering::Release);
        tail
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::FileExt;

    use super::*;

    /// A file stands in for the event, and the test for the hardware.
    #[test]
    fn a_trace_is_read_across_the_end_of_its_buffer() {
        let (file, page) = (tempfile::tempfile().unwrap(), page_size() as u64);
        file.set_len(5 * page).unwrap();
        let mut ring = Ring::map(file.as_raw_fd(), 2, true).unwrap();
        let word = |offset| ring.word(offset).load(Ordering::Relaxed);
        assert_eq!((word(control::AUX_OFFSET), word(control::AUX_SIZE)), (3 * page, 2 * page));

        file.write_all_at(b"ab", 5 * page - 2).unwrap();
        file.write_all_at(b"cd", 3 * page).unwrap();
        file.write_all_at([4 * page + 2, 4 * page - 2].map(u64::to_ne_bytes).as_flattened(), 1056).unwrap();
        let mut bytes = Vec::new();
        assert_eq!(ring.drain_trace(&mut bytes), 4 * page - 2);
        assert_eq!(ring.drain_trace(&mut bytes), 4 * page + 2);
        assert_eq!(bytes, b"abcd");
    }
}
