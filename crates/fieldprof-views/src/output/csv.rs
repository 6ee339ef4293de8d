//! CSV whose cells stay data in a spreadsheet.

use std::io::{self, Write};

use super::text;

/// A row from values of any of the kinds that have a [`Cell`].
macro_rules! cells {
    ($($value:expr),* $(,)?) => { vec![$($crate::output::csv::Cell::cell(&$value)),*] };
}
pub(crate) use cells;

pub trait Cell {
    fn cell(&self) -> String;
}

macro_rules! as_displayed {
    ($($kind:ty),*) => { $(impl Cell for $kind { fn cell(&self) -> String { self.to_string() } })* };
}
as_displayed!(str, String, std::sync::Arc<str>, bool, u32, u64, usize, super::json::Hex);

/// Percentages.
impl Cell for f64 {
    fn cell(&self) -> String {
        format!("{self:.2}")
    }
}

impl<T: Cell + ?Sized> Cell for &T {
    fn cell(&self) -> String {
        T::cell(self)
    }
}

impl<T: Cell> Cell for Option<T> {
    fn cell(&self) -> String {
        self.as_ref().map(T::cell).unwrap_or_default()
    }
}

pub fn write_row<S: AsRef<str>>(out: &mut impl Write, cells: impl IntoIterator<Item = S>) -> io::Result<()> {
    for (place, cell) in cells.into_iter().enumerate() {
        if place > 0 {
            out.write_all(b",")?;
        }
        write_cell(out, cell.as_ref())?;
    }
    out.write_all(b"\n")
}

pub fn print_under(titles: &str, rows: impl IntoIterator<Item = Vec<String>>) -> anyhow::Result<()> {
    print(titles.split(','), rows)
}

pub fn print<H: AsRef<str>>(
    header: impl IntoIterator<Item = H>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> anyhow::Result<()> {
    super::stdout::stream(|out| {
        write_row(out, header)?;
        rows.into_iter().try_for_each(|row| write_row(out, row))
    })
}

fn write_cell(out: &mut impl Write, cell: &str) -> io::Result<()> {
    let cell = text::safe(cell);
    let is_number = || cell.bytes().skip(1).all(|byte| byte.is_ascii_digit() || byte == b'.');
    let is_formula = match cell.trim_start().chars().next() {
        Some('=' | '@') => true,
        Some('+' | '-') => !is_number(),
        _ => false,
    };
    let guard = if is_formula { "'" } else { "" };
    // Some locales split cells at semicolons.
    if cell.contains([',', '"', ';']) {
        write!(out, "\"{guard}{}\"", cell.replace('"', "\"\""))
    } else {
        write!(out, "{guard}{cell}")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn cells_cannot_become_formulas() {
        let mut out = Vec::new();
        super::write_row(&mut out, ["=1+1", " @x", "-2.5", "-x", "pair<a,\"b\">", "\t=1"]).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), "'=1+1,' @x,-2.5,'-x,\"pair<a,\"\"b\"\">\",\\t=1\n");
    }
}
