//! `annotate`: source and disassembly, each access with its member.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use fieldprof_profile::{Detail, is_function_named};
use fieldprof_views::annotate::{self, Listing, Options};
use fieldprof_views::output::{self, Format};

use crate::input::{Input, Loaded, functions_named, no_such_function};

const EXAMPLE: &str = "\
Examples:
  fieldprof annotate                        The hottest function
  fieldprof annotate expire_idle
  fieldprof annotate Table::find --binary ./server";

/// Show a function's source and disassembly, each access with its member
///
/// Samples stand beside the instruction that they are charged to, which for a timer is the one
/// before the sampled address.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// A function's name, or an address in it [default: the hottest]
    function: Option<String>,
    /// Read this file and no recording
    #[arg(long, value_name = "ELF", requires = "function", conflicts_with = "inputs")]
    binary: Option<PathBuf>,
    /// Leave out the source lines
    #[arg(long)]
    no_source: bool,
    /// Show only the instructions that have samples, and their neighbours
    #[arg(long, conflicts_with = "binary")]
    skip_empty: bool,
    /// perf's spelling of `fieldprof layout [NAME]`
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, conflicts_with_all = ["binary", "function"])]
    data_type: Option<Option<String>>,
    /// perf's switches for what is always so here
    #[arg(long, alias = "group", hide = true, overrides_with = "code_with_type")]
    code_with_type: bool,
    /// Text for reading; JSON or CSV for scripts
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.data_type.is_some() {
        return run_layout();
    }
    let (loaded, listings) = match (&args.binary, &args.function) {
        (Some(path), Some(name)) => {
            let program = args.input.search.open(path)?;
            let functions = functions_named(&program, name);
            if functions.is_empty() {
                return Err(no_such_function([&program].into_iter(), name));
            }
            let listings =
                functions.iter().map(|code| Listing::new(&program, code, &[], 0)).collect::<Result<_>>()?;
            program.warnings().iter().for_each(output::warn);
            (None, listings)
        }
        (_, name) => {
            let mut loaded = args.input.load(Detail { owners: true, ..Detail::default() })?;
            loaded.find_programs(|build| args.input.search.find(build));
            let functions = choose(&loaded, name.as_deref())?;
            let listings: Result<Vec<_>> =
                functions.into_iter().map(|(build, entry)| Listing::of(&loaded, build, entry)).collect();
            (Some(loaded), listings?)
        }
    };
    let profile = loaded.as_ref().map(|loaded| &loaded.profile);
    let options = Options { source: !args.no_source, skip_empty: args.skip_empty };
    annotate::print(&listings, profile, options, args.format)?;
    Ok(ExitCode::SUCCESS)
}

/// Runs the `layout` command that a perf user's `annotate --data-type` means, with the same options.
fn run_layout() -> Result<ExitCode> {
    let mut is_renamed = false;
    let translate = |word: std::ffi::OsString| match word.to_str() {
        Some("annotate") if !std::mem::replace(&mut is_renamed, true) => Some("layout".into()),
        Some("--data-type") => Some("--all".into()),
        Some("--skip-empty" | "--group" | "--code-with-type" | "--no-source") => None,
        Some(text) => Some(text.strip_prefix("--data-type=").unwrap_or(text).into()),
        None => Some(word),
    };
    crate::Cli::parse_from(std::env::args_os().filter_map(translate)).command.run()
}

/// The build and entry of the functions to show: those of that name that have samples, if any do.
fn choose(loaded: &Loaded, name: Option<&str>) -> Result<Vec<(usize, u64)>> {
    let profile = &loaded.profile;
    let sampled = profile.group(|row| Some((row.build?, row.function_entry, row.function.as_deref()?)));
    let sampled = sampled.iter().map(|group| group.key);
    let Some(name) = name else {
        let mut at_hand = sampled.filter(|&(build, ..)| loaded.program(build).is_some());
        let (build, entry, _) = at_hand.next().context(
            "no sampled function's code is at hand; `fieldprof report` says which binaries are missing",
        )?;
        return Ok(vec![(build, entry)]);
    };
    let mut chosen = Vec::new();
    for (build, entry, _) in sampled.filter(|(.., function)| is_function_named(function, name)) {
        if !chosen.contains(&(build, entry)) {
            chosen.push((build, entry));
        }
    }
    let programs = || (0..profile.builds.len()).filter_map(|build| Some((build, &**loaded.program(build)?)));
    if chosen.is_empty() {
        for (build, program) in programs() {
            chosen.extend(functions_named(program, name).iter().map(|code| (build, code.entry)));
        }
    }
    if chosen.is_empty() {
        return Err(no_such_function(programs().map(|(_, program)| program), name));
    }
    Ok(chosen)
}
