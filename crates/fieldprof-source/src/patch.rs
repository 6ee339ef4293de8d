//! Edits of source files, and their unified diff.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::project::File;

#[derive(Clone, Debug, Default)]
pub struct Patch {
    files: BTreeMap<PathBuf, (Arc<File>, Vec<Edit>)>,
}

#[derive(Clone, Debug, PartialEq)]
struct Edit {
    range: Range<usize>,
    text: Vec<u8>,
}

impl PartialEq for Patch {
    fn eq(&self, other: &Self) -> bool {
        self.changed_files().eq(other.changed_files())
    }
}

impl Patch {
    pub(crate) fn replace(&mut self, file: &Arc<File>, range: Range<usize>, text: impl Into<Vec<u8>>) {
        let (_, edits) = self.files.entry(file.path.clone()).or_insert_with(|| (file.clone(), Vec::new()));
        let edit = Edit { range, text: text.into() };
        // The new text stands for any edits within it.
        edits.retain(|old| old.range.start <= edit.range.start || old.range.end >= edit.range.end);
        if !edits.contains(&edit) {
            edits.push(edit);
            edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
        }
    }

    pub(crate) fn insert(&mut self, file: &Arc<File>, at: usize, text: impl Into<Vec<u8>>) {
        self.replace(file, at..at, text);
    }

    /// A part of a file, with the edits that lie within it.
    pub(crate) fn edited(&self, file: &File, range: Range<usize>) -> Vec<u8> {
        let edits = self.files.get(&file.path).into_iter().flat_map(|(_, edits)| edits);
        let (mut text, mut done) = (Vec::new(), range.start);
        for edit in edits {
            if edit.range.start >= done && edit.range.end <= range.end {
                text.extend(file.bytes[done..edit.range.start].iter().chain(&edit.text));
                done = edit.range.end;
            }
        }
        text.extend(&file.bytes[done..range.end]);
        text
    }

    /// Adds another patch's edits, unless the two change the same text.
    pub fn join(&mut self, other: &Self) -> bool {
        let clash = |a: &Edit, b: &Edit| a != b && a.range.start < b.range.end && b.range.start < a.range.end;
        let clashes = other.files.iter().any(|(path, (_, theirs))| {
            let own = self.files.get(path).into_iter().flat_map(|(_, edits)| edits);
            own.into_iter().any(|a| theirs.iter().any(|b| clash(a, b)))
        });
        for (file, edits) in other.files.values().filter(|_| !clashes) {
            edits.iter().for_each(|edit| self.replace(file, edit.range.clone(), edit.text.clone()));
        }
        !clashes
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    /// Each file's path and new contents.
    pub fn changed_files(&self) -> impl Iterator<Item = (&Path, Vec<u8>)> {
        self.files.values().map(|(file, _)| (&*file.path, self.edited(file, 0..file.bytes.len())))
    }

    /// For `patch -p1` in a folder. `None` if a file lies outside it.
    pub fn diff(&self, root: &Path) -> Option<Vec<u8>> {
        let mut diff = Vec::new();
        for ((path, after), (file, _)) in self.changed_files().zip(self.files.values()) {
            let name = path.strip_prefix(root).ok()?.as_os_str().as_encoded_bytes();
            let (changes, mut hunks) = (diffy::create_patch_bytes(&file.bytes, &after), Vec::new());
            diffy::PatchFormatter::new()
                .suppress_blank_empty(false)
                .write_patch_into(&changes, &mut hunks)
                .ok()?;
            diff.extend(format!("--- {}\n+++ {}\n", quoted("a/", name), quoted("b/", name)).bytes());
            diff.extend(hunks.split_inclusive(|&byte| byte == b'\n').skip(2).flatten());
        }
        Some(diff)
    }
}

/// A name as `patch` and `git apply` read it, whatever it holds.
fn quoted(side: &str, name: &[u8]) -> String {
    let escaped = |&byte: &u8| match byte {
        b'"' | b'\\' | ..b' ' | b'\x7f'.. => format!("\\{byte:03o}"),
        _ => char::from(byte).to_string(),
    };
    let name: String = name.iter().map(escaped).collect();
    if name.contains([' ', '\\']) { format!("\"{side}{name}\"") } else { format!("{side}{name}") }
}
