//! Where a sampled access found its data: the kernel's `perf_mem_data_src`.

/// What the hardware saw of one memory access. Each question gives `None` where it did not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataSource(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operation {
    Load,
    Store,
    Prefetch,
    Execute,
}

/// A level of the memory hierarchy, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// A small cache in front of L1.
    L0,
    L1,
    /// The line was already on its way to L1.
    FillBuffer,
    L2,
    L2MissBuffer,
    L3,
    L4,
    AnyCache,
    MemorySideCache,
    Ram,
    Persistent,
    Cxl,
    Io,
    Uncached,
}

/// What other cores' caches answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Snoop {
    /// They were not asked.
    None,
    /// None had the line.
    Miss,
    /// One had a clean copy.
    Hit,
    /// One forwarded its clean copy.
    Forward,
    /// The data came from a peer's cache.
    Peer,
    /// One had modified the line (HITM).
    HitModified,
}

/// The outcome of address translation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tlb {
    /// A TLB had the page.
    Hit,
    /// The page tables were walked.
    Miss,
}

/// Each outcome after its bit, the most telling first.
const SNOOPS: [(u32, Snoop); 6] = {
    use Snoop::{Forward, Hit, HitModified, Miss, Peer};
    [(23, HitModified), (39, Peer), (38, Forward), (21, Hit), (22, Miss), (20, Snoop::None)]
};
const TLBS: [(u32, Tlb); 2] = [(28, Tlb::Miss), (27, Tlb::Hit)];

impl DataSource {
    /// The value that says nothing: what the kernel writes for events without memory detail.
    pub const UNKNOWN: Self = Self(1 | 1 << 5 | 1 << 19 | 1 << 24 | 1 << 26 | 15 << 33);

    fn bit(self, position: u32) -> bool {
        self.0 >> position & 1 == 1
    }

    fn first<T: Copy>(self, choices: &[(u32, T)]) -> Option<T> {
        choices.iter().find(|choice| self.bit(choice.0)).map(|choice| choice.1)
    }

    /// The kind of access. One that both loads and stores is a store.
    pub fn operation(self) -> Option<Operation> {
        use Operation::{Execute, Load, Prefetch, Store};
        self.first(&[(2, Store), (1, Load), (3, Prefetch), (4, Execute)])
    }

    /// The level that the access hit, or that it missed if [`Self::missed`].
    pub fn level(self) -> Option<Level> {
        use Level::*;
        // Older kernels have only one flag for each level.
        let flags = [
            (8, L1),
            (9, FillBuffer),
            (10, L2),
            (11, L3),
            (12, Ram),
            (13, Ram),
            (14, Ram),
            (15, AnyCache),
            (16, AnyCache),
            (17, Io),
            (18, Uncached),
        ];
        self.numbered_level().or_else(|| self.first(&flags))
    }

    fn numbered_level(self) -> Option<Level> {
        use Level::*;
        match self.0 >> 33 & 15 {
            1 => Some(L1),
            2 => Some(L2),
            3 => Some(L3),
            4 => Some(L4),
            5 => Some(L2MissBuffer),
            6 => Some(MemorySideCache),
            7 => Some(L0),
            8 => Some(Uncached),
            9 => Some(Cxl),
            10 => Some(Io),
            11 => Some(AnyCache),
            12 => Some(FillBuffer),
            13 => Some(Ram),
            14 => Some(Persistent),
            _ => None,
        }
    }

    /// Whether the access missed [`Self::level`] and went on to somewhere unknown.
    pub fn missed(self) -> bool {
        self.bit(7) && !self.bit(6)
    }

    /// Whether the data came from another node.
    pub fn is_remote(self) -> bool {
        // Beside a level's number the old flags mislead: Zen 2 and 3 set "remote cache" for their own L3.
        self.bit(37) || (self.numbered_level().is_none() && self.0 >> 13 & 15 != 0)
    }

    /// What other cores' caches answered.
    pub fn snoop(self) -> Option<Snoop> {
        self.first(&SNOOPS)
    }

    pub fn is_locked(self) -> bool {
        self.bit(25)
    }

    /// The outcome of address translation.
    pub fn tlb(self) -> Option<Tlb> {
        self.first(&TLBS)
    }
}

/// For hardware whose samples the kernel does not decode.
impl DataSource {
    pub(crate) fn of(operation: Operation) -> Self {
        Self(1 << (1 + operation as u32))
    }

    pub(crate) fn at(self, level: Level, missed: bool, is_remote: bool) -> Self {
        let number = (1..15).find(|number| Self(number << 33).numbered_level() == Some(level));
        Self(self.0 | number.unwrap_or(0) << 33 | 1 << (6 + u32::from(missed)) | u64::from(is_remote) << 37)
    }

    pub(crate) fn snooped(self, snoop: Option<Snoop>) -> Self {
        self.with(&SNOOPS, snoop)
    }

    pub(crate) fn translated(self, tlb: Option<Tlb>) -> Self {
        self.with(&TLBS, tlb)
    }

    pub(crate) fn locked(self, is_locked: bool) -> Self {
        Self(self.0 | u64::from(is_locked) << 25)
    }

    fn with<T: PartialEq + Copy>(self, choices: &[(u32, T)], chosen: Option<T>) -> Self {
        choices
            .iter()
            .find(|choice| Some(choice.1) == chosen)
            .map_or(self, |choice| Self(self.0 | 1 << choice.0))
    }
}

impl Level {
    /// A short name, such as `L1` or `RAM`.
    pub fn name(self) -> &'static str {
        match self {
            Self::L0 => "L0",
            Self::L1 => "L1",
            Self::FillBuffer => "LFB",
            Self::L2 => "L2",
            Self::L2MissBuffer => "L2 miss buffer",
            Self::L3 => "L3",
            Self::L4 => "L4",
            Self::AnyCache => "cache",
            Self::MemorySideCache => "memory-side cache",
            Self::Ram => "RAM",
            Self::Persistent => "PMEM",
            Self::Cxl => "CXL",
            Self::Io => "I/O",
            Self::Uncached => "uncached",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_says_nothing() {
        let source = DataSource::UNKNOWN;
        assert_eq!(
            (source.operation(), source.level(), source.snoop(), source.tlb()),
            (None, None, None, None)
        );
        assert!(!source.is_locked() && !source.is_remote() && !source.missed());
    }

    #[test]
    fn a_hit_in_the_local_caches_of_zen_2_is_not_remote() {
        let (load_hit, l3_or_remote_cache) = (1 << 1 | 1 << 6, 1 << 11 | 1 << 15);
        let local = DataSource(load_hit | l3_or_remote_cache | 11 << 33);
        assert_eq!((local.level(), local.is_remote()), (Some(Level::AnyCache), false));
        assert!(DataSource(local.0 | 1 << 37).is_remote());
    }

    #[test]
    fn the_level_in_front_of_l1_is_known() {
        assert_eq!(DataSource(1 << 1 | 1 << 6 | 7 << 33).level(), Some(Level::L0));
    }

    #[test]
    fn old_and_new_level_encodings_agree() {
        let load_hit = 1 << 1 | 1 << 6;
        let (old, new) = (DataSource(load_hit | 1 << 13), DataSource(load_hit | 13 << 33 | 1 << 37));
        for source in [old, new] {
            assert_eq!((source.level(), source.is_remote()), (Some(Level::Ram), true));
            assert_eq!(source.operation(), Some(Operation::Load));
        }
    }
}
