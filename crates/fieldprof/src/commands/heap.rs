//! `heap`: which types fill the heap.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use fieldprof_profile::Detail;
use fieldprof_types::{TypePattern, did_you_mean};
use fieldprof_views::heap::Options;
use fieldprof_views::output::Format;

use crate::input::Input;

const EXAMPLE: &str = "\
Examples:
  fieldprof record --heap -- ./server
  fieldprof heap                         The types that take the most memory
  fieldprof heap conn                    Where each struct conn comes from, and its cold members";

/// Rank types by their live bytes at the heap's peak
///
/// Shows how many objects each type has, which of their bytes are wasted, how long they live and
/// where they are allocated. It needs a recording that was made with `record --heap`.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// The types to show in full [default: a ranking of all]
    #[arg(value_name = "TYPE")]
    types: Vec<String>,
    /// List the sites of each type
    #[arg(long)]
    sites: bool,
    /// Leave out all but this many types
    #[arg(long, value_name = "ROWS")]
    limit: Option<usize>,
    /// How to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    input: Input,
}

pub const NOT_FOLLOWED: &str =
    "allocations were not followed in this recording; record with `fieldprof record --heap -- COMMAND`";

pub fn run(args: Args) -> Result<ExitCode> {
    let loaded = args.input.load_even_if_empty(Detail::default())?;
    let heap = loaded.profile.heap.as_ref().context(NOT_FOLLOWED)?;
    let why = loaded
        .profile
        .warnings
        .first()
        .map_or("the program made none, or the filters leave none", String::as_str);
    ensure!(!heap.stocks.is_empty(), "there are no allocations to show: {why}");
    let mut types = Vec::new();
    for name in &args.types {
        let (pattern, all) = (TypePattern::new(name), heap.types.iter().map(|ty| &*ty.name));
        let best = pattern.best(all.clone().enumerate());
        let hint = || did_you_mean(&pattern.nearest(all), "`fieldprof heap` lists those that are");
        ensure!(!best.is_empty(), "no type named `{name}` is on the heap; {}", hint());
        types.extend(best);
    }
    let input_options = &args.input.as_arguments();
    let options = Options {
        types: &types,
        limit: args.limit,
        lists_sites: args.sites,
        format: args.format,
        input_options,
    };
    fieldprof_views::heap::print(heap, &loaded.profile.warnings, &options)?;
    loaded.abandon();
    Ok(ExitCode::SUCCESS)
}
