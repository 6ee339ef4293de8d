//! A layout's members by the names that source code gives them.

use std::ops::Range;

use fieldprof_types::{Layout, LayoutMember, TypePattern};

/// A member that a name reaches from some type.
#[derive(Clone, Copy)]
pub(crate) struct Named<'l> {
    pub name: &'l str,
    pub member: &'l LayoutMember,
    /// From the start of that type.
    pub bit_offset: u64,
}

impl Named<'_> {
    pub fn bytes(&self) -> Range<u64> {
        self.bit_offset / 8..self.bit_offset.saturating_add(self.member.bit_size).div_ceil(8)
    }
}

/// The members of the base class, at any depth, that `class` names.
pub(crate) fn inherited<'l>(
    layout: &'l Layout,
    class: &TypePattern,
    bit_offset: u64,
) -> Option<Vec<Named<'l>>> {
    layout.members.iter().filter(|member| member.is_base()).find_map(|base| {
        let (inner, start) = (base.nested.as_deref()?, bit_offset.saturating_add(base.bit_offset));
        if class.fit(&inner.name).is_some() {
            Some(visible(inner, start))
        } else {
            inherited(inner, class, start)
        }
    })
}

/// A type's own members and those of its anonymous members and base classes, in that order.
pub(crate) fn visible(layout: &Layout, bit_offset: u64) -> Vec<Named<'_>> {
    let at = |member: &LayoutMember| bit_offset.saturating_add(member.bit_offset);
    let own = layout
        .members
        .iter()
        .filter_map(|member| Some(Named { name: member.name.as_deref()?, member, bit_offset: at(member) }));
    let nameless = layout.members.iter().filter(|member| member.name.is_none());
    let inner = nameless.filter_map(|member| Some(visible(member.nested.as_deref()?, at(member))));
    own.chain(inner.flatten()).collect()
}

/// A member's name. An anonymous union is `{a|b}` and an anonymous struct `{a,b}`.
pub(crate) fn member_name(member: &LayoutMember) -> String {
    match &member.nested {
        Some(inner) if member.name.is_none() && !member.is_base() => {
            let names: Vec<_> = inner.members.iter().map(member_name).collect();
            format!("{{{}}}", names.join(if inner.overlaps() { "|" } else { "," }))
        }
        _ => member.label().to_owned(),
    }
}
