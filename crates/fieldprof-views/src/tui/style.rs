//! How text looks on the screen.

use ratatui::style::{Color, Style};
use ratatui::text::Span;

use super::list::Tone;
use crate::output::terminal::has_colour;
use crate::output::text;

/// Colours of the 256 that can be read on a light terminal and on a dark one.
const HEAT: [u8; 6] = [244, 67, 136, 172, 202, 197];

/// The one way for text to reach the screen, so that a name cannot act on the terminal.
pub fn span(text: &str, tone: Tone) -> Span<'static> {
    let coloured = |colour| if has_colour() { Style::new().fg(colour) } else { Style::new() };
    let style = match tone {
        Tone::Plain => Style::new(),
        Tone::Strong => Style::new().bold(),
        Tone::Quiet => Style::new().dim(),
        Tone::Accent => coloured(Color::Cyan),
        Tone::Heat(level @ 4..) => coloured(Color::Indexed(HEAT[level])).bold(),
        Tone::Heat(level) => coloured(Color::Indexed(HEAT[level])),
    };
    Span::styled(text::safe(text).into_owned(), style)
}
