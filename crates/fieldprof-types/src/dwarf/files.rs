//! The files that hold a binary's DWARF, and their units, each opened on first use.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use fieldprof_image::{Image, Slice};
use gimli::{DebugInfoOffset, DebugTypeSignature, DwarfPackage, Reader, Section, UnitHeader, UnitType};
use hashbrown::HashMap;

use super::abbreviations::Abbreviations;
use super::entry::Entry;
use super::id;
use super::unit::Unit;
use crate::memo::{Memo, remember};
use crate::{Error, Language, TypeId};

pub(super) const MAIN_FILE: u32 = 1;
pub(super) const SUPPLEMENT: u32 = 2;
/// Then comes a number for each main unit's split file, and one for each type unit of a package.
const FIRST_SPLIT_FILE: u32 = 3;

/// While headers are listed, pages are given back in steps of this many bytes.
const RELEASE_STEP: usize = 8 << 20;

pub(super) type Sections<'a> = gimli::Dwarf<Slice<'a>>;
type Lazy<T> = OnceLock<Result<Box<T>, Error>>;

pub(super) struct Files<'a> {
    pub image: &'a Image,
    pub main: File<'a>,
    supplement: Option<File<'a>>,
    package: OnceLock<Option<DwarfPackage<Slice<'a>>>>,
    packaged_types: Memo<OnceLock<Option<File<'a>>>>,
    partial_languages: OnceLock<HashMap<TypeId, Language>>,
}

pub(super) struct File<'a> {
    pub number: u32,
    pub sections: Arc<Sections<'a>>,
    /// In order of offset.
    pub slots: Vec<UnitSlot<'a>>,
    /// Why some unit has no slot.
    pub damage: Option<gimli::Error>,
    signatures: HashMap<DebugTypeSignature, u64>,
    /// The tables that several units use.
    shared_abbreviations: HashMap<AbbreviationsKey, OnceLock<Result<Arc<Abbreviations>, Error>>>,
}

type AbbreviationsKey = (usize, gimli::Encoding);

pub(super) struct UnitSlot<'a> {
    pub offset: u64,
    pub header: UnitHeader<Slice<'a>>,
    unit: Lazy<Unit<'a>>,
    split: Lazy<File<'a>>,
}

fn abbreviations_key(header: &UnitHeader<Slice<'_>>) -> AbbreviationsKey {
    (header.debug_abbrev_offset().0, header.encoding())
}

/// The headers in `.debug_info`. One that cannot be read is stepped over, if its length can be.
fn headers<'a>(
    sections: &Sections<'a>,
) -> impl Iterator<Item = gimli::Result<UnitHeader<Slice<'a>>>> + use<'a> {
    let info = sections.debug_info;
    let mut rest = *info.reader();
    std::iter::from_fn(move || {
        loop {
            let offset = DebugInfoOffset(info.reader().len() - rest.len());
            match rest.read_initial_length().and_then(|(length, _)| rest.skip(length).map(|()| length)) {
                // Linkers may pad between units.
                Ok(0) => {}
                Ok(_) => return Some(info.header_from_offset(offset)),
                Err(_) if offset.0 == info.reader().len() => return None,
                Err(error) => {
                    rest.empty();
                    return Some(Err(error));
                }
            }
        }
    })
}

impl<'a> File<'a> {
    fn new(image: &Image, number: u32, sections: Arc<Sections<'a>>) -> Self {
        let mut damage = None;
        let info = headers(&sections).filter_map(|header| header.map_err(|error| damage = Some(error)).ok());
        let info = info.map(|header| (0, header));
        let types = sections.type_units().map_while(Result::ok).map(|header| (id::TYPES_SECTION, header));
        let (mut slots, mut signatures, mut uses) = (Vec::new(), HashMap::new(), HashMap::new());
        let mut touched = sections.debug_info.reader().slice();
        let mut released = 0;
        for (base, header) in info.chain(types) {
            let offset = base + header.offset().0 as u64;
            if let UnitType::Type { type_signature, type_offset }
            | UnitType::SplitType { type_signature, type_offset } = header.type_()
            {
                signatures.entry(type_signature).or_insert(offset.saturating_add(type_offset.0 as u64));
            }
            *uses.entry(abbreviations_key(&header)).or_insert(0u64) += 1;
            slots.push(UnitSlot { offset, header, unit: OnceLock::new(), split: OnceLock::new() });
            // Each header that is read maps the pages around it too.
            if base == 0 && offset as usize - released > RELEASE_STEP {
                let (done, rest) = touched.split_at(offset as usize - released);
                image.release(done);
                (touched, released) = (rest, offset as usize);
            }
        }
        let shared = uses.into_iter().filter(|&(_, uses)| uses > 1).map(|(key, _)| (key, OnceLock::new()));
        Self { number, sections, slots, damage, signatures, shared_abbreviations: shared.collect() }
    }

    pub fn slot_index(&self, offset: u64) -> Option<usize> {
        self.slots.partition_point(|slot| slot.offset <= offset).checked_sub(1)
    }

    /// Whether it is worth giving back pages that have been read.
    pub fn is_large(&self) -> bool {
        self.sections.debug_info.reader().len() > RELEASE_STEP
    }

    /// The part of `.debug_info` that holds some of the units.
    pub fn bytes_of(&self, units: std::ops::Range<usize>) -> &'a [u8] {
        let info = self.sections.debug_info.reader().slice();
        let start = |index: usize| {
            self.slots.get(index).map_or(info.len(), |slot| info.len().min(slot.offset as usize))
        };
        &info[start(units.start)..start(units.end)]
    }

    fn abbreviations(&self, header: &UnitHeader<Slice<'a>>) -> Result<Arc<Abbreviations>, Error> {
        let parse = || {
            let mut input = *self.sections.debug_abbrev.reader();
            input.skip(header.debug_abbrev_offset().0)?;
            Ok(Arc::new(Abbreviations::parse(input, header)?))
        };
        match self.shared_abbreviations.get(&abbreviations_key(header)) {
            Some(shared) => shared.get_or_init(parse).clone(),
            None => parse(),
        }
    }
}

impl<'a> Files<'a> {
    pub fn new(image: &'a Image, sections: Sections<'a>) -> Self {
        Self {
            image,
            supplement: sections.sup.clone().map(|sections| File::new(image, SUPPLEMENT, sections)),
            main: File::new(image, MAIN_FILE, Arc::new(sections)),
            package: OnceLock::new(),
            packaged_types: Memo::new(256),
            partial_languages: OnceLock::new(),
        }
    }

    /// Frees the main units' tables, except the outlines and uses, which are small and cost a walk each.
    pub fn forget(&mut self) {
        for unit in self.main.slots.iter_mut().filter_map(|slot| slot.unit.get_mut()?.as_mut().ok()) {
            (unit.names, unit.symbols, unit.lines) = Default::default();
        }
        let sections = &self.main.sections;
        for section in
            [sections.debug_info.reader(), sections.debug_abbrev.reader(), sections.debug_line.reader()]
        {
            self.image.release(section.slice());
        }
        let lists = [".debug_loclists", ".debug_loc", ".debug_rnglists", ".debug_ranges"];
        lists.iter().filter_map(|name| self.image.section(name)).for_each(|it| self.image.release(it.1));
    }

    pub fn file(&self, number: u32) -> Option<&File<'a>> {
        match number {
            MAIN_FILE => Some(&self.main),
            SUPPLEMENT => self.supplement.as_ref(),
            _ => {
                let index = number.checked_sub(FIRST_SPLIT_FILE)? as usize;
                match index.checked_sub(self.main.slots.len()) {
                    None => self.split_file(self.unit(&self.main, index).ok()?)?.ok(),
                    Some(row) => self.packaged_type(row as u32),
                }
            }
        }
    }

    /// The files, other than the main one and its split files, that may hold types.
    pub fn other_files(&self) -> impl Iterator<Item = &File<'a>> {
        let rows = self.package().map_or(0, |package| package.tu_index.unit_count());
        self.supplement.iter().chain((1..=rows).map_while(|row| self.packaged_type(row)))
    }

    pub fn unit<'d>(&'d self, file: &'d File<'a>, index: usize) -> Result<&'d Unit<'a>, Error> {
        let unit = remember(&file.slots[index].unit, || self.open(file, index).map(Box::new));
        unit.as_deref().map_err(Clone::clone)
    }

    /// Lends a unit without keeping it, for passes over the whole binary.
    pub fn visit<T>(&self, file: &File<'a>, index: usize, visit: impl FnOnce(&Unit<'a>) -> T) -> Option<T> {
        match file.slots[index].unit.get() {
            Some(unit) => unit.as_deref().ok().map(visit),
            None => self.open(file, index).ok().as_ref().map(visit),
        }
    }

    fn open(&self, file: &File<'a>, index: usize) -> Result<Unit<'a>, Error> {
        let mut unit = Unit::new(self, file, index, file.abbreviations(&file.slots[index].header)?)?;
        if let Some(skeleton) = self.skeleton(&unit) {
            unit.raw.copy_relocated_attributes(&skeleton.raw);
            unit.raw.comp_dir = unit.raw.comp_dir.or(skeleton.raw.comp_dir);
        }
        Ok(unit)
    }

    /// The main unit whose split file holds this one.
    pub fn skeleton(&self, unit: &Unit<'a>) -> Option<&Unit<'a>> {
        let index = unit.file.checked_sub(FIRST_SPLIT_FILE)? as usize;
        (index < self.main.slots.len()).then(|| self.unit(&self.main, index).ok())?
    }

    /// The file that a main unit stands for, if it is a skeleton.
    pub fn split_file(&self, skeleton: &Unit<'a>) -> Option<Result<&File<'a>, Error>> {
        let dwo_id = skeleton.raw.dwo_id.filter(|_| skeleton.file == MAIN_FILE)?;
        let file = self.main.slots[skeleton.index].split.get_or_init(|| {
            let path = |bytes| Path::new(OsStr::from_bytes(bytes));
            let root = skeleton.root(self);
            let name =
                root.and_then(|e| e.bytes(gimli::DW_AT_dwo_name).or(e.bytes(gimli::DW_AT_GNU_dwo_name)));
            let directory = skeleton.raw.comp_dir.map(|directory| path(directory.slice()));
            let sections = self.image.split_dwarf(
                &self.main.sections,
                dwo_id,
                path(name.unwrap_or_default()),
                directory,
            )?;
            Ok(Box::new(File::new(self.image, FIRST_SPLIT_FILE + skeleton.index as u32, Arc::new(sections))))
        });
        Some(file.as_deref().map_err(Clone::clone))
    }

    /// The unit with a main unit's entries: itself, or the split unit that it stands for.
    pub fn full_unit(&self, index: usize) -> Result<&Unit<'a>, Error> {
        let unit = self.unit(&self.main, index)?;
        let Some(file) = self.split_file(unit).transpose()? else { return Ok(unit) };
        let is_code = |slot: &UnitSlot<'_>| {
            matches!(slot.header.type_(), UnitType::Compilation | UnitType::SplitCompilation(_))
        };
        self.unit(file, file.slots.iter().position(is_code).ok_or(gimli::Error::MissingUnitDie)?)
    }

    fn package(&self) -> Option<&DwarfPackage<Slice<'a>>> {
        self.package.get_or_init(|| self.image.dwarf_package()).as_ref()
    }

    fn packaged_type(&self, row: u32) -> Option<&File<'a>> {
        let load = || {
            let sections = self.package()?.tu_sections(row, &self.main.sections).ok()?;
            let number = (FIRST_SPLIT_FILE + self.main.slots.len() as u32).checked_add(row)?;
            Some(File::new(self.image, number, Arc::new(sections)))
        };
        remember(self.packaged_types.slot(row.into()), load).as_ref()
    }

    pub fn signed_type(&self, file: u32, signature: DebugTypeSignature) -> Option<TypeId> {
        let within = |file: &File<'_>| id::pack(file.number, *file.signatures.get(&signature)?);
        within(self.file(file)?)
            .or_else(|| within(self.packaged_type(self.package()?.tu_index.find(signature.0)?)?))
    }

    pub fn entry(&self, id: TypeId) -> Option<Entry<'_, 'a>> {
        let file = self.file(id::file(id))?;
        let unit = self.unit(file, file.slot_index(id::offset(id))?).ok()?;
        Entry::at(self, unit, (id::offset(id) - unit.offset) as usize)
    }

    /// A partial unit states no language, so it has that of the first unit that imports it.
    pub fn language(&self, unit: &Unit<'a>) -> Language {
        let imported = || {
            let languages = self.partial_languages.get_or_init(|| self.find_partial_languages());
            languages.get(&unit.root(self)?.id()).copied()
        };
        unit.language.or_else(|| unit.is_partial.then(imported)?).unwrap_or(Language::C)
    }

    fn find_partial_languages(&self) -> HashMap<TypeId, Language> {
        let imports = |root: Option<Entry<'_, 'a>>| -> Vec<TypeId> {
            let children = root.into_iter().flat_map(|root| root.children());
            children
                .filter_map(|child| child.reference(gimli::DW_AT_import).filter(|_| child.is_import()))
                .collect()
        };
        let mut languages = HashMap::new();
        for index in 0..self.main.slots.len() {
            let found =
                self.visit(&self.main, index, |unit| Some((unit.language?, imports(unit.root(self)))));
            let Some((language, mut pending)) = found.flatten() else { continue };
            while let Some(root) = pending.pop() {
                if languages.try_insert(root, language).is_ok() {
                    pending.extend(imports(self.entry(root)));
                }
            }
        }
        languages
    }
}
