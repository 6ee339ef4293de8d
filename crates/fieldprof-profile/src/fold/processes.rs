//! The recorded machine's processes and mappings, as the recording unfolds.

use std::borrow::Cow;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use fieldprof_image::{AddressSpaces, Fingerprint, Inode, Location, Mapping, Stamp};
use fieldprof_perfdata::{BuildIdEntry, Contents, CpuMode, Header, Ksymbol, Mmap, Record, Sample};
use hashbrown::HashMap;

/// A change to some addresses of a process.
pub(crate) struct Remap {
    pub pid: u32,
    pub range: Range<u64>,
    /// The process whose mappings it inherits.
    pub parent: Option<u32>,
    /// The number of the file that is mapped there, if that is shared.
    pub shared_file: Option<u64>,
    pub offset: u64,
}

#[derive(Default)]
pub(crate) struct Processes {
    pub spaces: AddressSpaces,
    /// Grows whenever an address may come to mean something else.
    pub generation: u64,
    /// Grows whenever a thread may get another name or address space.
    pub task_generation: u64,
    comms: HashMap<i32, Arc<str>>,
    /// The generation in which each process got its address space.
    births: HashMap<i32, u64>,
}

impl Processes {
    pub fn new(header: &Header) -> Self {
        let mut processes = Self::default();
        processes.comms.insert(0, "swapper".into());
        header.build_ids.iter().for_each(|entry| processes.identify(entry));
        header.contents.iter().for_each(|contents| processes.learn(contents));
        processes
    }

    pub fn follow(&mut self, record: &Record) -> Option<Remap> {
        self.task_generation += u64::from(matches!(record, Record::Comm(_) | Record::Fork(_)));
        match record {
            Record::Mmap(mmap) => return self.map(mmap),
            Record::Comm(comm) => {
                self.comms.insert(comm.tid, comm.name.as_ref().into());
                if comm.exec {
                    self.spaces.exec(comm.pid as u32);
                    return Some(self.begin_space(comm.pid, None));
                }
            }
            Record::Fork(task) if !task.preexisting => {
                if let Some(name) = self.comms.get(&task.parent_tid).cloned() {
                    self.comms.insert(task.tid, name);
                }
                if task.pid != task.parent_pid {
                    self.spaces.fork(task.parent_pid as u32, task.pid as u32);
                    return Some(self.begin_space(task.pid, Some(task.parent_pid as u32)));
                }
            }
            Record::Ksymbol(symbol) => self.generate(symbol),
            Record::BuildId(entry) => self.identify(entry),
            Record::Contents(contents) => self.learn(contents),
            _ => {}
        }
        None
    }

    /// What lies at an address. Old recordings may not say which half a sample is in.
    #[inline]
    pub fn lookup(&self, mode: CpuMode, pid: i32, address: u64) -> Option<Location> {
        match mode {
            CpuMode::Kernel => self.spaces.lookup_kernel(address),
            CpuMode::Unknown if address >> 63 == 1 => self.spaces.lookup_kernel(address),
            _ => self.spaces.lookup(pid as u32, address),
        }
    }

    pub fn comm(&self, sample: &Sample) -> Option<&Arc<str>> {
        self.comms.get(&sample.tid).or_else(|| self.comms.get(&sample.pid))
    }

    /// A number for a process's address space, which neither `exec` nor a reused pid keeps.
    pub fn space(&self, pid: i32) -> u64 {
        self.births.get(&pid).map_or(0, |birth| birth << 32) | u64::from(pid as u32)
    }

    fn begin_space(&mut self, pid: i32, parent: Option<u32>) -> Remap {
        self.generation += 1;
        self.births.insert(pid, self.generation);
        Remap { pid: pid as u32, range: 0..u64::MAX, parent, shared_file: None, offset: 0 }
    }

    fn identify(&mut self, entry: &BuildIdEntry) {
        if !matches!(entry.mode, CpuMode::GuestKernel | CpuMode::GuestUser) {
            self.spaces.set_build_id(entry.path.as_os_str().as_bytes(), entry.id.as_bytes());
        }
    }

    fn learn(&mut self, contents: &Contents) {
        self.spaces.set_contents(
            Stamp(contents.stamp),
            contents.build_id.as_ref().map_or(&[], |id| id.as_bytes()),
            Fingerprint::from_bytes(contents.fingerprint),
            UNIX_EPOCH + Duration::from_nanos(contents.built_at),
        );
    }

    fn map(&mut self, mmap: &Mmap) -> Option<Remap> {
        let mut name = Cow::from(mmap.path.as_os_str().as_bytes());
        // Every anonymous shared mapping has the same name; only the inode tells them apart.
        if let Some(inode) = mmap.inode.filter(|_| mmap.shared && !mmap.executable) {
            name.to_mut().extend(format!(" {}:{}:{}", inode.major, inode.minor, inode.number).bytes());
        }
        let mut mapping = Mapping::code(mmap.start, mmap.length, &name);
        mapping.build_id = mmap.build_id.as_ref().map_or(&[], |id| id.as_bytes());
        (mapping.offset, mapping.executable, mapping.shared) =
            (mmap.file_offset, mmap.executable, mmap.shared);
        mapping.stamp = mmap.stamp.map(Stamp);
        mapping.inode = mmap.inode.map(|inode| Inode {
            device: (inode.major, inode.minor),
            number: inode.number,
            generation: inode.generation as u32,
        });
        self.generation += 1;
        if matches!(mmap.mode, CpuMode::GuestKernel | CpuMode::GuestUser | CpuMode::Hypervisor) {
            return None;
        } else if mmap.mode == CpuMode::Kernel || mmap.pid == -1 {
            self.spaces.map_kernel(&mapping);
            return None;
        }
        let (pid, range) = (mmap.pid as u32, mmap.start..mmap.start.saturating_add(mmap.length));
        let shared_file = Some(self.spaces.map(pid, &mapping).index() as u64).filter(|_| mmap.shared);
        Some(Remap { pid, range, parent: None, shared_file, offset: mmap.file_offset })
    }

    fn generate(&mut self, symbol: &Ksymbol) {
        let (start, length) = (symbol.start, symbol.length.into());
        if symbol.removed {
            self.spaces.unmap_kernel(start, length);
        } else {
            self.spaces.map_kernel(&Mapping::code(start, length, symbol.name.as_bytes()));
        }
        self.generation += 1;
    }
}
