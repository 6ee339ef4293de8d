//! Files that have no name until they are whole.

use std::fs::{self, File, Permissions};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags};

/// A file that is in no folder yet, so that no signal and no crash can leave it behind.
#[derive(Debug)]
pub struct Unnamed(File);

impl Unnamed {
    /// An empty file on the file system of `folder`. The umask applies to `mode`.
    pub fn new_in(folder: &Path, mode: u32) -> io::Result<Self> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let unlinked = || {
            let named =
                tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder);
            named.map(tempfile::NamedTempFile::into_file)
        };
        let file = rustix::fs::open(folder, flags, Mode::from_raw_mode(mode)).map(File::from);
        file.or_else(|_| unlinked()).map(Self)
    }

    pub fn file(&self) -> &File {
        &self.0
    }

    /// Gives the file a name in its folder. It fails if the name is taken.
    pub fn name(self, path: &Path) -> io::Result<()> {
        let own = format!("/proc/self/fd/{}", self.0.as_raw_fd());
        // NFS and others cannot link such a file.
        rustix::fs::linkat(CWD, own, CWD, path, AtFlags::SYMLINK_FOLLOW).or_else(|_| self.copy_to(path))
    }

    fn copy_to(mut self, path: &Path) -> io::Result<()> {
        self.0.rewind()?;
        let original = self.0.metadata()?;
        let mut copy = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        // Where that is refused, the copy stays private.
        let _ = fchown(&copy, None, Some(original.gid()))
            .and_then(|()| copy.set_permissions(original.permissions()));
        let copied = io::copy(&mut self.0, &mut copy).and_then(|_| copy.sync_all());
        copied.inspect_err(|_| drop(fs::remove_file(path)))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_appears_whole_and_replaces_nothing_even_if_it_cannot_be_linked() {
        let folder = tempfile::tempdir().unwrap();
        let linkable = || Unnamed::new_in(folder.path(), 0o600).unwrap();
        let unlinkable = || Unnamed(tempfile::tempfile().unwrap());
        let path = folder.path().join("out");
        for new in [&linkable as &dyn Fn() -> Unnamed, &unlinkable] {
            let unnamed = new();
            unnamed.file().write_all(b"whole").unwrap();
            assert_eq!(folder.path().read_dir().unwrap().count(), 0);
            unnamed.name(&path).unwrap();
            assert_eq!(new().name(&path).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
            assert_eq!(fs::read(&path).unwrap(), b"whole");
            fs::remove_file(&path).unwrap();
        }
    }
}
