//! Decides from pairs of times whether a change is faster.
//!
//! The two runs of a pair come in random order, so that drift and other load favour neither. The
//! estimate is a trimmed mean of the logarithms of their ratios, with Yuen's interval.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The interval is looked at after every pair, so each look but the last has to be much stricter.
const EARLY_CONFIDENCE: f64 = 0.999;
const LAST_CONFIDENCE: f64 = 0.99;
/// Two copies of one build differ by this much, from where their pages happen to lie.
const LEAST_EFFECT: f64 = 1.01;
/// An interval that ends below this leaves nothing worth waiting for.
const WORTHWHILE: f64 = 1.03;
const FEWEST_TO_DECIDE: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Faster,
    NoChange,
    Slower,
    Broken,
}

/// The original's time divided by the changed program's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub speedup: f64,
    pub low: f64,
    pub high: f64,
    pub pairs: usize,
}

impl Estimate {
    /// Needs two ratios or more.
    pub(crate) fn of(ratios: &[f64], is_last: bool) -> Option<Self> {
        let confidence = if is_last { LAST_CONFIDENCE } else { EARLY_CONFIDENCE };
        let mut logarithms: Vec<f64> = ratios.iter().map(|ratio| ratio.ln()).collect();
        logarithms.sort_by(f64::total_cmp);
        let (pairs, cut) = (ratios.len(), ratios.len() / 8);
        let kept = logarithms.get(cut..pairs - cut).filter(|kept| kept.len() > 1)?;
        let (count, mean) = (kept.len() as f64, kept.iter().sum::<f64>() / kept.len() as f64);
        let clamped = || logarithms.iter().map(|value| value.clamp(kept[0], kept[kept.len() - 1]));
        let centre = clamped().sum::<f64>() / pairs as f64;
        let error =
            (clamped().map(|value| (value - centre).powi(2)).sum::<f64>() / (count * (count - 1.0))).sqrt();
        let margin =
            error * StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf((1.0 + confidence) / 2.0);
        Some(Self { speedup: mean.exp(), low: (mean - margin).exp(), high: (mean + margin).exp(), pairs })
    }

    pub fn verdict(&self) -> Verdict {
        match (self.low > LEAST_EFFECT, self.high < 1.0 / LEAST_EFFECT) {
            (true, _) => Verdict::Faster,
            (_, true) => Verdict::Slower,
            _ => Verdict::NoChange,
        }
    }

    /// Whether more pairs would add little. A gain has to be known to within half of itself.
    pub(crate) fn is_settled(&self) -> bool {
        self.pairs >= FEWEST_TO_DECIDE
            && match self.verdict() {
                Verdict::Faster => self.low - 1.0 >= (self.speedup - 1.0) / 2.0,
                Verdict::NoChange => self.high < WORTHWHILE && self.low > 1.0 / WORTHWHILE.powi(2),
                _ => true,
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdicts of many trials on a machine that slows every fifth run down by up to a half.
    fn verdicts(speedup: f64) -> Vec<Verdict> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut time =
            move || 1.0 + 0.1 * random.f64() + if random.u8(..5) == 0 { 0.5 * random.f64() } else { 0.0 };
        let trial = |_| {
            let ratios: Vec<_> = (0..30).map(|_| speedup * time() / time()).collect();
            let mut estimates =
                (2..=ratios.len()).filter_map(|pairs| Estimate::of(&ratios[..pairs], pairs == ratios.len()));
            estimates.find(|it| it.is_settled() || it.pairs == ratios.len()).unwrap().verdict()
        };
        (0..500).map(trial).collect()
    }

    #[test]
    fn noise_is_seldom_a_gain_and_a_gain_is_seldom_noise() {
        let count = |speedup, verdict| verdicts(speedup).into_iter().filter(|&it| it == verdict).count();
        assert!(count(1.0, Verdict::Faster) <= 3);
        assert!(count(1.25, Verdict::Faster) >= 480);
        assert!(count(0.8, Verdict::Slower) >= 480);
    }
}
