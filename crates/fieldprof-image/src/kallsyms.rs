//! The kernel's own list of its symbols, for an image that has been stripped of them.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use crate::elf::ElfFile;
use crate::file::c_string;
use crate::symbols::{Entry, SymbolTable};
use crate::{Error, Result, open_regular};

/// A distribution's list is 5 to 25 MB. /proc states no size, so reading needs a bound.
const LARGEST_LIST: u64 = 256 << 20;

/// The symbols of vmlinux in a copy of `/proc/kallsyms`, at the addresses of one boot.
pub(crate) struct Kallsyms {
    names: Vec<u8>,
    entries: Vec<Entry>,
    /// From `_text` to `_etext`.
    pub text: Range<u64>,
}

/// Fails if a file is no usable copy of `/proc/kallsyms`.
pub fn check_kallsyms(path: &Path) -> Result<()> {
    Kallsyms::read(path).map(drop)
}

impl Kallsyms {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = |file: std::fs::File| file.take(LARGEST_LIST).read_to_end(&mut bytes);
        open_regular(path).and_then(read).map_err(|error: io::Error| Error::io(path, &error))?;
        Self::parse(&String::from_utf8_lossy(&bytes)).ok_or_else(|| Error::Unsupported {
            path: path.into(),
            cause: "it gives no address for _text and _etext; copy /proc/kallsyms as root".into(),
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let (mut names, mut entries) = (vec![0], Vec::new());
        let (mut start, mut end) = (None, None);
        for line in text.lines() {
            let mut words = line.split_ascii_whitespace();
            // A fourth word names a module.
            let (Some(address), Some(kind), Some(name), None) =
                (words.next(), words.next(), words.next(), words.next())
            else {
                continue;
            };
            let Ok(address) = u64::from_str_radix(address, 16) else { continue };
            match name {
                "_text" => start = Some(address),
                "_stext" => start = start.or(Some(address)),
                "_etext" => end = Some(address),
                _ => {}
            }
            entries.push(Entry {
                address,
                size: 0,
                name: u32::try_from(names.len()).ok()?,
                is_function: matches!(kind, "t" | "T" | "w" | "W"),
                is_import: false,
                is_global: kind.starts_with(char::is_uppercase),
            });
            names.extend(name.bytes().chain([0]));
        }
        let text = start?..end?;
        (!text.is_empty()).then_some(Self { names, entries, text })
    }

    /// The symbols at the link-time addresses of `file`; `None` if they are another kernel's.
    pub fn into_table(mut self, file: &ElfFile) -> Option<SymbolTable> {
        let slide = self.text.start.wrapping_sub(file.section(".text")?.address);
        // Zero-based per-cpu symbols do not slide.
        for entry in self.entries.iter_mut().filter(|entry| entry.address >= self.text.start) {
            entry.address = entry.address.wrapping_sub(slide);
        }
        if !self
            .entries
            .iter()
            .all(|entry| agrees(file, c_string(&self.names, entry.name as usize), entry.address))
        {
            return None;
        }
        self.entries.sort_unstable_by_key(|entry| entry.address);
        let section_end = |address| Some(file.section_at(address)?.range().end);
        let mut next = u64::MAX;
        for aliases in self.entries.chunk_by_mut(|a, b| a.address == b.address).rev() {
            let address = aliases[0].address;
            for variable in aliases.iter_mut().filter(|entry| !entry.is_function) {
                variable.size = section_end(address).map_or(0, |end| end.min(next) - address);
            }
            next = address;
        }
        Some(SymbolTable::new(self.names.into(), self.entries, section_end))
    }
}

/// The list has no build id, but a few symbols can be checked against the file, and they move with
/// almost any change to the kernel.
fn agrees(file: &ElfFile, symbol: &[u8], address: u64) -> bool {
    let ends = |name| file.section(name).is_none_or(|section| section.range().end == address);
    match symbol {
        b"__stop_BTF" => ends(".BTF"),
        b"__stop___ex_table" => ends("__ex_table"),
        b"__stop_orc_unwind_ip" => ends(".orc_unwind_ip"),
        b"linux_banner" if !file.is_debug_only() => {
            file.bytes_at(address).is_some_and(|banner| banner.starts_with(b"Linux version "))
        }
        _ => true,
    }
}
