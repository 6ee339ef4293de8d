//! Moves what is seldom used out of a large type.

use std::cmp::Reverse;

use fieldprof_profile::CacheLine;
use fieldprof_types::{Language, Layout, LayoutMember};

use super::cost::Model;
use super::declare::{declaration, own_name};
use super::result::Split;
use super::rules::{self, is_declared};
use super::shape::Placer;
use crate::members::member_name;

/// A member that is used less often than this, compared with the most used one, is cold.
const COLD: f64 = 0.05;

/// The split and the layout of its hot part, if that is at most half the type.
pub(super) fn split(layout: &Layout, model: &Model) -> Option<(Split, Layout)> {
    let shape = model.shape;
    let cold_units = shape.units.iter().filter(|&unit| unit.clone().all(|part| model.heat[part] < COLD));
    let cold_parts: Vec<usize> = cold_units.cloned().flatten().collect();
    if layout.size <= shape.line.bytes() || cold_parts.is_empty() || rules::is_tuple(layout) {
        return None;
    }
    let plain = own_name(&layout.name).split('<').next().filter(|name| !name.starts_with('{'))?;
    let cold_name = match layout.language {
        Language::C => format!("struct {plain}_cold"),
        _ => format!("{plain}Cold"),
    };
    let mut cold = Layout::default();
    (cold.name, cold.language) = (cold_name.as_str().into(), layout.language);
    cold.members = cold_parts.iter().map(|&part| layout.members[part].clone()).collect();
    cold.alignment = cold.members.iter().map(|member| member.alignment).max()?;
    let cold = compact(&cold, 0, shape.line);

    let mut hot = layout.clone();
    let kept = (0..layout.members.len()).filter(|part| !cold_parts.contains(part));
    hot.members = kept.map(|part| layout.members[part].clone()).collect();
    let names: Vec<_> = hot.members.iter().filter(|member| is_declared(member)).map(member_name).collect();
    let link = pointer(layout, &cold_name);
    let link_name = link.label().to_owned();
    hot.members.insert(hot.members.len() - shape.tail().len(), link);
    if !layout.is_packed {
        // An alignment that came with a cold member goes with it.
        let is_own = |&forced: &u64| cold.alignment < forced;
        hot.forced_alignment = layout.forced_alignment.filter(is_own);
        hot.alignment =
            hot.members.iter().map(|member| member.alignment).chain(hot.forced_alignment).max()?;
    }
    let hot = compact(&hot, shape.head, shape.line);

    let cold_text = declaration(&cold);
    let split = Split {
        hot: names,
        cold: cold_parts.iter().map(|&part| member_name(&layout.members[part])).collect(),
        pointer: link_name,
        hot_size: hot.size,
        cold_size: cold.size,
        is_advised: false,
        declaration: format!("{}\n{}", cold_text.trim_start_matches("#[repr(C)]\n"), declaration(&hot)),
    };
    (2 * hot.size <= layout.size).then_some((split, hot))
}

fn pointer(layout: &Layout, target: &str) -> LayoutMember {
    let mut name = "cold".to_owned();
    while layout.members.iter().any(|member| member.label() == name) {
        name.push('_');
    }
    let mut member = LayoutMember::default();
    (member.specifier, member.declarator) = match layout.language {
        Language::Rust => (format!("Box<{target}>"), name.clone()),
        _ => (target.to_owned(), format!("*{name}")),
    };
    (member.name, member.bit_size, member.size, member.alignment) = (Some(name.into()), 64, 8, 8);
    // Its place is chosen later. Here it must only not look like a member in a base's padding.
    (member.bit_offset, member.is_pointer) = (8 * layout.size.next_multiple_of(8), true);
    member
}

/// The members by falling alignment, which leaves no holes.
fn compact(layout: &Layout, pinned: usize, line: CacheLine) -> Layout {
    let shape = rules::shape(layout, pinned, line);
    let mut units: Vec<_> = (0..shape.units.len()).collect();
    units.sort_by_key(|&unit| Reverse(shape.unit_alignment(unit)));
    let mut placer = Placer::new(&shape);
    units.into_iter().for_each(|unit| placer.push(&shape.units[unit]));
    rules::planned(layout, &shape, &placer.finish(0))
}
