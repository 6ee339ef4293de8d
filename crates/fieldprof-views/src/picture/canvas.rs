//! SVG elements, in which names stay text.

use std::fmt::Write;

use crate::output::text;

/// The width of a character of the pictures' font, and of its small size.
pub const CHARACTER: f64 = 6.65;
const SMALL_CHARACTER: f64 = 5.45;
const LINE_HEIGHT: f64 = 13.0;
/// A name is best broken after one of these.
const BREAKS: [char; 5] = ['_', '.', ':', ' ', '|'];

#[derive(Clone, Copy)]
pub struct Area {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

#[derive(Default)]
pub struct Canvas(pub String);

pub fn escape(name: &str) -> String {
    let name = text::safe(name).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    // XML has no way to write the last two.
    name.replace('\'', "&#39;").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// Tenths of a pixel are enough, and keep large pages small.
pub fn round(length: f64) -> f64 {
    (length * 10.0).round() / 10.0
}

impl Canvas {
    /// Starts a group, which [`Self::close`] ends. `attributes` are markup.
    pub fn open(&mut self, class: &str, attributes: &str) {
        let _ = write!(self.0, "<g class='{class}'{attributes}>");
    }

    pub fn close(&mut self) {
        self.0 += "</g>";
    }

    pub fn tooltip(&mut self, text: &str) {
        let _ = write!(self.0, "<title>{}</title>", escape(text));
    }

    pub fn rect(&mut self, area: Area) {
        let [x, y, width, height] = [area.x, area.y, area.width, area.height].map(round);
        let _ = write!(self.0, "<rect x='{x}' y='{y}' width='{width}' height='{height}' rx='3'/>");
    }

    /// Centred on `y`, and on `x` unless the class says `start` or `end`.
    pub fn text(&mut self, x: f64, y: f64, class: &str, text: &str) {
        let class = if class.is_empty() { String::new() } else { format!(" class='{class}'") };
        let _ =
            write!(self.0, "<text x='{}' y='{}'{class}>{}</text>", round(x), round(y + 3.8), escape(text));
    }

    /// Writes the first of some names that fits an area, or else the start of the last, above a figure.
    pub fn label(&mut self, area: Area, names: &[&str], figure: Option<&str>) {
        let (x, y) = (area.x + area.width / 2.0, area.y + area.height / 2.0);
        let columns = ((area.width - 3.0) / CHARACTER).max(0.0) as usize;
        let rows = ((area.height - 2.0) / LINE_HEIGHT).max(0.0) as usize;
        let names: Vec<_> = names.iter().map(|name| text::safe(name)).collect();
        let Some(shortest) = names.last() else { return };
        if columns < 5 && text::width(shortest) > columns && area.height > area.width {
            if area.width >= 10.0 {
                let name = escape(&cut(shortest, ((area.height - 3.0) / SMALL_CHARACTER) as usize));
                let (x, y) = (round(x + 3.0), round(y));
                let _ = write!(
                    self.0,
                    "<text class='small' transform='translate({x} {y})rotate(-90)'>{name}</text>"
                );
            }
            return;
        }
        if rows == 0 || columns == 0 {
            return;
        }
        let figure = figure.filter(|figure| figure.len() <= columns);
        let room = rows - usize::from(figure.is_some() && rows > 1);
        let small_columns = ((area.width - 3.0) / SMALL_CHARACTER) as usize;
        let neatly = |name: &str, columns, rows: usize| {
            let lines = wrap(name, columns);
            (lines.len() <= rows && lines.iter().rev().skip(1).all(|line| line.ends_with(BREAKS)))
                .then_some(lines)
        };
        let plain = names.iter().find_map(|name| neatly(name, columns, room.min(2)));
        let plain = plain.or_else(|| neatly(shortest, columns, room));
        let size = if plain.is_some() { "" } else { "small" };
        let mut lines = plain.unwrap_or_else(|| {
            let mut lines = wrap(shortest, small_columns);
            if lines.len() > room {
                let rest = lines.split_off(room - 1).concat();
                lines.push(cut(&rest, small_columns));
            }
            lines
        });
        match figure {
            Some(figure) if rows > 1 => lines.push(figure.to_owned()),
            Some(figure) if text::width(&lines[0]) + 1 + figure.len() <= columns => {
                lines[0] += &format!(" {figure}")
            }
            _ => {}
        }
        let top = y - LINE_HEIGHT * (lines.len() - 1) as f64 / 2.0;
        for (place, line) in lines.iter().enumerate() {
            let class = if place > 0 && figure == Some(line) { "bold" } else { size };
            self.text(x, top + LINE_HEIGHT * place as f64, class, line);
        }
    }
}

/// The longest start of a name that fits; at least one character.
fn start_within(name: &str, columns: usize) -> &str {
    &name[..text::bytes_that_fit(name.chars(), columns).max(name.ceil_char_boundary(1))]
}

fn cut(name: &str, columns: usize) -> String {
    match text::width(name) <= columns {
        true => name.to_owned(),
        false => format!("{}…", start_within(name, columns.saturating_sub(1))),
    }
}

/// Uses [`BREAKS`] where that leaves a line at least a third full.
fn wrap(mut name: &str, columns: usize) -> Vec<String> {
    let mut lines = Vec::new();
    while !name.is_empty() || lines.is_empty() {
        let mut line = start_within(name, columns);
        if line.len() < name.len()
            && let Some(at) = line.rfind(BREAKS).filter(|at| (at + 1) * 3 >= line.len())
        {
            line = &line[..=at];
        }
        lines.push(line.to_owned());
        name = &name[line.len()..];
    }
    lines
}
