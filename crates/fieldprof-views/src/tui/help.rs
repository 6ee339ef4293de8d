//! The boxes that `?` opens: the keys, and the profile's warnings.

use ratatui::Frame;
use ratatui::layout::Constraint;
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph, Wrap};

use super::list::Tone;
use super::style::span;

const KEYS: [(&str, &str); 15] = [
    ("Enter  →  l", "Open: type, member, instruction, code"),
    ("Esc  ←  h", "Back"),
    ("↑  ↓  j  k", "Move"),
    ("PgUp  PgDn  g  G", "By a page; to the first and the last"),
    ("Tab  Shift-Tab", "Next and previous line with samples"),
    ("Space", "Fold a member; in code, the source"),
    ("+  -", "Unfold and fold all members"),
    ("/", "Search; Esc clears it"),
    ("n  N", "Next and previous match"),
    ("s", "Sort by the next column"),
    ("o", "Owners of the data"),
    ("e", "Next event"),
    ("Ctrl-Z", "Suspend"),
    ("?", "This help"),
    ("q  Ctrl-C", "Quit"),
];

pub fn keys(frame: &mut Frame, has_warnings: bool) {
    let line = |(keys, action)| {
        Line::from(vec![span(&format!("{keys:<18}"), Tone::Accent), span(action, Tone::Plain)])
    };
    let footer =
        if has_warnings { " ? shows the warnings, any other key closes " } else { " any key closes " };
    show(frame, " Keys ", footer, KEYS.map(line).to_vec(), (64, KEYS.len() as u16 + 4));
}

pub fn warnings(frame: &mut Frame, warnings: &[String]) {
    let lines = warnings.iter().flat_map(|warning| [span(warning, Tone::Plain).into(), Line::default()]);
    show(frame, " Warnings ", " any key closes ", lines.collect(), (100, u16::MAX));
}

fn show(frame: &mut Frame, title: &str, footer: &str, lines: Vec<Line>, (width, height): (u16, u16)) {
    let area = frame.area().centered(Constraint::Max(width), Constraint::Max(height));
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .padding(Padding::symmetric(2, 1))
        .title(span(title, Tone::Strong))
        .title_bottom(Line::from(span(footer, Tone::Quiet)).right_aligned());
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(lines).wrap(Wrap { trim: false }).block(block), area);
}
