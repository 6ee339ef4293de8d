//! C and C++.
//!
//! `parsed` expands macros and parses. `walk`, with `values` and `calls`, then notes `events` for the
//! whole program, and `reliances` picks those that concern one type. `members` cuts its text.

mod calls;
mod construction;
mod container;
mod declarator;
mod deduced;
mod events;
mod lists;
mod macros;
mod members;
mod parsed;
mod prefetch;
mod reliances;
mod routines;
mod tables;
mod tokens;
mod values;
mod walk;

use std::path::Path;
use std::sync::Arc;

use fieldprof_types::{DebugInfo, Layout};

use self::parsed::Parsed;
pub(crate) use self::parsed::{UNITS, is_cpp_unit};
use self::reliances::Events;
use self::tables::{At, Tables};
use self::walk::Walker;
use crate::definition::{Definition, Dialect, Parting, Slot};
use crate::dependence::{Dependence, Hold, Lack, Place, Reliance};
use crate::patch::Patch;
use crate::project::File;
use crate::syntax::Walk;

/// All that has been read from a program's files.
pub(crate) struct Index {
    files: Vec<Parsed>,
    tables: Tables,
    events: Events,
}

pub(crate) struct Extras {
    /// Just after `struct` or `class`.
    keyword_end: usize,
    is_cpp: bool,
    has_list_of_values: bool,
    initialiser_lists: Vec<(Arc<File>, construction::ListTexts)>,
}

impl Index {
    pub fn new(files: &[Arc<File>], is_cpp: bool) -> Result<Self, Lack> {
        let (files, mut tables, mut events) =
            (parsed::parse_all(files, is_cpp)?, Tables::default(), Vec::new());
        files.iter().enumerate().for_each(|(number, file)| Walker::run(file, number, &mut tables, None));
        for (number, file) in files.iter().enumerate() {
            Walker::run(file, number, &mut tables, Some(&mut events));
        }
        Ok(Self { files, tables, events: Events::new(events) })
    }

    fn place(&self, at: At) -> Place {
        self.files[at.file].place(at.offset)
    }

    pub fn definition(&self, path: &Path, debug: &DebugInfo, layout: &Layout) -> Option<Definition> {
        let (file, parsed) = self.files.iter().enumerate().find(|(_, parsed)| parsed.file.path == path)?;
        let record = members::find(parsed, layout)?;
        let at = At { file, offset: record.start_byte() };
        let name = record.field("name").map(|name| parsed.text(declarator::last_name(name)).to_owned());
        let name = name.unwrap_or_else(|| walk::anonymous(at)).into();
        let (body, mut dependences) = members::cut(parsed, layout, record)?;
        dependences.extend(reliances::dependences(self, debug, layout, &name));
        dependences.extend(
            parsed.is_cpp.then(|| construction::dependences(self, layout, &name, at)).into_iter().flatten(),
        );

        let is_wrapper = |node: &tree_sitter::Node| {
            node.kind().ends_with("declaration") || node.kind() == "type_definition"
        };
        let outer = record.parent().filter(is_wrapper).unwrap_or(record);
        let (bytes, mut whole) = (&parsed.file.bytes, parsed.origin(outer));
        if bytes[whole.end - 1] != b';' {
            whole.end += bytes[whole.end..].iter().position(|&byte| byte == b';').map_or(0, |at| at + 1);
        }
        let keyword = parsed.written(record.child(0)?)?;
        let outside = [&bytes[whole.start..body.range.start], &bytes[body.range.end..whole.end]].concat();
        if is_packed(&outside, &bytes[..whole.start]) {
            dependences.push(Dependence {
                place: self.place(at),
                reliance: Reliance::Packed,
                hold: Hold::Everything,
            });
        }
        let values = lists::movable(self, layout, &name);
        let has_list_of_values =
            !values.is_empty() || dependences.iter().any(|it| it.reliance == Reliance::Positional);
        let lists = construction::initialiser_lists(self, layout, &name).into_iter().chain(values);
        let extras = Extras {
            keyword_end: keyword.end,
            is_cpp: parsed.is_cpp,
            has_list_of_values,
            initialiser_lists: lists.map(|(file, list)| (self.files[file].file.clone(), list)).collect(),
        };
        Some(Definition::new(body, whole, Dialect::C(extras), dependences))
    }
}

/// Packing that moves no member leaves no trace in debug info.
fn is_packed(declaration: &[u8], before: &[u8]) -> bool {
    let pragmas =
        regex::bytes::Regex::new(r"(?m-u)^\s*#\s*pragma\s+pack\s*\(([^)]*)\)").expect("a valid pattern");
    let last = pragmas.captures_iter(before).last().map(|pragma| pragma[1].to_vec());
    let has_word = declaration.to_ascii_lowercase().windows(6).any(|word| word == b"packed");
    has_word || last.is_some_and(|arguments| arguments.iter().any(u8::is_ascii_digit))
}

impl Extras {
    pub fn rearrange(
        &self,
        definition: &Definition,
        slots: &[Slot],
        alignment: Option<u64>,
        patch: &mut Patch,
    ) {
        let mut lists = Patch::default();
        let rank =
            |member: usize| slots.iter().position(|slot| matches!(slot, &Slot::Member(it) if it == member));
        for (file, list) in &self.initialiser_lists {
            let mut sorted = list.clone();
            sorted.sort_by_key(|(member, _)| rank(*member));
            let is_conditional =
                list.windows(2).any(|pair| file.bytes[pair[0].1.start..pair[1].1.end].contains(&b'#'));
            for ((_, place), (_, text)) in list.iter().zip(&sorted).filter(|(a, b)| a != b && !is_conditional)
            {
                lists.replace(file, place.clone(), &file.bytes[text.clone()]);
            }
        }
        let declare = |slot: &Slot| match slot {
            // A list of values passes over bitfields that have no name.
            &Slot::Padding { bytes, .. } if self.has_list_of_values => {
                let runs = [("char", ":8", bytes % 8), ("long long", ":64", bytes / 8)]
                    .into_iter()
                    .filter(|it| it.2 > 0);
                let runs = runs
                    .map(|(ty, width, count)| format!("{ty} {};", vec![width; count as usize].join(", ")));
                format!("{} /* {bytes} bytes of padding */", Vec::from_iter(runs).join(" "))
            }
            Slot::Padding { name, bytes } => format!("char {name}[{bytes}];"),
            _ => String::new(),
        };
        definition.arrange(slots, declare, lists, patch);
        if let Some(bytes) = alignment {
            patch.insert(
                &definition.body.file,
                self.keyword_end,
                format!(" __attribute__((aligned({bytes})))"),
            );
        }
    }

    /// Shows the two types. Each allocation and copy has to change too, which is no mechanical edit.
    pub fn split(&self, definition: &Definition, parting: &Parting, patch: &mut Patch) -> Dependence {
        let (Parting { cold_type, pointer, .. }, file) = (parting, &definition.body.file);
        let keyword = if self.is_cpp { "" } else { "struct " };
        definition.arrange(
            parting.hot,
            |_| format!("{keyword}{cold_type} *{pointer};"),
            Patch::default(),
            patch,
        );
        let text = [
            format!("struct {cold_type} {{\n").into_bytes(),
            definition.body.extract(parting.cold),
            b"};\n\n".into(),
        ];
        patch.insert(file, definition.whole.start, text.concat());
        Dependence { place: definition.place(), reliance: Reliance::Unrewritable, hold: Hold::Everything }
    }
}
