//! Tells fieldprof's exports from the files that other tools write in the same formats.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use fieldprof_image::open_regular;
use fieldprof_profile::Profile;
use flate2::read::GzDecoder;
use hashbrown::HashSet;

use crate::folded::one_frame;
use crate::frames::{Namer, StackPart};

/// Whether [`write_pprof`](crate::write_pprof) wrote a file.
pub fn is_pprof(path: &Path) -> bool {
    // The name of its only mapping, as an entry of the string table.
    let found = open_regular(path).and_then(|file| contains(GzDecoder::new(file), b"\x32\x0adata types"));
    found.unwrap_or(false)
}

/// Whether `write_parquet` wrote a file.
pub fn is_parquet(path: &Path) -> bool {
    let has_our_key = || -> io::Result<bool> {
        let (mut file, mut length, mut magic) = (open_regular(path)?, [0; 4], [0; 4]);
        file.seek(SeekFrom::End(-8))?;
        file.read_exact(&mut length)?;
        file.read_exact(&mut magic)?;
        file.seek(SeekFrom::End(-8 - i64::from(u32::from_le_bytes(length))))?;
        Ok(&magic == b"PAR1" && contains(file, b"\x11fieldprof.version")?)
    };
    has_our_key().unwrap_or(false)
}

/// Whether a file holds folded stacks of types, or stacks that start as those of `profile` do.
///
/// The format has no header, so only its contents can tell it from a file of call stacks.
pub fn is_folded(path: &Path, profile: &Profile, frames: &[StackPart]) -> bool {
    const LONGEST_LINE: u64 = 1 << 20;
    const TYPE_STARTS: [&str; 5] = ["struct ", "class ", "union ", "enum ", "(unknown)"];
    let Ok(mut file) = open_regular(path).map(BufReader::new) else { return false };
    let namer = Namer::new(profile);
    let telling =
        frames.iter().copied().filter(|&frame| frame != StackPart::Stack).take(1).chain([StackPart::Type]);
    let names = telling.flat_map(|frame| profile.rows.iter().map(move |row| (row, frame)));
    let roots: HashSet<_> = names.filter_map(|(row, frame)| namer.name(row, frame)).map(one_frame).collect();
    let (mut line, mut previous, mut has_known_root) = (String::new(), String::new(), false);
    loop {
        line.clear();
        match (&mut file).take(LONGEST_LINE).read_line(&mut line) {
            Ok(0) => return has_known_root,
            Ok(_) => {}
            Err(_) => return false,
        }
        let Some((stack, count)) = line.strip_suffix('\n').and_then(|line| line.rsplit_once(' ')) else {
            return false;
        };
        // Our stacks are sorted, and name a type: first, or else just before the member.
        if count.parse::<u64>().is_err() || *stack <= *previous {
            return false;
        }
        let is_known =
            |frame: &str| roots.contains(frame) || TYPE_STARTS.iter().any(|start| frame.starts_with(start));
        let root = stack.split(';').next().filter(|_| stack.split(';').count() <= frames.len().max(5));
        has_known_root |= root.into_iter().chain(stack.rsplit(';').take(2)).any(is_known);
        stack.clone_into(&mut previous);
    }
}

fn contains(mut input: impl Read, wanted: &[u8]) -> io::Result<bool> {
    let mut window = Vec::new();
    while (&mut input).take(1 << 16).read_to_end(&mut window)? > 0 {
        if window.windows(wanted.len()).any(|bytes| bytes == wanted) {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(wanted.len()));
    }
    Ok(false)
}
