//! What the running kernel can supply, when it is the one that was recorded.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::BuildId;
use crate::elf::ElfFile;
use crate::file::Bytes;

pub(super) fn kernel_build_id() -> Option<BuildId> {
    BuildId::from_notes(&fs::read("/sys/kernel/notes").ok()?)
}

pub(super) fn is_release(release: &str) -> bool {
    fs::read_to_string("/proc/sys/kernel/osrelease").is_ok_and(|running| running.trim_end() == release)
}

pub(super) fn kernel_btf(release: &str) -> Option<Bytes> {
    is_release(release).then(|| fs::read("/sys/kernel/btf/vmlinux").ok())?.map(Bytes::from)
}

/// The vdso has no file, but every process has the same one.
pub(super) fn vdso() -> Option<ElfFile> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let (start, end) =
        maps.lines().find(|line| line.ends_with(" [vdso]"))?.split(' ').next()?.split_once('-')?;
    let (start, end) = (u64::from_str_radix(start, 16).ok()?, u64::from_str_radix(end, 16).ok()?);
    let mut bytes = vec![0; end.checked_sub(start)? as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, start).ok()?;
    ElfFile::parse(Path::new("[vdso]"), bytes.into()).ok()
}
