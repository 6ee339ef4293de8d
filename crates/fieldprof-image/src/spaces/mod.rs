//! Which file each process, and the kernel, has at each address, as a recording unfolds.

mod backing;
mod ranges;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hashbrown::HashMap;

pub use backing::Backing;
pub(crate) use backing::{KERNEL_NAME, module_name};
use ranges::Ranges;

use crate::{BuildId, Fingerprint, Inode, Stamp};

#[derive(Clone, Copy, Debug, Default)]
pub struct Mapping<'a> {
    pub start: u64,
    pub length: u64,
    /// The file offset of `start`. For the kernel, the run-time address of the symbol in its name.
    pub offset: u64,
    /// A path, or a name such as `[heap]`, `//anon`, `[xfs]` or `[kernel.kallsyms]_text`.
    pub name: &'a [u8],
    /// The file's build id; empty if the mapping carries none.
    pub build_id: &'a [u8],
    /// The state in which the recorder found the file.
    pub stamp: Option<Stamp>,
    /// The file, which a mapping names only if it carries no build id.
    pub inode: Option<Inode>,
    /// Whether it holds code.
    pub executable: bool,
    /// Whether writes are seen by other processes.
    pub shared: bool,
}

impl<'a> Mapping<'a> {
    /// A private mapping of code from the start of its file, with no build id.
    pub fn code(start: u64, length: u64, name: &'a [u8]) -> Self {
        Self { start, length, name, executable: true, ..Self::default() }
    }
}

/// Identifies a [`MappedFile`]. Ids count up from 0 in order of first appearance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u32);

impl FileId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What one or more mappings show: a build of a file, or a kind of memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MappedFile {
    /// The recorded path or name. The kernel's is `[kernel.kallsyms]`.
    pub path: PathBuf,
    pub build_id: Option<BuildId>,
    /// What the file held, if the recorder read it.
    pub fingerprint: Option<Fingerprint>,
    /// The state in which the recorder found the file.
    pub stamp: Option<Stamp>,
    /// The file's time, if the recorder read it.
    pub built_at: Option<SystemTime>,
    /// For generated code, the binary whose code it took the place of.
    pub covers: Option<PathBuf>,
    pub(crate) inode: Option<Inode>,
    pub backing: Backing,
    /// The first process that mapped it, in whose mount namespace the path is valid.
    pub pid: Option<u32>,
    /// For the kernel, the symbol that offsets count from; `None` if the recording hides its address.
    pub(crate) anchor: Option<String>,
}

impl MappedFile {
    /// A file that a process mapped, for a caller that has no [`AddressSpaces`].
    pub fn new(path: impl Into<PathBuf>, build_id: Option<BuildId>, pid: Option<u32>) -> Self {
        let (fingerprint, stamp, built_at, covers, inode, anchor) = Default::default();
        let (path, backing) = (path.into(), Backing::File);
        Self { path, build_id, fingerprint, stamp, built_at, covers, inode, backing, pid, anchor }
    }

    /// The root directory of the process that mapped it, while that lives.
    pub(crate) fn process_root(&self) -> Option<PathBuf> {
        self.pid.map(|pid| format!("/proc/{pid}/root").into())
    }

    fn learn(&mut self, contents: &Contents) {
        self.build_id = self.build_id.take().or_else(|| contents.build_id.clone());
        (self.fingerprint, self.built_at) = (Some(contents.fingerprint), Some(contents.built_at));
    }
}

/// What the recorder read in the file with some stamp.
struct Contents {
    build_id: Option<BuildId>,
    fingerprint: Fingerprint,
    built_at: SystemTime,
}

/// What lies at a run-time address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: FileId,
    /// The offset to give [`Image::address_of_offset`](crate::Image::address_of_offset).
    pub offset: u64,
    /// Whether writes there are seen by other processes.
    pub shared: bool,
}

impl Location {
    fn advanced(self, distance: u64) -> Self {
        Self { offset: self.offset.wrapping_add(distance), ..self }
    }
}

/// The address spaces of all processes and of the kernel. Feed it events in time order.
#[derive(Default)]
pub struct AddressSpaces {
    files: Vec<MappedFile>,
    /// By what their first mapping said, apart from its process.
    ids: HashMap<MappedFile, FileId>,
    stamped: HashMap<Stamp, (Vec<FileId>, Option<Contents>)>,
    /// Files whose mappings carried no build id, by path.
    unidentified: HashMap<PathBuf, Vec<FileId>>,
    listed_build_ids: HashMap<PathBuf, BuildId>,
    /// A map outlives its process, whose last samples may follow the record of its exit.
    processes: HashMap<u32, Ranges>,
    kernel: Ranges,
    modules: Ranges,
    generated: Ranges,
}

impl AddressSpaces {
    pub fn new() -> Self {
        Self::default()
    }

    /// States the build of a file whose mappings, earlier or later, carry no build id.
    pub fn set_build_id(&mut self, name: &[u8], build_id: &[u8]) {
        let Some(build_id) = BuildId::new(build_id) else { return };
        let path = path_of(name);
        for id in self.unidentified.remove(path).unwrap_or_default() {
            self.files[id.index()].build_id = Some(build_id.clone());
        }
        self.listed_build_ids.insert(path.into(), build_id);
    }

    /// States what the file holds whose mappings, earlier or later, carry `stamp`.
    pub fn set_contents(
        &mut self,
        stamp: Stamp,
        build_id: &[u8],
        fingerprint: Fingerprint,
        built_at: SystemTime,
    ) {
        let (files, known) = self.stamped.entry(stamp).or_default();
        if known.is_none() {
            let contents = known.insert(Contents { build_id: BuildId::new(build_id), fingerprint, built_at });
            files.iter().for_each(|id| self.files[id.index()].learn(contents));
        }
    }

    /// A process has mapped something, replacing whatever was there.
    pub fn map(&mut self, pid: u32, mapping: &Mapping<'_>) -> FileId {
        let backing = match Backing::in_process(&String::from_utf8_lossy(mapping.name), mapping.executable) {
            // A program can be run from memory.
            Backing::Jit if BuildId::new(mapping.build_id).is_some() || mapping.stamp.is_some() => {
                Backing::File
            }
            backing => backing,
        };
        let range = mapping.start..mapping.start.saturating_add(mapping.length);
        let mut file = MappedFile::new(path_of(mapping.name), BuildId::new(mapping.build_id), None);
        (file.backing, file.stamp) = (backing, mapping.stamp);
        if backing == Backing::Jit {
            file.covers = self.binary_within(pid, &range).map(|binary| binary.path.clone());
        } else if backing == Backing::File && mapping.executable && mapping.stamp.is_none() {
            file.inode = mapping.inode;
        }
        let file = self.intern(file, Some(pid));
        // Old kernels state the vdso's address as its offset.
        let offset = if backing == Backing::Vdso { 0 } else { mapping.offset };
        let ranges = self.processes.entry(pid).or_default();
        ranges.insert(range, Location { file, offset, shared: mapping.shared });
        file
    }

    /// The kernel itself, a module, or generated code (a BPF program, a trampoline) is at this place.
    pub fn map_kernel(&mut self, mapping: &Mapping<'_>) -> FileId {
        let name = String::from_utf8_lossy(mapping.name);
        let backing = Backing::in_kernel(&name);
        let path = if backing == Backing::Kernel { Path::new(KERNEL_NAME) } else { path_of(mapping.name) };
        let file = MappedFile { backing, ..MappedFile::new(path, BuildId::new(mapping.build_id), None) };
        let file = self.intern(file, None);
        let (start, end) = (mapping.start, mapping.start.saturating_add(mapping.length));
        let at = |offset| Location { file, offset, shared: true };
        match backing {
            Backing::Kernel => {
                // Offsets count from the named symbol, which cancels the boot's random slide.
                let symbol = if name.ends_with("_stext") { "_stext" } else { "_text" };
                let anchor = if mapping.offset == 0 { start } else { mapping.offset };
                self.files[file.index()].anchor = (anchor != 0).then(|| symbol.into());
                let end = if start == 0 || end == start { u64::MAX } else { end };
                self.kernel.insert(start..end, at(start.wrapping_sub(anchor)));
            }
            // Without privilege, every module is listed at address 0.
            Backing::Module if start == 0 => {}
            Backing::Module => {
                // The stated length includes data that lies elsewhere, so it can cover the next module.
                let end = end.min(self.modules.next_start(start).unwrap_or(u64::MAX));
                self.modules.truncate(start);
                self.modules.insert(start..end, at(0));
            }
            _ => self.generated.insert(start..end, at(0)),
        }
        file
    }

    /// The kernel has freed generated code.
    pub fn unmap_kernel(&mut self, start: u64, length: u64) {
        self.generated.remove(start..start.saturating_add(length));
    }

    /// A process has started with a copy of its parent's mappings. A new thread changes nothing.
    pub fn fork(&mut self, parent: u32, child: u32) {
        if parent != child {
            let inherited = self.processes.get(&parent).cloned().unwrap_or_default();
            self.processes.insert(child, inherited);
        }
    }

    /// A process has replaced its program, and so lost all its mappings.
    pub fn exec(&mut self, pid: u32) {
        self.processes.remove(&pid);
    }

    pub fn lookup(&self, pid: u32, address: u64) -> Option<Location> {
        self.processes.get(&pid)?.get(address)
    }

    pub fn lookup_kernel(&self, address: u64) -> Option<Location> {
        self.generated.get(address).or_else(|| self.modules.get(address)).or_else(|| self.kernel.get(address))
    }

    /// The file with this id, which must come from these address spaces.
    pub fn file(&self, id: FileId) -> &MappedFile {
        &self.files[id.index()]
    }

    /// The program or library that a process has at the start of `range`, or next within it.
    fn binary_within(&self, pid: u32, range: &Range<u64>) -> Option<&MappedFile> {
        let ranges = self.processes.get(&pid)?;
        let starts = [Some(range.start), ranges.next_start(range.start).filter(|&next| next < range.end)];
        let mut files = starts.into_iter().filter_map(|start| Some(self.file(ranges.get(start?)?.file)));
        files.find(|file| file.backing == Backing::File && (file.build_id.is_some() || file.stamp.is_some()))
    }

    fn intern(&mut self, mut file: MappedFile, pid: Option<u32>) -> FileId {
        // A listed id is that of whichever build had the path last.
        if file.build_id.is_none() && file.stamp.is_none() {
            file.build_id = self.listed_build_ids.get(&file.path).cloned();
        }
        *self.ids.entry(file).or_insert_with_key(|file| {
            let (id, mut file) = (FileId(self.files.len() as u32), MappedFile { pid, ..file.clone() });
            if let Some(stamp) = file.stamp {
                let (files, known) = self.stamped.entry(stamp).or_default();
                files.push(id);
                known.iter().for_each(|contents| file.learn(contents));
            } else if file.build_id.is_none() {
                self.unidentified.entry(file.path.clone()).or_default().push(id);
            }
            self.files.push(file);
            id
        })
    }
}

fn path_of(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}
