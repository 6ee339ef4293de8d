//! The heap for a reader.

use fieldprof_profile::{Form, Heap};

use super::Options;
use super::data::{self, Figures, SiteRow, TypeRow};
use crate::locality::bytes;
use crate::output::table::{Cell, Column, Table};
use crate::output::terminal::{self, Style};
use crate::output::text::{counted, safe, thousands, type_word, wrap};

const WIDEST: usize = 160;
const MOST_TYPES: usize = 12;
const MOST_UNTYPED_SITES: usize = 4;
const MOST_COLD_MEMBERS: usize = 12;
/// A smaller share of the heap, in percent, does not earn a line.
const NOTEWORTHY: f64 = 0.1;

/// `1.2 s` or `40 µs`
pub fn duration(nanoseconds: u64) -> String {
    let unit = (nanoseconds.max(1).ilog10() / 3).min(3);
    let figure = nanoseconds as f64 / 1000_f64.powi(unit as i32);
    format!("{figure:.*} {}", usize::from(unit > 0 && figure < 9.95), ["ns", "µs", "ms", "s"][unit as usize])
}

/// Empty if it is exact, or too small to show.
pub fn error(figures: &Figures) -> String {
    let percent = 100.0 * figures.error_bytes as f64 / figures.live_bytes.max(1) as f64;
    if percent < 0.05 { String::new() } else { format!("±{percent:.*}%", usize::from(percent < 9.95)) }
}

/// `Heap at its peak: 40 MiB in 1,000 blocks, 98% of it with a type`
pub fn headline(heap: &Heap) -> String {
    let total = heap.total();
    let figures = Figures::new(&total, total.bytes);
    let size = [bytes(figures.live_bytes), error(&figures)].join(" ");
    let typed = (100.0 * heap.typed().bytes / total.bytes.max(1.0)).floor();
    format!(
        "Heap at its peak: {} in {}, {typed}% of it with a type",
        size.trim_end(),
        counted(figures.blocks, "block")
    )
}

/// What the heap says of one type, if it has any objects.
pub fn stock(heap: &Heap, identity: u64) -> Option<String> {
    let stocks = heap.stocks_of(identity);
    let figures = Some(Figures::new(&stocks.clone().sum(), 0.0)).filter(|it| it.objects > 0)?;
    let about = if error(&figures).is_empty() { "" } else { "about " };
    let (objects, size) = (counted(figures.objects, "live object"), bytes(figures.live_bytes));
    Some(format!(
        "{about}{objects} at the heap's peak, in {size}; from {}",
        sites(data::rows(heap, stocks).first()?)
    ))
}

pub fn sites(row: &TypeRow) -> String {
    let others = row.sites.iter().skip(1).filter(|site| site.figures.live_bytes > 0).count();
    let first = row.sites.first().map(|site| site.place.short()).unwrap_or_default();
    if others == 0 { first } else { format!("{first} and {others} more") }
}

pub(super) fn render(heap: &Heap, rows: &[TypeRow], options: &Options) -> String {
    let total = heap.total();
    let when = match &heap.runs[..] {
        [run] => {
            format!("That was {} into a run of {}.", duration(run.peak_after), duration(run.nanoseconds))
        }
        runs => format!("That sums {} processes, each at its own peak.", thousands(runs.len() as u64)),
    };
    let all = Figures::new(&total, total.bytes);
    let (rounding, allocations) = (bytes(all.rounding_bytes), counted(all.allocations, "allocation"));
    let (title, about) = (headline(heap), if all.error_bytes > 0 { "about " } else { "" });
    let mut text = wrap(&title, 0).replacen("Heap at its peak", &Style::Bold.paint("Heap at its peak"), 1);
    text += &wrap(
        &format!("{when} The allocator's rounding adds {rounding}. There were {about}{allocations} in all."),
        0,
    );
    text += &format!(
        "\n{}",
        table(rows, options).render_within(Some(terminal::width().map_or(WIDEST, |it| it.min(WIDEST))))
    );

    let mut remarks = Vec::new();
    let cold = |row: &TypeRow| {
        let more = if row.cold_members.len() > MOST_COLD_MEMBERS { ", …" } else { "" };
        let members = row.cold_members[..row.cold_members.len().min(MOST_COLD_MEMBERS)].join(", ");
        (!members.is_empty()).then(|| format!("Cold in {}: {members}{more}.", row.name.unwrap_or_default()))
    };
    remarks.extend(rows.iter().filter(|_| !options.types.is_empty()).filter_map(cold));
    remarks.extend(
        rows.iter()
            .any(|row| row.cold_bytes > Some(0))
            .then(|| "Cold bytes are in members that the hot code never touches.".into()),
    );
    remarks.extend(rows.iter().any(|row| !error(&row.figures).is_empty()).then(|| {
        "Allocations came too fast to follow all, so figures with ± are estimates; 19 in 20 lie within it.".into()
    }));
    let mut foot: String = remarks.iter().map(|it| wrap(&safe(it), 0)).collect();
    let has_holes = |row: &&TypeRow| {
        row.hole_bytes > 0 && row.figures.percent >= 1.0 && row.ty.is_some_and(|ty| !ty.is_library)
    };
    if let Some(name) =
        rows.iter().filter(has_holes).max_by_key(|row| row.hole_bytes).and_then(|row| row.name)
    {
        foot += &format!("Next: fieldprof advise{} {}\n", options.input_options, type_word(name));
    }
    if foot.is_empty() { text } else { format!("{text}\n{foot}") }
}

fn table(rows: &[TypeRow], options: &Options) -> Table {
    let mut table = Table::new([
        Column::number("share"),
        Column::number("live"),
        Column::text(""),
        Column::number("objects"),
        Column::number("holes"),
        Column::number("cold").spare(1),
        Column::number("rounding").spare(2),
        Column::number("lifetime").spare(3),
        Column::text("type"),
        Column::text("site"),
    ]);
    let some = |amount: u64| Cell::from(if amount == 0 { String::new() } else { bytes(amount) });
    let mut push = |it: &Figures, [holes, cold]: [u64; 2], name: Cell, site: String| {
        let at_peak =
            [Cell::percent(it.percent), some(it.live_bytes), error(it).into(), Cell::count(it.objects)];
        let lifetime = if it.allocations > 0 { duration(it.lifetime_ns) } else { String::new() };
        table.push(at_peak.into_iter().chain([
            some(holes),
            some(cold),
            some(it.rounding_bytes),
            lifetime.into(),
            name,
            site.into(),
        ]));
    };
    let is_whole = options.lists_sites || !options.types.is_empty();
    let earns_room = |it: &Figures| {
        it.percent >= NOTEWORTHY
            || (options.limit.is_some() && it.live_bytes > 0)
            || !options.types.is_empty()
    };
    let most = options.limit.unwrap_or(if is_whole { usize::MAX } else { MOST_TYPES });
    let shown = rows.iter().take(most).take_while(|row| earns_room(&row.figures)).count();
    for row in &rows[..shown] {
        let name = row
            .name
            .map_or_else(|| Cell::styled("(no type)", Style::Dim), |name| Cell::styled(name, Style::Bold));
        let most_sites = if is_whole {
            usize::MAX
        } else if row.name.is_none() {
            MOST_UNTYPED_SITES
        } else {
            0
        };
        let listed =
            Vec::from_iter(row.sites.iter().take(most_sites).filter(|site| earns_room(&site.figures)));
        let is_listed = listed.len() > 1;
        push(
            &row.figures,
            [row.hole_bytes, row.cold_bytes.unwrap_or(0)],
            name,
            if is_listed { String::new() } else { sites(row) },
        );
        for site in listed.into_iter().filter(|_| is_listed) {
            push(&site.figures, [0; 2], Cell::styled(form(site), Style::Dim), site.place.short());
        }
    }
    let rest = &rows[shown..];
    let live_bytes = rest.iter().fold(0, |sum: u64, row| sum.saturating_add(row.figures.live_bytes));
    if rest.iter().map(|row| row.figures.percent).sum::<f64>() >= NOTEWORTHY {
        let figures = Figures {
            live_bytes,
            percent: rest.iter().map(|row| row.figures.percent).sum(),
            ..Figures::default()
        };
        let count = rest.iter().filter(|row| row.figures.live_bytes > 0).count();
        push(
            &figures,
            [0; 2],
            Cell::styled(format!("… {}", counted(count as u64, "more type")), Style::Dim),
            String::new(),
        );
    }
    table
}

fn form(site: &SiteRow) -> String {
    let blocks = |noun| format!("  in {}", counted(site.figures.blocks, noun));
    match site.form {
        None => String::new(),
        Some(Form::Single) => "  one by one".into(),
        Some(Form::Tailed) => "  each with a tail".into(),
        Some(Form::Array) => blocks("array"),
        Some(Form::Table) => blocks("hash table"),
    }
}
