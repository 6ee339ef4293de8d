//! Which file an output may replace, and where that file is kept.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::is_same;

#[derive(Clone, Copy)]
pub struct Kind<'a> {
    /// For messages, as in "a recording".
    pub name: &'a str,
    /// Whether a regular file is an output of this kind, from any release.
    pub recognises: &'a dyn Fn(&Path) -> bool,
}

/// A name that is free, or held by an empty file or by an earlier output that is not an input.
pub struct Target<'a> {
    path: PathBuf,
    kind: Kind<'a>,
    inputs: Vec<Metadata>,
}

impl<'a> Target<'a> {
    /// Checks that an output may go to `path`. `None` is a pipe or a device such as /dev/null, which
    /// is written to and never replaced. The messages leave the file's name to the caller.
    pub fn claim(path: &Path, kind: Kind<'a>, inputs: &[PathBuf]) -> io::Result<Option<Self>> {
        let names_a_file =
            path.file_name().is_some_and(|name| path.as_os_str().as_bytes().ends_with(name.as_bytes()));
        match fs::metadata(path) {
            Ok(file) if file.file_type().is_fifo() || file.file_type().is_char_device() => return Ok(None),
            // An open file that has no name but /dev/fd/N.
            Ok(file) if file.is_file() && file.nlink() == 0 => return Ok(None),
            Err(error) if error.kind() != io::ErrorKind::NotFound || !names_a_file => return Err(error),
            _ => {}
        }
        let inputs = inputs.iter().filter_map(|input| input.metadata().ok()).collect();
        let target = Self { path: behind_links(path), kind, inputs };
        if !target.folder().is_dir() {
            let folder = target.folder().display();
            return Err(io::Error::other(format!("there is no folder {folder}; create it first")));
        }
        target.earlier()?;
        Ok(Some(target))
    }

    /// Where the output goes, behind any symbolic links.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// The file that has the name at this moment. It is an error if that file may not be replaced.
    pub fn earlier(&self) -> io::Result<Option<Metadata>> {
        let Ok(file) = fs::symlink_metadata(&self.path) else { return Ok(None) };
        match self.objection(&self.path, &file) {
            Some(why) => Err(io::Error::other(format!("{why}; name another file"))),
            None => Ok(Some(file)),
        }
    }

    /// Frees the name and has `put` fill it. Also returns where the earlier output is kept.
    ///
    /// That is `FILE.old`, unless the file there must stay too; then it is `FILE.2.old`, and so on.
    /// An output of the same kind stays if `is_precious` says so.
    pub fn install<T>(
        &self,
        is_precious: impl Fn(&Path) -> bool,
        put: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<(T, Option<PathBuf>)> {
        let Some(earlier) = self.earlier()? else { return Ok((put(&self.path)?, None)) };
        if earlier.len() == 0 {
            fs::remove_file(&self.path)?;
            return Ok((put(&self.path)?, None));
        }
        // No older output is given up before the new one is there.
        let waiting = self.old_name(&self.path, |_| true);
        fs::rename(&self.path, &waiting)?;
        let made = put(&self.path).inspect_err(|_| drop(fs::rename(&waiting, &self.path)))?;
        Ok((made, Some(self.keep(waiting, is_precious))))
    }

    /// Moves a kept output to the first name that [`Self::install`] would give it, and returns its name.
    pub fn keep(&self, kept: PathBuf, is_precious: impl Fn(&Path) -> bool) -> PathBuf {
        let old = self.old_name(&kept, is_precious);
        if fs::rename(&kept, &old).is_ok() { old } else { kept }
    }

    fn old_name(&self, earlier: &Path, is_precious: impl Fn(&Path) -> bool) -> PathBuf {
        let is_free = |name: &PathBuf| {
            let Ok(file) = fs::symlink_metadata(name) else { return true };
            // Renaming a file to another of its own names would do nothing.
            let is_alias = earlier.metadata().is_ok_and(|earlier| is_same(&file, &earlier));
            let stays = file.len() == 0 || file.permissions().readonly() || is_alias;
            name == earlier || (!stays && !is_precious(name) && self.objection(name, &file).is_none())
        };
        let later = (2_u64..).map(|number| format!("{number}.old"));
        let endings = std::iter::once("old".to_owned()).chain(later);
        endings.map(|ending| self.path.with_added_extension(ending)).find(is_free).expect("names have no end")
    }

    fn objection(&self, path: &Path, file: &Metadata) -> Option<String> {
        let kind = self.kind.name;
        if !file.is_file() {
            Some(if file.is_dir() { "it is a folder" } else { "it is not a regular file" }.to_owned())
        } else if self.inputs.iter().any(|input| is_same(input, file)) {
            Some("it is an input of this command, and would be lost".to_owned())
        } else if file.len() == 0 {
            None
        } else if let Err(error) = File::open(path) {
            Some(format!("it exists, and cannot be read to see whether it is {kind}: {error}"))
        } else {
            (!(self.kind.recognises)(path)).then(|| format!("it is not {kind}, and would be lost"))
        }
    }
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn behind_links(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS + 1).last().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTE: Kind =
        Kind { name: "a note", recognises: &|path| fs::read(path).is_ok_and(|it| it.starts_with(b"note")) };

    #[test]
    fn a_failure_to_install_puts_the_earlier_output_back() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        fs::write(&path, "note").unwrap();
        let target = Target::claim(&path, NOTE, &[]).unwrap().unwrap();
        assert!(target.install(|_| false, |_| Err::<(), _>(io::ErrorKind::StorageFull.into())).is_err());
        assert_eq!(fs::read(&path).unwrap(), b"note");
    }

    #[test]
    fn a_file_that_appears_after_the_claim_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let target = Target::claim(&path, NOTE, &[]).unwrap().unwrap();
        fs::write(&path, "thesis").unwrap();
        assert!(target.install(|_| false, |path| fs::write(path, "note")).is_err());
        assert_eq!(fs::read(&path).unwrap(), b"thesis");
    }
}
