//! Where in a cache line objects start.

use std::ops::Range;

use fieldprof_profile::CacheLine;

/// What `malloc` guarantees.
pub(crate) const HEAP_ALIGNMENT: u64 = 16;

/// How far into a line objects start: at evenly spaced offsets, equally often.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Starts {
    pub line: CacheLine,
    first: u64,
    step: u64,
}

impl Starts {
    pub fn aligned(alignment: u64, line: CacheLine) -> Self {
        Self::stepped(0, alignment, line)
    }

    pub fn at(offset: u64, line: CacheLine) -> Self {
        Self::stepped(offset, 0, line)
    }

    fn stepped(first: u64, step: u64, line: CacheLine) -> Self {
        let step = alignment_of(step | line.bytes());
        Self { line, first: first % step, step }
    }

    /// The evenly spaced starts that cover nearly all of the counted ones.
    pub fn sampled(counts: &[u64], line: CacheLine) -> Option<Self> {
        let total: u64 = counts.iter().sum();
        let mut common = (0..).zip(counts).filter(|&(_, &count)| count > total / 100).map(|(start, _)| start);
        let first = common.next()?;
        Some(Self::stepped(first, common.fold(0, |step, start| step | (start - first)), line))
    }

    /// The starts once a type's size has changed, which changes the stride of its arrays.
    pub fn resized(self, before: u64, after: u64, alignment: u64) -> Self {
        let is_array_like = before.is_multiple_of(self.step);
        let step = match (before == after, is_array_like) {
            (true, _) => self.step,
            (false, true) => self.step | after,
            (false, false) => self.step | HEAP_ALIGNMENT,
        };
        let (moved, aligned) =
            (Self::stepped(self.first, step, self.line), Self::aligned(alignment, self.line));
        if aligned.step > moved.step { aligned } else { moved }
    }

    pub fn offsets(self) -> impl Iterator<Item = u64> {
        (self.first..self.line.bytes()).step_by(self.step as usize)
    }

    /// The start, if all objects have the same.
    pub fn only(self) -> Option<u64> {
        (self.step == self.line.bytes()).then_some(self.first)
    }

    /// The mean over the objects of a figure that depends on the start.
    pub fn mean(self, figure: impl FnMut(u64) -> f64) -> f64 {
        self.offsets().map(figure).fold(0.0, |sum, each| sum + each) * self.step as f64
            / self.line.bytes() as f64
    }
}

/// The largest power of two that divides a number other than 0.
pub(crate) fn alignment_of(number: u64) -> u64 {
    1 << number.trailing_zeros()
}

pub(crate) fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offsets(starts: Starts) -> Vec<u64> {
        starts.offsets().collect()
    }

    #[test]
    fn stray_addresses_do_not_count() {
        let mut counts = [0; 64];
        (counts[16], counts[48], counts[3]) = (500, 400, 2);
        assert_eq!(offsets(Starts::sampled(&counts, CacheLine::default()).unwrap()), [16, 48]);
    }

    #[test]
    fn a_smaller_size_can_lose_the_alignment() {
        let line = CacheLine::default();
        assert_eq!(offsets(Starts::at(0, line).resized(128, 128, 8)), [0]);
        assert_eq!(offsets(Starts::at(16, line).resized(128, 96, 8)), [16, 48]);
        assert_eq!(offsets(Starts::aligned(16, line).resized(200, 184, 8)), [0, 16, 32, 48]);
        assert_eq!(offsets(Starts::aligned(16, line).resized(16, 64, 64)), [0]);
    }
}
