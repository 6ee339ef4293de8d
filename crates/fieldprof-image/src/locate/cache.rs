//! Copies of recorded binaries, so that a report outlives a rebuild.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fieldprof_files::Unnamed;

use super::options::{SYSTEM_DEBUG_DIR, cache_home, number_from_env, path_from_env};
use crate::elf::ElfFile;
use crate::{BuildId, Error, Fingerprint, Image, Result};

/// The directory of the builds, which names the version of their layout.
const LAYOUT: &str = "builds-v1";
const DEFAULT_LIMIT_MIB: u64 = 2048;

/// A directory of binaries by build id and contents. When it is full, the builds recorded longest ago go.
#[derive(Clone, Debug)]
pub struct BuildCache {
    builds: PathBuf,
    limit: u64,
}

/// The directory of one build: `ID-FINGERPRINT`, or `ID` alone as release 0.1 wrote it.
pub(super) struct Entry(PathBuf);

impl Entry {
    pub fn binary(&self) -> PathBuf {
        self.0.join("elf")
    }

    pub fn debug_file(&self) -> PathBuf {
        self.0.join("debug")
    }

    pub fn package(&self) -> PathBuf {
        self.0.join("dwp")
    }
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

    /// Keeps an image that has this fingerprint, with the debug files that lie beside it.
    pub fn keep(&self, image: &Image, fingerprint: Fingerprint) -> Result<()> {
        let not_cached = |cause| Error::NotCached { path: image.search.recorded_path.clone(), cause };
        let entry = self.entry(image.build_id(), fingerprint);
        let package = image.search.fullest_package(image, vec![entry.package()]);
        let debug_file = image.separate_debug_file().filter(|file| !file.path.starts_with(SYSTEM_DEBUG_DIR));
        let files = [
            (entry.binary(), Some(&image.file)),
            (entry.debug_file(), debug_file),
            (entry.package(), package.as_ref()),
        ];
        let files: Vec<_> = files.into_iter().filter_map(|(place, file)| Some((place, file?))).collect();

        let size: u64 = files.iter().map(|(_, file)| file.bytes.len() as u64).sum();
        if size > self.limit {
            let mebibytes = self.limit >> 20;
            return Err(not_cached(format!(
                "it is larger than the cache ({mebibytes} MiB); raise FIELDPROF_CACHE_MIB"
            )));
        }
        let written = self.write(&entry, fingerprint, &files, size);
        written.map_err(|error| not_cached(format!("{}: {error}", self.builds.display())))
    }

    fn write(
        &self,
        entry: &Entry,
        fingerprint: Fingerprint,
        files: &[(PathBuf, &ElfFile)],
        size: u64,
    ) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&entry.0)?;
        let is_kept = |place: &Path, file: &ElfFile| match place == entry.package() {
            true => file.path == place,
            // Stripping keeps the fingerprint, so a copy is only replaced by a larger one.
            false => fs::metadata(place).is_ok_and(|copy| copy.len() >= file.bytes.len() as u64),
        };
        let new: Vec<_> = files.iter().filter(|(place, file)| !is_kept(place, file)).collect();
        if !new.is_empty() {
            self.shrink_to(self.limit - size, &entry.0)?;
        }
        for (place, file) in new {
            // Readers trust an entry's name, so a file that was rewritten meanwhile must not get in.
            copy(file, &entry.0, place, |copy| match place {
                _ if *place == entry.binary() => fingerprint.fits_binary(copy),
                _ if *place == entry.debug_file() => fingerprint.fits_dwarf(copy),
                _ => true,
            })?;
        }
        File::open(&entry.0)?.set_modified(SystemTime::now())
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

    /// The name is hexadecimal, so nothing in a recording can lead out of the cache.
    pub(super) fn entry(&self, build_id: Option<&BuildId>, fingerprint: Fingerprint) -> Entry {
        let id = build_id.map_or("none".into(), name_of);
        Entry(self.builds.join(format!("{id}-{fingerprint}")))
    }

    pub(super) fn entries(&self, build_id: &BuildId) -> Vec<Entry> {
        let prefix = format!("{}-", name_of(build_id));
        let all = fs::read_dir(&self.builds).into_iter().flatten().flatten();
        let named = all.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
        let mut paths: Vec<_> = named.map(|entry| entry.path()).collect();
        paths.push(self.builds.join(build_id.to_string()));
        paths.sort();
        paths.into_iter().map(Entry).collect()
    }

    pub(super) fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.builds)
    }
}

/// As much of the id as a recording holds.
fn name_of(build_id: &BuildId) -> String {
    format!("{:.40}", build_id.to_string())
}

/// The copy has the time of the original, which says whether a source file was edited after the build.
fn copy(file: &ElfFile, folder: &Path, place: &Path, is_right: impl Fn(&ElfFile) -> bool) -> io::Result<()> {
    let unnamed = Unnamed::new_in(folder, 0o600)?;
    let mut copy = unnamed.file();
    file.bytes.stream(&file.path, 0, file.bytes.len() as u64, |bytes| copy.write_all(bytes))?;
    copy.set_modified(fs::metadata(&file.path)?.modified()?)?;
    let written = ElfFile::open(format!("/proc/self/fd/{}", copy.as_raw_fd()).as_ref());
    if !written.is_ok_and(|written| is_right(&written)) {
        return Err(io::Error::other("it changed while it was copied"));
    }
    super::put_in_place(unnamed, place)
}
