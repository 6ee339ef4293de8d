//! DWARF 2 to 5 as a [`Source`]. Only the units that a question touches are opened.

mod abbreviations;
mod aggregates;
mod arrays;
mod entry;
mod erased;
mod expression;
mod files;
mod folded;
mod functions;
mod go;
mod id;
mod index;
mod kin;
mod lines;
mod names;
mod opaque;
mod outline;
mod shapes;
mod symbols;
mod tails;
mod templates;
mod types;
mod unit;
mod variants;
mod walk;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use fieldprof_image::Image;
use gimli::Section;

use self::entry::Entry;
use self::files::{Files, Sections};
use self::index::Index;
use self::unit::Unit;
use crate::memo::Memo;
use crate::ranges::RangeMap;
use crate::source::{NamedType, Source};
use crate::{
    Coverage, DebugInfo, Error, Function, Global, Language, Prototype, RuntimeType, Signature, SourceFrame,
    SourceLine, Twin, Type, TypeId,
};

/// About this many bytes of `.debug_info` go with each type that an analysis reads.
const BYTES_PER_TYPE: usize = 256;
const EXPECTED_FUNCTIONS: usize = 4096;

pub(crate) struct Dwarf<'a> {
    files: Files<'a>,
    /// From `.debug_aranges`, with whether each unit is listed there.
    listed_code: OnceLock<(RangeMap<usize>, Vec<bool>)>,
    /// From the other units' own ranges.
    unlisted_code: OnceLock<RangeMap<usize>>,
    index: OnceLock<Index<'a>>,
    discarded: OnceLock<folded::Discarded>,
    implementors: OnceLock<folded::Implementors>,
    runtime_types: OnceLock<go::RuntimeTypes>,
    inlined_calls: Memo<OnceLock<lines::InlinedCalls>>,
    /// By unit and offset.
    thread_variables: Memo<OnceLock<Option<Global>>>,
    function_names: Memo<OnceLock<Option<Arc<str>>>>,
}

impl<'a> Dwarf<'a> {
    pub fn new(image: &'a Image, sections: Sections<'a>) -> Result<Self, Error> {
        let files = Files::new(image, sections);
        if let Some(error) = files.main.damage.filter(|_| files.main.slots.is_empty()) {
            return Err(error.into());
        }
        Ok(Self {
            files,
            listed_code: OnceLock::new(),
            unlisted_code: OnceLock::new(),
            index: OnceLock::new(),
            discarded: OnceLock::new(),
            implementors: OnceLock::new(),
            runtime_types: OnceLock::new(),
            inlined_calls: Memo::new(EXPECTED_FUNCTIONS),
            thread_variables: Memo::new(0),
            function_names: Memo::new(EXPECTED_FUNCTIONS),
        })
    }

    fn index(&self) -> &Index<'a> {
        self.index.get_or_init(|| Index::build(&self.files))
    }

    fn children_of(&self, id: TypeId) -> impl Iterator<Item = Entry<'_, 'a>> {
        self.files.entry(id).into_iter().flat_map(|entry| entry.children())
    }

    /// The main units that claim an address. Several do for an inline function that each compiled.
    fn units_at(&self, address: u64) -> impl Iterator<Item = usize> {
        let (listed, is_listed) = self.listed_code.get_or_init(|| self.read_address_ranges());
        let unlisted =
            move || self.unlisted_code.get_or_init(|| self.read_unit_ranges(is_listed)).covering(address);
        listed.covering(address).chain(std::iter::once_with(unlisted).flatten()).copied()
    }

    fn read_address_ranges(&self) -> (RangeMap<usize>, Vec<bool>) {
        let Files { main, image, .. } = &self.files;
        let (mut ranges, mut is_listed) = (Vec::new(), vec![false; main.slots.len()]);
        let mut headers = main.sections.debug_aranges.headers();
        while let Ok(Some(header)) = headers.next() {
            let offset = header.debug_info_offset().0 as u64;
            let Ok(index) = main.slots.binary_search_by_key(&offset, |slot| slot.offset) else { continue };
            is_listed[index] = true;
            let code = header
                .entries()
                .flatten()
                .map(|entry| entry.range())
                .filter(|range| image.is_code(range.begin));
            ranges.extend(code.map(|range| (range.begin..range.end, index)));
        }
        (RangeMap::new(ranges), is_listed)
    }

    fn read_unit_ranges(&self, is_listed: &[bool]) -> RangeMap<usize> {
        let Files { main, image, .. } = &self.files;
        let mut ranges = Vec::new();
        for (index, slot) in main.slots.iter().enumerate() {
            if !is_listed[index] && !matches!(slot.header.type_(), gimli::UnitType::Type { .. }) {
                let code =
                    self.files.visit(main, index, |unit| Some(unit.root(&self.files)?.ranges())).flatten();
                ranges.extend(
                    code.into_iter().flatten().filter(|r| image.is_code(r.start)).map(|r| (r, index)),
                );
            }
        }
        RangeMap::new(ranges)
    }

    fn unit_at(&self, address: u64) -> Option<&Unit<'a>> {
        self.files.full_unit(self.units_at(address).next()?).ok()
    }

    fn function_entry(&self, address: u64) -> Result<Option<Entry<'_, 'a>>, Error> {
        for index in self.units_at(address) {
            let unit = self.files.full_unit(index)?;
            let outline = unit.outline(&self.files);
            match outline.functions.covering(address).next() {
                Some(&offset) => return Ok(Entry::at(&self.files, unit, offset)),
                None if outline.is_damaged => return Err(unit.damaged()),
                None => {}
            }
        }
        Ok(None)
    }

    /// Whether a unit refers to a file that dwz made, and that is missing.
    fn lacks_supplement(&self, unit: &Unit<'a>) -> bool {
        let refers = |entry: Entry<'_, 'a>| {
            let forms = [gimli::DW_FORM_GNU_ref_alt, gimli::DW_FORM_ref_sup4, gimli::DW_FORM_ref_sup8];
            entry.fields().iter().any(|field| forms.contains(&field.form))
        };
        // Imports come first.
        unit.sections.sup.is_none() && unit.walk(&self.files).take_while(Entry::is_import).any(refers)
    }

    fn try_coverage(&self, address: u64) -> Result<Coverage, Error> {
        let unit = match (self.function_entry(address)?, self.units_at(address).next()) {
            (Some(function), _) => function.unit,
            (None, Some(index)) => self.files.full_unit(index)?,
            (None, None) => {
                return self.files.main.damage.map_or(Ok(Coverage::Nothing), |error| Err(error.into()));
            }
        };
        Ok(if self.lacks_supplement(unit) {
            Coverage::Unreadable("its types are in a supplementary (dwz) file that is missing".into())
        } else if unit.is_assembly {
            Coverage::Assembly
        } else if unit.language == Some(Language::Go) {
            // Its assembler calls its units Go as well, and its compiler has no mode without types.
            let is_assembly = self.innermost_line(address).is_some_and(|line| line.file.ends_with(".s"));
            if is_assembly { Coverage::Assembly } else { Coverage::Types }
        } else if unit.outline(&self.files).has_types {
            Coverage::Types
        } else {
            Coverage::LinesOnly(self.files.language(unit))
        })
    }
}

impl Source for Dwarf<'_> {
    fn expected_types(&self) -> usize {
        // Split units are in other files, of unknown size.
        (self.files.main.sections.debug_info.reader().len() / BYTES_PER_TYPE)
            .max(self.files.main.slots.len() * 256)
    }

    fn forget(&mut self) {
        self.files.forget();
        (self.inlined_calls, self.function_names) =
            (Memo::new(EXPECTED_FUNCTIONS), Memo::new(EXPECTED_FUNCTIONS));
    }

    fn read(&self, id: TypeId) -> Option<Type> {
        self.read_type(id)
    }

    fn named_types(&self) -> &[NamedType] {
        &self.index().types
    }

    fn meant_by(&self, declaration: TypeId, name: &str, namesakes: Vec<TypeId>) -> Vec<TypeId> {
        self.own_definitions(declaration, name, &namesakes)
    }

    fn typedef_of(&self, id: TypeId) -> Option<TypeId> {
        let entry = self.files.entry(id)?;
        let is_shared = entry.unit.is_partial || entry.unit.is_type_unit;
        entry.typedef_in_unit().or_else(|| is_shared.then(|| self.index().typedefs.get(&id).copied())?)
    }

    fn language(&self, id: TypeId) -> Language {
        self.files.entry(id).map_or(Language::C, |entry| entry.language())
    }

    fn is_variadic(&self, id: TypeId) -> bool {
        self.children_of(id).any(|child| child.tag() == gimli::DW_TAG_unspecified_parameters)
    }

    fn enumerators(&self, id: TypeId) -> Vec<(Arc<str>, i64)> {
        let enumerator =
            |child: Entry<'_, '_>| Some((child.name()?, child.number(gimli::DW_AT_const_value)? as i64));
        self.children_of(id).filter_map(enumerator).collect()
    }

    fn variant_tags(&self, id: TypeId) -> Vec<Option<String>> {
        let parts = self.children_of(id).filter(|child| child.tag() == gimli::DW_TAG_variant_part);
        parts.flat_map(variants::variants).map(|(_, tag)| tag.map(|tag| tag.to_string())).collect()
    }

    fn declared_at(&self, id: TypeId) -> Option<SourceLine> {
        self.files.entry(id)?.place(gimli::DW_AT_decl_file, gimli::DW_AT_decl_line)
    }

    fn is_declared_plainly(&self, class: TypeId) -> bool {
        self.files.entry(class).is_some_and(aggregates::is_declared_plainly)
    }

    fn own_virtual_method(&self, class: TypeId, slot: u64) -> Option<Signature> {
        aggregates::virtual_method(self.files.entry(class)?, slot)
    }

    fn template_argument(&self, id: TypeId, position: usize) -> Option<TypeId> {
        let entry = self.files.entry(id)?;
        if entry.language() == Language::Go {
            return entry.reference(go::ELEMENT).filter(|_| position == 0);
        }
        let arguments = entry.unpacked_children(gimli::DW_TAG_GNU_template_parameter_pack);
        Some(
            arguments
                .filter(|child| child.tag() == gimli::DW_TAG_template_type_parameter)
                .nth(position)?
                .ty(),
        )
    }

    fn headers_before(&self, pointer: TypeId) -> Vec<(TypeId, u64)> {
        self.find_headers(pointer).unwrap_or_default()
    }

    fn extensions_of(&self, base: TypeId) -> Vec<TypeId> {
        self.find_extensions(base).unwrap_or_default()
    }

    fn runtime_type(&self, descriptor: u64) -> Option<RuntimeType> {
        self.runtime_types.get_or_init(|| self.list_runtime_types()).get(&descriptor).copied()
    }

    fn descriptor_of(&self, id: TypeId) -> Option<u64> {
        self.files.entry(id)?.descriptor(self.first_descriptor())
    }

    fn language_at(&self, address: u64) -> Option<Language> {
        self.unit_at(address).filter(|unit| !unit.is_assembly)?.language
    }

    fn aggregate_in_unit(&self, name: &str, from: u64) -> Option<TypeId> {
        self.unit_at(from)?.aggregate_named(&self.files, name)
    }

    fn extent_at(&self, address: u64) -> Option<(u64, Vec<Range<u64>>)> {
        let function = self.function_entry(address).ok()?.filter(|entry| !entry.unit.is_assembly)?;
        let ranges = function.ranges();
        Some((function.entry_address(&ranges)?, ranges.into_vec()))
    }

    fn coverage(&self, address: u64) -> Coverage {
        self.try_coverage(address).unwrap_or_else(|error| Coverage::Unreadable(error.0))
    }

    fn function_at(&self, address: u64, types: &DebugInfo) -> Result<Option<Function>, Error> {
        let entry = self.function_entry(address)?.filter(|entry| !entry.unit.is_assembly);
        entry.map(|entry| entry.function(types)).transpose()
    }

    fn prototype_at(&self, entry: u64, types: &DebugInfo) -> Option<Prototype> {
        let function = self.function_entry(entry).ok()??;
        let registers = self.files.image.isa()?.registers();
        let frame_registers = [registers.stack_pointer, registers.frame_pointer].map(u16::from);
        let has_types = function.language() == Language::Go || function.unit.outline(&self.files).has_types;
        has_types.then(|| function.prototype_entered_at(entry, types, &frame_registers))?
    }

    fn prototype_named(&self, name: &str, from: u64) -> Option<Prototype> {
        Some(self.symbol_entry(name, from, gimli::DW_TAG_subprogram)?.prototype())
    }

    fn twins_at(&self, entry: u64) -> Vec<Twin> {
        self.functions_folded_at(entry)
    }

    fn callee_before(&self, return_address: u64) -> Option<Twin> {
        self.function_called_before(return_address)
    }

    fn implementors_at(&self, entry: u64) -> &[TypeId] {
        self.types_with_method_at(entry)
    }

    fn global_at(&self, address: u64, from: u64) -> Option<Global> {
        self.variable_at(address, from)
    }

    fn thread_local_at(&self, offset: u64, from: u64) -> Option<Global> {
        self.thread_variable_at(offset, from)
    }

    fn global_named(&self, name: &str, from: u64) -> Option<Global> {
        self.variable_named(name, from)
    }

    fn line_at(&self, address: u64) -> Option<SourceLine> {
        self.innermost_line(address)
    }

    fn source_at(&self, address: u64) -> Vec<SourceFrame> {
        self.frames_at(address)
    }

    fn source_files(&self) -> Vec<Vec<Arc<str>>> {
        self.files_of_units()
    }

    fn source_evidence(&self, address: u64, file: &str) -> crate::SourceEvidence {
        self.evidence_at(address, file)
    }
}
