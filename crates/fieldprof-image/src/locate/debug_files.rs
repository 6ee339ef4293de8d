//! Finding the files that hold an image's debug info: separate, supplementary and split.

use std::cell::LazyCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashSet;

use super::cache::Entry;
use super::debuginfod::Artifact;
use super::options::{SYSTEM_DEBUG_DIR, under};
use super::{BuildCache, LocatorOptions, without_deleted_mark};
use crate::dwarf::count_packaged;
use crate::elf::ElfFile;
use crate::file::Bytes;
use crate::symbols::SymbolTable;
use crate::{BuildId, Error, Fingerprint, Image, Kind, MappedFile};

/// What an image needs in order to look for its debug info later.
#[derive(Default)]
pub(crate) struct DebugSearch {
    /// `None` for an image that must not touch the file system.
    options: Option<Arc<LocatorOptions>>,
    /// The binary's path when it was recorded. The image may be a copy from elsewhere.
    pub(super) recorded_path: PathBuf,
    process_root: Option<PathBuf>,
    /// Further files that may be the debug file, if their build id says so.
    pub(super) hints: Vec<PathBuf>,
    /// That of the recorded build.
    fingerprint: Option<Fingerprint>,
}

impl DebugSearch {
    pub fn new(options: &Arc<LocatorOptions>, recorded_path: &Path, process_root: Option<PathBuf>) -> Self {
        let options = Some(options.clone());
        Self { options, recorded_path: recorded_path.into(), process_root, ..Self::default() }
    }

    pub fn for_mapped(options: &Arc<LocatorOptions>, mapped: &MappedFile) -> Self {
        let search = Self::new(options, without_deleted_mark(&mapped.path), mapped.process_root());
        Self { fingerprint: mapped.fingerprint, ..search }
    }

    pub fn standard(path: &Path) -> Self {
        Self::new(&Arc::default(), path, None)
    }

    pub fn nowhere() -> Self {
        Self::default()
    }

    /// The separate debug file of an image that has no DWARF of its own.
    pub fn debug_file(&self, image: &Image) -> Option<ElfFile> {
        let options = self.options.as_deref()?;
        let link = image.file.debug_link();
        let linked_name = link.and_then(|(name, _)| path_of(name).file_name());
        let mut places = self.hints.clone();
        places.extend(self.own_entry(image).iter().flat_map(|entry| [entry.binary(), entry.debug_file()]));
        if let Some(build_id) = image.build_id() {
            places.extend(options.places_by_build_id(build_id));
            places.extend(self.process_debug_root().map(|root| root.join(build_id.link(".debug"))));
        }
        if let Some(name) = self.recorded_path.file_name() {
            places.extend(self.places_named(options, image, &with_suffix(name, ".debug")));
            places.extend(self.places_named(options, image, name));
        }
        let linked_places = linked_name.map_or(Vec::new(), |name| self.places_named(options, image, name));

        let is_same_build = |file: &ElfFile| self.is_debug_file(image, file);
        let mut symbols_only = None;
        let mut problem = None;
        for place in linked_places.iter().chain(&places).filter(|place| *place != image.path()) {
            match ElfFile::open(place) {
                Ok(file) if is_same_build(&file) => match file.has_dwarf() {
                    true => return Some(file),
                    false => {
                        symbols_only = symbols_only.or(file.section(".symtab").is_some().then_some(file))
                    }
                },
                Ok(file) if linked_places.contains(place) || self.is_namesake(image, &file) => {
                    let (place, binary) = (place.display(), self.recorded_path.display());
                    problem.get_or_insert(format!(
                        "{place} is the debug info of another build of {binary}, so it is not used; \
                         name a directory that holds the right one with --debug-dir"
                    ));
                }
                Err(error @ Error::Damaged { .. }) => drop(problem.get_or_insert(error.to_string())),
                _ => {}
            }
        }
        if let Some(file) =
            image.build_id().and_then(|build_id| self.download(image, build_id)).filter(is_same_build)
        {
            return Some(file);
        }
        problem.into_iter().for_each(|problem| image.warn(problem));
        symbols_only
    }

    /// Whether `file` holds the debug info or the symbols of the very build that `image` is.
    fn is_debug_file(&self, image: &Image, file: &ElfFile) -> bool {
        let link = image.file.debug_link();
        let has_linked_checksum = || link.is_some_and(|(_, checksum)| crc32(&file.bytes) == checksum);
        let ids = image.build_id().zip(file.build_id.as_ref());
        if ids.is_some_and(|(wanted, found)| wanted != found) {
            return false;
        }
        // The kernel's build rearranges sections after linking.
        if !matches!(image.kind(), Kind::Kernel | Kind::Module) && !file.can_describe(&image.file) {
            return false;
        }
        match self.fingerprint.filter(|recorded| recorded.knows_dwarf() && file.has_dwarf()) {
            Some(recorded) => recorded.fits_dwarf(file),
            None if ids.is_none() => has_linked_checksum(),
            None => {
                let is_linked =
                    link.is_some_and(|(name, _)| path_of(name).file_name() == file.path.file_name());
                // Packaging compresses the file after the link is made, and leaves the checksum stale.
                let is_packaged = file.has_compressed_dwarf()
                    || file.supplement_link().is_some()
                    || file.path.starts_with(SYSTEM_DEBUG_DIR);
                !is_linked || !file.is_debug_only() || is_packaged || has_linked_checksum()
            }
        }
    }

    /// Whether a user who put `file` there would expect it to be used, since it has the image's build id.
    fn is_namesake(&self, image: &Image, file: &ElfFile) -> bool {
        let is_cached = self.cache().is_some_and(|cache| cache.holds(&file.path));
        file.build_id.is_some()
            && file.build_id.as_ref() == image.build_id()
            && file.has_dwarf()
            && !is_cached
    }

    fn cache(&self) -> Option<&BuildCache> {
        self.options.as_deref()?.cache.as_ref()
    }

    /// Where the recorded build was kept.
    fn own_entry(&self, image: &Image) -> Option<Entry> {
        Some(self.cache()?.entry(image.build_id(), self.fingerprint?))
    }

    fn download(&self, image: &Image, build_id: &BuildId) -> Option<ElfFile> {
        let found = self.options.as_ref()?.download(Artifact::DebugInfo, build_id, &self.recorded_path);
        found.map_err(|problem| image.warn(problem)).ok()?
    }

    /// The symbols of a stripped kernel, from its own list.
    pub fn kernel_symbols(&self, image: &Image) -> Option<SymbolTable> {
        self.options.as_ref().filter(|_| image.kind() == Kind::Kernel)?.kernel_symbols(image)
    }

    pub fn base_btf(&self, image: &Image) -> Option<Bytes> {
        self.options.as_ref().filter(|_| image.kind() == Kind::Module)?.base_btf(image)
    }

    /// The file into which dwz moved the DWARF that `debug_file` shares with others.
    pub fn supplement(&self, image: &Image, debug_file: &ElfFile) -> Option<ElfFile> {
        let (name, id) = debug_file.supplement_link()?;
        let name = path_of(name);
        let found = self.options.as_deref().and_then(|options| {
            let real_path = debug_file.path.canonicalize().ok();
            let mut directories = self.directories(options, image);
            directories
                .extend([Some(&debug_file.path), real_path.as_ref()].into_iter().flatten().map(parent));
            let mut places = vec![options.rooted(name)];
            places.extend(directories.iter().map(|directory| directory.join(name)));
            places.extend(self.process_root.iter().map(|root| under(root, name)));
            let in_debug_root = name.strip_prefix(SYSTEM_DEBUG_DIR).unwrap_or(name);
            places.extend(options.debug_roots().iter().map(|root| under(root, in_debug_root)));
            places.extend(name.file_name().iter().flat_map(|name| self.places_named(options, image, name)));
            places.extend(options.places_by_build_id(&id));
            places.iter().filter_map(|place| ElfFile::open(place).ok()).find(|file| file.is_supplement(&id))
        });
        let found = found.or_else(|| self.download(image, &id));
        if found.is_none() {
            image.warn(format!(
                "{} keeps part of its debug info in {} (build id {id}), which is missing; \
                 name a directory that holds it with --debug-dir",
                debug_file.path.display(),
                name.display(),
            ));
        }
        found
    }

    pub fn package(&self, image: &Image) -> Option<ElfFile> {
        let by_id = self.cache().zip(image.build_id()).into_iter().flat_map(|(cache, id)| cache.entries(id));
        let kept = self.own_entry(image).into_iter().chain(by_id);
        self.fullest_package(image, kept.map(|entry| entry.package()).collect())
    }

    /// Of `cached` and the packages named after the image, the first that holds most of its units.
    ///
    /// A package has no build id, and a stale one still holds the units whose source has not changed.
    pub(super) fn fullest_package(&self, image: &Image, cached: Vec<PathBuf>) -> Option<ElfFile> {
        let options = self.options.as_deref()?;
        let names = [Some(&*self.recorded_path), Some(image.path()), image.debug_path()];
        let names = names.into_iter().filter_map(|path| Some(with_suffix(path?.file_name()?, ".dwp")));
        let places =
            cached.into_iter().chain(names.flat_map(|name| self.places_named(options, image, &name)));
        let (mut seen, ids) = (HashSet::new(), LazyCell::new(|| image.skeleton_ids()));
        let lacking = |package: &ElfFile| ids.len() - count_packaged(package, &ids);
        places
            .filter(|place| seen.insert(place.clone()))
            .filter_map(|place| ElfFile::open(&place).ok())
            .filter(|file| file.section(".debug_cu_index").is_some())
            .reduce(|best, other| if lacking(&other) < lacking(&best) { other } else { best })
    }

    /// Where a `.dwo` file may be: where it was written, or moved along with the binary.
    pub fn split_unit_paths(&self, image: &Image, name: &Path, directory: Option<&Path>) -> Vec<PathBuf> {
        let Some(options) = self.options.as_deref() else { return Vec::new() };
        let written = directory.unwrap_or(Path::new("")).join(name);
        let mut places = vec![options.rooted(&written), written.clone()];
        places.extend(self.process_root.iter().map(|root| under(root, &written)));
        for base in self.directories(options, image).iter().chain(&options.debug_dirs) {
            places.extend([under(base, &written), base.join(name)]);
            places.extend(name.file_name().map(|name| base.join(name)));
        }
        places
    }

    fn directories(&self, options: &LocatorOptions, image: &Image) -> Vec<PathBuf> {
        let mut paths = vec![image.path().into(), options.rooted(&self.recorded_path)];
        paths.extend(image.path().canonicalize());
        paths.extend(self.process_root.iter().map(|root| under(root, &self.recorded_path)));
        let mut directories: Vec<_> = paths.iter().map(parent).collect();
        directories.dedup();
        directories
    }

    /// Where a debugger would look for a file of this name that belongs to the image.
    fn places_named(&self, options: &LocatorOptions, image: &Image, name: &OsStr) -> Vec<PathBuf> {
        let mut places = Vec::new();
        for directory in self.directories(options, image) {
            places.extend([directory.join(name), directory.join(".debug").join(name)]);
        }
        let installed = [Some(self.recorded_path.clone()), image.path().canonicalize().ok()];
        for root in options.debug_roots().into_iter().chain(self.process_debug_root()) {
            places.extend(installed.iter().flatten().map(|path| under(&root, parent(path)).join(name)));
            places.push(root.join(name));
        }
        places
    }

    fn process_debug_root(&self) -> Option<PathBuf> {
        Some(under(self.process_root.as_ref()?, SYSTEM_DEBUG_DIR))
    }
}

fn path_of(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

fn parent(path: impl AsRef<Path>) -> PathBuf {
    path.as_ref().parent().unwrap_or(Path::new("")).into()
}

fn with_suffix(name: &OsStr, suffix: &str) -> std::ffi::OsString {
    [name, suffix.as_ref()].into_iter().collect()
}

fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}
