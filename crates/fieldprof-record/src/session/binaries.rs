//! Notes which binaries a recording's samples are in, and keeps a copy of each.

use std::os::unix::ffi::OsStrExt;

use fieldprof_image::{AddressSpaces, Backing, BuildCache, FileId, Image, MappedFile, Mapping};
use fieldprof_perfdata::abi::x86;
use fieldprof_perfdata::{BuildId, BuildIdEntry, CpuMode, Record, Sample};
use hashbrown::HashSet;

use super::procfs;

/// Follows a recording as it is made.
pub struct Binaries {
    spaces: AddressSpaces,
    seen: HashSet<FileId>,
    cache: Option<BuildCache>,
    build_ids: Vec<BuildIdEntry>,
    failures: Vec<String>,
}

impl Binaries {
    pub fn new() -> Self {
        let (spaces, cache) = (AddressSpaces::new(), BuildCache::from_env());
        Self { spaces, seen: HashSet::new(), cache, build_ids: Vec::new(), failures: Vec::new() }
    }

    pub fn observe(&mut self, record: Record) {
        match record {
            Record::Sample(sample) => self.sample(sample),
            Record::Mmap(mmap) if mmap.executable && mmap.mode == CpuMode::User => {
                let mut mapping = Mapping::code(mmap.start, mmap.length, mmap.path.as_os_str().as_bytes());
                mapping.build_id = mmap.build_id.as_ref().map_or(&[], BuildId::as_bytes);
                self.spaces.map(mmap.pid as u32, &mapping);
            }
            Record::Comm(comm) if comm.exec => self.spaces.exec(comm.pid as u32),
            Record::Fork(task) if !task.preexisting => {
                self.spaces.fork(task.parent_pid as u32, task.pid as u32)
            }
            _ => {}
        }
    }

    /// Callers count too: time in `memcpy` goes to a member that only their debug info knows.
    fn sample(&mut self, sample: &Sample) {
        let pid = sample.pid as u32;
        let in_user_space = sample.user_registers.and_then(|registers| registers.get(x86::IP));
        let callers = sample.callchain.frames().map(|frame| frame.1).chain(sample.user_stack.iter());
        for address in [sample.ip].into_iter().chain(in_user_space).chain(callers) {
            if let Some(location) = self.spaces.lookup(pid, address)
                && self.seen.insert(location.file)
            {
                self.keep(&self.spaces.file(location.file).clone(), pid, address);
            }
        }
    }

    fn keep(&mut self, file: &MappedFile, pid: u32, address: u64) {
        if file.backing != Backing::File {
            return;
        }
        // Before Linux 5.12, mappings carry no build id.
        let from_file = || {
            let in_namespace = Image::open(format!("/proc/{pid}/root{}", file.path.display()));
            in_namespace.or_else(|_| Image::open(&file.path)).ok()?.build_id().cloned()
        };
        let Some(build_id) = file.build_id.clone().or_else(from_file) else { return };
        let entry = |id| BuildIdEntry::new(&file.path, id, CpuMode::User);
        self.build_ids.extend(BuildId::new(build_id.as_bytes()).map(entry));
        let Some(cache) = &self.cache else { return };
        // After an upgrade, a library that is still in use can only be reached through its mapping.
        let stored = cache.store(&file.path, &build_id, Some(pid)).or_else(|error| {
            let mapped = procfs::mapped_file(pid, address);
            mapped.and_then(|mapped| cache.store(&mapped, &build_id, None).ok()).ok_or(error)
        });
        self.failures.extend(stored.err().map(|error| error.to_string()));
    }

    /// The sampled binaries' build ids, and one warning if any could not be kept.
    pub fn finish(self) -> (Vec<BuildIdEntry>, Vec<String>) {
        let warning = self.failures.first().map(|first| match self.failures.len() - 1 {
            0 => first.clone(),
            more => format!("{first} (and {more} more)"),
        });
        (self.build_ids, warning.into_iter().collect())
    }
}
