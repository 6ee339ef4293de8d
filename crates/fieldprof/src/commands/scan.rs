//! `scan`: every access in a binary, without a recording.

mod query;
mod totals;
mod walk;

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use fieldprof_image::Architecture;
use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};

use crate::access::Description;
use crate::input::Search;
use crate::output::progress::Progress;
use crate::output::table::{Cell, Column, Table};
use crate::output::terminal::{self, Style};
use crate::output::text::{counted, safe, shorten};
use crate::output::{self, Format, csv, json};
use query::{Query, Selection};
use totals::Totals;
use walk::{Found, Scan};

const EXAMPLE: &str = "\
Examples:
  fieldprof scan ./server                              How many accesses get a type, and why not
  fieldprof scan ./server --member conn.state --writes Who writes this member?
  fieldprof scan vmlinux --format csv > accesses.csv";

/// Type every memory access in a binary, without a recording
///
/// As text it prints totals, unless accesses are chosen or --list is given. JSON and CSV list them.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// A program, library, kernel or module with debug info
    #[arg(value_name = "ELF")]
    binary: PathBuf,
    /// List every access
    #[arg(long, conflicts_with_all = ["type_stat", "insn_stat"])]
    list: bool,
    /// Only the totals by reason
    #[arg(long)]
    type_stat: bool,
    /// Only the totals by mnemonic
    #[arg(long)]
    insn_stat: bool,
    /// Text for reading; JSON or CSV for scripts
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    search: Search,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let progress = Progress::start("Reading debug info");
    let program = args.search.open(&args.binary)?;
    let architecture = program.image().architecture();
    let name = args.binary.display();
    ensure!(
        architecture == Architecture::X86_64,
        "{name} is {architecture} code, and only x86-64 is decoded; `fieldprof layout --binary` still reads its types"
    );
    let query = Query::new(&args.selection, &program)?;
    let only_totals = args.type_stat || args.insn_stat;
    let lists = !only_totals && (args.list || args.format != Format::Text || args.selection.is_narrow());
    let scan = Scan::new(&program, query, lists)?;
    ensure!(scan.has_functions(), "{name} has no code; name the program itself, not its debug file");
    // Lines that stream to a terminal are progress enough.
    let is_streamed = lists && (args.format != Format::Text || !args.selection.is_narrow());
    let progress = Some(progress).filter(|_| !is_streamed || terminal::width().is_none());

    let totals = match args.format {
        Format::Json => print_json(&scan)?,
        Format::Csv if lists => {
            let mut totals = Totals::default();
            output::stream(|out| {
                csv::write_row(out, csv_header())?;
                scan.run(|found| csv::write_row(out, csv_cells(&found))).map(|all| totals = all)
            })?;
            totals
        }
        Format::Text if is_streamed => {
            let mut totals = Totals::default();
            output::page_stream(|out| list(&scan, out).map(|all| totals = all))?;
            totals
        }
        Format::Text | Format::Csv => {
            let mut found = Vec::new();
            let totals = scan.run(|access| {
                found.push(access);
                io::Result::Ok(())
            })?;
            drop(progress);
            let (reasons, mnemonics) = (args.type_stat || !only_totals, args.insn_stat || !only_totals);
            match args.format {
                Format::Csv => totals.print_csv(reasons, mnemonics)?,
                _ if lists => output::page(&table(&found))?,
                _ => output::page(&totals.render(&args.binary, reasons, mnemonics))?,
            }
            totals
        }
    };
    program.warnings().iter().take(6).for_each(output::warn);
    totals.lack_of_debug_info().iter().for_each(|lack| output::warn(format_args!("{name}: {lack}")));
    std::mem::forget(program);
    Ok(ExitCode::SUCCESS)
}

/// Each function's name, then its accesses.
fn list(scan: &Scan, out: &mut dyn Write) -> io::Result<Totals> {
    let width = terminal::width().unwrap_or(usize::MAX);
    let mut last_function = None;
    scan.run(|Found { address, function, instruction, access, .. }| {
        if last_function.replace(function.clone()).is_none_or(|last| last != function) {
            writeln!(out, "{}", Style::Bold.paint(&shorten(&safe(&function), width)))?;
        }
        let line = format!("  {:#x}  {instruction:28}  {:5}  {access}", address.0, access.access);
        writeln!(out, "{}", shorten(&safe(&line), width))
    })
}

fn table(found: &[Found]) -> String {
    if found.is_empty() {
        return "No access matches.\n".to_owned();
    }
    let mut columns = vec![Column::number("address")];
    columns.extend(["access", "member", "function", "source"].map(Column::text));
    columns.push(Column::text("instruction").spare(1));
    let mut table = Table::new(columns);
    for found in found {
        table.push([
            format!("{:#x}", found.address.0).into(),
            found.access.access.into(),
            Cell::styled(found.access.to_string(), Style::Accent),
            (&found.function).into(),
            found.source.as_ref().map(|source| source.short()).unwrap_or_default().into(),
            (&found.instruction).into(),
        ]);
    }
    let functions = found.chunk_by(|a, b| a.function == b.function).count();
    let noun = if found.len() == 1 { "access" } else { "accesses" };
    format!("{}\n{} {noun} in {}\n", table.render(), found.len(), counted(functions as u64, "function"))
}

fn csv_header() -> Vec<&'static str> {
    ["address", "function", "instruction"]
        .into_iter()
        .chain(Description::COLUMNS)
        .chain(["file", "line"])
        .collect()
}

fn csv_cells(found: &Found) -> impl Iterator<Item = String> {
    let source = found.source.as_ref().map(|source| [source.file.to_string(), source.line.to_string()]);
    let own = [format!("{:#x}", found.address.0), found.function.to_string(), found.instruction.clone()];
    own.into_iter().chain(found.access.cells()).chain(source.unwrap_or_default())
}

/// The rows are written as they are found, and so come before the totals.
fn print_json(scan: &Scan) -> Result<Totals> {
    #[derive(Serialize)]
    struct Document<'a> {
        binary: String,
        build_id: Option<String>,
        rows: Rows<'a>,
        #[serde(flatten)]
        totals: &'a RefCell<Totals>,
    }
    struct Rows<'a>(&'a Scan<'a>, &'a RefCell<Totals>);
    impl Serialize for Rows<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let mut rows = serializer.serialize_seq(None)?;
            self.1.replace(self.0.run(|found| rows.serialize_element(&found))?);
            rows.end()
        }
    }
    let (totals, image) = (RefCell::default(), scan.program.image());
    let (binary, build_id) = (image.path().display().to_string(), image.build_id().map(ToString::to_string));
    json::print(&Document { binary, build_id, rows: Rows(scan, &totals), totals: &totals })?;
    Ok(totals.into_inner())
}
