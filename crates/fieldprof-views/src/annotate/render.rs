//! Listings as text, JSON and CSV.

use std::fmt::Write;

use fieldprof_profile::{Counts, Event};
use serde::Serialize;

use super::listing::{Line, Listing};
use crate::access::Description;
use crate::locality::LocalityData;
use crate::output::csv::{self, cells};
use crate::output::json::{self, Hex};
use crate::output::terminal::{self, Style};
use crate::output::text::{self, safe, shorten, thousands};
use crate::report::header::EventData;

/// With `--skip-empty`, this many instructions either side of a sampled one stay.
const NEIGHBOURS: usize = 3;
/// Longer instructions push their member to the right.
const INSTRUCTION_COLUMNS: usize = 36;
/// Before a member that has no room beside its instruction.
const INDENT: &str = "            ";
const FIGURE_COLUMNS: usize = 7;

#[derive(Clone, Copy)]
pub struct Options {
    pub source: bool,
    pub skip_empty: bool,
}

fn is_sampled(line: &Line) -> bool {
    line.counts.iter().any(|counts| counts.samples > 0)
}

pub fn text(listing: &Listing, events: &[Event], options: Options) -> String {
    let mut out = title(listing, events);
    out.extend(listing.source_notes.iter().filter(|_| options.source).map(|note| text::wrap(&safe(note), 0)));
    let lines = &listing.lines;
    let margin = figures(events, &vec![Counts::default(); events.len()]).0;
    let room = |used: usize| terminal::width().map_or(usize::MAX, |width| width.saturating_sub(used).max(16));
    let typed = lines.iter().filter(|line| line.access.is_some()).map(|line| text::width(&line.instruction));
    let padded = typed.filter(|&width| width <= INSTRUCTION_COLUMNS).max().unwrap_or(0);
    let (mut last_source, mut is_skipping) = (None, false);
    for (place, line) in lines.iter().enumerate() {
        let near = &lines[place.saturating_sub(NEIGHBOURS)..lines.len().min(place + NEIGHBOURS + 1)];
        if options.skip_empty && !near.iter().any(is_sampled) {
            if !std::mem::replace(&mut is_skipping, true) {
                let _ = writeln!(out, "{margin}{}", Style::Dim.paint("…"));
            }
            last_source = None;
            continue;
        }
        is_skipping = false;
        if let Some(source) =
            line.source.as_ref().filter(|&source| options.source && last_source != Some(source))
        {
            let quoted = line.source_text.clone().and_then(Result::ok).unwrap_or_default();
            let shown = format!("{}  {quoted}", source.short());
            let _ = writeln!(
                out,
                "{margin}{}",
                Style::Dim.paint(&shorten(&safe(shown.trim_end()), room(margin.len())))
            );
            last_source = Some(source);
        }
        let (figures, heat) = figures(events, &line.counts);
        let code = format!("  {:#x}  {}", line.address, safe(&line.instruction));
        let _ = write!(out, "{}", heat.paint(&format!("{figures}{}", shorten(&code, room(margin.len())))));
        if let Some(access) = &line.access {
            let mark = if line.counts.iter().any(|counts| counts.approximate > 0) { " ~" } else { "" };
            let style = if access.type_name.is_some() { Style::Accent } else { Style::Dim };
            let shown = safe(&format!("{access}{mark}")).into_owned();
            let padding = padded.saturating_sub(text::width(&safe(&line.instruction))) + 2;
            let used = margin.len() + text::width(&code) + padding;
            if terminal::width().is_none_or(|width| used + text::width(&shown) <= width) {
                let _ = write!(out, "{:padding$}{}", "", style.paint(&shown));
            } else {
                let _ = write!(
                    out,
                    "\n{margin}{INDENT}{}",
                    style.paint(&shorten(&shown, room(margin.len() + INDENT.len())))
                );
            }
        }
        out.push('\n');
        if line.access.is_some() && line.locality.is_some_and(|it| it.cause.is_waiting()) {
            let facts = safe(&line.facts.join("; ")).into_owned();
            let _ = writeln!(
                out,
                "{margin}{INDENT}{}",
                Style::Dim.paint(&shorten(&facts, room(margin.len() + INDENT.len())))
            );
        }
    }
    out
}

fn title(listing: &Listing, events: &[Event]) -> String {
    let mut title = format!("{} in {}", Style::Bold.paint(&safe(&listing.function)), safe(&listing.binary));
    for (index, event) in events.iter().enumerate() {
        let mut sum = Counts::default();
        listing.lines.iter().for_each(|line| sum.add(&line.counts[index]));
        let _ = write!(
            title,
            "{} {:.1}% of {}",
            if index == 0 { ":" } else { "," },
            event.percent(&sum),
            safe(&event.name)
        );
    }
    title + "\n"
}

/// Each event's share, with the samples if there is one event; and the heat of the greatest share.
fn figures(events: &[Event], counts: &[Counts]) -> (String, Style) {
    let (mut text, mut greatest) = (String::new(), 0.0);
    for (event, counts) in events.iter().zip(counts) {
        greatest = event.percent(counts).max(greatest);
        let figures = [format!("{:.1}%", event.percent(counts)), thousands(counts.samples)];
        for figure in &figures[..if events.len() == 1 { 2 } else { 1 }] {
            let _ = write!(text, "{:>FIGURE_COLUMNS$} ", if counts.samples > 0 { figure } else { "" });
        }
    }
    (text, Style::heat(greatest))
}

pub fn print_json(listings: &[Listing], events: &[Event]) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Annotation<'a> {
        events: Vec<EventData<'a>>,
        instructions: Vec<Instruction<'a>>,
    }
    #[derive(Serialize)]
    struct Instruction<'a> {
        function: &'a str,
        binary: &'a str,
        build_id: Option<&'a str>,
        address: Hex,
        instruction: &'a str,
        file: Option<&'a str>,
        line: Option<u32>,
        #[serde(flatten)]
        access: Option<&'a Description>,
        /// For each event.
        samples: Vec<u64>,
        percent: Vec<f64>,
        #[serde(flatten)]
        locality: Option<LocalityData>,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        owners: &'a [std::sync::Arc<str>],
    }
    let instructions = all_lines(listings).map(|(listing, line)| Instruction {
        function: &listing.function,
        binary: &listing.binary,
        build_id: listing.build_id.as_deref(),
        address: Hex(line.address),
        instruction: &line.instruction,
        file: line.source.as_ref().map(|source| &*source.file),
        line: line.source.as_ref().map(|source| source.line),
        access: line.access.as_ref(),
        locality: line.locality,
        owners: &line.owners,
        samples: line.counts.iter().map(|counts| counts.samples).collect(),
        percent: events.iter().zip(&line.counts).map(|(event, counts)| event.percent(counts)).collect(),
    });
    json::print(&Annotation {
        events: events.iter().map(EventData::from).collect(),
        instructions: instructions.collect(),
    })
}

pub fn print_csv(listings: &[Listing], events: &[Event]) -> anyhow::Result<()> {
    let header =
        ["function", "address", "instruction", "file", "line"].into_iter().chain(Description::COLUMNS);
    let cells = |(listing, line): (&Listing, &Line)| {
        let (file, number) = line.source.as_ref().map(|source| (&source.file, source.line)).unzip();
        let mut cells = cells![listing.function, Hex(line.address), line.instruction, file, number];
        cells.extend(line.access.as_ref().map(Description::cells).unwrap_or_default());
        cells.extend(line.counts.iter().map(|counts| counts.samples.to_string()));
        cells
    };
    csv::print(header.chain(events.iter().map(|event| &*event.name)), all_lines(listings).map(cells))
}

fn all_lines(listings: &[Listing]) -> impl Iterator<Item = (&Listing, &Line)> {
    listings.iter().flat_map(|listing| listing.lines.iter().map(move |line| (listing, line)))
}
