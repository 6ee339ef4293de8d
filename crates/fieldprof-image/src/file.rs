//! Reading files whose names come from a recording or a binary, and so cannot be trusted.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::{Deref, Range};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use crate::truncation::GuardedMap;
use crate::{Error, Result};

/// Smaller files are read whole, so that thousands of `.dwo` files do not use up the mappings.
const SMALLEST_MAPPED: u64 = 128 << 10;

/// Opens a regular file for reading. Directories, devices and FIFOs are refused without blocking.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let require_regular = |metadata: fs::Metadata| match metadata.is_file() {
        true => Ok(()),
        false => Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file")),
    };
    // Before, because opening a device can act on it; after, because the name may have been swapped.
    require_regular(fs::metadata(path)?)?;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    require_regular(file.metadata()?)?;
    Ok(file)
}

enum Storage {
    Mapped(GuardedMap),
    Owned(Vec<u8>),
}

/// Immutable bytes that are cheap to clone and to slice.
#[derive(Clone)]
pub(crate) struct Bytes {
    storage: Arc<Storage>,
    range: Range<usize>,
}

impl Bytes {
    pub fn of_file(path: &Path) -> Result<Self> {
        let read = || {
            let file = open_regular(path)?;
            let length = file.metadata()?.len();
            if length >= SMALLEST_MAPPED {
                let map = GuardedMap::new(&file, path)?;
                return Ok(Self { range: 0..map.len(), storage: Arc::new(Storage::Mapped(map)) });
            }
            let mut bytes = Vec::with_capacity(length as usize);
            file.take(length).read_to_end(&mut bytes)?;
            Ok(bytes.into())
        };
        read().map_err(|error| Error::io(path, &error))
    }

    /// Hands a part of the file at `path`, which these bytes are the whole of, to `take` piece by piece.
    ///
    /// It does not touch a mapping, so a file that shrinks is an error and not the end of the process.
    pub fn stream(
        &self,
        path: &Path,
        offset: u64,
        size: u64,
        mut take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let part = self.slice(offset, size).ok_or(io::ErrorKind::UnexpectedEof)?;
        if let Storage::Owned(_) = *self.storage {
            return take(&part);
        }
        let (file, mut buffer) = (open_regular(path)?, vec![0; size.min(SMALLEST_MAPPED) as usize]);
        for done in (0..size).step_by(SMALLEST_MAPPED as usize) {
            let piece = &mut buffer[..(size - done).min(SMALLEST_MAPPED) as usize];
            file.read_exact_at(piece, offset + done)?;
            take(piece)?;
        }
        Ok(())
    }

    /// Gives the pages of `part` back to the kernel, if they are mapped from this file.
    pub fn release(&self, part: &[u8]) {
        if let Storage::Mapped(map) = &*self.storage {
            map.release(part);
        }
    }

    /// A part of these bytes, if they hold it.
    pub fn slice(&self, offset: u64, size: u64) -> Option<Self> {
        let start = self.range.start.checked_add(usize::try_from(offset).ok()?)?;
        let end = start.checked_add(usize::try_from(size).ok()?)?;
        (end <= self.range.end).then(|| Self { storage: self.storage.clone(), range: start..end })
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), storage: Arc::new(Storage::Owned(bytes)) }
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &*self.storage {
            Storage::Mapped(map) => &map[self.range.clone()],
            Storage::Owned(bytes) => &bytes[self.range.clone()],
        }
    }
}

/// The NUL-terminated string at `offset`; empty if there is none.
pub(crate) fn c_string(bytes: &[u8], offset: usize) -> &[u8] {
    let string = bytes.get(offset..).and_then(|rest| std::ffi::CStr::from_bytes_until_nul(rest).ok());
    string.map_or(&[], |string| string.to_bytes())
}
