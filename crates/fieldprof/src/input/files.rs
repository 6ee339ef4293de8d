//! Which files the `-i` options mean.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::DEFAULT;

/// The inputs, with each folder's recordings and profiles in place of the folder. Never empty.
pub fn expand(inputs: &[PathBuf]) -> Result<Vec<PathBuf>> {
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
            !is_backup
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
    Ok(files)
}

pub fn name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}

pub fn is_recording(path: &Path) -> bool {
    let mut magic = [0; 8];
    let read = fieldprof_image::open_regular(path).and_then(|mut file| file.read_exact(&mut magic));
    read.is_ok() && matches!(&magic, b"PERFILE2" | b"2ELIFREP" | b"PERFFILE")
}
