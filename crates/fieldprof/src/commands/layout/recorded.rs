//! Types from a recording or a saved profile.

use anyhow::{Result, ensure};
use fieldprof_profile::{Group, Profile, Row};
use fieldprof_types::{DebugInfo, Layout, TypePattern};
use fieldprof_views::Loaded;
use fieldprof_views::layout::{Chosen, Heat, rows_by_type};

use super::binary::not_found;

pub struct Recorded<'p> {
    loaded: &'p Loaded,
    profile: &'p Profile,
    rows_by_type: Vec<Vec<&'p Row>>,
}

fn aggregates(profile: &Profile) -> impl Iterator<Item = (usize, &str)> {
    profile
        .types
        .iter()
        .enumerate()
        .filter(|(_, ty)| ty.layout.is_some())
        .map(|(place, ty)| (place, &*ty.name))
}

/// Whether the profile has a type for each name, so that no binary is needed.
pub fn are_sampled(profile: &Profile, names: &[String]) -> bool {
    names.iter().all(|name| !TypePattern::new(name).best(aggregates(profile)).is_empty())
}

impl<'p> Recorded<'p> {
    pub fn new(loaded: &'p Loaded) -> Self {
        Self { loaded, profile: &loaded.profile, rows_by_type: rows_by_type(&loaded.profile) }
    }

    /// The aggregates that have samples, hottest first.
    pub fn hottest(&self, count: usize) -> Result<Vec<Chosen<'p>>> {
        let profile = self.profile;
        let mut groups = profile.group(|row| Some(row.hit()?.ty));
        let percent = |group: &Group<usize>| profile.events[group.event].percent(&group.counts);
        groups.sort_by(|a, b| percent(b).total_cmp(&percent(a)));
        let mut seen = hashbrown::HashSet::new();
        let types = groups.iter().map(|group| group.key).filter(|&ty| seen.insert(ty));
        let chosen: Vec<_> = types.filter_map(|ty| self.sampled(ty)).take(count).collect();
        ensure!(
            !chosen.is_empty(),
            "no samples are in a struct, class or union; `fieldprof report` says where they are, and why"
        );
        Ok(chosen)
    }

    fn sampled(&self, ty: usize) -> Option<Chosen<'p>> {
        Some(Chosen { layout: self.profile.types[ty].layout.clone()?, rows: self.rows_by_type[ty].clone() })
    }

    /// A layout with the samples of the profile's type that has the same name and structure.
    pub fn with_samples(&self, layout: Layout) -> Chosen<'p> {
        let ty = self.profile.types.iter().position(|ty| ty.identity == layout.identity);
        Chosen { layout, rows: ty.map(|ty| self.rows_by_type[ty].clone()).unwrap_or_default() }
    }

    /// The types that some names mean. Those without samples, and typedefs, come from the binaries.
    pub fn named(&self, names: &[String]) -> Result<Vec<Chosen<'p>>> {
        let (profile, mut chosen) = (self.profile, Vec::new());
        let builds = profile.group(|row| row.build);
        let binaries = || builds.iter().filter_map(|build| self.loaded.program(build.key)?.debug());
        for name in names {
            let fitting = TypePattern::new(name).best(aggregates(profile));
            let mut found: Vec<_> = fitting.into_iter().filter_map(|ty| self.sampled(ty)).collect();
            let mut others = binaries();
            while found.is_empty() {
                let Some(types) = others.next() else { return Err(mistyped(name, profile, binaries())) };
                let layouts = types.types_named(name).into_iter().filter_map(|id| types.layout(id));
                found.extend(layouts.map(|layout| self.with_samples(layout)));
            }
            let percent = |ty: &Chosen| Heat::of(ty.rows.iter().copied()).percent(&profile.events);
            found.sort_by(|a, b| percent(b).total_cmp(&percent(a)));
            chosen.extend(found);
        }
        Ok(chosen)
    }
}

fn mistyped<'t>(
    name: &str,
    profile: &Profile,
    mut binaries: impl Iterator<Item = &'t DebugInfo>,
) -> anyhow::Error {
    let sampled = aggregates(profile).map(|(_, name)| name);
    match &TypePattern::new(name).nearest(sampled)[..] {
        [] => {
            let near =
                binaries.find_map(|types| Some(types.suggestions(name)).filter(|near| !near.is_empty()));
            not_found(name, "the recorded program", &near.unwrap_or_default())
        }
        near => not_found(name, "the recorded program", near),
    }
}
