//! Finds the loops whose passes wait for memory one after another, although none needs the one before.

use std::collections::BTreeMap;

use fieldprof_flow::{Analysis, Passes};
use fieldprof_isa::Abi;
use fieldprof_profile::{Pattern, Source, source_at};
use fieldprof_program::Program;
use fieldprof_types::{Author, SourceLine};
use hashbrown::HashMap;

use super::{Remedy, RemedyKind, Wait, most, percent, words};
use crate::binaries::Binaries;

/// A loop of at most so many instructions that ends on what it reads is the search within one look-up.
const LONGEST_SEARCH: usize = 80;
/// The loop is sought this many calls above the access.
const MOST_HEIGHT: usize = 5;
/// The first access of a look-up needs this share of its time. Otherwise it is a long chain, such as a tree.
const LEAST_FIRST: f64 = 0.08;
/// A processor looks about this many instructions ahead by itself.
const WINDOW: f64 = 300.0;
/// Less time than this, in percent, is not worth reading the source for.
const LEAST_PERCENT: f64 = 3.0;

/// A loop of independent look-ups, as one access sees it.
#[derive(Clone, Copy)]
struct Batch {
    entry: u64,
    passes: Passes,
    /// The access, or the call that leads to it.
    at: u64,
    height: usize,
    /// Whether no earlier miss of the same look-up gives its address.
    is_first: bool,
}

pub(super) fn remedies(waits: &[&Wait], binaries: &Binaries) -> Vec<Remedy> {
    let (mut known, mut loops) = (HashMap::new(), BTreeMap::<_, Vec<_>>::new());
    for &wait in waits {
        if let Some(batch) = batch(wait, &mut known) {
            loops.entry((wait.row.build, batch.entry, batch.passes.header)).or_default().push((wait, batch));
        }
    }
    loops.values().filter_map(|found| remedy(found, binaries)).collect()
}

/// The loops around each instruction that has been looked at, innermost first.
type Known = HashMap<(Option<usize>, u64), Option<(u64, Vec<Option<Passes>>)>>;

fn batch(wait: &Wait, known: &mut Known) -> Option<Batch> {
    let (row, convention) = (wait.row, wait.program.architecture()?.convention(Abi::Platform));
    let is_regular = matches!(row.locality.pattern, Some(Pattern::Sequential | Pattern::Stride));
    let mut is_first = row.via.is_none() && !is_regular;
    let calls = row.returns.iter().map(|address| address.wrapping_sub(1));
    for (height, at) in [row.address].into_iter().chain(calls).enumerate().take(MOST_HEIGHT + 1) {
        let (entry, loops) = known
            .entry((row.build, at))
            .or_insert_with(|| {
                let analysis = wait.program.analyse(at).ok()?;
                let headers = analysis.loops_around(analysis.block_at(at)?);
                Some((
                    analysis.entry,
                    headers.map(|header| analysis.passes(header, at, convention)).collect(),
                ))
            })
            .as_ref()?;
        // Recursion is a chain too.
        is_first &= height == 0 || *entry != row.function_entry;
        for &passes in loops {
            let passes = passes.filter(|it| !it.dispatches)?;
            let is_search = passes.instructions <= LONGEST_SEARCH
                && (passes.is_chained
                    || !passes.is_counted
                    || passes.ends_on_it && passes.instructions < LONGEST_SEARCH / 3);
            match (is_search, passes.is_chained || !passes.is_counted || height == 0 && is_regular) {
                (true, _) => is_first &= !passes.is_chained && passes.is_counted,
                (false, true) => return None,
                (false, false) if passes.varies => {
                    return Some(Batch { entry: *entry, passes, at, height, is_first });
                }
                (false, false) => {}
            }
        }
    }
    None
}

fn remedy(found: &[(&Wait, Batch)], binaries: &Binaries) -> Option<Remedy> {
    let waits: Vec<_> = found.iter().map(|it| it.0).collect();
    let firsts: Vec<_> = found.iter().filter(|it| it.1.is_first).map(|it| it.0).collect();
    let (all, first) = (percent(&waits), percent(&firsts));
    (all >= LEAST_PERCENT && first >= LEAST_FIRST * all).then_some(())?;
    let hottest = most(&firsts, |wait| Some(wait.row.address))?;
    let &(wait, batch) = found
        .iter()
        .filter(|it| it.0.row.address == hottest)
        .max_by(|a, b| a.0.percent.total_cmp(&b.0.percent))?;
    let (program, passes) = (wait.program, batch.passes);
    let (function, place) = loop_line(program, &*program.analyse(batch.at).ok()?, batch)?;

    // The processor overlaps the passes that fit its window, unless it has to guess a branch on the data.
    let is_serial = passes.branches_on_it || first < 0.8 * all || batch.height > 0;
    let overlapped = if is_serial { 0.0 } else { 1.0 - (3.0 * passes.instructions as f64 / WINDOW).min(1.0) };
    // Later misses of a look-up need a stage each, and its chains differ in length.
    let gain = (0.7 * first + 0.5 * (all - first)) * (1.0 - 0.8 * overlapped);
    let distance = if batch.height > 0 || passes.has_calls || passes.instructions > 60 { 8 } else { 16 };
    let line = source_at(program, hottest)
        .filter(|_| batch.height == 0)
        .map(|it| SourceLine { file: it.file, line: it.line });
    let inner = wait.row.function.as_deref().filter(|_| batch.height > 0).map(words::function);
    let about =
        Remedy::new(RemedyKind::Prefetch, gain, words::prefetch_action(&function, distance)).about(&waits);
    Some(Remedy {
        evidence: words::prefetch_evidence(all, inner.as_deref(), wait.row.place().1),
        sketch: Some(words::prefetch_sketch(
            wait.language(),
            distance,
            is_serial && (batch.height > 0 || first < 0.8 * all),
        )),
        edits: line.and_then(|line| binaries.code_of(program)?.prefetching(&line, distance)),
        place: Some(place),
        function: Some(function),
        distance: Some(distance),
        ..about
    })
}

/// The function and line of the loop's own statement, which is the first of the lines that go round.
fn loop_line(program: &Program, analysis: &Analysis, batch: Batch) -> Option<(String, Source)> {
    let (debug, header) = (program.debug()?, batch.passes.header);
    let own = (0..analysis.blocks.len() as u32)
        .filter(|&block| analysis.loops_around(block).next() == Some(header));
    let addresses = own.flat_map(|block| analysis.instructions_of(block)).filter(|it| it.is_step_or_branch());
    let stacks: Vec<_> =
        addresses.map(|it| it.address).chain([batch.at]).map(|it| debug.source_at(it)).collect();
    let at = stacks.last()?;
    // The loop lies in the innermost function that holds all of it.
    let holds_most = |depth: usize| {
        let function = &at.iter().rev().nth(depth)?.function;
        Some(
            stacks
                .iter()
                .all(|stack| stack.iter().rev().nth(depth).is_some_and(|it| it.function == *function)),
        )
    };
    let deepest = (0..at.len()).take_while(|&depth| holds_most(depth) == Some(true)).last().unwrap_or(0);
    let is_own = |&depth: &usize| {
        at[at.len() - 1 - depth].place.as_ref().is_some_and(|it| Author::of_file(&it.file) == Author::User)
    };
    // A closure that a library's loop calls is the user's part of that loop.
    let depth = (0..=deepest).rev().find(is_own).or_else(|| (deepest..at.len()).find(is_own))?;
    let frame = &at[at.len() - 1 - depth];
    let file = &frame.place.as_ref()?.file;
    let lines = stacks.iter().filter_map(|stack| {
        stack.iter().rev().nth(depth).filter(|it| it.function == frame.function)?.place.as_ref()
    });
    let line = lines.filter(|it| it.file == *file && it.line > 0).map(|it| it.line).min()?;
    Some((words::function(frame.function.as_deref()?), Source { file: file.clone(), line }))
}
