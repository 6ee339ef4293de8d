//! The ring that a followed process shares with us.

use std::os::fd::{AsRawFd, OwnedFd};

use fieldprof_preload::protocol::Ring;
use rustix::fs::SealFlags;

use super::ring::Mapping;

pub struct HeapRing(Mapping);

impl HeapRing {
    /// `None` unless the file is sure to hold a whole ring from now on.
    pub fn map(file: &OwnedFd) -> Option<Self> {
        let is_sealed = rustix::fs::fcntl_get_seals(file).ok()?.contains(SealFlags::SHRINK);
        (is_sealed && rustix::fs::fstat(file).ok()?.st_size as usize == size_of::<Ring>()).then_some(())?;
        Mapping::new(file.as_raw_fd(), 0, size_of::<Ring>()).ok().map(Self)
    }
}

impl std::ops::Deref for HeapRing {
    type Target = Ring;

    fn deref(&self) -> &Ring {
        // SAFETY: whole pages that live as long as `self`. A ring is only atomics, for which any bytes will do.
        unsafe { &*self.0.base.cast() }
    }
}
