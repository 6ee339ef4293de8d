//! `diff`: two profiles, compared.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use fieldprof_profile::Detail;
use fieldprof_views::output::{self, Format};

use crate::input::{Filters, Input, Search, line_size};

const EXAMPLE: &str = "\
Example:
  fieldprof record -- ./server && fieldprof export -o before.profile
  make && fieldprof record -- ./server
  fieldprof diff before.profile perf.data";

/// Compare two profiles by type and member
///
/// Matches types and members by name, so the builds may lay them out differently. Shows the change in
/// absolute cost and in share, marks what sampling noise can explain, and lists what moved. Both runs
/// should do the same work. A recording needs its own build of the program; a saved profile needs none.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// The recording or saved profile from before the change
    before: PathBuf,
    /// The one from after it
    after: PathBuf,
    /// Also show types and members with under 0.5% of the samples
    #[arg(long)]
    all: bool,
    /// How to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The size of a cache line [default: that of each recorded machine]
    #[arg(long, value_name = "BYTES", value_parser = line_size)]
    cache_line: Option<u64>,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    search: Search,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let load = |path: &PathBuf| {
        let (filters, search) = (args.filters.clone(), args.search.clone());
        let input = Input { inputs: vec![path.clone()], cache_line: args.cache_line, filters, search };
        input.load(Detail::layouts()).map(|loaded| loaded.profile)
    };
    let (before, after) = (load(&args.before)?, load(&args.after)?);
    let events = fieldprof_advice::diff(&before, &after)?;
    if events.len() < before.events.len().max(after.events.len()) {
        output::warn("events that only one of the profiles has are left out");
    }
    if before.heap.is_some() != after.heap.is_some() {
        output::warn("only one of the profiles has its heap, and following it costs time; record both alike");
    }
    let heaps = before.heap.as_ref().zip(after.heap.as_ref()).map(Into::into);
    fieldprof_views::diff::print(events, heaps, args.all, args.format)?;
    Ok(ExitCode::SUCCESS)
}
