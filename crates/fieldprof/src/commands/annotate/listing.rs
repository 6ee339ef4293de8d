//! A function's instructions with their source lines, accesses and samples.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use fieldprof_profile::{Counts, Row, Source, source_at};
use fieldprof_program::{Code, Program};
use hashbrown::HashMap;

use crate::access::{self, Description};
use crate::input::Loaded;
use crate::output::side_by_side;

/// No source file is read beyond this many bytes.
const LARGEST_SOURCE: u64 = 64 << 20;
/// Nor is a line, of which each of its instructions has a copy.
const LONGEST_LINE: usize = 1024;

pub struct Listing {
    pub function: Arc<str>,
    pub binary: String,
    pub build_id: Option<String>,
    /// By address.
    pub lines: Vec<Line>,
    /// The source files that are newer than the binary, whose text may not be what was compiled.
    pub changed_sources: Vec<Arc<str>>,
}

/// One instruction. Its texts are as the binary has them, and not yet safe to print.
pub struct Line {
    pub address: u64,
    pub instruction: String,
    pub source: Option<Source>,
    /// That source line, if its file is at hand.
    pub source_text: Option<Arc<str>>,
    pub access: Option<Description>,
    /// For each event.
    pub counts: Vec<Counts>,
}

impl Listing {
    /// A function of one of a profile's builds.
    pub fn of(loaded: &Loaded, build: usize, entry: u64) -> Result<Self> {
        let profile = &loaded.profile;
        let path = &profile.builds[build].path;
        let program = loaded.program(build).with_context(|| {
            format!("{path} is not at hand; name a folder that holds that build with --symfs or --debug-dir")
        })?;
        let code =
            program.function_at(entry).with_context(|| format!("{path} has no function at {entry:#x}"))?;
        let is_own = |row: &&Row| row.build == Some(build) && row.function_entry == code.entry;
        let rows: Vec<_> = profile.rows.iter().filter(is_own).collect();
        Ok(Self { binary: path.clone(), ..Self::new(program, &code, &rows, profile.events.len())? })
    }

    pub fn new(program: &Program, code: &Code, rows: &[&Row], events: usize) -> Result<Self> {
        let analysis = program
            .analyse(code.entry)
            .map_err(|why| anyhow!("cannot show {} ({}): {}", code.name, why.label(), why.remedy()))?;
        side_by_side::check(events, analysis.instructions.len())?;
        let mut sources = Sources::default();
        let line = |address| {
            let source = source_at(program, address);
            Line {
                address,
                instruction: program.disassemble(address).unwrap_or_else(|| "(bad)".to_owned()),
                source_text: source.as_ref().and_then(|source| sources.line(source)),
                source,
                access: access::at(&analysis, address)
                    .map(|(access, via)| Description::new(program, access, via)),
                counts: vec![Counts::default(); events],
            }
        };
        let mut lines: Vec<Line> =
            analysis.instructions.iter().map(|instruction| instruction.address).map(line).collect();
        for row in rows {
            let place = lines.partition_point(|line| line.address <= row.address).saturating_sub(1);
            if let Some(line) = lines.get_mut(place) {
                line.counts[row.event].add(&row.counts);
            }
        }
        let image = program.image();
        let (binary, build_id) =
            (image.path().display().to_string(), image.build_id().map(ToString::to_string));
        Ok(Self {
            function: code.name.clone(),
            binary,
            build_id,
            lines,
            changed_sources: sources.newer_than(image.path()),
        })
    }
}

/// Source files, each read once.
#[derive(Default)]
pub struct Sources(HashMap<Arc<str>, SourceFile>);

impl Sources {
    fn newer_than(&self, binary: &Path) -> Vec<Arc<str>> {
        let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        let built = modified(binary);
        let is_newer = |file: &&Arc<str>| built.is_some() && modified(Path::new(&***file)) > built;
        let mut files: Vec<_> = self.0.keys().filter(is_newer).cloned().collect();
        files.sort();
        files
    }

    pub fn line(&mut self, source: &Source) -> Option<Arc<str>> {
        let file = self
            .0
            .entry(source.file.clone())
            .or_insert_with(|| read(Path::new(&*source.file)).map(SourceFile::new).unwrap_or_default());
        let line = file.line(source.line.checked_sub(1)? as usize)?;
        Some(String::from_utf8_lossy(line).trim().replace('\t', " ").into())
    }
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    fieldprof_image::open_regular(path).ok()?.take(LARGEST_SOURCE).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

#[derive(Default)]
struct SourceFile {
    bytes: Vec<u8>,
    /// Where each line starts.
    starts: Vec<u32>,
}

impl SourceFile {
    fn new(bytes: Vec<u8>) -> Self {
        let is_start = |&at: &u32| at == 0 || bytes[at as usize - 1] == b'\n';
        Self { starts: (0..bytes.len() as u32).filter(is_start).collect(), bytes }
    }

    /// Counts from 0.
    fn line(&self, index: usize) -> Option<&[u8]> {
        let start = *self.starts.get(index)? as usize;
        let end = self.starts.get(index + 1).map_or(self.bytes.len(), |&next| next as usize);
        Some(&self.bytes[start..end.min(start + LONGEST_LINE)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_found_and_cut() {
        let file = SourceFile::new([&b"a\r\n\n"[..], &[b'x'; 2 * LONGEST_LINE], b"\nlast"].concat());
        let lengths = [0, 1, 2, 3, 4].map(|index| file.line(index).map(<[u8]>::len));
        assert_eq!(lengths, [Some(3), Some(1), Some(LONGEST_LINE), Some(4), None]);
    }
}
