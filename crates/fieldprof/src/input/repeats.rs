//! Keeps samples from counting twice when inputs are merged.

use std::path::Path;

use anyhow::{Result, bail};
use fieldprof_profile::{Origin, Profile};
use hashbrown::HashMap;

use super::files;

/// The samples that have been counted, by their recording, each with the input that had them.
#[derive(Default)]
pub struct Counted<'a>(HashMap<u64, Vec<(Origin, &'a Path)>>);

impl<'a> Counted<'a> {
    /// The earlier input that has all of a profile's samples, if there is one. Otherwise they now count.
    pub fn repeated_by(&mut self, profile: &Profile, path: &'a Path) -> Result<Option<&'a Path>> {
        let holder = |origin: &Origin, holds: fn(&Origin, &Origin) -> bool| {
            self.0.get(&origin.recording)?.iter().find(|known| holds(&known.0, origin)).map(|known| known.1)
        };
        let holders: Option<Vec<_>> = profile.origins.iter().map(|it| holder(it, Origin::includes)).collect();
        if let Some(&earlier) = holders.as_ref().and_then(|holders| holders.first()) {
            return Ok(Some(earlier));
        }
        if let Some(earlier) = profile.origins.iter().find_map(|it| holder(it, Origin::may_overlap)) {
            let (earlier, name) = (files::name(earlier), files::name(path));
            bail!(
                "{earlier} and {name} come from one recording, and some samples would count twice; leave one out"
            );
        }
        for origin in profile.origins.iter().filter(|_| profile.samples() > 0) {
            self.0.entry(origin.recording).or_default().push((origin.clone(), path));
        }
        Ok(None)
    }
}
