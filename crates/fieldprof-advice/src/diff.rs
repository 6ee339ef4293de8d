//! Compares two profiles by the names of types and members, since offsets differ between builds.

use std::collections::{BTreeMap, BTreeSet};

use fieldprof_profile::{CacheLine, Cause, Counts, Event, Profile, Row};
use fieldprof_types::{Layout, Steps};
use serde::Serialize;

use crate::members::{Named, visible};

/// A change of fewer standard deviations is noise. With two, one row in twenty would pass by chance.
const SIGNIFICANT: f64 = 3.0;

#[derive(Clone, Debug, thiserror::Error)]
#[error("the profiles have no event in common ({before} against {after}); record both with the same `-e`")]
pub struct NoCommonEvent {
    before: String,
    after: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct EventDiff {
    pub event: String,
    /// Whether costs are in nanoseconds, rather than in events.
    pub timer: bool,
    pub total: Change,
    /// By the size of the change.
    pub types: Vec<TypeDiff>,
    /// Empty unless both profiles have causes. The same holds for owners.
    pub causes: Vec<CauseDiff>,
    /// By the size of the change.
    pub owners: Vec<OwnerDiff>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CauseDiff {
    pub cause: Cause,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OwnerDiff {
    pub owner: String,
    #[serde(flatten)]
    pub change: Change,
}

/// A cost in both profiles.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Change {
    pub before: Cost,
    pub after: Cost,
    /// Whether sampling alone may explain the change of `period`.
    pub within_noise: bool,
    /// Whether it may explain the change of `percent`.
    pub share_within_noise: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Cost {
    pub samples: u64,
    /// Their summed period: the absolute cost.
    pub period: u64,
    /// Its share of the event's.
    pub percent: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TypeDiff {
    /// `None` for the samples that have no type.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    #[serde(flatten)]
    pub change: Change,
    /// By the size of the change.
    pub fields: Vec<FieldDiff>,
    /// `None` if the layout is the same, or one profile lacks it.
    pub layout: Option<LayoutDiff>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldDiff {
    pub field: String,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LayoutDiff {
    pub size_before: u64,
    pub size_after: u64,
    pub alignment_before: u64,
    pub alignment_after: u64,
    /// The lines of an aligned object that hold members with samples worth mention, in either profile.
    pub sampled_lines_before: usize,
    /// The lines that hold the same members afterwards.
    pub sampled_lines_after: usize,
    /// The members that have moved, changed size, come or gone, in their new order.
    pub members: Vec<MemberDiff>,
    /// Before and after.
    #[serde(skip)]
    pub cache_lines: [CacheLine; 2],
}

/// A member's place in both builds. Each figure is in bytes, and `None` where the member is absent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MemberDiff {
    pub member: String,
    pub offset_before: Option<u64>,
    pub offset_after: Option<u64>,
    pub size_before: Option<u64>,
    pub size_after: Option<u64>,
}

impl Change {
    fn new(counts: &[Counts; 2], events: [&Event; 2]) -> Self {
        let cost = |side: usize| Cost {
            samples: counts[side].samples,
            period: counts[side].period,
            percent: events[side].percent(&counts[side]),
        };
        let (before, after) = (cost(0), cost(1));
        // If nothing has changed, both counts come from one Poisson rate, each at its own period.
        let step = |side: usize| match counts[side].samples {
            0 => events[side].period as f64 / events[side].samples.max(1) as f64,
            samples => counts[side].period as f64 / samples as f64,
        };
        let (first, second) = (step(0).max(1.0), step(1).max(1.0));
        let samples = before.samples as f64 + after.samples as f64;
        let change = after.samples as f64 * second - before.samples as f64 * first;

        let totals = events.map(|event| event.samples.max(1) as f64);
        let share = (samples / (totals[0] + totals[1])).min(1.0);
        let share_variance = share * (1.0 - share) * (1.0 / totals[0] + 1.0 / totals[1]);
        Self {
            before,
            after,
            within_noise: change.abs() <= SIGNIFICANT * (samples * first * second).sqrt(),
            share_within_noise: (after.percent - before.percent).abs() / 100.0
                <= SIGNIFICANT * share_variance.sqrt(),
        }
    }

    fn magnitude(&self) -> impl Ord + use<> {
        std::cmp::Reverse((
            self.before.period.abs_diff(self.after.period),
            self.before.samples.max(self.after.samples),
        ))
    }
}

/// Compares the events that two profiles have in common. Layouts are compared if both hold them.
pub fn diff(before: &Profile, after: &Profile) -> Result<Vec<EventDiff>, NoCommonEvent> {
    let pairs = pairs(&before.events, &after.events);
    let diffs: Vec<_> = pairs.into_iter().map(|events| compare([before, after], events)).collect();
    let names = |profile: &Profile| crate::words::list(profile.events.iter().map(|event| &event.name));
    if diffs.is_empty() {
        Err(NoCommonEvent { before: names(before), after: names(after) })
    } else {
        Ok(diffs)
    }
}

/// The positions of the events to compare. The closest matches go first, and take their events.
fn pairs(before: &[Event], after: &[Event]) -> Vec<[usize; 2]> {
    let tests: [fn(&Event, &Event) -> bool; 3] = [
        |a, b| a.name == b.name,
        |a, b| split_modifiers(&a.name).0 == split_modifiers(&b.name).0 && may_see_same_code(a, b),
        |a, b| a.is_timer && b.is_timer && may_see_same_code(a, b),
    ];
    let (mut partners, mut free) = (vec![None; before.len()], Vec::from_iter(0..after.len()));
    for test in tests {
        for (mine, partner) in before.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
            let found = free.iter().position(|&theirs| test(mine, &after[theirs]));
            *partner = found.map(|place| free.remove(place));
        }
    }
    partners.into_iter().enumerate().filter_map(|(mine, theirs)| Some([mine, theirs?])).collect()
}

/// Not so if one samples only user space and the other only the kernel.
fn may_see_same_code(a: &Event, b: &Event) -> bool {
    let [a, b] = [a, b].map(|event| ['u', 'k'].map(|level| split_modifiers(&event.name).1.contains(level)));
    a[0] == a[1] || a != b.map(|is_sampled| !is_sampled)
}

/// `cycles` and `upp` for `cycles:upp`; a tracepoint such as `kmem:kfree` stays whole.
fn split_modifiers(event: &str) -> (&str, &str) {
    let are_modifiers = |letters: &str| letters.chars().all(|letter| "ukhIGHpPSDWebR".contains(letter));
    event.rsplit_once(':').filter(|(_, letters)| are_modifiers(letters)).unwrap_or((event, ""))
}

#[derive(Default)]
struct Tally<'p> {
    counts: [Counts; 2],
    fields: BTreeMap<Steps, [Counts; 2]>,
    /// The period of each type by this name.
    versions: [BTreeMap<usize, u64>; 2],
    rows: [Vec<&'p Row>; 2],
}

fn compare(profiles: [&Profile; 2], indexes: [usize; 2]) -> EventDiff {
    let events = [0, 1].map(|side| &profiles[side].events[indexes[side]]);
    let mut total = [Counts::default(), Counts::default()];
    let mut tallies: BTreeMap<Option<&str>, Tally> = BTreeMap::new();
    for (side, profile) in profiles.into_iter().enumerate() {
        for row in profile.rows.iter().filter(|row| row.event == indexes[side]) {
            total[side].add(&row.counts);
            let tally = tallies.entry(profile.type_of(row).map(|ty| &*ty.name)).or_default();
            tally.counts[side].add(&row.counts);
            let Some(hit) = row.hit() else { continue };
            let period = tally.versions[side].entry(hit.ty).or_default();
            *period = period.saturating_add(row.counts.period);
            tally.rows[side].push(row);
            if !hit.member.steps.is_empty() {
                tally.fields.entry(hit.member.steps.in_any_element()).or_default()[side].add(&row.counts);
            }
        }
    }
    let type_diff = |(name, tally): (Option<&str>, Tally)| {
        let field = |(field, counts): (&Steps, _)| FieldDiff {
            field: field.to_string(),
            change: Change::new(counts, events),
        };
        let mut fields: Vec<_> = tally.fields.iter().map(field).collect();
        fields.sort_by_key(|field| field.change.magnitude());
        let layout = |side: usize| {
            let hottest = tally.versions[side].iter().max_by_key(|&(_, period)| period).map(|(&ty, _)| ty);
            let types = &profiles[side].types;
            let ty = hottest.map(|ty| &types[ty]).or_else(|| types.iter().find(|ty| Some(&*ty.name) == name));
            ty?.layout.as_ref()
        };
        let layout = layout(0).zip(layout(1)).and_then(|(before, after)| {
            layout_diff([before, after], &tally, profiles.map(|it| it.cache_line))
        });
        TypeDiff {
            type_name: name.map(str::to_owned),
            change: Change::new(&tally.counts, events),
            fields,
            layout,
        }
    };
    let mut types: Vec<_> = tallies.into_iter().map(type_diff).collect();
    types.sort_by_key(|ty| ty.change.magnitude());
    let causes = changes(profiles, indexes, |row| Some(row.locality.cause).filter(|&it| it != Cause::Unsure));
    let mut owners = changes(profiles, indexes, |row| Some(row.owner.as_ref()?.name.to_string()));
    owners.sort_by_key(|(_, change)| change.magnitude());
    EventDiff {
        causes: causes.into_iter().map(|(cause, change)| CauseDiff { cause, change }).collect(),
        owners: owners.into_iter().map(|(owner, change)| OwnerDiff { owner, change }).collect(),
        event: events[0].name.clone(),
        timer: events[0].is_timer,
        total: Change::new(&total, events),
        types,
    }
}

/// The change for each key; none if one profile has no keys, as an older one has not.
fn changes<K: Ord>(
    profiles: [&Profile; 2],
    events: [usize; 2],
    key: impl Fn(&Row) -> Option<K>,
) -> Vec<(K, Change)> {
    let mut sums: BTreeMap<K, [Counts; 2]> = BTreeMap::new();
    for side in 0..2 {
        let rows = profiles[side].rows.iter().filter(|row| row.event == events[side]);
        for (key, row) in rows.filter_map(|row| Some((key(row)?, row))) {
            sums.entry(key).or_default()[side].add(&row.counts);
        }
        if sums.values().all(|counts| counts[side].samples == 0) {
            return Vec::new();
        }
    }
    let events = [0, 1].map(|side| &profiles[side].events[events[side]]);
    sums.into_iter().map(|(key, counts)| (key, Change::new(&counts, events))).collect()
}

fn layout_diff(layouts: [&Layout; 2], tally: &Tally, sizes: [CacheLine; 2]) -> Option<LayoutDiff> {
    let mut members = layouts.map(|layout| visible(layout, 0));
    members.iter_mut().for_each(|side| side.sort_by_key(|named| named.bit_offset));
    // Of members with one name, in different base classes, the first stands for all.
    let places =
        [0, 1].map(|side| members[side].iter().rev().map(|it| (it.name, it)).collect::<BTreeMap<_, _>>());
    let gone = members[0].iter().filter(|named| !places[1].contains_key(named.name));
    let mut seen = BTreeSet::new();
    let names = members[1].iter().chain(gone).map(|named| named.name).filter(|&name| seen.insert(name));
    let change = |name: &str| {
        let [before, after] = [0, 1].map(|side| places[side].get(name).copied());
        let bits = |named: Option<&Named>| named.map(|it| (it.bit_offset, it.member.bit_size));
        let size = |named: &Named| named.bytes().end - named.bytes().start;
        (bits(before) != bits(after)).then(|| MemberDiff {
            member: name.to_owned(),
            offset_before: before.map(|named| named.bytes().start),
            offset_after: after.map(|named| named.bytes().start),
            size_before: before.map(size),
            size_after: after.map(size),
        })
    };
    let changed: Vec<_> = names.filter_map(change).collect();

    let mut sampled: BTreeMap<&str, f64> = BTreeMap::new();
    for side in 0..2 {
        for row in &tally.rows[side] {
            let Some(name) = row.hit().and_then(|hit| hit.member.steps.names().next()) else { continue };
            let share = row.counts.samples as f64 / tally.counts[side].samples.max(1) as f64;
            *sampled.entry(name).or_default() += share;
        }
    }
    let lines = |side: usize| {
        let hot = sampled
            .iter()
            .filter(|&(_, &share)| share >= 0.01)
            .filter_map(|(name, _)| places[side].get(name));
        hot.map(|named| sizes[side].holding(named.bytes().start)).collect::<BTreeSet<_>>().len()
    };
    let [before, after] = layouts;
    let is_same = changed.is_empty() && (before.size, before.alignment) == (after.size, after.alignment);
    (!is_same).then(|| LayoutDiff {
        size_before: before.size,
        size_after: after.size,
        alignment_before: before.alignment,
        alignment_after: after.alignment,
        sampled_lines_before: lines(0),
        sampled_lines_after: lines(1),
        cache_lines: sizes,
        members: changed,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each side is a row's samples, the event's samples and the period of one.
    fn change(sides: [(u64, u64, u64); 2]) -> Change {
        let counts = sides.map(|(samples, _, step)| {
            let mut counts = Counts::default();
            (counts.samples, counts.period) = (samples, samples * step);
            counts
        });
        let events = sides.map(|(_, samples, step)| {
            let mut event = Event::default();
            (event.samples, event.period) = (samples, samples * step);
            event
        });
        Change::new(&counts, [&events[0], &events[1]])
    }

    #[test]
    fn noise_depends_on_the_number_of_samples() {
        assert!(change([(100, 1000, 250), (120, 1000, 250)]).within_noise);
        assert!(!change([(10_000, 100_000, 250), (12_000, 100_000, 250)]).within_noise);
        assert!(change([(0, 1000, 250), (5, 1000, 250)]).within_noise);
        assert!(!change([(0, 1000, 250), (50, 1000, 250)]).within_noise);
    }

    #[test]
    fn each_event_is_paired_once_with_its_closest_match() {
        let events = |names: &str| {
            let event = |name: &str| {
                let mut event = Event::default();
                (event.name, event.is_timer) = (name.to_owned(), name.contains("clock"));
                event
            };
            names.split(' ').map(event).collect::<Vec<_>>()
        };
        for (before, after, expected) in [
            ("cycles:u cycles:k", "cycles:k", &[[1, 0]][..]),
            ("cycles:pp cycles", "cycles", &[[1, 0]]),
            ("cycles:upp kmem:kfree", "kmem:kmalloc cycles", &[[0, 1]]),
            ("cpu-clock task-clock", "task-clock:u cpu-clock:u", &[[0, 1], [1, 0]]),
            ("cpu-clock", "task-clock", &[[0, 0]]),
            ("cpu-clock:u", "cpu-clock:k", &[]),
        ] {
            assert_eq!(pairs(&events(before), &events(after)), expected, "{before} against {after}");
        }
    }

    #[test]
    fn another_rate_is_no_change() {
        let change = change([(1000, 2000, 1000), (4000, 8000, 250)]);
        assert!(change.within_noise && change.share_within_noise);
    }

    #[test]
    fn cost_can_change_while_the_share_stays() {
        let change = change([(900, 1000, 250), (450, 500, 250)]);
        assert!(!change.within_noise && change.share_within_noise);
    }
}
