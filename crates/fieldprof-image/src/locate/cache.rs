//! Copies of recorded binaries by build id, so that a report outlives a rebuild.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::options::{SYSTEM_DEBUG_DIR, cache_home, number_from_env, path_from_env, under};
use super::{DebugSearch, open_build, without_deleted_mark};
use crate::elf::ElfFile;
use crate::{BuildId, Error, Image, Result};

/// The directory of the builds, which names the version of their layout.
const LAYOUT: &str = "builds-v1";
const BINARY: &str = "elf";
const DEBUG_FILE: &str = "debug";
const PACKAGE: &str = "dwp";
const DEFAULT_LIMIT_MIB: u64 = 2048;

/// A directory of binaries by build id. When it is full, the builds recorded longest ago go.
#[derive(Clone, Debug)]
pub struct BuildCache {
    builds: PathBuf,
    limit: u64,
}

impl BuildCache {
    /// A cache in `directory` that holds at most `limit` bytes.
    pub fn new(directory: impl AsRef<Path>, limit: u64) -> Self {
        Self { builds: directory.as_ref().join(LAYOUT), limit }
    }

    /// The user's cache: `FIELDPROF_CACHE_DIR` or `~/.cache/fieldprof`, of `FIELDPROF_CACHE_MIB` or 2 GiB.
    ///
    /// `None` if the size is 0 or there is no home directory.
    pub fn from_env() -> Option<Self> {
        let directory =
            path_from_env("FIELDPROF_CACHE_DIR").or_else(|| Some(cache_home()?.join("fieldprof")))?;
        let mebibytes = number_from_env("FIELDPROF_CACHE_MIB").unwrap_or(DEFAULT_LIMIT_MIB);
        (mebibytes > 0).then(|| Self::new(directory, mebibytes.saturating_mul(1 << 20)))
    }

    /// Keeps the build `build_id` of the file at `path`, with the debug files that lie beside it.
    ///
    /// With a `pid`, the path is also tried in that process's mount namespace, while it lives.
    pub fn store(&self, path: &Path, build_id: &BuildId, pid: Option<u32>) -> Result<()> {
        let path = without_deleted_mark(path);
        let not_cached = |error: io::Error| Error::NotCached {
            path: path.into(),
            cause: format!("{}: {error}", self.builds.display()),
        };
        let entry = self.entry(build_id);
        let root = pid.map(|pid| PathBuf::from(format!("/proc/{pid}/root")));
        let open = |place: &Path| open_build(place, Some(build_id), "it changed while it was recorded");
        let file = open(path).or_else(|error| {
            let running = pid.map(|pid| PathBuf::from(format!("/proc/{pid}/exe")));
            let others = [root.as_ref().map(|root| under(root, path)), running, Some(entry.join(BINARY))];
            others.iter().flatten().find_map(|place| open(place).ok()).ok_or(error)
        })?;
        let image = Image::new(file, DebugSearch::new(&Arc::default(), path, root));
        let package = image.search.fullest_package(&image, Some(entry.join(PACKAGE)));
        let debug_file = image.separate_debug_file().filter(|file| !file.path.starts_with(SYSTEM_DEBUG_DIR));
        let files = [(BINARY, Some(&image.file)), (DEBUG_FILE, debug_file), (PACKAGE, package.as_ref())];
        let files: Vec<_> = files.into_iter().filter_map(|(name, file)| Some((name, file?))).collect();

        let size: u64 = files.iter().map(|(_, file)| file.bytes.len() as u64).sum();
        if size > self.limit {
            let cause =
                format!("it is larger than the cache ({} MiB); raise FIELDPROF_CACHE_MIB", self.limit >> 20);
            return Err(Error::NotCached { path: path.into(), cause });
        }
        self.write(&entry, &files, size).map_err(not_cached)
    }

    fn write(&self, entry: &Path, files: &[(&str, &ElfFile)], size: u64) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(entry)?;
        let is_kept = |name, file: &ElfFile| match name {
            PACKAGE => file.path == entry.join(PACKAGE),
            // Stripping keeps the build id, so a copy is only replaced by a larger one.
            _ => fs::metadata(entry.join(name)).is_ok_and(|copy| copy.len() >= file.bytes.len() as u64),
        };
        let new: Vec<_> = files.iter().filter(|(name, file)| !is_kept(*name, file)).collect();
        if !new.is_empty() {
            self.shrink_to(self.limit - size, entry)?;
        }
        for (name, file) in new {
            let mut copy = tempfile::NamedTempFile::new_in(entry)?;
            copy.write_all(&file.bytes)?;
            copy.persist(entry.join(name))?;
        }
        File::open(entry)?.set_modified(SystemTime::now())
    }

    /// Removes the oldest builds until all but `spared` take at most `room` bytes.
    fn shrink_to(&self, room: u64, spared: &Path) -> io::Result<()> {
        let measure = |entry: fs::DirEntry| {
            let files = fs::read_dir(entry.path()).ok()?.flatten();
            let size: u64 = files.filter_map(|file| Some(file.metadata().ok()?.len())).sum();
            Some((entry.metadata().ok()?.modified().ok()?, size, entry.path()))
        };
        let others = fs::read_dir(&self.builds)?.flatten().filter(|entry| entry.path() != spared);
        let mut builds: Vec<_> = others.filter_map(measure).collect();
        builds.sort();
        let mut total: u64 = builds.iter().map(|(_, size, _)| size).sum();
        for (_, size, path) in builds {
            if total > room && fs::remove_dir_all(path).is_ok() {
                total -= size;
            }
        }
        Ok(())
    }

    /// The name is hexadecimal, so no id can lead out of the cache.
    fn entry(&self, build_id: &BuildId) -> PathBuf {
        self.builds.join(build_id.to_string())
    }

    pub(super) fn places(&self, build_id: &BuildId) -> [PathBuf; 2] {
        [BINARY, DEBUG_FILE].map(|name| self.entry(build_id).join(name))
    }

    pub(super) fn package_place(&self, build_id: &BuildId) -> PathBuf {
        self.entry(build_id).join(PACKAGE)
    }
}
