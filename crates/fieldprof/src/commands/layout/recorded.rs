//! Types from a recording or a saved profile.

use anyhow::{Result, bail};
use fieldprof_profile::Profile;
use fieldprof_types::{DebugInfo, Layout, TypePattern};

use super::binary::not_found;
use super::{Chosen, Heat};
use crate::input::{Loaded, Search};

/// The aggregates that have samples, hottest first.
pub fn hottest(profile: &Profile, count: usize) -> Result<Vec<Chosen<'_>>> {
    let mut groups =
        profile.group(|row| Some(row.hit()?.ty).filter(|&ty| profile.types[ty].layout.is_some()));
    groups.sort_by(|a, b| {
        let percent = |event: usize, counts| profile.events[event].percent(counts);
        percent(b.event, &b.counts).total_cmp(&percent(a.event, &a.counts))
    });
    let mut seen = hashbrown::HashSet::new();
    let types = groups.iter().map(|group| group.key).filter(|&ty| seen.insert(ty)).take(count);
    let chosen: Vec<_> = types.filter_map(|ty| sampled(profile, ty)).collect();
    if chosen.is_empty() {
        bail!("no samples are in a struct, class or union; `fieldprof report` says where they are, and why");
    }
    Ok(chosen)
}

fn sampled(profile: &Profile, ty: usize) -> Option<Chosen<'_>> {
    Some(Chosen { layout: profile.types[ty].layout.clone()?, heat: Some(Heat::of_type(profile, ty)) })
}

/// A layout with the samples of the profile's type that has the same name and structure.
pub fn with_samples(profile: &Profile, layout: Layout) -> Chosen<'_> {
    let ty = profile.types.iter().position(|ty| ty.identity == layout.identity);
    Chosen { layout, heat: Some(ty.map_or_else(|| Heat::none(profile), |ty| Heat::of_type(profile, ty))) }
}

/// The positions of the sampled aggregates that fit a name best.
fn fitting(profile: &Profile, name: &str) -> Vec<usize> {
    let aggregates = profile.types.iter().enumerate().filter(|(_, ty)| ty.layout.is_some());
    TypePattern::new(name).best(aggregates.map(|(place, ty)| (place, &*ty.name)))
}

/// The types that some names mean. Those without samples, and typedefs, come from the binaries.
pub fn named<'p>(loaded: &'p mut Loaded, names: &[String], search: &Search) -> Result<Vec<Chosen<'p>>> {
    if names.iter().any(|name| fitting(&loaded.profile, name).is_empty()) {
        loaded.find_programs(|build| search.find(build));
    }
    let (loaded, mut chosen) = (&*loaded, Vec::new());
    let profile = &loaded.profile;
    let builds = profile.group(|row| row.build);
    let binaries = || builds.iter().filter_map(|build| loaded.program(build.key)?.debug());
    for name in names {
        let mut found: Vec<_> =
            fitting(profile, name).into_iter().filter_map(|ty| sampled(profile, ty)).collect();
        let mut others = binaries();
        while found.is_empty() {
            let Some(types) = others.next() else { return Err(mistyped(name, profile, binaries())) };
            let layouts = types.types_named(name).into_iter().filter_map(|id| types.layout(id));
            found.extend(layouts.map(|layout| with_samples(profile, layout)));
        }
        let percent = |ty: &Chosen| ty.heat.as_ref().map_or(0.0, Heat::percent);
        found.sort_by(|a, b| percent(b).total_cmp(&percent(a)));
        chosen.extend(found);
    }
    Ok(chosen)
}

fn mistyped<'t>(
    name: &str,
    profile: &Profile,
    mut binaries: impl Iterator<Item = &'t DebugInfo>,
) -> anyhow::Error {
    let sampled = profile.types.iter().filter(|ty| ty.layout.is_some()).map(|ty| &*ty.name);
    match &TypePattern::new(name).nearest(sampled)[..] {
        [] => {
            let near =
                binaries.find_map(|types| Some(types.suggestions(name)).filter(|near| !near.is_empty()));
            not_found(name, "the recorded program", &near.unwrap_or_default())
        }
        near => not_found(name, "the recorded program", near),
    }
}
