//! Rules that a layout must keep, and the file that holds them.

mod file;
mod rules;

pub use file::{CheckFile, FileError};
pub use rules::{Breach, TypeRules, UnknownMember};
