//! Output files that never replace a good file with a partial one.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context;

/// Writes a file beside `path` and renames it once it is whole. `-` is standard output.
pub fn write(
    path: &Path,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    if path == Path::new("-") {
        return fill_buffered(io::stdout(), fill).context("cannot write the output");
    }
    replace(path, fill).map_err(|error| {
        // The message of an I/O error may name the temporary file, which means nothing to the user.
        match error.downcast_ref::<io::Error>() {
            Some(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                let cause = cause.to_string();
                let cause = cause.split(" at path ").next().unwrap_or_default();
                anyhow::anyhow!("cannot write {}: {cause}; name another file with -o", path.display())
            }
            _ => error.context(format!("cannot write {}", path.display())),
        }
    })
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
    let permissions = existing.map_or(Permissions::from_mode(0o666), |file| file.permissions());
    let mut partial =
        tempfile::Builder::new().prefix(".fieldprof").permissions(permissions).tempfile_in(folder)?;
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
