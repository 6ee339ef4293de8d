//! Finds the lists of values that a patch can put in the members' new order.

use fieldprof_types::Layout;
use tree_sitter::Node;

use super::Index;
use super::construction::ListTexts;
use super::events::{Deed, Filling};
use super::parsed::Parsed;
use super::tables::{Name, Ty};
use crate::syntax::Walk;

/// What can be worked out in any order. In C++, even a name may run a conversion.
const INERT: [&str; 12] = [
    "initializer_list",
    "number_literal",
    "char_literal",
    "character",
    "string_literal",
    "string_content",
    "escape_sequence",
    "true",
    "false",
    "null",
    "unary_expression",
    "parenthesized_expression",
];
const INERT_IN_C: [&str; 6] = [
    "identifier",
    "binary_expression",
    "cast_expression",
    "type_descriptor",
    "primitive_type",
    "abstract_pointer_declarator",
];

/// `None` unless a list is written out beside its type, and has one inert value for each field.
pub(super) fn fillings(parsed: &Parsed, list: Node, fields: &[(Name, Ty)]) -> Option<Vec<Filling>> {
    let values = list.parts();
    let holder =
        list.above().find(|it| !it.kind().starts_with("initializer_") && it.kind() != "init_declarator")?;
    // A type that a macro names may differ each time the file is included.
    let ty = holder
        .field("type")
        .filter(|_| ["declaration", "compound_literal_expression"].contains(&holder.kind()));
    parsed.written(ty.map(|it| it.field("name").unwrap_or(it))?)?;
    let text = &parsed.file.bytes[parsed.origin(list)];
    // A comment would stay behind, and a directive may hide values.
    let is_plain = !text.contains(&b'#') && !text.windows(2).any(|it| it == b"/*" || it == b"//");
    let is_inert = |part: Node| match part.kind() {
        "identifier" if parsed.text(part).starts_with("__") => false,
        "pointer_expression" => !parsed.is_cpp && parsed.text(part).starts_with('&'),
        kind => INERT.contains(&kind) || (!parsed.is_cpp && INERT_IN_C.contains(&kind)),
    };
    let is_whole = values.len() == fields.len() && list.below().filter(Node::is_named).all(is_inert);
    let filling = |(value, (member, _)): (&Node, &(Name, Ty))| {
        parsed.owns_its_text(*value).then(|| Filling {
            member: member.clone(),
            text: parsed.origin(*value),
            is_closed: ["initializer_list", "string_literal"].contains(&value.kind()),
        })
    };
    (is_plain && is_whole).then(|| values.iter().zip(fields).map(filling).collect())?
}

/// Whether each value is surely for the member in its position.
pub(super) fn are_movable(index: &Index, layout: &Layout, record: &Name, fillings: &[Filling]) -> bool {
    let fits = |(filling, member): (&Filling, &fieldprof_types::LayoutMember)| {
        let has_parts = member.nested.is_some() || member.array.is_some() || member.is_opaque;
        member.name.as_deref() == Some(&*filling.member) && (filling.is_closed || !has_parts)
    };
    index.tables.records_named(record).len() == 1
        && !index.tables.confusable.contains(record)
        && fillings.len() == layout.members.len()
        && fillings.iter().zip(&layout.members).all(fits)
}

/// Each movable list's file and values.
pub(super) fn movable(index: &Index, layout: &Layout, record: &Name) -> Vec<(usize, ListTexts)> {
    let texts = |fillings: &[Filling]| fillings.iter().map(|it| it.text.clone()).enumerate().collect();
    let lists = index.events.of(record).filter_map(|event| match &event.deed {
        Deed::Filled(all) if are_movable(index, layout, record, all) => Some((event.at.file, texts(all))),
        _ => None,
    });
    lists.collect()
}
