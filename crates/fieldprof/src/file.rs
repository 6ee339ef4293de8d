//! Output files. None is ever partial, and none costs another file.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
pub use fieldprof_files::{Kind, is_same};
use fieldprof_files::{Target, Unnamed};

/// Whether `path` is `-`, or another name for the file or pipe on standard output.
pub fn is_standard_output(path: &Path) -> bool {
    let ours = io::stdout().as_fd().try_clone_to_owned().and_then(|out| File::from(out).metadata());
    // A device such as /dev/null is there for all, so naming it does not mean our output.
    let is_ours = |named: Metadata| {
        !named.file_type().is_char_device() && ours.is_ok_and(|ours| is_same(&ours, &named))
    };
    path == Path::new("-") || path.metadata().is_ok_and(is_ours)
}

/// As much of a file's start as tells its kind; nothing if it cannot be read.
pub fn start(path: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(1024).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Where a command's result goes.
pub struct Output<'a> {
    path: &'a Path,
    /// `None` for standard output, a pipe or a device.
    target: Option<Target<'a>>,
    /// Whether the earlier file may be the only copy of something, so that no `.old` file is replaced.
    pub keeps_every_version: bool,
    /// Whether only its owner may read the file.
    pub is_private: bool,
}

impl<'a> Output<'a> {
    /// Fails if writing to `path` would cost a file. `-` is standard output, or among `inputs`
    /// standard input.
    pub fn claim(path: &'a Path, kind: Kind<'a>, inputs: &[PathBuf]) -> Result<Self> {
        let named =
            |input: &PathBuf| if input == Path::new("-") { "/dev/stdin".into() } else { input.clone() };
        let inputs: Vec<_> = inputs.iter().map(named).collect();
        let target = match is_standard_output(path) {
            true => None,
            false => Target::claim(path, kind, &inputs)
                .with_context(|| format!("cannot write {}", path.display()))?,
        };
        Ok(Self { path, target, keeps_every_version: false, is_private: false })
    }

    /// Fails if a result without samples would take the place of an earlier one.
    pub fn expect_samples(&self, samples: u64) -> Result<()> {
        let has_earlier = self.earlier().is_some_and(|earlier| earlier.len() > 0);
        ensure!(
            samples > 0 || !has_earlier,
            "there are no samples to write, so {} is left as it is",
            self.path.display()
        );
        Ok(())
    }

    /// The folder of a file that is written by name.
    pub fn folder(&self) -> Option<&Path> {
        self.target.as_ref().map(Target::folder)
    }

    /// The mode and group that the file will have; `None` for a pipe or a device.
    pub fn permissions(&self) -> Option<Metadata> {
        let file = match &self.target {
            Some(target) => self.empty_file(target).and_then(|unnamed| unnamed.file().metadata()),
            None if self.path == Path::new("-") => Path::new("/dev/stdout").metadata(),
            None => self.path.metadata(),
        };
        file.ok().filter(Metadata::is_file)
    }

    fn earlier(&self) -> Option<Metadata> {
        self.target.as_ref()?.path().metadata().ok()
    }

    /// Writes the file, which appears once it is whole. Says where an earlier one is kept.
    pub fn write(&self, fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
        // With a handler, a write beyond `ulimit -f` fails like any other.
        static HANDLER: Once = Once::new();
        HANDLER.call_once(|| drop(signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())));
        if is_standard_output(self.path) {
            return fill_buffered(io::stdout(), fill).context("cannot write the output");
        }
        let written = match &self.target {
            Some(target) => self.replace(target, fill),
            None => File::options()
                .write(true)
                .open(self.path)
                .map_err(Into::into)
                .and_then(|out| fill_buffered(out, fill)),
        };
        let name = self.path.display();
        written.map_err(|error| match error.downcast_ref::<io::Error>() {
            Some(cause)
                if !matches!(
                    cause.kind(),
                    io::ErrorKind::BrokenPipe | io::ErrorKind::InvalidInput | io::ErrorKind::Other
                ) =>
            {
                // The message may name a temporary file, which means nothing to the user.
                let cause = cause.to_string();
                anyhow!(
                    "cannot write {name}: {}; name another file",
                    cause.split(" at path ").next().unwrap_or_default()
                )
            }
            _ => error.context(format!("cannot write {name}")),
        })
    }

    fn replace(
        &self,
        target: &Target,
        fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
    ) -> Result<()> {
        let unnamed = self.empty_file(target)?;
        fill_buffered(unnamed.file(), fill)?;
        let mode = unnamed.file().metadata()?.permissions();
        // A repeated command must not push the last different output out of FILE.old.
        if has_contents(target.path(), unnamed.file()).unwrap_or(false)
            && self.earlier().is_some_and(|earlier| earlier.permissions() == mode)
        {
            // To `make`, an output that came out the same is still new.
            let _ = File::open(target.path()).and_then(|file| file.set_modified(SystemTime::now()));
            return Ok(());
        }
        unnamed.file().sync_all()?;
        if let ((), Some(old)) = target.install(|_| self.keeps_every_version, |path| unnamed.name(path))? {
            fieldprof_views::output::note(format_args!(
                "the earlier {} is kept as {}",
                self.path.display(),
                old.display()
            ));
        }
        Ok(())
    }

    /// A file with the readers of the earlier output, or else those that the umask allows.
    fn empty_file(&self, target: &Target) -> io::Result<Unnamed> {
        let most = if self.is_private { 0o700 } else { 0o777 };
        let Some(earlier) = self.earlier() else { return Unnamed::new_in(target.folder(), most & 0o666) };
        let unnamed = Unnamed::new_in(target.folder(), 0o600)?;
        let has_group = fchown(unnamed.file(), None, Some(earlier.gid())).is_ok();
        let mode = earlier.mode() & most & if has_group { 0o777 } else { 0o707 };
        // Some file systems have no modes, and refuse.
        let _ = unnamed.file().set_permissions(Permissions::from_mode(mode));
        Ok(unnamed)
    }
}

fn has_contents(path: &Path, mut new: &File) -> io::Result<bool> {
    new.rewind()?;
    let (mut earlier, mut new) = (BufReader::new(File::open(path)?), BufReader::new(new));
    loop {
        let (ours, theirs) = (new.fill_buf()?, earlier.fill_buf()?);
        let length = ours.len().min(theirs.len());
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(ours == theirs);
        }
        new.consume(length);
        earlier.consume(length);
    }
}

fn fill_buffered(
    out: impl Write + Send,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    fill(&mut out)?;
    Ok(out.flush()?)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn output(path: &Path) -> Output<'_> {
        Output::claim(path, Kind { name: "anything", recognises: &|_| true }, &[]).unwrap()
    }

    #[test]
    fn a_replaced_file_keeps_its_mode() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_permissions(PermissionsExt::from_mode(0o666)).unwrap();
        output(file.path()).write(|out| Ok(out.write_all(b"new")?)).unwrap();
        assert_eq!(file.path().metadata().unwrap().permissions().mode() & 0o777, 0o666);
    }

    #[test]
    fn a_partial_file_has_no_name_and_a_failure_keeps_the_old_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        output(&path).write(|out| Ok(out.write_all(b"good")?)).unwrap();
        let failure = output(&path).write(|out| {
            out.write_all(&[0; 1 << 17])?;
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
            anyhow::bail!("the disk is full")
        });
        assert!(failure.is_err());
        assert_eq!(fs::read(&path).unwrap(), b"good");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
