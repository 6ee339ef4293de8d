//! The figures of a type or member in one event, as the page shows them.

use fieldprof_profile::{Counts, Event, Group, Memory, Row};
use hashbrown::HashMap;
use serde::Serialize;

use super::parts::shown;
use crate::Loaded;
use crate::output::text::{safe, shorten, thousands};
use crate::picture::{palette, percent};
use crate::report::figures::Notes;
use crate::sources::Sources;
use crate::tree::{Tree, mean_latency, share};

/// A member lists no more source lines than this.
const MOST_SITES: usize = 20;
/// Generated code has lines of any length.
const LONGEST_LINE: usize = 240;

#[derive(Default, Serialize)]
pub struct Figures {
    samples: u64,
    /// Of the event.
    percent: f32,
    /// Of the type.
    share: f32,
    level: usize,
    loads: u64,
    stores: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    latency: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    memory: Vec<(String, String)>,
    #[serde(skip_serializing_if = "String::is_empty")]
    notes: String,
    /// The cause and the owners, in words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    why: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sites: Vec<Site>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more_sites: Option<usize>,
}

/// Samples, share, loads, stores and latency; then `name.c:12`, path, function, binary, the line's
/// text and why that is not quoted, as places in [`Sites::texts`]. A large page is mostly these, so they have no keys.
#[derive(Serialize)]
struct Site(u64, f32, u64, u64, u64, usize, usize, usize, usize, usize, usize);

impl Figures {
    pub fn new(event: &Event, counts: &Counts) -> Self {
        Self {
            samples: counts.samples,
            percent: event.percent(counts) as f32,
            loads: counts.loads,
            stores: counts.stores,
            latency: mean_latency(counts),
            ..Self::default()
        }
    }
}

fn memory_facts(memory: &Memory) -> Vec<(String, String)> {
    let total: f64 = memory.by_level().map(|(_, samples)| samples as f64).sum();
    let level = |(level, samples): (fieldprof_profile::Level, u64)| {
        (level.label().to_owned(), percent(100.0 * samples as f64 / total))
    };
    let counts = [
        ("TLB misses", memory.tlb_misses),
        ("HITM", memory.snoop_hitm),
        ("from a peer", memory.snoop_peer),
        ("locked", memory.locked),
    ];
    let counts = counts.into_iter().filter(|&(_, count)| count > 0);
    memory
        .by_level()
        .map(level)
        .chain(counts.map(|(label, count)| (label.to_owned(), thousands(count))))
        .collect()
}

/// Gives members their figures and source lines, keeping each text once.
pub struct Sites<'a> {
    loaded: &'a Loaded,
    sources: Option<&'a mut Sources>,
    places: HashMap<String, usize>,
    pub texts: Vec<String>,
}

impl<'a> Sites<'a> {
    pub fn new(loaded: &'a Loaded, sources: Option<&'a mut Sources>) -> Self {
        Self { loaded, sources, places: HashMap::new(), texts: Vec::new() }
    }

    pub fn figures(&mut self, tree: &Tree, index: usize, event: usize) -> Option<Figures> {
        let node = &tree.nodes[index];
        let (profile, counts) = (&self.loaded.profile, node.counts(event)?);
        let rows: Vec<&Row> = node.rows.iter().copied().filter(|row| row.event == event).collect();
        let notes = safe(&Notes::of(profile, &rows).joined()).into_owned();
        let share = tree.share(event, counts);
        Some(Figures {
            share: share as f32,
            level: palette::level(share),
            notes,
            why: crate::locality::facts(tree.rows_within(index).filter(|row| row.event == event))
                .iter()
                .map(shown)
                .collect(),
            ..self.of_rows(event, counts, rows)
        })
    }

    /// Some `counts`, with the places where those of them that are in `rows` fell.
    pub fn of_rows(&mut self, event: usize, counts: &Counts, rows: Vec<&Row>) -> Figures {
        // Without a line table, each instruction is a site.
        let sites =
            Group::all(rows, |row| Some((row.source.as_ref().ok_or(row.address), &row.function, row.build)));
        Figures {
            memory: counts.memory.as_deref().map(memory_facts).unwrap_or_default(),
            sites: sites
                .iter()
                .take(MOST_SITES)
                .map(|site| self.site(site.rows[0], &site.counts, counts))
                .collect(),
            more_sites: sites.len().checked_sub(MOST_SITES).filter(|&more| more > 0),
            ..Figures::new(&self.loaded.profile.events[event], counts)
        }
    }

    fn site(&mut self, row: &Row, counts: &Counts, whole: &Counts) -> Site {
        let quote = self.sources.as_mut().and_then(|sources| sources.of_row(self.loaded, row));
        let line = quote.clone().and_then(Result::ok);
        let code = line.as_deref().or(row.instruction.as_deref()).unwrap_or_default();
        let function = fieldprof_profile::without_parameters(row.function.as_deref().unwrap_or_default());
        let source = row.source.as_ref();
        let address = || row.build.map_or("outside any file".to_owned(), |_| format!("{:#x}", row.address));
        Site(
            counts.samples,
            (share(counts, whole) * 100.0).round() as f32 / 100.0,
            counts.loads,
            counts.stores,
            mean_latency(counts).unwrap_or(0),
            self.place(&source.map_or_else(address, |source| source.short())),
            self.place(source.map_or("", |source| &source.file)),
            self.place(&fieldprof_types::shorten(function)),
            self.place(self.loaded.profile.build_of(row).map_or("", |build| build.name())),
            self.place(&shorten(code, LONGEST_LINE)),
            self.place(&quote.and_then(Result::err).map(|why| why.to_string()).unwrap_or_default()),
        )
    }

    fn place(&mut self, text: &str) -> usize {
        *self.places.entry_ref(text).or_insert_with(|| {
            self.texts.push(safe(text).into_owned());
            self.texts.len() - 1
        })
    }
}
