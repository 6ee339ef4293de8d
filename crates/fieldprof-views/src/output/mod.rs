//! How commands print. Going through here keeps names as text, pages long output and stays quiet
//! on a closed pipe.

pub mod csv;
pub mod json;
mod pager;
pub mod progress;
pub mod side_by_side;
mod stdout;
pub mod table;
pub mod terminal;
pub mod text;

use std::fmt;
use std::io::{self, Write};

pub use pager::{page, page_stream};
pub use stdout::stream;

/// The value of `--format`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Csv,
}

/// Prints a warning on standard error.
pub fn warn(message: impl fmt::Display) {
    note(format_args!("warning: {message}"));
}

/// Prints a remark on standard error.
pub fn note(message: impl fmt::Display) {
    let message = message.to_string();
    // Later lines are indented, so that a newline in a name cannot start a message of its own.
    let lines: Vec<_> = message.lines().map(text::safe).collect();
    // With standard error gone there is nowhere left to complain.
    let _ = progress::suspend(|| writeln!(io::stderr(), "fieldprof: {}", lines.join("\n  ")));
}
