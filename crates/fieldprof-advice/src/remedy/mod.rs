//! Fits a remedy to each cause of waiting, and ranks the remedies by the time that they should save.

mod container;
mod layout;
mod pages;
mod pool;
mod prefetch;
mod words;

use std::collections::BTreeMap;

use fieldprof_profile::{Cause, Profile, Row, Source};
use fieldprof_program::Program;
use fieldprof_source::Patch;
use fieldprof_types::{Language, TypeGraph, TypeId};
use serde::Serialize;

use crate::advise::Advised;
use crate::binaries::Binaries;
use crate::sharing::Finding;
use crate::watch::Watch;

/// With less waiting than this, in percent, data layout is not the program's problem.
const LEAST_WAITING: f64 = 10.0;
/// A smaller gain, in percent, could not be measured.
const LEAST_GAIN: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RemedyKind {
    Reorder,
    Split,
    Shrink,
    Pad,
    Prefetch,
    Container,
    Pool,
    HugePages,
}

impl RemedyKind {
    pub fn key(self) -> &'static str {
        ["reorder", "split", "shrink", "pad", "prefetch", "container", "pool", "huge_pages"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Remedy {
    pub kind: RemedyKind,
    /// The type that is accessed, or that would change.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    pub owner: Option<String>,
    /// The line to change, or else the one that waits most.
    #[serde(rename = "where", serialize_with = "as_text")]
    pub place: Option<Source>,
    pub function: Option<String>,
    /// The share of the program's CPU time that it should save.
    pub gain_percent: f64,
    /// The bytes of the heap's peak that it should save, if the heap was followed.
    pub saved_bytes: Option<u64>,
    /// For a pool, the allocation to change.
    pub site: Option<String>,
    /// What to do, as a sentence.
    pub action: String,
    /// What was seen, as sentences.
    pub evidence: Vec<String>,
    /// Code in the program's language that shows the change, if there is no patch.
    pub sketch: Option<String>,
    /// A unified diff, unless the file lies outside the project or is not UTF-8.
    pub patch: Option<String>,
    pub environment: Option<BTreeMap<String, String>>,
    /// For a prefetch, how many passes ahead.
    pub distance: Option<u64>,
    #[serde(skip)]
    pub edits: Option<Patch>,
    /// The binary that waits.
    #[serde(skip)]
    pub build: Option<usize>,
}

fn as_text<S: serde::Serializer>(place: &Option<Source>, out: S) -> Result<S::Ok, S::Error> {
    place.as_ref().map(|it| format!("{}:{}", it.file, it.line)).serialize(out)
}

impl Remedy {
    fn new(kind: RemedyKind, gain_percent: f64, action: String) -> Self {
        let (type_name, owner, place, function, evidence, sketch) = Default::default();
        let (patch, environment, distance, edits, build) = Default::default();
        Self {
            kind,
            type_name,
            owner,
            place,
            function,
            gain_percent,
            saved_bytes: None,
            site: None,
            action,
            evidence,
            sketch,
            patch,
            environment,
            distance,
            edits,
            build,
        }
    }

    /// Names the owner of most of some waits, and that owner's main type and line.
    fn about(mut self, waits: &[&Wait]) -> Self {
        let owner = most(waits, |wait| wait.row.owner.as_ref().map(|owner| &owner.name));
        let may_be_its = |wait: &&Wait| wait.row.owner.as_ref().is_none_or(|it| Some(&it.name) == owner);
        let waits: &[_] = &Vec::from_iter(waits.iter().copied().filter(may_be_its));
        self.owner = owner.map(|name| name.to_string());
        self.type_name =
            most(waits, |wait| Some(wait.program.debug()?.name(wait.ty?))).map(|name| name.to_string());
        let place = most(waits, |wait| Some(wait.row.place()).filter(|place| place.1.is_some()));
        (self.function, self.place) =
            place.map_or((None, None), |(function, line)| (function.map(words::function), line.cloned()));
        Self { build: most(waits, |wait| wait.row.build), ..self }
    }
}

/// The samples of one access that waits for memory.
struct Wait<'a> {
    row: &'a Row,
    program: &'a Program,
    /// The type that is accessed.
    ty: Option<TypeId>,
    percent: f64,
}

impl Wait<'_> {
    fn language(&self) -> Language {
        let file = self.row.place().1.map_or("", |source| &source.file);
        match file.rsplit('.').next() {
            Some("rs") => Language::Rust,
            Some("go") => Language::Go,
            _ if self.row.function.as_ref().is_some_and(|name| name.contains(['(', ':'])) => Language::Cpp,
            Some("c" | "h") | None => Language::C,
            Some(_) => Language::Cpp,
        }
    }
}

fn percent(waits: &[&Wait]) -> f64 {
    waits.iter().fold(0.0, |sum, wait| sum + wait.percent)
}

fn grouped<'w, 'a, K: Ord>(
    waits: &[&'w Wait<'a>],
    key: impl Fn(&'w Wait<'a>) -> Option<K>,
) -> BTreeMap<K, Vec<&'w Wait<'a>>> {
    let mut groups: BTreeMap<K, Vec<_>> = BTreeMap::new();
    waits
        .iter()
        .filter_map(|&wait| Some((key(wait)?, wait)))
        .for_each(|(key, wait)| groups.entry(key).or_default().push(wait));
    groups
}

/// The key of most of the time.
fn most<'w, 'a, K: Ord>(waits: &[&'w Wait<'a>], key: impl Fn(&'w Wait<'a>) -> Option<K>) -> Option<K> {
    grouped(waits, key).into_iter().max_by(|a, b| percent(&a.1).total_cmp(&percent(&b.1))).map(|(key, _)| key)
}

pub(crate) fn remedies(
    profile: &Profile,
    binaries: &Binaries,
    watch: &Watch,
    advised: &Advised,
    findings: &[Finding],
) -> Vec<Remedy> {
    let share = |row: &Row| profile.events[row.event].percent(&row.counts) / profile.events.len() as f64;
    let with_cause = |cause| profile.rows.iter().filter(move |row| row.locality.cause == cause);
    let contended: f64 = with_cause(Cause::Contention).map(share).sum();
    let waits_much = with_cause(Cause::Memory).map(share).sum::<f64>() + contended >= LEAST_WAITING;
    let wait = |row| {
        let row: &Row = row;
        let program = binaries.program(row.build?)?;
        let analysis = program.analyse(row.address).ok().filter(|_| row.hit().is_some() && row.via.is_none());
        let ty = analysis.and_then(|it| Some(it.access_at(row.address)?.target.as_ref().ok()?.ty));
        Some(Wait { row, program, ty, percent: share(row) })
    };
    let waits: Vec<_> = with_cause(Cause::Memory).filter(|_| waits_much).filter_map(wait).collect();
    let waits: Vec<_> = waits.iter().collect();

    let mut remedies = layout::remedies(advised, findings, profile, contended);
    remedies.extend(prefetch::remedies(&waits, binaries));
    let heap = profile.heap.as_ref().filter(|heap| !heap.stocks.is_empty());
    // A C library's own lists, such as the allocator's, are no containers of the program.
    let is_librarys = |wait: &Wait| {
        wait.language() == Language::C
            && wait.row.via.is_none()
            && wait.row.build.is_some_and(|it| profile.builds[it].is_system_library())
    };
    let own = Vec::from_iter(waits.iter().copied().filter(|wait| !is_librarys(wait)));
    remedies.extend(container::remedies(&own, binaries, heap.is_none().then_some(watch)));
    remedies.extend(heap.into_iter().flat_map(|heap| pool::of_sites(&waits, heap)));
    // Time in the kernel has no samples, but is part of the run.
    let unsampled =
        if profile.cpu_time > 0 { profile.unsampled_time as f64 / profile.cpu_time as f64 } else { 0.0 };
    remedies.iter_mut().for_each(|remedy| remedy.gain_percent *= 1.0 - unsampled);
    remedies.extend(pages::remedy(&waits, profile, binaries, unsampled));
    remedies
        .iter_mut()
        .filter(|it| !waits_much || it.gain_percent < LEAST_GAIN)
        .for_each(|it| it.gain_percent = 0.0);
    remedies.retain(|remedy| remedy.gain_percent > 0.0 || remedy.saved_bytes > Some(0));
    remedies
        .sort_by(|a, b| b.gain_percent.total_cmp(&a.gain_percent).then(b.saved_bytes.cmp(&a.saved_bytes)));
    for remedy in &mut remedies {
        let diff = remedy.edits.as_ref().map(|edits| edits.diff(binaries.project.root()));
        remedy.evidence.extend(matches!(diff, Some(None)).then(words::outside_project));
        remedy.patch = diff.flatten().and_then(|diff| String::from_utf8(diff).ok());
        remedy.sketch.take_if(|_| remedy.patch.is_some());
    }
    remedies
}
