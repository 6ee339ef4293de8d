//! The events that have the same name and number on every machine.

use fieldprof_perfdata::Attr;
use fieldprof_perfdata::abi::{hardware, pmu, software};

const SYNONYMS: [(&str, &str); 7] = [
    ("cpu-cycles", "cycles"),
    ("branch-instructions", "branches"),
    ("idle-cycles-frontend", "stalled-cycles-frontend"),
    ("idle-cycles-backend", "stalled-cycles-backend"),
    ("faults", "page-faults"),
    ("cs", "context-switches"),
    ("migrations", "cpu-migrations"),
];
/// Each in the order of its numbers.
const CACHES: [&str; 7] = ["l1-dcache", "l1-icache", "llc", "dtlb", "itlb", "branch", "node"];
const CACHE_OPERATIONS: [[&str; 2]; 3] = [["load", "loads"], ["store", "stores"], ["prefetch", "prefetches"]];

/// A hardware, cache, software or raw (`r1a8`) event.
pub fn lookup(name: &str) -> Option<Attr> {
    let name = name.to_ascii_lowercase();
    let name = SYNONYMS.iter().find(|pair| pair.0 == name).map_or(name.as_str(), |pair| pair.1);
    let listed = |pmu, names: &[&str]| Some(Attr::new(pmu, names.iter().position(|&n| n == name)? as u64));
    listed(pmu::HARDWARE, hardware::NAMES)
        .or_else(|| listed(pmu::SOFTWARE, software::NAMES))
        .or_else(|| Some(Attr::new(pmu::HW_CACHE, cache_event(name)?)))
        .or_else(|| Some(Attr::new(pmu::RAW, raw_event(name)?)))
}

pub fn raw_event(name: &str) -> Option<u64> {
    let digits = name.strip_prefix('r')?;
    u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(digits), 16).ok()
}

/// `CACHE-OPERATION`, then perhaps `-misses`.
fn cache_event(name: &str) -> Option<u64> {
    let (name, is_miss) = name.strip_suffix("-misses").map_or((name, false), |name| (name, true));
    let (cache, operation) = name.rsplit_once('-')?;
    let cache = CACHES.iter().position(|&known| known == cache)?;
    let operation = CACHE_OPERATIONS.iter().position(|known| known.contains(&operation))?;
    Some(cache as u64 | (operation as u64) << 8 | u64::from(is_miss) << 16)
}

fn is_software(attr: &Attr, names: &[&str]) -> bool {
    attr.pmu == pmu::SOFTWARE
        && software::NAMES.get(attr.config as usize).is_some_and(|name| names.contains(name))
}

/// Whether the event happens in the kernel alone, and so would count nothing in user space.
pub fn is_kernel_only(attr: &Attr) -> bool {
    is_software(attr, &["context-switches", "cpu-migrations", "cgroup-switches"])
}

/// Whether the kernel accepts a period for the event, but never takes a sample.
pub fn never_fires(attr: &Attr) -> bool {
    is_software(attr, &["dummy", "bpf-output"])
}
