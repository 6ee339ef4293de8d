//! Moves what is seldom used out of a large type.

use std::cmp::Reverse;

use fieldprof_profile::CacheLine;
use fieldprof_source::{Definition, Hold, Parting, Slot};
use fieldprof_types::declaration::own_name;
use fieldprof_types::{Language, Layout, LayoutMember, TypeId};

use super::cost::Model;
use super::result::{Change, Split};
use super::rules::{self, is_declared};
use super::shape::Placer;
use super::usage::Usage;
use crate::binaries::Binaries;
use crate::members::member_name;
use crate::nesting::aggregate;
use crate::words::Verdict;

/// A member that is used less often than this, compared with the most used one, is cold.
const COLD: f64 = 0.05;

pub(super) struct Parts {
    pub hot: Layout,
    cold: Layout,
    pointer: String,
}

impl Parts {
    /// `None` unless the hot part is at most half the type.
    pub fn of(layout: &Layout, model: &Model, is_wrapped: bool) -> Option<Self> {
        let shape = model.shape;
        let is_tied = |part: usize| {
            shape.holds.iter().any(|hold| matches!(*hold, Hold::Before(a, b) if a == part || b == part))
        };
        let cold_units = shape
            .units
            .iter()
            .filter(|&unit| unit.clone().all(|part| model.heat[part] < COLD && !is_tied(part)));
        let cold_parts: Vec<usize> = cold_units.cloned().flatten().collect();
        let is_small = layout.size <= shape.line.bytes() / if is_wrapped { 2 } else { 1 };
        if is_small || cold_parts.is_empty() || shape.holds.contains(&Hold::Size) {
            return None;
        }
        let plain = own_name(&layout.name).split(['<', '[']).next().filter(|name| !name.starts_with('{'))?;
        let cold_name =
            if layout.language == Language::C { format!("{plain}_cold") } else { format!("{plain}Cold") };
        let mut cold = Layout::default();
        (cold.name, cold.language) = (cold_name.as_str().into(), layout.language);
        cold.members = cold_parts.iter().map(|&part| layout.members[part].clone()).collect();
        cold.alignment = cold.members.iter().map(|member| member.alignment).max()?;
        let cold = laid_out(&cold, shape.line);

        let mut hot = layout.clone();
        let kept = (0..layout.members.len()).filter(|part| !cold_parts.contains(part));
        hot.members = kept.map(|part| layout.members[part].clone()).collect();
        let link = pointer(layout, &cold_name);
        let pointer = link.label().to_owned();
        hot.members.insert(hot.members.len() - shape.tail().len(), link);
        // An alignment that came with a cold member goes with it.
        hot.forced_alignment = layout.forced_alignment.filter(|&forced| cold.alignment < forced);
        hot.alignment =
            hot.members.iter().map(|member| member.alignment).chain(hot.forced_alignment).max()?;
        let hot = laid_out(&hot, shape.line);
        (2 * hot.size <= layout.size).then_some(Self { hot, cold, pointer })
    }

    pub fn describe(&self, layout: &Layout, definition: Option<&Definition>, gain_percent: f64) -> Split {
        let position = |member: &LayoutMember| {
            layout.members.iter().position(|it| member_name(it) == member_name(member))
        };
        let hot: Vec<_> =
            self.hot.members.iter().map(|member| position(member).map_or(Slot::Link, Slot::Member)).collect();
        let cold: Vec<_> = self.cold.members.iter().filter_map(position).collect();
        let parting = Parting { hot: &hot, cold: &cold, cold_type: &self.cold.name, pointer: &self.pointer };
        let (declaration, patch) =
            definition.map(|it| it.split(&parting)).map(|it| (it.declaration, it.patch)).unzip();
        let own = self.hot.members.iter().filter(|member| is_declared(member) && position(member).is_some());
        Split {
            hot: own.map(member_name).collect(),
            cold: self.cold.members.iter().map(member_name).collect(),
            pointer: self.pointer.clone(),
            hot_size: self.hot.size,
            cold_size: self.cold.size,
            is_advised: false,
            declaration: declaration.unwrap_or_default(),
            wrapper: None,
            change: patch.map(|patch| Change { verdict: Verdict::Split, gain_percent, patch }),
        }
    }
}

/// The use of the program's own struct that makes up most of a library's or a generic type.
pub(super) fn wrapped(outer: &Usage, binaries: &Binaries) -> Option<Usage> {
    let (types, code) = (outer.program.debug()?, binaries.code_of(&outer.program)?);
    let is_wrapper = |it: &Layout| {
        rules::foreign_header(it).is_some() || it.name.ends_with('>') || code.dependency_of(it).is_some()
    };
    let whole = types.layout(outer.ty).filter(|it| outer.is_outermost && is_wrapper(it))?;
    let (mut layout, mut ty, mut path, mut offset): (&Layout, TypeId, _, _) =
        (&whole, outer.ty, Vec::new(), 0);
    while is_wrapper(layout) {
        let (place, member) = layout.members.iter().enumerate().max_by_key(|(_, member)| member.bit_size)?;
        layout = member.nested.as_deref().filter(|it| member.array.is_none() && 2 * it.size >= whole.size)?;
        (ty, offset) = (aggregate(types, ty)?.members.get(place)?.ty, offset + member.offset());
        path.push(place as u32);
    }
    outer.narrowed(ty, &path, offset)
}

fn pointer(layout: &Layout, target: &str) -> LayoutMember {
    let mut name = "cold".to_owned();
    while layout.members.iter().any(|member| member.label() == name) {
        name.push('_');
    }
    let mut member = LayoutMember::default();
    (member.specifier, member.declarator) = match layout.language {
        Language::Rust => (format!("Box<{target}>"), name.clone()),
        Language::Go => (format!("*{target}"), name.clone()),
        _ => (target.to_owned(), format!("*{name}")),
    };
    (member.name, member.bit_size, member.size, member.alignment) = (Some(name.into()), 64, 8, 8);
    // Its place is chosen later. Here it must only not look like a member in a base's padding.
    (member.bit_offset, member.is_pointer) = (8 * layout.size.next_multiple_of(8), true);
    member
}

/// The members in their order, or in Rust by falling alignment, as rustc has them.
fn laid_out(layout: &Layout, line: CacheLine) -> Layout {
    let shape = rules::shape(layout, Vec::new(), line);
    let mut units: Vec<_> = (0..shape.units.len()).collect();
    units.sort_by_key(|&unit| {
        (layout.language == Language::Rust).then(|| Reverse(shape.unit_alignment(unit)))
    });
    let mut placer = Placer::new(&shape);
    units.into_iter().for_each(|unit| placer.push(&shape.units[unit]));
    rules::planned(layout, &shape, &placer.finish(0))
}
