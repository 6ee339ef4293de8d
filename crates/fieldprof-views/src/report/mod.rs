//! What is hot: a profile's rows, summed by chosen keys.

mod data;
pub(crate) mod figures;
pub mod header;
mod keys;
mod lines;
mod listing;
mod summary;

use fieldprof_profile::{Detail, Row};

use crate::output::{self, Format};
use keys::Field;
pub use keys::Key;
pub use lines::{Order, View};

/// The rows and columns that are asked for.
pub struct Report<'a> {
    pub by: &'a [Key],
    pub hierarchy: bool,
    pub lines: bool,
    pub format: Format,
}

impl Report<'_> {
    /// The columns that tell rows apart, for each level of nesting. Empty for the summary.
    fn levels(&self) -> Vec<Vec<Field>> {
        let mut keys: Vec<Key> = self.by.iter().copied().filter(|&key| key != Key::Weight).collect();
        if keys.is_empty() && (self.lines || self.hierarchy || self.format == Format::Csv) {
            keys = vec![Key::Type, Key::Field];
        }
        let is_text = self.format == Format::Text;
        let mut levels: Vec<Vec<Key>> = match self.hierarchy && is_text {
            true => keys.iter().map(|&key| vec![key]).collect(),
            false => Some(keys).into_iter().filter(|keys| !keys.is_empty()).collect(),
        };
        match levels.first_mut() {
            Some(_) if self.lines && is_text => levels.push(vec![Key::Source, Key::Function]),
            Some(keys) if self.lines => keys.push(Key::Source),
            Some(keys) if is_text && !self.hierarchy && keys.contains(&Key::Instruction) => {
                keys.push(Key::Source)
            }
            _ => {}
        }
        keys::fields(&levels)
    }

    /// What the profile must tell apart.
    pub fn detail(&self) -> Detail {
        let fields = self.levels().concat();
        let has = |field| fields.contains(&field);
        let mut detail = Detail {
            sources: has(Field::File) || fields.is_empty(),
            owners: has(Field::Owner) || fields.is_empty(),
            callers: has(Field::Caller),
            instructions: has(Field::Instruction),
            ..Detail::default()
        };
        detail.split.comm = has(Field::Comm);
        detail.split.pid = has(Field::Pid);
        detail.split.tid = has(Field::Tid);
        detail.split.cpu = has(Field::Cpu);
        detail.split.data_source = [Field::Level, Field::Snoop, Field::Tlb, Field::Lock].into_iter().any(has);
        detail
    }

    /// `input_options` go into the commands that the summary suggests.
    pub fn print<'a>(&self, view: &View<'a>, rows: &[&'a Row], input_options: &str) -> anyhow::Result<()> {
        let levels = self.levels();
        match (self.format, levels.first()) {
            (Format::Text, None) => output::page(&summary::render(view, rows, input_options)),
            (Format::Text, Some(_)) => output::page(&listing::render(view, rows, &levels)?),
            (Format::Json, fields) => data::print_json(view, rows, fields.map(Vec::as_slice)),
            (Format::Csv, _) => data::print_csv(view, rows, &levels.concat()),
        }
    }
}
