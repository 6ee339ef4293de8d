//! What a recording says of itself and of the machine that made it.

use std::fmt;
use std::path::PathBuf;

use crate::bytes::ByteOrder;
use crate::cache::Cache;
use crate::contents::Contents;
use crate::event::Event;
use crate::sample::CpuMode;

/// The GNU build id of a binary: at most 20 bytes. It prints in hexadecimal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BuildId {
    pub(crate) padded: [u8; 20],
    length: u8,
}

impl BuildId {
    /// The first 20 of `bytes`, which is all that a recording can hold; `None` if all are zero.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let mut padded = [0; 20];
        let length = bytes.len().min(padded.len());
        padded[..length].copy_from_slice(&bytes[..length]);
        (padded != [0; 20]).then_some(Self { padded, length: length as u8 })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.padded[..self.length.into()]
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.as_bytes().iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The build id that a file had when it was recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildIdEntry {
    /// The path of its mappings, or a name such as `[kernel.kallsyms]` or `[vdso]`.
    pub path: PathBuf,
    pub id: BuildId,
    /// Whether it belongs to user space, the kernel or a guest.
    pub mode: CpuMode,
}

impl BuildIdEntry {
    pub fn new(path: impl Into<PathBuf>, id: BuildId, mode: CpuMode) -> Self {
        Self { path: path.into(), id, mode }
    }
}

/// Consecutive events that were counted together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    /// The position of the first in [`Header::events`].
    pub leader: usize,
    /// How many there are, the leader included.
    pub size: usize,
}

impl Group {
    pub fn new(leader: usize, size: usize) -> Self {
        Self { leader, size }
    }
}

/// Everything in a recording but its records. All text is untrusted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// The events, in the order that samples refer to.
    pub events: Vec<Event>,
    /// The groups of more than one event.
    pub groups: Vec<Group>,
    /// The ids of sampled binaries. A mapping's own [`build_id`](crate::Mmap::build_id) outranks these.
    pub build_ids: Vec<BuildIdEntry>,
    /// What the sampled binaries held, if `fieldprof record` made the recording.
    pub contents: Vec<Contents>,
    /// The byte order of the recording.
    pub byte_order: ByteOrder,
    pub hostname: Option<String>,
    /// The kernel's release, as in `uname -r`.
    pub os_release: Option<String>,
    /// The architecture, as in `uname -m`.
    pub arch: Option<String>,
    /// The version of the recorder.
    pub recorder_version: Option<String>,
    pub cpu_description: Option<String>,
    /// The processor's vendor, family, model and stepping.
    pub cpu_id: Option<String>,
    pub cpus_online: Option<u32>,
    /// How many CPUs there could have been.
    pub cpus_available: Option<u32>,
    pub caches: Vec<Cache>,
    pub command_line: Vec<String>,
    /// Each PMU's number and name.
    pub pmus: Vec<(u32, String)>,
}

impl Header {
    pub fn new(events: Vec<Event>) -> Self {
        Self { events, ..Self::default() }
    }

    pub fn group_of(&self, index: usize) -> Option<Group> {
        self.groups
            .iter()
            .copied()
            .find(|group| index.checked_sub(group.leader).is_some_and(|n| n < group.size))
    }
}
