//! The copies of the project in which commands run.
//!
//! Whichever copy is in use lies at one path, the stage, so that both builds see the same names.

use std::fs::{self, File, FileTimes};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::mounts;

const PREFIX: &str = "fieldprof-try-";
const MOST_GIBIBYTES: u64 = 16;
const MOST_FILES: usize = 1_000_000;
/// Without a mount namespace, the project's path is replaced in text files up to this size.
const LARGEST_TEXT: u64 = 32 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Original,
    Changed,
}

pub(crate) struct Copies {
    scratch: tempfile::TempDir,
    /// Held for as long as the scratch folder is in use.
    _lock: File,
    project: PathBuf,
    stage: PathBuf,
    on_stage: Side,
    has_namespace: bool,
}

impl Copies {
    pub fn new(project: &Path) -> Result<Self> {
        let temporary = std::env::temp_dir();
        let advice = || format!("cannot work in {}; name another folder in TMPDIR", temporary.display());
        let parent = temporary.canonicalize().with_context(advice)?;
        ensure!(
            !parent.starts_with(project),
            "the current folder is copied, but holds the temporary folder {}; run this in the project's own folder, or name another in TMPDIR",
            parent.display()
        );
        check_size(project)?;
        remove_abandoned(&parent);
        let private = fs::Permissions::from_mode(0o700);
        let scratch = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(private)
            .tempdir_in(&parent)
            .with_context(advice)?;
        let lock = File::create(scratch.path().join("locking"))?;
        lock.lock()?;
        fs::rename(scratch.path().join("locking"), scratch.path().join("lock"))?;

        let stage = mirror_surroundings(project, &scratch.path().join("root"))?;
        fs::create_dir(&stage)?;
        let mut probe = Command::new("/bin/sh");
        mounts::show_at(probe.args(["-c", ":"]), &stage, project)?;
        let has_namespace = probe.status().is_ok();
        let copies = Self {
            scratch,
            _lock: lock,
            project: project.to_owned(),
            stage,
            on_stage: Side::Original,
            has_namespace,
        };
        copies
            .copy(project, &copies.stage)
            .with_context(|| format!("cannot copy the project to {}", parent.display()))?;
        Ok(copies)
    }

    /// A path for a file of our own.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn stage(&self) -> &Path {
        &self.stage
    }

    /// Puts a fresh copy of the original on the stage, to be changed.
    pub fn fork(&mut self) -> Result<()> {
        self.show(Side::Original)?;
        let spare = self.scratch("spare");
        if spare.exists() {
            fs::remove_dir_all(&spare)?;
        }
        fs::create_dir(&spare)?;
        self.copy(&self.stage, &spare).context("cannot copy the project")?;
        self.show(Side::Changed)
    }

    pub fn show(&mut self, side: Side) -> Result<()> {
        if std::mem::replace(&mut self.on_stage, side) != side {
            let (spare, between) = (self.scratch("spare"), self.scratch("between"));
            for (from, to) in [(&self.stage, &between), (&spare, &self.stage), (&between, &spare)] {
                fs::rename(from, to)?;
            }
        }
        Ok(())
    }

    /// A command that runs in the copy on the stage.
    pub fn command(&self, words: &[std::ffi::OsString]) -> Result<Command> {
        use std::os::unix::ffi::OsStringExt;
        let mut words =
            words.iter().map(|word| std::ffi::OsString::from_vec(self.redirected(word.as_encoded_bytes())));
        let mut command = Command::new(words.next().context("there is no command")?);
        command.args(words);
        if self.has_namespace {
            mounts::show_at(&mut command, &self.stage, &self.project)?;
        } else {
            command.current_dir(&self.stage).env("PWD", &self.stage);
        }
        Ok(command)
    }

    /// Some text, in which the project's path leads to the stage.
    fn redirected(&self, text: &[u8]) -> Vec<u8> {
        let [from, to] = [&self.project, &self.stage].map(|path| path.as_os_str().as_encoded_bytes());
        let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
        let (mut changed, mut done) = (Vec::new(), 0);
        for at in memchr::memmem::find_iter(text, from).filter(|_| !self.has_namespace) {
            let end = at + from.len();
            if !text.get(end).is_some_and(is_in_name) && !text[..end].ends_with(to) {
                changed.extend([&text[done..at], to].concat());
                done = end;
            }
        }
        [&changed, &text[done..]].concat()
    }

    /// Keeps the times, so that a build redoes only what it would in the project.
    fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        use std::os::unix::ffi::OsStringExt;
        for entry in WalkDir::new(from).min_depth(1) {
            let entry = entry?;
            let (source, target, facts) =
                (entry.path(), to.join(entry.path().strip_prefix(from)?), entry.path().symlink_metadata()?);
            let copy = || -> std::io::Result<()> {
                if facts.is_dir() {
                    fs::create_dir(&target)?;
                } else if facts.is_symlink() {
                    let leads_to = self.redirected(fs::read_link(source)?.as_os_str().as_encoded_bytes());
                    symlink(std::ffi::OsString::from_vec(leads_to), &target)?;
                } else if facts.is_file() {
                    let may_name_project =
                        !self.has_namespace && from == self.project && facts.len() <= LARGEST_TEXT;
                    match may_name_project
                        .then(|| fs::read(source))
                        .transpose()?
                        .filter(|bytes| !bytes.contains(&0))
                    {
                        Some(text) => fs::write(&target, self.redirected(&text))?,
                        None => drop(fs::copy(source, &target)?),
                    }
                    File::open(&target)?.set_times(FileTimes::new().set_modified(facts.modified()?))?;
                    fs::set_permissions(&target, facts.permissions())?;
                }
                Ok(())
            };
            copy().with_context(|| source.display().to_string())?;
        }
        Ok(())
    }

    /// The files on the stage, with the time at which each was written.
    pub fn files(&self) -> impl Iterator<Item = (PathBuf, SystemTime)> {
        let files =
            WalkDir::new(&self.stage).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        files.filter_map(|entry| Some((entry.path().to_owned(), entry.metadata().ok()?.modified().ok()?)))
    }
}

fn check_size(project: &Path) -> Result<()> {
    let mut bytes = 0;
    for (count, entry) in WalkDir::new(project).into_iter().flatten().enumerate() {
        bytes += entry.metadata().map_or(0, |facts| facts.len());
        ensure!(
            bytes <= MOST_GIBIBYTES << 30 && count <= MOST_FILES,
            "the current folder is copied, but has over {MOST_GIBIBYTES} GiB or a million files; run this in the project's \
             own folder, and keep large inputs outside it"
        );
    }
    Ok(())
}

/// Removes what a killed run has left.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.file_type().is_ok_and(|it| it.is_dir());
        let is_free = || File::open(entry.path().join("lock")).is_ok_and(|lock| lock.try_lock().is_ok());
        if is_ours && entry.path().join("root").is_dir() && is_free() {
            // It may be another user's.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// Makes `root` stand for `/`, with links to all but the project, so that `../data` leads where it did.
/// Returns the project's place in it.
fn mirror_surroundings(project: &Path, root: &Path) -> Result<PathBuf> {
    let (mut real, mut mirror) = (PathBuf::from("/"), root.to_owned());
    for name in project.iter().skip(1) {
        fs::create_dir(&mirror)?;
        for entry in
            fs::read_dir(&real).into_iter().flatten().flatten().filter(|entry| entry.file_name() != name)
        {
            symlink(entry.path(), mirror.join(entry.file_name()))?;
        }
        (real, mirror) = (real.join(name), mirror.join(name));
    }
    Ok(mirror)
}
