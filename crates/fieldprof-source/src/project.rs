//! The folder that patches apply to, and the files in it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use crate::dependence::Place;

/// No more source than this is checked for one program.
pub(crate) const MOST_MEBIBYTES: u64 = 64;
/// A folder is searched for further source up to this many entries.
const MOST_ENTRIES: usize = 100_000;

#[derive(Clone, Debug)]
pub struct Project {
    root: PathBuf,
    /// Where the debug info may have the root.
    original: PathBuf,
}

#[derive(Debug)]
pub(crate) struct File {
    /// Behind any links.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub modified: Option<SystemTime>,
}

impl Project {
    /// The current folder. If that is gone, no file lies in it.
    pub fn current() -> Self {
        let root = std::env::current_dir().unwrap_or_else(|_| ".".into());
        Self { original: root.clone(), root }
    }

    /// A copy of this project, whose files stand for the original's. Its path has no links.
    pub fn copied_to(&self, root: &Path) -> Self {
        Self { root: root.to_owned(), original: self.root.clone() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where a file that the debug info names is.
    pub(crate) fn locate(&self, path: &Path) -> Option<PathBuf> {
        let in_copy = |path: &Path| Some(self.root.join(path.strip_prefix(&self.original).ok()?));
        let path = self.root.join(path);
        let is_own = path.starts_with(&self.root);
        let real = in_copy(&path).filter(|_| !is_own).unwrap_or(path.clone()).canonicalize().ok();
        match real.map(|real| in_copy(&real).filter(|_| !real.starts_with(&self.root)).unwrap_or(real)) {
            Some(real) if real.starts_with(&self.root) => Some(real),
            elsewhere => self.moved_here(&path, elsewhere.as_deref()).or(elsewhere),
        }
    }

    /// The file of a project that was built in another folder. If that is still there, the two must be equal.
    fn moved_here(&self, path: &Path, original: Option<&Path>) -> Option<PathBuf> {
        let ends = (1..path.iter().count())
            .map(|skipped| self.root.join(PathBuf::from_iter(path.iter().skip(skipped))));
        let here = ends.filter_map(|it| it.canonicalize().ok()).find(|it| it.starts_with(&self.root))?;
        let bytes = |path: &Path| Some(File::read(path)?.bytes.clone());
        original.is_none_or(|original| bytes(original) == bytes(&here)).then_some(here)
    }

    /// The files with some endings in the folder that holds a file: the root, or else its own.
    pub(crate) fn files_around(&self, file: &Path, endings: &[&str]) -> Vec<PathBuf> {
        let folder = if file.starts_with(&self.root) { &self.root } else { file.parent().unwrap_or(file) };
        files_in(folder, endings)
    }
}

pub(crate) fn files_in(folder: &Path, endings: &[&str]) -> Vec<PathBuf> {
    let is_work = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || !(entry.file_name().as_encoded_bytes().starts_with(b".")
                || entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists())
    };
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_work);
    let files = entries.take(MOST_ENTRIES).flatten().filter(|entry| entry.file_type().is_file());
    files.map(walkdir::DirEntry::into_path).filter(|path| has_ending(path, endings)).collect()
}

pub(crate) fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

impl File {
    pub fn read(path: &Path) -> Option<Arc<Self>> {
        let (file, mut bytes) = (fieldprof_image::open_regular(path).ok()?, Vec::new());
        (&file).take((MOST_MEBIBYTES << 20) + 1).read_to_end(&mut bytes).ok()?;
        Some(Arc::new(Self { path: path.to_owned(), bytes, modified: file.metadata().ok()?.modified().ok() }))
    }

    pub fn name(&self) -> Arc<str> {
        self.path.to_string_lossy().into()
    }

    pub fn line_of(&self, offset: usize) -> u32 {
        1 + self.bytes[..offset].iter().filter(|&&byte| byte == b'\n').count() as u32
    }

    pub fn place(&self, offset: usize) -> Place {
        Place::Line(self.name(), self.line_of(offset))
    }

    pub fn line_start(&self, offset: usize) -> usize {
        self.bytes[..offset].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)
    }

    /// The blanks at the start of the line that holds an offset.
    pub fn indent(&self, offset: usize) -> String {
        let line = self.bytes[self.line_start(offset)..].iter();
        line.take_while(|byte| b" \t".contains(byte)).map(|&byte| char::from(byte)).collect()
    }

    /// What ends the line that holds an offset.
    pub fn newline(&self, offset: usize) -> &'static str {
        let line = self.bytes[offset..].split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        if line.ends_with(b"\r\n") { "\r\n" } else { "\n" }
    }
}
