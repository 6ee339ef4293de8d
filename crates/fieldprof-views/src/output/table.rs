//! Aligned columns that fit the terminal.

use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Padding};

use super::terminal::{self, Style};
use super::text;

const GAP: usize = 2;
/// No column is cut to less than this.
const NARROWEST: usize = 12;
/// Rather than cut a column to less than this, a spare one is left out.
const READABLE: usize = 20;
/// Off a terminal nothing is cut, so one huge name must not pad every line.
const WIDEST_PADDING: usize = 60;

pub struct Column {
    title: String,
    is_number: bool,
    /// Of the columns that can be spared, the one with the greatest rank goes first.
    spare: Option<u8>,
}

impl Column {
    /// Aligned left, and cut if the terminal is narrow.
    pub fn text(title: impl Into<String>) -> Self {
        Self { title: title.into(), is_number: false, spare: None }
    }

    /// Aligned right, and never cut.
    pub fn number(title: impl Into<String>) -> Self {
        Self { title: title.into(), is_number: true, spare: None }
    }

    /// Lets a narrow terminal leave the column out, before any of lesser rank.
    pub fn spare(self, rank: u8) -> Self {
        Self { spare: Some(rank), ..self }
    }
}

/// Text, made safe, with a style.
#[derive(Clone, Default)]
pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn styled(text: impl AsRef<str>, style: Style) -> Self {
        Self { text: text::safe(text.as_ref()).into_owned(), style }
    }

    /// `12.3%`, coloured by heat.
    pub fn percent(percent: f64) -> Self {
        Self { text: format!("{percent:.1}%"), style: Style::heat(percent) }
    }

    /// With separators; blank for 0.
    pub fn count(count: u64) -> Self {
        text::figure(count).into()
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::styled(text, Style::Plain)
    }
}

pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: columns.into_iter().collect(), rows: Vec::new() }
    }

    /// Cells that are left out at the end are blank.
    pub fn push(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let mut cells: Vec<_> = cells.into_iter().collect();
        cells.resize(self.columns.len(), Cell::default());
        self.rows.push(cells);
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// Lines that each end with a newline, under the titles if there are any. A column that is
    /// blank throughout is left out.
    pub fn render(&self) -> String {
        self.render_within(terminal::width())
    }

    /// Cuts names, and leaves out spare columns, to fit a limit.
    pub fn render_within(&self, limit: Option<usize>) -> String {
        let has_text = |&column: &usize| self.rows.iter().any(|row| !row[column].text.is_empty());
        let mut shown: Vec<usize> = (0..self.columns.len()).filter(has_text).collect();
        if shown.is_empty() {
            return String::new();
        }
        let titles: Vec<Cell> =
            self.columns.iter().map(|column| Cell::styled(&column.title, Style::Dim)).collect();
        let header = titles.iter().any(|title| !title.text.is_empty()).then_some(&titles);
        let rows: Vec<&Vec<Cell>> = header.into_iter().chain(&self.rows).collect();
        let widest = |column: usize| rows.iter().map(|row| text::width(&row[column].text)).max().unwrap_or(0);
        let natural: Vec<usize> = (0..self.columns.len()).map(widest).collect();
        let spared = limit.map(|limit| self.spare_columns(&mut shown, &natural, limit)).unwrap_or_default();
        let widths = self.widths(&shown, &natural, limit);

        // An overlong cell is laid out cut, then put back whole.
        let mut restore = Vec::new();
        let mut builder = Builder::with_capacity(rows.len(), shown.len());
        for (line, row) in rows.iter().enumerate() {
            builder.push_record(shown.iter().zip(&widths).map(|(&column, &width)| {
                let cell = &row[column];
                let cut = text::shorten(&cell.text, width);
                if limit.is_none() && cut != cell.text {
                    restore.push((line, cut.to_string(), &cell.text));
                }
                cell.style.paint(&cut)
            }));
        }
        let mut table = builder.build();
        table.with(tabled::settings::Style::empty()).with(Padding::new(0, GAP, 0, 0));
        for (place, _) in shown.iter().enumerate().filter(|&(_, &column)| self.columns[column].is_number) {
            table.modify(Columns::one(place), Alignment::right());
        }
        let mut lines: Vec<String> =
            table.to_string().lines().map(|line| format!("{}\n", line.trim_end())).collect();
        for (line, cut, whole) in restore {
            lines[line] = lines[line].replacen(&cut, whole, 1);
        }
        if !spared.is_empty() {
            lines.push(Style::Dim.paint(&text::safe(&format!("No room for: {}", spared.join(", ")))) + "\n");
        }
        lines.concat()
    }

    /// Leaves out spare columns until the rest are readable, and gives their titles.
    fn spare_columns(&self, shown: &mut Vec<usize>, natural: &[usize], limit: usize) -> Vec<&str> {
        let needs = |&column: &usize| match self.columns[column].is_number {
            true => natural[column] + GAP,
            false => natural[column].min(READABLE) + GAP,
        };
        let mut spared = Vec::new();
        while shown.iter().map(needs).sum::<usize>() > limit + GAP {
            let Some(rank) = shown.iter().filter_map(|&column| self.columns[column].spare).max() else {
                break;
            };
            let going = shown.extract_if(.., |column| self.columns[*column].spare == Some(rank));
            spared.extend(going.map(|column| &*self.columns[column].title));
            spared.dedup();
        }
        spared
    }

    /// Takes from the widest text column until the table fits.
    fn widths(&self, shown: &[usize], natural: &[usize], limit: Option<usize>) -> Vec<usize> {
        let cap = limit.map_or(WIDEST_PADDING, |limit| limit.max(WIDEST_PADDING));
        let mut widths: Vec<usize> = shown.iter().map(|&column| natural[column].min(cap)).collect();
        while limit
            .is_some_and(|limit| widths.iter().sum::<usize>() + GAP * shown.len().saturating_sub(1) > limit)
        {
            let may_shrink =
                |&place: &usize| !self.columns[shown[place]].is_number && widths[place] > NARROWEST;
            let Some(place) = (0..shown.len()).filter(may_shrink).max_by_key(|&place| widths[place]) else {
                break;
            };
            widths[place] -= 1;
        }
        widths
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_are_cut_only_for_a_terminal() {
        let name = "n".repeat(100);
        let mut table = Table::new([Column::number("samples"), Column::text("type"), Column::text("note")]);
        table.push([Cell::count(1200), name.as_str().into()]);
        assert!(table.render_within(Some(40)).lines().all(|line| line.chars().count() <= 48));
        assert!(table.render_within(None).contains(&format!("  1,200  {name}\n")));
        assert!(!table.render_within(None).contains("note"));
    }

    #[test]
    fn spare_columns_go_before_names_are_cut() {
        let mut table = Table::new([Column::number("loads").spare(1), Column::text("member")]);
        table.push([Cell::count(7), "received.packets".into()]);
        assert!(table.render_within(Some(23)).contains('7'));
        let narrow = table.render_within(Some(22));
        assert!(
            !narrow.contains('7')
                && narrow.contains("received.packets")
                && narrow.contains("No room for: loads")
        );
    }
}
