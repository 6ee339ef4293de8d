//! The value of `--time`, in perf's syntax.

use std::fmt;
use std::ops::RangeInclusive;

const NANOSECONDS: u64 = 1_000_000_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Times {
    /// Nanoseconds on the recording's clock.
    Clock(Vec<RangeInclusive<u64>>),
    /// Parts of the time from the first sample to the last, in percent.
    Shares(Vec<(f64, f64)>),
}

impl Times {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let times = match text.contains('%') {
            true => text.split(',').map(shares).collect::<Option<_>>().map(Self::Shares),
            false => text.split_whitespace().map(clock).collect::<Option<_>>().map(Self::Clock),
        };
        times
            .filter(|_| !text.trim().is_empty())
            .ok_or("give START,END in seconds, a share such as 0%-10%, or a slice such as 10%/2")
    }

    /// `span` gives the times of the first and last samples, and is asked only if need be.
    pub fn ranges<E>(
        &self,
        span: impl FnOnce() -> Result<(u64, u64), E>,
    ) -> Result<Vec<RangeInclusive<u64>>, E> {
        let shares = match self {
            Self::Clock(ranges) => return Ok(ranges.clone()),
            Self::Shares(shares) => shares,
        };
        let (first, last) = span()?;
        let at =
            |percent: f64| first.saturating_add((last.saturating_sub(first) as f64 * percent / 100.0) as u64);
        // Neighbouring slices share no sample.
        let end = |percent: f64| if percent >= 100.0 { last } else { at(percent).saturating_sub(1) };
        Ok(shares.iter().map(|&(from, to)| at(from)..=end(to)).collect())
    }
}

/// As [`Times::parse`] reads it.
impl fmt::Display for Times {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let seconds = |time: u64| match time {
            u64::MAX => String::new(),
            _ => format!("{}.{:09}", time / NANOSECONDS, time % NANOSECONDS),
        };
        let clock =
            |range: &RangeInclusive<u64>| format!("{},{}", seconds(*range.start()), seconds(*range.end()));
        out.write_str(&match self {
            Self::Clock(ranges) => ranges.iter().map(clock).collect::<Vec<_>>().join(" "),
            Self::Shares(shares) => {
                shares.iter().map(|(from, to)| format!("{from}%-{to}%")).collect::<Vec<_>>().join(",")
            }
        })
    }
}

fn clock(text: &str) -> Option<RangeInclusive<u64>> {
    let (start, end) = text.split_once(',').unwrap_or((text, ""));
    let range = nanoseconds(start, 0)?..=nanoseconds(end, u64::MAX)?;
    (!range.is_empty()).then_some(range)
}

/// Floating point would lose the last digits of a long uptime.
fn nanoseconds(seconds: &str, if_blank: u64) -> Option<u64> {
    if seconds.is_empty() {
        return Some(if_blank);
    }
    let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, ""));
    let fraction: u64 = format!("{fraction:0<9}").parse().ok().filter(|_| fraction.len() <= 9)?;
    format!("0{whole}").parse::<u64>().ok()?.checked_mul(NANOSECONDS)?.checked_add(fraction)
}

fn shares(text: &str) -> Option<(f64, f64)> {
    let percent = |text: &str| text.trim().strip_suffix('%')?.parse::<f64>().ok();
    let (from, to) = if let Some((size, number)) = text.split_once('/') {
        let (size, number) = (percent(size)?, f64::from(number.parse::<u32>().ok()?));
        (size * (number - 1.0), size * number)
    } else {
        let (from, to) = text.split_once('-').unwrap_or(("0%", text));
        (percent(from)?, percent(to)?)
    };
    (0.0 <= from && from < to && to <= 100.0).then_some((from, to))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn perf_spellings_are_read() {
        let ranges = |text| Times::parse(text).unwrap().ranges(|| Ok::<_, ()>((1000, 2000))).unwrap();
        assert_eq!(ranges("1.5,2 9.000000001,"), [1_500_000_000..=2_000_000_000, 9_000_000_001..=u64::MAX]);
        assert_eq!(ranges("10%/2,90%-100%"), [1100..=1199, 1900..=2000]);
        for times in ["1.5,2 9,", "10%/2,90%-100%"].map(|text| Times::parse(text).unwrap()) {
            assert_eq!(Times::parse(&times.to_string()), Ok(times));
        }
        assert!(["", "2,1", "x", "10%/0", "50%/3"].iter().all(|text| Times::parse(text).is_err()));
    }
}
