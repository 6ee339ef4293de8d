//! How two profiles differ, by type and member.

use anyhow::Result;
use fieldprof_advice::{Change, EventDiff, LayoutDiff, TypeDiff};
use fieldprof_profile::Heap;

use crate::heap::diff::HeapDiff;
use crate::output::csv::cells;
use crate::output::table::{Cell, Column, Table};
use crate::output::terminal::Style;
use crate::output::text::{counted, safe, thousands, wrap};
use crate::output::{self, Format};

/// Without `--all`, a row needs this share in one of the profiles, in percent.
const LEAST_PERCENT: f64 = 0.5;
const MOST_OWNERS: usize = 5;
const MOST_MOVES: usize = 16;

pub fn print(
    events: Vec<EventDiff>,
    heaps: Option<[&Heap; 2]>,
    shows_all: bool,
    format: Format,
) -> Result<()> {
    #[derive(serde::Serialize)]
    struct Head<'a> {
        heap: Option<HeapDiff<'a>>,
    }
    let heap = heaps.map(HeapDiff::new);
    match format {
        Format::Text => {
            let parts = events.iter().map(|event| render(event, shows_all));
            output::page(&Vec::from_iter(parts.chain(heap.map(|it| it.render(shows_all)))).join("\n"))
        }
        Format::Json => output::json::print_ending_with_list(&Head { heap }, "events", &events),
        Format::Csv => print_csv(&events, heap),
    }
}

/// The heap is a further event, whose period is bytes.
fn print_csv(events: &[EventDiff], heap: Option<HeapDiff>) -> Result<()> {
    let mut rows = Vec::new();
    for (event, ty) in events.iter().flat_map(|event| event.types.iter().map(move |ty| (event, ty))) {
        let fields = ty.fields.iter().map(|field| (field.field.as_str(), &field.change));
        for (field, change) in [("", &ty.change)].into_iter().chain(fields) {
            let Change { before, after, .. } = change;
            let names = cells![event.event, ty.type_name, field];
            let costs = cells![before.samples, after.samples, before.period, after.period];
            rows.push([names, costs, cells![before.percent, after.percent, change.within_noise]].concat());
        }
    }
    rows.extend(heap.iter().flat_map(HeapDiff::csv_rows));
    let costs = "samples_before,samples_after,period_before,period_after,percent_before,percent_after";
    output::csv::print_under(&format!("event,type,field,{costs},within_noise"), rows)
}

fn cost(period: u64, is_timer: bool) -> String {
    match period {
        _ if !is_timer => thousands(period),
        0 => "0 ms".to_owned(),
        1..=9_949_999 => format!("{:.1} ms", period as f64 / 1e6),
        _ => format!("{} ms", thousands((period as f64 / 1e6).round() as u64)),
    }
}

fn relative(change: &Change) -> String {
    match change.before.period {
        0 => "new".to_owned(),
        before => format!("{:+.0}%", 100.0 * (change.after.period as f64 / before as f64 - 1.0)),
    }
}

fn render(event: &EventDiff, shows_all: bool) -> String {
    let Change { before, after, within_noise, .. } = &event.total;
    let outcome = match (within_noise, after.period < before.period) {
        (true, _) => "within sampling noise".to_owned(),
        (false, true) => format!("{:.2} times less", before.period as f64 / after.period.max(1) as f64),
        (false, false) => format!("{:.2} times more", after.period as f64 / before.period.max(1) as f64),
    };
    let costs = format!("{} -> {}", cost(before.period, event.timer), cost(after.period, event.timer));
    let mut text = format!(
        "{} ({} -> {})\n\n",
        Style::Bold.paint(&format!("{}: {costs}, {outcome}", safe(&event.event))),
        thousands(before.samples),
        counted(after.samples, "sample")
    );

    let numbers = ["before", "after", "change"].map(Column::number);
    let rest = [Column::text(""), Column::number("share"), Column::text("type and member")];
    let mut table = Table::new(numbers.into_iter().chain(rest));
    let is_shown =
        |change: &Change| shows_all || change.before.percent.max(change.after.percent) >= LEAST_PERCENT;
    let mut has_noise = false;
    let mut push = |change: &Change, name: Cell| {
        has_noise |= change.within_noise;
        let style = match change.within_noise {
            true => Style::Dim,
            false if change.after.period > change.before.period => Style::Hot,
            false => Style::Bold,
        };
        table.push([
            cost(change.before.period, event.timer).into(),
            cost(change.after.period, event.timer).into(),
            Cell::styled(relative(change), style),
            if change.within_noise { "~" } else { "" }.into(),
            format!("{:.1}% -> {:4.1}%", change.before.percent, change.after.percent).into(),
            name,
        ]);
    };
    let types: Vec<&TypeDiff> = event.types.iter().filter(|ty| is_shown(&ty.change)).collect();
    for ty in &types {
        push(&ty.change, ty.type_name.as_deref().unwrap_or("(no type)").into());
        for field in ty.fields.iter().filter(|field| is_shown(&field.change)) {
            push(&field.change, Cell::styled(format!("  {}", field.field), Style::Accent));
        }
    }
    let owners = event.owners.iter().filter(|it| is_shown(&it.change));
    for owner in owners.take(if shows_all { usize::MAX } else { MOST_OWNERS }) {
        push(&owner.change, Cell::styled(format!("by owner: {}", owner.owner), Style::Dim));
    }
    for cause in event.causes.iter().filter(|it| it.cause.is_waiting() && is_shown(&it.change)) {
        push(&cause.change, Cell::styled(format!("by cause: {}", cause.cause.key()), Style::Dim));
    }
    text += &table.render();
    if has_noise {
        text += &wrap("~ marks a change that is within sampling noise.", 0);
    }
    for ty in types {
        text.extend(
            ty.layout
                .as_ref()
                .map(|layout| moves(ty.type_name.as_deref().unwrap_or_default(), layout, shows_all)),
        );
    }
    text
}

fn moves(name: &str, layout: &LayoutDiff, shows_all: bool) -> String {
    let step = |before: u64, after: u64| {
        if before == after { before.to_string() } else { format!("{before} -> {after}") }
    };
    let mut facts = vec![format!("{} bytes", step(layout.size_before, layout.size_after))];
    if layout.alignment_before != layout.alignment_after {
        facts.push(format!("aligned to {}", step(layout.alignment_before, layout.alignment_after)));
    }
    if layout.sampled_lines_before != layout.sampled_lines_after {
        facts.push(format!(
            "sampled members on {} -> {} lines",
            layout.sampled_lines_before, layout.sampled_lines_after
        ));
    }
    let titles = [Column::text("member"), Column::number("offset"), Column::number("line"), Column::text("")];
    let mut table = Table::new(titles);
    let shown = if shows_all { usize::MAX } else { MOST_MOVES };
    for member in layout.members.iter().take(shown) {
        let (first, last) =
            (member.offset_before.or(member.offset_after), member.offset_after.or(member.offset_before));
        let (first, last) = (first.unwrap_or(0), last.unwrap_or(0));
        let note = match (member.size_before, member.size_after) {
            (None, _) => "added".to_owned(),
            (_, None) => "removed".to_owned(),
            (Some(before), Some(after)) if before != after => format!("{before} -> {after} bytes"),
            _ => String::new(),
        };
        let line = step(layout.cache_lines[0].holding(first), layout.cache_lines[1].holding(last));
        table.push([
            Cell::styled(&member.member, Style::Accent),
            step(first, last).into(),
            line.into(),
            note.into(),
        ]);
    }
    let mut text =
        format!("\n{}: {}\n", Style::Bold.paint(&format!("Layout of {}", safe(name))), facts.join(", "));
    text += &table.render();
    if layout.members.len() > shown {
        text += &format!("{} more; --all lists them\n", layout.members.len() - shown);
    }
    text
}
