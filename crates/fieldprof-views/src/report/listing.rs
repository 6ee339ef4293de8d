//! The text report by chosen keys.

use anyhow::Result;
use fieldprof_profile::{Locality, Row};

use super::figures::{Figures, Notes};
use super::header;
use super::keys::Field;
use super::lines::{Line, View};
use crate::locality;
use crate::output::side_by_side;
use crate::output::table::{Cell, Column, Table};
use crate::output::terminal::Style;
use crate::output::text::counted;

pub fn render<'a>(view: &View<'a>, rows: &[&'a Row], levels: &[Vec<Field>]) -> Result<String> {
    let figures = Figures { profile: view.profile, is_full: true };
    let mut builds = rows.iter().map(|row| row.build);
    let first_build = builds.next();
    let has_one_binary = builds.all(|build| Some(build) == first_build);
    let listing = Listing { view, figures, levels, has_one_binary };
    let mut table = Table::new(listing.columns());
    listing.fill(&mut table, rows, 0)?;
    Ok(format!("{}\n{}", header::render(view.profile), table.render()))
}

struct Listing<'v, 'a> {
    view: &'v View<'a>,
    figures: Figures<'a>,
    levels: &'v [Vec<Field>],
    has_one_binary: bool,
}

impl<'a> Listing<'_, 'a> {
    fn is_flat(&self) -> bool {
        self.levels.len() == 1
    }

    fn shown(&self, depth: usize) -> impl Iterator<Item = Field> {
        let fields = &self.levels[depth];
        let is_implied = move |&field: &Field| match field {
            Field::Line | Field::Path | Field::SiteFunction | Field::SiteFile | Field::SiteLine => true,
            Field::Binary => fields.len() > 1 && (self.has_one_binary || !self.is_flat()),
            _ => false,
        };
        fields.iter().copied().filter(move |field| !is_implied(field))
    }

    fn columns(&self) -> Vec<Column> {
        let title = |field: Field| match field {
            Field::Member => "member",
            Field::File => "source",
            Field::OwnerType => "its type",
            _ => field.name(),
        };
        let mut columns = self.figures.columns();
        if self.is_flat() {
            columns.extend(self.shown(0).map(|field| match field {
                Field::Offset => Column::number(title(field)).spare(6),
                Field::Address | Field::Pid | Field::Tid | Field::Cpu => Column::number(title(field)),
                Field::File | Field::Binary if self.levels[0].contains(&Field::Address) => {
                    Column::text(title(field)).spare(3)
                }
                _ => Column::text(title(field)),
            }));
        } else {
            let level = |depth| self.shown(depth).map(title).collect::<Vec<_>>().join(", ");
            columns.push(Column::text((0..self.levels.len()).map(level).collect::<Vec<_>>().join(" / ")));
        }
        columns.extend([
            Column::text("cause").spare(2),
            Column::number("footprint").spare(3),
            Column::text("pattern").spare(4),
        ]);
        let has_members = self.levels.concat().contains(&Field::Member);
        columns.push(Column::text(if has_members { "note" } else { "hottest member" }).spare(1));
        columns
    }

    fn fill(&self, table: &mut Table, rows: &[&'a Row], depth: usize) -> Result<()> {
        let Some(fields) = self.levels.get(depth) else { return Ok(()) };
        let indent = "  ".repeat(depth);
        let (shown, hidden) = self.view.cut(self.view.lines(rows, fields), Line::percent);
        side_by_side::check(self.view.profile.events.len(), table.row_count() + shown.len())?;
        for line in shown {
            let rows = line.rows();
            let texts = self.shown(depth).map(|field| (field, self.text(field, line.hottest())));
            let mut cells = self.figures.cells(&line);
            if self.is_flat() {
                cells.extend(texts.map(|(field, text)| Cell::styled(text, style(field, line.hottest()))));
            } else {
                let texts: Vec<_> = texts.map(|(_, text)| text).filter(|text| !text.is_empty()).collect();
                if texts.is_empty() && depth > 0 {
                    self.fill(table, &rows, depth + 1)?;
                    continue;
                }
                let style = if depth == 0 { Style::Bold } else { Style::Plain };
                cells.push(Cell::styled(format!("{indent}{}", texts.join("  ")), style));
            }
            let locality = Locality::of(&line.0[0].rows);
            let is_key = self.levels.concat().contains(&Field::Cause);
            cells.push(if is_key { "" } else { locality::cause(&locality) }.into());
            cells.push(locality.footprint.map(locality::bytes).unwrap_or_default().into());
            cells.push(locality::pattern(&locality).into());
            cells.push(self.remark(&rows, depth).into());
            table.push(cells);
            self.fill(table, &rows, depth + 1)?;
        }
        if let Some(rest) = self.view.merge(&hidden) {
            let mut cells = self.figures.cells(&rest);
            cells.push(Cell::styled(
                format!("{indent}… {}", counted(hidden.len() as u64, "more row")),
                Style::Dim,
            ));
            table.push(cells);
        }
        Ok(())
    }

    fn text(&self, field: Field, row: &Row) -> String {
        let offset = row.hit().map(|hit| hit.member.offset);
        match field {
            Field::Type => self.view.subject(row),
            Field::Offset => offset.map(|offset| format!("+{offset:#x}")).unwrap_or_default(),
            Field::Cacheline => offset.map_or_else(String::new, |offset| {
                let line = self.view.profile.cache_line;
                format!("{} (+{:#x})", line.holding(offset), offset - line.offset_of(offset))
            }),
            Field::Member => row.hit().map_or("", |hit| hit.label()).to_owned(),
            Field::File => row.place().1.map(|source| source.short()).unwrap_or_default(),
            Field::Owner if row.owner.is_none() => "(no owner)".to_owned(),
            Field::Site => row.site.as_ref().map_or_else(|| "(no site)".to_owned(), |site| site.short()),
            Field::Caller if row.callers.is_empty() => "(unknown)".to_owned(),
            Field::Function if row.function.is_none() => "(unknown)".to_owned(),
            _ => field.value(self.view.profile, row).text(),
        }
    }

    /// A member's notes; for rows that are no single member, the hottest of their members.
    fn remark(&self, rows: &[&'a Row], depth: usize) -> String {
        if self.levels.concat().contains(&Field::Member) {
            let is_member = self.levels[depth].contains(&Field::Member) && rows[0].hit().is_some();
            return if is_member { Notes::of(self.view.profile, rows).joined() } else { String::new() };
        }
        let typed: Vec<&Row> = rows.iter().copied().filter(|row| row.hit().is_some()).collect();
        let members = self.view.sums(&typed, &[Field::Type, Field::Member]);
        let Some(hottest) = members.first() else { return String::new() };
        let field = self.text(Field::Member, hottest.rows[0]);
        let name = match (self.levels[..=depth].concat().contains(&Field::Type), field.is_empty()) {
            (true, true) => return String::new(),
            (true, false) => field,
            (false, true) => self.view.subject(hottest.rows[0]),
            (false, false) => format!("{}: {field}", self.view.subject(hottest.rows[0])),
        };
        format!("{name} ({:.1}%)", hottest.percent)
    }
}

fn style(field: Field, row: &Row) -> Style {
    match field {
        Field::Type if row.hit().is_none() => Style::Dim,
        Field::Member => Style::Accent,
        _ => Style::Plain,
    }
}
