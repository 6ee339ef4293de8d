//! The default report: one screen with whose data is hot, why, and what to do next.

use fieldprof_flow::Reason;
use fieldprof_profile::{Cause, Group, Locality, Row};
use fieldprof_types::without_template_arguments;

use super::figures::{Figures, Notes, few};
use super::header;
use super::keys::Field;
use super::lines::{Line, View};
use crate::locality;
use crate::output::table::{Cell, Column, Table};
use crate::output::terminal::{self, Style};
use crate::output::text::{counted, safe, shorten, type_word, wrap_within};

/// No line is longer, on a terminal or off it.
const WIDEST: usize = 160;
const WIDEST_NAME: usize = 72;
const LONG_NAME: usize = 48;
const TYPES: usize = 5;
const MEMBERS: usize = 10;
const REASONS: usize = 4;
/// A line below this percentage does not earn its room, unless it is the first of its list.
const NOTEWORTHY: f64 = 0.5;
/// Nor does a remedy or a doubt below this one.
const WORTH_A_REMARK: f64 = 3.0;
/// There is nothing to add to these labels.
const SELF_EVIDENT: [Reason; 3] = [Reason::NoMemoryAccess, Reason::Stack, Reason::StackCanary];

pub fn render<'a>(view: &View<'a>, rows: &[&'a Row], input_options: &str) -> String {
    let figures = Figures { profile: view.profile, is_full: false };
    let mut columns = figures.columns();
    let has_owners = rows.iter().any(|row| row.owner.is_some());
    columns.extend(
        [if has_owners { "owner or type, and member" } else { "type and member" }, "cause"].map(Column::text),
    );
    columns.extend([Column::text("access"), Column::text("pattern").spare(5), Column::text("where")]);
    let mut summary =
        Summary { view, figures, table: Table::new(columns), remarks: Vec::new(), has_doubts: false };
    let (typed, unknown): (Vec<&Row>, Vec<&Row>) =
        rows.iter().partition(|row| row.hit().is_some() || row.owner.is_some());
    summary.add_types(&typed);
    summary.add_reasons(&unknown);
    if summary.has_doubts {
        summary
            .remarks
            .insert(0, "~ is approximate: a neighbouring access or branch may be what stalled".to_owned());
    }

    let heap = view.profile.heap.as_ref().filter(|heap| !heap.stocks.is_empty());
    summary.remarks.extend(
        heap.map(|it| format!("{}; see `fieldprof heap{input_options}`", crate::heap::text::headline(it))),
    );

    let width = terminal::width().map_or(WIDEST, |width| width.min(WIDEST));
    let mut text = format!("{}\n{}", header::render(view.profile), summary.table.render_within(Some(width)));
    let next = next_step(view, &typed, input_options);
    if !summary.remarks.is_empty() || next.is_some() {
        text.push('\n');
    }
    text.extend(summary.remarks.iter().map(|remark| wrap_within(&safe(remark), 0, width)));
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

    /// Data that has an owner is listed under that, and other data under its type.
    fn add_types(&mut self, rows: &[&'a Row]) {
        let (owned, others): (Vec<&Row>, Vec<&Row>) = rows.iter().partition(|row| row.owner.is_some());
        let mut all = self.view.lines(&owned, &[Field::Owner, Field::OwnerType]);
        all.extend(self.view.lines(&others, &[Field::Type]));
        self.view.sort(&mut all);
        let (shown, rest) = all.split_at(self.room(&all, TYPES, NOTEWORTHY));
        let members: Vec<_> =
            shown.iter().map(|it| self.view.lines(&it.rows(), &[Field::Type, Field::Member])).collect();
        let mut shares: Vec<f64> = members.iter().flatten().map(Line::percent).collect();
        shares.sort_by(|a, b| b.total_cmp(a));
        let floor = shares.get(MEMBERS - 1).map_or(NOTEWORTHY, |share| share.max(NOTEWORTHY));

        for (heading, members) in shown.iter().zip(&members) {
            let owner = heading.hottest().owner.as_deref();
            let title = owner.map_or_else(
                || self.view.subject(heading.hottest()),
                |it| format!("{} ({})", it.name, it.type_name),
            );
            let name = Cell::styled(brief(&title), Style::Bold);
            if members.len() == 1 && members[0].hottest().hit().is_some_and(|hit| hit.member.steps.is_empty())
            {
                self.add_member(heading, name);
                continue;
            }
            let locality = Locality::of(&heading.0[0].rows);
            let size = Cell::styled(locality::working_set(&locality), Style::Dim);
            self.push(
                heading,
                [name, locality::cause(&locality).into(), Cell::default(), Cell::default(), size],
            );
            let (shown, rest) = members.split_at(self.room(members, MEMBERS, floor));
            for member in shown {
                let label = self.member_label(member.hottest(), owner.is_some());
                self.add_member(member, Cell::styled(format!("  {}", brief(&label)), Style::Accent));
            }
            if rest.iter().map(Line::percent).sum::<f64>() > 0.0 {
                self.add_rest(rest, "  ", "member");
            }
        }
        self.add_rest(rest, "", if owned.is_empty() { "type" } else { "row" });
    }

    /// Under an owner, a member comes after its type. The owner's own type has a library's arguments.
    fn member_label(&self, row: &Row, names_type: bool) -> String {
        let Some((hit, ty)) = row.hit().zip(self.view.profile.type_of(row)) else {
            return self.view.subject(row);
        };
        match hit.label() {
            "" if names_type && ty.name.starts_with("std::") && ty.name.contains(">::") => {
                without_template_arguments(&ty.name).rsplit("::").next().unwrap_or_default().to_owned()
            }
            "" => self.view.subject(row),
            label if !names_type => label.to_owned(),
            label if ty.is_library && !ty.name.starts_with(['(', '&']) => {
                format!(
                    "{}.{label}",
                    fieldprof_types::declaration::own_name(&without_template_arguments(&ty.name))
                )
            }
            label => format!("{}.{label}", ty.name),
        }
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
        let locality = Locality::of(&line.0[0].rows);
        let [cause, pattern] = [locality::cause(&locality), locality::pattern(&locality)].map(Cell::from);
        self.push(line, [label, cause, access.into(), pattern, place(&line.0[0].rows).into()]);

        self.has_doubts |= notes.doubt.is_some();
        if line.percent() >= WORTH_A_REMARK
            && (notes.is_via_mixed || notes.also.is_some() || notes.follows_stores || notes.branch.is_some())
        {
            let remark = Notes { via: notes.via.filter(|_| notes.is_via_mixed), ..notes }.joined();
            let name = brief(&self.member_label(line.hottest(), line.hottest().owner.is_some()));
            self.remarks.push(format!("{name}: {}", without_namespaces(&remark)));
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
            let places = few(places.iter().map(|place| short_function(place.key)));
            let label = Cell::styled(self.view.subject(line.hottest()), Style::Dim);
            let is_evident = profile
                .reason_of(line.hottest())
                .is_some_and(|it| SELF_EVIDENT.iter().any(|plain| plain.key() == it.key));
            let cause = if is_evident { "" } else { locality::cause(&Locality::of(rows)) };
            self.push(
                line,
                [label, cause.into(), Cell::default(), Cell::default(), Cell::styled(places, Style::Dim)],
            );
            if let Some(branch) = Notes::of(profile, rows)
                .branch
                .filter(|_| is_evident && line.percent() >= 5.0 * WORTH_A_REMARK)
            {
                self.remarks.push(format!("{}: some of it {branch}", self.view.subject(line.hottest())));
            }
            let reason =
                profile.reason_of(line.hottest()).filter(|_| line.percent() >= WORTH_A_REMARK && !is_evident);
            if let Some((reason, remedy)) = reason.and_then(|reason| Some((reason, reason.remedy.as_ref()?)))
            {
                self.remarks.push(format!("({}): {remedy}", reason.label));
            }
        }
        self.add_rest(rest, "", "reason");
    }
}

/// A long name first loses its namespaces, and only then its middle.
fn brief(name: &str) -> String {
    if name.len() <= LONG_NAME {
        name.to_owned()
    } else {
        shorten(&without_namespaces(name), WIDEST_NAME).into()
    }
}

/// Scopes that start with a capital are types, and stay.
fn without_namespaces(text: &str) -> String {
    let without_last = |part: &'_ str| -> usize {
        let Some(scope) = part.strip_suffix("::") else { return part.len() };
        let before = scope.trim_end_matches(|it: char| it.is_alphanumeric() || it == '_').len();
        let is_namespace = scope[before..].starts_with(|it: char| it.is_lowercase() || it == '_');
        if is_namespace { before } else { part.len() }
    };
    text.split_inclusive("::").map(|part| &part[..without_last(part)]).collect()
}

fn short_function(name: &str) -> String {
    let name = fieldprof_profile::without_parameters(name);
    // Rust spells a trait's method as `<T as Trait>::f`.
    if name.starts_with('<') {
        fieldprof_types::shorten(name).into_owned()
    } else {
        without_template_arguments(name).to_string()
    }
}

/// The hottest of the program's own source lines among some rows, with its function.
fn place(rows: &[&Row]) -> String {
    let lines = Group::all(rows.iter().copied(), |row| row.place().1);
    let (function, source) = lines.first().map_or(rows[0], |line| line.rows[0]).place();
    let function = short_function(function.unwrap_or_default());
    source.map_or(function.clone(), |source| format!("{} {function}", source.short()))
}

/// The program's own type that waits most, or else is hottest, is the one to look at.
fn next_step<'a>(view: &View<'a>, typed: &[&'a Row], input_options: &str) -> Option<String> {
    let command = |words: &str| Style::Bold.paint(&format!("fieldprof {words}{input_options}"));
    let types = view.lines(typed, &[Field::Type]);
    let own = types.iter().filter_map(|line| {
        Some((view.profile.type_of(line.hottest())?, Locality::of(&line.0[0].rows).cause, line.percent()))
    });
    let own: Vec<_> = own.filter(|(ty, ..)| ty.is_aggregate && !ty.is_library).collect();
    let waiting = own.iter().find(|(_, cause, percent)| cause.is_waiting() && *percent >= WORTH_A_REMARK);
    let has_owners = typed.iter().any(|row| row.owner.is_some());
    let hottest = own.first().filter(|(.., percent)| *percent >= WORTH_A_REMARK || !has_owners);
    let Some(&(ty, cause, _)) = waiting.or(hottest) else {
        return has_owners.then(|| format!("Next: {}\n", command("report --by owner,caller")));
    };
    let name = Some(type_word(&ty.name)).filter(|name| name.len() <= WIDEST_NAME);
    let name = name.unwrap_or_else(|| type_word(&without_template_arguments(&ty.name)));
    let second = match cause {
        Cause::Cached => "report --by function".to_owned(),
        Cause::Contention => "sharing".to_owned(),
        Cause::Memory => "advise".to_owned(),
        Cause::Unsure => format!("advise {name}"),
    };
    Some(format!("Next: {}\n      {}\n", command(&format!("layout {name}")), command(&second)))
}

#[test]
fn a_long_name_keeps_its_types_and_loses_its_namespaces() {
    let long = "Plan.want_ (std::map<db::List<a::b::Key>::Node*, Plan::Want>)";
    assert_eq!(brief(long), "Plan.want_ (map<List<Key>::Node*, Plan::Want>)");
    assert_eq!(brief("std::string"), "std::string");
}
