//! Which periods the second timer gets, and what its samples are worth.
//!
//! Periods are spread evenly up to the usual one, so a task's first sample is as likely at any age
//! below that, and is worth one usual period. Its k-th samples are k times as sparse. So an age is
//! sampled too often by the sum of 1/k over the samples that can fall on it.

use crate::events::SHORTEST_TIMER;

/// The range of periods is cut into this many bands, each of which should get as many tasks.
const BANDS: usize = 32;
/// Has no factor in common with [`BANDS`], and leaves no large gap at any point of a round.
const STRIDE: usize = 13;
/// Interrupts slow a task whose period is below the usual one by this factor, and so stretch all but
/// the time up to its first sample.
const TOO_FAST: u64 = 4;

/// Whether a timer that has run for `age` is still served by the second timer. From then on the first
/// one's samples stand for half a period on either side, and are off by at most 4%.
pub fn is_young(age: u64, usual: u64) -> bool {
    age.saturating_mul(2) / usual < 25
}

/// The part of the `usual` period that a sample stands for, if its timer has `period` and ran for `age`.
pub fn worth(age: u64, period: u64, usual: u64) -> f64 {
    // An age may be a little short, or long by the interrupt's delay.
    let turn = ((age + period / 4) / period.max(1)).max(1);
    if turn > 1 && period < usual / TOO_FAST {
        return 0.0;
    }
    let due = turn * period;
    let turns = due.div_ceil(usual).max(1)..=(due / (usual / TOO_FAST)).max(1);
    1.0 / turns.map(|turn| 1.0 / turn as f64).sum::<f64>().max(1.0)
}

/// Keeps as many samples as their worth adds up to.
#[derive(Default)]
pub struct Thinning(f64);

impl Thinning {
    pub fn keeps(&mut self, worth: f64) -> bool {
        self.0 += worth;
        let keeps = self.0 >= 0.5;
        self.0 -= f64::from(u8::from(keeps));
        keeps
    }
}

/// Deals out periods.
#[derive(Default)]
pub struct Draws {
    births: [u64; BANDS],
    /// Where in each band its last period lay, from 0 to 1.
    offsets: [f64; BANDS],
    band: usize,
}

impl Draws {
    /// A task has inherited the present period.
    pub fn count_birth(&mut self) {
        self.births[self.band] += 1;
    }

    /// Bands that are ahead wait for the others, which makes up for tasks that come in bursts and for a
    /// recorder that was kept waiting.
    pub fn next(&mut self, usual: u64) -> u64 {
        const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
        let median = *self.births.clone().select_nth_unstable(BANDS / 2 - 1).1;
        loop {
            self.band = (self.band + STRIDE) % BANDS;
            if self.births[self.band] <= median {
                break;
            }
        }
        let offset = &mut self.offsets[self.band];
        *offset = (*offset + GOLDEN_RATIO).fract();
        let period = (self.band as f64 + *offset) / BANDS as f64 * usual as f64;
        (period as u64).max(SHORTEST_TIMER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USUAL: u64 = 832_639;

    /// The time that samples stand for over the time that was spent, between two ages of many tasks.
    fn coverage(from: u64, to: u64, births_in_tick: impl Fn(u64) -> u64) -> f64 {
        let (mut draws, mut thinning, mut tasks, mut samples) = (Draws::default(), Thinning::default(), 0, 0);
        for tick in 0..4000 {
            let period = draws.next(USUAL);
            for _ in 0..births_in_tick(tick) {
                draws.count_birth();
                tasks += 1;
                let ages = |period| (from / period + 1..=to / period).map(move |turn| turn * period);
                let second = ages(period).filter(|&age| is_young(age, USUAL));
                samples += second
                    .filter(|&age| thinning.keeps(worth(age - 500 + tick % 4 * 1500, period, USUAL)))
                    .count();
                samples += ages(USUAL).filter(|&age| !is_young(age, USUAL)).count();
            }
        }
        (samples as u64 * USUAL) as f64 / (tasks * (to - from)) as f64
    }

    #[test]
    fn every_stretch_of_a_life_gets_its_share() {
        let ends = [0, 20, 50, 300, 800, 900, 1600, 4000, 10_000, 11_200, 30_000].map(|micros| micros * 1000);
        for stretch in ends.windows(2).take(8).chain([&[0, ends[9]][..], &[0, ends[10]]]) {
            let found = coverage(stretch[0], stretch[1], |_| 1);
            assert!((0.95..1.05).contains(&found), "{stretch:?}: {found}");
        }
    }

    #[test]
    fn bursts_that_keep_step_with_the_draws_do_not_tilt_it() {
        let found = coverage(0, 100_000, |tick| if tick % BANDS as u64 == 31 { 50 } else { 1 });
        assert!((0.85..1.15).contains(&found), "{found}");
    }
}
