//! The profile that every view renders.

mod counts;
mod filter;
mod heap;
mod line;
mod locality;
mod merge;
mod narrow;
mod origin;
mod paging;
mod row;

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use fieldprof_types::Layout;
use hashbrown::{DefaultHashBuilder, HashTable};
use serde::{Deserialize, Serialize};

pub(crate) use counts::grow;
pub use counts::{Counts, Level, Memory};
pub use filter::{Filter, Split};
pub use heap::{Amounts, Cold, Form, Heap, HeapType, Process, Run, Site, Stock, StockKind};
pub use line::CacheLine;
pub use locality::{Cause, Locality, Owner, Pattern};
pub(crate) use merge::combined;
pub use merge::{compact, merge};
pub use narrow::NotKept;
pub use origin::Origin;
pub use paging::Paging;
pub use row::{Call, Context, Hit, Member, OtherAccess, Row, Source, Storage, Subject};

/// Samples by instruction and member. Every sample is in exactly one row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Profile {
    /// The events that have samples. Their figures are never summed.
    pub events: Vec<Event>,
    /// The binaries that were sampled.
    pub builds: Vec<Build>,
    pub types: Vec<ProfiledType>,
    /// The reasons that rows give for naming none.
    pub reasons: Vec<Unknown>,
    /// In an order that depends on the samples alone.
    pub rows: Vec<Row>,
    /// That of the recorded machine.
    pub cache_line: CacheLine,
    /// Samples that the kernel dropped.
    pub lost: u64,
    /// How often the kernel paused sampling because it took too long.
    pub throttled: u64,
    /// Samples that a filter left out.
    pub filtered: u64,
    /// The nanoseconds for which the recorded threads ran; 0 if the recorder did not count them.
    #[serde(skip_serializing_if = "is_default")]
    pub cpu_time: u64,
    /// The part of that time that no sample stands for.
    #[serde(skip_serializing_if = "is_default")]
    pub unsampled_time: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub paging: Option<Paging>,
    /// Present if allocations were followed.
    #[serde(skip_serializing_if = "is_default")]
    pub heap: Option<Heap>,
    /// Where the samples come from.
    #[serde(skip_serializing_if = "is_default")]
    pub origins: Vec<Origin>,
    /// What limits the profile, each as a sentence with its remedy.
    pub warnings: Vec<String>,
}

/// What was sampled. Its figures are the sums of its rows'.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    /// As perf spells it.
    pub name: String,
    /// Whether it is a clock, whose period is in nanoseconds.
    pub is_timer: bool,
    pub samples: u64,
    pub period: u64,
    /// Samples taken on the instruction that caused them.
    pub exact: u64,
    /// Samples taken one instruction later. The rest have unknown skid.
    pub constant_skid: u64,
    /// The other members of its group, in the order of [`Counts::counters`].
    pub counters: Vec<String>,
}

impl Event {
    /// Samples that an interrupt took some time after their cause.
    pub fn unknown_skid(&self) -> u64 {
        self.samples.saturating_sub(self.exact).saturating_sub(self.constant_skid)
    }

    /// The share of this event's summed period; of its samples, if they have no period.
    pub fn percent(&self, counts: &Counts) -> f64 {
        match (self.period, self.samples) {
            (0, 0) => 0.0,
            (0, samples) => 100.0 * counts.samples as f64 / samples as f64,
            (period, _) => 100.0 * counts.period as f64 / period as f64,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Build {
    pub path: String,
    /// In hexadecimal.
    pub build_id: Option<String>,
    /// A digest of its code and debug info, in hexadecimal, if `fieldprof record` took one.
    #[serde(skip_serializing_if = "is_default")]
    pub fingerprint: Option<String>,
}

impl Build {
    /// The last part of its path.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(&self.path)
    }

    /// The types and code of such a binary, as libc's `malloc_chunk`, are not the program's to change.
    pub fn is_system_library(&self) -> bool {
        (self.path.starts_with("/usr/lib") || self.path.starts_with("/lib")) && self.path.contains(".so")
    }
}

/// A type, told from others by its name and structure together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ProfiledType {
    pub name: Arc<str>,
    /// A hash of its name and structure: equal in builds whose layouts agree.
    pub identity: u64,
    pub size: u64,
    /// Whether it has members, unlike `int` or `char *`.
    pub is_aggregate: bool,
    /// Whether a library declares it, so that the program's author cannot change it.
    #[serde(skip_serializing_if = "is_default")]
    pub is_library: bool,
    /// An aggregate's members, with [`Detail::layouts`](crate::Detail::layouts).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<Layout>,
}

/// Why samples have no type.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Unknown {
    /// For scripts: `no_debug_info`.
    pub key: String,
    /// For readers: `no debug info`.
    pub label: String,
    /// What would give them a type, if anything would.
    pub remedy: Option<String>,
}

/// The rows of one event that have the same key.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Group<'a, K> {
    /// Index into [`Profile::events`].
    pub event: usize,
    pub key: K,
    pub counts: Counts,
    /// Hottest first.
    pub rows: Vec<&'a Row>,
}

impl<'a, K: Hash + Eq + Clone> Group<'a, K> {
    /// Sums rows by event and key, leaving out those without a key. The groups are ordered by
    /// event, then hottest first, then by their first row.
    pub fn all(rows: impl IntoIterator<Item = &'a Row>, key: impl Fn(&'a Row) -> Option<K>) -> Vec<Self> {
        // The table holds positions only, so that it stays small when most rows are a group of their own.
        let (hasher, mut places) = (DefaultHashBuilder::default(), HashTable::<(u64, usize)>::new());
        let mut groups = Vec::<Self>::new();
        for row in rows {
            let Some(key) = key(row) else { continue };
            let hash = hasher.hash_one((row.event, &key));
            let is_same =
                |&(_, place): &(_, usize)| groups[place].event == row.event && groups[place].key == key;
            let (_, place) =
                *places.entry(hash, is_same, |known| known.0).or_insert((hash, groups.len())).get();
            match groups.get_mut(place) {
                Some(group) => {
                    group.counts.add(&row.counts);
                    group.rows.push(row);
                }
                None => {
                    groups.push(Self { event: row.event, key, counts: row.counts.clone(), rows: vec![row] })
                }
            }
        }
        for group in &mut groups {
            group.rows.sort_by_key(|row| std::cmp::Reverse(row.counts.heat()));
        }
        groups.sort_by(|a, b| a.event.cmp(&b.event).then(b.counts.heat().cmp(&a.counts.heat())));
        groups
    }
}

impl Profile {
    pub fn samples(&self) -> u64 {
        self.events.iter().fold(0, |sum, event| sum.saturating_add(event.samples))
    }

    /// Sums the rows by event and key: see [`Group::all`].
    pub fn group<'a, K: Hash + Eq + Clone>(
        &'a self,
        key: impl Fn(&'a Row) -> Option<K>,
    ) -> Vec<Group<'a, K>> {
        Group::all(&self.rows, key)
    }

    pub fn type_of(&self, row: &Row) -> Option<&ProfiledType> {
        self.types.get(row.hit()?.ty)
    }

    /// Why a row names no type.
    pub fn reason_of(&self, row: &Row) -> Option<&Unknown> {
        match row.subject {
            Subject::Unknown(reason) => self.reasons.get(reason),
            Subject::Hit(_) => None,
        }
    }

    /// The binary that holds a row's instruction.
    pub fn build_of(&self, row: &Row) -> Option<&Build> {
        self.builds.get(row.build?)
    }

    /// Sets each event's figures to the sums of its rows'.
    pub fn recount(&mut self) {
        for event in &mut self.events {
            (event.samples, event.period, event.exact, event.constant_skid) = (0, 0, 0, 0);
        }
        for Row { event, counts, .. } in &self.rows {
            let Some(event) = self.events.get_mut(*event) else { continue };
            grow(&mut event.samples, counts.samples);
            grow(&mut event.period, counts.period);
            grow(&mut event.exact, counts.exact);
            grow(&mut event.constant_skid, counts.constant_skid);
        }
    }

    /// Whether every index in a row is within its list, and every layout within its limits. Views
    /// rely on this, so check it of a profile that was read from a file.
    pub fn is_consistent(&self) -> bool {
        self.rows.iter().all(|row| {
            self.events.get(row.event).is_some_and(|event| row.counts.counters.len() <= event.counters.len())
                && row.build.is_none_or(|build| build < self.builds.len())
                && (self.type_of(row).is_some() || self.reason_of(row).is_some())
        }) && self.types.iter().filter_map(|ty| ty.layout.as_ref()).all(Layout::is_within_limits)
            && self.heap.iter().all(Heap::is_consistent)
    }
}

/// Lets stored profiles leave out what is empty.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
