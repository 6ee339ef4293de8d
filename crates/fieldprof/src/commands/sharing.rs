//! `sharing`: the cache lines that threads contend for.

use std::process::ExitCode;

use anyhow::Result;
use fieldprof_advice::Watch;
use fieldprof_profile::Detail;
use fieldprof_views::output::Format;

use crate::input::{Input, Loaded};

const EXAMPLE: &str = "\
Example:
  fieldprof record -- ./server
  fieldprof sharing";

/// Find false and true sharing, by member name
///
/// Lists the cache lines that threads or processes use at the same time, with at least one of them
/// writing. It works from hardware samples and from the timer samples of a plain `fieldprof record`.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// How to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    input: Input,
}

/// Loads the inputs and follows their single samples. A saved profile has none.
pub fn watch(input: &Input, detail: Detail) -> Result<(Loaded, Watch)> {
    let mut watch = Watch::default();
    let loaded = input.visit(detail, |recording, sample| watch.observe(recording, sample))?;
    Ok((loaded, watch))
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (loaded, watch) = watch(&args.input, Detail::default())?;
    fieldprof_views::sharing::print(&loaded.profile, &watch, &args.input.as_arguments(), args.format)?;
    Ok(ExitCode::SUCCESS)
}
