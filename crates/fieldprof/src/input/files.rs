//! Which files the `-i` options mean.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fieldprof_profile::{Profile, Split};

use super::{DEFAULT, Filters, saved};
use crate::file::is_same;

/// The inputs, with each folder's recordings and profiles in place of the folder. Never empty.
pub fn expand(inputs: &[PathBuf]) -> Result<Vec<PathBuf>> {
    expand_without(inputs, None)
}

/// Like [`expand`], but a folder does not supply `output`, which would count its samples again.
pub fn expand_without(inputs: &[PathBuf], output: Option<&Path>) -> Result<Vec<PathBuf>> {
    let output = output.and_then(|output| output.metadata().ok());
    if inputs.is_empty() {
        ensure!(
            Path::new(DEFAULT).exists(),
            "there is no {DEFAULT} here; make one with `fieldprof record -- COMMAND`, or name a recording with -i"
        );
        return expand(&[DEFAULT.into()]);
    }
    let mut files = Vec::new();
    for input in inputs {
        ensure!(
            input == Path::new("-") || input.try_exists().unwrap_or(true),
            "{} does not exist; name a recording made by `fieldprof record` or `perf record`",
            input.display()
        );
        // `perf record --threads` writes one recording as a folder.
        if !input.is_dir() || is_recording(&input.join("data")) {
            files.push(input.clone());
            continue;
        }
        let entries = input.read_dir().with_context(|| format!("cannot list {}", input.display()))?;
        let is_input = |path: &PathBuf| {
            let is_backup = path.extension().is_some_and(|extension| extension == "old");
            // An output has a hidden name until it is whole.
            let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            let is_output = |output| path.metadata().is_ok_and(|file| is_same(&file, output));
            !(is_backup || is_hidden || output.as_ref().is_some_and(is_output))
                && (is_recording(path)
                    || is_recording(&path.join("data"))
                    || fieldprof_export::is_profile(path))
        };
        let mut found: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_input).collect();
        ensure!(
            !found.is_empty(),
            "{} holds no recording and no saved profile; name one with -i",
            input.display()
        );
        found.sort();
        files.extend(found);
    }
    let mut seen = hashbrown::HashSet::new();
    files.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    Ok(files)
}

/// Whether [`expand`] finds `output` among `inputs`, and `expanded` lacks it.
pub fn is_left_out(output: &Path, inputs: &[PathBuf], expanded: &[PathBuf]) -> bool {
    let Ok(output) = output.metadata() else { return false };
    let has_output = |files: &[PathBuf]| {
        files.iter().any(|path| path.metadata().is_ok_and(|file| is_same(&file, &output)))
    };
    !has_output(expanded) && expand(inputs).is_ok_and(|all| has_output(&all))
}

/// The whole of a saved profile; `None` if `path` is something else.
pub fn saved_profile(path: &Path) -> Result<Option<Profile>> {
    let read = || Ok(saved::read(path, &Filters::default(), Split::default())?.profile);
    saved::is_profile(path).then(read).transpose()
}

pub fn name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}

pub fn is_recording(path: &Path) -> bool {
    let mut magic = [0; 8];
    let read = fieldprof_image::open_regular(path).and_then(|mut file| file.read_exact(&mut magic));
    read.is_ok() && matches!(&magic, b"PERFILE2" | b"2ELIFREP" | b"PERFFILE")
}
