//! From a recording to a profile.

use std::sync::Arc;

use fieldprof_image::LocatorOptions;
use fieldprof_perfdata::{Error, Reader, Record};
use fieldprof_program::Program;

use crate::binaries::Binaries;
use crate::fold::{Fold, Spool};
use crate::observe::{self, Resolved};
use crate::{CacheLine, Filter, Origin, Profile, Split, rows, warnings};

/// The parts of a profile that cost time, and that not every view needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Detail {
    pub layouts: bool,
    pub sources: bool,
    pub instructions: bool,
    /// Without this, only the hot accesses get theirs, and only where their causes go by them.
    pub owners: bool,
    pub callers: bool,
    pub returns: bool,
    /// What else tells rows apart.
    pub split: Split,
}

impl Detail {
    /// All but the callers, which multiply the rows.
    pub fn all() -> Self {
        Self { layouts: true, sources: true, instructions: true, owners: true, ..Self::default() }
    }

    pub fn layouts() -> Self {
        Self { layouts: true, owners: true, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It has read this many samples.
    Reading(u64),
    /// It is opening binaries and their debug info.
    Opening,
    /// It has analysed the first number of functions out of the second.
    Analysing(usize, usize),
}

#[non_exhaustive]
pub struct Profiler {
    /// Where binaries and debug info are looked for.
    pub search: LocatorOptions,
    pub filter: Filter,
    pub detail: Detail,
    /// Overrides the size that the recording, or else this machine, gives.
    pub cache_line: Option<CacheLine>,
    /// Told of progress, from any thread.
    pub progress: Box<dyn Fn(Stage) + Send + Sync>,
}

#[non_exhaustive]
pub struct Profiled {
    pub profile: Profile,
    /// For each of [`Profile::builds`], its program if that was found.
    pub programs: Vec<Option<Arc<Program>>>,
}

impl Profiler {
    /// A profiler that counts every sample and adds no [`Detail`].
    pub fn new(search: LocatorOptions) -> Self {
        let (filter, detail) = (Filter::default(), Detail::default());
        Self { search, filter, detail, cache_line: None, progress: Box::new(|_| {}) }
    }

    /// Reads a recording to its end.
    pub fn run(&self, reader: Reader) -> Result<Profiled, Error> {
        self.profile(reader, None)
    }

    /// Like [`Self::run`], and then shows each sample that is charged to an access, in time order.
    /// The samples of a large recording wait in a temporary file meanwhile.
    pub fn observe(&self, reader: Reader, mut visit: impl FnMut(&Resolved)) -> Result<Profiled, Error> {
        self.profile(reader, Some(&mut visit))
    }

    pub(crate) fn needs_provenance(&self, fold: &Fold) -> bool {
        self.detail.owners || !fold.witnesses.kept.is_empty()
    }

    fn profile(
        &self,
        mut reader: Reader,
        visit: Option<&mut dyn FnMut(&Resolved)>,
    ) -> Result<Profiled, Error> {
        const SAMPLES_PER_REPORT: u64 = 1 << 18;
        let binaries = Binaries::new(self.search.clone(), reader.header());
        let mut fold = Fold::new(reader.header(), binaries, &self.filter, self.detail);
        fold.spool = visit.is_some().then(Spool::new);
        let mut samples = 0;
        let summary = reader.read(
            #[inline(always)]
            |record| match record {
                Record::Sample(sample) => {
                    fold.count(sample);
                    samples += 1;
                    if samples % SAMPLES_PER_REPORT == 0 {
                        (self.progress)(Stage::Reading(samples));
                    }
                }
                other => fold.follow(&other),
            },
        )?;

        (self.progress)(Stage::Opening);
        fold.settle();
        fold.open_programs(self.needs_provenance(&fold));
        let line = self.cache_line.unwrap_or_else(|| CacheLine::of(&reader.header().caches));
        let made = rows::make(&fold, reader.header(), self, line);
        let mut profile = made.profile;
        profile.cache_line = line;
        if let Some((spool, visit)) = fold.spool.take().zip(visit) {
            observe::show(
                spool,
                &made.charged,
                &reader.header().events,
                fold.architecture.sampling(),
                profile.cache_line,
                visit,
            )
            .map_err(|error| {
                let folder = std::env::temp_dir();
                let what = format!("cannot set its samples aside in {}: {error}", folder.display());
                std::io::Error::other(format!("{what}; name another folder in TMPDIR"))
            })?;
        }
        profile.filtered = samples - profile.samples();
        (profile.lost, profile.throttled) = (summary.lost, summary.throttles);
        profile.paging = summary.paging.map(Into::into);
        if let Some(time) = summary.cpu_time {
            (profile.cpu_time, profile.unsampled_time) = (time.total, time.unsampled);
        }
        let host = reader.header().hostname.iter().flat_map(|name| name.bytes());
        let mut origin =
            Origin::whole(host.fold(summary.digest, |hash, byte| hash.rotate_left(7) ^ u64::from(byte)));
        origin.narrow(&self.filter);
        profile.origins.push(origin);
        profile.warnings.extend(summary.warnings.iter().map(ToString::to_string));
        profile
            .warnings
            .extend(warnings::about_heap(&profile, fold.heap.as_ref().map_or(&[], |heap| &heap.gaps)));
        profile
            .warnings
            .extend(profile.heap.as_ref().and_then(|_| warnings::about_cut_heap(&summary.warnings)));
        profile.warnings.extend(warnings::about_binaries(&profile, &made.binaries));
        profile.warnings.extend(warnings::about_repeats(&profile, &made.samples_loads, &made.repeats));
        let programs = made.binaries.iter().map(|binary| binary.opened_program().cloned()).collect();
        // Freeing a tally for each instruction takes a while, and nothing needs to wait for it.
        let tallies = fold.tallies;
        rayon::spawn(move || drop(tallies));
        Ok(Profiled { profile, programs })
    }
}
