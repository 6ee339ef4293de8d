//! Causes, footprints and owners, in words and as data.

pub use fieldprof_profile::bytes;
use fieldprof_profile::{Cause, Counts, Group, Locality, Owner, Pattern, Profile, Row};
use serde::Serialize;

use crate::tree::share;

/// Below this percentage of the time that waits, no change of layout can matter.
const NEGLIGIBLE: f64 = 10.0;

/// Empty if it is not known.
pub fn cause(locality: &Locality) -> &'static str {
    if locality.cause == Cause::Unsure { "" } else { locality.cause.key() }
}

/// Empty unless the access waits for memory, since it does not matter otherwise.
pub fn pattern(locality: &Locality) -> &'static str {
    match locality.pattern.filter(|_| locality.cause == Cause::Memory) {
        Some(Pattern::PointerChase) => "pointer chase",
        Some(Pattern::RandomIndex) => "random index",
        Some(Pattern::Stride) => "stride",
        Some(Pattern::Sequential) => "sequential",
        None => "",
    }
}

/// `41 MiB, 25% of each line used`
pub fn working_set(locality: &Locality) -> String {
    let used = locality.line_use.filter(|_| locality.cause == Cause::Memory);
    let parts =
        locality.footprint.map(bytes).into_iter().chain(used.map(|it| format!("{it}% of each line used")));
    Vec::from_iter(parts).join(", ")
}

/// `memory, pointer chase, 41 MiB, 25% of each line used`; empty if nothing is known.
pub fn phrase(rows: &[&Row]) -> String {
    let locality = Locality::of(rows);
    let parts = [cause(&locality), pattern(&locality), &working_set(&locality)].map(str::to_owned);
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(", ")
}

/// The owners of some rows of one event, hottest first, each with its percentage of them.
pub fn owners<'a>(rows: &[&'a Row]) -> Vec<(&'a Owner, f64)> {
    let mut all = Counts::default();
    rows.iter().for_each(|row| all.add(&row.counts));
    let groups = Group::all(rows.iter().copied(), |row| Some(&row.owner.as_ref()?.name));
    groups
        .iter()
        .filter_map(|group| Some((group.rows[0].owner.as_deref()?, share(&group.counts, &all))))
        .collect()
}

/// `owned by a.b (80%), c (15%)`; empty without owners.
pub fn ownership(rows: &[&Row]) -> String {
    let owner = |(owner, percent): &(&Owner, f64)| match percent {
        95.0.. => owner.name.to_string(),
        _ => format!("{} ({percent:.0}%)", owner.name),
    };
    let names = Vec::from_iter(owners(rows).iter().filter(|it| it.1 >= 5.0).take(3).map(owner));
    if names.is_empty() { String::new() } else { format!("owned by {}", names.join(", ")) }
}

/// The phrase and the ownership of the first event among some rows, as far as they are known.
pub fn facts<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Vec<String> {
    let mut rows = Vec::from_iter(rows);
    let first = rows.iter().map(|row| row.event).min();
    rows.retain(|row| Some(row.event) == first);
    [phrase(&rows), ownership(&rows)].into_iter().filter(|fact| !fact.is_empty()).collect()
}

/// An event's percentage for each cause, in the order of [`Cause::ALL`].
pub fn shares(profile: &Profile, event: usize) -> [f64; 4] {
    let mut counts: [Counts; 4] = Default::default();
    let rows = profile.rows.iter().filter(|row| row.event == event);
    rows.for_each(|row| counts[row.locality.cause as usize].add(&row.counts));
    counts.map(|counts| profile.events[event].percent(&counts))
}

/// How much of an event's time waits for data; `None` if most of it cannot be judged.
pub fn headline(profile: &Profile, event: usize) -> Option<String> {
    let [memory, contention, cached, unsure] = shares(profile, event);
    if memory + contention + cached == 0.0 {
        return None;
    }
    let is_timer = profile.events[event].is_timer;
    let mut text = format!(
        "About {memory:.0}% of {} for memory",
        if is_timer { "the time waits" } else { "the samples wait" }
    );
    text.extend(
        (contention >= 0.5)
            .then(|| format!(", and {contention:.0}% for cache lines that threads contend for")),
    );
    text.extend((unsure >= NEGLIGIBLE).then(|| format!("; {unsure:.0}% cannot be judged")));
    let is_fine = is_timer && memory + contention < NEGLIGIBLE && unsure < 2.0 * NEGLIGIBLE;
    Some(text + if is_fine { ": data layout is not the problem." } else { "." })
}

/// The keys that JSON has for the locality of some rows.
#[derive(Clone, Copy, Serialize)]
pub struct LocalityData {
    pub cause: Cause,
    pub footprint_bytes: Option<u64>,
    pub pattern: Option<Pattern>,
    pub line_use_percent: Option<u8>,
}

impl LocalityData {
    pub const COLUMNS: [&str; 4] = ["cause", "footprint_bytes", "pattern", "line_use_percent"];

    pub fn of(rows: &[&Row]) -> Self {
        let Locality { cause, footprint, pattern, line_use } = Locality::of(rows);
        Self { cause, footprint_bytes: footprint, pattern, line_use_percent: line_use }
    }

    pub fn cells(self) -> Vec<String> {
        let used = self.line_use_percent.map(u64::from);
        crate::output::csv::cells![
            self.cause.key(),
            self.footprint_bytes,
            self.pattern.map(Pattern::key),
            used
        ]
    }
}
