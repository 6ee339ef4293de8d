//! Where to search.

use std::env;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::BuildCache;
use super::debuginfod::{Artifact, Debuginfod, Request};
use crate::BuildId;
use crate::elf::ElfFile;

/// Where distributions install debug info.
pub(crate) const SYSTEM_DEBUG_DIR: &str = "/usr/lib/debug";

/// How far a download from a debuginfod server has come.
#[derive(Clone, Copy, Debug)]
pub struct Download<'a> {
    pub name: &'a Path,
    pub received: u64,
    /// The size that the server announced.
    pub total: Option<u64>,
    /// Whether this is the last report, on success or failure.
    pub finished: bool,
}

/// Told about downloads, possibly from several threads.
pub type Progress = Arc<dyn Fn(Download<'_>) + Send + Sync>;

/// Where a [`Locator`](crate::Locator) searches. The default is the system's directories alone.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct LocatorOptions {
    /// A directory that stands for the recorded machine's root.
    pub symfs: Option<PathBuf>,
    /// Further directories of binaries and debug files, by name or under `.build-id`.
    pub debug_dirs: Vec<PathBuf>,
    pub vmlinux: Option<PathBuf>,
    /// A copy of `/proc/kallsyms` from the recorded boot.
    pub kallsyms: Option<PathBuf>,
    /// The recorded kernel's release, as `uname -r` prints it.
    pub kernel_release: Option<String>,
    /// The copies that `fieldprof record` keeps.
    pub cache: Option<BuildCache>,
    pub perf_cache: Option<PathBuf>,
    /// Told about downloads.
    pub progress: Option<Progress>,
    /// When the recording ended. A binary that is newer is only used if its identity can be checked.
    pub recorded_at: Option<SystemTime>,
    debuginfod: Option<Arc<Debuginfod>>,
}

impl LocatorOptions {
    /// The user's caches, and the servers in `DEBUGINFOD_URLS`.
    pub fn from_env() -> Self {
        Self {
            cache: BuildCache::from_env(),
            perf_cache: path_from_env("PERF_BUILDID_DIR")
                .or_else(|| Some(path_from_env("HOME")?.join(".debug"))),
            debuginfod: Debuginfod::from_env().map(Arc::new),
            ..Self::default()
        }
    }

    /// Asks the debuginfod servers, if there are any, for a file of the binary `name`.
    pub(super) fn download(
        &self,
        artifact: Artifact,
        build_id: &BuildId,
        name: &Path,
    ) -> Result<Option<ElfFile>, String> {
        let Some(debuginfod) = &self.debuginfod else { return Ok(None) };
        let progress = self.progress.as_ref();
        let mut found = build_id
            .spellings()
            .map(|id| debuginfod.fetch(&Request { artifact, build_id: &id, name, progress }));
        found.find_map(Result::transpose).transpose()
    }

    /// Where a path of the recorded machine is here.
    pub(super) fn rooted(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        self.symfs.as_ref().map_or(path.into(), |symfs| under(symfs, path))
    }

    /// The directories that are laid out like `/usr/lib/debug`, the user's first.
    pub(super) fn debug_roots(&self) -> Vec<PathBuf> {
        let mut roots = self.debug_dirs.clone();
        roots.extend(self.symfs.iter().flat_map(|symfs| [under(symfs, SYSTEM_DEBUG_DIR), symfs.clone()]));
        roots.push(SYSTEM_DEBUG_DIR.into());
        roots
    }

    /// The local files that may be this build's binary or debug file.
    pub(super) fn places_by_build_id(&self, build_id: &BuildId) -> Vec<PathBuf> {
        let mut places = Vec::new();
        for id in build_id.spellings() {
            for root in self.debug_roots() {
                places.extend([root.join(id.link("")), root.join(id.link(".debug"))]);
            }
            places.push(self.rooted("/usr/lib").join(id.link("")));
            let kept = self.cache.iter().flat_map(|cache| cache.entries(&id));
            places.extend(kept.flat_map(|entry| [entry.binary(), entry.debug_file()]));
            // An unpacked `perf archive` is a cache too. Old versions of perf link straight to the file.
            for cache in self.perf_cache.iter().chain(&self.debug_dirs).chain(&self.symfs) {
                places.extend(["/elf", "/debug", "/vdso", ""].map(|file| cache.join(id.link(file))));
            }
        }
        places
    }
}

/// `path` inside `root`, which no `..` can leave.
pub(super) fn under(root: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut inside = PathBuf::new();
    for component in path.as_ref().components() {
        match component {
            Component::Normal(name) => inside.push(name),
            Component::ParentDir => drop(inside.pop()),
            _ => {}
        }
    }
    root.join(inside)
}

pub(super) fn path_from_env(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub(super) fn number_from_env(name: &str) -> Option<u64> {
    env::var(name).ok()?.trim().parse().ok()
}

pub(super) fn cache_home() -> Option<PathBuf> {
    path_from_env("XDG_CACHE_HOME").or_else(|| Some(path_from_env("HOME")?.join(".cache")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_leads_out_of_a_root() {
        for path in ["/etc/x", "../../etc/x", "/a/../../etc/./x", "etc/b/../x"] {
            assert_eq!(under(Path::new("/root"), path), Path::new("/root/etc/x"), "{path}");
        }
    }
}
