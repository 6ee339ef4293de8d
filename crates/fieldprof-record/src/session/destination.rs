//! Where a recording goes, and what becomes of the earlier one.
//!
//! A recording has its name from the start, so that a killed recorder leaves it there. The earlier
//! one waits under a free name until it is known how the run went.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use fieldprof_files::{Kind, Target, is_same};
use rustix::fs::XattrFlags;

use crate::error::{Error, Result};

const RECORDING: Kind = Kind { name: "a recording", recognises: &is_recording };
/// The extended attribute of a recording whose run failed, barely ran or has not ended.
const POOR: &str = "user.fieldprof.poor";
/// With fewer samples than this, the target has barely run.
const FEW_SAMPLES: u64 = 50;

/// An output that may be written, of which nothing has been changed yet.
pub enum Claim {
    Stream(File),
    File(Target<'static>),
}

impl Claim {
    pub fn new(path: &Path) -> Result<Self> {
        let claim = || match path == Path::new("-") {
            true => Ok(Self::Stream(io::stdout().as_fd().try_clone_to_owned()?.into())),
            false => match Target::claim(path, RECORDING, &[])? {
                Some(target) => Ok(Self::File(target)),
                None => File::options().write(true).open(path).map(Self::Stream),
            },
        };
        match claim().map_err(Error::system(format!("cannot write {}", path.display())))? {
            Self::Stream(file) if file.is_terminal() => {
                Err(Error::Usage("a recording is not text; send it to a file or a pipe".into()))
            }
            claim => Ok(claim),
        }
    }

    pub fn open(self) -> io::Result<Destination> {
        let target = match self {
            Self::Stream(file) => return Ok(Destination { file, is_stream: true, pending: None }),
            Self::File(target) => target,
        };
        // Recordings hold registers and stack bytes, so only their owner may read them.
        let create = |path: &Path| File::options().write(true).create_new(true).mode(0o600).open(path);
        let (file, earlier) = target.install(|_| true, create)?;
        let has_marks = rustix::fs::fsetxattr(&file, POOR, b"", XattrFlags::empty()).is_ok();
        Ok(Destination { file, is_stream: false, pending: Some(Pending { target, earlier, has_marks }) })
    }
}

/// An open output. Dropping it before [`Self::settle`] puts the earlier recording back.
pub struct Destination {
    pub file: File,
    /// Whether it cannot seek, and so gets the pipe form.
    pub is_stream: bool,
    pending: Option<Pending>,
}

struct Pending {
    target: Target<'static>,
    /// Where the earlier recording waits.
    earlier: Option<PathBuf>,
    /// Whether the file system has extended attributes.
    has_marks: bool,
}

/// What became of the recording that had the output's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Earlier {
    /// It has this name now.
    KeptAs(PathBuf),
    /// It stays, and the new recording is dropped: that had no samples, or its run failed at once.
    Stays,
}

impl Destination {
    /// Decides which recording keeps the name. `samples` is `None` if they could not be counted.
    pub fn settle(mut self, samples: Option<u64>, has_failed: bool) -> Option<Earlier> {
        let Pending { target, earlier, has_marks } = self.pending.take()?;
        let has_few = samples.is_some_and(|samples| samples < FEW_SAMPLES);
        let is_good = !has_few && !has_failed;
        if is_good {
            let _ = rustix::fs::fremovexattr(&self.file, POOR);
        }
        let earlier = earlier?;
        let is_useless = samples == Some(0) || (has_few && has_failed && !is_poor(&earlier));
        if is_useless && self.has_name(&target) && fs::rename(&earlier, target.path()).is_ok() {
            return Some(Earlier::Stays);
        }
        // Without marks, a run that went badly is the only sign that the last one did too.
        let may_be_poor = if has_marks { is_poor(&earlier) } else { !is_good };
        Some(Earlier::KeptAs(target.keep(earlier, |old| may_be_poor && !is_poor(old))))
    }

    /// Another recorder may have taken the name since.
    fn has_name(&self, target: &Target) -> bool {
        let named = target.path().metadata();
        self.file.metadata().is_ok_and(|ours| named.is_ok_and(|named| is_same(&ours, &named)))
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        let Some(pending) = self.pending.as_ref().filter(|it| self.has_name(&it.target)) else { return };
        let _ = match &pending.earlier {
            Some(earlier) => fs::rename(earlier, pending.target.path()),
            None => fs::remove_file(pending.target.path()),
        };
    }
}

fn is_poor(path: &Path) -> bool {
    rustix::fs::getxattr(path, POOR, &mut [0_u8; 0]).is_ok()
}

fn is_recording(path: &Path) -> bool {
    let mut magic = [0; 8];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut magic));
    read.is_ok() && matches!(&magic, b"PERFILE2" | b"2ELIFREP" | b"PERFFILE")
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// Records each run, given as its name, samples and failure. Lists the files that are left.
    fn after(runs: &[(&str, u64, bool)]) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        for &(name, samples, has_failed) in runs {
            let mut destination = Claim::new(&folder.path().join("out")).unwrap().open().unwrap();
            write!(destination.file, "PERFILE2{name}").unwrap();
            destination.settle(Some(samples), has_failed);
        }
        let describe = |file: fs::DirEntry| {
            format!("{}: {}", file.file_name().display(), &fs::read_to_string(file.path()).unwrap()[8..])
        };
        let mut files: Vec<_> = folder.path().read_dir().unwrap().flatten().map(describe).collect();
        files.sort();
        files
    }

    #[test]
    fn good_runs_keep_one_earlier_recording() {
        assert_eq!(
            after(&[("a", 900, false), ("b", 900, false), ("c", 900, false)]),
            ["out.old: b", "out: c"]
        );
    }

    #[test]
    fn empty_runs_and_false_starts_change_nothing() {
        let runs = [("a", 900, false), ("b", 900, false), ("c", 0, false), ("d", 2, true), ("e", 2, true)];
        assert_eq!(after(&runs), ["out.old: a", "out: b"]);
    }

    #[test]
    fn no_number_of_failed_or_tiny_runs_costs_the_last_good_recording() {
        for (samples, has_failed) in [(900, true), (2, false)] {
            let poor = ["c", "d", "e", "f"].map(|name| (name, samples, has_failed));
            let files = after(&[&[("a", 900, false), ("b", 900, false)], &poor[..]].concat());
            assert!(files.iter().any(|file| file.ends_with(".old: b")), "{files:?}");
            assert_eq!(files.last().unwrap(), "out: f");
        }
    }
}
