//! A type's members, holes and cache lines, with the samples of each.

mod data;
mod figures;
mod options;
pub(crate) mod text;

use std::io::Write;

use anyhow::Result;
use fieldprof_profile::Profile;
use rayon::prelude::*;

use crate::output::terminal::Style;
use crate::output::text::safe;
use crate::output::{self, side_by_side};
use crate::picture;
use crate::report::header;
pub use crate::tree::{Heat, rows_by_type};
use crate::tree::{Open, Tree};
pub use options::{Chosen, Options};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Csv,
    Svg,
}

/// Without a profile, the types have no figures.
pub fn print(chosen: &[Chosen], profile: Option<&Profile>, options: &Options, format: Format) -> Result<()> {
    let events = profile.map_or(&[][..], |profile| &profile.events);
    let heap = profile.and_then(|profile| profile.heap.as_ref());
    if format != Format::Svg && !events.is_empty() {
        side_by_side::check(
            events.len(),
            chosen.iter().map(|ty| ty.tree(events, options).nodes.len()).sum(),
        )?;
    }
    match format {
        Format::Text => {
            let columns = profile.map(figures::Columns::of);
            let render = |ty: &Chosen| {
                let columns = columns.as_ref().filter(|_| !ty.rows.is_empty());
                let title = text::title(&ty.layout, profile.is_some() && ty.rows.is_empty());
                let stock = heap.and_then(|heap| crate::heap::text::stock(heap, ty.layout.identity));
                let stock = stock.map(|it| Style::Accent.paint(&format!("/* {} */", safe(&it))) + "\n");
                title
                    + &stock.unwrap_or_default()
                    + &text::render(&ty.layout, &ty.tree(events, options), columns, options, None)
            };
            let mut parts = Vec::from_iter(profile.map(header::render));
            parts.par_extend(chosen.par_iter().map(render));
            output::page(&parts.join("\n"))
        }
        Format::Json => data::print_json(chosen, events, heap, options),
        Format::Csv => data::print_csv(chosen, profile, options),
        Format::Svg => {
            // A picture shows one event: the first that has samples in these types.
            let event = chosen.iter().flat_map(|ty| &ty.rows).map(|row| row.event).min();
            let trees = chosen
                .iter()
                .map(|ty| (&ty.layout, Tree::new(&ty.layout, &ty.rows, Open::Sampled, options.line_size)));
            let svg = picture::svg(&Vec::from_iter(trees), event.map(|event| (event, &events[event])));
            output::stream(|out| out.write_all(svg.as_bytes()))
        }
    }
}
