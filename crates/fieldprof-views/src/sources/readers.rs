//! Whether everybody who can read a page could read a file that it quotes.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{SourceFile, Withheld};

const READ: u32 = 0o4;
const SEARCH: u32 = 0o1;

pub struct Readers {
    /// `None` for a pipe, which may lead to anybody.
    page: Option<Metadata>,
    folder: Option<PathBuf>,
    /// The places that are the user's own work, however private their folders are.
    project: Vec<PathBuf>,
    /// Whether the page quotes such work outside its closed folder, and so must be closed itself.
    pub needs_private_page: bool,
}

impl Readers {
    pub fn new<'a>(
        page: Option<Metadata>,
        folder: Option<&Path>,
        binaries: impl Iterator<Item = &'a Path>,
    ) -> Self {
        Self {
            page,
            folder: folder.and_then(|folder| folder.canonicalize().ok()),
            project: binaries.chain([Path::new(".")]).filter_map(|path| path.canonicalize().ok()).collect(),
            needs_private_page: false,
        }
    }

    pub(super) fn admit(&mut self, file: &SourceFile) -> Result<(), Withheld> {
        let is_barrier = |folder: &&Path| {
            !self.folder.as_ref().is_some_and(|own| own.starts_with(folder))
                && !folder.metadata().is_ok_and(|folder| self.all_may(SEARCH, &folder))
        };
        let barrier = file.path.ancestors().skip(1).find(is_barrier);
        let is_foreign = |folder| !self.project.iter().any(|own| own.starts_with(folder));
        if !self.all_may(READ, &file.metadata) || barrier.is_some_and(is_foreign) {
            return Err(Withheld::Private);
        }
        self.needs_private_page |= barrier.is_some();
        Ok(())
    }

    fn all_may(&self, right: u32, file: &Metadata) -> bool {
        let (others_may, group_may) = (file.mode() & right != 0, file.mode() & right << 3 != 0);
        others_may
            || self.page.as_ref().is_some_and(|page| {
                let (others_read, group_reads) = (page.mode() & READ != 0, page.mode() & READ << 3 != 0);
                !others_read && (!group_reads || (group_may && file.gid() == page.gid()))
            })
    }
}
