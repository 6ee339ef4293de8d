//! Reading the file, program and section headers, and the build id.

use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use object::read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader};
use object::{Endianness, elf};

use super::{ElfFile, Section, Segment};
use crate::BuildId;
use crate::compression::Budget;
use crate::file::{Bytes, c_string};

/// Section names are only compared with short, known ones. The cut bounds what a file can make us copy.
const LONGEST_SECTION_NAME: usize = 256;

pub(super) fn read<H>(path: &Path, bytes: Bytes, budget: Budget) -> object::Result<ElfFile>
where
    H: FileHeader<Endian = Endianness>,
{
    let data = &*bytes;
    let header = H::parse(data)?;
    let endian = header.endian()?;
    let program_headers = header.program_headers(endian, data)?;
    let section_headers = header.section_headers(endian, data)?;

    let names = header.shstrndx(endian, data).ok().and_then(|index| section_headers.get(index as usize));
    let names = names.map_or(Ok(&[][..]), |names| names.data(endian, data))?;
    let segments: Vec<_> = program_headers.iter().map(|header| segment(header, endian)).collect();
    let mut sections: Vec<_> = section_headers.iter().map(|header| section(header, names, endian)).collect();
    if sections.is_empty() {
        sections = segments.iter().filter(|segment| segment.kind == elf::PT_LOAD).map(stand_in).collect();
    }

    let section_notes = section_headers.iter().filter_map(|header| header.notes(endian, data).ok()?);
    let segment_notes = program_headers.iter().filter_map(|header| header.notes(endian, data).ok()?);
    Ok(ElfFile {
        path: path.into(),
        file_type: header.e_type(endian),
        machine: header.e_machine(endian),
        is_64: header.is_type_64(),
        endian,
        build_id: section_notes.chain(segment_notes).take(64).find_map(|notes| build_id_in(notes, endian)),
        sections,
        segments,
        by_address: Vec::new(),
        relocatable: Default::default(),
        bytes,
        budget,
    })
}

impl ElfFile {
    /// A file that knows where its code is and nothing else.
    pub fn outline(path: &Path, code: Range<u64>) -> Self {
        let segment = Segment {
            kind: elf::PT_LOAD,
            flags: elf::PF_X,
            address: code.start,
            memory_size: code.end - code.start,
            offset: 0,
            file_size: 0,
            alignment: 1,
        };
        let text = Section {
            name: ".text".into(),
            kind: elf::SHT_NOBITS,
            size: segment.memory_size,
            ..stand_in(&segment)
        };
        Self {
            path: path.into(),
            bytes: Bytes::default(),
            file_type: elf::ET_EXEC,
            // Without code, every decoded architecture gives the same answers.
            machine: elf::Machine(fieldprof_isa::ALL[0].platform().elf_machine),
            is_64: true,
            endian: Endianness::Little,
            build_id: None,
            sections: vec![text],
            segments: vec![segment],
            by_address: vec![0],
            relocatable: Default::default(),
            budget: Budget::for_file(0),
        }
    }
}

pub(crate) fn build_id_in<H: FileHeader>(notes: NoteIterator<'_, H>, endian: H::Endian) -> Option<BuildId> {
    let mut notes = notes.map_while(Result::ok);
    let note = notes.find(|note| note.name() == b"GNU" && note.n_type(endian) == elf::NT_GNU_BUILD_ID)?;
    BuildId::new(note.desc())
}

fn segment<P: ProgramHeader>(header: &P, endian: P::Endian) -> Segment {
    Segment {
        kind: header.p_type(endian),
        flags: header.p_flags(endian),
        address: header.p_vaddr(endian).into(),
        memory_size: header.p_memsz(endian).into(),
        offset: header.p_offset(endian).into(),
        file_size: header.p_filesz(endian).into(),
        alignment: header.p_align(endian).into(),
    }
}

fn section<S: SectionHeader>(header: &S, names: &[u8], endian: S::Endian) -> Section {
    let name = names.get(header.sh_name(endian) as usize..).unwrap_or_default();
    let name = name.get(..LONGEST_SECTION_NAME).unwrap_or(name);
    let name = if name.contains(&0) { c_string(name, 0) } else { name };
    Section {
        name: String::from_utf8_lossy(name).into(),
        kind: header.sh_type(endian),
        flags: header.sh_flags(endian),
        address: header.sh_addr(endian).into(),
        size: header.sh_size(endian).into(),
        offset: header.sh_offset(endian).into(),
        alignment: header.sh_addralign(endian).into(),
        link: header.sh_link(endian) as usize,
        info: header.sh_info(endian) as usize,
        relocations: None,
        contents: OnceLock::new(),
    }
}

fn stand_in(segment: &Segment) -> Section {
    let code = if segment.is_code() { elf::SHF_EXECINSTR.0 } else { 0 };
    let writable = if segment.flags.0 & elf::PF_W.0 != 0 { elf::SHF_WRITE.0 } else { 0 };
    Section {
        name: "".into(),
        kind: elf::SHT_PROGBITS,
        flags: elf::SectionFlags(elf::SHF_ALLOC.0 | code | writable),
        address: segment.address,
        size: segment.file_size,
        offset: segment.offset,
        alignment: segment.alignment,
        link: 0,
        info: 0,
        relocations: None,
        contents: OnceLock::new(),
    }
}
