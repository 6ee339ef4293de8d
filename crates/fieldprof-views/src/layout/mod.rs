//! A type's members, holes and cache lines, with the samples of each.

mod data;
mod declaration;
mod figures;
mod heat;
mod parts;
pub(crate) mod text;

use std::io::Write;

use anyhow::Result;
use fieldprof_types::Layout;

pub use self::heat::Heat;
pub use self::parts::{Expand, Options};
use crate::output::{self, side_by_side};
use crate::picture;
use crate::report::header;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Csv,
    Svg,
}

/// A type to print.
pub struct Chosen<'p> {
    pub layout: Layout,
    pub heat: Option<Heat<'p>>,
}

pub fn print(chosen: &[Chosen], options: &Options, format: Format) -> Result<()> {
    if let Some(heat) = chosen.iter().find_map(|ty| ty.heat.as_ref()).filter(|_| format != Format::Svg) {
        let lines = |ty: &Chosen| 1 + parts::count(&parts::parts(&ty.layout, ty.heat.as_ref(), options));
        side_by_side::check(heat.profile.events.len(), chosen.iter().map(lines).sum())?;
    }
    match format {
        Format::Text => {
            let render = |ty: &Chosen| {
                text::title(&ty.layout, ty.heat.as_ref())
                    + &text::render(&ty.layout, ty.heat.as_ref(), options)
            };
            let heading =
                chosen.iter().find_map(|ty| ty.heat.as_ref()).map(|heat| header::render(heat.profile));
            output::page(&heading.into_iter().chain(chosen.iter().map(render)).collect::<Vec<_>>().join("\n"))
        }
        Format::Json => data::print_json(chosen, options),
        Format::Csv => data::print_csv(chosen, options),
        Format::Svg => output::stream(|out| out.write_all(svg(chosen, options.cacheline).as_bytes())),
    }
}

/// A picture shows one event: the first that has samples in these types.
fn svg(chosen: &[Chosen], cacheline: u64) -> String {
    let heats = chosen.iter().filter_map(|ty| ty.heat.as_ref());
    let events =
        heats.flat_map(|heat| heat.rows.iter().map(|row| (row.event, &heat.profile.events[row.event])));
    let subjects: Vec<_> = (chosen.iter())
        .map(|Chosen { layout, heat }| picture::Subject {
            layout,
            rows: heat.as_ref().map_or(&[], |heat| &heat.rows),
        })
        .collect();
    picture::svg(&subjects, events.min_by_key(|&(index, _)| index), cacheline)
}
