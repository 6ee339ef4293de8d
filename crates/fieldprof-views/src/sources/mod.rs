//! The text of source lines, where it is what was compiled and its readers may see it.

mod evidence;
mod readers;

use std::collections::BTreeMap;
use std::fmt;
use std::fs::Metadata;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fieldprof_profile::{Row, Source, source_at};
use fieldprof_program::Program;
use hashbrown::HashMap;
use md5::{Digest, Md5};

pub use self::readers::Readers;
use crate::Loaded;

/// No source file is read beyond this many bytes.
const LARGEST_SOURCE: u64 = 64 << 20;
/// Nor is a line, of which each of its instructions has a copy.
const LONGEST_LINE: usize = 1024;

/// Why a line is not quoted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Withheld {
    NoBinary,
    Unreadable,
    Different,
    Newer,
    NotSource,
    Private,
}

impl fmt::Display for Withheld {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::NoBinary => "its binary is not at hand",
            Self::Unreadable => "the file is not at hand",
            Self::Different => "the file differs from the one that was compiled",
            Self::Newer => "the file was modified after the build",
            Self::NotSource => "the file is not the program's source code",
            Self::Private => "the file is more private than the page",
        })
    }
}

pub type Quote = Result<Arc<str>, Withheld>;

pub fn text_or_reason(quote: Quote) -> Arc<str> {
    quote.unwrap_or_else(|why| format!("(not quoted: {why})").into())
}

/// Source files, each read once.
#[derive(Default)]
pub struct Sources {
    files: HashMap<Arc<str>, Option<SourceFile>>,
    /// Who sees the text besides the user.
    readers: Option<Readers>,
    /// The files that are there, but of which some line is not quoted.
    withheld: BTreeMap<Arc<str>, Withheld>,
}

impl Sources {
    pub fn for_page(readers: Readers) -> Self {
        Self { readers: Some(readers), ..Self::default() }
    }

    pub fn needs_private_page(&self) -> bool {
        self.readers.as_ref().is_some_and(|readers| readers.needs_private_page)
    }

    /// A row's line; `None` if it has none.
    pub fn of_row(&mut self, loaded: &Loaded, row: &Row) -> Option<Quote> {
        let source = row.source.as_ref()?;
        // A saved profile from elsewhere could name any file.
        let program = row.build.and_then(|build| loaded.program(build));
        let program = program.filter(|program| source_at(program, row.address).as_ref() == Some(source));
        Some(program.map_or(Err(Withheld::NoBinary), |program| self.line(program, row.address, source)))
    }

    pub fn line(&mut self, program: &Program, address: u64, source: &Source) -> Quote {
        let file = self.files.entry(source.file.clone()).or_insert_with(|| SourceFile::read(&source.file));
        let file = file.as_ref().ok_or(Withheld::Unreadable)?;
        let mut quote = || {
            let evidence = program.debug().map(|debug| debug.source_evidence(address, &source.file));
            evidence::check(file, &evidence.unwrap_or_default(), program.image().built_at())?;
            self.readers.as_mut().map_or(Ok(()), |readers| readers.admit(file))?;
            let line = file.line(source.line).ok_or(Withheld::Different)?;
            Ok(line.trim().replace('\t', " ").into())
        };
        quote().inspect_err(|&why| _ = self.withheld.insert(source.file.clone(), why))
    }

    /// Whether a file that is known to be the program's source may be quoted.
    pub fn admits(&mut self, path: &Arc<str>) -> bool {
        let Some(file) = self.files.entry(path.clone()).or_insert_with(|| SourceFile::read(path)) else {
            return false;
        };
        let admission = self.readers.as_mut().map_or(Ok(()), |readers| readers.admit(file));
        admission.inspect_err(|&why| _ = self.withheld.insert(path.clone(), why)).is_ok()
    }

    /// A sentence for each file that is there, but of which some line was not quoted.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.withheld.iter().map(|(file, why)| format!("{file} is not quoted: {why}"))
    }
}

struct SourceFile {
    /// Behind any links.
    path: PathBuf,
    metadata: Metadata,
    md5: [u8; 16],
    bytes: Vec<u8>,
    /// Where each line starts.
    starts: Vec<u32>,
}

impl SourceFile {
    fn read(path: &str) -> Option<Self> {
        let (path, mut bytes) = (Path::new(path).canonicalize().ok()?, Vec::new());
        let file = fieldprof_image::open_regular(&path).ok()?;
        (&file).take(LARGEST_SOURCE).read_to_end(&mut bytes).ok()?;
        let is_start = |&at: &u32| at == 0 || bytes[at as usize - 1] == b'\n';
        let starts = (0..bytes.len() as u32).filter(is_start).collect();
        Some(Self { path, metadata: file.metadata().ok()?, md5: Md5::digest(&bytes).into(), bytes, starts })
    }

    /// Counts from 1.
    fn line(&self, number: u32) -> Option<std::borrow::Cow<'_, str>> {
        let start = *self.starts.get(number.checked_sub(1)? as usize)? as usize;
        let end = self.starts.get(number as usize).map_or(self.bytes.len(), |&next| next as usize);
        Some(String::from_utf8_lossy(&self.bytes[start..end.min(start + LONGEST_LINE)]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_found_and_cut() {
        let named = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&named, [&b"a\r\n\n"[..], &[b'x'; 2 * LONGEST_LINE], b"\nlast"].concat()).unwrap();
        let file = SourceFile::read(named.path().to_str().unwrap()).unwrap();
        let lengths = [0, 1, 2, 3, 4, 5].map(|number| file.line(number).map(|line| line.len()));
        assert_eq!(lengths, [None, Some(3), Some(1), Some(LONGEST_LINE), Some(4), None]);
    }
}
