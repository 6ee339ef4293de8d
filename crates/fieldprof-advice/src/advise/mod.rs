//! Proposes layouts that need fewer cache lines.
//!
//! `usage` finds what is used together, `workload` and `cost` price a layout by it, `rules`, `signs`
//! and the source say what may move, `search` finds the cheapest order, and `judge` decides if that is worth a change.

mod cost;
mod explain;
pub(crate) mod gain;
mod judge;
mod result;
mod rules;
mod search;
mod shape;
mod signs;
mod smallest;
mod split;
mod stock;
mod usage;
mod workload;

use std::sync::Arc;

use fieldprof_profile::Profile;
use fieldprof_program::Program;
use fieldprof_source::Project;
use fieldprof_types::{TypeGraph, TypePattern, did_you_mean};

pub use result::{Advice, Advised, Change, Group, Move, Padding, Split, Straddle};

use crate::binaries::Binaries;
use crate::watch::Watch;
use judge::Case;
use stock::Stocks;
use usage::Usage;

/// Types that are not asked for by name need this share of the samples, in percent.
const LEAST_PERCENT: f64 = 1.0;

/// No sampled binary has a type by the name that was asked for.
#[derive(Clone, Debug, thiserror::Error)]
#[error("no sampled binary has a struct or class named `{name}`; {}", hint(.suggestions))]
pub struct UnknownType {
    name: String,
    suggestions: Vec<String>,
}

fn hint(suggestions: &[String]) -> String {
    did_you_mean(suggestions, "`fieldprof report --by type` lists the types that have samples")
}

/// Looks at the named types, or else at all that are hot.
///
/// `programs` gives the program of each of the profile's builds. `watch` has seen the profile's
/// samples; if it is empty, nothing is known of threads, and objects may start wherever their
/// alignment allows.
pub fn advise(
    profile: &Profile,
    programs: &dyn Fn(usize) -> Option<Arc<Program>>,
    watch: &Watch,
    names: &[String],
) -> Result<Advised, UnknownType> {
    advise_in(&Project::current(), profile, programs, watch, names)
}

/// Like [`advise`], with patches for a folder other than the current one.
pub fn advise_in(
    project: &Project,
    profile: &Profile,
    programs: &dyn Fn(usize) -> Option<Arc<Program>>,
    watch: &Watch,
    names: &[String],
) -> Result<Advised, UnknownType> {
    let all: Vec<_> = (0..profile.builds.len()).map(programs).collect();
    let binaries = Binaries::new(project, &all);
    let mut usages = usage::usages(profile, programs);
    let mut chosen: Vec<usize> = Vec::new();
    for name in names {
        chosen.extend(named(name, &mut usages, (0..profile.builds.len()).filter_map(programs))?);
    }
    if names.is_empty() {
        chosen.extend((0..usages.len()).take_while(|&index| usages[index].percent() >= LEAST_PERCENT));
        for (name, identity) in profile.heap.iter().flat_map(stock::large_types) {
            chosen.extend(with_identity(name, identity, &mut usages, &all));
        }
    }
    chosen.sort_unstable();
    chosen.dedup();

    let findings = crate::sharing::contention(watch, profile);
    let (mut advised, is_named) = (Advised::default(), !names.is_empty());
    let judge = |usage: &Usage, wrapper| {
        let (layout, code) = (usage.program.debug()?.layout(usage.ty)?, binaries.code_of(&usage.program)?);
        let (line, others, findings) = (profile.cache_line, &usages[..], &findings[..]);
        let stocks = profile
            .heap
            .as_ref()
            .filter(|_| Option::is_none(&wrapper))
            .map(|heap| Stocks::of(heap, usage.identity));
        Some(
            Case { stocks, usage, layout: &layout, code, wrapper, line, others, watch, findings, is_named }
                .judge(),
        )
    };
    for usage in chosen.iter().map(|&index| &usages[index]) {
        match judge(usage, None) {
            // A nameless part of another type has no declaration of its own to change.
            Some((advice, _)) if !is_named && !usage.is_outermost && advice.type_name.ends_with('}') => {}
            Some((advice, true)) => advised.advice.push(advice),
            Some((advice, false)) if is_named || usage.is_outermost => advised.unchanged.push(advice),
            _ => {}
        }
    }
    for (index, outer) in usages.iter().enumerate().filter(|(_, it)| it.waiting_percent() >= LEAST_PERCENT) {
        let Some(inner) = split::wrapped(outer, &binaries) else { continue };
        let is_wanted =
            !is_named || chosen.iter().any(|&it| it == index || usages[it].identity == inner.identity);
        let Some((advice, true)) = judge(&inner, Some(outer)).filter(|_| is_wanted) else { continue };
        let is_same = |other: &Advice| other.layout.identity == inner.identity;
        if advised.advice.iter().all(|other| !is_same(other) || other.gain_percent < advice.gain_percent) {
            [&mut advised.advice, &mut advised.unchanged]
                .into_iter()
                .for_each(|all| all.retain(|it| !is_same(it)));
            advised.advice.push(advice);
        }
    }
    advised.advice.sort_by(|a, b| b.gain_percent.total_cmp(&a.gain_percent));
    let findings = Vec::from_iter(findings.into_iter().map(|(finding, _)| finding));
    advised.remedies = crate::remedy::remedies(profile, &binaries, watch, &advised, &findings);
    let is_about = |name: &str| {
        chosen.iter().any(|&it| *usages[it].name == *name)
            || advised.advice.iter().any(|it| it.type_name == name)
    };
    let wanted =
        advised.remedies.iter().filter(|it| !is_named || it.type_name.as_deref().is_some_and(is_about));
    Ok(Advised { remedies: wanted.cloned().collect(), ..advised })
}

/// The usage of one of the heap's types. It is added if no sampled code uses it.
fn with_identity(
    name: &str,
    identity: u64,
    usages: &mut Vec<Usage>,
    programs: &[Option<Arc<Program>>],
) -> Option<usize> {
    usages.iter().position(|usage| usage.identity == identity).or_else(|| {
        usages.push(programs.iter().flatten().find_map(|program| {
            let types = program.debug()?;
            let ty = types.types_named(name).into_iter().find(|&ty| types.identity(ty) == identity)?;
            Some(Usage::new(program, types, ty))
        })?);
        Some(usages.len() - 1)
    })
}

/// The usages that a name means. A type that no sampled code uses is added.
fn named(
    name: &str,
    usages: &mut Vec<Usage>,
    programs: impl Iterator<Item = Arc<Program>>,
) -> Result<Vec<usize>, UnknownType> {
    let pattern = TypePattern::new(name);
    let best = pattern.best(usages.iter().map(|usage| &*usage.name).enumerate());
    if !best.is_empty() {
        return Ok(best);
    }
    let mut suggestions: Vec<_> =
        pattern.nearest(usages.iter().map(|usage| &*usage.name)).into_iter().map(str::to_owned).collect();
    for program in programs {
        let Some(types) = program.debug() else { continue };
        let place = |ty| {
            usages.iter().position(|usage| usage.identity == types.identity(ty)).unwrap_or_else(|| {
                usages.push(Usage::new(&program, types, ty));
                usages.len() - 1
            })
        };
        let found: Vec<_> = types.types_named(name).into_iter().map(place).collect();
        if !found.is_empty() {
            return Ok(found);
        }
        if suggestions.is_empty() {
            suggestions.extend(types.suggestions(name).iter().map(|name| name.to_string()));
        }
    }
    Err(UnknownType { name: name.to_owned(), suggestions })
}
