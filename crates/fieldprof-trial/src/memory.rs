//! Decides from the peaks of some runs whether a change needs less memory.

use serde::Serialize;

/// Runs of one build differ by less, from where their pages happen to lie.
const LEAST_EFFECT: f64 = 0.02;
const LEAST_BYTES: f64 = (512 << 10) as f64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryVerdict {
    Smaller,
    NoChange,
    Larger,
}

/// The median peak of the original's runs and of the changed program's, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peaks {
    pub before: u64,
    pub after: u64,
    pub verdict: MemoryVerdict,
}

impl Peaks {
    /// Needs a pair or more. A change counts only if every run of one side is below every run of the other.
    pub(crate) fn of(pairs: &[[u64; 2]]) -> Self {
        let [before, after] = [0, 1].map(|side| {
            let mut peaks = Vec::from_iter(pairs.iter().map(|pair| pair[side]));
            peaks.sort_unstable();
            [peaks[0], peaks[peaks.len() / 2], peaks[peaks.len() - 1]]
        });
        let is_clear =
            before[1].abs_diff(after[1]) as f64 >= (LEAST_EFFECT * before[1] as f64).max(LEAST_BYTES);
        let verdict = match is_clear {
            true if after[2] < before[0] => MemoryVerdict::Smaller,
            true if after[0] > before[2] => MemoryVerdict::Larger,
            _ => MemoryVerdict::NoChange,
        };
        Self { before: before[1], after: after[1], verdict }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peaks_that_overlap_or_hardly_differ_are_no_change() {
        let verdict = |pairs: [[u64; 2]; 3]| Peaks::of(&pairs.map(|pair| pair.map(|mib| mib << 20))).verdict;
        assert_eq!(verdict([[100, 80], [101, 81], [99, 80]]), MemoryVerdict::Smaller);
        assert_eq!(verdict([[100, 110], [101, 111], [99, 110]]), MemoryVerdict::Larger);
        assert_eq!(verdict([[100, 80], [101, 100], [99, 80]]), MemoryVerdict::NoChange);
        assert_eq!(verdict([[100, 99], [100, 99], [100, 99]]), MemoryVerdict::NoChange);
    }
}
