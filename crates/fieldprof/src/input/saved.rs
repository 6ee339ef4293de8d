//! Reads saved profiles.

use std::io::{self, BufRead, Read};
use std::path::Path;

use anyhow::Result;
use fieldprof_profile::{NotKept, Split};

use super::{Filters, Loaded};

pub fn is_profile(path: &Path) -> bool {
    const GZIP: u8 = 0x1f;
    if path != Path::new("-") {
        return fieldprof_export::is_profile(path);
    }
    matches!(io::stdin().lock().fill_buf(), Ok([GZIP | b'{', ..]))
}

pub fn read(path: &Path, filters: &Filters, split: Split) -> Result<Loaded> {
    let filter = filters.filter(|| Err(NotKept::Times.into()))?;
    let mut profile = if path == Path::new("-") {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes)?;
        fieldprof_export::from_bytes(&bytes)?
    } else {
        fieldprof_export::read(path)?
    };
    filters.check_events(profile.events.iter().map(|event| &*event.name))?;
    profile.narrow(&filter, split)?;
    Ok(Loaded::new(profile, Vec::new()))
}
