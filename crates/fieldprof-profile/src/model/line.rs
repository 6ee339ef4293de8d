//! The size of a cache line.

use std::ops::Range;
use std::str::FromStr;

use fieldprof_perfdata::Cache;
use serde::{Deserialize, Serialize};

/// The size of a cache line: a power of two from 16 to 256 bytes. The default is that of files
/// which do not state it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u64")]
pub struct CacheLine(u64);

impl CacheLine {
    /// That of the first level of some caches, or else this machine's.
    pub(crate) fn of(caches: &[Cache]) -> Self {
        let first = |caches: &[Cache]| {
            let data = caches.iter().filter(|cache| cache.kind != "Instruction");
            u64::from(data.min_by_key(|cache| cache.level)?.line).try_into().ok()
        };
        first(caches).or_else(|| first(&Cache::of_this_machine())).unwrap_or_default()
    }

    pub fn of_this_machine() -> Self {
        Self::of(&[])
    }

    #[inline]
    pub fn bytes(self) -> u64 {
        self.0
    }

    #[inline]
    pub fn holding(self, byte: u64) -> u64 {
        byte >> self.0.trailing_zeros()
    }

    /// How far into its line a byte lies.
    #[inline]
    pub fn offset_of(self, byte: u64) -> u64 {
        byte & (self.0 - 1)
    }

    /// The lines that some bytes of an object lie on, if it starts `start` bytes into line 0. An empty
    /// range counts as its first byte.
    #[inline]
    pub fn spanned_by(self, bytes: &Range<u64>, start: u64) -> Range<u64> {
        let last = bytes.end.saturating_sub(1).max(bytes.start);
        self.holding(bytes.start.saturating_add(start))..self.holding(last.saturating_add(start)) + 1
    }
}

impl Default for CacheLine {
    fn default() -> Self {
        Self(64)
    }
}

impl TryFrom<u64> for CacheLine {
    type Error = &'static str;

    fn try_from(bytes: u64) -> Result<Self, Self::Error> {
        let is_valid = bytes.is_power_of_two() && (16..=256).contains(&bytes);
        is_valid.then_some(Self(bytes)).ok_or("a cache line's size is a power of two from 16 to 256")
    }
}

impl FromStr for CacheLine {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<u64>().unwrap_or(0).try_into()
    }
}
