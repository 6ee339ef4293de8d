//! How the recorded command got its memory.

use fieldprof_perfdata as perfdata;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Paging {
    /// The most that one process held; 0 if it is not known.
    pub peak_bytes: u64,
    /// Whether the kernel gives huge pages to a program that asks.
    pub may_have_huge_pages: bool,
    /// Whether the command had them already.
    pub has_huge_pages: bool,
}

impl From<perfdata::Paging> for Paging {
    fn from(perfdata::Paging { huge_pages, peak_bytes, faults }: perfdata::Paging) -> Self {
        const SMALL_PAGE: u64 = 4096;
        let may_have_huge_pages = huge_pages != perfdata::HugePages::Never;
        // With small pages, each takes a fault.
        let has_few_faults = may_have_huge_pages && faults < peak_bytes / SMALL_PAGE / 4;
        Self {
            peak_bytes,
            may_have_huge_pages,
            has_huge_pages: has_few_faults || huge_pages == perfdata::HugePages::Always,
        }
    }
}
