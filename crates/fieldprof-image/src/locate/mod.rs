//! Finding the binary that a recording names, and its debug info.

mod cache;
mod debug_files;
mod debuginfod;
mod kernel;
mod options;
mod programs;
mod running;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use cache::BuildCache;
pub(crate) use debug_files::DebugSearch;
use debuginfod::Artifact;
pub(crate) use options::SYSTEM_DEBUG_DIR;
pub use options::{Download, LocatorOptions, Progress};

use crate::elf::ElfFile;
use crate::{Backing, BuildId, Error, Image, MappedFile, Result};

/// Finds binaries and their debug info. It never returns another build than the recorded one.
///
/// Each call opens the file anew, so keep the result.
pub struct Locator {
    options: Arc<LocatorOptions>,
    modules: OnceLock<kernel::ModuleIndex>,
}

impl Locator {
    /// A locator that searches where `options` say.
    pub fn new(options: LocatorOptions) -> Self {
        Self { options: Arc::new(options), modules: Default::default() }
    }

    /// Opens a file that the user named.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Arc<Image>> {
        let path = path.as_ref();
        Ok(Arc::new(Image::new(ElfFile::open(path)?, DebugSearch::new(&self.options, path, None))))
    }

    /// Finds the binary behind a recorded mapping: a program, a library, the kernel or a module.
    pub fn find(&self, mapped: &MappedFile) -> Result<Arc<Image>> {
        let image = match mapped.backing {
            Backing::File => self.find_program(mapped),
            Backing::Vdso => self.find_vdso(mapped),
            Backing::Kernel => self.find_kernel(mapped),
            Backing::Module => self.find_module(mapped),
            _ => Err(Error::NoBinary { path: mapped.path.clone() }),
        };
        image.map(Arc::new)
    }

    fn find_vdso(&self, mapped: &MappedFile) -> Result<Image> {
        let recorded = mapped.build_id.as_ref();
        let is_recorded = |vdso: &ElfFile| match recorded {
            Some(build_id) => vdso.is_build(build_id),
            None => self.options.kernel_release.as_deref().is_some_and(running::is_release),
        };
        let file = running::vdso().filter(is_recorded).map(Ok).unwrap_or_else(|| {
            let places = recorded.iter().flat_map(|id| self.options.places_by_build_id(id));
            self.first_match(
                &mapped.path,
                recorded,
                places,
                "it is part of the recorded kernel, so report there",
            )
        })?;
        Ok(Image::new(file, DebugSearch::new(&self.options, &mapped.path, None)))
    }

    /// The first of `places` that holds the code of the recorded build, or else a download.
    fn first_match(
        &self,
        name: &Path,
        recorded: Option<&BuildId>,
        places: impl IntoIterator<Item = PathBuf>,
        remedy: &str,
    ) -> Result<ElfFile> {
        self.first_accepted(name, recorded, places, remedy, |_| Ok(()))
    }

    /// Like [`Self::first_match`], for a file that must also pass `check`.
    fn first_accepted(
        &self,
        name: &Path,
        recorded: Option<&BuildId>,
        places: impl IntoIterator<Item = PathBuf>,
        remedy: &str,
        check: impl Fn(&ElfFile) -> Result<()>,
    ) -> Result<ElfFile> {
        let mut failure = None;
        for (index, place) in places.into_iter().enumerate() {
            match open_build(&place, recorded, remedy) {
                Ok(file) if !file.is_debug_only() => match check(&file) {
                    Ok(()) => return Ok(file),
                    Err(error) => failure = failure.or(Some(error)),
                },
                Ok(_) | Err(Error::NoSuchFile { .. }) => {}
                // Most places are guesses, which need not be readable.
                Err(Error::Unreadable { .. }) if index > 0 => {}
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        let remedy =
            match recorded.map(|build_id| self.options.download(Artifact::Executable, build_id, name)) {
                Some(Ok(Some(file))) => {
                    return check(&file).map(|()| file).map_err(|error| failure.unwrap_or(error));
                }
                Some(Err(problem)) => format!("{remedy} ({problem})"),
                _ => remedy.into(),
            };
        Err(match failure {
            Some(Error::BuildIdDiffers { path, recorded, found, .. }) => {
                Error::BuildIdDiffers { path, recorded, found, remedy }
            }
            Some(error) => error,
            None => Error::Missing { path: name.into(), remedy },
        })
    }
}

/// Opens a file, unless it is known to be another build than the `recorded` one.
fn open_build(path: &Path, recorded: Option<&BuildId>, remedy: &str) -> Result<ElfFile> {
    let file = ElfFile::open(path)?;
    match recorded {
        Some(recorded) if !file.is_build(recorded) => Err(Error::BuildIdDiffers {
            path: path.into(),
            recorded: recorded.clone(),
            found: file.build_id,
            remedy: remedy.into(),
        }),
        _ => Ok(file),
    }
}

/// Names a file of a cache, in place of any earlier one. Another process may have just done the same.
fn put_in_place(file: fieldprof_files::Unnamed, place: &Path) -> io::Result<()> {
    let _ = std::fs::remove_file(place);
    file.name(place)
        .or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}

/// The kernel appends a mark to the path of a file that was removed or replaced after it was opened.
fn without_deleted_mark(path: &Path) -> &Path {
    path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path, Path::new)
}
