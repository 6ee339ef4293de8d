//! Every access in a binary, or their totals.

mod query;
mod totals;
mod walk;

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};

use crate::access::Description;
use crate::output::progress::Progress;
use crate::output::table::{Cell, Column, Table};
use crate::output::terminal::{self, Style};
use crate::output::text::{counted, safe, short_source, shorten};
use crate::output::{self, Format, csv, json};
pub use query::{Query, Selection};
use totals::Totals;
use walk::Found;
pub use walk::Scan;

pub fn print(
    scan: &Scan,
    binary: &Path,
    (reasons, mnemonics): (bool, bool),
    format: Format,
    progress: Progress,
) -> Result<Totals> {
    // Lines that stream to a terminal are progress enough.
    let is_streamed = scan.lists && (format != Format::Text || !scan.query.selection.is_narrow());
    let progress = Some(progress).filter(|_| !is_streamed || terminal::width().is_none());

    let totals = match format {
        Format::Json => print_json(scan)?,
        Format::Csv if scan.lists => {
            let mut totals = Totals::default();
            output::stream(|out| {
                csv::write_row(out, csv_header())?;
                scan.run(|found| csv::write_row(out, csv_cells(&found))).map(|all| totals = all)
            })?;
            totals
        }
        Format::Text if is_streamed => {
            let mut totals = Totals::default();
            output::page_stream(|out| list(scan, out).map(|all| totals = all))?;
            totals
        }
        Format::Text | Format::Csv => {
            let mut found = Vec::new();
            let totals = scan.run(|access| {
                found.push(access);
                io::Result::Ok(())
            })?;
            drop(progress);

            match format {
                Format::Csv => totals.print_csv(reasons, mnemonics)?,
                _ if scan.lists => output::page(&table(&found))?,
                _ => output::page(&totals.render(
                    binary,
                    scan.program.borrow().language(),
                    reasons,
                    mnemonics,
                ))?,
            }
            totals
        }
    };
    Ok(totals)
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
            short_source(found.source.as_ref()).into(),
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
    struct Document<'a, 's> {
        binary: String,
        build_id: Option<String>,
        rows: Rows<'a, 's>,
        #[serde(flatten)]
        totals: &'a RefCell<Totals>,
    }
    struct Rows<'a, 's>(&'a Scan<'s>, &'a RefCell<Totals>);
    impl Serialize for Rows<'_, '_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let mut rows = serializer.serialize_seq(None)?;
            self.1.replace(self.0.run(|found| rows.serialize_element(&found))?);
            rows.end()
        }
    }
    let (totals, image) = (RefCell::default(), scan.program.borrow().image().clone());
    let (binary, build_id) = (image.path().display().to_string(), image.build_id().map(ToString::to_string));
    json::print(&Document { binary, build_id, rows: Rows(scan, &totals), totals: &totals })?;
    Ok(totals.into_inner())
}
