//! Gives each tally's drafts their owners and causes, and picks the one that its samples count for.

use std::collections::BTreeMap;
use std::sync::Arc;

use fieldprof_flow::provenance::Cell;
use fieldprof_image::FileId;
use fieldprof_perfdata::{CpuMode, Header};
use hashbrown::HashMap;
use rayon::prelude::*;

use super::draft::Draft;
use super::suspect::Start;
use super::{sites, unsighted};
use crate::cause::{self, Caches, Judge, Sighting};
use crate::charge;
use crate::fold::{Fold, Witness};
use crate::owner::{self, Activation, Course};
use crate::{Cause, Locality};

/// An owner is sought through this many callers.
pub(crate) const OWNER_DEPTH: usize = 10;

/// An instruction with fewer samples has too few to be judged for each of its owners.
const HOT: u64 = 12;

/// The drafts of one tally. The first counts, unless another waits for its data.
pub(super) type Drafts = Vec<Draft>;

/// Unless owners `are_wanted`, they are found only where the causes go by them.
pub(super) fn find_owners(fold: &Fold, tallies: &mut [Drafts], are_wanted: bool) {
    let code = |draft: &Draft| (draft.row.event, draft.file, draft.row.address);
    let mut samples: HashMap<_, u64> = HashMap::new();
    for draft in tallies.iter().flatten() {
        *samples.entry(code(draft)).or_default() += draft.row.counts.samples;
    }
    tallies.par_iter_mut().flatten().for_each(|draft| {
        draft.is_hot = samples[&code(draft)] >= HOT;
        find_owner(fold, draft, are_wanted);
    });
}

fn find_owner(fold: &Fold, draft: &mut Draft, is_wanted: bool) -> Option<()> {
    let start = draft.start?;
    let stack = charge::returns(fold, &fold.tallies[draft.tally].0, OWNER_DEPTH);
    let program = charge::program(fold, draft.file?)?;
    let address = draft.row.address;
    let function = Activation::running(program, program.entry_of(address), stack.get(draft.height..)?)?;
    let provenance = &function.provenance;
    let cell: &Cell = match start {
        Start::Operand => &provenance.touch_at(address)?.cell,
        Start::Source => &provenance.touch_at(address)?.source.as_ref()?.0,
        Start::Argument(register) => {
            let mut arguments = provenance.calls.iter().flat_map(|call| &call.arguments);
            &arguments.find(|passed| passed.0 == register && passed.1.at == address)?.1
        }
    };
    draft.row.owner =
        (is_wanted || draft.is_hot).then(|| owner::owner(&function, cell).map(Arc::new)).flatten();
    draft.course = owner::course(&function, cell, draft.is_hot);
    Some(())
}

/// The samples whose addresses are judged together. Code that two containers share is judged for each.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Access {
    event: usize,
    code: (Option<FileId>, u64, Option<Start>),
    owner: Option<Arc<str>>,
}

impl Access {
    fn of(draft: &Draft) -> Self {
        let owner = draft.row.owner.as_ref().filter(|_| draft.is_hot).map(|owner| owner.name.clone());
        Self { event: draft.row.event, code: (draft.file, draft.row.address, draft.start), owner }
    }
}

pub(super) fn find_causes(fold: &Fold, header: &Header, caches: Caches, tallies: &mut [Drafts]) {
    let positions: HashMap<_, _> =
        tallies.iter().enumerate().map(|(at, drafts)| (drafts[0].tally, at)).collect();
    let sight = |witness: &Witness| -> Option<(usize, Vec<Option<Sighting>>)> {
        let at = *positions.get(&(witness.tally as usize))?;
        let space_of = |address| space_of(fold, witness, address);
        let sight = |draft: &Draft| draft.probe.as_ref()?.sight(witness, caches.line, space_of);
        Some((at, tallies[at].iter().map(sight).collect()))
    };
    let sightings: Vec<_> = fold.witnesses.kept.par_iter().filter_map(sight).collect();
    if fold.heap.is_some() {
        let seen =
            fold.witnesses.kept.iter().filter(|witness| positions.contains_key(&(witness.tally as usize)));
        seen.zip(&sightings)
            .for_each(|(witness, (at, all))| sites::note(fold, witness, all, &mut tallies[*at]));
    }
    let judge = Judge::new(sightings.iter().filter_map(|(_, of_drafts)| of_drafts[0].as_ref()), caches);

    let mut accesses: BTreeMap<Access, (Vec<&Sighting>, Vec<Option<Course>>)> = BTreeMap::new();
    for (at, of_drafts) in &sightings {
        let drafts = &tallies[*at];
        // A routine's first draft stands in for its sides, which have their own sightings.
        let stand_ins = usize::from(drafts[0].height > 0 && drafts.len() > 1);
        let mut seen = Vec::new();
        for (draft, sighting) in drafts.iter().zip(of_drafts).skip(stand_ins) {
            let (access, Some(sighting)) = (Access::of(draft), sighting) else { continue };
            if !seen.contains(&(access.code, draft.is_ahead)) {
                seen.push((access.code, draft.is_ahead));
                let (all, courses) = accesses.entry(access).or_default();
                all.push(sighting);
                courses.push(draft.course);
            }
        }
    }
    let judge_one = |(access, (sightings, mut courses)): (Access, (Vec<&Sighting>, Vec<_>))| {
        courses.sort_unstable();
        let commonest = courses.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).and_then(|run| run[0]);
        (access, judge.locality(sightings, commonest))
    };
    let localities: HashMap<_, _> =
        accesses.into_par_iter().map(judge_one).collect::<Vec<_>>().into_iter().collect();

    let mut is_judged = vec![false; header.events.len()];
    for draft in tallies.iter_mut().flatten() {
        let event = &header.events[draft.row.event];
        let mut locality = localities.get(&Access::of(draft)).copied().unwrap_or_default();
        // The addresses of faults and breakpoints say nothing of time.
        locality.cause = if event.is_timer() { locality.cause } else { Cause::Unsure };
        locality.cause =
            draft.row.counts.memory.as_deref().and_then(cause::by_hardware).unwrap_or(locality.cause);
        is_judged[draft.row.event] |= locality.cause != Cause::Unsure;
        draft.row.locality = locality;
    }
    find_global_owners(fold, &sightings, tallies);
    for drafts in tallies.iter_mut() {
        drafts.retain(|draft| !draft.is_ahead);
        // Of the sides of a routine, the sampled one is the later draft.
        let is_own_waiting = drafts[0].row.locality.cause.is_waiting() && drafts[0].height == 0;
        let waiting = drafts.iter().skip(1).position(|draft| draft.row.locality.cause.is_waiting());
        match waiting.filter(|_| !is_own_waiting) {
            Some(other) => drafts.swap(0, other + 1),
            None if drafts[0].height > 0 && drafts.len() > 1 => {
                drafts[0].row.locality = drafts[drafts.len() - 1].row.locality
            }
            None if drafts[0].is_idle && is_judged[drafts[0].row.event] => {
                drafts[0].row.locality = Locality { cause: Cause::Cached, ..Locality::default() };
            }
            None => {}
        }
        drafts.truncate(1);
    }
    unsighted::judge_by_likeness(tallies);
    unsighted::judge_by_time(header, tallies);
}

/// Where no pointer leads to an owner, the sampled addresses may lie in a global.
fn find_global_owners(fold: &Fold, sightings: &[(usize, Vec<Option<Sighting>>)], tallies: &mut [Drafts]) {
    let is_unowned = |draft: &Draft| draft.row.owner.is_none() && draft.height == 0;
    let mut addresses: HashMap<usize, Vec<u64>> = HashMap::new();
    for (at, of_drafts) in sightings.iter().filter(|(at, _)| is_unowned(&tallies[*at][0])) {
        addresses.entry(*at).or_default().extend(of_drafts[0].as_ref().and_then(|it| it.link_address));
    }
    for (at, addresses) in addresses {
        let draft = &mut tallies[at][0];
        let program = draft.file.and_then(|file| charge::program(fold, file));
        let owner = program.and_then(|program| owner::global_around(program, &addresses, draft.row.address));
        draft.row.owner = owner.map(Arc::new);
    }
}

/// Processes agree on the kernel's addresses, and on offsets into a file that they both map shared.
fn space_of(fold: &Fold, witness: &Witness, address: u64) -> (u64, u64) {
    const FILES: u64 = 1 << 62;
    match fold.processes.lookup(CpuMode::User, witness.pid, address).filter(|at| at.shared) {
        Some(at) => (FILES | at.file.index() as u64, at.offset),
        None if address >> 63 == 1 => (0, address),
        None => (witness.space, address),
    }
}
