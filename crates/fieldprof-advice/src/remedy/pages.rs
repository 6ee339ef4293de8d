//! Huge pages, for data that is read at random over far more pages than the TLB holds.

use fieldprof_profile::{Pattern, Profile, Storage};
use fieldprof_program::Program;

use super::{Remedy, RemedyKind, Wait, percent, words};
use crate::binaries::Binaries;

/// With 4 KiB pages, the TLBs of current processors cover about this many bytes.
const REACH: u64 = 8 << 20;
const LEAST_MEMORY: u64 = 4 * REACH;
/// The share of a wait that goes on finding the page, where the TLB never has it.
const PAGE_WALK: f64 = 0.16;
/// The nanoseconds of kernel time that huge pages save for each byte that is touched.
const FAULTING: f64 = 0.1;

/// A variable of the environment, and its value.
type Setting = (&'static str, &'static str);

/// Each allocator's library or symbol, and the setting that makes it ask for huge pages.
const ALLOCATORS: [(&str, &str, Option<Setting>); 9] = [
    ("Go's run-time", "runtime.mallocgc", None),
    ("jemalloc", "_rjem_mallocx", Some(("_RJEM_MALLOC_CONF", "thp:always"))),
    ("jemalloc", "je_mallocx", Some(("JE_MALLOC_CONF", "thp:always"))),
    ("jemalloc", "mallocx", Some(("MALLOC_CONF", "thp:always"))),
    ("jemalloc", "libjemalloc", Some(("MALLOC_CONF", "thp:always"))),
    ("mimalloc", "mi_malloc_aligned", Some(("MIMALLOC_ALLOW_LARGE_OS_PAGES", "1"))),
    ("mimalloc", "libmimalloc", Some(("MIMALLOC_ALLOW_LARGE_OS_PAGES", "1"))),
    ("tcmalloc", "libtcmalloc", None),
    ("glibc 2.35 or later", "__libc_start_main", Some(("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"))),
];

/// `unsampled` is the share of the CPU time that was spent in the kernel.
pub(super) fn remedy(
    waits: &[&Wait],
    profile: &Profile,
    binaries: &Binaries,
    unsampled: f64,
) -> Option<Remedy> {
    let paging = profile.paging.filter(|it| it.has_huge_pages).is_none().then_some(profile.paging)?;
    let peak = paging.map_or(0, |it| it.peak_bytes);
    // Few samples understate a footprint, so the process's own size counts too.
    let is_far = |wait: &&Wait| wait.row.locality.footprint.is_none_or(|bytes| bytes >= REACH / 8);
    let is_user =
        |wait: &&Wait| wait.program.image().section(".init.text").is_none() && wait.row.address >> 63 == 0;
    let far: Vec<_> = waits
        .iter()
        .copied()
        .filter(|it| it.row.locality.pattern != Some(Pattern::Sequential))
        .filter(is_far)
        .filter(is_user)
        .collect();
    let is_telling = |wait: &&&Wait| wait.percent * 20.0 >= percent(&far);
    let widest =
        far.iter().filter(is_telling).filter_map(|wait| wait.row.locality.footprint).max().unwrap_or(0);
    let memory = Some(if peak > 0 { peak } else { widest })
        .filter(|&bytes| bytes >= LEAST_MEMORY && percent(&far) >= 10.0)?;

    let walks = PAGE_WALK * percent(&far) * (1.0 - unsampled) * (1.0 - REACH as f64 / memory as f64);
    let faults = 100.0 * (FAULTING * peak as f64 / profile.cpu_time.max(1) as f64).min(0.8 * unsampled);
    let about = Remedy::new(RemedyKind::HugePages, walks + faults, String::new()).about(&far);
    let in_globals = far.iter().filter(|it| it.row.hit().is_some_and(|hit| hit.storage == Storage::Global));
    let is_static = 2.0 * percent(&Vec::from_iter(in_globals.copied())) > percent(&far);
    let program = binaries.program(about.build?)?;
    let is_loaded = |mark: &str| profile.builds.iter().any(|build| build.name().starts_with(mark));
    let allocator = ALLOCATORS
        .iter()
        .find(|(_, mark, _)| is_loaded(mark) || has_mark(program, mark))
        .filter(|_| !is_static);
    let is_allowed = paging.is_none_or(|it| it.may_have_huge_pages);
    let setting = allocator.and_then(|it| it.2);
    Some(Remedy {
        action: words::pages_action(allocator.map(|it| it.0).zip(setting), is_allowed),
        evidence: words::pages_evidence(percent(&far), memory, faults),
        sketch: setting.is_none().then(|| words::pages_sketch(far[0].language())),
        environment: setting
            .filter(|_| is_allowed)
            .map(|(name, value)| [(name.to_owned(), value.to_owned())].into()),
        ..about
    })
}

/// Whether a binary has or imports a function, or needs a library.
fn has_mark(program: &Program, mark: &str) -> bool {
    let image = program.image();
    let names = image.section(".dynstr").map(|it| it.1).unwrap_or_default();
    names.split(|&byte| byte == 0 || byte == b'.' || byte == b'-').any(|name| name == mark.as_bytes())
        || image.functions().any(|it| it.name == mark)
}
