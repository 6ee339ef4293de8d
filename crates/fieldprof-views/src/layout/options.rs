//! Which types to print, and how.

use fieldprof_profile::{Event, Row};
use fieldprof_types::Layout;

use crate::tree::{Open, Tree};

pub struct Chosen<'p> {
    pub layout: Layout,
    pub rows: Vec<&'p Row>,
}

#[derive(Default)]
pub struct Options {
    /// How many levels of nested members are opened; `None` opens those that are hot.
    pub levels: Option<usize>,
    /// Whether offsets and sizes are in hexadecimal.
    pub hex: bool,
    /// Whether members list their source lines.
    pub lines: bool,
    pub line_size: u64,
}

impl Chosen<'_> {
    pub(super) fn tree(&self, events: &[Event], options: &Options) -> Tree<'_> {
        let open = options.levels.map_or_else(|| Open::hot(&self.rows, events), Open::Levels);
        Tree::new(&self.layout, &self.rows, open, options.line_size)
    }
}
