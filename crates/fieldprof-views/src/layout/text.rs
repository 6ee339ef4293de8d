//! A layout as declarations with offsets and sizes, in the manner of pahole.

use std::collections::BTreeMap;

use fieldprof_profile::{Event, Locality, Row};
use fieldprof_types::declaration;
use fieldprof_types::{Gap, Layout, LayoutMember, Role};

use super::figures::{Columns, Figures};
use super::options::Options;
use crate::locality;
use crate::output::terminal::Style;
use crate::output::text::{counted, safe, width};
use crate::tree::{Heat, Kind, Node, Open, Tree, by_site};

/// An excerpt shows this many members on each side.
const NEIGHBOURS: usize = 1;
const INDENT: usize = 4;
/// Stands for an offset or a size that only the running program knows.
const UNKNOWN: &str = "?";
/// Longer types and declarations push their own lines' columns along, not everyone's.
const WIDEST_TYPE: usize = 34;
const WIDEST_DECLARATION: usize = 58;

/// A comment that says where a type is defined, to go above [`render`]'s text.
pub fn title(layout: &Layout, lacks_samples: bool) -> String {
    let place = layout.declared_at.as_ref().map(|at| format!("{}:{}", safe(&at.file), at.line));
    let cold = lacks_samples.then(|| "no samples".to_owned());
    match place.into_iter().chain(cold).collect::<Vec<_>>()[..] {
        [] => String::new(),
        ref remarks => Style::Dim.paint(&format!("/* {} */", remarks.join(", "))) + "\n",
    }
}

/// A layout without figures. An excerpt shows only the member with these indexes and its neighbours.
pub fn plain(layout: &Layout, line_size: u64, excerpt: Option<&[u32]>) -> String {
    let tree = Tree::new(layout, &[], excerpt.map_or(Open::Levels(0), Open::Towards), line_size);
    render(layout, &tree, None, &Options::default(), excerpt)
}

/// The layout, with figures if there are `columns`. Each line ends with a newline.
pub(super) fn render(
    layout: &Layout,
    tree: &Tree,
    columns: Option<&Columns>,
    options: &Options,
    excerpt: Option<&[u32]>,
) -> String {
    let is_whole = excerpt.is_none();
    let mut printer = Printer {
        tree,
        options,
        columns,
        is_whole,
        lines: Vec::new(),
        cacheline: 0,
        subtotals: tree.by_line(),
    };
    if let Some(columns) = columns {
        printer.lines.push(Line { figures: columns.titles(), ..Line::default() });
    }
    let (first, last) = declaration::outermost(layout);
    let figures = printer.figures(&tree.root().heat);
    printer.lines.push(Line { figures, left: first, style: Style::Bold, ..Line::default() });
    printer.children(0, layout, excerpt.unwrap_or_default());
    if is_whole {
        printer.subtotals_before(u64::MAX, 1);
        printer.blank();
        summary(layout, tree.line_size).into_iter().for_each(|line| printer.comment(1, line, Style::Dim));
        locality::facts(tree.rows_within(0))
            .into_iter()
            .for_each(|fact| printer.comment(1, fact, Style::Accent));
    }
    printer.lines.push(Line { left: last, style: Style::Bold, ..Line::default() });
    printer.finish()
}

#[derive(Default)]
struct Line {
    figures: Figures,
    depth: usize,
    /// A type, or the whole text.
    left: String,
    right: String,
    place: Option<String>,
    note: String,
    style: Style,
}

struct Printer<'t> {
    tree: &'t Tree<'t>,
    options: &'t Options,
    columns: Option<&'t Columns<'t>>,
    is_whole: bool,
    lines: Vec<Line>,
    /// The last whose boundary is printed.
    cacheline: u64,
    /// Those that are not yet printed, by cache line.
    subtotals: BTreeMap<u64, Heat>,
}

impl<'t> Printer<'t> {
    fn events(&self) -> &'t [Event] {
        self.columns.map_or(&[], |columns| columns.events)
    }

    fn figures(&self, heat: &Heat) -> Figures {
        self.columns.map(|columns| columns.figures(heat)).unwrap_or_default()
    }

    fn comment(&mut self, depth: usize, text: String, style: Style) {
        self.lines.push(Line { depth, left: format!("/* {text} */"), style, ..Line::default() });
    }

    fn blank(&mut self) {
        if self.lines.last().is_some_and(|line| !line.left.is_empty()) {
            self.lines.push(Line::default());
        }
    }

    /// `subject` is the rest of the way to an excerpt's member, if that lies in here.
    fn children(&mut self, parent: usize, layout: &Layout, subject: &[u32]) {
        let (tree, depth) = (self.tree, self.tree.nodes[parent].depth + 1);
        let next = subject.first().map(|&index| index as usize);
        let is_shown = |index: usize| next.is_none_or(|next| next.abs_diff(index) <= NEIGHBOURS);
        let mut is_omitting = false;
        for (child, node) in tree.children(parent) {
            match node.kind {
                Kind::Gap(gap) if is_shown(gap.before) => self.gap(&gap, layout, depth),
                Kind::Member(index, member) if is_shown(index) => {
                    is_omitting = false;
                    self.member(child, member, layout, subject.get(1..).filter(|_| next == Some(index)));
                }
                Kind::Member(..) if !std::mem::replace(&mut is_omitting, true) => {
                    self.lines.push(Line { depth, left: "...".into(), ..Line::default() })
                }
                _ => {}
            }
        }
        for ((offset, field), rows) in tree.unplaced(parent) {
            let left = format!("/* {field} at {} */", self.number(offset));
            self.lines.push(Line {
                figures: self.figures(&Heat::of(rows.iter().copied())),
                depth,
                left,
                ..Line::default()
            });
            self.sources(rows, depth + 1);
        }
        for member in &layout.run_time_members {
            let (left, right) = declaration::member(member, layout);
            let place = Some(format!("{UNKNOWN:>5} {:>5}", self.size(member)));
            let note = "// its offset is known only at run time".to_owned();
            self.lines.push(Line { depth, left, right, place, note, ..Line::default() });
        }
    }

    fn member(&mut self, index: usize, member: &LayoutMember, outer: &Layout, subject: Option<&[u32]>) {
        let (tree, node @ &Node { depth, .. }) = (self.tree, &self.tree.nodes[index]);
        self.boundary(node.offset(), depth);
        let is_marked = subject.is_some_and(|rest| rest.is_empty() || node.inside.is_none());
        let (figures, place, note) = (
            self.figures(&node.heat),
            Some(self.place(node, member)),
            notes(node, member, is_marked, &self.cause(index)),
        );
        match node.inside {
            Some(nested) if !node.children.is_empty() || !matches!(member.role, Role::Variant { .. }) => {
                let (first, last) = declaration::opened(member, nested, outer);
                self.lines.push(Line { figures: figures.dimmed(), depth, left: first, ..Line::default() });
                self.children(index, nested, subject.unwrap_or_default());
                self.lines.push(Line { depth, left: last, place, note, ..Line::default() });
            }
            _ => {
                let (left, right) = declaration::member(member, outer);
                let style = Style::heat(node.heat.percent(self.events()));
                self.lines.push(Line { figures, depth, left, right, place, note, style });
                self.sources(tree.rows_within(index), depth + 1);
            }
        }
    }

    /// Why a member that is not opened takes its time.
    fn cause(&self, node: usize) -> String {
        let is_leaf = self.tree.nodes[node].children.is_empty();
        let found = Locality::of(&Vec::from_iter(self.tree.rows_within(node).filter(|_| is_leaf)));
        Vec::from_iter(
            [locality::cause(&found), locality::pattern(&found)].into_iter().filter(|it| !it.is_empty()),
        )
        .join(", ")
    }

    fn sources(&mut self, rows: impl IntoIterator<Item = &'t Row>, depth: usize) {
        for ((source, function), heat) in
            by_site(rows.into_iter().filter(|_| self.options.lines), self.events())
        {
            let source = source.map_or_else(|| "unknown line".to_owned(), |source| source.short());
            let left =
                format!("// {source}{}", function.map(|name| format!(" in {name}")).unwrap_or_default());
            let figures = self.figures(&heat).dimmed();
            self.lines.push(Line { figures, depth, left, style: Style::Dim, ..Line::default() });
        }
    }

    fn gap(&mut self, gap: &Gap, layout: &Layout, depth: usize) {
        let amounts = [(gap.bits, "bit"), (gap.bytes, "byte")];
        let amounts =
            amounts.into_iter().filter(|&(amount, _)| amount > 0).map(|(amount, unit)| counted(amount, unit));
        if gap.is_padding {
            // The outermost type's padding is in its summary.
            if depth > 1 || !self.is_whole {
                self.comment(
                    depth,
                    format!("{} of padding", amounts.collect::<Vec<_>>().join(" and ")),
                    Style::Dim,
                );
            }
            return;
        }
        let is_forced = layout.members.get(gap.before).is_some_and(|next| {
            next.forced_alignment.is_some_and(|alignment| alignment > 8 && gap.bit_size / 8 < alignment)
        });
        let advice = if is_forced { "forced by alignment" } else { "try to pack" };
        self.blank();
        amounts.for_each(|amount| self.comment(depth, format!("XXX {amount} hole, {advice}"), Style::Accent));
        self.blank();
    }

    /// Marks the start of the cache line in which a member starts.
    fn boundary(&mut self, offset: u64, depth: usize) {
        let (line, ago) = (offset / self.tree.line_size, offset % self.tree.line_size);
        if line <= self.cacheline {
            return;
        }
        self.cacheline = line;
        self.subtotals_before(line, depth);
        let ago = if ago == 0 { String::new() } else { format!(" was {} ago", counted(ago, "byte")) };
        let start = line * self.tree.line_size;
        self.comment(depth, format!("--- cacheline {line} boundary ({start} bytes){ago} ---"), Style::Dim);
    }

    fn subtotals_before(&mut self, line: u64, depth: usize) {
        let later = self.subtotals.split_off(&line);
        for (line, heat) in std::mem::replace(&mut self.subtotals, later) {
            let (figures, left) = (self.figures(&heat), format!("/* cacheline {line} subtotal */"));
            self.lines.push(Line { figures, depth, left, style: Style::Bold, ..Line::default() });
        }
    }

    fn number(&self, number: u64) -> String {
        if self.options.hex && number > 0 { format!("{number:#x}") } else { number.to_string() }
    }

    /// `    8     4`, or for a bitfield its storage unit, the bit in that, and the unit's size.
    fn place(&self, node: &Node, member: &LayoutMember) -> String {
        if member.role == Role::Bitfield {
            let bit = member.bit_offset - member.storage_unit().start;
            return format!(
                "{:>5}:{bit:>2} {:>2}",
                self.number((node.bits.start - bit) / 8),
                self.number(member.size)
            );
        }
        format!("{:>5} {:>5}", self.number(node.offset()), self.size(member))
    }

    fn size(&self, member: &LayoutMember) -> String {
        if member.has_run_time_size { UNKNOWN.to_owned() } else { self.number(member.bit_size.div_ceil(8)) }
    }

    fn finish(self) -> String {
        let mut widths = Vec::new();
        self.lines.iter().for_each(|line| line.figures.widen(&mut widths));
        let indented =
            |line: &Line| format!("{:indent$}{}", "", safe(&line.left), indent = INDENT * line.depth);
        let types =
            self.lines.iter().filter(|line| !line.right.is_empty()).map(|line| width(&indented(line)));
        let type_width = types.filter(|&width| width <= WIDEST_TYPE).max().unwrap_or(0);
        let code = |line: &Line| match line.right.as_str() {
            "" => indented(line),
            right => format!("{} {}", padded(indented(line), type_width), safe(right)),
        };
        let declarations =
            self.lines.iter().filter(|line| line.place.is_some()).map(|line| width(&code(line)));
        let code_width = declarations.filter(|&width| width <= WIDEST_DECLARATION).max().unwrap_or(0);
        let mut text = String::new();
        for line in &self.lines {
            let code = match &line.place {
                Some(place) => format!("{} /* {place} */", padded(code(line), code_width)),
                None => code(line),
            };
            let (figures, note) = (line.figures.render(&widths), Style::Dim.paint(&safe(&line.note)));
            text += format!("{figures}{} {note}", line.style.paint(&code)).trim_end();
            text.push('\n');
        }
        if self.lines.iter().any(|line| line.figures.is_approximate) {
            text += &Style::Dim.paint(
                "~ approximate: a neighbouring access may be the cause; `fieldprof report` names them",
            );
            text.push('\n');
        }
        text
    }
}

fn padded(text: String, columns: usize) -> String {
    let padding = columns.saturating_sub(width(&text));
    text + &" ".repeat(padding)
}

/// The padding of a member's own type, unless that is shown or other members lie in it.
fn inner_padding(member: &LayoutMember) -> u64 {
    let is_whole = |nested: &&Layout| member.array.is_none() && member.bit_size / 8 == nested.size;
    let nested = member.nested.as_deref().filter(is_whole).filter(|nested| !nested.members.is_empty());
    nested
        .filter(|_| !matches!(member.role, Role::Variant { .. }))
        .map_or(0, |nested| nested.summary().padding)
}

fn notes(node: &Node, member: &LayoutMember, is_marked: bool, cause: &str) -> String {
    let mut notes = Vec::from_iter((!cause.is_empty()).then(|| cause.to_owned()));
    notes.extend(member.tag_text().map(|tag| format!("tag {tag}")));
    if member.is_opaque {
        notes.push("its type is only declared, so this size includes any hole after it".to_owned());
    }
    if let (None, padding @ 1..) = (node.inside, inner_padding(member)) {
        notes.push(format!("ends in {} of padding", counted(padding, "byte")));
    }
    if let (None, Some(counts)) =
        (node.inside, node.covered.events().find_map(|event| node.covered.get(event)))
    {
        notes.push(format!("also covered by {} of wider accesses", counted(counts.samples, "sample")));
    }
    let notes = Some(notes.join("; ")).filter(|notes| !notes.is_empty()).map(|notes| format!("// {notes}"));
    is_marked.then(|| "<--".to_owned()).into_iter().chain(notes).collect::<Vec<_>>().join(" ")
}

/// The closing comments. A figure of 0 is left out.
fn summary(layout: &Layout, line_size: u64) -> Vec<String> {
    let totals = layout.summary();
    let sum = |numbers: &[u64]| numbers.iter().fold(0, |sum: u64, &number| sum.saturating_add(number));
    let paddings: Vec<u64> = layout.members.iter().map(inner_padding).filter(|&bytes| bytes > 0).collect();
    let is_forced = |index: usize| layout.members.get(index).is_some_and(|m| m.forced_alignment.is_some());
    let forced_holes: Vec<u64> = layout
        .gaps()
        .iter()
        .filter(|gap| gap.bytes > 0 && is_forced(gap.before))
        .map(|gap| gap.bytes)
        .collect();
    let has_holes = totals.holes + totals.bit_holes > 0;
    let if_holes = |number| if has_holes { number } else { 0 };
    let lines: [&[(&str, u64, &str)]; 7] = [
        &[
            ("sum members", if_holes(totals.member_bytes), ""),
            ("holes", totals.holes, ""),
            ("sum holes", totals.hole_bytes, ""),
        ],
        &[
            ("sum bitfield members", if_holes(totals.bitfield_bits), " bits"),
            ("bit holes", totals.bit_holes, ""),
            ("sum bit holes", totals.hole_bits, " bits"),
        ],
        &[("padding", totals.padding, "")],
        &[("paddings", paddings.len() as u64, ""), ("sum paddings", sum(&paddings), "")],
        &[("bit_padding", totals.bit_padding, " bits")],
        &[
            (
                "forced alignments",
                (0..layout.members.len()).filter(|&index| is_forced(index)).count() as u64,
                "",
            ),
            ("forced holes", forced_holes.len() as u64, ""),
            ("sum forced holes", sum(&forced_holes), ""),
        ],
        &[("last cacheline", if layout.has_run_time_size { 0 } else { layout.size % line_size }, " bytes")],
    ];
    let line = |figures: &[(&str, u64, &str)]| {
        let stated = figures.iter().filter(|(_, number, _)| *number > 0);
        stated.map(|(name, number, unit)| format!("{name}: {number}{unit}")).collect::<Vec<_>>().join(", ")
    };
    let (size, members) = (layout.size, layout.members.len() + layout.run_time_members.len());
    let first = match layout.has_run_time_size {
        true => format!("size: known only at run time, members: {members}"),
        false => {
            format!("size: {size}, cachelines: {}, members: {members}", size.div_ceil(line_size))
        }
    };
    std::iter::once(first).chain(lines.into_iter().map(line).filter(|line| !line.is_empty())).collect()
}
