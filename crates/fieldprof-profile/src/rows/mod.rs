//! Turns tallies into a profile's rows, one sampled function at a time.

mod choose;
mod draft;
mod sites;
mod source;
mod suspect;
mod tables;
mod unsighted;

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fieldprof_flow::{Facts, Reason};
use fieldprof_image::FileId;
use fieldprof_perfdata::{Header, Precision};
use fieldprof_program::{Code, Program, Readings};
use hashbrown::HashMap;
use indexmap::IndexMap;
use rayon::prelude::*;

use crate::binaries::Binary;
use crate::cause::Caches;
use crate::charge::{self, Charge};
use crate::fold::{Fold, Spot};
use crate::heap::Census;
use crate::observe::Charged;
use crate::{CacheLine, Cause, Filter, Profile, Profiler, Stage};
use choose::Drafts;
pub(crate) use choose::OWNER_DEPTH;
use draft::{Draft, Drafter};
pub use source::source_at;
use suspect::Suspect;

/// Bytes of code.
const LARGE_FUNCTION: u64 = 8 << 10;

/// A profile without its warnings, and what they are made from.
pub(crate) struct Made {
    pub profile: Profile,
    pub binaries: Vec<Arc<Binary>>,
    /// For each event, whether it is precise sampling of loads.
    pub samples_loads: Vec<bool>,
    /// The build and entry of the functions that hold a `rep` string instruction, in order.
    pub repeats: Vec<(usize, u64)>,
    /// What each tally is charged to, if the samples are to be shown one by one.
    pub charged: Vec<Option<Box<Charged>>>,
}

struct Sampled {
    tally: usize,
    spot: Spot,
    code: Option<Arc<Code>>,
}

impl Sampled {
    fn function(&self) -> (Option<FileId>, Option<u64>) {
        (self.spot.file(), self.code.as_ref().map(|code| code.entry))
    }

    /// Outside any function, each spot may have a reason of its own.
    fn shares_analysis(&self, other: &Self) -> bool {
        self.function() == other.function() && (self.code.is_some() || self.spot == other.spot)
    }

    fn code_size(&self) -> u64 {
        let ranges = self.code.iter().flat_map(|code| &code.ranges);
        ranges.map(|range| range.end.saturating_sub(range.start)).fold(0, u64::saturating_add)
    }
}

pub(crate) fn make(fold: &Fold, header: &Header, profiler: &Profiler, line: CacheLine) -> Made {
    let sampled = by_function(fold, &profiler.filter);
    let mut functions: Vec<_> = sampled.chunk_by(Sampled::shares_analysis).collect();
    // A large function that starts last ends alone. Small ones stay in order, near their debug info.
    functions.sort_by_key(|function| Reverse(function[0].code_size() / LARGE_FUNCTION));
    let drafter = Drafter::new(fold, header);
    let done = AtomicUsize::new(0);
    let draft = |function: &&[Sampled]| {
        let drafts = draft_function(fold, &drafter, function, profiler);
        (profiler.progress)(Stage::Analysing(done.fetch_add(1, Ordering::Relaxed) + 1, functions.len()));
        drafts
    };
    // One function can cost a thousand times another, so each is a task of its own.
    let mut tallies: Vec<Drafts> = functions.par_iter().with_max_len(1).flat_map_iter(draft).collect();
    if profiler.needs_provenance(fold) {
        choose::find_owners(fold, &mut tallies, profiler.detail.owners);
    }
    choose::find_causes(fold, header, Caches::new(&header.caches, line), &mut tallies);
    let mut census = Census::new(fold);
    census.iter_mut().for_each(|census| sites::split(census, &mut tallies));
    let drafts = tallies.par_iter_mut().filter_map(|drafts| finish(fold, &mut drafts[0], profiler)).collect();
    let of_heap = census.iter().flat_map(Census::files);
    let mut made = tables::assemble(fold, header, drafts, of_heap, profiler.detail);
    made.profile.recount();
    let programs = |build: usize| made.binaries[build].opened_program().map(|it| &**it);
    made.profile.heap = census.map(|census| census.into_heap(&made.profile, programs, profiler));
    made
}

/// The tallies that the filter may keep, with those of one function next to each other.
fn by_function(fold: &Fold, filter: &Filter) -> Vec<Sampled> {
    const CHUNK: usize = 512;
    let spot = |(tally, (key, _)): (usize, &(crate::fold::Key, _))| Sampled {
        tally,
        spot: fold.sites.spot(key.site),
        code: None,
    };
    let mut sampled: Vec<_> = fold.tallies.iter().enumerate().map(spot).collect();
    sampled.par_sort_unstable_by_key(|sampled| (sampled.spot, sampled.tally));
    sampled.par_chunks_mut(CHUNK).for_each(|chunk| {
        let mut last: Option<(FileId, Arc<Code>)> = None;
        for sampled in chunk {
            let Spot::In(file, offset) = sampled.spot else { continue };
            let Ok((program, address)) = fold.binaries.get(file).locate(offset) else { continue };
            let holds = |code: &Code| code.ranges.iter().any(|range| range.contains(&address));
            if !last.as_ref().is_some_and(|(known, code)| *known == file && holds(code)) {
                last = program.function_at(address).map(|code| (file, Arc::new(code)));
            }
            sampled.code = last.as_ref().map(|(_, code)| code.clone());
        }
    });
    if filter.goes_by_code() {
        // A sample with callers may yet be charged to one of them.
        sampled.retain(|sampled| {
            let build = sampled.spot.file().map(|file| fold.binaries.get(file).build());
            let function = sampled.code.as_ref().map(|code| &*code.name);
            fold.tallies[sampled.tally].0.callers != 0
                || filter.accepts_code(build.as_ref(), function.into_iter())
        });
    }
    sampled.par_sort_by_key(Sampled::function);
    sampled
}

fn draft_function(fold: &Fold, drafter: &Drafter, function: &[Sampled], profiler: &Profiler) -> Vec<Drafts> {
    let program = function[0].spot.file().and_then(|file| charge::program(fold, file));
    let mut by_readings: IndexMap<Readings, Vec<&Sampled>, hashbrown::DefaultHashBuilder> =
        IndexMap::default();
    let mut by_callers = HashMap::new();
    for sampled in function {
        let key = &fold.tallies[sampled.tally].0;
        let readings = by_callers.entry(key.callers).or_insert_with(|| {
            let located = program.zip(sampled.code.as_ref());
            located
                .map(|(program, code)| charge::readings(fold, key, program, code.entry))
                .unwrap_or_default()
        });
        by_readings.entry(readings.clone()).or_default().push(sampled);
    }
    let address = |program: &Program| match (&function[0].code, function[0].spot) {
        (Some(code), _) => Some(code.entry),
        (None, Spot::In(_, offset)) => program.image().address_of_offset(offset),
        (None, Spot::Nowhere(_)) => None,
    };
    let drafts = |(readings, sampled): (&Readings, &Vec<&Sampled>)| {
        let draft = |facts: Option<Result<&Facts, Reason>>| {
            draft_as(fold, drafter, sampled, readings, facts, profiler)
        };
        let Some((program, entry)) = program.and_then(|program| Some((program, address(program)?))) else {
            return draft(None);
        };
        if fold.spool.is_some() {
            // It is kept for the pass over single samples.
            drop(program.analyse_as(entry, readings));
        }
        program.with_facts(entry, readings, |facts| draft(Some(facts)))
    };
    by_readings.iter().flat_map(drafts).collect()
}

fn draft_as(
    fold: &Fold,
    drafter: &Drafter,
    function: &[&Sampled],
    readings: &Readings,
    analysis: Option<Result<&Facts, Reason>>,
    profiler: &Profiler,
) -> Vec<Drafts> {
    let (file, code) = (function[0].spot.file(), function[0].code.as_deref());
    let program = file.and_then(|file| charge::program(fold, file));
    let shared = code.zip(program.and_then(|program| program.debug())).filter(|_| !readings.is_described());
    let shared: Option<[Arc<str>; 2]> = shared.map(|(code, debug)| {
        [readings.function(&code.name), readings.candidates(&code.name, debug)].map(Arc::from)
    });
    let shared_by = code.filter(|_| shared.is_some()).map(|code| readings.names(&code.name));
    let has_repeat = matches!(analysis, Some(Ok(facts)) if facts.has_repeat());
    let facts = analysis.and_then(Result::ok).zip(program).filter(|_| profiler.needs_provenance(fold));
    let provenance = facts.and_then(|(facts, program)| program.provenance(facts.entry, readings));

    let draft = |suspect: Suspect, tally: usize| {
        let (mut draft, charge) = (drafter.draft(&suspect, tally), &suspect.charge);
        let holds = |code: &&Code| code.ranges.iter().any(|range| range.contains(&charge.address));
        let own = code.filter(|_| charge.file == file).filter(holds);
        let caller = match (own, charge.file) {
            (None, Some(file)) => {
                charge::program(fold, file).and_then(|program| program.function_at(charge.address))
            }
            _ => None,
        };
        if let Some(code) = own.or(caller.as_ref()) {
            (draft.row.function, draft.row.function_entry) = (Some(code.name.clone()), code.entry);
        }
        if let Some([function, candidates]) = shared.as_ref().filter(|_| own.is_some()) {
            (draft.row.function, draft.row.shared_by) = (Some(function.clone()), shared_by.clone());
            draft.candidates = (draft.subject == Err(Reason::SharedCode.into())).then(|| candidates.clone());
        }
        draft.has_repeat = has_repeat && own.is_some();
        if let Some((facts, program)) =
            facts.filter(|_| charge.height == 0 && fold.tallies[tally].0.precision == Precision::UnknownSkid)
        {
            let tested = facts.tested_before(charge.address);
            draft.may_be_timed = !fold.witnesses.kept.is_empty()
                && draft.probe.as_ref().is_some_and(|probe| probe.has_lost_address())
                && !facts.is_in_tight_loop(charge.address);
            draft.row.tested = tested.map(|access| Box::new(draft::other_access(access, program.debug())));
        }
        if fold.spool.is_some() {
            draft.charged = Charged::new(fold, tally, charge, suspect.side).map(Box::new);
        }
        draft
    };
    let drafts = |sampled: &&Sampled| {
        let key = &fold.tallies[sampled.tally].0;
        let function = facts.zip(provenance.as_deref()).and_then(|((facts, program), provenance)| {
            let Spot::In(_, offset) = sampled.spot else { return None };
            Some((facts, provenance, program.image().address_of_offset(offset)?))
        });
        let suspects = suspect::suspects(fold, key, Charge::of(fold, key, analysis), function);
        suspects.into_iter().map(|suspect| draft(suspect, sampled.tally)).collect()
    };
    function.iter().map(drafts).collect()
}

/// Adds the details that are asked for, unless the filter leaves the draft out.
fn finish<'d>(fold: &Fold, draft: &'d mut Draft, profiler: &Profiler) -> Option<&'d mut Draft> {
    let (Profiler { filter, detail, .. }, row) = (profiler, &mut draft.row);
    let build = || draft.file.map(|file| fold.binaries.get(file).build());
    if filter.goes_by_code() && !filter.accepts_code(build().as_ref(), row.function_names()) {
        return None;
    }
    row.tested.take_if(|_| row.locality.cause != Cause::Cached);
    let Some(program) = draft.file.and_then(|file| charge::program(fold, file)) else { return Some(draft) };
    let stack = charge::returns(fold, &fold.tallies[draft.tally].0, fold.stack_depth);
    let stack = stack.get(draft.height..).unwrap_or_default();
    if detail.sources {
        // The line table describes only one of the functions that share some code.
        row.source = row.shared_by.is_none().then(|| source_at(program, row.address)).flatten();
        row.called_from =
            source::users_call(row.source.as_ref(), &stack[..stack.len().min(OWNER_DEPTH - draft.height)])
                .map(Box::new);
    }
    if detail.instructions {
        row.instruction = program.disassemble(row.address).map(String::into_boxed_str);
    }
    if detail.returns && row.locality.cause == Cause::Memory {
        let own = stack.iter().take_while(|frame| std::ptr::eq(frame.0, &**program));
        row.returns = own.map(|frame| frame.1).collect();
    }
    if detail.callers {
        row.callers = stack.iter().map(source::function_at).collect();
    }
    Some(draft)
}
