//! The columns of figures in a text report, and the notes that qualify them.

use fieldprof_profile::{Cause, Counts, Hit, Locality, Memory, OtherAccess, Profile, Row};
use fieldprof_types::declaration::without_keyword;

use super::lines::{Line, Marks};
use crate::output::table::{Cell, Column};
use crate::tree::{counters, mean_latency};

pub struct Figures<'a> {
    pub profile: &'a Profile,
    /// Whether loads and stores have columns.
    pub is_full: bool,
}

impl Figures<'_> {
    const MEMORY: [&'static str; 7] = ["latency", "mean", "level", "TLB miss", "HITM", "peer", "locked"];

    /// With many events there is room for little but their shares.
    fn plain_titles(&self) -> &'static [&'static str] {
        match self.profile.events.len() {
            ..=1 if self.is_full => &["samples", "loads", "stores"],
            ..=3 => &["samples"],
            _ => &[],
        }
    }

    pub fn columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        for event in &self.profile.events {
            columns.push(Column::number(if self.profile.events.len() == 1 {
                "percent"
            } else {
                &event.name
            }));
            let plain = |&title: &&str| Column::number(title).spare(if title == "samples" { 4 } else { 7 });
            columns.extend(self.plain_titles().iter().map(plain));
            columns.extend(event.counters.iter().map(Column::number));
            columns.extend(Self::MEMORY.map(|title| match title {
                "latency" | "HITM" => Column::number(title),
                "level" => Column::text(title).spare(2),
                _ => Column::number(title).spare(5),
            }));
        }
        columns
    }

    pub fn cells(&self, line: &Line) -> Vec<Cell> {
        let (no_counts, no_memory) = (Counts::default(), Memory::default());
        let mut cells = Vec::new();
        for (index, event) in self.profile.events.iter().enumerate() {
            let sum = line.0.iter().find(|sum| sum.event == index);
            let counts = sum.map_or(&no_counts, |sum| &sum.counts);
            cells.push(sum.map(|sum| Cell::percent(sum.percent)).unwrap_or_default());
            let plain = [counts.samples, counts.loads, counts.stores];
            cells.extend(plain.into_iter().take(self.plain_titles().len()).map(Cell::count));
            cells.extend(counters(event, counts).map(Cell::count));
            let memory = counts.memory.as_deref().unwrap_or(&no_memory);
            cells.extend([
                Cell::count(memory.latency),
                Cell::count(mean_latency(counts).unwrap_or(0)),
                levels(memory).into(),
            ]);
            cells.extend(
                [memory.tlb_misses, memory.snoop_hitm, memory.snoop_peer, memory.locked].map(Cell::count),
            );
        }
        cells
    }
}

/// The two commonest levels: `RAM 70% L3 22%`.
fn levels(memory: &Memory) -> String {
    let mut levels: Vec<_> = memory.by_level().collect();
    levels.sort_by_key(|&(_, samples)| std::cmp::Reverse(samples));
    let total: f64 = levels.iter().map(|&(_, samples)| samples as f64).sum();
    let part = |(level, samples): &(fieldprof_profile::Level, u64)| match levels.len() {
        1 => level.label().to_owned(),
        _ => format!("{} {:.0}%", level.label(), 100.0 * *samples as f64 / total),
    };
    levels.iter().take(2).map(part).collect::<Vec<_>>().join(" ")
}

/// A routine that has this percentage of a member's samples is named without a figure.
const NEARLY_ALL: u128 = 90;

/// What qualifies a member's figures, as short phrases.
pub struct Notes {
    /// `via memcpy`, or `13% via strchr`
    pub via: Option<String>,
    /// The routine in which most of the samples fell.
    pub main_routine: Option<String>,
    /// Whether `via` says more than that routine's name.
    pub is_via_mixed: bool,
    /// Whether `doubt` names stores.
    pub follows_stores: bool,
    /// `also b, c`
    pub also: Option<String>,
    /// `approximate: after stores to a, b`
    pub doubt: Option<String>,
    /// `follows a branch on kind, which may be mispredicted`
    pub branch: Option<String>,
}

impl Notes {
    pub fn of(profile: &Profile, rows: &[&Row]) -> Self {
        // A mark that few of the samples bear would mislead.
        let samples = |rows: &[&Row]| rows.iter().map(|row| u128::from(row.counts.samples)).sum::<u128>();
        let total = samples(rows);
        let marked = |bears: fn(&Row) -> bool| {
            let mut rows: Vec<&Row> = rows.iter().copied().filter(|row| bears(row)).collect();
            let (is_common, hottest) = (samples(&rows) * 10 >= total, rows.first()?.counts.samples);
            rows.retain(|row| row.counts.samples >= hottest / 10);
            is_common.then(|| Marks::of(&rows))
        };
        let own_type = rows.first().and_then(|row| profile.type_of(row)).map(|ty| &ty.name);
        let store = |store: &&OtherAccess| match &store.type_name {
            None => format!("unknown data at {:#x}", store.address),
            Some(name) if store.member.field.is_empty() => name.to_string(),
            Some(name) if Some(name) == own_type => store.member.field.clone(),
            Some(name) => format!("{}.{}", without_keyword(name), store.member.field),
        };
        let mut routines = Marks::of(rows).via;
        routines.retain(|&(_, samples)| u128::from(samples) * 10 >= total);
        routines.sort_by_key(|&(_, samples)| std::cmp::Reverse(samples));
        let doubt = marked(|row| row.counts.approximate > 0);
        let percent = |samples: u64| 100 * u128::from(samples) / total.max(1);
        let via = |&(name, samples): &(&str, u64)| match percent(samples) {
            NEARLY_ALL.. => format!("via {name}"),
            percent => format!("{percent}% via {name}"),
        };
        let is_cached = Locality::of(rows).cause == Cause::Cached;
        let tested = marked(|row| row.tested.is_some()).filter(|_| is_cached);
        Self {
            branch: tested.map(|marks| {
                format!(
                    "follows a branch on {}, which may be mispredicted",
                    few(marks.tested.iter().map(store))
                )
            }),
            via: (!routines.is_empty()).then(|| few(routines.iter().map(via))),
            main_routine: routines
                .first()
                .filter(|it| 2 * u128::from(it.1) > total)
                .map(|it| it.0.to_owned()),
            also: marked(|row| {
                let is_other =
                    |hit: &Hit| hit.counterpart.as_deref().is_some_and(|it| *it != *hit.member.field);
                row.hit().is_some_and(|hit| !hit.also.is_empty() || is_other(hit))
            })
            .map(|marks| format!("also {}", few(marks.also.iter().map(|field| field.to_string())))),
            is_via_mixed: routines.len() > 1 || routines.first().is_some_and(|it| percent(it.1) < NEARLY_ALL),
            follows_stores: doubt.as_ref().is_some_and(|marks| !marks.earlier_stores.is_empty()),
            doubt: doubt.map(|marks| match marks.earlier_stores[..] {
                [] => "approximate".to_owned(),
                ref stores => format!("approximate: follows stores to {}", few(stores.iter().map(store))),
            }),
        }
    }

    pub fn joined(self) -> String {
        [self.via, self.also, self.doubt, self.branch].into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}

pub fn few(items: impl Iterator<Item = String>) -> String {
    const SHOWN: usize = 3;
    let mut distinct = Vec::new();
    for item in items {
        if !distinct.contains(&item) {
            distinct.push(item);
        }
        if distinct.len() > SHOWN {
            distinct[SHOWN] = "…".to_owned();
            break;
        }
    }
    distinct.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_routine_with_few_of_the_samples_is_named_with_its_share() {
        let mut rows = [Row::default(), Row::default()];
        (rows[0].counts.samples, rows[1].counts.samples, rows[1].via) = (90, 13, Some("strchr".into()));
        let notes = Notes::of(&Profile::default(), &rows.each_ref());
        assert_eq!((notes.via.as_deref(), notes.main_routine), (Some("12% via strchr"), None));
    }
}
