//! Puts what the samples and the code say of a type into the terms of the cost model.

use std::collections::{BTreeMap, BTreeSet};

use fieldprof_profile::CacheLine;
use fieldprof_types::Layout;

use super::cost::{Demand, Model, Touch, Workload};
use super::shape::Shape;
use super::usage::{Reach, Together, Usage};
use crate::lines::Starts;
use crate::sharing::{Contender, Finding, SharingKind};
use crate::watch::{Objects, SiteId, ThreadId, Watch};

/// The hottest this many groups of a type are weighed.
const MOST_GROUPS: usize = 48;
/// And this many are tried for being steps of one job.
const MOST_LINKED: usize = 12;
/// An unknown width is a string's or a lock's, which seldom reach further than this.
const USUAL_WIDTH: u64 = 16;

/// The sharing that a type has a part in, in percent of the samples.
#[derive(Clone, Copy, Default)]
pub(super) struct Contention {
    pub between_members: f64,
    pub between_objects: f64,
    /// For the same bytes.
    pub is_true: bool,
}

impl Contention {
    pub fn of(identity: u64, findings: &[(Finding, Vec<Contender>)], line: CacheLine) -> Self {
        let mut contention = Self::default();
        for (finding, contenders) in findings {
            let mut starts_by_line: BTreeMap<u64, BTreeSet<u64>> = BTreeMap::new();
            for Contender { site, party, .. } in contenders {
                let starts = site.offsets_in(identity).map(|offset| party.address.wrapping_sub(offset));
                starts.for_each(|start| {
                    _ = starts_by_line.entry(line.holding(party.address)).or_default().insert(start)
                });
            }
            match starts_by_line.values().map(BTreeSet::len).max() {
                None => {}
                Some(_) if finding.kind == SharingKind::True => contention.is_true = true,
                Some(1) => contention.between_members += finding.percent,
                Some(_) => contention.between_objects += finding.percent,
            }
        }
        contention
    }
}

/// A group that counts, with the threads that run it.
pub(super) struct Weighed<'u> {
    pub group: &'u Together,
    pub demand: Demand,
    sites: Vec<SiteId>,
    threads: BTreeSet<ThreadId>,
}

pub(super) fn weigh<'u>(
    usage: &'u Usage,
    layout: &Layout,
    watch: &Watch,
    line: CacheLine,
) -> Vec<Weighed<'u>> {
    let weigh = |group: &'u Together| {
        let mut touches: Vec<_> =
            group.reaches.iter().filter_map(|reach| touch(reach, layout, line)).collect();
        touches.sort_by(|a, b| {
            let key = |touch: &Touch| (touch.part, touch.bytes.start, touch.bytes.end, touch.writes);
            key(a).cmp(&key(b)).then(b.chance.total_cmp(&a.chance))
        });
        touches.dedup_by_key(|touch| (touch.part, touch.bytes.clone(), touch.writes));
        touches.sort_by(|a, b| b.chance.total_cmp(&a.chance));
        let sites: Vec<_> =
            group.addresses.iter().filter_map(|&at| watch.sites.find(&group.program, at)).collect();
        let threads = sites.iter().flat_map(|&site| watch.sites.get(site).threads.iter().copied()).collect();
        Weighed { group, demand: Demand { weight: group.percent, touches }, sites, threads }
    };
    let mut weighed: Vec<_> = usage.groups.iter().take(MOST_GROUPS).map(weigh).collect();
    weighed.retain(|each| !each.demand.touches.is_empty());
    // Code that sets every member costs the same in any order, and makes none of them hot.
    let sets_all = |each: &Weighed| {
        let likely = || each.demand.touches.iter().filter(|touch| touch.is_likely());
        let parts: BTreeSet<_> = likely().map(|touch| touch.part).collect();
        likely().all(|touch| touch.writes) && 4 * parts.len() >= 3 * layout.members.len()
    };
    if weighed.iter().filter(|each| !sets_all(each)).map(|each| each.demand.weight).sum::<f64>()
        > usage.percent() / 10.0
    {
        weighed.retain(|each| !sets_all(each));
    }
    weighed
}

fn touch(reach: &Reach, layout: &Layout, line: CacheLine) -> Option<Touch> {
    let part = *reach.indexes.first()? as usize;
    let member = layout.members.get(part)?;
    let size = member.end() - member.offset();
    let start = reach.bytes.start.saturating_sub(member.offset());
    let end = if reach.bytes.is_empty() {
        start + USUAL_WIDTH
    } else {
        reach.bytes.end.saturating_sub(member.offset())
    };
    let (bytes, chance) = match (reach.is_indexed, size) {
        (false, 0) => (start..end.max(start + 1), reach.chance),
        (false, _) => (start.min(size - 1)..end.clamp(start.min(size - 1) + 1, size), reach.chance),
        // A flexible array is often short.
        (true, 0) => (0..1, reach.chance / 2.0),
        (true, _) if size <= line.bytes() => (0..size, reach.chance),
        // Any element of a large array is on a line of its own, wherever the array is.
        (true, _) => (size / 2..size / 2 + 1, reach.chance),
    };
    Some(Touch { part, bytes, chance, writes: reach.writes, is_indexed: reach.is_indexed })
}

pub(super) fn workload(
    shape: &Shape,
    weighed: &[Weighed],
    objects: Option<&Objects>,
    contention: Contention,
    watch: &Watch,
) -> Workload {
    let mut workload = Workload {
        demands: demands(weighed, watch),
        conflicts: Vec::new(),
        starts: objects
            .and_then(|it| it.starts(shape.line))
            .unwrap_or(Starts::aligned(shape.alignment, shape.line)),
        is_walked: objects.is_some_and(Objects::are_walked),
    };
    let is_contended = contention.between_members > 0.0;
    if is_contended || objects.is_none_or(Objects::are_shared) {
        let model = Model::new(shape, &workload);
        // Without a finding, what shares a line does no harm that shows; what is apart stays apart.
        let is_apart = |&pair: &_| !model.share_a_line(&shape.today(), workload.starts, pair);
        workload.conflicts =
            conflicts(weighed, watch).into_iter().filter(|pair| is_contended || is_apart(pair)).collect();
    }
    workload
}

/// Each group's own demand, and a joint one for functions that take turns on an object.
fn demands(weighed: &[Weighed], watch: &Watch) -> Vec<Demand> {
    let mut demands: Vec<_> = weighed.iter().map(|each| each.demand.clone()).collect();
    let mut is_linked = vec![false; weighed.len().min(MOST_LINKED)];
    for first in 0..is_linked.len() {
        if is_linked[first] {
            continue;
        }
        let mut joint = Demand::default();
        let links = (first + 1..is_linked.len()).filter(|&other| !is_linked[other]);
        let links: Vec<_> =
            links.filter(|&other| alternate(&weighed[first], &weighed[other], watch)).collect();
        for &index in links.iter().chain(links.first().map(|_| &first)) {
            is_linked[index] = true;
            // A step with few samples may run seldom.
            let pace = (weighed[index].demand.weight / weighed[first].demand.weight * 10.0).min(1.0);
            let touches = demands[index].touches.iter();
            joint.touches.extend(touches.map(|touch| Touch { chance: touch.chance * pace, ..touch.clone() }));
            joint.weight += 0.75 * demands[index].weight;
            demands[index].weight *= 0.25;
        }
        joint.touches.sort_by(|a, b| b.chance.total_cmp(&a.chance));
        demands.extend((!links.is_empty()).then_some(joint));
    }
    demands
}

/// Whether one group is in a function that the other's loop may call, and their samples are mixed
/// as finely as chance would mix them.
fn alternate(a: &Weighed, b: &Weighed, watch: &Watch) -> bool {
    if a.group.function_entry == b.group.function_entry || (a.group.is_loop && b.group.is_loop) {
        return false;
    }
    let follows = |from: &Weighed, to: &Weighed| -> f64 {
        let pairs = from.sites.iter().flat_map(|&from| to.sites.iter().map(move |&to| (from, to)));
        pairs.filter_map(|pair| watch.transitions.get(&pair)).sum::<u64>() as f64
    };
    let mixed = follows(a, b) * follows(b, a);
    mixed >= 9.0 && 4.0 * mixed >= follows(a, a) * follows(b, b)
}

/// The pairs of members of which one thread writes the first while another uses the second.
fn conflicts(weighed: &[Weighed], watch: &Watch) -> BTreeSet<(usize, usize)> {
    let total: f64 = weighed.iter().map(|each| each.demand.weight).sum();
    let mut writers: BTreeMap<usize, BTreeSet<ThreadId>> = BTreeMap::new();
    let mut users = writers.clone();
    let mut written_together = BTreeSet::new();
    for each in weighed.iter().filter(|each| each.demand.weight * 200.0 >= total) {
        let likely = || each.demand.touches.iter().filter(|touch| touch.is_likely());
        for touch in likely() {
            users.entry(touch.part).or_default().extend(&each.threads);
            if touch.writes {
                writers.entry(touch.part).or_default().extend(&each.threads);
                written_together
                    .extend(likely().filter(|other| other.writes).map(|other| (touch.part, other.part)));
            }
        }
    }
    let recording = |thread: &ThreadId| watch.threads.get_index(*thread as usize).map(|(key, _)| key.0);
    let are_rivals = |one: &ThreadId, other: &ThreadId| one != other && recording(one) == recording(other);
    let pairs = writers.iter().flat_map(|written| users.iter().map(move |used| (written, used)));
    let clash = |&((&a, writers), (&b, users)): &((&usize, &BTreeSet<_>), (&usize, &BTreeSet<_>))| {
        !written_together.contains(&(a, b))
            && writers.iter().any(|one| users.iter().any(|other| are_rivals(one, other)))
    };
    pairs.filter(clash).map(|((&a, _), (&b, _))| (a.min(b), a.max(b))).collect()
}
