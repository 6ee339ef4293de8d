//! Sums a profile's rows into the lines of a report.

use std::hash::{BuildHasher, Hash, Hasher};

use fieldprof_profile::{Counts, Group, Profile, Row, Subject};
use hashbrown::{DefaultHashBuilder, HashMap, HashSet};

use super::keys::{Field, Value};
use crate::output::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Order {
    /// The summed period: time, for a timer
    Period,
    /// The number of samples
    Samples,
    /// The summed latency, where the hardware gives it
    #[value(alias = "weight")]
    Latency,
}

/// A profile, and how to rank and cut what is shown of it.
pub struct View<'a> {
    pub profile: &'a Profile,
    pub limit: Option<usize>,
    pub percent_limit: f64,
    order: Order,
    /// The names that several types have.
    shared_names: HashSet<&'a str>,
    hasher: DefaultHashBuilder,
}

/// The samples of one event that agree in every field.
pub struct Sum<'a> {
    pub event: usize,
    pub counts: Counts,
    pub percent: f64,
    /// Hottest first; never empty.
    pub rows: Vec<&'a Row>,
}

/// The sums of all events that agree in every field, hottest first; never empty.
pub struct Line<'a>(pub Vec<Sum<'a>>);

impl<'a> Line<'a> {
    pub fn hottest(&self) -> &'a Row {
        self.0[0].rows[0]
    }

    pub fn rows(&self) -> Vec<&'a Row> {
        self.0.iter().flat_map(|sum| sum.rows.iter().copied()).collect()
    }

    /// Its greatest share of any event.
    pub fn percent(&self) -> f64 {
        self.0.iter().map(|sum| sum.percent).fold(0.0, f64::max)
    }
}

impl<'a> View<'a> {
    pub fn new(profile: &'a Profile, order: Order, percent_limit: f64, limit: Option<usize>) -> Self {
        let mut seen = HashSet::new();
        let shared_names =
            profile.types.iter().map(|ty| &*ty.name).filter(|&name| !seen.insert(name)).collect();
        Self { profile, limit, percent_limit, order, shared_names, hasher: DefaultHashBuilder::default() }
    }

    /// Hottest first, whatever their event.
    pub fn sums(&self, rows: &[&'a Row], fields: &[Field]) -> Vec<Sum<'a>> {
        let groups = Group::all(rows.iter().copied(), |row| Some(self.identity(row, fields)));
        let sum = |group: Group<'a, _>| Sum {
            event: group.event,
            percent: self.profile.events[group.event].percent(&group.counts),
            counts: group.counts,
            rows: group.rows,
        };
        let mut sums: Vec<_> = groups.into_iter().map(sum).collect();
        match self.order {
            Order::Period => sums.sort_by(|a, b| b.percent.total_cmp(&a.percent)),
            Order::Samples => sums.sort_by_key(|sum| std::cmp::Reverse(sum.counts.samples)),
            Order::Latency => sums.sort_by_key(|sum| std::cmp::Reverse(sum.counts.latency())),
        }
        sums
    }

    /// Hottest first, with the events side by side.
    pub fn lines(&self, rows: &[&'a Row], fields: &[Field]) -> Vec<Line<'a>> {
        let mut places = HashMap::new();
        let mut lines: Vec<Line> = Vec::new();
        for sum in self.sums(rows, fields) {
            let place = *places.entry(self.identity(sum.rows[0], fields)).or_insert(lines.len());
            match lines.get_mut(place) {
                Some(line) => line.0.push(sum),
                None => lines.push(Line(vec![sum])),
            }
        }
        lines
    }

    /// Hottest first.
    pub fn sort(&self, lines: &mut [Line<'a>]) {
        match self.order {
            Order::Period => lines.sort_by(|a, b| b.0[0].percent.total_cmp(&a.0[0].percent)),
            Order::Samples => lines.sort_by_key(|line| std::cmp::Reverse(line.0[0].counts.samples)),
            Order::Latency => lines.sort_by_key(|line| std::cmp::Reverse(line.0[0].counts.latency())),
        }
    }

    /// Splits what is shown from what the limits leave out.
    pub fn cut<T>(&self, mut shown: Vec<T>, percent: impl Fn(&T) -> f64) -> (Vec<T>, Vec<T>) {
        let mut hidden: Vec<T> = shown.extract_if(.., |item| percent(item) < self.percent_limit).collect();
        hidden.extend(shown.split_off(self.limit.unwrap_or(usize::MAX).min(shown.len())));
        (shown, hidden)
    }

    /// One line for several.
    pub fn merge(&self, lines: &[Line<'a>]) -> Option<Line<'a>> {
        let rows: Vec<_> = lines.iter().flat_map(Line::rows).collect();
        self.lines(&rows, &[]).pop()
    }

    /// A row's type, with its size if that tells it from a namesake; or else the reason.
    pub fn subject(&self, row: &Row) -> String {
        match (self.profile.type_of(row), self.profile.reason_of(row)) {
            (Some(ty), _) if self.shared_names.contains(&*ty.name) => {
                format!("{} ({})", ty.name, text::counted(ty.size, "byte"))
            }
            (Some(ty), _) => ty.name.to_string(),
            (None, reason) => format!("({})", reason.map_or("unknown", |reason| &reason.label)),
        }
    }

    fn identity<'f>(&self, row: &'a Row, fields: &'f [Field]) -> Identity<'a, 'f> {
        let identity = Identity { profile: self.profile, row, fields, hash: 0 };
        let mut hasher = self.hasher.build_hasher();
        identity.parts().for_each(|part| part.hash(&mut hasher));
        Identity { hash: hasher.finish(), ..identity }
    }
}

/// A row, compared by some fields only.
#[derive(Clone)]
struct Identity<'a, 'f> {
    profile: &'a Profile,
    row: &'a Row,
    fields: &'f [Field],
    /// Kept, since a growing table would otherwise visit every row again.
    hash: u64,
}

impl Identity<'_, '_> {
    fn parts(&self) -> impl Iterator<Item = (Option<usize>, Value<'_>)> {
        let has_address = self.fields.contains(&Field::Address);
        self.fields.iter().filter_map(move |field| match (field, &self.row.subject) {
            // Equal names may be different types, and equal addresses may lie in different builds.
            (Field::Type, Subject::Hit(hit)) => Some((Some(hit.ty), Value::Number(0))),
            (Field::Type, Subject::Unknown(reason)) => Some((Some(*reason), Value::Missing)),
            (Field::Address, _) => Some((self.row.build, Value::Number(self.row.address))),
            (Field::Function | Field::Instruction | Field::Binary, _) if has_address => None,
            (Field::Path, _) => None,
            _ => Some((None, field.value(self.profile, self.row))),
        })
    }
}

impl Hash for Identity<'_, '_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl PartialEq for Identity<'_, '_> {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && self.parts().eq(other.parts())
    }
}

impl Eq for Identity<'_, '_> {}

/// What qualifies the samples of some rows.
#[derive(Default)]
pub struct Marks<'a> {
    /// The routines in which samples fell, with how many.
    pub via: Vec<(&'a str, u64)>,
    /// The other members that wide accesses cover.
    pub also: Vec<&'a str>,
    /// The stores that may have stalled the blamed ones.
    pub earlier_stores: Vec<&'a fieldprof_profile::OtherAccess>,
    /// What the branches just before cached accesses test.
    pub tested: Vec<&'a fieldprof_profile::OtherAccess>,
}

impl<'a> Marks<'a> {
    /// More than this many of a kind say nothing to a reader.
    const MOST: usize = 64;

    pub fn of(rows: &[&'a Row]) -> Self {
        fn note<T: PartialEq>(list: &mut Vec<T>, item: T) {
            if list.len() < Marks::MOST && !list.contains(&item) {
                list.push(item);
            }
        }
        let mut marks = Self::default();
        for row in rows {
            if let Some(routine) = row.via.as_deref() {
                match marks.via.iter_mut().find(|(name, _)| *name == routine) {
                    Some((_, samples)) => *samples = samples.saturating_add(row.counts.samples),
                    None => marks.via.push((routine, row.counts.samples)),
                }
            }
            row.hit().iter().flat_map(|hit| &hit.also).for_each(|other| note(&mut marks.also, &*other.field));
            if let Some(other) = row.hit().and_then(|hit| hit.counterpart.as_deref()) {
                note(&mut marks.also, other);
            }
            row.earlier_stores.iter().for_each(|store| note(&mut marks.earlier_stores, store));
            row.tested.as_deref().into_iter().for_each(|access| note(&mut marks.tested, access));
        }
        marks
    }
}
