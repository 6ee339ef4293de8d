//! Folded stacks, the input of flame-graph tools: `struct conn;state;poll_all 1234`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use fieldprof_profile::{Counts, Profile};

use crate::frames::{Namer, StackPart};
use crate::text::safe;

/// The figure that sets a frame's width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    Samples,
    Period,
    Latency,
}

impl Weight {
    fn of(self, counts: &Counts) -> u64 {
        match self {
            Self::Samples => counts.samples,
            Self::Period => counts.period,
            Self::Latency => counts.latency(),
        }
    }
}

/// Writes a line for each stack of one event, given as an index. `frames` start at the root.
pub fn write_folded(
    profile: &Profile,
    event: usize,
    frames: &[StackPart],
    weight: Weight,
    mut out: impl Write,
) -> io::Result<()> {
    let namer = Namer::new(profile);
    let mut stacks: BTreeMap<String, u64> = BTreeMap::new();
    for row in profile.rows.iter().filter(|row| row.event == event && weight.of(&row.counts) > 0) {
        let names: Vec<_> =
            namer.stack(row, frames, Namer::name).into_iter().map(|(name, _)| one_frame(name)).collect();
        let stack = if names.is_empty() { "(unknown)".to_owned() } else { names.join(";") };
        let sum = stacks.entry(stack).or_default();
        *sum = sum.saturating_add(weight.of(&row.counts));
    }
    stacks.iter().try_for_each(|(stack, sum)| writeln!(out, "{stack} {sum}"))
}

/// The format has no escapes, and Rust's `[u8; 4]` holds its separator.
pub(crate) fn one_frame(name: String) -> String {
    let mut frame = safe(&name).replace(';', ",");
    // A last word of digits would be read as the first of two counts.
    if frame.rsplit_once(' ').is_some_and(|(_, word)| word.parse::<f64>().is_ok()) {
        frame.push('_');
    }
    frame
}
