//! Output files that never replace a good file with a partial one.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use anyhow::Context;

/// Whether `path` is `-`, or another name for the file or pipe on standard output.
pub fn is_standard_output(path: &Path) -> bool {
    let ours = io::stdout().as_fd().try_clone_to_owned().and_then(|out| File::from(out).metadata());
    // A device such as /dev/null is there for all, so naming it does not mean our output.
    let is_ours = |named: Metadata| {
        !named.file_type().is_char_device() && ours.is_ok_and(|ours| is_same(&ours, &named))
    };
    path == Path::new("-") || path.metadata().is_ok_and(is_ours)
}

/// Whether both describe one file.
pub fn is_same(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// Writes a file beside `path` and renames it once it is whole. `-` is standard output.
pub fn write(
    path: &Path,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    // With a handler, a write beyond `ulimit -f` fails like any other, and the partial file is removed.
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| drop(signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())));
    if is_standard_output(path) {
        return fill_buffered(io::stdout(), fill).context("cannot write the output");
    }
    replace(path, fill).map_err(|error| {
        // The message of an I/O error may name the temporary file, which means nothing to the user.
        match error.downcast_ref::<io::Error>() {
            Some(cause)
                if !matches!(cause.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::InvalidInput) =>
            {
                let cause = cause.to_string();
                let cause = cause.split(" at path ").next().unwrap_or_default();
                anyhow::anyhow!("cannot write {}: {cause}; name another file", path.display())
            }
            _ => error.context(format!("cannot write {}", path.display())),
        }
    })
}

/// Copies a file to FILE.old, and gives that name.
pub fn keep_old(path: &Path) -> anyhow::Result<PathBuf> {
    let mut file = File::open(path).with_context(|| format!("cannot read {} to keep it", path.display()))?;
    let old = path.with_added_extension("old");
    write(&old, |out| Ok(io::copy(&mut file, out).map(drop)?))?;
    Ok(old)
}

fn replace(
    path: &Path,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|file| !file.is_file()) {
        // A device or pipe is written to, never replaced.
        return fill_buffered(File::options().write(true).open(path)?, fill);
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().context("it names no file; give a file name")?;
    anyhow::ensure!(folder.is_dir(), "there is no folder {}; create it first", folder.display());
    let kept = existing.map(|file| file.permissions());
    let permissions = kept.clone().unwrap_or(Permissions::from_mode(0o666));
    let mut partial =
        tempfile::Builder::new().prefix(".fieldprof").permissions(permissions).tempfile_in(folder)?;
    // The umask is only for new files. Some file systems have no modes, and refuse.
    let _ = kept.map(|kept| partial.as_file().set_permissions(kept));
    fill_buffered(partial.as_file_mut(), fill)?;
    partial.as_file().sync_all()?;
    partial.persist(&target).map_err(|failure| failure.error)?;
    Ok(())
}

fn fill_buffered(
    out: impl Write + Send,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    fill(&mut out)?;
    Ok(out.flush()?)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn a_replaced_file_keeps_its_mode() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_permissions(PermissionsExt::from_mode(0o666)).unwrap();
        super::write(file.path(), |_| Ok(())).unwrap();
        assert_eq!(file.path().metadata().unwrap().permissions().mode() & 0o777, 0o666);
    }

    #[test]
    fn a_failure_keeps_the_old_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        super::write(&path, |out| Ok(out.write_all(b"good")?)).unwrap();
        let failure = super::write(&path, |out| {
            out.write_all(&[0; 1 << 17])?;
            anyhow::bail!("the disk is full")
        });
        assert!(failure.is_err());
        assert_eq!(fs::read(&path).unwrap(), b"good");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
