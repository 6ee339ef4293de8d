//! Puts the library where programs can load it.
//!
//! It is never removed: the loader would complain in every program that a survivor of the recording starts.

use std::fs::{self, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fieldprof_perfdata::heap::LIBRARY_NAME;
use fieldprof_preload::LIBRARY;
use rustix::fs::StatVfsMountFlags;

/// The system's own folders come first, since a command that changes its user can read them too.
pub fn install() -> Option<PathBuf> {
    ["/tmp".into(), std::env::temp_dir(), "/var/tmp".into(), "/dev/shm".into()]
        .iter()
        .find_map(|it| install_in(it))
}

fn install_in(parent: &Path) -> Option<PathBuf> {
    let (user, mut hasher) = (rustix::process::geteuid().as_raw(), DefaultHasher::new());
    let folder = parent.canonicalize().ok()?.join(format!("fieldprof-{user}"));
    // LD_PRELOAD has no way to quote these.
    (!folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte))).then_some(())?;
    (!rustix::fs::statvfs(parent).ok()?.f_flag.contains(StatVfsMountFlags::NOEXEC)).then_some(())?;
    if fs::create_dir(&folder).is_ok() {
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).ok()?;
    }
    // Whoever can write here could run code in the recorded program.
    folder.symlink_metadata().ok().filter(|it| it.is_dir() && it.uid() == user && it.mode() & 0o022 == 0)?;
    LIBRARY.hash(&mut hasher);
    let path = folder.join(format!("{LIBRARY_NAME}{:016x}.so", hasher.finish()));
    if !fs::read(&path).is_ok_and(|bytes| bytes == LIBRARY) {
        let mut file = tempfile::NamedTempFile::new_in(&folder).ok()?;
        file.write_all(LIBRARY).ok()?;
        file.as_file().set_permissions(Permissions::from_mode(0o644)).ok()?;
        file.persist(&path).ok()?;
    }
    Some(path)
}
