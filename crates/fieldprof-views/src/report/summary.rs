//! The default report: one screen with the hottest types, their members and what to do next.

use fieldprof_flow::Reason;
use fieldprof_profile::{Group, Row};

use super::figures::{Figures, Notes, few};
use super::header;
use super::keys::Field;
use super::lines::{Line, View};
use crate::output::table::{Cell, Column, Table};
use crate::output::terminal::Style;
use crate::output::text::{counted, safe, type_word, wrap};

const TYPES: usize = 5;
const MEMBERS: usize = 10;
const REASONS: usize = 4;
/// A line below this percentage does not earn its room, unless it is the first of its list.
const NOTEWORTHY: f64 = 0.5;
/// Nor does a remedy or a doubt below this one.
const WORTH_A_REMARK: f64 = 3.0;
/// There is nothing to add to these labels.
const SELF_EVIDENT: [Reason; 2] = [Reason::NoMemoryAccess, Reason::Stack];

pub fn render<'a>(view: &View<'a>, rows: &[&'a Row], input_options: &str) -> String {
    let figures = Figures { profile: view.profile, is_full: false };
    let mut columns = figures.columns();
    columns.extend(["type and member", "access", "where"].map(Column::text));
    let mut summary =
        Summary { view, figures, table: Table::new(columns), remarks: Vec::new(), has_doubts: false };
    let (typed, unknown): (Vec<&Row>, Vec<&Row>) = rows.iter().partition(|row| row.hit().is_some());
    summary.add_types(&typed);
    summary.add_reasons(&unknown);
    if summary.has_doubts {
        summary
            .remarks
            .insert(0, "~ is approximate: a neighbouring access or branch may be what stalled".to_owned());
    }

    let mut text = format!("{}\n{}", header::render(view.profile), summary.table.render());
    let next = next_step(view, &typed, input_options);
    if !summary.remarks.is_empty() || next.is_some() {
        text.push('\n');
    }
    text.extend(summary.remarks.iter().map(|remark| wrap(&safe(remark), 0)));
    text.extend(next);
    text
}

struct Summary<'v, 'a> {
    view: &'v View<'a>,
    figures: Figures<'a>,
    table: Table,
    remarks: Vec<String>,
    /// Whether some line is marked as approximate.
    has_doubts: bool,
}

impl<'a> Summary<'_, 'a> {
    fn push(&mut self, line: &Line, labels: impl IntoIterator<Item = Cell>) {
        self.table.push(self.figures.cells(line).into_iter().chain(labels));
    }

    /// How many lines to show, at most `most`, of those at or above `floor` percent.
    fn room(&self, lines: &[Line], most: usize, floor: f64) -> usize {
        let floor = if self.view.limit.is_some() { 0.0 } else { floor };
        let earns_room = |(place, line): &(usize, &Line)| {
            line.percent() >= self.view.percent_limit && (*place == 0 || line.percent() >= floor)
        };
        let room =
            lines.iter().enumerate().take(self.view.limit.unwrap_or(most)).take_while(earns_room).count();
        // A line that says "1 more" might as well say what it is.
        let is_chosen = self.view.limit.is_some() || self.view.percent_limit > 0.0;
        if room + 1 == lines.len() && !is_chosen { lines.len() } else { room }
    }

    fn add_rest(&mut self, lines: &[Line<'a>], indent: &str, noun: &str) {
        if let Some(rest) = self.view.merge(lines) {
            let label = format!("{indent}… {}", counted(lines.len() as u64, &format!("more {noun}")));
            self.push(&rest, [Cell::styled(label, Style::Dim)]);
        }
    }

    fn add_types(&mut self, rows: &[&'a Row]) {
        let types = self.view.lines(rows, &[Field::Type]);
        let (shown, rest) = types.split_at(self.room(&types, TYPES, NOTEWORTHY));
        let members: Vec<_> = shown.iter().map(|ty| self.view.lines(&ty.rows(), &[Field::Member])).collect();
        let mut shares: Vec<f64> = members.iter().flatten().map(Line::percent).collect();
        shares.sort_by(|a, b| b.total_cmp(a));
        let floor = shares.get(MEMBERS - 1).map_or(NOTEWORTHY, |share| share.max(NOTEWORTHY));

        for (ty, members) in shown.iter().zip(&members) {
            let name = Cell::styled(self.view.subject(ty.hottest()), Style::Bold);
            if members
                .iter()
                .all(|member| member.hottest().hit().is_some_and(|hit| hit.member.field.is_empty()))
            {
                self.add_member(ty, name);
                continue;
            }
            self.push(ty, [name]);
            let (shown, rest) = members.split_at(self.room(members, MEMBERS, floor));
            for member in shown {
                let field = Field::Member.value(self.view.profile, member.hottest()).text();
                self.add_member(member, Cell::styled(format!("  {field}"), Style::Accent));
            }
            if rest.iter().map(Line::percent).sum::<f64>() > 0.0 {
                self.add_rest(rest, "  ", "member");
            }
        }
        self.add_rest(rest, "", "type");
    }

    fn add_member(&mut self, line: &Line<'a>, label: Cell) {
        let (rows, counts) = (line.rows(), &line.0[0].counts);
        let notes = Notes::of(self.view.profile, &rows);
        let kind = match (counts.loads, counts.stores) {
            (loads, stores) if stores <= loads / 10 => "read",
            (loads, stores) if loads <= stores / 10 => "write",
            _ => "both",
        };
        let mark = if notes.doubt.is_some() { " ~" } else { "" };
        let routine = notes.main_routine.as_ref().map(|name| format!("via {name}"));
        let access = format!("{}{mark}", routine.as_deref().unwrap_or(kind));
        self.push(line, [label, access.into(), place(&line.0[0].rows).into()]);

        self.has_doubts |= notes.doubt.is_some();
        if line.percent() >= WORTH_A_REMARK
            && (notes.is_via_mixed || notes.also.is_some() || notes.follows_stores)
        {
            let remark = Notes { via: notes.via.filter(|_| notes.is_via_mixed), ..notes }.joined();
            let field = Field::Member.value(self.view.profile, line.hottest()).text();
            let name = if field.is_empty() { self.view.subject(line.hottest()) } else { field };
            self.remarks.push(format!("{name}: {remark}"));
        }
    }

    fn add_reasons(&mut self, rows: &[&'a Row]) {
        let profile = self.view.profile;
        let reasons = self.view.lines(rows, &[Field::Type]);
        let (shown, rest) = reasons.split_at(self.room(&reasons, REASONS, NOTEWORTHY));
        for line in shown {
            let rows = &line.0[0].rows;
            let places = Group::all(rows.iter().copied(), |row| match (&row.source, profile.build_of(row)) {
                (None, Some(build)) => Some(build.name()),
                _ => row.function.as_deref(),
            });
            let places = few(places.iter().map(|place| place.key.to_owned()));
            let label = Cell::styled(self.view.subject(line.hottest()), Style::Dim);
            self.push(line, [label, Cell::default(), Cell::styled(places, Style::Dim)]);
            let reason = profile.reason_of(line.hottest()).filter(|reason| {
                line.percent() >= WORTH_A_REMARK
                    && !SELF_EVIDENT.iter().any(|plain| plain.key() == reason.key)
            });
            if let Some((reason, remedy)) = reason.and_then(|reason| Some((reason, reason.remedy.as_ref()?)))
            {
                self.remarks.push(format!("({}): {remedy}", reason.label));
            }
        }
        self.add_rest(rest, "", "reason");
    }
}

/// The hottest source line of some rows, with its function.
fn place(rows: &[&Row]) -> String {
    let lines = Group::all(rows.iter().copied(), |row| row.source.as_ref());
    let row = lines.first().map_or(rows[0], |line| line.rows[0]);
    let function = row.function.as_deref().map(fieldprof_profile::without_parameters).unwrap_or_default();
    match &row.source {
        Some(source) => format!("{} {function}", source.short()),
        None => function.to_owned(),
    }
}

fn next_step<'a>(view: &View<'a>, typed: &[&'a Row], input_options: &str) -> Option<String> {
    let types = view.lines(typed, &[Field::Type]);
    let ty =
        types.iter().filter_map(|line| view.profile.type_of(line.hottest())).find(|ty| ty.is_aggregate)?;
    let name = type_word(&ty.name);
    let command = |verb| Style::Bold.paint(&format!("fieldprof {verb} {name}{input_options}"));
    Some(format!("Next: {}\n      {}\n", command("layout"), command("advise")))
}
