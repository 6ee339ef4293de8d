//! From addresses and entries to places in the source.

use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use fieldprof_image::Slice;
use gimli::{DwAt, LittleEndian};
use hashbrown::HashMap;

use super::Dwarf;
use super::entry::{Entry, MAX_RANGES};
use super::files::Files;
use super::unit::Unit;
use super::walk::Walk;
use crate::memo::remember;
use crate::ranges::RangeMap;
use crate::{Language, SourceEvidence, SourceFrame, SourceLine, shorten};

#[derive(Default)]
pub(super) struct Lines<'a> {
    table: OnceLock<Option<Box<Mutex<Table<'a>>>>>,
    /// By the numbers that entries use.
    files: OnceLock<Vec<Option<File>>>,
}

struct File {
    path: Arc<str>,
    md5: Option<[u8; 16]>,
}

struct Table<'a> {
    context: addr2line::Context<Slice<'a>>,
    paths: HashMap<String, Arc<str>>,
}

/// The inlined calls of one function: the depth and offset of each one's entry.
pub(super) type InlinedCalls = RangeMap<(usize, usize)>;

/// Drops the `.` components that build systems leave, so that one file has one name.
fn tidy(path: &Path) -> Arc<str> {
    path.components().filter(|part| *part != Component::CurDir).collect::<PathBuf>().to_string_lossy().into()
}

impl<'a> Unit<'a> {
    /// addr2line opens every unit that it is given, so it is given just this one.
    fn open_line_table(&self) -> Option<Box<Mutex<Table<'a>>>> {
        let whole = &self.sections;
        let sections = gimli::Dwarf {
            debug_info: gimli::DebugInfo::new(self.bytes, LittleEndian),
            debug_aranges: Default::default(),
            debug_types: Default::default(),
            abbreviations_cache: Default::default(),
            sup: whole
                .sup()
                .map(|sup| Arc::new(gimli::Dwarf { debug_str: sup.debug_str, ..Default::default() })),
            ..**whole
        };
        let context = addr2line::Context::from_dwarf(sections).ok()?;
        Some(Box::new(Mutex::new(Table { context, paths: HashMap::new() })))
    }

    pub fn line_at(&self, address: u64) -> Option<SourceLine> {
        let table = self.lines.table.get_or_init(|| self.open_line_table()).as_ref()?;
        let Table { context, paths } = &mut *table.lock().unwrap_or_else(PoisonError::into_inner);
        let location = context.find_location(address).ok()??;
        let path = location.file?;
        let file = paths.entry_ref(path).or_insert_with(|| tidy(Path::new(path))).clone();
        Some(SourceLine { file, line: location.line.unwrap_or(0) })
    }

    fn file_name(&self, files: &Files<'a>, number: u64) -> Option<Arc<str>> {
        // A split unit uses its skeleton's table; a split type unit has one of its own.
        let unit = files.skeleton(self).filter(|_| !self.is_type_unit).unwrap_or(self);
        Some(unit.source_files(files).get(number as usize)?.as_ref()?.path.clone())
    }

    fn source_files(&self, files: &Files<'a>) -> &[Option<File>] {
        self.lines.files.get_or_init(|| self.list_files(files).unwrap_or_default())
    }

    fn list_files(&self, files: &Files<'a>) -> Option<Vec<Option<File>>> {
        let offset = gimli::DebugLineOffset(self.root(files)?.number(gimli::DW_AT_stmt_list)? as usize);
        let raw = &self.raw;
        let program =
            self.sections.debug_line.program(offset, raw.address_size(), raw.comp_dir, raw.name).ok()?;
        let header = program.header();
        let text = |value| self.gimli().attr_string(value).ok().map(|text| text.to_string_lossy());
        let path = |number| {
            let file = header.file(number)?;
            let directory =
                file.directory(header).filter(|_| file.directory_index() != 0 || raw.comp_dir.is_none());
            let parts =
                [raw.comp_dir.map(|d| d.to_string_lossy()), directory.and_then(text), text(file.path_name())];
            let path = tidy(&parts.iter().flatten().map(|part| &**part).collect::<PathBuf>());
            Some(File { path, md5: Some(*file.md5()).filter(|md5| *md5 != [0; 16]) })
        };
        Some((0..=header.file_names().len() as u64).map(path).collect())
    }
}

impl Entry<'_, '_> {
    pub fn place(&self, file: DwAt, line: DwAt) -> Option<SourceLine> {
        let with_file = self.with(file)?;
        let file = with_file.unit.file_name(self.files, with_file.number(file)?)?;
        Some(SourceLine {
            file,
            line: self.with(line).and_then(|entry| entry.number(line)).unwrap_or(0) as u32,
        })
    }

    fn inlined_calls(&self) -> InlinedCalls {
        let mut calls = Vec::new();
        let mut walk = Walk::below(self);
        while let Some(entry) = walk.next().filter(|_| calls.len() <= MAX_RANGES) {
            match entry.tag() {
                gimli::DW_TAG_inlined_subroutine => {
                    calls.extend(entry.ranges().into_iter().map(|range| (range, (walk.depth, entry.offset))));
                }
                gimli::DW_TAG_lexical_block => {}
                _ => walk.skip_children(&entry),
            }
        }
        RangeMap::new(calls)
    }

    /// The word that names a function in its source. Operators, closures and generated code have none.
    fn written_name(&self) -> Option<String> {
        let name = self.with(gimli::DW_AT_name)?.name()?;
        let word = name.split('<').next()?;
        let is_word = word.chars().all(|character| character.is_alphanumeric() || character == '_');
        let is_written = !self.origins().any(|entry| entry.flag(gimli::DW_AT_artificial));
        (is_word && is_written && !word.is_empty() && word != "operator").then(|| word.to_owned())
    }

    fn function_name(&self) -> Option<Arc<str>> {
        // Rust's namespaces say `{impl#3}` where its symbols name the type.
        let symbol = self.linkage_name().filter(|_| self.language() == Language::Rust);
        match symbol {
            Some(symbol) => Some(fieldprof_image::demangle(&String::from_utf8_lossy(symbol)).into()),
            None if self.language() == Language::Go => {
                Some(crate::without_import_paths(&self.with(gimli::DW_AT_name)?.name()?).into())
            }
            None => Some(shorten(&self.with(gimli::DW_AT_name)?.qualified_name()?).into()),
        }
    }
}

impl<'a> Dwarf<'a> {
    pub(super) fn innermost_line(&self, address: u64) -> Option<SourceLine> {
        self.units_at(address)
            .find_map(|index| self.files.unit(&self.files.main, index).ok()?.line_at(address))
    }

    /// The inlined calls at an address, innermost first, and then the real function.
    fn calls_at(&self, address: u64) -> Vec<Entry<'_, 'a>> {
        let Ok(Some(function)) = self.function_entry(address) else { return Vec::new() };
        let calls = remember(self.inlined_calls.slot(function.id().0), || function.inlined_calls());
        let mut calls: Vec<_> = calls.covering(address).copied().collect();
        calls.sort_unstable_by(|a, b| b.cmp(a));
        calls.dedup_by_key(|(depth, _)| *depth);
        let calls = calls.into_iter().filter_map(|(_, offset)| Entry::at(&self.files, function.unit, offset));
        calls.chain([function]).collect()
    }

    pub(super) fn files_of_units(&self) -> Vec<Vec<Arc<str>>> {
        let paths = |unit: &Unit<'a>| {
            Some(unit.list_files(&self.files)?.into_iter().flatten().map(|file| file.path).collect())
        };
        let main = &self.files.main;
        (0..main.slots.len()).filter_map(|index| self.files.visit(main, index, paths)?).collect()
    }

    pub(super) fn evidence_at(&self, address: u64, path: &str) -> SourceEvidence {
        let units = self.units_at(address).filter_map(|index| self.files.unit(&self.files.main, index).ok());
        let mut files = units.flat_map(|unit| unit.source_files(&self.files)).flatten();
        let declared_here = |entry: Entry<'_, '_>| {
            let place = entry.place(gimli::DW_AT_decl_file, gimli::DW_AT_decl_line)?;
            (*place.file == *path && place.line > 0).then_some((entry.written_name()?, place.line))
        };
        SourceEvidence {
            md5: files.find_map(|file| file.md5.filter(|_| *file.path == *path)),
            functions: self.calls_at(address).into_iter().filter_map(declared_here).collect(),
        }
    }

    pub(super) fn frames_at(&self, address: u64) -> Vec<SourceFrame> {
        let (mut place, calls) = (self.innermost_line(address), self.calls_at(address));
        if calls.is_empty() {
            return Vec::from_iter(place.map(|place| SourceFrame {
                function: None,
                place: Some(place),
                result: crate::TypeId::VOID,
                first_type_argument: None,
            }));
        }
        let frame = |entry: Entry<'_, '_>| {
            let origin = entry.follow(gimli::DW_AT_abstract_origin).unwrap_or(entry);
            let function =
                remember(self.function_names.slot(origin.id().0), || origin.function_name()).clone();
            let caller = entry
                .has(gimli::DW_AT_call_file)
                .then(|| entry.place(gimli::DW_AT_call_file, gimli::DW_AT_call_line));
            let argument = |it: Entry<'_, '_>| {
                Some(it.children().find(|it| it.tag() == gimli::DW_TAG_template_type_parameter)?.ty())
            };
            SourceFrame {
                function,
                place: std::mem::replace(&mut place, caller.flatten()),
                result: entry.inherited_type(),
                first_type_argument: (origin.language() == Language::Rust)
                    .then(|| origin.origins().find_map(argument))
                    .flatten(),
            }
        };
        calls.into_iter().map(frame).collect()
    }
}
