//! The processes that were running before the recording began.

use std::{fs, io};

use fieldprof_image::{Image, Stamp};
use fieldprof_perfdata::{BuildId, Comm, Inode, Mmap, Task};
use hashbrown::HashMap;

use super::sink::Sink;
use super::{mappings, procfs};
use crate::host::text;

/// Writes the records that the kernel would have, had the recording begun earlier.
#[derive(Default)]
pub struct Snapshot {
    identities: HashMap<Inode, (Option<BuildId>, Option<u64>)>,
}

impl Snapshot {
    /// A process that has gone, or that we may not inspect, is passed over.
    pub fn write(&mut self, pid: u32, sink: &mut Sink) -> io::Result<()> {
        let threads = procfs::threads(pid).unwrap_or_default();
        for &tid in &threads {
            let name = text(format!("/proc/{pid}/task/{tid}/comm")).unwrap_or_default();
            let (pid, tid) = (pid as i32, tid as i32);
            let mut task = Task::new(pid, tid, pid);
            task.preexisting = true;
            if tid != pid {
                sink.write(|writer| writer.fork(&task))?;
            }
            let comm = Comm::new(pid, tid, name);
            sink.write(|writer| writer.comm(&comm))?;
        }
        // The first thread has no mappings once it has exited.
        let maps_of = |&tid: &u32| {
            Some((tid, fs::read(format!("/proc/{tid}/maps")).ok().filter(|maps| !maps.is_empty())?))
        };
        let Some((tid, maps)) = threads.iter().find_map(maps_of) else { return Ok(()) };
        for mut mmap in procfs::mappings(pid, &maps) {
            let mut original = None;
            if let Some(inode) = mmap.inode.filter(|_| mmap.executable) {
                // Through a thread that is alive.
                let mut own = mmap.clone();
                own.pid = tid as i32;
                (mmap.build_id, mmap.stamp) = *self.identities.entry(inode).or_insert_with(|| identity(own));
            }
            if mmap.executable && !mappings::is_file(&mmap) {
                original = mappings::original_of(&mmap, &maps);
            }
            [mmap]
                .into_iter()
                .chain(original)
                .try_for_each(|mmap| sink.write(|writer| writer.mmap(&mmap)))?;
        }
        Ok(())
    }
}

/// The build id and stamp of the very file that is mapped, even if it has been replaced or is in a container.
fn identity(mmap: Mmap) -> (Option<BuildId>, Option<u64>) {
    let mmap = mappings::stamped(mmap);
    let image = mmap.stamp.and_then(|stamp| {
        let mut places = mappings::places(mmap.pid as u32, mmap.path, mmap.start);
        Image::open(places.find(|place| place.metadata().is_ok_and(|now| Stamp::of(&now).0 == stamp))?).ok()
    });
    let build_id = image.as_ref().and_then(mappings::build_id);
    (build_id, mmap.stamp.filter(|_| image.is_some() || mappings::is_file(&mmap)))
}
