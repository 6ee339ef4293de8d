//! A profile, with the binaries that are at hand.

use std::sync::Arc;

use anyhow::Result;
use fieldprof_profile::{Build, Profile};
use fieldprof_program::Program;
use hashbrown::HashMap;

pub struct Loaded {
    pub profile: Profile,
    programs: HashMap<Build, Arc<Program>>,
}

impl Loaded {
    pub fn new(profile: Profile, programs: Vec<Option<Arc<Program>>>) -> Self {
        let found = profile
            .builds
            .iter()
            .zip(programs)
            .filter_map(|(build, program)| Some((build.clone(), program?)));
        Self { programs: found.collect(), profile }
    }

    /// Keeps one program for each build, however many parts have it.
    pub fn merge(parts: impl Iterator<Item = Result<Self>>) -> Result<Self> {
        let (mut programs, mut failure) = (HashMap::new(), None);
        let profiles = parts.map_while(|part| {
            let part = part.map_err(|error| failure = Some(error)).ok()?;
            programs.extend(part.programs);
            Some(part.profile)
        });
        let profile = fieldprof_profile::merge(profiles.fuse());
        failure.map_or(Ok(Self { profile, programs }), Err)
    }

    /// The program of one of the profile's builds. A saved profile comes without any.
    pub fn program(&self, build: usize) -> Option<&Arc<Program>> {
        self.programs.get(self.profile.builds.get(build)?)
    }

    /// Looks for the binaries of saved profiles. Only a build id or a fingerprint can tell that a file is the right one.
    pub fn find_programs(&mut self, find: impl Fn(&Build) -> Result<Program>) {
        for build in &self.profile.builds {
            if !self.programs.contains_key(build) {
                self.programs.extend(find(build).map(|program| (build.clone(), Arc::new(program))));
            }
        }
    }

    /// Leaves the memory to the end of the process, which is much quicker than freeing it.
    pub fn abandon(self) {
        std::mem::forget(self);
    }
}
