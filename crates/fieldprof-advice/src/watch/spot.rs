//! Memory, told apart across processes and recordings.

/// What an address counts in. The first number is the recording's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Space {
    /// One address space. Equal addresses of forked processes are different memory.
    Private(u32, u64),
    /// A file that is mapped shared, wherever each process has it.
    File(u32, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Spot {
    pub space: Space,
    pub address: u64,
}

impl Spot {
    pub fn moved(self, distance: i64) -> Self {
        Self { address: self.address.wrapping_add_signed(distance), ..self }
    }
}

impl std::hash::Hash for Spot {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let (Space::Private(recording, number) | Space::File(recording, number)) = self.space;
        state.write_u128(u128::from(number ^ u64::from(recording) << 24) << 64 | u128::from(self.address));
    }
}

/// A position in the watch's list of threads.
pub(crate) type ThreadId = u32;
