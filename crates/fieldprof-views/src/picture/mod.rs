//! A type as a picture: a row for each cache line, with its members to scale and coloured by heat.

mod canvas;
pub mod palette;
mod spans;

use std::ops::Range;

use fieldprof_profile::{Counts, Event};
use fieldprof_types::Layout;

use crate::output::text::{self, counted, thousands};
use crate::tree::Tree;
use canvas::{Area, CHARACTER, Canvas, escape, round};
use spans::{Look, Span};

const ROW_HEIGHT: f64 = 46.0;
/// Names need more lines there.
const PHONE_ROW_HEIGHT: f64 = 68.0;
const FOLDED_HEIGHT: f64 = 24.0;
const LANE_HEIGHT: f64 = 18.0;
const TALLEST_ROW: f64 = 7.0 * LANE_HEIGHT;
/// In a picture of more rows than this, those without samples are lower.
const MANY_ROWS: usize = 12;
const COLD_HEIGHT: f64 = 30.0;
/// No more boxes than this run on into the next row. More would be too thin to see.
const MOST_CONTINUED: usize = 32;
const ROW_GAP: f64 = 4.0;
const RULER_HEIGHT: f64 = 18.0;
/// The room for an entry of the legend, and the words after the last one.
const LEGEND_ENTRY: f64 = 140.0;
const HATCH: &str = "<defs><pattern id='hatch' width='6' height='6' patternUnits='userSpaceOnUse' \
                     patternTransform='rotate(45)'><path d='M3 0v6' stroke-width='1.3'/></pattern></defs>";

pub struct Picture<'o, 'a> {
    pub tree: &'o Tree<'a>,
    pub event: usize,
    pub width: Width,
    pub has_legend: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Full,
    /// For two side by side, or a narrow window.
    Half,
    Phone,
}

/// The `data-member` of a node's boxes, by which a page knows them.
type Links<'l> = &'l dyn Fn(usize) -> Option<usize>;

/// One cache line, or a run of them that all look the same.
struct Row<'s> {
    lines: Range<u64>,
    spans: Vec<&'s Span>,
    counts: Counts,
}

/// An SVG file with some types, one below the other, coloured by the samples of one event.
pub fn svg(types: &[(&Layout, Tree)], event: Option<(usize, &Event)>) -> String {
    const MARGIN: f64 = 16.0;
    let mut canvas = Canvas::default();
    let (mut y, mut width) = (MARGIN, 0.0);
    for (layout, tree) in types {
        let mut caption = facts(layout.size, Some(layout), tree.line_size);
        if let Some((event, counts)) =
            event.and_then(|(index, event)| Some((event, tree.root().counts(index)?)))
        {
            caption.push(counted(counts.samples, "sample"));
            caption.push(format!("{} of {}", percent(event.percent(counts)), event.name));
        }
        let event = event.map_or(0, |(index, _)| index);
        let picture = Picture { tree, event, width: Width::Full, has_legend: true };
        width = picture.width();
        let room = |character: f64| (width / character) as usize;
        canvas.text(0.0, y + 10.0, "start bold title ink", &text::shorten(&layout.name, room(10.3)));
        canvas.text(0.0, y + 31.0, "start", &text::shorten(&caption.join(" · "), room(CHARACTER)));
        y = picture.draw(&mut canvas, y + 46.0, None) + MARGIN;
    }
    let (width, height) = (width + 2.0 * MARGIN, round(y));
    let titles: Vec<&str> = types.iter().map(|(layout, _)| &*layout.name).collect();
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' class='picture' width='{width}' height='{height}' \
         viewBox='0 0 {width} {height}' role='img' aria-label='The layout of {}'>\n<style>{}</style>\n{HATCH}\n\
         <rect class='paper' width='100%' height='100%' rx='8'/>\n<g transform='translate({MARGIN})'>{}</g>\n</svg>\n",
        escape(&titles.join(", ")),
        palette::for_file(),
        canvas.0.replace("</g>", "</g>\n"),
    )
}

/// `168 bytes`, `3 cache lines`, `2 holes (9 bytes)`…
pub fn facts(size: u64, layout: Option<&Layout>, line_size: u64) -> Vec<String> {
    let mut facts = vec![counted(size, "byte")];
    let Some(layout) = layout else { return facts };
    let summary = layout.summary();
    facts.push(counted(size.div_ceil(line_size), "cache line"));
    if summary.holes > 0 {
        facts.push(format!("{} ({})", counted(summary.holes, "hole"), counted(summary.hole_bytes, "byte")));
    }
    if summary.padding > 0 {
        facts.push(format!("padding {}", thousands(summary.padding)));
    }
    facts.push(format!("aligned to {}", layout.alignment));
    facts
}

/// `12.3%`; never `0.0%` for something.
pub fn percent(share: f64) -> String {
    match share {
        99.95.. => "100%".to_owned(),
        0.05.. => format!("{share:.1}%"),
        _ => "<0.1%".to_owned(),
    }
}

impl Picture<'_, '_> {
    pub fn element(&self, links: Links) -> String {
        let mut canvas = Canvas::default();
        let (height, width) = (round(self.draw(&mut canvas, 0.0, Some(links))), self.width());
        format!("<svg class='picture' viewBox='0 0 {width} {height}' role='group'>{HATCH}{}</svg>", canvas.0)
    }

    pub fn sampled_lines(&self) -> usize {
        self.rows(&spans::of(self.tree, self.event)).iter().filter(|row| row.counts.samples > 0).count()
    }

    /// The margins for line numbers and subtotals, and the width between them.
    fn columns(&self) -> (f64, f64, f64) {
        match self.width {
            Width::Full => (58.0, 832.0, 58.0),
            Width::Half => (32.0, 416.0, 48.0),
            Width::Phone => (20.0, 284.0, 42.0),
        }
    }

    pub fn width(&self) -> f64 {
        let (left, middle, right) = self.columns();
        left + middle + right
    }

    fn x(&self, bit_in_line: u64) -> f64 {
        let (left, middle, _) = self.columns();
        left + middle * bit_in_line as f64 / (self.tree.line_size * 8) as f64
    }

    /// Returns where it ends.
    fn draw(&self, canvas: &mut Canvas, top: f64, links: Option<Links>) -> f64 {
        let spans = spans::of(self.tree, self.event);
        for byte in (0..self.tree.line_size).step_by(self.tree.line_size.div_ceil(8) as usize) {
            canvas.text(self.x(byte * 8) + 1.0, top + 7.0, "start small", &format!("+{byte}"));
        }
        let mut y = top + RULER_HEIGHT;
        let rows = self.rows(&spans);
        let is_long = rows.len() > MANY_ROWS && self.tree.root().is_hot();
        for row in rows {
            let is_folded = row.lines.end - row.lines.start > 1;
            let is_cold = is_long && row.counts.samples == 0;
            let least = if is_folded {
                FOLDED_HEIGHT
            } else if is_cold {
                COLD_HEIGHT
            } else {
                if self.width == Width::Phone { PHONE_ROW_HEIGHT } else { ROW_HEIGHT }
            };
            let height = row
                .spans
                .iter()
                .map(|span| LANE_HEIGHT / span.lane.height)
                .fold(least, f64::max)
                .min(TALLEST_ROW);
            self.draw_margins(canvas, &row, y + height / 2.0);
            for span in &row.spans {
                self.draw_span(canvas, span, &row, y, height, links);
            }
            y += height + ROW_GAP;
        }
        if self.has_legend { self.draw_legend(canvas, y + 12.0) + 10.0 } else { y }
    }

    fn rows<'s>(&self, spans: &'s [Span]) -> Vec<Row<'s>> {
        let line = |bit: u64| bit / (self.tree.line_size * 8);
        let edges = |span: &Span| [line(span.bits.start), line(span.bits.end.saturating_sub(1))];
        let mut starts: Vec<u64> = spans.iter().flat_map(edges).flat_map(|line| [line, line + 1]).collect();
        starts.sort_unstable();
        starts.dedup();
        let row =
            |pair: &[u64]| Row { lines: pair[0]..pair[1], spans: Vec::new(), counts: Counts::default() };
        let mut rows: Vec<Row> = starts.windows(2).map(row).collect();
        let last = rows.len().saturating_sub(1);
        let place = |line: u64| starts.partition_point(|&start| start <= line).saturating_sub(1).min(last);
        for (line, heat) in self.tree.by_line() {
            rows.get_mut(place(line)).into_iter().for_each(|row| row.counts.add(&heat.counts(self.event)));
        }
        let (mut waiting, mut open) = (spans.iter().peekable(), Vec::<&Span>::new());
        for row in &mut rows {
            open.retain(|span| edges(span)[1] >= row.lines.start);
            open.truncate(MOST_CONTINUED);
            open.extend(std::iter::from_fn(|| waiting.next_if(|span| edges(span)[0] < row.lines.end)));
            row.spans.clone_from(&open);
        }
        rows
    }

    fn draw_margins(&self, canvas: &mut Canvas, row: &Row, middle: f64) {
        let (left, ..) = self.columns();
        let Range { start, end } = row.lines;
        if end - start > 1 {
            canvas.text(left - 8.0, middle, "end", "⋮");
        } else if self.width != Width::Full {
            canvas.text(
                left - 4.0,
                middle,
                if start < 100 { "end" } else { "end small" },
                &start.to_string(),
            );
        } else {
            let name = if start < 100 { format!("line {start}") } else { start.to_string() };
            canvas.text(left - 8.0, middle - 6.0, "end ink", &name);
            canvas.text(left - 8.0, middle + 7.0, "end small", &(start * self.tree.line_size).to_string());
        }
        if row.counts.samples > 0 {
            let share = percent(self.tree.share(self.event, &row.counts));
            canvas.text(self.width() - 4.0, middle, "end bold ink", &share);
        }
    }

    fn draw_span(
        &self,
        canvas: &mut Canvas,
        span: &Span,
        row: &Row,
        top: f64,
        height: f64,
        links: Option<Links>,
    ) {
        let line_bits = self.tree.line_size * 8;
        let first_bit = row.lines.start * line_bits;
        let x = |bit: u64| self.x(bit.saturating_sub(first_bit).min(line_bits));
        let width = x(span.bits.end) - x(span.bits.start);
        let inset = (width / 5.0).min(1.0);
        let area = Area {
            x: x(span.bits.start) + inset,
            y: top + span.lane.top * height + 0.5,
            width: (width - 2.0 * inset).max(0.4),
            height: (span.lane.height * height - 1.0).max(0.4),
        };
        let node = &self.tree.nodes[span.node];
        let counts =
            node.counts(self.event).filter(|_| matches!(span.look, Look::Member | Look::OtherElements));
        let share = counts.map(|counts| self.tree.share(self.event, counts));
        let level = share.map_or(0, palette::level);
        let class = match span.look {
            Look::Member => format!("h{level}"),
            Look::OtherElements | Look::OtherArms => format!("h{level} faint"),
            Look::Hole => "hole".to_owned(),
        };
        let link = links.filter(|_| span.node > 0).and_then(|links| links(span.node));
        canvas.open(&class, &link.map(|member| format!(" data-member='{member}'")).unwrap_or_default());
        if span.look == Look::Hole {
            canvas.tooltip(&format!("{} unused", size_text(span.bits.end - span.bits.start)));
        } else if link.is_none() && span.node > 0 {
            let samples = counts.map(|counts| format!(", {}", counted(counts.samples, "sample")));
            let (size, samples) = (size_text(node.bit_size()), samples.unwrap_or_default());
            canvas.tooltip(&format!("{}: offset {}, {size}{samples}", node.path, node.offset()));
        }
        canvas.rect(area);

        // A figure stands once, in the first of a member's rows that is not a mere sliver.
        let has_room =
            |start: u64| (line_bits - start % line_bits).min(span.bits.end - span.bits.start) >= 32;
        let figure_line =
            span.bits.start / line_bits + u64::from(!has_room(span.bits.start) && node.bit_size() > 32);
        let figure =
            share.filter(|_| span.look == Look::Member && row.lines.start == figure_line).map(percent);
        let lines = row.lines.end - row.lines.start;
        match span.look {
            Look::Hole => {}
            Look::OtherArms if span.lane.height < 1.0 => {}
            _ if lines > 1 => {
                canvas.label(area, &[&format!("{} · {} more lines", node.path, thousands(lines))], None)
            }
            Look::OtherElements => {
                canvas.label(area, &[&format!("{} · the other elements", node.path), &node.label], None)
            }
            _ => canvas.label(
                area,
                &[&node.path, &node.label, node.label.trim_end_matches("[]")],
                figure.as_deref(),
            ),
        }
        canvas.close();
    }

    fn draw_legend(&self, canvas: &mut Canvas, mut y: f64) -> f64 {
        let has_samples = self.tree.root().counts(self.event).is_some();
        let levels = palette::LEGEND.iter().enumerate().map(|(level, text)| (format!("h{level}"), *text));
        let mut x = self.x(0) + 1.0;
        for (class, text) in [("hole".to_owned(), "hole")].into_iter().chain(levels.filter(|_| has_samples)) {
            if x + LEGEND_ENTRY > self.width() {
                (x, y) = (self.x(0) + 1.0, y + RULER_HEIGHT);
            }
            canvas.open(&class, "");
            canvas.rect(Area { x, y: y - 6.0, width: 20.0, height: 12.0 });
            canvas.close();
            canvas.text(x + 25.0, y, "start", text);
            x += 25.0 + CHARACTER * text::width(text) as f64 + 14.0;
        }
        if has_samples {
            canvas.text(x - 7.0, y, "start", "of this type");
        }
        y
    }
}

/// In bytes, if they are whole.
pub fn size_text(bits: u64) -> String {
    if bits.is_multiple_of(8) { counted(bits / 8, "byte") } else { counted(bits, "bit") }
}
