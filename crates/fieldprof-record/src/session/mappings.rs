//! Adds to a mapping of code what only the recorder can find out, while the file and the process exist.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use fieldprof_image::{Backing, Image, Stamp};
use fieldprof_perfdata::{BuildId, Mmap, RawRecord};
use hashbrown::HashMap;

use super::procfs;

const PAGE: u64 = 4096;
/// So many pages of a supposed copy are compared, spread over its length.
const PAGES_COMPARED: u64 = 32;

/// The records of a ring, with each file's mappings stamped and each copy of a binary's code named.
pub fn complete(records: &[u8]) -> Vec<u8> {
    let (mut completed, mut maps) = (Vec::with_capacity(records.len()), HashMap::new());
    for record in RawRecord::split(records) {
        let Some(mmap) = record.code_mapping() else {
            completed.extend(record.bytes);
            continue;
        };
        let (pid, is_file) = (mmap.pid, is_file(&mmap));
        let rewritten = is_file.then(|| record.with_mapping(&stamped(mmap.clone()))).flatten();
        completed.extend(rewritten.as_deref().unwrap_or(record.bytes));
        if !is_file {
            let maps =
                maps.entry(pid).or_insert_with(|| fs::read(format!("/proc/{pid}/maps")).unwrap_or_default());
            completed
                .extend(original_of(&mmap, maps).and_then(|it| record.with_mapping(&it)).unwrap_or_default());
        }
    }
    completed
}

pub fn is_file(mmap: &Mmap) -> bool {
    Backing::in_process(&mmap.path.to_string_lossy(), true) == Backing::File
}

/// Where the file that a process has mapped may be opened, even in a container or after an upgrade.
pub fn places(pid: u32, path: &Path, address: u64) -> impl Iterator<Item = PathBuf> {
    let process = PathBuf::from(format!("/proc/{pid}"));
    let in_namespace = path.strip_prefix("/").ok().map(|path| process.join("root").join(path));
    let program = Some(process.join("exe")).filter(|link| fs::read_link(link).is_ok_and(|it| it == path));
    let mapped = std::iter::once_with(move || procfs::mapped_file(pid, address)).flatten();
    in_namespace.into_iter().chain([path.into()]).chain(program).chain(mapped)
}

/// Notes the state of the mapped file. Another file may have taken its name since it was mapped.
pub fn stamped(mut mmap: Mmap) -> Mmap {
    let is_mapped = |place: &PathBuf| match (mmap.build_id, mmap.inode) {
        (Some(id), _) => Image::open(place).is_ok_and(|image| build_id(&image) == Some(id)),
        (_, Some(inode)) => {
            let device = (inode.major, inode.minor);
            let inode =
                fieldprof_image::Inode { device, number: inode.number, generation: inode.generation as u32 };
            !inode.is_replaced_by(place)
        }
        _ => true,
    };
    let found =
        places(mmap.pid as u32, mmap.path, mmap.start).filter(is_mapped).find_map(|it| it.metadata().ok());
    // A build id may still find a copy.
    let otherwise = mmap.build_id.is_none().then_some(Stamp::REPLACED);
    mmap.stamp = found.as_ref().map(Stamp::of).or(otherwise).map(|stamp| stamp.0);
    mmap
}

pub fn build_id(image: &Image) -> Option<BuildId> {
    BuildId::new(image.build_id()?.as_bytes())
}

/// The mapping of a binary that anonymous code stands in for, as after a move to huge pages. The rest
/// of the binary still lies next to it, and `maps` lists that.
pub fn original_of<'a>(copy: &Mmap, maps: &'a [u8]) -> Option<Mmap<'a>> {
    let end = copy.start.checked_add(copy.length)?;
    let files =
        || procfs::mappings(copy.pid as u32, maps).filter(|mmap| mmap.inode.is_some() && is_file(mmap));
    let neighbours =
        [files().take_while(|it| it.start < copy.start).last(), files().find(|it| it.start >= end)];
    neighbours.into_iter().flatten().find_map(|neighbour| {
        let mut places = places(copy.pid as u32, neighbour.path, neighbour.start);
        let image = places.find_map(|place| Image::open(place).ok())?;
        image.code_around(neighbour.start, neighbour.file_offset).into_iter().find_map(|(code, offset)| {
            let start = code.start.max(copy.start);
            let length = code.end.min(end).checked_sub(start)?;
            let mut original =
                Mmap::code(copy.pid, start, length, offset + (start - code.start), neighbour.path);
            (original.tid, original.build_id, original.inode) = (copy.tid, build_id(&image), neighbour.inode);
            holds_copy(&original, &image)?.then(|| stamped(original))
        })
    })
}

/// Zeros are no difference, since the copy may not be finished yet.
fn holds_copy(mapping: &Mmap, image: &Image) -> Option<bool> {
    let (memory, file) =
        (File::open(format!("/proc/{}/mem", mapping.pid)).ok()?, File::open(image.path()).ok()?);
    let step = (mapping.length / PAGES_COMPARED).next_multiple_of(PAGE).max(PAGE);
    let mut has_copied = false;
    for distance in (0..mapping.length).step_by(step as usize) {
        let (mut copied, mut stored) = ([0; PAGE as usize], [0; PAGE as usize]);
        memory.read_exact_at(&mut copied, mapping.start + distance).ok()?;
        file.read_at(&mut stored, mapping.file_offset + distance).ok()?;
        if copied.iter().zip(stored).any(|(&copied, stored)| copied != stored && copied != 0) {
            return Some(false);
        }
        has_copied |= copied != [0; PAGE as usize];
    }
    Some(has_copied)
}
