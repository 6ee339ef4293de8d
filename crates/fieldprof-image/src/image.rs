//! One binary: what it is, and what lies at each address.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::SystemTime;

use object::elf;

use crate::dwarf::DebugInfo;
use crate::elf::{ElfFile, TEXT_BASE};
use crate::frames::Frames;
use crate::got::DynamicRelocations;
use crate::locate::DebugSearch;
use crate::symbols::SymbolTable;
use crate::{BuildId, MappedFile, Result};

/// Only a kernel is linked in the upper half of the address space.
const KERNEL_HALF: u64 = 1 << 63;

/// The instruction set of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    /// 32-bit x86, or the x32 ABI.
    X86,
    Aarch64,
    Other(u16),
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::X86_64 => f.write_str("x86-64"),
            Self::X86 => f.write_str("32-bit x86"),
            Self::Aarch64 => f.write_str("arm64"),
            Self::Other(machine) => write!(f, "ELF machine {machine}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A program at a fixed address: its code may hold addresses as constants.
    Executable,
    /// A PIE or a shared library.
    PositionIndependent,
    /// vmlinux.
    Kernel,
    /// A kernel module or an object file. Its addresses are assigned when it is opened.
    Module,
}

/// An ELF file with its debug info. All addresses are link-time addresses.
pub struct Image {
    pub(crate) file: ElfFile,
    pub(crate) search: DebugSearch,
    /// For a recorded kernel, the address that offset 0 of its mapping stands for.
    pub(crate) origin: Option<u64>,
    /// The time of the file that was recorded, if the recording has it.
    pub(crate) built_at: Option<SystemTime>,
    pub(crate) symbols: OnceLock<SymbolTable>,
    pub(crate) dynamic: OnceLock<DynamicRelocations>,
    pub(crate) frames: Frames,
    pub(crate) debug: DebugInfo,
    written_at_boot: OnceLock<Range<u64>>,
    warnings: Mutex<BTreeSet<String>>,
}

impl Image {
    /// Opens a file, and looks for separate debug info beside it and in the system's directories.
    ///
    /// [`Locator::open`](crate::Locator::open) searches further.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self::new(ElfFile::open(path)?, DebugSearch::standard(path)))
    }

    /// Opens the file at `place`, and looks for its debug info as for the file that a process `mapped`.
    pub fn open_mapped(place: &Path, mapped: &MappedFile) -> Result<Self> {
        Ok(Self::new(ElfFile::open(place)?, DebugSearch::for_mapped(&Default::default(), mapped)))
    }

    /// Reads an image from memory. It never touches the file system; `name` is for messages.
    pub fn from_bytes(name: impl Into<PathBuf>, bytes: Vec<u8>) -> Result<Self> {
        Ok(Self::new(ElfFile::parse(&name.into(), bytes.into())?, DebugSearch::nowhere()))
    }

    pub(crate) fn new(file: ElfFile, search: DebugSearch) -> Self {
        Self {
            file,
            search,
            origin: None,
            built_at: None,
            symbols: OnceLock::new(),
            dynamic: OnceLock::new(),
            frames: Frames::default(),
            debug: DebugInfo::default(),
            written_at_boot: OnceLock::new(),
            warnings: Mutex::default(),
        }
    }

    /// The file that was opened, which may be a cached copy of the recorded one.
    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// The GNU build id, if the linker wrote one.
    pub fn build_id(&self) -> Option<&BuildId> {
        self.file.build_id.as_ref()
    }

    /// When the binary was written: as the recording says, or else its file. A cached copy keeps the time.
    pub fn built_at(&self) -> Option<SystemTime> {
        self.built_at.or_else(|| self.path().metadata().ok()?.modified().ok())
    }

    pub fn architecture(&self) -> Architecture {
        match self.file.machine {
            elf::EM_X86_64 if self.file.is_64 => Architecture::X86_64,
            elf::EM_X86_64 | elf::EM_386 => Architecture::X86,
            elf::EM_AARCH64 => Architecture::Aarch64,
            other => Architecture::Other(other.0),
        }
    }

    /// The instruction set, if it is decoded.
    pub fn isa(&self) -> Option<&'static dyn fieldprof_isa::Architecture> {
        self.file.isa()
    }

    pub fn kind(&self) -> Kind {
        match self.file.file_type {
            elf::ET_REL => Kind::Module,
            _ if self.file.segments.iter().any(|segment| segment.address >= KERNEL_HALF) => Kind::Kernel,
            elf::ET_DYN => Kind::PositionIndependent,
            _ => Kind::Executable,
        }
    }

    /// The address of [`Location::offset`](crate::Location::offset): an offset into the file, or into
    /// the code of a loaded module or of a kernel that [`Locator::find`](crate::Locator::find) found.
    pub fn address_of_offset(&self, offset: u64) -> Option<u64> {
        if let Some(origin) = self.origin {
            return Some(origin.wrapping_add(offset))
                .filter(|&address| self.file.section_at(address).is_some());
        }
        if self.file.is_relocatable() {
            return TEXT_BASE.checked_add(offset).filter(|&address| self.file.is_resident_code(address));
        }
        let loaded = || self.file.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD);
        let stored = loaded().find(|segment| offset.wrapping_sub(segment.offset) < segment.file_size);
        // `.bss` starts in the last page that is mapped from the file.
        let zeroed = || loaded().rfind(|segment| offset.wrapping_sub(segment.offset) < segment.memory_size);
        stored
            .or_else(zeroed)
            .map(|segment| segment.address.wrapping_add(offset.wrapping_sub(segment.offset)))
    }

    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        self.file.bytes_at(address)
    }

    /// Whether `address` holds at run time what the file, once relocated, says.
    pub fn is_read_only(&self, address: u64) -> bool {
        let Some(section) = self.file.section_at(address) else { return false };
        if self.kind() == Kind::Kernel && &*section.name == ".rodata" {
            return !self.written_at_boot().contains(&address);
        }
        !section.has(elf::SHF_WRITE)
            || section.name.starts_with(".data.rel.ro")
            || self
                .file
                .segment_of_kind(elf::PT_GNU_RELRO)
                .is_some_and(|relro| relro.range().contains(&address))
    }

    /// The part of a kernel's `.rodata` that is only protected after start-up.
    fn written_at_boot(&self) -> &Range<u64> {
        self.written_at_boot.get_or_init(|| {
            let address_of = |name| self.symbol_named(name).map_or(0, |symbol| symbol.address);
            address_of("__start_ro_after_init")..address_of("__end_ro_after_init")
        })
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.file.section_at(address).is_some_and(|section| section.is_code())
    }

    /// The executable sections, in address order.
    pub fn code_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.file.loaded_sections().filter(|section| section.is_code()).map(|section| section.range())
    }

    /// The address and contents of a section. One that takes no room in the file is empty.
    pub fn section(&self, name: &str) -> Option<(u64, &[u8])> {
        let section = self.file.section(name)?;
        Some((section.address, self.file.contents(section).ok()?))
    }

    pub fn section_at(&self, address: u64) -> Option<(&str, Range<u64>)> {
        self.file.section_at(address).map(|section| (&*section.name, section.range()))
    }

    /// What has gone wrong so far without being fatal, such as a debug file of another build.
    ///
    /// Debug info is looked for on first use, so ask after using the image.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    pub(crate) fn warn(&self, warning: String) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).insert(warning);
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Image").field("path", &self.path()).field("build_id", &self.build_id()).finish()
    }
}
