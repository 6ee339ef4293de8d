//! One unit, and the tables about it that are built on first use.

use std::sync::{Arc, LazyLock, OnceLock};

use fieldprof_image::Slice;
use gimli::{AttributeValue, DwLang, Section, UnitRef};
use hashbrown::HashSet;

use super::abbreviations::Abbreviations;
use super::entry::Entry;
use super::files::{File, Files, Sections};
use super::lines::Lines;
use super::names::Names;
use super::opaque::Use;
use super::outline::Outline;
use super::walk::Walk;
use super::{id, symbols};
use crate::{Error, Language, Subscripts, TypeId};

/// gimli wants its own table in a unit, but needs it for nothing that is asked of it here.
static NO_ABBREVIATIONS: LazyLock<Arc<gimli::Abbreviations>> = LazyLock::new(Arc::default);

pub(super) struct Unit<'a> {
    pub file: u32,
    /// Among the units of its file.
    pub index: usize,
    /// As in a [`crate::TypeId`].
    pub offset: u64,
    /// From the start of its header.
    pub bytes: &'a [u8],
    pub sections: Arc<Sections<'a>>,
    /// Without its line program, which is costly to open and rarely needed.
    pub raw: gimli::Unit<Slice<'a>>,
    pub abbreviations: Arc<Abbreviations>,
    pub language: Option<Language>,
    /// What its language implies for arrays.
    pub subscripts: Subscripts,
    pub is_assembly: bool,
    /// Whether BOLT wrote it anew.
    pub is_rewritten: bool,
    /// Whether dwz made it from what several units had in common.
    pub is_partial: bool,
    /// Whether it holds one type that other units refer to by signature.
    pub is_type_unit: bool,
    pub outline: OnceLock<Outline>,
    pub names: Names,
    pub symbols: OnceLock<symbols::Directory<'a>>,
    pub lines: Lines<'a>,
    /// Of the aggregates that it declares, and of those that it defines.
    pub uses: [OnceLock<Vec<Use>>; 2],
    pub unsized_structs: OnceLock<HashSet<TypeId>>,
}

impl<'a> Unit<'a> {
    pub fn new(
        files: &Files<'a>,
        file: &File<'a>,
        index: usize,
        abbreviations: Arc<Abbreviations>,
    ) -> Result<Self, Error> {
        let (offset, header, sections) = (file.slots[index].offset, file.slots[index].header, &file.sections);
        let section = if offset < id::TYPES_SECTION {
            sections.debug_info.reader()
        } else {
            sections.debug_types.reader()
        };
        let bytes =
            section.slice().get(header.offset().0..).and_then(|b| b.get(..header.length_including_self()));
        let (encoding, kind) = (header.encoding(), sections.file_type);
        let raw = gimli::Unit {
            abbreviations: NO_ABBREVIATIONS.clone(),
            name: None,
            comp_dir: None,
            low_pc: 0,
            str_offsets_base: gimli::DebugStrOffsetsBase::default_for_encoding_and_file(encoding, kind),
            addr_base: gimli::DebugAddrBase(0),
            loclists_base: gimli::DebugLocListsBase::default_for_encoding_and_file(encoding, kind),
            rnglists_base: gimli::DebugRngListsBase::default_for_encoding_and_file(encoding, kind),
            line_program: None,
            dwo_id: match header.type_() {
                gimli::UnitType::Skeleton(id) | gimli::UnitType::SplitCompilation(id) => Some(id),
                _ => None,
            },
            header,
        };
        let mut unit = Self {
            file: file.number,
            index,
            offset,
            bytes: bytes.unwrap_or_default(),
            sections: sections.clone(),
            raw,
            abbreviations,
            language: None,
            subscripts: Subscripts::default(),
            is_assembly: false,
            is_rewritten: false,
            is_partial: false,
            is_type_unit: false,
            outline: OnceLock::new(),
            names: Names::default(),
            symbols: OnceLock::new(),
            lines: Lines::default(),
            uses: Default::default(),
            unsized_structs: OnceLock::new(),
        };
        unit.read_bases(files).and_then(|()| unit.read_root(files)).ok_or(gimli::Error::MissingUnitDie)?;
        Ok(unit)
    }

    /// The bases come first: the root's other attributes may be relative to them.
    fn read_bases(&mut self, files: &Files<'a>) -> Option<()> {
        let root = self.root(files)?;
        let base =
            |name, gnu_name| root.number(name).or_else(|| root.number(gnu_name)).map(|base| base as usize);
        let strings = base(gimli::DW_AT_str_offsets_base, gimli::DW_AT_null);
        let addresses = base(gimli::DW_AT_addr_base, gimli::DW_AT_GNU_addr_base);
        let locations = base(gimli::DW_AT_loclists_base, gimli::DW_AT_null);
        let ranges = base(gimli::DW_AT_rnglists_base, gimli::DW_AT_GNU_ranges_base);
        let dwo_id = root.number(gimli::DW_AT_GNU_dwo_id).map(gimli::DwoId);
        let raw = &mut self.raw;
        raw.str_offsets_base.0 = strings.unwrap_or(raw.str_offsets_base.0);
        raw.addr_base.0 = addresses.unwrap_or(raw.addr_base.0);
        raw.loclists_base.0 = locations.unwrap_or(raw.loclists_base.0);
        raw.rnglists_base.0 = ranges.unwrap_or(raw.rnglists_base.0);
        raw.dwo_id = raw.dwo_id.or(dwo_id);
        Some(())
    }

    fn read_root(&mut self, files: &Files<'a>) -> Option<()> {
        let root = self.root(files)?;
        let text = |name| root.bytes(name).map(|bytes| Slice::new(bytes, gimli::LittleEndian));
        let (name, directory) = (text(gimli::DW_AT_name), text(gimli::DW_AT_comp_dir));
        let (low_pc, tag) = (root.address(gimli::DW_AT_low_pc), root.tag());
        let language = root.number(gimli::DW_AT_language).map(|code| DwLang(code as u16));
        (self.raw.name, self.raw.comp_dir, self.raw.low_pc) = (name, directory, low_pc.unwrap_or(0));
        self.language = language.map(language_of);
        self.subscripts = language.map(subscripts_of).unwrap_or_default();
        self.is_rewritten = self.abbreviations.has_erased_constants();
        self.is_assembly = language == Some(gimli::DW_LANG_Mips_Assembler);
        self.is_partial = tag == gimli::DW_TAG_partial_unit;
        self.is_type_unit = tag == gimli::DW_TAG_type_unit;
        Some(())
    }

    pub fn root<'d>(&'d self, files: &'d Files<'a>) -> Option<Entry<'d, 'a>> {
        Entry::at(files, self, self.raw.header.root_offset().0)
    }

    /// Every entry below the root.
    pub fn walk<'d>(&'d self, files: &'d Files<'a>) -> Walk<'d, 'a> {
        Walk::of_unit(files, self)
    }

    pub fn damaged(&self) -> Error {
        let name = self.raw.name.map_or("a unit".into(), |name| name.to_string_lossy());
        Error(format!("the DWARF of {name} is damaged"))
    }

    pub fn gimli(&self) -> UnitRef<'_, Slice<'a>> {
        UnitRef::new(&self.sections, &self.raw)
    }

    pub fn address(&self, value: AttributeValue<Slice<'a>>) -> Option<u64> {
        self.gimli().attr_address(value).ok().flatten()
    }
}

fn subscripts_of(code: DwLang) -> Subscripts {
    // Fortran 2018 and 2023 were registered after DWARF 5.
    const LATER_FORTRAN: [u16; 2] = [0x2d, 0x41];
    let is_fortran = LATER_FORTRAN.contains(&code.0)
        || matches!(
            code,
            gimli::DW_LANG_Fortran77
                | gimli::DW_LANG_Fortran90
                | gimli::DW_LANG_Fortran95
                | gimli::DW_LANG_Fortran03
                | gimli::DW_LANG_Fortran08
        );
    Subscripts {
        first: code.default_lower_bound().unwrap_or(is_fortran.into()) as i64,
        is_column_major: is_fortran,
    }
}

fn language_of(code: DwLang) -> Language {
    // C++17, C++20 and C++23 were registered after DWARF 5.
    const LATER_CPP: [u16; 3] = [0x2a, 0x2b, 0x3a];
    match code {
        gimli::DW_LANG_Rust => Language::Rust,
        gimli::DW_LANG_Go => Language::Go,
        gimli::DW_LANG_C_plus_plus
        | gimli::DW_LANG_C_plus_plus_03
        | gimli::DW_LANG_C_plus_plus_11
        | gimli::DW_LANG_C_plus_plus_14
        | gimli::DW_LANG_ObjC_plus_plus => Language::Cpp,
        _ if LATER_CPP.contains(&code.0) => Language::Cpp,
        _ => Language::C,
    }
}
