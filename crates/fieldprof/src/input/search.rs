//! The options that say where binaries and debug info are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use fieldprof_image::{BuildId, Download, Fingerprint, Locator, LocatorOptions, MappedFile};
use fieldprof_profile::Build;
use fieldprof_program::Program;
use fieldprof_views::output::progress;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Finding binaries")]
pub struct Search {
    /// The kernel image, with debug info or BTF
    #[arg(short = 'k', long, value_name = "FILE")]
    pub vmlinux: Option<PathBuf>,
    /// A copy of the recorded machine's /proc/kallsyms
    #[arg(long, value_name = "FILE")]
    pub kallsyms: Option<PathBuf>,
    /// A folder that mirrors the recorded machine's root
    #[arg(long, value_name = "DIR")]
    pub symfs: Option<PathBuf>,
    /// Another folder of binaries and debug files; may be repeated
    #[arg(long = "debug-dir", value_name = "DIR")]
    pub debug_dirs: Vec<PathBuf>,
}

impl Search {
    /// Fails if a named file or folder is not there: a search would pass over it in silence.
    pub fn options(&self) -> Result<LocatorOptions> {
        let files = [("--vmlinux", &self.vmlinux), ("--kallsyms", &self.kallsyms)];
        for (option, file) in files.iter().filter_map(|(option, file)| Some((option, file.as_ref()?))) {
            ensure!(file.exists(), "{} does not exist; check the path given to {option}", file.display());
        }
        if let Some(list) = &self.kallsyms {
            fieldprof_image::check_kallsyms(list).context("--kallsyms cannot be used")?;
        }
        let folders = self.symfs.iter().map(|folder| ("--symfs", folder));
        for (option, folder) in folders.chain(self.debug_dirs.iter().map(|folder| ("--debug-dir", folder))) {
            ensure!(
                folder.is_dir(),
                "{} is not a folder; check the path given to {option}",
                folder.display()
            );
        }
        let mut options = LocatorOptions::from_env();
        options.vmlinux.clone_from(&self.vmlinux);
        options.kallsyms.clone_from(&self.kallsyms);
        options.symfs.clone_from(&self.symfs);
        options.debug_dirs.clone_from(&self.debug_dirs);
        options.progress = Some(Arc::new(show_download));
        Ok(options)
    }

    /// Opens a binary that the user named, with its debug info.
    pub fn open(&self, path: &Path) -> Result<Program> {
        let hint = "name a program, library, kernel or module";
        ensure!(path.try_exists().unwrap_or(true), "{} does not exist; {hint}", path.display());
        Ok(Program::new(Locator::new(self.options()?).open(path)?))
    }

    /// Looks for the binary of a saved profile's build.
    pub fn find(&self, build: &Build) -> Result<Program> {
        let digits = build.build_id.as_deref().unwrap_or_default().as_bytes();
        let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
        let build_id =
            digits.chunks(2).map(byte).collect::<Option<Vec<u8>>>().and_then(|id| BuildId::new(&id));
        let fingerprint = build.fingerprint.as_deref().and_then(Fingerprint::parse);
        ensure!(
            build_id.is_some() || fingerprint.is_some(),
            "the profile has no valid build id for {}; use the recording",
            build.path
        );
        let path = self.vmlinux.clone().filter(|_| build.path.starts_with("[kernel"));
        let mut mapped = MappedFile::new(path.unwrap_or_else(|| build.path.clone().into()), build_id, None);
        mapped.fingerprint = fingerprint;
        Ok(Program::new(Locator::new(self.options()?).find(&mapped)?))
    }
}

fn show_download(download: Download) {
    let of_total = download.total.map(|total| format!(" of {}", total >> 20)).unwrap_or_default();
    progress::say(match download.finished {
        true => "Reading debug info".to_owned(),
        false => {
            format!("Downloading {}: {}{of_total} MiB", download.name.display(), download.received >> 20)
        }
    });
}
