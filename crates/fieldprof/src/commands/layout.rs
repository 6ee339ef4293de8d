//! `layout`: a type's members, holes and cache lines, with the samples of each.

mod binary;
mod recorded;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use fieldprof_profile::{CacheLine, Detail, Profile};
use fieldprof_views::layout::{self, Chosen, Format, Options};

use crate::exit::Usage;
use crate::input::Input;

const EXAMPLE: &str = "\
Examples:
  fieldprof layout                          The hottest type in perf.data
  fieldprof layout conn --lines             struct conn, with the source lines that touch each member
  fieldprof layout conn --binary ./server   The same type without a recording
  fieldprof layout rq --hex -E --binary /sys/kernel/btf/vmlinux";

/// Print a type's members, holes and cache lines, with the samples of each
///
/// Nested members are expanded where they are hot.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// A struct, class, union, enum or typedef; namespaces and template arguments may be left out
    /// [default: the hottest type; with --binary alone, every type]
    #[arg(value_name = "TYPE")]
    types: Vec<String>,
    /// Take the types from this program, library, kernel, module or BTF file; no recording is needed
    #[arg(short, long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Print this many of the hottest types
    #[arg(long, value_name = "N", conflicts_with_all = ["types", "binary"], value_parser = clap::value_parser!(u32).range(1..))]
    top: Option<u32>,
    /// Print every type that has samples
    #[arg(long, conflicts_with_all = ["types", "top"])]
    all: bool,
    /// Expand every nested member
    #[arg(short = 'E', long)]
    expand: bool,
    /// Expand nested members this many levels deep, hot or not
    #[arg(long, value_name = "LEVELS", conflicts_with = "expand")]
    depth: Option<usize>,
    /// Print offsets and sizes in hexadecimal
    #[arg(long)]
    hex: bool,
    /// List the source lines that touch each member
    #[arg(long)]
    lines: bool,
    /// Text for reading; JSON or CSV for scripts; SVG for a picture
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    input: Input,
}

impl Args {
    fn print(&self, chosen: &[Chosen], profile: Option<&Profile>, line_size: Option<u64>) -> Result<()> {
        let usual = || profile.map_or_else(CacheLine::of_this_machine, |profile| profile.cache_line).bytes();
        let line_size = line_size.unwrap_or_else(usual);
        let levels = if self.expand { Some(usize::MAX) } else { self.depth };
        let options = Options { levels, hex: self.hex, lines: self.lines, line_size };
        layout::print(chosen, profile, &options, self.format)
    }
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    // A layout can be drawn against any size, such as a page's.
    let line_size = args.input.cache_line.take();
    let from_binary = |path| binary::layouts(path, &args.types, &args.input.search);
    if let Some(path) = args.binary.as_ref().filter(|_| args.input.inputs.is_empty()) {
        if args.lines {
            let remedy = "add `-i perf.data`, or list every access with `fieldprof scan`";
            return Err(Usage(format!("--lines needs a recording; {remedy}")).into());
        }
        let chosen: Vec<_> =
            from_binary(path)?.into_iter().map(|layout| Chosen { layout, rows: Vec::new() }).collect();
        return args.print(&chosen, None, line_size).map(|()| ExitCode::SUCCESS);
    }
    ensure!(
        args.input.is_available(),
        "there is no perf.data here; record one with `fieldprof record -- PROGRAM`, or name a program with --binary"
    );
    let mut loaded = args.input.load(Detail { sources: args.lines, ..Detail::layouts() })?;
    let count = if args.all { usize::MAX } else { args.top.map_or(1, |top| top as usize) };
    if args.binary.is_none() && !recorded::are_sampled(&loaded.profile, &args.types) {
        loaded.find_programs(|build| args.input.search.find(build));
    }
    let recorded = recorded::Recorded::new(&loaded);
    let chosen = match &args.binary {
        _ if args.types.is_empty() => recorded.hottest(count)?,
        Some(path) => from_binary(path)?.into_iter().map(|layout| recorded.with_samples(layout)).collect(),
        None => recorded.named(&args.types)?,
    };
    args.print(&chosen, Some(&loaded.profile), line_size)?;
    loaded.abandon();
    Ok(ExitCode::SUCCESS)
}
