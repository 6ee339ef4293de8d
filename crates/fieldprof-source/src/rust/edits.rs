//! Reorders, pads and splits a Rust struct, with the places that make and use it.

use std::ops::Range;
use std::sync::Arc;

use fieldprof_types::Layout;
use hashbrown::HashSet;
use tree_sitter::Node;

use super::literals::{Given, Literal};
use super::{Found, Index, attributes, fields, is_quiet};
use crate::definition::{Definition, Parting, Slot};
use crate::dependence::{Dependence, Hold, Reliance};
use crate::patch::Patch;
use crate::project::File;
use crate::syntax::Walk;

/// The public fields of the standard library's types, whose uses look like those of the struct's own.
const LIBRARY_FIELDS: [&str; 6] = ["start", "end", "status", "stdin", "stdout", "stderr"];

type Spot = (Arc<File>, usize);

pub(crate) struct Extras {
    /// After its attributes.
    item_start: usize,
    /// Where its documentation starts.
    preamble_start: usize,
    has_c_layout: bool,
    visibility: String,
    derives: Vec<Range<usize>>,
    /// Whether a `Box` can be added without changing its traits or its parameters.
    may_own: bool,
    /// By position in the layout.
    fields: Vec<Field>,
    literals: Result<Vec<Literal>, Spot>,
}

#[derive(Default)]
struct Field {
    name: String,
    /// Each `.name`, if no other struct has a field of that name and dropping it runs no code.
    uses: Option<Vec<Spot>>,
    is_private: bool,
}

impl Extras {
    pub(super) fn new(index: &Index, (parsed, item): Found, layout: &Layout) -> Self {
        let has = |word: &'static str| {
            attributes(item).filter(move |it| it.below().any(|it| parsed.text(it) == word))
        };
        let (types, own) = (index.types(), fields(item));
        let field = |name: &str| {
            let declared = *own.iter().find(|it| parsed.name(**it) == name)?;
            let is_namesake = |(other, it): Found| {
                it.kind() == "field_declaration" && it != declared && other.name(it) == name
            };
            let is_movable = is_quiet(&types, (parsed, declared.field("type")?), &mut HashSet::new())
                && !LIBRARY_FIELDS.contains(&name)
                && !index.nodes().any(|found| is_namesake(found) || may_become_field(index, found, name));
            let uses = index
                .nodes()
                .filter(|&(other, it)| other.text(it).trim_start_matches("r#") == name && is_field_use(it));
            let uses =
                is_movable.then(|| uses.map(|(other, it)| (other.file.clone(), it.start_byte())).collect());
            Some(Field {
                name: name.to_owned(),
                uses,
                is_private: declared.part("visibility_modifier").is_none(),
            })
        };
        let is_copy = has("Copy").next().is_some()
            || index.mentions(&[&format!("Copy for {}", parsed.name(item)), "no_std"]);
        Self {
            item_start: item.start_byte(),
            preamble_start: super::preamble(item).last().unwrap_or(item).start_byte(),
            has_c_layout: has("repr").any(|it| it.below().any(|word| parsed.text(word) == "C")),
            visibility: item
                .part("visibility_modifier")
                .map(|it| format!("{} ", parsed.text(it)))
                .unwrap_or_default(),
            derives: has("derive").map(|it| it.byte_range()).collect(),
            may_own: !is_copy && item.field("type_parameters").is_none(),
            fields: layout.members.iter().map(|member| field(member.label()).unwrap_or_default()).collect(),
            literals: index.literals((parsed, item)),
        }
    }

    fn literals(&self) -> Result<&[Literal], Dependence> {
        self.literals.as_deref().map_err(|(file, at)| unrewritable(file, *at))
    }

    pub fn rearrange(
        &self,
        definition: &Definition,
        slots: &[Slot],
        alignment: Option<u64>,
        patch: &mut Patch,
    ) -> Result<(), Dependence> {
        let file = &definition.body.file;
        let public = if self.fields.iter().any(|field| field.is_private) { "" } else { &self.visibility };
        let declare = |slot: &Slot| match slot {
            Slot::Padding { name, bytes } => format!("{public}{name}: {},", padding(*bytes, "u8")),
            _ => String::new(),
        };
        let members =
            slots.iter().map(|slot| if let Slot::Member(member) = slot { Some(*member) } else { None });
        let is_moved = !members.eq((0..self.fields.len()).map(Some));
        if is_moved {
            definition.arrange(slots, declare, Patch::default(), patch);
        }
        let wanted = [
            (is_moved && !self.has_c_layout).then(|| "C".to_owned()),
            alignment.map(|bytes| format!("align({bytes})")),
        ];
        let wanted = Vec::from_iter(wanted.into_iter().flatten()).join(", ");
        if !wanted.is_empty() {
            patch.insert(
                file,
                self.item_start,
                format!("#[repr({wanted})]{}{}", file.newline(self.item_start), file.indent(self.item_start)),
            );
        }
        for slot in slots {
            let Slot::Padding { name, bytes } = slot else { continue };
            for literal in self.literals()?.iter().filter(|it| !it.has_rest) {
                literal
                    .is_expression
                    .then_some(())
                    .ok_or_else(|| unrewritable(&literal.file, literal.start))?;
                let (file, first) =
                    (&literal.file, literal.entries.first().map_or(literal.start, |it| it.text.start));
                let gap = if file.line_start(first) > literal.start {
                    file.newline(first).to_owned() + &file.indent(first)
                } else {
                    " ".into()
                };
                patch.insert(file, literal.start, format!("{gap}{name}: {},", padding(*bytes, "0")));
            }
        }
        Ok(())
    }

    pub fn split(
        &self,
        definition: &Definition,
        parting: &Parting,
        patch: &mut Patch,
    ) -> Result<(), Dependence> {
        let (Parting { cold_type, pointer, .. }, file) = (parting, &definition.body.file);
        let cold: Vec<_> = parting.cold.iter().map(|&member| &self.fields[member]).collect();
        let public = if cold.iter().all(|field| field.is_private) { "" } else { &self.visibility };
        // Without `repr(C)` rustc orders the fields, so they can stay as they are declared.
        let hot =
            definition.declared_order().filter(|member| !parting.cold.contains(member)).map(Slot::Member);
        let hot: Vec<_> = hot.chain([Slot::Link]).collect();
        definition.arrange(
            &hot,
            |_| format!("{public}{pointer}: Box<{cold_type}>,"),
            Patch::default(),
            patch,
        );
        let (newline, indent) = (file.newline(self.item_start), file.indent(self.item_start));
        let mut text = format!("{newline}{newline}{indent}").into_bytes();
        for derive in &self.derives {
            text.extend([&file.bytes[derive.clone()], newline.as_bytes(), indent.as_bytes()].concat());
        }
        text.extend(format!("{}struct {cold_type} {{{newline}", self.visibility).bytes());
        text.extend([definition.body.extract(parting.cold), format!("{indent}}}").into_bytes()].concat());
        patch.insert(file, definition.whole.end, text);

        let refusal = || unrewritable(file, self.preamble_start);
        self.may_own.then_some(()).ok_or_else(refusal)?;
        for (file, at) in cold
            .iter()
            .map(|field| field.uses.as_ref().ok_or_else(refusal))
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .flatten()
        {
            patch.insert(file, *at, format!("{pointer}."));
        }
        // An inner literal goes first, since its text is part of the outer one's.
        for literal in self.literals()?.iter().rev() {
            let is_cold = |given: &Given| cold.iter().any(|field| field.name == given.field);
            box_cold_part(literal, &is_cold, parting, patch)
                .ok_or_else(|| unrewritable(&literal.file, literal.start))?;
        }
        Ok(())
    }
}

fn box_cold_part(
    literal: &Literal,
    is_cold: &dyn Fn(&Given) -> bool,
    parting: &Parting,
    patch: &mut Patch,
) -> Option<()> {
    let (file, entries) = (&literal.file, &literal.entries);
    let Some((first, last)) = entries.iter().position(is_cold).zip(entries.iter().rposition(is_cold)) else {
        return (literal.has_rest && !literal.is_expression).then_some(());
    };
    let (cold, hot): (Vec<_>, Vec<_>) = entries[first..=last].iter().partition(|it| is_cold(it));
    // The hot values between the cold ones come to be worked out first.
    let is_independent = |hot: &&Given| {
        let meets = |cold: &&Given| {
            (cold.may_change || hot.may_change) && cold.variables.iter().any(|it| hot.variables.contains(it))
        };
        let earlier = || cold.iter().filter(|cold| cold.text.start < hot.text.start);
        !(earlier().any(meets) || hot.has_calls && earlier().any(|cold| cold.has_calls))
    };
    (literal.may_allocate && !literal.has_rest && hot.iter().all(is_independent)).then_some(())?;
    let start = entries[first].text.start;
    let has_lines = file.line_start(start) > literal.start;
    let gap = if has_lines { file.newline(start).to_owned() + &file.indent(start) } else { " ".into() };
    let inner = if has_lines { format!("{gap}    ") } else { gap.clone() };
    let has_comment = entries[first..=last]
        .windows(2)
        .any(|pair| file.bytes[pair[0].text.end..pair[1].text.start].contains(&b'/'));
    (!has_comment || hot.is_empty()).then_some(())?;

    let mut text = Vec::new();
    hot.iter().for_each(|it| {
        text.extend([patch.edited(file, it.text.clone()), format!(",{gap}").into_bytes()].concat())
    });
    text.extend(
        format!("{}: Box::new({}{} {{{inner}", parting.pointer, literal.path.as_ref()?, parting.cold_type)
            .bytes(),
    );
    let values: Vec<_> = match has_comment {
        true => vec![patch.edited(file, start..entries[last].text.end)],
        false => cold.iter().map(|it| patch.edited(file, it.text.clone())).collect(),
    };
    text.extend(values.join(format!(",{inner}").as_bytes()));
    text.extend(format!("{}{gap}}})", if has_lines { "," } else { "" }).bytes());
    patch.replace(file, start..entries[last].text.end, text);
    Some(())
}

/// Whether a word is passed to a macro, in a crate whose own macros put what they are passed after a dot.
fn may_become_field(index: &Index, (parsed, word): Found, name: &str) -> bool {
    let is_passed = || word.parent().is_some_and(|it| it.kind() == "token_tree") && !is_field_use(word);
    parsed.text(word) == name && is_passed() && index.mentions(&[".$", ". $"])
}

/// Whether a word follows a dot, and is not called.
fn is_field_use(word: Node) -> bool {
    let is_called = match word.parent().filter(|it| it.kind() == "field_expression") {
        Some(field) => field.parent().is_some_and(|it| it.field("function") == Some(field)),
        None => word.next_sibling().and_then(|it| it.child(0)).is_some_and(|it| it.kind() == "("),
    };
    word.prev_sibling().is_some_and(|it| it.kind() == ".") && !is_called
}

/// The type or the value of so many bytes. Arrays of over 32 elements have no `Default`.
fn padding(bytes: u64, element: &str) -> String {
    let row = (1..=32).rev().find(|&row| bytes.is_multiple_of(row)).unwrap_or(1);
    if bytes <= 32 {
        format!("[{element}; {bytes}]")
    } else {
        format!("[[{element}; {row}]; {}]", bytes / row)
    }
}

fn unrewritable(file: &File, at: usize) -> Dependence {
    Dependence { place: file.place(at), reliance: Reliance::Unrewritable, hold: Hold::Everything }
}
