//! The heap at its peak, by type.

pub(crate) mod data;
pub(crate) mod diff;
pub(crate) mod text;

use fieldprof_profile::{Heap, Stock};

use crate::output::{self, Format};

pub struct Options<'a> {
    /// Positions among the heap's types; empty for all.
    pub types: &'a [usize],
    /// The most rows. Text has a limit of its own.
    pub limit: Option<usize>,
    pub lists_sites: bool,
    pub format: Format,
    /// They go into the commands that the text suggests.
    pub input_options: &'a str,
}

pub fn print(heap: &Heap, warnings: &[String], options: &Options) -> anyhow::Result<()> {
    let is_chosen =
        |it: &&Stock| options.types.is_empty() || it.kind.ty.is_some_and(|ty| options.types.contains(&ty));
    let rows = data::rows(heap, heap.stocks.iter().filter(is_chosen));
    let limited = &rows[..options.limit.map_or(rows.len(), |limit| limit.min(rows.len()))];
    match options.format {
        Format::Text => output::page(&text::render(heap, &rows, options)),
        Format::Json => data::print_json(heap, limited, warnings),
        Format::Csv => data::print_csv(limited),
    }
}
