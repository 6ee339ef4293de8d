//! One part of a type, with its samples.

use std::ops::Range;

use fieldprof_profile::{Counts, Row};
use fieldprof_types::{Gap, Layout, LayoutMember, Role};

use super::heat::Heat;

#[derive(Default)]
pub struct Node<'a> {
    pub kind: Kind<'a>,
    /// Its own name, for a reader: `arg`, `slots[]`, `(hole)`.
    pub label: String,
    /// The label, after the members that it lies in: `work.arg`.
    pub path: String,
    /// From the start of the type; within an array, those of the first element.
    pub bits: Range<u64>,
    /// The type itself is at 0.
    pub depth: usize,
    /// The layout of its type, if it is opened. Otherwise it has no members as children.
    pub inside: Option<&'a Layout>,
    pub children: Vec<usize>,
    /// The rows that name this node and none below it, of all events.
    pub rows: Vec<&'a Row>,
    /// With that of the nodes below.
    pub heat: Heat,
    /// That of the wide accesses that cover this member, but count for another.
    pub covered: Heat,
}

#[derive(Clone, Copy, Default)]
pub enum Kind<'a> {
    #[default]
    Type,
    /// With its position among its layout's members.
    Member(usize, &'a LayoutMember),
    Gap(Gap),
    /// Samples that no single member accounts for, such as `{a|b}`. It overlaps its siblings.
    Unclear,
}

impl<'a> Node<'a> {
    pub fn member(&self) -> Option<&'a LayoutMember> {
        if let Kind::Member(_, member) = self.kind { Some(member) } else { None }
    }

    pub fn is_gap(&self) -> bool {
        matches!(self.kind, Kind::Gap(_))
    }

    pub fn is_unclear(&self) -> bool {
        matches!(self.kind, Kind::Unclear)
    }

    /// Whether it is an opened union or Rust enum, whose children overlap.
    pub fn is_overlay(&self) -> bool {
        self.inside.is_some_and(Layout::overlaps)
    }

    pub fn is_hot(&self) -> bool {
        !self.heat.is_empty()
    }

    /// `None` if the event has no samples here.
    pub fn counts(&self, event: usize) -> Option<&Counts> {
        self.heat.get(event)
    }

    /// Its path as a report gives it: in full, and without brackets at the end. An anonymous member has none.
    pub fn field(&self) -> String {
        let name = self.member().and_then(|member| member.name.as_ref());
        name.map(|name| format!("{}{name}", &self.path[..self.path.len() - self.label.len()]))
            .unwrap_or_default()
    }

    pub fn offset(&self) -> u64 {
        self.bits.start / 8
    }

    pub fn bit_size(&self) -> u64 {
        self.bits.end - self.bits.start
    }

    /// Whether its size is better given in bits.
    pub fn is_in_bits(&self) -> bool {
        !self.bit_size().is_multiple_of(8)
            || self.member().is_some_and(|member| member.role == Role::Bitfield)
    }

    pub fn type_name(&self) -> String {
        self.member()
            .map(|member| fieldprof_types::shorten(&member.type_name()).into_owned())
            .unwrap_or_default()
    }
}
