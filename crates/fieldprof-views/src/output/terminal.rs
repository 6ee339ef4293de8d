//! The terminal's size and colours.

use std::io::{IsTerminal, stdout};
use std::sync::OnceLock;

use clap::ColorChoice;

// The options that every command takes. A doc comment here would replace the program's own.
#[derive(Clone, Copy, Default, clap::Args)]
#[command(next_help_heading = "Terminal")]
pub struct Settings {
    /// When to use colour; `auto` honours NO_COLOR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", alias = "stdio-color")]
    color: ColorChoice,
    /// Print long text without a pager
    #[arg(long, global = true, visible_alias = "stdio", overrides_with = "no_pager")]
    no_pager: bool,
}

struct Terminal {
    has_colour: bool,
    may_page: bool,
    size: Option<(usize, usize)>,
}

static TERMINAL: OnceLock<Terminal> = OnceLock::new();

impl Settings {
    pub fn apply(self) {
        TERMINAL.get_or_init(|| self.detect());
    }

    fn detect(self) -> Terminal {
        let is_capable = stdout().is_terminal() && !is_dumb();
        let has_colour = match self.color {
            ColorChoice::Auto => {
                is_capable && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
            }
            choice => choice == ColorChoice::Always,
        };
        let size = terminal_size::terminal_size_of(stdout()).map(|(w, h)| (w.0.into(), h.0.into()));
        Terminal { has_colour, may_page: is_capable && !self.no_pager, size }
    }
}

fn terminal() -> &'static Terminal {
    TERMINAL.get_or_init(|| Settings::default().detect())
}

pub fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|name| name == "dumb")
}

/// Columns; `None` if the output is no terminal, when nothing should be cut short.
pub fn width() -> Option<usize> {
    terminal().size.map(|(width, _)| width)
}

/// The lines that fit without a pager; `None` if no pager is wanted.
pub(super) fn page_height() -> Option<usize> {
    terminal().size.filter(|_| terminal().may_page).map(|(_, height)| height)
}

pub fn has_colour() -> bool {
    terminal().has_colour
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    #[default]
    Plain,
    Bold,
    Dim,
    /// Names of members.
    Accent,
    Warm,
    Hot,
}

impl Style {
    /// The colour for a share of the samples.
    pub fn heat(percent: f64) -> Self {
        match percent {
            5.0.. => Self::Hot,
            0.5.. => Self::Warm,
            _ => Self::Plain,
        }
    }

    /// Wraps text, which must already be [safe](super::text::safe), if colour is in use.
    pub fn paint(self, text: &str) -> String {
        let code = match self {
            _ if text.is_empty() || !has_colour() => return text.to_owned(),
            Self::Plain => return text.to_owned(),
            Self::Bold => "1",
            Self::Dim => "2",
            Self::Accent => "36",
            Self::Warm => "33",
            Self::Hot => "1;31",
        };
        format!("\x1b[{code}m{text}\x1b[0m")
    }
}
