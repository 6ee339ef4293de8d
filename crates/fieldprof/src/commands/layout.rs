//! `layout`: a type's members, holes and cache lines, with the samples of each.

mod binary;
mod data;
mod declaration;
mod figures;
mod heat;
mod parts;
pub mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use fieldprof_types::Layout;

pub use self::heat::Heat;
pub use self::parts::{Expand, Options};
use crate::input::Input;
use crate::output::{self, Usage};

const EXAMPLE: &str = "\
Examples:
  fieldprof layout                          The hottest type in perf.data
  fieldprof layout conn --lines             struct conn, with the source lines that touch each member
  fieldprof layout conn --binary ./server   The same type without a recording
  fieldprof layout rq --hex -E --binary /sys/kernel/btf/vmlinux";

/// Prints a type's members, holes and cache lines, with the samples of each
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
    /// The size of a cache line
    #[arg(long, value_name = "BYTES", default_value = "64", value_parser = line_size)]
    cacheline: u64,
    /// Text for reading; JSON or CSV for scripts; SVG for a picture
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
}

fn line_size(text: &str) -> Result<u64, &'static str> {
    let bytes =
        text.parse().ok().filter(|bytes: &u64| bytes.is_power_of_two() && (8..=1 << 30).contains(bytes));
    bytes.ok_or("give a power of two from 8 up, such as 128")
}

/// A type to print.
struct Chosen<'p> {
    layout: Layout,
    heat: Option<Heat<'p>>,
}

impl Args {
    fn options(&self) -> Options {
        let expand = match self.depth {
            _ if self.expand => Expand::Levels(usize::MAX),
            Some(levels) => Expand::Levels(levels),
            None => Expand::Hot,
        };
        Options { expand, hex: self.hex, lines: self.lines, cacheline: self.cacheline, excerpt: None }
    }

    fn print(&self, heading: String, chosen: &[Chosen]) -> Result<()> {
        let options = self.options();
        match self.format {
            Format::Text => {
                let render = |ty: &Chosen| {
                    text::title(&ty.layout, ty.heat.as_ref())
                        + &text::render(&ty.layout, ty.heat.as_ref(), &options)
                };
                let heading = Some(heading).filter(|heading| !heading.is_empty());
                output::page(
                    &heading.into_iter().chain(chosen.iter().map(render)).collect::<Vec<_>>().join("\n"),
                )
            }
            Format::Json => data::print_json(chosen, &options),
            Format::Csv => data::print_csv(chosen, &options),
        }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    match &args.binary {
        Some(path) if args.input.inputs.is_empty() => {
            if args.lines {
                let remedy = "add `-i perf.data`, or list every access with `fieldprof scan`";
                return Err(Usage(format!("--lines needs a recording; {remedy}")).into());
            }
            let layouts = binary::layouts(path, &args.types, &args.input.search)?;
            let chosen: Vec<_> = layouts.into_iter().map(|layout| Chosen { layout, heat: None }).collect();
            args.print(String::new(), &chosen)?;
        }
        _ => anyhow::bail!("name a binary with --binary"),
    }
    Ok(ExitCode::SUCCESS)
}
