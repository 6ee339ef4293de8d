//! Notes which binaries a recording's samples are in, and keeps a copy of each.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::time::UNIX_EPOCH;

use fieldprof_image::{AddressSpaces, Backing, BuildCache, FileId, Image, MappedFile, Mapping, Stamp};
use fieldprof_isa::Architecture;
use fieldprof_perfdata::heap::News;
use fieldprof_perfdata::{BuildId, BuildIdEntry, Contents, CpuMode, Record, Sample};
use hashbrown::HashSet;

use super::mappings;

/// Follows a recording as it is made.
pub struct Binaries {
    spaces: AddressSpaces,
    seen: HashSet<FileId>,
    cache: Option<BuildCache>,
    build_ids: Vec<BuildIdEntry>,
    failures: Vec<String>,
    contents: Sender<Contents>,
    architecture: Option<&'static dyn Architecture>,
}

impl Binaries {
    /// `contents` is told what each binary holds as soon as that is known.
    pub fn new(contents: Sender<Contents>) -> Self {
        let (spaces, cache) = (AddressSpaces::new(), BuildCache::from_env());
        let architecture = fieldprof_isa::named(std::env::consts::ARCH);
        let (seen, build_ids, failures) = Default::default();
        Self { spaces, seen, cache, build_ids, failures, contents, architecture }
    }

    pub fn observe(&mut self, record: Record) {
        match record {
            Record::Sample(sample) => self.sample(sample),
            Record::Mmap(mmap) if mmap.executable && mmap.mode == CpuMode::User => {
                let mut mapping = Mapping::code(mmap.start, mmap.length, mmap.path.as_os_str().as_bytes());
                mapping.build_id = mmap.build_id.as_ref().map_or(&[], BuildId::as_bytes);
                mapping.stamp = mmap.stamp.map(Stamp);
                self.spaces.map(mmap.pid as u32, &mapping);
            }
            Record::Heap(ref record) if let News::Stack { frames, .. } = &record.news => {
                frames.iter().for_each(|&address| self.note(record.pid as u32, address))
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
        let in_registers =
            self.architecture.zip(sample.user_registers).into_iter().flat_map(|(isa, registers)| {
                let link = isa.registers().link.and_then(|link| isa.sampling().number(link));
                link.into_iter()
                    .chain([isa.sampling().instruction_pointer])
                    .filter_map(move |it| registers.get(it))
            });
        let callers = sample.callchain.frames().map(|frame| frame.1).chain(sample.user_stack.iter());
        let sampling = self.architecture.map(Architecture::sampling);
        for address in [sample.ip].into_iter().chain(in_registers).chain(callers) {
            self.note(pid, sampling.map_or(address, |it| it.unsigned(address)));
        }
    }

    fn note(&mut self, pid: u32, address: u64) {
        if let Some(location) = self.spaces.lookup(pid, address)
            && self.seen.insert(location.file)
        {
            self.keep(&self.spaces.file(location.file).clone(), pid, address);
        }
    }

    fn keep(&mut self, file: &MappedFile, pid: u32, address: u64) {
        if file.backing != Backing::File {
            return;
        }
        let is_recorded = |place: &PathBuf| {
            let now = place.metadata().ok().map(|now| Stamp::of(&now));
            now.zip(file.stamp).is_some_and(|(now, then)| now.resembles(then))
        };
        let place = mappings::places(pid, &file.path, address).find(is_recorded);
        let read = place.and_then(|place| {
            let image = Image::open_mapped(&place, file).ok()?;
            let fingerprint = image.fingerprint().ok().filter(|_| is_recorded(&place))?;
            Some((image, fingerprint))
        });
        // Before Linux 5.12, mappings carry no build id.
        let build_id = read.as_ref().map_or(file.build_id.as_ref(), |(image, _)| image.build_id());
        let build_id = build_id.and_then(|id| BuildId::new(id.as_bytes()));
        self.build_ids.extend(build_id.map(|id| BuildIdEntry::new(&file.path, id, CpuMode::User)));
        let Some(((image, fingerprint), Stamp(stamp))) = read.zip(file.stamp) else {
            let path = file.path.display();
            return self.failures.push(format!("{path} was changed or removed before a copy could be kept"));
        };
        let since_1970 = image.built_at().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let built_at = since_1970.unwrap_or_default().as_nanos() as u64;
        // Nobody listens only after a failed write.
        let _ =
            self.contents.send(Contents { stamp, built_at, fingerprint: fingerprint.to_bytes(), build_id });
        let kept = self.cache.as_ref().map(|cache| cache.keep(&image, fingerprint));
        self.failures.extend(kept.and_then(Result::err).map(|error| error.to_string()));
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
