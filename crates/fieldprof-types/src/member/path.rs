//! Routes as the text that a reader expects.

use super::{Hop, MemberPath, Route, Via};
use crate::{Member, Role, Subscripts, TypeGraph};

/// More alternatives than this are left out of a path's text.
const MOST_ALTERNATIVES: usize = 4;
const MOST_SPELLED: usize = 12;

impl MemberPath {
    /// The path of equally likely routes from one type. Arrays around that type are left out, and
    /// a variable index counts as 0.
    pub fn of_routes(types: &dyn TypeGraph, routes: &[Route]) -> Self {
        let Some(first) = routes.first() else { return Self::default() };
        let is_member = |hop: &Hop| matches!(hop.via, Via::Member(_));
        let start = first.hops.iter().position(is_member).unwrap_or(first.hops.len());
        // Routes come in order, so the first and last show how much all of them share.
        let sampled = routes.iter().take(MOST_SPELLED).chain(routes.iter().skip(MOST_SPELLED).next_back());
        let spelled: Vec<_> = sampled.map(|route| (route, spell(types, route, start))).collect();
        let is_distinct = |&(at, (_, text)): &(usize, &(&Route, String))| {
            spelled
                .iter()
                .enumerate()
                .all(|(other_at, (_, other))| !(is_alias(text, other) || (other_at < at && other == text)))
        };
        let (routes, texts): (Vec<&Route>, Vec<String>) = match &spelled[..] {
            [_] => spelled.into_iter().unzip(),
            _ => spelled
                .iter()
                .enumerate()
                .filter(is_distinct)
                .map(|(_, (route, text))| (*route, text.clone()))
                .unzip(),
        };
        let first = routes[0];
        let shared = routes
            .iter()
            .map(|route| route.hops.iter().zip(&first.hops).take_while(|(a, b)| a == b).count())
            .min()
            .unwrap_or(0);

        let mut offset = first.hops.get(start).map_or(first.leaf.offset, |hop| hop.offset);
        let mut indexes = smallvec::SmallVec::new();
        for (at, hop) in first.hops.iter().enumerate().skip(start) {
            match hop.via {
                Via::Member(index) if at < shared || first.leaf.bits.is_some() && at == shared => {
                    indexes.push(index)
                }
                Via::Element { size, .. } if first.variable_hops >> at & 1 != 0 => {
                    offset -= hop.offset - hop.offset % size
                }
                _ => {}
            }
        }
        Self { text: alternatives(texts), indexes, offset }
    }
}

fn spell(types: &dyn TypeGraph, route: &Route, start: usize) -> String {
    let mut text = String::new();
    let mut base: Option<(&Member, bool)> = None;
    let mut name_end = 0;
    for (at, hop) in route.hops.iter().enumerate().skip(start) {
        match (hop.via, hop.member(types)) {
            (Via::Element { size, count }, _) => {
                let Subscripts { first, is_column_major } = types.get(hop.container).subscripts;
                let index = match count.is_some() && route.variable_hops >> at & 1 == 0 {
                    true => format!("[{}]", i128::from(first) + i128::from(hop.offset / size)),
                    false => "[]".to_owned(),
                };
                text.insert_str(if is_column_major { name_end } else { text.len() }, &index);
            }
            (_, Some(member)) if matches!(member.role, Role::Base | Role::VirtualBase { .. }) => {
                base = Some((member, member.bit_offset == 0 && base.is_none_or(|(_, is_first)| is_first)));
            }
            (_, Some(Member { name: Some(name), role, .. })) => {
                text.push_str(if text.is_empty() { "" } else { "." });
                // The primary base's vtable pointer is the object's own.
                if let Some((base, _)) =
                    base.take().filter(|&(_, is_first)| !(is_first && *role == Role::VtablePointer))
                {
                    text.push_str(&base_qualifier(&types.name(types.resolve(base.ty))));
                }
                text.push_str(name);
                name_end = text.len();
            }
            _ => {}
        }
    }
    if route.leaf.is_hole {
        text.push_str(if text.is_empty() { "(hole)" } else { ".(hole)" });
    }
    text
}

/// Whether a path is another with one more name in it. A union of an anonymous struct and a named
/// copy, such as the kernel's `struct_group`, has both for one member.
fn is_alias(longer: &str, shorter: &str) -> bool {
    let starts = std::iter::once(0).chain(longer.match_indices('.').map(|(at, _)| at + 1));
    starts
        .zip(longer.match_indices('.'))
        .any(|(start, (end, _))| shorter.strip_prefix(&longer[..start]) == Some(&longer[end + 1..]))
}

/// What a path puts before a base class's members: `Pos::` for `geo::Pos<int>`, and nothing for a
/// library's private class.
pub fn base_qualifier(class: &str) -> String {
    let short = class.split('<').next().and_then(|class| class.rsplit([':', ' ']).next()).unwrap_or(class);
    if short.starts_with('_') { String::new() } else { format!("{short}::") }
}

/// `slots[].key` for `slots[3].key`.
pub fn without_indexes(path: &str) -> String {
    let mut is_in_brackets = false;
    let is_kept = |&character: &char| {
        is_in_brackets = character == '[' || (is_in_brackets && character != ']');
        !(is_in_brackets && (character.is_ascii_digit() || character == '-'))
    };
    path.chars().filter(is_kept).collect()
}

/// `u.i` and `u.p` become `u.{i|p}`.
fn alternatives(mut texts: Vec<String>) -> String {
    if texts.len() < 2 {
        return texts.pop().unwrap_or_default();
    }
    let boundaries = texts[0].match_indices('.').map(|(at, _)| at + 1);
    let shared = boundaries
        .take_while(|&end| texts.iter().all(|text| text.starts_with(&texts[0][..end])))
        .last()
        .unwrap_or(0);
    let arms: Vec<_> = texts.iter().take(MOST_ALTERNATIVES).map(|text| &text[shared..]).collect();
    let more = if texts.len() > MOST_ALTERNATIVES { "|…" } else { "" };
    format!("{}{{{}{more}}}", &texts[0][..shared], arms.join("|"))
}
