//! Where a recording goes. An earlier recording stays in place until this one has begun.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{Error, Result};

/// An open output.
pub struct Destination {
    pub file: File,
    /// Whether it cannot seek, and so gets the pipe form.
    pub is_stream: bool,
    /// The file's temporary name and its real one, until it is installed.
    pending: Option<(TempPath, PathBuf)>,
}

impl Destination {
    pub fn open(path: &Path) -> Result<Self> {
        let failed = || Error::system(format!("cannot write {}", path.display()));
        let stream = |file: File| match file.is_terminal() {
            true => Err(Error::Usage("a recording is not text; send it to a file or a pipe".into())),
            false => Ok(Self { file, is_stream: true, pending: None }),
        };
        if path == Path::new("-") {
            return stream(io::stdout().as_fd().try_clone_to_owned().map_err(failed())?.into());
        }
        // What would fail in `install` must fail now, before the command runs.
        let ends_in_name = |name: &OsStr| path.as_os_str().as_bytes().ends_with(name.as_bytes());
        match fs::metadata(path) {
            Ok(existing) if !existing.is_file() => {
                return stream(File::options().write(true).open(path).map_err(failed())?);
            }
            Err(error)
                if error.kind() != io::ErrorKind::NotFound || !path.file_name().is_some_and(ends_in_name) =>
            {
                return Err(failed()(error));
            }
            _ => {}
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(failed())?;
        if target.exists() && older_name(&target).is_dir() {
            let old = older_name(path);
            return Err(Error::Unavailable(format!("{} is a folder; remove it, or use -o", old.display())));
        }
        // Recordings hold registers and stack bytes, so only their owner may read them.
        let create = |name: &Path| File::options().write(true).create_new(true).mode(0o600).open(name);
        let folder = target.parent().unwrap_or(&target);
        let temporary =
            tempfile::Builder::new().prefix(".fieldprof").make_in(folder, create).map_err(failed())?;
        let (file, name) = temporary.into_parts();
        Ok(Self { file, is_stream: false, pending: Some((name, target)) })
    }

    /// Gives the file its name, and keeps what had that name as `NAME.old`.
    pub fn install(&mut self) -> io::Result<()> {
        let Some((temporary, target)) = self.pending.take() else { return Ok(()) };
        let keeps_earlier = fs::metadata(&target).is_ok_and(|existing| existing.len() > 0);
        if keeps_earlier {
            fs::rename(&target, older_name(&target))?;
        }
        temporary.persist(&target).map_err(|failure| {
            if keeps_earlier {
                let _ = fs::rename(older_name(&target), &target);
            }
            failure.error
        })
    }
}

fn older_name(path: &Path) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(".old");
    name.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_to_install_puts_the_earlier_recording_back() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("perf.data");
        fs::write(&path, "earlier").unwrap();
        let mut destination = Destination::open(&path).unwrap();
        fs::remove_file(&destination.pending.as_ref().unwrap().0).unwrap();
        assert!(destination.install().is_err());
        assert_eq!(fs::read(&path).unwrap(), b"earlier");
    }
}
