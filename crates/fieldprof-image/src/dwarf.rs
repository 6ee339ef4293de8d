//! The sections of DWARF and BTF, wherever they were shipped.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gimli::{Dwarf, DwarfPackage, DwarfSections, DwoId, LittleEndian, SectionId};
use object::{Endianness, elf};

use crate::elf::{ElfFile, Section};
use crate::file::Bytes;
use crate::{Error, Image, Result};

/// The reader through which DWARF is handed out.
pub type Slice<'a> = gimli::EndianSlice<'a, LittleEndian>;

type Sections = DwarfSections<Bytes>;

struct Loaded {
    main: Sections,
    supplement: Option<Sections>,
}

/// Whatever the readers that were handed out borrow from.
#[derive(Default)]
pub(crate) struct DebugInfo {
    separate_file: OnceLock<Option<ElfFile>>,
    sections: OnceLock<Result<Option<Loaded>>>,
    base_btf: OnceLock<Option<Bytes>>,
    package: OnceLock<Option<ElfFile>>,
    split_units: elsa::sync::FrozenMap<u64, Box<Result<Sections>>>,
}

impl Image {
    /// The DWARF of this image or of its separate debug file; `None` if there is none.
    ///
    /// It is decompressed and relocated, and has its supplementary (dwz) file attached. If that file
    /// is missing, [`Image::warnings`] says so and references into it cannot be followed.
    pub fn dwarf(&self) -> Result<Option<Dwarf<Slice<'_>>>> {
        let sections =
            self.debug.sections.get_or_init(|| self.load_dwarf()).as_ref().map_err(Clone::clone)?;
        Ok(sections
            .as_ref()
            .map(|Loaded { main, supplement }| main.borrow_with_sup(supplement.as_ref(), slice)))
    }

    /// The DWARF that a skeleton unit stands for, from the image's `.dwp` or the unit's `.dwo`.
    ///
    /// `name` and `directory` are the skeleton's `DW_AT_dwo_name` and `DW_AT_comp_dir`.
    pub fn split_dwarf<'a>(
        &'a self,
        parent: &Dwarf<Slice<'a>>,
        id: DwoId,
        name: &Path,
        directory: Option<&Path>,
    ) -> Result<Dwarf<Slice<'a>>> {
        if let Some(package) = self.dwarf_package()
            && let Ok(Some(dwarf)) = package.find_cu(id, parent)
        {
            return Ok(dwarf);
        }
        let units = &self.debug.split_units;
        let sections = units.get(&id.0).unwrap_or_else(|| {
            let loaded = self.load_split_unit(id, name, directory);
            if let Err(error) = &loaded {
                self.warn(error.to_string());
            }
            units.insert(id.0, Box::new(loaded))
        });
        let mut dwarf = sections.as_ref().map_err(Clone::clone)?.borrow(slice);
        dwarf.make_dwo(parent);
        Ok(dwarf)
    }

    /// The image's `.dwp` package. Its type units are found by signature, apart from any skeleton.
    pub fn dwarf_package(&self) -> Option<DwarfPackage<Slice<'_>>> {
        let file = self.debug.package.get_or_init(|| self.search.package(self)).as_ref()?;
        let section = |id: SectionId| {
            let contents = id.dwo_name().filter(|_| is_used(id)).and_then(|name| file.contents_of(name));
            Ok::<_, gimli::Error>(Slice::new(contents.map_or(&[], |bytes| bytes), LittleEndian))
        };
        let package = DwarfPackage::load(section, Slice::new(&[], LittleEndian));
        package.inspect_err(|error| self.warn(Error::damaged(&file.path, error).to_string())).ok()
    }

    /// The `.BTF` section of this image or of its separate debug file.
    pub fn btf(&self) -> Option<&[u8]> {
        Some(self.file.contents_of(".BTF").or_else(|| self.separate_debug_file()?.contents_of(".BTF"))?)
    }

    /// For a module, the BTF of its kernel, which the module's own continues.
    ///
    /// It comes from the locator's vmlinux, or else from the kernel of the module's release.
    pub fn base_btf(&self) -> Option<&[u8]> {
        self.debug.base_btf.get_or_init(|| self.search.base_btf(self)).as_deref()
    }

    /// Says that `bytes`, part of this image's debug info, will not be needed for a while.
    ///
    /// They stay readable, but if they are mapped from a file they no longer count as resident.
    pub fn release(&self, bytes: &[u8]) {
        self.dwarf_file().into_iter().for_each(|file| file.bytes.release(bytes));
    }

    /// The file that the DWARF comes from: the image itself, a separate file, or none.
    pub fn debug_path(&self) -> Option<&Path> {
        self.dwarf_file().map(|file| &*file.path)
    }

    pub(crate) fn separate_debug_file(&self) -> Option<&ElfFile> {
        let find = || {
            let mut file = self.search.debug_file(self)?;
            if file.is_relocatable() {
                file.place_like(&self.file);
            }
            Some(file)
        };
        self.debug.separate_file.get_or_init(|| if self.file.has_dwarf() { None } else { find() }).as_ref()
    }

    /// The ids of the units whose DWARF is split off.
    pub(crate) fn skeleton_ids(&self) -> Vec<DwoId> {
        self.dwarf().ok().flatten().map_or_else(Vec::new, |dwarf| split_ids(&dwarf).collect())
    }

    pub(crate) fn dwarf_file(&self) -> Option<&ElfFile> {
        Some(self.separate_debug_file().unwrap_or(&self.file)).filter(|file| file.has_dwarf())
    }

    fn load_dwarf(&self) -> Result<Option<Loaded>> {
        let Some(file) = self.dwarf_file() else { return Ok(None) };
        let unsupported =
            |cause: &str| Err(Error::Unsupported { path: file.path.clone(), cause: cause.into() });
        if file.endian == Endianness::Big {
            return unsupported("its debug info is big-endian");
        }
        if file.is_relocatable() && file.isa().is_none() {
            return unsupported(&format!(
                "{} modules and object files are not read; link it first",
                self.architecture()
            ));
        }
        let supplement = self.search.supplement(self, file).map(|file| load(&file, |id| Some(id.name())));
        Ok(Some(Loaded { main: load(file, |id| Some(id.name()))?, supplement: supplement.transpose()? }))
    }

    fn load_split_unit(&self, id: DwoId, name: &Path, directory: Option<&Path>) -> Result<Sections> {
        let mut failure = None;
        for path in self.search.split_unit_paths(self, name, directory) {
            let error = match ElfFile::open(&path).and_then(|file| load(&file, SectionId::dwo_name)) {
                Ok(sections) if holds_unit(&sections, id) => return Ok(sections),
                Ok(_) => Error::StaleSplitUnit { path },
                Err(Error::NoSuchFile { .. }) => continue,
                Err(error) => error,
            };
            failure.get_or_insert(error);
        }
        let path = directory.map_or(PathBuf::new(), Path::to_path_buf).join(name);
        Err(failure.unwrap_or(Error::Missing { path, remedy: MISSING_SPLIT_UNIT.into() }))
    }
}

const MISSING_SPLIT_UNIT: &str =
    "put the .dwo files or a .dwp beside the binary, or name their directory with --debug-dir";

fn slice(bytes: &Bytes) -> Slice<'_> {
    Slice::new(bytes, LittleEndian)
}

/// Macros can be most of a file, and would be decompressed for nothing.
fn is_used(id: SectionId) -> bool {
    !matches!(id, SectionId::DebugMacinfo | SectionId::DebugMacro)
}

fn load(file: &ElfFile, name_of: impl Fn(SectionId) -> Option<&'static str>) -> Result<Sections> {
    DwarfSections::load(|id| {
        let Some(name) = name_of(id).filter(|_| is_used(id)) else { return Ok(Bytes::default()) };
        let mut parts: Vec<&Section> =
            file.sections.iter().filter(|section| section.is_named(name)).collect();
        // Before linking, each type unit has a section of its own. Offsets refer to the ungrouped one.
        parts.sort_by_key(|section| section.has(elf::SHF_GROUP));
        match parts[..] {
            [] => Ok(Bytes::default()),
            [first, ..]
                if parts.len() == 1 || !matches!(id, SectionId::DebugInfo | SectionId::DebugTypes) =>
            {
                file.contents(first).cloned()
            }
            _ => concatenate(file, &parts),
        }
    })
}

fn concatenate(file: &ElfFile, parts: &[&Section]) -> Result<Bytes> {
    if parts.iter().fold(0, |sum: u64, part| sum.saturating_add(part.size)) > file.bytes.len() as u64 {
        return Err(Error::damaged(&file.path, "its sections overlap"));
    }
    let mut whole = Vec::new();
    for part in parts {
        whole.extend_from_slice(file.contents(part)?);
    }
    Ok(whole.into())
}

fn holds_unit(sections: &Sections, id: DwoId) -> bool {
    let mut dwarf = sections.borrow(slice);
    dwarf.file_type = gimli::DwarfFileType::Dwo;
    split_ids(&dwarf).any(|found| found == id)
}

/// The ids that pair skeletons with their split units. Before DWARF 5 they are an attribute.
fn split_ids(dwarf: &Dwarf<Slice<'_>>) -> impl Iterator<Item = DwoId> {
    dwarf.units().map_while(std::result::Result::ok).filter_map(|header| match header.type_() {
        gimli::UnitType::Skeleton(id) | gimli::UnitType::SplitCompilation(id) => Some(id),
        gimli::UnitType::Compilation => dwarf.unit(header).ok()?.dwo_id,
        _ => None,
    })
}

/// How many of these units a `.dwp` file holds.
pub(crate) fn count_packaged(package: &ElfFile, ids: &[DwoId]) -> usize {
    let index = package.contents_of(".debug_cu_index");
    let index = index.and_then(|bytes| gimli::DebugCuIndex::new(bytes, LittleEndian).index().ok());
    index.map_or(0, |index| ids.iter().filter(|id| index.find(id.0).is_some()).count())
}
