//! Telling builds apart by what they hold, since a build id can be missing or shared.

use std::fmt;
use std::fs::Metadata;
use std::hash::Hasher;
use std::os::unix::fs::MetadataExt;

use object::elf;
use twox_hash::XxHash3_64;

use crate::elf::{ElfFile, Section};
use crate::locate::SYSTEM_DEBUG_DIR;
use crate::{Error, Image, Result};

/// The sections that say what the types are. A skeleton unit holds the id of its split one.
const TYPE_SECTIONS: [&str; 4] = [".debug_info", ".debug_types", ".debug_abbrev", ".debug_str"];

/// Digests of a build's code and of its debug info. It prints as hexadecimal.
///
/// Stripping a binary, or moving its debug info to another file, leaves it the same build. Renaming
/// a member makes another one, although the code is the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fingerprint {
    loaded: u64,
    /// 0 if the DWARF was not at hand, or was a distribution's, whose build ids can be trusted.
    dwarf: u64,
    /// The checksum in `.gnu_debuglink`, or 0.
    link: u32,
}

impl Fingerprint {
    /// The form that a recording holds.
    pub fn to_bytes(self) -> [u8; 20] {
        let mut bytes = [0; 20];
        bytes[..16].copy_from_slice(&(u128::from(self.loaded) << 64 | u128::from(self.dwarf)).to_be_bytes());
        bytes[16..].copy_from_slice(&self.link.to_be_bytes());
        bytes
    }

    pub fn from_bytes(bytes: [u8; 20]) -> Self {
        let [digests @ .., a, b, c, d] = bytes;
        let digests = u128::from_be_bytes(digests);
        Self { loaded: (digests >> 64) as u64, dwarf: digests as u64, link: u32::from_be_bytes([a, b, c, d]) }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let part = |range| u64::from_str_radix(text.get(range).filter(|_| text.len() == 40)?, 16).ok();
        Some(Self { loaded: part(0..16)?, dwarf: part(16..32)?, link: part(32..40)? as u32 })
    }

    pub(crate) fn knows_dwarf(self) -> bool {
        self.dwarf != 0
    }

    /// Whether nothing in `file` shows it to be another build's binary.
    pub(crate) fn fits_binary(self, file: &ElfFile) -> bool {
        let has_same_debug_info = || match file.debug_link() {
            _ if file.has_dwarf() => self.fits_dwarf(file),
            Some((_, link)) if !self.knows_dwarf() && self.link != 0 => link == self.link,
            _ => true,
        };
        loaded_digest(file).is_ok_and(|loaded| loaded == self.loaded) && has_same_debug_info()
    }

    /// Whether the DWARF of `file` may be this build's. It may have been compressed since.
    pub(crate) fn fits_dwarf(self, file: &ElfFile) -> bool {
        !self.knows_dwarf()
            || dwarf_digest(file).is_ok_and(|stored| stored == self.dwarf)
            || file.has_compressed_dwarf() && expanded_dwarf_digest(file).is_ok_and(|it| it == self.dwarf)
    }

    /// That of one file, whatever its separate debug file holds.
    pub(crate) fn of_file(file: &ElfFile) -> Result<Self> {
        Self::of(file, Some(file).filter(|file| file.has_dwarf()))
    }

    fn of(binary: &ElfFile, dwarf: Option<&ElfFile>) -> Result<Self> {
        Ok(Self {
            loaded: loaded_digest(binary)?,
            dwarf: dwarf.map_or(Ok(0), dwarf_digest)?,
            link: binary.debug_link().map_or(0, |(_, checksum)| checksum),
        })
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}{:016x}{:08x}", self.loaded, self.dwarf, self.link)
    }
}

impl Image {
    /// Reads the whole of the code and the debug info, for their digests.
    pub fn fingerprint(&self) -> Result<Fingerprint> {
        let is_own = |file: &&ElfFile| self.file.has_dwarf() || !file.path.starts_with(SYSTEM_DEBUG_DIR);
        Fingerprint::of(&self.file, self.dwarf_file().filter(is_own))
    }
}

fn loaded_digest(file: &ElfFile) -> Result<u64> {
    let mut hasher = XxHash3_64::new();
    for section in file.loaded_sections().filter(|section| section.has_contents()) {
        // Samples name code by its offset in the file.
        let offset = if section.has(elf::SHF_EXECINSTR) { section.offset } else { 0 };
        hasher.write([section.address, offset].map(u64::to_le_bytes).as_flattened());
        add_stored(&mut hasher, file, section)?;
    }
    Ok(hasher.finish())
}

fn type_sections(file: &ElfFile) -> impl Iterator<Item = &Section> {
    TYPE_SECTIONS.iter().filter_map(|name| file.section(name)).filter(|section| section.has_contents())
}

fn dwarf_digest(file: &ElfFile) -> Result<u64> {
    let mut hasher = XxHash3_64::new();
    type_sections(file).try_for_each(|section| add_stored(&mut hasher, file, section))?;
    Ok(hasher.finish())
}

fn expanded_dwarf_digest(file: &ElfFile) -> Result<u64> {
    let mut hasher = XxHash3_64::new();
    type_sections(file).try_for_each(|section| file.contents(section).map(|bytes| hasher.write(bytes)))?;
    Ok(hasher.finish())
}

fn add_stored(hasher: &mut XxHash3_64, file: &ElfFile, section: &Section) -> Result<()> {
    let read = file.bytes.stream(&file.path, section.offset, section.size, |bytes| {
        hasher.write(bytes);
        Ok(())
    });
    read.map_err(|error| Error::io(&file.path, &error))
}

/// One state of one file, from its metadata alone. Any write gives another, whatever is done to the mtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp(pub u64);

impl Stamp {
    /// That of a file which was replaced before the recorder could open it.
    pub const REPLACED: Self = Self(0);

    pub fn of(file: &Metadata) -> Self {
        let half = |words: &[u64]| {
            XxHash3_64::oneshot(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>()) >> 32
        };
        let written = half(&[file.ino(), file.size(), file.mtime() as u64, file.mtime_nsec() as u64]);
        Self(written << 32 | half(&[file.ino(), file.ctime() as u64, file.ctime_nsec() as u64]))
    }

    /// Whether they differ at most in the change time, which moving or removing a file also sets.
    pub fn resembles(self, other: Self) -> bool {
        self.0 >> 32 == other.0 >> 32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_survives_both_of_its_stored_forms() {
        let fingerprint = Fingerprint { loaded: 1 << 63 | 5, dwarf: 7, link: 0xdead_0001 };
        assert_eq!(Fingerprint::from_bytes(fingerprint.to_bytes()), fingerprint);
        assert_eq!(Fingerprint::parse(&fingerprint.to_string()), Some(fingerprint));
        assert_eq!(Fingerprint::parse("../x"), None);
    }
}
