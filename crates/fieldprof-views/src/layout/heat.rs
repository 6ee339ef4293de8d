//! The samples of a type, or of one of its members.

use std::collections::BTreeMap;

use fieldprof_profile::{Counts, Member, Profile, Row, Source};

/// The rows that fall in some part of a type.
#[derive(Clone)]
pub struct Heat<'p> {
    pub profile: &'p Profile,
    pub rows: Vec<&'p Row>,
    /// Wide accesses that cover the part but count for another, each with the member covered.
    covering: Vec<(&'p Row, &'p Member)>,
}

impl<'p> Heat<'p> {
    /// The samples of one of the profile's types.
    pub fn of_type(profile: &'p Profile, ty: usize) -> Self {
        Self::of_rows(
            profile,
            profile.rows.iter().filter(|row| row.hit().is_some_and(|hit| hit.ty == ty)).collect(),
        )
    }

    /// The samples of some rows of one type.
    pub fn of_rows(profile: &'p Profile, rows: Vec<&'p Row>) -> Self {
        let covered = |&row: &&'p Row| {
            row.hit().into_iter().flat_map(move |hit| hit.also.iter().map(move |m| (row, m)))
        };
        Self { profile, covering: rows.iter().flat_map(covered).collect(), rows }
    }

    pub fn none(profile: &'p Profile) -> Self {
        Self::of_rows(profile, Vec::new())
    }

    /// Shares the rows out by a key of their members.
    pub fn split<K: Ord>(&self, key: impl Fn(&'p Member) -> K) -> BTreeMap<K, Self> {
        let mut parts = BTreeMap::new();
        let none = || Self::none(self.profile);
        for (row, hit) in self.rows.iter().filter_map(|&row| Some((row, row.hit()?))) {
            parts.entry(key(&hit.member)).or_insert_with(none).rows.push(row);
        }
        for &(row, member) in &self.covering {
            parts.entry(key(member)).or_insert_with(none).covering.push((row, member));
        }
        parts
    }

    pub fn counts(&self, event: usize) -> Counts {
        sum(self.rows.iter().copied().filter(|row| row.event == event))
    }

    /// The samples of wide accesses that cover this part and count for another.
    pub fn covered(&self, event: usize) -> u64 {
        let own: hashbrown::HashSet<_> = self.rows.iter().map(|&row| std::ptr::from_ref(row)).collect();
        let mut others: Vec<&Row> = self.covering.iter().map(|&(row, _)| row).collect();
        others.dedup_by(|a, b| std::ptr::eq(*a, *b));
        others.retain(|&row| row.event == event && !own.contains(&std::ptr::from_ref(row)));
        sum(others).samples
    }

    /// The greatest share that it has of any event.
    pub fn percent(&self) -> f64 {
        let mut sums = BTreeMap::<usize, Counts>::new();
        self.rows.iter().for_each(|row| sums.entry(row.event).or_default().add(&row.counts));
        sums.iter().map(|(&event, sum)| self.profile.events[event].percent(sum)).fold(0.0, f64::max)
    }

    /// The samples of each source line and function, hottest first.
    pub fn by_source(&self) -> Vec<(Option<&'p Source>, Option<&'p str>, Self)> {
        let mut places = BTreeMap::<_, Vec<_>>::new();
        for &row in &self.rows {
            places.entry((row.source.as_ref(), row.function.as_deref())).or_default().push(row);
        }
        let weigh = |((source, function), rows)| {
            let heat = Self { profile: self.profile, rows, covering: Vec::new() };
            (heat.percent(), (source, function, heat))
        };
        let mut places: Vec<_> = places.into_iter().map(weigh).collect();
        places.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        places.into_iter().map(|(_, place)| place).collect()
    }
}

fn sum<'p>(rows: impl IntoIterator<Item = &'p Row>) -> Counts {
    let mut counts = Counts::default();
    rows.into_iter().for_each(|row| counts.add(&row.counts));
    counts
}
