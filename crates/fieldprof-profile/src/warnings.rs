//! What a reader must know about the binaries and events behind a profile.

use std::path::PathBuf;
use std::sync::Arc;

use fieldprof_flow::Reason;
use fieldprof_image::Backing;
use fieldprof_perfdata::Warning;
use fieldprof_perfdata::heap::Gap;
use fieldprof_types::Language;

use crate::binaries::Binary;
use crate::{Profile, Row, Unknown};

/// A lack of debug info, or a blind spot, is worth a warning from this percentage of an event.
const NOTABLE: f64 = 1.0;

/// Those about the hottest binaries come first.
pub(crate) fn about_binaries(profile: &Profile, binaries: &[Arc<Binary>]) -> Vec<String> {
    const LACKS: [Reason; 3] = [Reason::NoDebugInfo, Reason::LineTablesOnly, Reason::BadDebugInfo];
    let lack_of = |unknown: &Unknown| LACKS.iter().position(|reason| reason.key() == unknown.key);
    let mut shares = vec![(0.0, [0.0; LACKS.len()], false); binaries.len()];
    for row in &profile.rows {
        let Some((all, lacks, has_types)) = row.build.map(|build| &mut shares[build]) else { continue };
        let percent = profile.events[row.event].percent(&row.counts);
        *all += percent;
        *has_types |= row.hit().is_some();
        if let Some(lack) = profile.reason_of(row).and_then(lack_of) {
            lacks[lack] += percent;
        }
    }
    let mut ranked: Vec<_> = binaries.iter().zip(shares).collect();
    ranked.sort_by(|(_, (a, ..)), (_, (b, ..))| b.total_cmp(a));

    let mut warnings = Vec::new();
    for (binary, (share, lacks, has_types)) in ranked {
        match binary.program() {
            // A few samples in the kernel or the vdso are in any recording, wanted or not.
            _ if matches!(binary.mapped.backing, Backing::Kernel | Backing::Module | Backing::Vdso)
                && share < NOTABLE => {}
            _ if let Some(covered) = binary.mapped.covers.as_ref().filter(|_| share >= NOTABLE) => warnings.push(format!(
                "other memory was mapped where {} had its code, and is not known to hold a copy of that code; \
                 `fieldprof record` compares the two, if the process lives for a moment after it is sampled",
                covered.display()
            )),
            Err(failure) => warnings.extend(failure.message.clone()),
            Ok(program) => {
                let own = program.warnings();
                // The image's own warning says more about what it lacks.
                let is_explained = !own.is_empty() && program.debug().is_none();
                warnings.extend(own);
                let lacking = LACKS.into_iter().zip(lacks).filter(|&(_, share)| share >= NOTABLE);
                let lacking = lacking.filter(|_| !is_explained && binary.mapped.backing != Backing::Vdso);
                warnings.extend(lacking.map(|(reason, _)| about_debug_info(binary, reason, has_types)));
            }
        }
    }
    let mut seen = hashbrown::HashSet::new();
    warnings.retain(|warning| seen.insert(warning.clone()));
    warnings
}

fn about_debug_info(binary: &Binary, reason: Reason, has_types: bool) -> String {
    let language = binary.opened_program().map_or(Language::C, |program| program.language());
    let (label, remedy) = (reason.label(), reason.remedy(language));
    let has_some = binary.opened_program().is_some_and(|program| program.debug().is_some());
    let extent = match reason {
        Reason::NoDebugInfo if has_some => " for part of its code",
        Reason::LineTablesOnly if has_types && language == Language::Rust => {
            " for part of its code (the standard library is always so)"
        }
        Reason::LineTablesOnly if has_types => " for part of its code",
        _ => "",
    };
    format!("{}: {label}{extent}; {remedy}", binary.mapped.path.display())
}

pub(crate) fn about_heap(profile: &Profile, gaps: &[(Gap, PathBuf)]) -> Vec<String> {
    const MOST: usize = 5;
    /// Code, stacks and the recorder's ring take less than this.
    const UNREMARKABLE: f64 = (48 << 20) as f64;
    let mut warnings =
        Vec::from_iter(gaps.iter().take(MOST).map(|(why, program)| format!("{} {why}", program.display())));
    warnings.extend(
        (gaps.len() > MOST).then(|| {
            format!("{} more programs did not have all their allocations followed", gaps.len() - MOST)
        }),
    );
    let sizes =
        profile.heap.as_ref().zip(profile.paging).filter(|_| gaps.is_empty() && profile.filtered == 0);
    if let Some((followed, held)) =
        sizes.map(|(heap, paging)| (heap.total().footprint(), paging.peak_bytes as f64))
        && held > 3.0 * followed + UNREMARKABLE
    {
        let [held, followed] = [held, followed].map(|amount| crate::bytes(amount as u64));
        warnings.push(format!(
            "a process held {held}, but only {followed} came from malloc; the rest is from a private \
            allocator, mapped files or global variables, which are not followed"
        ));
    }
    warnings
}

pub(crate) fn about_cut_heap(of_file: &[Warning]) -> Option<String> {
    let is_cut =
        of_file.iter().any(|it| matches!(it, Warning::Unfinished | Warning::Truncated | Warning::Damaged));
    is_cut.then(|| {
        "the heap is incomplete too: a process that was still running counts only as it was at some earlier time, or not at all".into()
    })
}

/// `repeats` lists, by build and entry, the functions that hold a `rep` string instruction.
pub(crate) fn about_repeats(
    profile: &Profile,
    samples_loads: &[bool],
    repeats: &[(usize, u64)],
) -> Option<String> {
    let key = |row: &Row| {
        let function = (row.build?, row.function_entry);
        (samples_loads[row.event] && repeats.binary_search(&function).is_ok()).then_some(function)
    };
    let functions = profile.group(key);
    let hottest =
        functions.iter().find(|group| profile.events[group.event].percent(&group.counts) >= NOTABLE)?;
    Some(format!(
        "{} is hot and has `rep` string instructions, which precise load sampling can miss; to see their cost, \
         also record with `-e cpu-clock`",
        hottest.rows[0].function.as_deref().unwrap_or("a function")
    ))
}
