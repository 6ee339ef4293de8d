//! One ELF file: its headers in a form that is the same for every class and byte order, and the
//! contents of its sections, decompressed and relocated on first use.

mod agreement;
mod boot_image;
mod headers;
mod relocatable;
mod tables;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use object::read::elf::CompressionHeader;
use object::{Endianness, elf, pod};

pub(crate) use headers::build_id_in;
pub(crate) use relocatable::{GOT_BASE, TEXT_BASE};
pub(crate) use tables::{RawSymbol, RawSymbols};

use crate::compression::{Budget, Codec};
use crate::file::{Bytes, c_string};
use crate::{BuildId, Error, Result};

pub(crate) struct ElfFile {
    pub path: PathBuf,
    pub bytes: Bytes,
    pub file_type: elf::FileType,
    pub machine: elf::Machine,
    pub is_64: bool,
    pub endian: Endianness,
    pub build_id: Option<BuildId>,
    pub sections: Vec<Section>,
    pub segments: Vec<Segment>,
    /// The indices of the sections that occupy memory, in address order.
    by_address: Vec<usize>,
    relocatable: relocatable::State,
    budget: Budget,
}

pub(crate) struct Section {
    pub name: Box<str>,
    pub kind: elf::SectionType,
    flags: elf::SectionFlags,
    pub address: u64,
    pub size: u64,
    pub offset: u64,
    alignment: u64,
    pub link: usize,
    info: usize,
    /// In a relocatable file, the index of the section that holds this one's relocations.
    relocations: Option<usize>,
    contents: OnceLock<Result<Bytes>>,
}

pub(crate) struct Segment {
    pub kind: elf::ProgramType,
    flags: elf::ProgramFlags,
    pub address: u64,
    pub memory_size: u64,
    pub offset: u64,
    pub file_size: u64,
    alignment: u64,
}

impl Section {
    pub fn has(&self, flag: elf::SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }

    pub fn is_code(&self) -> bool {
        self.has(elf::SHF_ALLOC) && self.has(elf::SHF_EXECINSTR)
    }

    pub fn has_contents(&self) -> bool {
        self.kind != elf::SHT_NOBITS && self.size > 0
    }

    pub fn range(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }

    /// `.tbss` has an address, but the sections after it have the same.
    fn occupies_memory(&self) -> bool {
        self.has(elf::SHF_ALLOC) && self.size > 0 && (self.has_contents() || !self.has(elf::SHF_TLS))
    }

    /// The old GNU scheme renames a compressed `.debug_x` to `.zdebug_x`.
    pub fn is_named(&self, name: &str) -> bool {
        *self.name == *name
            || self.name.strip_prefix(".zdebug").is_some_and(|rest| name.strip_prefix(".debug") == Some(rest))
    }
}

impl Segment {
    pub fn is_code(&self) -> bool {
        self.flags.0 & elf::PF_X.0 != 0
    }

    pub fn range(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.memory_size)
    }
}

impl ElfFile {
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(path, Bytes::of_file(path)?)
    }

    /// Reads the headers of an ELF file, which may be compressed as a whole like a module or vmlinuz.
    pub fn parse(path: &Path, mut bytes: Bytes) -> Result<Self> {
        let budget = Budget::for_file(bytes.len());
        let payload = boot_image::payload(&bytes);
        let packed = payload.unwrap_or(&bytes);
        if let Some(codec) = Codec::of_file(packed) {
            bytes = codec.expand(packed, None, &budget).map_err(|error| Error::damaged(path, error))?.into();
        } else if payload.is_some() {
            let cause = "only boot images compressed with gzip, xz or zstd are read; use vmlinux".into();
            return Err(Error::Unsupported { path: path.into(), cause });
        }
        let mut file = match *bytes {
            [0x7f, b'E', b'L', b'F', 1, ..] => {
                headers::read::<elf::FileHeader32<Endianness>>(path, bytes, budget)
            }
            [0x7f, b'E', b'L', b'F', ..] => {
                headers::read::<elf::FileHeader64<Endianness>>(path, bytes, budget)
            }
            _ => return Err(Error::NotElf { path: path.into() }),
        }
        .map_err(|error| {
            Error::damaged(path, format!("it is cut short or its headers are wrong ({error})"))
        })?;
        if file.is_relocatable() {
            file.place_sections();
        }
        file.index_sections();
        Ok(file)
    }

    fn index_sections(&mut self) {
        self.by_address = (0..self.sections.len()).filter(|&i| self.sections[i].occupies_memory()).collect();
        self.by_address.sort_by_key(|&index| self.sections[index].address);
    }

    pub fn is_relocatable(&self) -> bool {
        self.file_type == elf::ET_REL
    }

    pub fn is_build(&self, wanted: &BuildId) -> bool {
        self.build_id.as_ref().is_some_and(|id| id.matches(wanted))
    }

    pub fn has_dwarf(&self) -> bool {
        self.section(".debug_info").is_some_and(Section::has_contents)
    }

    /// A file of debug info alone keeps its code sections' headers, but not their contents.
    pub fn is_debug_only(&self) -> bool {
        let code = || self.loaded_sections().filter(|section| section.is_code());
        code().next().is_some() && !code().any(Section::has_contents)
    }

    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.is_named(name))
    }

    pub fn section_of_kind(&self, kind: elf::SectionType) -> Option<&Section> {
        self.sections.iter().find(|section| section.kind == kind)
    }

    pub fn segment_of_kind(&self, kind: elf::ProgramType) -> Option<&Segment> {
        self.segments.iter().find(|segment| segment.kind == kind)
    }

    /// The sections that occupy memory, in address order.
    pub fn loaded_sections(&self) -> impl Iterator<Item = &Section> {
        self.by_address.iter().map(|&index| &self.sections[index])
    }

    pub fn section_at(&self, address: u64) -> Option<&Section> {
        let after = self.by_address.partition_point(|&index| self.sections[index].address <= address);
        let section = &self.sections[self.by_address[after.checked_sub(1)?]];
        section.range().contains(&address).then_some(section)
    }

    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let section = self.section_at(address)?;
        let rest = self.contents(section).ok()?.get((address - section.address) as usize..)?;
        (!rest.is_empty()).then_some(rest)
    }

    /// The size of the thread-local block, which ends at the thread pointer.
    pub fn tls_block_size(&self) -> u64 {
        let Some(tls) = self.segment_of_kind(elf::PT_TLS) else { return self.relocatable.tls_size };
        let end = tls.range().end.checked_next_multiple_of(tls.alignment.max(1));
        end.map_or(0, |end| end - tls.address)
    }

    pub fn tls_block_start(&self) -> i64 {
        let alignment = self.segment_of_kind(elf::PT_TLS).map_or(1, |tls| tls.alignment);
        self.isa().map_or(0, |isa| isa.thread_block_start(self.tls_block_size(), alignment))
    }

    /// The contents of one of this file's sections, decompressed and relocated.
    pub fn contents<'a>(&'a self, section: &'a Section) -> Result<&'a Bytes> {
        let contents = section.contents.get_or_init(|| {
            let bytes = self.unrelocated(section)?;
            Ok(self.relocate(section, bytes))
        });
        contents.as_ref().map_err(Clone::clone)
    }

    /// The contents of the section with this name, if it has any and they can be read.
    pub fn contents_of(&self, name: &str) -> Option<&Bytes> {
        self.contents(self.section(name).filter(|section| section.has_contents())?).ok()
    }

    fn unrelocated(&self, section: &Section) -> Result<Bytes> {
        if !section.has_contents() {
            return Ok(Bytes::default());
        }
        let damaged = |cause: &str| Error::damaged(&self.path, format!("section {}: {cause}", section.name));
        let stored = self.bytes.slice(section.offset, section.size);
        let stored = stored.ok_or_else(|| damaged("it lies beyond the end of the file"))?;
        let header = if section.has(elf::SHF_COMPRESSED) && self.is_64 {
            compression_header::<elf::CompressionHeader64<Endianness>>(&stored, self.endian)
        } else if section.has(elf::SHF_COMPRESSED) {
            compression_header::<elf::CompressionHeader32<Endianness>>(&stored, self.endian)
        } else if section.name.starts_with(".zdebug") {
            let header = stored.strip_prefix(b"ZLIB").and_then(<[u8]>::split_first_chunk);
            header.map(|(size, input)| (Codec::Zlib, u64::from_be_bytes(*size), input))
        } else {
            return Ok(stored);
        };
        let (codec, size, input) = header.ok_or_else(|| damaged("its compression is not zlib or zstd"))?;
        codec
            .expand(input, Some(size), &self.budget)
            .map(Bytes::from)
            .map_err(|error| damaged(&error.to_string()))
    }

    /// The name and checksum of the separate debug file, from `.gnu_debuglink`.
    pub fn debug_link(&self) -> Option<(&[u8], u32)> {
        let link = self.contents_of(".gnu_debuglink")?;
        let name = c_string(link, 0);
        let checksum = *link.get((name.len() + 1).next_multiple_of(4)..)?.first_chunk()?;
        Some(match self.endian {
            Endianness::Little => (name, u32::from_le_bytes(checksum)),
            Endianness::Big => (name, u32::from_be_bytes(checksum)),
        })
    }

    /// The name and identity of the file that holds the DWARF which this one shares with others.
    pub fn supplement_link(&self) -> Option<(&[u8], BuildId)> {
        if let Some(link) = self.contents_of(".gnu_debugaltlink") {
            let name = c_string(link, 0);
            return Some((name, BuildId::new(link.get(name.len() + 1..)?)?));
        }
        self.debug_sup().filter(|(name, _)| !name.is_empty())
    }

    pub fn is_supplement(&self, wanted: &BuildId) -> bool {
        self.is_build(wanted) || self.debug_sup().is_some_and(|(name, id)| name.is_empty() && id == *wanted)
    }

    /// DWARF 5's `.debug_sup`: a version, a flag, a file name, and a checksum after its length.
    fn debug_sup(&self) -> Option<(&[u8], BuildId)> {
        let link = self.contents_of(".debug_sup")?;
        let name = c_string(link, 3);
        let (&length, checksum) = link.get(name.len() + 4..)?.split_first()?;
        Some((name, BuildId::new(checksum.get(..length.into())?)?))
    }
}

fn compression_header<H>(stored: &[u8], endian: Endianness) -> Option<(Codec, u64, &[u8])>
where
    H: CompressionHeader<Endian = Endianness>,
{
    let (header, input) = pod::from_bytes::<H>(stored).ok()?;
    let codec = match header.ch_type(endian) {
        elf::ELFCOMPRESS_ZLIB => Codec::Zlib,
        elf::ELFCOMPRESS_ZSTD => Codec::Zstd,
        _ => return None,
    };
    Some((codec, header.ch_size(endian).into(), input))
}
