//! Whether a path still names the file that was mapped.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::open_regular;

/// A mapped file, as the kernel names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inode {
    /// The major and minor number of its file system.
    pub device: (u32, u32),
    /// Its number there, which the next new file often gets when it is removed.
    pub number: u64,
    /// Tells apart the files that have had that number; 0 if it is not known.
    pub generation: u32,
}

impl Inode {
    /// False if there is no telling, as on another file system or through an overlay.
    pub fn is_replaced_by(self, path: &Path) -> bool {
        let Ok(file) = open_regular(path) else { return false };
        let Ok(now) = file.metadata() else { return false };
        let is_reused =
            || self.generation != 0 && generation(&file).is_some_and(|now| now != self.generation);
        now.dev() == libc::makedev(self.device.0, self.device.1) && (now.ino() != self.number || is_reused())
    }
}

fn generation(file: &File) -> Option<u32> {
    let mut answer = [0_u32; 2];
    // SAFETY: the request writes an int, and is declared to write a long; the buffer holds either.
    let status = unsafe { libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETVERSION, answer.as_mut_ptr()) };
    (status == 0).then_some(answer[0])
}
