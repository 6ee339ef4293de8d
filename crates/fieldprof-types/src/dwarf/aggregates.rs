//! The members of structs, classes, unions and Rust enums.

use std::sync::Arc;

use gimli::Operation;

use super::entry::{Entry, Value};
use super::types::keyword;
use super::{Dwarf, tails, variants};
use crate::source::MAX_TYPE_SIZE;
use crate::{Aggregate, Keyword, Language, Member, Role, Signature};

impl<'a> Dwarf<'a> {
    pub(super) fn read_aggregate(&self, entry: Entry<'_, 'a>) -> Aggregate {
        let language = entry.language();
        let mut keyword = keyword(entry.tag());
        let mut members = Vec::new();
        let mut run_time_members = Vec::new();
        let is_sized = entry.number(gimli::DW_AT_byte_size).is_some();
        let mut has_own_copying = false;
        for child in entry.children() {
            match child.tag() {
                gimli::DW_TAG_member if is_static(&child) => {}
                gimli::DW_TAG_member => {
                    let may_be_at_start = is_sized || keyword == Keyword::Union || members.is_empty();
                    let field = self.field(child, language);
                    if has_fixed_offset(&child, may_be_at_start) {
                        members.extend(field);
                    } else {
                        let bit_offset =
                            members.last().map_or(0, |last: &Member| last.end().min(MAX_TYPE_SIZE) * 8);
                        run_time_members.extend(field.map(|field| Member { bit_offset, ..field }));
                    }
                }
                gimli::DW_TAG_inheritance => members.extend(self.base(child)),
                gimli::DW_TAG_variant_part => {
                    keyword = Keyword::Enum;
                    self.add_variants(child, &mut members);
                }
                gimli::DW_TAG_subprogram if language == Language::Cpp && !has_own_copying => {
                    has_own_copying = copies_or_destroys(&child, &entry);
                }
                _ => {}
            }
        }
        let mut has_run_time_size = !is_sized || tails::is_dyn_type(entry);
        if entry.unit.is_rewritten && keyword != Keyword::Union {
            self.restore_members(entry, &mut members);
        }
        if language == Language::Rust
            && keyword == Keyword::Struct
            && let Some((last, tail)) = tails::last_member(entry).zip(members.last_mut())
        {
            if self.ends_in_slice(entry, last) {
                (tail.ty, tail.bit_size) = (last.id(), 0);
            } else if tails::is_dynamic(last) {
                has_run_time_size = true;
                run_time_members.extend(members.pop_if(|tail| tail.bit_offset > 0));
            }
        }
        // Placing virtual bases needs the order in which bases are declared, and sorts afterwards.
        let has_virtual_base = members.iter().any(|member| matches!(member.role, Role::VirtualBase { .. }));
        if !has_virtual_base {
            members.sort_by_key(|member| member.bit_offset);
        }
        let passed_by_reference = match entry.number(gimli::DW_AT_calling_convention) {
            Some(convention) => convention == u64::from(gimli::DW_CC_pass_by_reference.0),
            None => {
                has_own_copying || has_virtual_base || members.iter().any(|m| m.role == Role::VtablePointer)
            }
        };
        let (members, run_time_members) = (members.into(), run_time_members.into());
        Aggregate { keyword, language, members, passed_by_reference, run_time_members, has_run_time_size }
    }

    fn member(&self, entry: Entry<'_, 'a>, name: Option<Arc<str>>, role: Role) -> Option<Member> {
        let size = entry.follow(gimli::DW_AT_type).map_or(0, |ty| self.size_of(ty, true));
        let offset =
            if matches!(role, Role::VirtualBase { .. }) { 0 } else { byte_offset(&entry).unwrap_or(0) };
        Some(Member {
            name,
            ty: entry.ty(),
            bit_offset: (offset <= MAX_TYPE_SIZE).then(|| offset * 8)?,
            bit_size: size * 8,
            stated_alignment: entry.alignment(),
            role,
        })
    }

    fn field(&self, entry: Entry<'_, 'a>, language: Language) -> Option<Member> {
        let (name, role) = match entry.member_name() {
            Some(name) if name.starts_with("_vptr") && entry.flag(gimli::DW_AT_artificial) => {
                (Some("_vptr".into()), Role::VtablePointer)
            }
            Some(name) if language == Language::Rust => {
                let position = name.strip_prefix("__").filter(|digits| digits.parse::<u32>().is_ok());
                (Some(position.map_or_else(|| name.clone(), Arc::from)), Role::Field)
            }
            name => (name.filter(|name| !name.is_empty()), Role::Field),
        };
        let mut member = self.member(entry, name, role)?;
        if let Some(bits) = entry.number(gimli::DW_AT_data_bit_offset) {
            member.bit_offset = bits;
        }
        if let Some(width) = entry.number(gimli::DW_AT_bit_size) {
            // The older encoding counts from the top of a storage unit, and is negative for a packed
            // field that runs over the unit's end.
            if let Some(from_top) = entry.number(gimli::DW_AT_bit_offset) {
                let unit =
                    entry.number(gimli::DW_AT_byte_size).map_or(member.bit_size, |size| size.wrapping_mul(8));
                member.bit_offset =
                    member.bit_offset.wrapping_add(unit).wrapping_sub(from_top).wrapping_sub(width);
            }
            (member.bit_size, member.role) = (width, Role::Bitfield);
        }
        (member.bit_offset.max(member.bit_size) <= MAX_TYPE_SIZE * 8).then_some(member)
    }

    fn base(&self, entry: Entry<'_, 'a>) -> Option<Member> {
        let role = match entry.flag(gimli::DW_AT_virtuality) {
            true => Role::VirtualBase { vtable_offset: vtable_offset(&entry).unwrap_or(0) },
            false => Role::Base,
        };
        self.member(entry, None, role)
    }

    fn add_variants(&self, part: Entry<'_, 'a>, members: &mut Vec<Member>) {
        let tag = part.follow(gimli::DW_AT_discr);
        members
            .extend(tag.and_then(|tag| self.member(tag, Some("(discriminant)".into()), Role::Discriminant)));
        for (field, tag) in variants::variants(part) {
            let role = Role::Variant { tag: tag.map(variants::Tag::bits) };
            members.extend(self.member(field, field.member_name(), role));
        }
    }
}

/// Whether an entry is a base class or a member of each object.
pub(super) fn takes_room(entry: &Entry<'_, '_>) -> bool {
    entry.tag() == gimli::DW_TAG_inheritance || entry.tag() == gimli::DW_TAG_member && !is_static(entry)
}

fn is_static(member: &Entry<'_, '_>) -> bool {
    member.has(gimli::DW_AT_declaration) || member.has(gimli::DW_AT_external)
}

/// The constants in an expression that an attribute holds.
fn constants<'a>(entry: &Entry<'_, 'a>, name: gimli::DwAt) -> impl Iterator<Item = u64> + use<'a> {
    entry.operations(name).filter_map(|operation| match operation {
        Operation::PlusConstant { value } | Operation::UnsignedConstant { value } => Some(value),
        Operation::SignedConstant { value } => Some(value as u64),
        _ => None,
    })
}

/// A member's offset, if it is stated as a constant. DWARF 2 has only an expression that adds one.
fn byte_offset(member: &Entry<'_, '_>) -> Option<u64> {
    let name = gimli::DW_AT_data_member_location;
    match member.value(name)? {
        // These stand for location lists.
        Value::SecOffset(_) => None,
        Value::Data4(_) | Value::Data8(_) if member.unit.raw.version() < 4 => None,
        Value::Exprloc(_) | Value::Block(_) => {
            match member.operations(name).take(3).collect::<Vec<_>>()[..] {
                [Operation::PlusConstant { value }]
                | [Operation::UnsignedConstant { value }]
                | [Operation::UnsignedConstant { value }, Operation::Plus] => Some(value),
                _ => None,
            }
        }
        _ => member.number(name),
    }
}

/// A member has no location if it is at the start, and also if the compiler cannot express it.
fn has_fixed_offset(member: &Entry<'_, '_>, may_be_at_start: bool) -> bool {
    match member.has(gimli::DW_AT_data_member_location) {
        true => byte_offset(member).is_some(),
        false => may_be_at_start || member.has(gimli::DW_AT_data_bit_offset),
    }
}

/// The expression is `dup, deref, N, minus, deref, plus`, or the same adding a negative number.
fn vtable_offset(base: &Entry<'_, '_>) -> Option<i64> {
    (constants(base, gimli::DW_AT_data_member_location).next()? as i64)
        .checked_abs()
        .map(|distance| -distance)
}

/// Whether a method is a destructor, copy or move constructor that the programmer wrote. gcc does
/// not say how a class is passed, but these decide it.
fn copies_or_destroys(method: &Entry<'_, '_>, class: &Entry<'_, '_>) -> bool {
    const DEFAULTED_IN_CLASS: u64 = 1;
    if method.has(gimli::DW_AT_type)
        || method.flag(gimli::DW_AT_artificial)
        || method.flag(gimli::DW_AT_deleted)
        || method.number(gimli::DW_AT_defaulted) == Some(DEFAULTED_IN_CLASS)
    {
        return false;
    }
    let Some(name) = method.bytes(gimli::DW_AT_name) else { return false };

    let takes_own_class = || {
        let mut parameters = method.parameters().filter(|parameter| !parameter.flag(gimli::DW_AT_artificial));
        let reference =
            parameters.next().filter(|_| parameters.next().is_none())?.follow(gimli::DW_AT_type)?;
        let is_reference =
            matches!(reference.tag(), gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type);
        Some(is_reference && reference.typedef_target() == class.id())
    };
    name.starts_with(b"~") || Some(name) == constructor_name(class) && takes_own_class() == Some(true)
}

fn constructor_name<'a>(class: &Entry<'_, 'a>) -> Option<&'a [u8]> {
    class.bytes(gimli::DW_AT_name)?.split(|&byte| byte == b'<').next()
}

pub(super) fn is_declared_plainly(class: Entry<'_, '_>) -> bool {
    let is_public = |member: &Entry<'_, '_>| match member.number(gimli::DW_AT_accessibility) {
        Some(access) => access == u64::from(gimli::DW_ACCESS_public.0),
        None => class.tag() != gimli::DW_TAG_class_type || class.unit.raw.version() < 3,
    };
    class.children().all(|child| match child.tag() {
        gimli::DW_TAG_inheritance => false,
        gimli::DW_TAG_member => is_static(&child) || is_public(&child),
        gimli::DW_TAG_subprogram => child.bytes(gimli::DW_AT_name) != constructor_name(&class),
        _ => true,
    })
}

pub(super) fn virtual_method(class: Entry<'_, '_>, slot: u64) -> Option<Signature> {
    let is_in_slot = |method: &Entry<'_, '_>| {
        // Compilers give destructors no slot, or a wrong one.
        constants(method, gimli::DW_AT_vtable_elem_location).next() == Some(slot)
            && !method.bytes(gimli::DW_AT_name).is_some_and(|name| name.starts_with(b"~"))
    };
    class.children().find(is_in_slot).map(|method| method.signature())
}
