//! Finds a C or C++ type's definition, and cuts its body into the pieces that can move.

use fieldprof_types::{Layout, Role};
use tree_sitter::Node;

use super::declarator::{Declarator, last_name};
use super::parsed::Parsed;
use super::walk::is_static;
use crate::body::{Body, Listed, Piece};
use crate::definition::{key, member_named, plain_name};
use crate::dependence::{Dependence, Hold, Reliance};
use crate::syntax::Walk;

const RECORDS: [&str; 3] = ["struct_specifier", "class_specifier", "union_specifier"];

/// The definition that has the layout's members in the layout's order, nearest to its line.
pub(super) fn find<'t>(parsed: &'t Parsed, layout: &Layout) -> Option<Node<'t>> {
    let is_declared =
        |member: &&fieldprof_types::LayoutMember| matches!(member.role, Role::Field | Role::Bitfield);
    let wanted: Vec<_> = layout.members.iter().filter(is_declared).filter_map(key).collect();
    let fits = |node: &Node| {
        let Some(body) = node.field("body").filter(|_| RECORDS.contains(&node.kind())) else { return false };
        let is_named = node
            .field("name")
            .map_or(layout.is_nameless, |it| parsed.text(last_name(it)) == plain_name(layout));
        // A member outside any `#if` that the binary lacks shows that the source has changed.
        let is_compiled =
            |item: Node| names(parsed, item).iter().all(|name| member_named(layout, name).is_some());
        let is_certain = |item: &Node| item.kind() == "field_declaration" && parsed.written(*item).is_some();
        is_named && {
            let mut own = names(parsed, body).into_iter();
            wanted.iter().all(|name| own.any(|it| it == *name))
                && body.parts().into_iter().filter(is_certain).all(is_compiled)
        }
    };
    let line = layout.declared_at.as_ref().map_or(0, |place| place.line);
    let candidates = parsed.tree.root_node().below().filter(fits);
    candidates.min_by_key(|&node| parsed.file.line_of(parsed.origin(node).start).abs_diff(line))
}

/// The data members that some items of a body declare, also through anonymous members.
fn names<'p>(parsed: &'p Parsed, node: Node) -> Vec<&'p str> {
    let (mut found, mut pending) = (Vec::new(), vec![node]);
    while let Some(node) = pending.pop() {
        if node.kind() == "field_declaration_list" || node.kind().starts_with("preproc_") {
            pending.extend(node.parts().into_iter().rev());
        } else if node.kind() == "field_declaration" && !is_static(parsed, node) {
            let declarators: Vec<_> =
                node.fields("declarator").into_iter().map(|it| Declarator::of(Some(it))).collect();
            let data = declarators.iter().filter(|it| it.parameters.is_none());
            found.extend(data.filter_map(|it| Some(parsed.text(it.name?))));
            let anonymous =
                node.field("type").filter(|ty| declarators.is_empty() && ty.field("name").is_none());
            pending.extend(anonymous.and_then(|ty| ty.field("body")));
        }
    }
    found
}

/// The types, constants and macros that an item declares for those after it.
fn provides<'p>(parsed: &'p Parsed, item: Node) -> Vec<&'p str> {
    let declared = |node: Node<'p>| -> Vec<Node<'p>> {
        match node.kind() {
            "enumerator" | "preproc_def" | "alias_declaration" | "enum_specifier" => {
                Vec::from_iter(node.field("name"))
            }
            kind if RECORDS.contains(&kind) && (parsed.is_cpp || node.field("body").is_some()) => {
                Vec::from_iter(node.field("name"))
            }
            "using_declaration" => node.parts().into_iter().map(last_name).collect(),
            kind if kind == "type_definition" || kind == "field_declaration" && is_static(parsed, node) => {
                node.fields("declarator").into_iter().filter_map(|it| Declarator::of(Some(it)).name).collect()
            }
            _ => Vec::new(),
        }
    };
    let root = parsed.tree.root_node().descendant_for_byte_range(item.start_byte(), item.end_byte());
    root.iter().flat_map(|it| it.below()).flat_map(declared).map(|name| parsed.text(name)).collect()
}

/// One or more items whose text cannot be parted, as those that one macro makes.
struct Group<'t> {
    items: Vec<Node<'t>>,
    end: usize,
}

pub(super) fn cut(parsed: &Parsed, layout: &Layout, record: Node) -> Option<(Body, Vec<Dependence>)> {
    let (file, list) = (&parsed.file, record.field("body")?);
    let items: Vec<_> = list.children(&mut list.walk()).filter(|it| !it.is_missing()).collect();
    let [open, items @ .., close] = &items[..] else { return None };
    (parsed.written(*open).is_some() && parsed.written(*close).is_some()).then_some(())?;
    let mut groups: Vec<Group> = Vec::new();
    for &item in items {
        let origin = parsed.origin(item);
        let is_tail = [";", ":"].contains(&item.kind());
        // What the parser has cut short belongs to what follows.
        let is_open = |last: &Group| {
            last.items.last().is_some_and(|it| {
                !it.kind().starts_with("preproc") && !parsed.text(*it).trim_end().ends_with([';', '}', ':'])
            })
        };
        match groups.last_mut().filter(|last| origin.start < last.end || is_tail || is_open(last)) {
            Some(last) => (last.items.push(item), last.end = last.end.max(origin.end)).1,
            None => groups.push(Group { items: vec![item], end: origin.end }),
        }
    }
    let access = if record.kind() == "class_specifier" { "private" } else { "public" };
    let (mut body, mut holds) = (Body::new(file, parsed.origin(*open).end, access), Vec::new());
    let (mut provided, mut passed): (Vec<(&str, usize)>, usize) = (Vec::new(), 0);
    for Group { items, end } in groups {
        let own: Vec<_> = items.iter().flat_map(|&item| names(parsed, item)).collect();
        let mut members: Vec<_> = own.iter().filter_map(|name| member_named(layout, name)).collect();
        members.sort_unstable();
        members.dedup();
        let (start, all) = (parsed.origin(items[0]).start, || items.iter().flat_map(|it| it.below()));
        let mut hold = |reliance, hold| holds.push(Dependence { place: file.place(start), reliance, hold });
        let is_label = |node: &Node| node.kind() == "access_specifier" && node.parent() == Some(list);
        let label = items.iter().rfind(|it| is_label(it)).map(|it| parsed.text(*it));
        let label = ["public", "protected", "private"].into_iter().find(|word| label == Some(word));
        let is_conditional = items[0].kind().starts_with("preproc_if");
        let offers: Vec<_> = items.iter().flat_map(|&item| provides(parsed, item)).collect();
        let has_hidden_label = is_conditional && all().any(|it| it.kind() == "access_specifier");
        if has_hidden_label || offers.contains(&"__barrier") || label.is_some() && !members.is_empty() {
            hold(Reliance::Unrewritable, Hold::Everything);
        }

        let text = String::from_utf8_lossy(&file.bytes[start..end]);
        let words =
            text.split(|it: char| !it.is_alphanumeric() && it != '_').chain(all().map(|it| parsed.text(it)));
        let needed =
            words.filter_map(|word| provided.iter().filter(|it| it.0 == word).map(|it| it.1).max()).max();
        if let Some((&first, needed)) = members.first().zip(needed) {
            let reliance = || Reliance::Needed(layout.members[first].label().to_owned());
            (0..needed.min(first)).for_each(|earlier| hold(reliance(), Hold::Before(earlier, first)));
        }
        let has_gap =
            all().any(|it| it.kind() == "bitfield_clause" && is_unnamed(it) && !is_nested(it, list));
        let around =
            members.first().map_or(passed, |&first| first)..members.last().map_or(passed, |last| last + 1);
        if has_gap {
            hold(
                Reliance::Gaps,
                Hold::Spaced(around.start.saturating_sub(1)..layout.members.len().min(around.end + 1)),
            );
        }
        passed = passed.max(around.end);
        provided.extend(offers.iter().map(|&name| (name, passed)));

        let piece = Piece { access: label.unwrap_or(body.access()), ..Piece::default() };
        match listed(parsed, &items)
            .filter(|names| names.len() == members.len() && offers.is_empty() && !has_gap)
        {
            Some(names) => {
                body.push(end, piece);
                let whole = body.pieces.pop()?;
                body.pieces.extend(names.into_iter().zip(members).map(|(name, member)| Piece {
                    members: vec![member],
                    name_in_list: Some(Listed { ending: name.ending.start..whole.range.end, ..name }),
                    ..whole.clone()
                }));
            }
            None => {
                if members.len() > 1 {
                    hold(Reliance::Declared, Hold::Together(around.clone()));
                }
                let is_fixed =
                    !members.is_empty() && (!offers.is_empty() || is_conditional && all().any(is_method));
                if is_fixed && is_conditional {
                    hold(Reliance::Declared, Hold::First(around.end));
                }
                // A gap goes wherever the member before it goes.
                match body
                    .pieces
                    .iter()
                    .rposition(|it| !it.members.is_empty())
                    .filter(|_| has_gap && members.is_empty())
                {
                    Some(before)
                        if before + 1 == body.pieces.len() && body.pieces[before].name_in_list.is_none() =>
                    {
                        body.extend(end);
                    }
                    _ => {
                        if has_gap && members.is_empty() {
                            hold(Reliance::Gaps, Hold::First(passed + 1));
                        }
                        body.push(end, Piece { members, is_fixed: is_fixed && is_conditional, ..piece });
                    }
                }
            }
        }
    }
    Some((body, holds))
}

fn is_method(node: Node) -> bool {
    node.kind() == "function_definition" || node.kind() == "preproc_def"
}

fn is_unnamed(width: Node) -> bool {
    width.prev_sibling().is_none_or(|before| before.is_missing() || before.kind() != "field_identifier")
}

fn is_nested(node: Node, body: Node) -> bool {
    node.above().find(|it| it.kind() == "field_declaration_list") != Some(body)
}

/// The names of a declaration that has several, if each can be declared alone.
fn listed(parsed: &Parsed, items: &[Node]) -> Option<Vec<Listed>> {
    let &[item] = items else { return None };
    let (declarators, whole) = (item.fields("declarator"), parsed.origin(item));
    let text = &parsed.file.bytes[whole.clone()];
    let is_plain = !text.contains(&b'/')
        && item.field("type")?.field("body").is_none()
        && item.part("bitfield_clause").is_none();
    (declarators.len() > 1 && is_plain && declarators.iter().all(|&it| parsed.owns_its_text(it)))
        .then_some(())?;
    let ends =
        item.children(&mut item.walk()).filter(|it| [",", ";"].contains(&it.kind())).collect::<Vec<_>>();
    let specifier = whole.start..parsed.origin(declarators[0]).start;
    let name = |(place, (&declarator, &end)): (usize, (&Node, &Node))| {
        Some(Listed {
            specifier: specifier.clone(),
            declarator: parsed.origin(declarator).start..parsed.written(end)?.start,
            ending: whole.end - 1..whole.end,
            is_first: place == 0,
            is_last: place + 1 == declarators.len(),
        })
    };
    declarators.iter().zip(&ends).enumerate().map(name).collect()
}
