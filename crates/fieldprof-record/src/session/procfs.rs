//! Processes, threads and their mappings, as `/proc` shows them.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fieldprof_perfdata::{Inode, Mmap};

/// `None` if the task has gone. Any other failure, such as having no file left to open, says nothing of it.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH)) => Ok(None),
        result => result.map(Some),
    }
}

fn numbered_entries(folder: impl AsRef<Path>) -> io::Result<Vec<u32>> {
    let entries = unless_gone(fs::read_dir(folder))?.into_iter().flatten().flatten();
    Ok(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}

pub fn processes() -> io::Result<Vec<u32>> {
    numbered_entries("/proc")
}

pub fn threads(pid: u32) -> io::Result<Vec<u32>> {
    numbered_entries(format!("/proc/{pid}/task"))
}

/// The lowest limit on open files under which we can open `count` more.
pub fn limit_for_more_files(count: usize) -> io::Result<usize> {
    let mut open = numbered_entries("/proc/self/fd")?;
    open.sort_unstable();
    // The limit is on descriptors' numbers. One of those listed was the listing's own.
    Ok(open.into_iter().fold(count - 1, |limit, number| limit + usize::from((number as usize) < limit)))
}

fn status_field(tid: u32, name: &str) -> io::Result<Option<String>> {
    let status = unless_gone(fs::read(format!("/proc/{tid}/status")))?.unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    Ok(status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().into())))
}

pub fn process_of(tid: u32) -> io::Result<Option<u32>> {
    Ok(status_field(tid, "Tgid")?.and_then(|pid| pid.parse().ok()))
}

/// False if there is no telling.
pub fn thread_has_ended(tid: u32) -> bool {
    status_field(tid, "State").is_ok_and(|state| state.is_none_or(|state| state.starts_with(['Z', 'X'])))
}

/// A process outlives its first thread.
pub fn process_has_ended(pid: u32) -> bool {
    thread_has_ended(pid) && threads(pid).is_ok_and(|threads| threads.into_iter().all(thread_has_ended))
}

/// A name for the file that a process has mapped at `address`, even if it has been replaced since.
/// Only a privileged user can open it.
pub fn mapped_file(pid: u32, address: u64) -> Option<PathBuf> {
    let maps = fs::read(format!("/proc/{pid}/maps")).ok()?;
    let mmap = mappings(pid, &maps).find(|mmap| address.wrapping_sub(mmap.start) < mmap.length)?;
    Some(format!("/proc/{pid}/map_files/{:x}-{:x}", mmap.start, mmap.start + mmap.length).into())
}

pub fn mappings(pid: u32, maps: &[u8]) -> impl Iterator<Item = Mmap<'_>> {
    maps.split(|&byte| byte == b'\n').filter_map(move |line| parse_mapping(pid, line))
}

/// `START-END PERMISSIONS OFFSET MAJOR:MINOR INODE [PATH]`
fn parse_mapping(pid: u32, line: &[u8]) -> Option<Mmap<'_>> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut field = || str::from_utf8(fields.next()?).ok();
    let (range, permissions, offset, device, inode) = (field()?, field()?, field()?, field()?, field()?);
    let path =
        fields.next().map(<[u8]>::trim_ascii_start).filter(|path| !path.is_empty()).unwrap_or(b"//anon");
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let ((start, end), (major, minor)) = (range.split_once('-')?, device.split_once(':')?);

    let (start, path) = (hex(start)?, Path::new(OsStr::from_bytes(path)));
    let mut mmap = Mmap::code(pid as i32, start, hex(end)?.checked_sub(start)?, hex(offset)?, path);
    let inode = Inode {
        major: hex(major)? as u32,
        minor: hex(minor)? as u32,
        number: inode.parse().ok()?,
        generation: 0,
    };
    mmap.inode = (inode.number != 0).then_some(inode);
    (mmap.writable, mmap.executable) = (permissions.contains('w'), permissions.contains('x'));
    mmap.shared = permissions.contains('s');
    Some(mmap)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mappings_keep_their_flags_and_spaces() {
        let mmap = parse_mapping(1, b"7f00-9f00 rw-s 00002000 fe:01 77      /dev/shm/a b (deleted)").unwrap();
        assert_eq!((mmap.start, mmap.length, mmap.file_offset), (0x7f00, 0x2000, 0x2000));
        assert_eq!(mmap.path, Path::new("/dev/shm/a b (deleted)"));
        assert_eq!(mmap.inode, Some(Inode { major: 0xfe, minor: 1, number: 77, generation: 0 }));
        assert!(mmap.shared && mmap.writable && !mmap.executable);

        let anonymous = parse_mapping(1, b"1000-2000 r-xp 00000000 00:00 0 ").unwrap();
        assert_eq!((anonymous.path, anonymous.inode), (Path::new("//anon"), None));
    }
}
