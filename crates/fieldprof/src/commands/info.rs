//! `info`: what is in a recording.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use fieldprof_views::info::{self, Info};
use fieldprof_views::output::progress::Progress;
use fieldprof_views::output::{Format, text};

use crate::input::files;

/// Say what is in a recording: its machine, events, samples and binaries
#[derive(clap::Args)]
#[command(after_help = "Example:\n  fieldprof info -i server.data --format json")]
pub struct Args {
    /// A recording or a saved profile; `-` is standard input
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    input: PathBuf,
    /// How to print it; CSV has the events only
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let paths = files::expand(std::slice::from_ref(&args.input))?;
    let [path] = &paths[..] else {
        let (folder, first) = (args.input.display(), paths[0].to_string_lossy());
        anyhow::bail!(
            "{folder} holds {} recordings or profiles; name one, as in -i {}",
            paths.len(),
            text::shell_word(&first)
        );
    };
    let name = files::name(path);
    let progress = Progress::start(format!("reading {name}"));
    let info = read(path).with_context(|| format!("cannot read {name}"))?;
    drop(progress);
    info::print(info, args.format)?;
    Ok(ExitCode::SUCCESS)
}

fn read(path: &Path) -> anyhow::Result<Info> {
    files::saved_profile(path)?
        .map_or_else(|| info::of_recording(path), |profile| Ok(info::of_profile(profile)))
}
