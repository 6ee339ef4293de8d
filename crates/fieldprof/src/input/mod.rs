//! What commands read: recordings, saved profiles and the binaries behind them.

pub mod files;
mod filters;
mod functions;
mod repeats;
mod saved;
mod search;
mod time;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use fieldprof_perfdata::Reader;
use fieldprof_profile::{CacheLine, Detail, Profile, Profiled, Profiler, Resolved, Stage};
use fieldprof_types::{TypePattern, did_you_mean};
pub use fieldprof_views::Loaded;
use fieldprof_views::output;
use fieldprof_views::output::progress::{self, Progress};
use fieldprof_views::output::text::{shell_word, thousands};

use crate::exit::Usage;
pub use filters::Filters;
pub use functions::{functions_named, no_such_function};
pub use search::Search;

const DEFAULT: &str = "perf.data";

// The options of every command that reads samples.
#[derive(Clone, Default, clap::Args)]
pub struct Input {
    /// A recording, a saved profile or a folder of them; `-` is standard input. Repeat to merge
    /// [default: perf.data]
    #[arg(short, long = "input", value_name = "FILE")]
    pub inputs: Vec<PathBuf>,
    /// The size of a cache line [default: that of the recorded machine, or else of this one]
    #[arg(long, alias = "cacheline", value_name = "BYTES", value_parser = line_size)]
    pub cache_line: Option<u64>,
    #[command(flatten)]
    pub filters: Filters,
    #[command(flatten)]
    pub search: Search,
}

pub fn line_size(text: &str) -> Result<u64, &'static str> {
    let bytes =
        text.parse().ok().filter(|bytes: &u64| bytes.is_power_of_two() && (8..=1 << 30).contains(bytes));
    bytes.ok_or("give a power of two, such as 128")
}

type Visitor<'a> = &'a mut dyn FnMut(usize, &Resolved);

impl Input {
    /// Whether an input was named, or the default one exists.
    pub fn is_available(&self) -> bool {
        !self.inputs.is_empty() || Path::new(DEFAULT).exists()
    }

    /// Reads and merges the inputs, showing progress, and prints the profile's warnings.
    pub fn load(&self, detail: Detail) -> Result<Loaded> {
        self.with_samples(self.read(detail, None)?)
    }

    pub fn load_even_if_empty(&self, detail: Detail) -> Result<Loaded> {
        self.read(detail, None)
    }

    /// Like [`Self::load`], and shows each sample that is charged to an access, with the position
    /// of its recording. Saved profiles have no samples to show.
    pub fn visit(&self, detail: Detail, mut visit: impl FnMut(usize, &Resolved)) -> Result<Loaded> {
        self.with_samples(self.read(detail, Some(&mut visit))?)
    }

    fn with_samples(&self, loaded: Loaded) -> Result<Loaded> {
        if loaded.profile.rows.is_empty() {
            ensure!(
                loaded.profile.filtered > 0,
                "{} has no samples; record a program that runs for longer, or raise the rate with `record -F`",
                files::name(&files::expand(&self.inputs)?[0])
            );
            output::warn(self.filters.why_nothing_is_left());
        }
        Ok(loaded)
    }

    /// The options that make another command read the same, each after a space.
    pub fn as_arguments(&self) -> String {
        let Search { vmlinux, kallsyms, symfs, debug_dirs } = &self.search;
        let options =
            [("-i", &self.inputs[..]), ("-k", vmlinux.as_slice()), ("--kallsyms", kallsyms.as_slice())]
                .into_iter()
                .chain([("--symfs", symfs.as_slice()), ("--debug-dir", debug_dirs)]);
        let option = |name, path: &PathBuf| format!(" {name} {}", shell_word(&path.to_string_lossy()));
        let paths = options.flat_map(|(name, paths)| paths.iter().map(move |path| option(name, path)));
        let line = self.cache_line.map(|bytes| format!(" --cache-line {bytes}"));
        paths.chain(line).chain([self.filters.as_arguments()]).collect()
    }

    pub fn chosen_line(&self) -> Result<Option<CacheLine>, Usage> {
        self.cache_line
            .map(CacheLine::try_from)
            .transpose()
            .map_err(|why| Usage(format!("--cache-line: {why}")))
    }

    fn read(&self, detail: Detail, mut visit: Option<Visitor>) -> Result<Loaded> {
        self.search.options()?;
        let line = self.chosen_line()?;
        let progress = Progress::start("Reading");
        let mut paths = files::expand(&self.inputs)?;
        // A recording says more than a profile that was exported from it.
        paths.sort_by_cached_key(|path| saved::is_profile(path));
        let mut counted = repeats::Counted::default();
        let mut read = |position, path| {
            let is_saved = saved::is_profile(path);
            progress::say(format!("Reading {}", path.display()));
            let part = match &mut visit {
                _ if is_saved => saved::read(path, &self.filters, detail.split),
                Some(visit) => self.read_recording(path, detail, Some(&mut |sample| visit(position, sample))),
                None => self.read_recording(path, detail, None),
            };
            let mut part = part.with_context(|| format!("cannot read {}", files::name(path)))?;
            part.profile.cache_line = line.unwrap_or(part.profile.cache_line);
            let Some(earlier) = counted.repeated_by(&part.profile, path)? else { return Ok(part) };
            let repeat = format!("the samples of {} are in {} too", files::name(path), files::name(earlier));
            // The visitor has seen them twice by now.
            ensure!(is_saved || visit.is_none(), "{repeat}; leave one out");
            output::warn(format_args!("{repeat}, and count once"));
            Ok(Loaded::new(Profile::default(), Vec::new()))
        };
        let loaded = Loaded::merge(paths.iter().enumerate().map(|(position, path)| read(position, path)))?;
        drop(progress);
        print_warnings(&loaded.profile.warnings);
        Ok(loaded)
    }

    fn read_recording(
        &self,
        path: &Path,
        detail: Detail,
        visit: Option<&mut dyn FnMut(&Resolved)>,
    ) -> Result<Loaded> {
        let mut profiler = Profiler::new(self.search.options()?);
        profiler.filter = self.filters.filter(|| filters::time_span(path))?;
        (profiler.detail, profiler.cache_line) = (detail, self.chosen_line()?);
        profiler.search.recorded_at = path.metadata().and_then(|file| file.modified()).ok();
        profiler.progress = Box::new(|stage| match stage {
            Stage::Reading(samples) => progress::say(format!("Reading samples: {}", thousands(samples))),
            Stage::Analysing(done, all) if done % 16 == 1 => {
                progress::say(format!("Analysing functions: {done} of {all}"))
            }
            Stage::Opening => progress::say("Reading debug info"),
            _ => {}
        });
        let reader = Reader::open(path)?;
        self.filters.check(reader.header())?;
        let Profiled { profile, programs, .. } = match visit {
            Some(visit) => profiler.observe(reader, visit)?,
            None => profiler.run(reader)?,
        };
        Ok(Loaded::new(profile, programs))
    }
}

fn print_warnings(warnings: &[String]) {
    const SHOWN: usize = 6;
    warnings.iter().take(SHOWN).for_each(output::warn);
    if warnings.len() > SHOWN {
        let more = warnings.len() - SHOWN;
        output::warn(format_args!("{more} more; `fieldprof report --format json` lists all"));
    }
}

/// The positions of the profile's types that people mean by some names.
pub fn types_named(profile: &Profile, names: &[String]) -> Result<Vec<usize>> {
    let mut chosen = Vec::new();
    for name in names {
        let pattern = TypePattern::new(name);
        let all = || profile.types.iter().map(|ty| &*ty.name);
        let best = pattern.best(all().enumerate());
        if best.is_empty() {
            let hint = did_you_mean(
                &pattern.nearest(all()),
                "`fieldprof report --by type` lists those that have any",
            );
            bail!("no samples are in a type named `{name}`; {hint}");
        }
        chosen.extend(best);
    }
    Ok(chosen)
}
