//! Finds the loops whose passes wait for memory one after another, although none needs the one before.

use std::collections::BTreeMap;

use fieldprof_flow::Passes;
use fieldprof_isa::Abi;
use fieldprof_profile::{Pattern, Source, source_at};
use fieldprof_program::Program;
use fieldprof_types::{Author, Language, SourceFrame, SourceLine};
use hashbrown::HashMap;

use super::{Remedy, RemedyKind, Wait, most, percent, words};
use crate::binaries::Binaries;

/// A loop of at most so many instructions that ends on what it reads is the search within one look-up.
const LONGEST_SEARCH: usize = 80;
/// A loop with more calls than this does much besides the look-up, and takes its work as it comes.
const MOST_CALLS: usize = 8;
/// The loop is sought this many calls above the access.
const MOST_HEIGHT: usize = 5;
/// The first access of a look-up needs this share of its time. Otherwise it is a long chain, such as a tree.
const LEAST_FIRST: f64 = 0.02;
/// A processor looks about this many instructions ahead by itself.
const WINDOW: f64 = 300.0;
/// Data of fewer bytes is in the second-level cache, whose latency the processor hides by itself.
const FAR: u64 = 3 << 19;
/// Less time than this, in percent, is not worth reading the source for.
const LEAST_PERCENT: f64 = 3.0;

/// A loop of independent look-ups, as one access sees it.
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
    // A compiler may make several loops of one.
    let mut by_line = BTreeMap::<_, Vec<_>>::new();
    for ((build, ..), found) in loops {
        let lines = found.iter().map(|(wait, batch)| (wait.percent, loop_line(wait.program, batch)));
        if let Some((_, Some((function, place)))) = lines.max_by(|a, b| a.0.total_cmp(&b.0)) {
            by_line.entry((build, function, place.file, place.line)).or_default().extend(found);
        }
    }
    by_line.values().filter_map(|found| remedy(found, binaries)).collect()
}

/// The loops around each instruction that has been looked at, innermost first.
type Known = HashMap<(Option<usize>, u64), Option<(u64, Vec<Option<Passes>>)>>;

fn batch(wait: &Wait, known: &mut Known) -> Option<Batch> {
    let abi = if wait.language() == Language::Go { Abi::Go } else { Abi::Platform };
    let (row, convention) = (wait.row, wait.program.architecture()?.convention(abi));
    let is_regular = matches!(row.locality.pattern, Some(Pattern::Sequential | Pattern::Stride));
    let mut is_first = row.via.is_none() && !is_regular;
    let mut has_searched = false;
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
        for passes in loops {
            let passes =
                passes.as_ref().filter(|it| !it.dispatches && (height == 0 || it.calls <= MOST_CALLS))?;
            let is_counted = !passes.counted_exits.is_empty();
            let is_probe = passes.ends_on_it && passes.instructions < LONGEST_SEARCH / 3;
            if passes.instructions <= LONGEST_SEARCH
                && (passes.is_chained || !is_counted || is_probe)
                && !has_searched
            {
                is_first &= !passes.is_chained
                    && (is_counted || passes.follows_counter)
                    && row.locality.pattern == Some(Pattern::RandomIndex);
                has_searched = passes.is_chained;
            // A chain within the look-up also shows in the loop around it.
            } else if !is_counted
                || passes.is_chained && !(has_searched && height == 0)
                || height == 0 && is_regular
            {
                return None;
            } else if passes.is_computed || passes.is_handed_out && height <= 1 {
                return Some(Batch { entry: *entry, passes: passes.clone(), at, height, is_first });
            }
        }
    }
    None
}

fn remedy(found: &[(&Wait, Batch)], binaries: &Binaries) -> Option<Remedy> {
    let pick = |is_wanted: &dyn Fn(&Batch) -> bool| {
        Vec::from_iter(found.iter().filter(|it| is_wanted(&it.1)).map(|it| it.0))
    };
    let is_array = |batch: &Batch| batch.height == 0 && batch.passes.is_stepped;
    let (waits, firsts) = (pick(&|it| !is_array(it)), pick(&|it| !is_array(it) && it.is_first));
    let (all, first) = (percent(&waits), percent(&firsts));
    (all >= LEAST_PERCENT && first >= LEAST_FIRST * all).then_some(())?;
    let hottest = most(&firsts, |wait| Some(wait.row.address))?;
    let (wait, batch) = found
        .iter()
        .filter(|it| it.0.row.address == hottest)
        .max_by(|a, b| a.0.percent.total_cmp(&b.0.percent))?;
    let (program, passes) = (wait.program, &batch.passes);
    let (function, place) = loop_line(program, batch)?;

    // The processor overlaps the passes that fit its window, unless it has to guess a branch on the data.
    let is_serial = passes.branches_on_it || first < 0.8 * all || batch.height > 0;
    let overlapped = if is_serial { 0.0 } else { 1.0 - (3.0 * passes.instructions as f64 / WINDOW).min(1.0) };
    // Later misses of a look-up need a stage each, and its chains differ in length.
    let saved = (0.75 * first + 0.55 * (all - first)) * (1.0 - 0.8 * overlapped);
    // A loop that waits for its own array is short, and has few passes to look ahead to.
    let is_long = (1.0 - 2.0 * percent(&pick(&is_array)) / all).max(0.0);
    let far = Vec::from_iter(
        waits.iter().copied().filter(|it| it.row.locality.footprint.is_none_or(|bytes| bytes >= FAR)),
    );
    let gain = saved * is_long * percent(&far) / all;
    let distance = if batch.height > 0 || passes.calls > 0 || passes.instructions > 60 { 8 } else { 16 };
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
            program.architecture()?.platform().rust_prefetch,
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

/// The function and line of the loop's own statement. `None` if that is a library's, and the access is too.
fn loop_line(program: &Program, batch: &Batch) -> Option<(String, Source)> {
    let debug = program.debug()?;
    let outermost_first = |address: u64| Vec::from_iter(debug.source_at(address).into_iter().rev());
    let access = outermost_first(batch.at);
    // Both lie in the same inlined calls down to the function that has the loop.
    let with_depth = |exit: Vec<SourceFrame>| {
        let shared = exit.iter().zip(&access).take_while(|(a, b)| a == b).count();
        let same_function = exit.iter().zip(&access).take_while(|(a, b)| a.function == b.function).count();
        Some((shared.min(same_function.checked_sub(1)?), exit))
    };
    let exits = batch.passes.counted_exits.iter().filter_map(|&exit| with_depth(outermost_first(exit)));
    let (depth, exit) = exits.max_by_key(|exit| exit.0)?;
    let is_own = |frame: &&SourceFrame| {
        frame.place.as_ref().is_some_and(|it| it.line > 0 && Author::of_file(&it.file) == Author::User)
    };
    // A closure that a library's loop calls is the user's part of that loop.
    let frame = [&exit[depth]].into_iter().chain(&access[depth..]).find(is_own)?;
    let SourceLine { file, line } = frame.place.clone()?;
    Some((words::function(frame.function.as_deref()?), Source { file, line }))
}
