//! Finds the lists of values that a patch can put in the members' new order.

use fieldprof_types::Layout;
use tree_sitter::Node;

use super::Index;
use super::construction::ListTexts;
use super::events::{Deed, Filling};
use super::parsed::Parsed;
use super::tables::{Name, Ty};
use super::walk::has_effects;
use crate::syntax::Walk;

/// `None` unless a list is written out with its type, and has one value without effects for each field.
pub(super) fn fillings(parsed: &Parsed, list: Node, fields: &[(Name, Ty)]) -> Option<Vec<Filling>> {
    let (values, text) = (list.parts(), &parsed.file.bytes[parsed.origin(list)]);
    let holder = list.above().find(|it| !it.kind().starts_with("initializer_"))?;
    // A comment would stay behind, and a directive may hide values.
    let is_plain = !text.contains(&b'#') && !text.windows(2).any(|it| it == b"/*" || it == b"//");
    let is_whole = ["init_declarator", "compound_literal_expression"].contains(&holder.kind())
        && values.len() == fields.len()
        && !has_effects(list)
        && list.below().all(|it| !["compound_literal_expression", "field_expression"].contains(&it.kind()));
    let filling = |(value, (member, _)): (&Node, &(Name, Ty))| {
        let is_one = !["initializer_pair", "parameter_pack_expansion"].contains(&value.kind());
        (is_one && parsed.owns_its_text(*value)).then(|| Filling {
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
