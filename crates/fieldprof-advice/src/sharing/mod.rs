//! Cache lines that threads contend for, by member name.

mod classify;
mod label;

use std::collections::{BTreeMap, BTreeSet};

use fieldprof_profile::{Profile, Source, source_at};
use fieldprof_types::Language;
use indexmap::IndexSet;
use serde::Serialize;

use crate::watch::{Space, Spot, ThreadId, Watch};
use crate::words::{Aligned, Fix};
pub use classify::Cause;
use classify::Clash;
pub(crate) use label::Contender;
use label::Datum;

/// A finding needs this share of an event's samples, in percent.
const LEAST_PERCENT: f64 = 0.5;

/// Whether the threads need the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SharingKind {
    /// They use different bytes of the line, so a layout can part them.
    False,
    True,
}

/// Cache lines that threads use at once, at least one of them writing, all for the same reason.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    pub kind: SharingKind,
    /// What has put the data together.
    pub cause: Cause,
    /// The type of the data; `None` if it has several, or none that is known.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// The members, and the variables that have none.
    pub fields: Vec<String>,
    /// The global variables that hold them.
    pub variables: Vec<String>,
    pub lines: usize,
    /// The costliest line as `0x…`: an address, or a file offset if `shared_mapping` is set.
    pub address: String,
    pub shared_mapping: bool,
    /// Whether the threads ran at the same instant. On a busy machine they may only have run in
    /// alternate time slices, and then the samples do not show what contention would cost.
    pub simultaneous: bool,
    pub samples: u64,
    /// Their share of the period, in the event where that is largest.
    pub percent: f64,
    /// Those of them for which the hardware reports a HITM or peer snoop.
    pub snoop_samples: u64,
    /// By process and id.
    pub threads: Vec<Thread>,
    /// By field, costliest first within each.
    pub accesses: Vec<SharedAccess>,
    pub fix: Fix,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Thread {
    pub pid: i32,
    pub tid: i32,
    pub name: Option<String>,
}

/// What one source line does to a contended line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SharedAccess {
    pub field: String,
    pub writes: bool,
    pub function: Option<String>,
    pub source: Option<Source>,
    pub threads: Vec<i32>,
    /// Its samples. It may have none, if it runs together with an access that has.
    pub samples: u64,
}

/// The contended lines of a recording, costliest first. The profile is of the samples that were watched.
pub fn sharing(watch: &Watch, profile: &Profile) -> Vec<Finding> {
    contention(watch, profile).into_iter().map(|(finding, _)| finding).collect()
}

pub(crate) fn contention<'w>(watch: &'w Watch, profile: &Profile) -> Vec<(Finding, Vec<Contender<'w>>)> {
    let mut alike: BTreeMap<_, Vec<Case>> = BTreeMap::new();
    for (place, line) in watch.traffic.contended() {
        let contenders = label::contenders(&watch.sites, line, watch.traffic.line);
        for clash in classify::clashes(&contenders, |one, other| watch.traffic.may_coincide(line, one, other))
        {
            let variables: BTreeSet<_> =
                clash.contenders.iter().filter_map(|each| each.global.clone()).collect();
            alike.entry((clash.cause, clash.type_name.clone(), variables)).or_default().push(Case {
                place,
                clash,
                is_simultaneous: line.is_simultaneous(),
            });
        }
    }
    let mut found: Vec<_> =
        alike.into_values().filter_map(|clashes| describe(watch, profile, clashes)).collect();
    found.retain(|(finding, _)| finding.percent >= LEAST_PERCENT);
    found.sort_by(|a, b| b.0.percent.total_cmp(&a.0.percent));
    found
}

struct Case<'w> {
    place: Spot,
    clash: Clash<'w>,
    is_simultaneous: bool,
}

fn describe<'w>(
    watch: &Watch,
    profile: &Profile,
    clashes: Vec<Case<'w>>,
) -> Option<(Finding, Vec<Contender<'w>>)> {
    let samples = |contenders: &[Contender]| contenders.iter().map(|each| each.party.samples).sum::<u64>();
    let Case { place, clash: costliest, .. } =
        clashes.iter().max_by_key(|case| samples(&case.clash.contenders))?;
    let all: Vec<_> = clashes.iter().flat_map(|case| case.clash.contenders.iter().cloned()).collect();
    let fields = Vec::from_iter(all.iter().map(Contender::field).collect::<IndexSet<_>>());
    let variables: BTreeSet<_> = all.iter().filter_map(|each| each.global.clone()).collect();
    let threads: BTreeSet<_> = all.iter().map(|each| each.party.thread).collect();
    let mut threads: Vec<_> = threads.into_iter().filter_map(|thread| named(watch, thread)).collect();
    threads.sort_by_key(|thread| (thread.pid, thread.tid));
    let finding = Finding {
        kind: if costliest.cause == Cause::SameData { SharingKind::True } else { SharingKind::False },
        cause: costliest.cause,
        type_name: costliest.type_name.clone(),
        variables: variables.into_iter().collect(),
        lines: clashes.len(),
        address: format!("{:#x}", place.address),
        shared_mapping: matches!(place.space, Space::File(..)),
        simultaneous: clashes.iter().any(|case| case.is_simultaneous),
        samples: samples(&all),
        percent: percent(watch, profile, &all),
        snoop_samples: all.iter().map(|each| each.party.snoops).sum(),
        threads,
        accesses: accesses(watch, &fields, &all),
        fix: fix(costliest, &all, watch.traffic.line.bytes()),
        fields,
    };
    Some((finding, all))
}

fn percent(watch: &Watch, profile: &Profile, contenders: &[Contender]) -> f64 {
    let share = |event: &fieldprof_profile::Event| {
        let mut counts = fieldprof_profile::Counts::default();
        for party in
            contenders.iter().map(|each| each.party).filter(|p| watch.events[p.event as usize] == event.name)
        {
            counts.samples += party.samples;
            counts.period = counts.period.saturating_add(party.period);
        }
        event.percent(&counts)
    };
    profile.events.iter().map(share).fold(0.0, f64::max)
}

fn named(watch: &Watch, thread: ThreadId) -> Option<Thread> {
    let (&(_, pid, tid, _), watched) = watch.threads.get_index(thread as usize)?;
    Some(Thread { pid, tid, name: watched.name.as_deref().map(str::to_owned) })
}

fn accesses(watch: &Watch, fields: &[String], contenders: &[Contender]) -> Vec<SharedAccess> {
    let (mut merged, mut code) = (BTreeMap::<_, (BTreeSet<i32>, u64)>::new(), BTreeMap::new());
    for each @ Contender { party, site, .. } in contenders {
        let (function, source) = code.entry(party.site).or_insert_with(|| {
            let function = site.program.function_at(site.access.address).map(|code| code.name.to_string());
            (function, source_at(&site.program, site.access.address))
        });
        let (threads, samples) =
            merged.entry((each.field(), party.writes, function.clone(), source.clone())).or_default();
        threads.extend(named(watch, party.thread).map(|thread| thread.tid));
        *samples += party.samples;
    }
    let accesses = merged.into_iter().map(|((field, writes, function, source), (threads, samples))| {
        SharedAccess { field, writes, function, source, threads: Vec::from_iter(threads), samples }
    });
    let mut accesses: Vec<_> = accesses.collect();
    accesses.sort_by_key(|each| (fields.iter().position(|field| *field == each.field), !each.samples));
    accesses
}

fn fix(clash: &Clash, all: &[Contender], line: u64) -> Fix {
    let of_writers = |name: fn(&Contender) -> Option<String>| {
        Vec::from_iter(all.iter().filter(|each| each.party.writes).filter_map(name).collect::<BTreeSet<_>>())
    };
    let written = of_writers(|each| Some(each.field()));
    let aligned = match all.iter().map(|each| each.language).find(|&it| it != Language::C) {
        Some(Language::Rust) => Aligned::Rust(line),
        Some(Language::Go) => Aligned::Go(line),
        _ => Aligned::C(line),
    };
    let is_plain_member =
        |each: &Contender| matches!(&each.datum, Datum::Member(path) if !path.has_elements());
    match (clash.cause, &clash.type_name) {
        (Cause::SameData, _) => Fix::CopyPerThread,
        (Cause::Members, _) => Fix::PartMembers(written, aligned),
        (Cause::Elements, Some(ty)) if all.iter().all(is_plain_member) => Fix::AlignType(ty.clone(), aligned),
        (Cause::Elements, _) => Fix::PadElements(written, line),
        (Cause::Globals, _) => Fix::AlignVariables(of_writers(|each| each.global.clone()), aligned),
        (Cause::Neighbours, _) => Fix::AlignAllocation(written, line),
    }
}
