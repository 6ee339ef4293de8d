//! Whether the command could have huge pages, and how much memory it took.

use fieldprof_perfdata::{HugePages, Paging};

use crate::sys;

/// What the children of this process had used before the command began.
pub struct Before((u64, u64));

impl Before {
    pub fn now() -> Self {
        Self(sys::memory_of_children())
    }

    pub fn paging(&self) -> Paging {
        let modes =
            std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled").unwrap_or_default();
        let huge_pages = match modes.split(['[', ']']).nth(1) {
            Some("always") => HugePages::Always,
            Some("madvise") => HugePages::OnRequest,
            _ => HugePages::Never,
        };
        let (peak, faults) = sys::memory_of_children();
        // The peak is that of any child so far, so it is the command's only if it has grown.
        let (peak_bytes, faults) = if peak > self.0.0 { (peak, faults - self.0.1) } else { (0, 0) };
        Paging { huge_pages, peak_bytes, faults }
    }
}
