//! Whose data an access touches, and why it takes its time.

use std::sync::Arc;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::{Row, is_default};

/// Why an access takes its time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// It waits for data beyond the first-level cache.
    Memory,
    /// It waits for a line that another core writes or reads at the same time.
    Contention,
    /// The data is at hand, and the time is that of the code around it.
    Cached,
    #[default]
    #[serde(other)]
    Unsure,
}

impl Cause {
    pub const ALL: [Self; 4] = [Self::Memory, Self::Contention, Self::Cached, Self::Unsure];

    pub fn key(self) -> &'static str {
        ["memory", "contention", "cached", "unsure"][self as usize]
    }

    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Memory | Self::Contention)
    }
}

/// How the address of an access changes from one time to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    /// Each address is read from memory.
    PointerChase,
    RandomIndex,
    /// It moves by a constant that skips cache lines.
    Stride,
    Sequential,
}

impl Pattern {
    pub fn key(self) -> &'static str {
        ["pointer_chase", "random_index", "stride", "sequential"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Locality {
    pub cause: Cause,
    /// An estimate of the bytes over which the addresses range.
    #[serde(skip_serializing_if = "is_default")]
    pub footprint: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub pattern: Option<Pattern>,
    /// The percentage of each fetched line that the function uses.
    #[serde(skip_serializing_if = "is_default")]
    pub line_use: Option<u8>,
}

impl Locality {
    /// That of most of the time of some rows. Their footprints may overlap, so the largest stands for all.
    pub fn of(rows: &[&Row]) -> Self {
        if let [only] = rows {
            return only.locality;
        }
        let weight = |row: &Row| row.counts.period.max(row.counts.samples) as f64;
        let time = |has: &dyn Fn(&Locality) -> bool| -> f64 {
            rows.iter().filter(|row| has(&row.locality)).map(|row| weight(row)).sum()
        };
        let by_time = |a: &f64, b: &f64| a.total_cmp(b);
        let causes = Cause::ALL.map(|cause| (time(&|it| it.cause == cause), cause));
        let cause = causes.into_iter().max_by(|a, b| by_time(&a.0, &b.0)).map_or(Cause::Unsure, |it| it.1);
        let telling = || rows.iter().filter(|row| row.locality.cause == cause);

        let patterns = [Pattern::PointerChase, Pattern::RandomIndex, Pattern::Stride, Pattern::Sequential];
        let patterns = patterns.map(|it| (time(&|own| own.cause == cause && own.pattern == Some(it)), it));
        let pattern = patterns.into_iter().filter(|it| it.0 > 0.0).max_by(|a, b| by_time(&a.0, &b.0));

        let mut estimates: HashMap<u64, f64> = HashMap::new();
        let (mut used, mut measured) = (0.0, 0.0);
        for row in telling() {
            if let Some(bytes) = row.locality.footprint {
                *estimates.entry(bytes).or_default() += weight(row);
            }
            if let Some(percent) = row.locality.line_use {
                (used, measured) = (used + f64::from(percent) * weight(row), measured + weight(row));
            }
        }
        // An estimate from few samples is a poor one.
        let enough = estimates.values().copied().fold(0.0, f64::max) / 4.0;
        Self {
            cause,
            footprint: estimates.into_iter().filter(|it| it.1 >= enough).map(|it| it.0).max(),
            pattern: pattern.map(|it| it.1),
            line_use: (measured > 0.0).then(|| (used / measured).round() as u8),
        }
    }
}

/// The member or variable that holds some data, as the program's author declared it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Owner {
    /// `server.sessions`, or a variable's name.
    pub name: Arc<str>,
    pub type_name: Arc<str>,
    /// The way from there to the accessed member: `server.sessions->buckets->key`.
    pub path: Arc<str>,
}
