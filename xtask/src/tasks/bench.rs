//! Measures fieldprof beside its peers, and how its cost grows with its input.

mod architectures;
mod measure;
mod peers;
mod recorder;
mod scaling;
mod views;

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::builder::PossibleValuesParser;

use crate::shell;

/// Measures fieldprof beside perf 6.12 and pahole, and prints Markdown tables
#[derive(clap::Args)]
pub struct Args {
    /// Rows or whole tables to measure [default: all]
    #[arg(value_parser = PossibleValuesParser::new(names()))]
    rows: Vec<String>,
    /// Leave out perf and pahole, which take most of the time
    #[arg(long)]
    no_peers: bool,
    /// Another build of fieldprof, to take the place of perf and pahole
    #[arg(long, value_name = "PROGRAM", conflicts_with = "no_peers")]
    baseline: Option<PathBuf>,
    /// How often each command runs; its best time counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// A folder in which a Debian kernel and its -dbg package are unpacked [default: the guest task's]
    #[arg(long, value_name = "DIR")]
    kernel: Option<PathBuf>,
    /// A recording of that kernel [default: the guest task's]
    #[arg(long, value_name = "FILE")]
    kernel_recording: Option<PathBuf>,
    /// A binary with much debug info, for the row `large`
    #[arg(long, value_name = "ELF")]
    large: Option<PathBuf>,
}

/// What every row needs.
struct Bench {
    args: Args,
    fieldprof: PathBuf,
    work: PathBuf,
}

/// Measures one row and gives its cells.
type Row = (&'static str, fn(&Bench) -> Result<Vec<String>>);

struct Table {
    name: &'static str,
    titles: &'static [&'static str],
    rows: &'static [Row],
}

const TABLES: [Table; 5] =
    [peers::TABLE, views::TABLE, scaling::TABLE, architectures::TABLE, recorder::TABLE];

fn names() -> Vec<&'static str> {
    TABLES.iter().flat_map(|table| table.rows.iter().map(|row| row.0).chain([table.name])).collect()
}

/// An input that this machine lacks. Unless its row was asked for by name, that is no failure.
#[derive(Debug)]
struct Missing(String);

impl std::fmt::Display for Missing {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Missing {}

pub fn run(args: Args) -> Result<()> {
    let bench = Bench { args, fieldprof: shell::fieldprof()?, work: shell::work_dir("bench")? };
    let is_named = |name: &str| bench.args.rows.iter().any(|row| row == name);
    let mut failed = Vec::new();
    for table in &TABLES {
        let is_chosen = |row: &&Row| bench.args.rows.is_empty() || is_named(table.name) || is_named(row.0);
        let rows: Vec<_> = table.rows.iter().filter(is_chosen).collect();
        if !rows.is_empty() {
            println!("\n| Row | {} |\n|---|{}", table.titles.join(" | "), "---|".repeat(table.titles.len()));
        }
        for (name, measure) in rows {
            match measure(&bench) {
                Ok(cells) => println!("| `{name}` | {} |", cells.join(" | ")),
                Err(error) if error.is::<Missing>() && !is_named(name) => {
                    eprintln!("skipped {name}: {error}")
                }
                Err(error) => {
                    eprintln!("{name} failed: {error:#}");
                    failed.push(*name);
                }
            }
        }
    }
    if !failed.is_empty() {
        bail!("these rows failed: {}", failed.join(", "));
    }
    Ok(())
}
