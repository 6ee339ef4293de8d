//! Cache lines, and where in a line objects start.

use std::ops::Range;

/// The bytes in a cache line.
pub const LINE: u64 = 64;

/// What `malloc` guarantees.
const HEAP_ALIGNMENT: u64 = 16;

/// How far into a line objects start: each offset with its share of the objects.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Starts(Vec<(u64, f64)>);

impl Starts {
    /// Every start that an alignment allows, equally often.
    pub fn aligned(alignment: u64) -> Self {
        Self::stepped(0, alignment)
    }

    /// Objects that all start at one offset.
    pub fn at(offset: u64) -> Self {
        Self::stepped(offset, LINE)
    }

    fn stepped(first: u64, step: u64) -> Self {
        let step = line_step(step);
        let share = step as f64 / LINE as f64;
        Self((first % step..LINE).step_by(step as usize).map(|start| (start, share)).collect())
    }

    /// The evenly spaced starts that cover nearly all of the counted ones.
    pub fn sampled(counts: &[u64; LINE as usize]) -> Option<Self> {
        let total: u64 = counts.iter().sum();
        let mut common = (0..LINE).filter(|&start| counts[start as usize] > total / 100);
        let first = common.next()?;
        Some(Self::stepped(first, common.fold(LINE, |step, start| step | (start - first))))
    }

    /// The starts once a type's size has changed, which changes the stride of its arrays.
    pub fn resized(&self, before: u64, after: u64, alignment: u64) -> Self {
        let is_array_like = before.is_multiple_of(self.step());
        let step = match (before == after, is_array_like) {
            (true, _) => self.step(),
            (false, true) => self.step() | after,
            (false, false) => self.step() | HEAP_ALIGNMENT,
        };
        let alignment = line_step(alignment);
        if alignment > line_step(step) { Self::aligned(alignment) } else { Self::stepped(self.0[0].0, step) }
    }

    fn step(&self) -> u64 {
        LINE / self.0.len() as u64
    }

    pub fn offsets(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|&(start, _)| start)
    }

    /// The start, if all objects have the same.
    pub fn only(&self) -> Option<u64> {
        (self.0.len() == 1).then(|| self.0[0].0)
    }

    /// The mean over the objects of a figure that depends on the start.
    pub fn mean(&self, mut figure: impl FnMut(u64) -> f64) -> f64 {
        self.0.iter().map(|&(start, share)| share * figure(start)).sum()
    }
}

/// The largest power of two, up to a line, that divides a number.
pub(crate) fn line_step(number: u64) -> u64 {
    1 << (number | LINE).trailing_zeros()
}

/// The lines that some bytes of an object lie on. An empty range counts as its first byte.
pub(crate) fn lines_of(bytes: &Range<u64>, start: u64) -> Range<u64> {
    let last = bytes.end.saturating_sub(1).max(bytes.start);
    bytes.start.saturating_add(start) / LINE..last.saturating_add(start) / LINE + 1
}

pub(crate) fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offsets(starts: &Starts) -> Vec<u64> {
        starts.offsets().collect()
    }

    #[test]
    fn stray_addresses_do_not_count() {
        let mut counts = [0; LINE as usize];
        (counts[16], counts[48], counts[3]) = (500, 400, 2);
        assert_eq!(offsets(&Starts::sampled(&counts).unwrap()), [16, 48]);
    }

    #[test]
    fn a_smaller_size_can_lose_the_alignment() {
        assert_eq!(offsets(&Starts::at(0).resized(128, 128, 8)), [0]);
        assert_eq!(offsets(&Starts::at(16).resized(128, 96, 8)), [16, 48]);
        assert_eq!(offsets(&Starts::aligned(16).resized(200, 184, 8)), [0, 16, 32, 48]);
        assert_eq!(offsets(&Starts::aligned(16).resized(16, 64, 64)), [0]);
    }
}
