//! Advice for a reader.

use std::io::{IsTerminal, Write};
use std::path::Path;

use anyhow::Result;
use fieldprof_advice::{Advice, Advised, Split, Verdict};
use fieldprof_source::{Patch, Place};

use crate::output::csv::cells;
use crate::output::table::{Cell, Column, Table};
use crate::output::terminal::Style;
use crate::output::text::{safe, shorten, thousands, type_word, width, wrap};
use crate::output::{self, Format};

/// In a ranking, this many types are shown in full.
const IN_FULL: usize = 3;
const MOST_UNCHANGED: usize = 8;
const WIDEST_NAME: usize = 32;

/// `input_options` go into the commands that the text suggests.
pub fn print(advised: &Advised, are_named: bool, input_options: &str, format: Format) -> Result<()> {
    match format {
        Format::Text => output::page(&render(advised, are_named, input_options)),
        Format::Json => output::json::print(advised),
        Format::Csv => print_csv(advised),
    }
}

/// The patches of all remedies, or of the types that are named, as one.
pub fn print_patch(advised: &Advised, are_named: bool, root: &Path) -> Result<()> {
    let (mut all, mut is_outside) = (Patch::default(), false);
    let changes =
        advised.advice.iter().filter(|_| are_named).filter_map(|it| it.change.as_ref()?.patch.as_ref().ok());
    for patch in advised.remedies.iter().filter_map(|it| it.edits.as_ref()).chain(changes) {
        // Of two changes to the same text, the better one comes first.
        is_outside |= patch.diff(root).map(|_| all.join(patch)).is_none();
    }
    let diff = all.diff(root).unwrap_or_default();
    if is_outside {
        output::warn(
            "some source lies outside the current folder, and gets no patch; run this in a folder that holds it",
        );
    } else if diff.is_empty() {
        let why = advised
            .unchanged
            .iter()
            .filter(|_| are_named)
            .map(|it| format!("\n{}: {}", it.type_name, it.verdict));
        output::note(format_args!("no edit is both safe and mechanical{}", why.collect::<String>()));
    }
    match std::io::stdout().is_terminal() {
        true => output::page(&source_code(&String::from_utf8_lossy(&diff))),
        false => output::stream(|out| out.write_all(&diff)),
    }
}

/// The command that gives the advice on a type.
pub fn command(input_options: &str, type_name: &str) -> String {
    format!("fieldprof advise{input_options} {}", type_word(type_name))
}

fn print_csv(advised: &Advised) -> Result<()> {
    let titles = "type,advised,percent,gain_percent,size_before,size_after,hot_lines_before,hot_lines_after,order,verdict";
    let row = |it: &Advice, is_advised: bool| {
        let figures = cells![it.size_before, it.size_after, it.hot_lines_before, it.hot_lines_after];
        let change = cells![it.order.join(" "), it.verdict.to_string()];
        [cells![it.type_name, is_advised, it.percent, it.gain_percent], figures, change].concat()
    };
    let unchanged = advised.unchanged.iter().map(|advice| row(advice, false));
    output::csv::print_under(titles, advised.advice.iter().map(|advice| row(advice, true)).chain(unchanged))
}

fn render(advised: &Advised, are_named: bool, input_options: &str) -> String {
    let mut parts = Vec::new();
    if are_named {
        parts.extend(advised.advice.iter().map(|advice| in_full(advice, true)));
        parts.extend(advised.unchanged.iter().map(|advice| in_full(advice, false)));
        let others =
            Vec::from_iter(advised.remedies.iter().filter(|it| !crate::remedies::is_layout(it)).cloned());
        parts.extend((!others.is_empty()).then(|| crate::remedies::render(&others, input_options)));
        return parts.join("\n");
    }
    if advised.remedies.is_empty() {
        parts.push(ranking(&advised.advice, !advised.unchanged.is_empty()));
        parts.extend(advised.advice.iter().take(IN_FULL).map(|advice| in_full(advice, true)));
        let next = advised.advice.get(IN_FULL);
        parts.extend(
            next.map(|it| format!("For the next in full: {}\n", command(input_options, &it.type_name))),
        );
    } else {
        parts.push(crate::remedies::render(&advised.remedies, input_options));
        let is_first = |advice: &&Advice| {
            advised.remedies.iter().take(2).any(|it| it.type_name.as_ref() == Some(&advice.type_name))
        };
        parts.extend(advised.advice.iter().find(is_first).map(|advice| in_full(advice, true)));
    }
    if !advised.unchanged.is_empty() {
        let mut table = Table::new([Column::number("share"), Column::text("type"), Column::text("why")]);
        for advice in advised.unchanged.iter().take(MOST_UNCHANGED) {
            table.push([
                Cell::percent(advice.percent),
                (&advice.type_name).into(),
                advice.verdict.to_string().into(),
            ]);
        }
        let notes = advised.unchanged.iter().take(MOST_UNCHANGED).flat_map(|advice| {
            straddles(advice).map(|note| wrap(&format!("In {}, {note}", safe(&advice.type_name)), 2))
        });
        parts.push(
            section("Hot types whose layout is best left as it is", &table) + &notes.collect::<String>(),
        );
    }
    parts.join("\n")
}

fn ranking(advice: &[Advice], has_hot_types: bool) -> String {
    if advice.is_empty() {
        let why = if has_hot_types {
            ""
        } else {
            " No struct or class has 1% of the samples; see `fieldprof report`."
        };
        return wrap(&format!("Nothing is worth changing.{why}"), 0);
    }
    let titles =
        ["gain", "share"].map(Column::number).into_iter().chain(["type", "change"].map(Column::text));
    let mut table = Table::new(titles);
    for advice in advice {
        let (gain, share) = (Cell::percent(advice.gain_percent), Cell::percent(advice.percent));
        table.push([gain, share, (&advice.type_name).into(), advice.verdict.to_string().into()]);
    }
    section("Types by what there is to gain, as a share of the samples", &table)
}

fn section(title: &str, table: &Table) -> String {
    format!("{}\n{}", Style::Bold.paint(title), table.render())
}

/// A sentence that is wrapped, rather than cut, beside its label.
fn hanging(label: &str, sentence: &str) -> String {
    format!("{label}{}", wrap(&safe(sentence), width(label)).trim_start())
}

fn source_code(text: &str) -> String {
    text.lines().map(|line| format!("{}\n", safe(&line.replace('\t', "    ")))).collect()
}

/// `4` or `1.25`
pub fn lines(lines: f64) -> String {
    format!("{lines:.2}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn before_and_after(before: String, after: String) -> String {
    if before == after { before } else { format!("{before} -> {after}") }
}

fn in_full(advice: &Advice, is_advised: bool) -> String {
    let name = safe(&advice.type_name);
    let declared = advice.layout.declared_at.as_ref().map(|at| Place::Line(at.file.clone(), at.line));
    let place = declared.or(advice.place.clone()).map(|at| format!(" ({})", safe(&at.to_string())));
    let is_held = matches!(advice.verdict, Verdict::Bound(_) | Verdict::Unchecked(_));
    let verdict = if is_advised || is_held { "" } else { "nothing is worth changing; " };
    let title =
        format!("{name}{}: {verdict}{}", place.unwrap_or_default(), safe(&advice.verdict.to_string()));
    let mut text = wrap(&title, 0).replacen(&*name, &Style::Bold.paint(&name), 1);
    text += &figures(advice);
    text.extend(straddles(advice).map(|note| wrap(&note, 2)));
    if !advice.groups.is_empty() {
        text += &format!("\n{}", groups(advice));
    }
    if let Some(declaration) = &advice.declaration {
        text += &format!("\n{}", source_code(declaration));
        text += &moves(advice);
    }
    if let Some(split) = &advice.split {
        text += &format!("\n{}", splitting(advice, split));
    }
    if !advice.warnings.is_empty() {
        text += &format!("\n{}\n", Style::Bold.paint("Limits"));
        text.extend(advice.warnings.iter().map(|warning| wrap(&safe(&warning.to_string()), 2)));
    }
    text
}

fn figures(advice: &Advice) -> String {
    let mut text = String::new();
    let mut push = |label: &str, value: String| text += &hanging(&format!("  {label:11}"), &value);
    push("samples", format!("{} ({:.1}%)", thousands(advice.samples), advice.percent));
    let size = before_and_after(thousands(advice.size_before), thousands(advice.size_after));
    push(
        "size",
        format!("{size} bytes{}", advice.align.map(|to| format!(", aligned to {to}")).unwrap_or_default()),
    );
    if let Some(objects) = advice.live_objects.filter(|&it| it > 0) {
        let saved = advice.saved_bytes.filter(|_| advice.size_after < advice.size_before);
        let saved = saved.map(|it| {
            format!("; the change saves {}, after the allocator's size classes", crate::locality::bytes(it))
        });
        push(
            "heap",
            format!("{} at the peak{}", output::text::counted(objects, "object"), saved.unwrap_or_default()),
        );
    }
    hot_lines(advice).into_iter().for_each(|hot_lines| push("hot lines", hot_lines));
    text
}

/// `4 -> 1.5`, and where objects start.
pub fn hot_lines(advice: &Advice) -> Option<String> {
    let starts = match advice.starts[..] {
        [] => return None,
        [0] => "objects start on a cache line".to_owned(),
        [start] => format!("objects start {start} bytes into a cache line"),
        [first, second, ..] if first > 0 => {
            format!("objects start {first} bytes after any multiple of {}", second - first)
        }
        [_, step, ..] => format!("objects start at any multiple of {step}"),
    };
    let basis = if advice.starts_sampled { "as sampled" } else { "going by the type's alignment" };
    let hot_lines = before_and_after(lines(advice.mean_hot_lines_before), lines(advice.mean_hot_lines_after));
    Some(format!("{hot_lines} ({starts}, {basis})"))
}

fn straddles(advice: &Advice) -> impl Iterator<Item = String> {
    advice.straddles.iter().map(|it| {
        let (name, share) = (safe(&it.member), it.percent_of_objects);
        let objects = if share < 100.0 { format!(" in {share:.0}% of the objects") } else { String::new() };
        format!(
            "{name} ({} bytes at offset {}) is hot and straddles two cache lines{objects}.",
            it.size, it.offset
        )
    })
}

fn groups(advice: &Advice) -> String {
    let mut text = format!("{}\n", Style::Bold.paint("Used together"));
    for group in &advice.groups {
        let function = safe(group.function.as_deref().unwrap_or("unknown code"));
        let source = group.source.as_ref().map(|source| format!(" ({})", safe(&source.short())));
        let count = before_and_after(lines(group.lines_before), lines(group.lines_after));
        text += &format!(
            "  {}  {}{function}{}: {count} {}\n",
            Style::heat(group.percent).paint(&format!("{:4.1}%", group.percent)),
            if group.is_loop { "a loop in " } else { "" },
            source.unwrap_or_default(),
            if count == "1" { "line" } else { "lines" },
        );
        for (verb, names) in [("reads ", &group.reads), ("writes", &group.writes)] {
            text.extend((!names.is_empty()).then(|| wrap(&format!("{verb} {}", safe(&names.join(", "))), 9)));
        }
    }
    text
}

fn moves(advice: &Advice) -> String {
    let mut rows = Vec::new();
    for step in &advice.moves {
        rows.push((&*step.member, format!("{:>4} -> {:<4}", step.from, step.to), step.reason.to_string()));
    }
    for padding in &advice.padding {
        let place =
            padding.before.as_ref().map_or("at the end".to_owned(), |member| format!("before {member}"));
        rows.push((
            "(padding)",
            format!("{:>4} bytes", padding.bytes),
            format!("{place}: {}", padding.reason),
        ));
    }
    if let Some(alignment) = advice.align {
        let reason = "gives each thread's object a line of its own".to_owned();
        rows.push(("(alignment)", format!("{:>4} -> {alignment}", advice.layout.alignment), reason));
    }
    let widest = rows.iter().map(|(name, ..)| width(&safe(name))).max().unwrap_or(0).min(WIDEST_NAME);
    let line = |(name, offsets, reason): &(&str, String, String)| {
        hanging(&format!("  {:widest$} {offsets:12} ", shorten(&safe(name), WIDEST_NAME)), reason)
    };
    format!("\n{}\n{}", Style::Bold.paint("Moves"), rows.iter().map(line).collect::<String>())
}

fn splitting(advice: &Advice, split: &Split) -> String {
    let (title, effect) = match split.is_advised {
        true => ("Hot/cold split", "They lie in an array, of which many more would then fit in the cache."),
        false => (
            "Optional hot/cold split",
            "A use would need no fewer lines, but more objects would fit in the cache.",
        ),
    };
    let sentence = format!(
        "Most of it is cold: without that it takes {} bytes instead of {}. {effect} Allocate the cold part with each \
         object, and reach it through {}.",
        split.hot_size,
        thousands(advice.size_before),
        safe(&split.pointer)
    );
    let shows_code = split.is_advised || advice.declaration.is_none();
    let rest = match shows_code {
        true => format!("\n{}", source_code(&split.declaration)),
        false => wrap(&format!("Cold: {}", safe(&split.cold.join(", "))), 2),
    };
    format!("{}\n{}{rest}", Style::Bold.paint(title), wrap(&sentence, 2))
}
