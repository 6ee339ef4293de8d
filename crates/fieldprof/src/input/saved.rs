//! Reads saved profiles, and applies to their rows the filters that a recording applies to samples.

use std::io::{self, BufRead, Read};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use fieldprof_profile::{Context, Filter, Profile, Row, Split};

use super::{Filters, Loaded};

pub fn is_profile(path: &Path) -> bool {
    const GZIP: u8 = 0x1f;
    if path != Path::new("-") {
        return fieldprof_export::is_profile(path);
    }
    matches!(io::stdin().lock().fill_buf(), Ok([GZIP | b'{', ..]))
}

pub fn read(path: &Path, filters: &Filters, split: Split) -> Result<Loaded> {
    let no_times =
        || anyhow!("a saved profile keeps no times; give --time to `export`, or use the recording");
    ensure!(filters.time.is_none(), no_times());
    let filter = filters.filter(|| Err(no_times()))?;
    let mut profile = if path == Path::new("-") {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes)?;
        fieldprof_export::from_bytes(&bytes)?
    } else {
        fieldprof_export::read(path)?
    };
    filters.check_events(profile.events.iter().map(|event| &*event.name))?;
    check(&mut profile, &filter, split)?;
    if filter != Filter::default() {
        profile.retain(|profile, row| accepts(&filter, profile, row));
        profile.origins.iter_mut().for_each(|origin| origin.narrow(&filter));
    }
    Ok(Loaded::new(profile, Vec::new()))
}

/// A filter by what the profile has not kept is an error; a key by it gets a warning.
fn check(profile: &mut Profile, filter: &Filter, split: Split) -> Result<()> {
    let lacks =
        |part: fn(&Context) -> bool| !profile.rows.iter().any(|row| row.context.as_deref().is_some_and(part));
    let parts = [
        ("thread names", lacks(|context| context.comm.is_some()), !filter.comms.is_empty(), split.comm),
        ("processes", lacks(|context| context.pid.is_some()), !filter.pids.is_empty(), split.pid),
        ("threads", lacks(|context| context.tid.is_some()), !filter.tids.is_empty(), split.tid),
        ("processors", lacks(|context| context.cpu.is_some()), !filter.cpus.is_empty(), split.cpu),
    ];
    // A command that asks for everything, as `export` does, takes what there is.
    let wants_all = parts.iter().all(|&(.., is_key)| is_key);
    for (part, _, is_filter, is_key) in parts.into_iter().filter(|&(_, is_lacking, ..)| is_lacking) {
        let message =
            format!("the saved profile keeps no {part}; use the recording, or export without --compact");
        ensure!(!is_filter, message);
        profile.warnings.extend((is_key && !wants_all).then_some(message));
    }
    let is_mixed = |row: &Row| (1..row.counts.samples).contains(&row.counts.exact);
    ensure!(
        !filter.exact_only || !profile.rows.iter().any(is_mixed),
        "the saved profile sums exact samples with others; give --exact-only to `export`"
    );
    Ok(())
}

fn accepts(filter: &Filter, profile: &Profile, row: &Row) -> bool {
    let nothing = Context::default();
    let context = row.context.as_deref().unwrap_or(&nothing);
    (!filter.exact_only || row.counts.exact > 0)
        && filter.accepts_event(&profile.events[row.event].name)
        && filter.accepts_code(profile.build_of(row), row.function.as_deref())
        && filter.accepts_thread(context.comm.as_deref(), context.pid, context.tid, context.cpu)
}
