//! `doctor`: what this machine can sample, and what to type.

use std::process::ExitCode;

use fieldprof_record::Diagnosis;
use fieldprof_views::output::Format;

/// Say what this machine can sample, what stands in the way, and what to type
///
/// The exit status is 1 if nothing can be sampled.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  fieldprof doctor")]
pub struct Args {
    /// How to print it; CSV has the capabilities only
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let diagnosis = Diagnosis::of_this_machine();
    fieldprof_views::doctor::print(&diagnosis, args.format)?;
    Ok(if diagnosis.default.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
