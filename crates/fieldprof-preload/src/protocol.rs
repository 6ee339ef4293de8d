//! What a followed process and the recorder tell each other.

use core::ffi::CStr;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};

/// Holds the name of the recorder's abstract socket and then a secret, each [`WORD`] bytes long.
pub const VARIABLE: &CStr = c"FIELDPROF_HEAP";
pub const WORD: usize = 32;
pub const DEEPEST: usize = 21;
pub const SLOTS: u64 = 1 << 17;

/// A process sends the secret, its ticks and one byte of these, with the memory of its [`Ring`] if it has one.
pub mod greeting {
    pub const LENGTH: usize = super::WORD + 8 + 1;
    pub const USES_GLIBC: u8 = 1;
    /// Its C library cannot find unwind tables without a lock.
    pub const HAS_OLD_LIBRARY: u8 = 2;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// With a `thinning` above 0, one byte in 2^`thinning` is picked, and only its block is told of.
    Allocated {
        ticks: u64,
        address: u64,
        size: u64,
        thinning: u8,
        stack: u64,
    },
    Freed {
        ticks: u64,
        address: u64,
    },
    /// The block that was just said to be freed is still there, since it could not be resized.
    Kept {
        ticks: u64,
        address: u64,
    },
    /// The next return addresses of a stack, innermost first; 0 stands for none.
    Frames([u64; 3]),
    /// The frames before this are called `stack`.
    Stack {
        ticks: u64,
        stack: u64,
    },
}

/// Keeps what one side writes off the cache lines that the other does.
#[repr(C, align(128))]
pub struct Apart<T>(pub T);

#[repr(C)]
pub struct Orders {
    pub thinning: AtomicU32,
    /// How many frames fewer than [`DEEPEST`] a stack is to have.
    pub shortening: AtomicU32,
    /// Either side sets this, and then the process tells of nothing more.
    pub has_ended: AtomicU32,
}

#[repr(C)]
pub struct Written {
    /// The next position to hand out.
    pub head: AtomicU64,
    /// About how many allocations have been told of.
    pub picks: AtomicU64,
}

/// How many chances to be picked a block has. The smallest would else stand for too many others.
#[inline(always)]
pub fn chances(size: u64) -> u64 {
    size | 16
}

/// Any thread writes, and the recorder reads. All zeros are an empty ring.
#[repr(C)]
pub struct Ring {
    pub orders: Apart<Orders>,
    pub written: Apart<Written>,
    /// The first position that the recorder has not read.
    pub tail: Apart<AtomicU64>,
    slots: [[AtomicU64; 4]; SLOTS as usize],
}

const SIZE_BITS: u32 = 48;

impl Ring {
    /// Tells a slot that is written from what the round before has left in it.
    fn lap(position: u64) -> u64 {
        (position / SLOTS + 1) & 0xff
    }

    #[inline]
    pub fn put(&self, position: u64, event: Event) {
        let (kind, detail, words) = match event {
            Event::Allocated { ticks, address, size, thinning, stack } => (
                0,
                u64::from(thinning) << SIZE_BITS | size & !(u64::MAX << SIZE_BITS),
                [ticks, address, stack],
            ),
            Event::Freed { ticks, address } => (1, 0, [ticks, address, 0]),
            Event::Kept { ticks, address } => (1, 1, [ticks, address, 0]),
            Event::Frames(frames) => (2, 0, frames),
            Event::Stack { ticks, stack } => (3, 0, [ticks, stack, 0]),
        };
        let [first, rest @ ..] = &self.slots[(position % SLOTS) as usize];
        rest.iter().zip(words).for_each(|(word, value)| word.store(value, Ordering::Relaxed));
        first.store(Self::lap(position) << 56 | kind << 54 | detail, Ordering::Release);
    }

    /// `None` until the event is whole.
    #[inline]
    pub fn get(&self, position: u64) -> Option<Event> {
        let [first, rest @ ..] = &self.slots[(position % SLOTS) as usize];
        let first = Some(first.load(Ordering::Acquire)).filter(|first| first >> 56 == Self::lap(position))?;
        let words @ [ticks, address, stack] = rest.each_ref().map(|word| word.load(Ordering::Relaxed));
        let (size, thinning) = (first & !(u64::MAX << SIZE_BITS), (first >> SIZE_BITS) as u8 & 0x3f);
        Some(match first >> 54 & 3 {
            0 => Event::Allocated { ticks, address, size, thinning, stack },
            1 if size == 0 => Event::Freed { ticks, address },
            1 => Event::Kept { ticks, address },
            2 => Event::Frames(words),
            _ => Event::Stack { ticks, stack: address },
        })
    }
}
