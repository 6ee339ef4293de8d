//! Rust structs that end in a slice, a `str` or a `dyn` value.
//!
//! rustc gives such a member the type of one element, and the struct the size that it has with none.

use hashbrown::HashSet;

use super::Dwarf;
use super::entry::Entry;
use super::files::Files;
use super::unit::Unit;
use super::walk::Tags;
use crate::{MAX_TYPE_DEPTH, TypeId};

/// What precedes the target in the name of a wide pointer.
const POINTERS: [&[u8]; 5] = [b"&mut ", b"&", b"*const ", b"*mut ", b"alloc::boxed::Box<"];

impl<'a> Dwarf<'a> {
    /// Whether a struct's last member is itself a slice or a `str`.
    pub(super) fn ends_in_slice(&self, whole: Entry<'_, 'a>, last: Entry<'_, 'a>) -> bool {
        match self.tail_fit(whole, last) {
            Fit::Overruns => true,
            Fit::InPadding => {
                whole.unit.unsized_structs(self).contains(&whole.id()) && !self.holds_tail(last)
            }
            Fit::Counted => false,
        }
    }

    /// Whether a member is a struct that is seen to end in a slice by its size alone.
    fn holds_tail(&self, member: Entry<'_, 'a>) -> bool {
        tails(member).any(|(whole, last)| self.tail_fit(whole, last) == Fit::Overruns)
    }

    fn tail_fit(&self, whole: Entry<'_, 'a>, last: Entry<'_, 'a>) -> Fit {
        let offset = last.number(gimli::DW_AT_data_member_location).unwrap_or(0);
        let own = last.follow(gimli::DW_AT_type).map_or(0, |ty| self.size_of(ty, true));
        match whole.byte_size() {
            Some(size) if offset.saturating_add(own) > size => Fit::Overruns,
            size if own > 0 && size == offset.checked_next_multiple_of(whole.alignment().unwrap_or(1)) => {
                Fit::InPadding
            }
            _ => Fit::Counted,
        }
    }

    /// The targets of a unit's pointers that carry a length, and the structs in which those end.
    fn find_unsized_structs(&self, files: &Files<'a>, unit: &Unit<'a>) -> HashSet<TypeId> {
        let mut found = HashSet::new();
        let mut walk = unit.walk(files);
        while let Some((entry, _)) = walk.next_of(&const { Tags::NONE.with(&[gimli::DW_TAG_structure_type]) })
        {
            let Some(pointer) = pointer_with_length(entry).filter(|_| walk.depth == 1) else { continue };
            for (whole, last) in tails(pointer) {
                if !found.insert(whole.id()) || self.tail_fit(whole, last) != Fit::Counted {
                    break;
                }
            }
        }
        found
    }
}

/// How a struct's size treats its last member.
#[derive(PartialEq)]
enum Fit {
    Overruns,
    /// The size would be the same without it.
    InPadding,
    Counted,
}

impl<'a> Unit<'a> {
    fn unsized_structs(&self, dwarf: &Dwarf<'a>) -> &HashSet<TypeId> {
        self.unsized_structs.get_or_init(|| dwarf.find_unsized_structs(&dwarf.files, self))
    }
}

/// The thin half of a wide pointer to a struct. That of `&[T]` points to a whole `T`, and is left out.
fn pointer_with_length<'d, 'a>(wide: Entry<'d, 'a>) -> Option<Entry<'d, 'a>> {
    let name = wide.bytes(gimli::DW_AT_name)?;
    POINTERS.iter().find_map(|prefix| name.strip_prefix(*prefix)).filter(|rest| !rest.starts_with(b"["))?;
    let thin = wide.children().find(|child| child.bytes(gimli::DW_AT_name) == Some(b"data_ptr"))?;
    thin.follow(gimli::DW_AT_type)
}

/// The member that is declared last. rustc moves no member that may be unsized.
pub(super) fn last_member<'d, 'a>(whole: Entry<'d, 'a>) -> Option<Entry<'d, 'a>> {
    let is_struct = whole.tag() == gimli::DW_TAG_structure_type;
    is_struct.then(|| whole.children().filter(|child| child.tag() == gimli::DW_TAG_member).last())?
}

/// The struct that is an entry's type with its last member, then the same for that member, and so on.
fn tails<'d, 'a>(typed: Entry<'d, 'a>) -> impl Iterator<Item = (Entry<'d, 'a>, Entry<'d, 'a>)> {
    let below = |typed: Entry<'d, 'a>| {
        let whole = typed.follow(gimli::DW_AT_type)?;
        Some((whole, last_member(whole)?))
    };
    std::iter::successors(below(typed), move |&(_, last)| below(last)).take(MAX_TYPE_DEPTH)
}

/// Whether a member is or ends in a `dyn` value, whose alignment only its vtable knows.
pub(super) fn is_dynamic(member: Entry<'_, '_>) -> bool {
    let is_dyn = |member: Entry<'_, '_>| member.follow(gimli::DW_AT_type).is_some_and(is_dyn_type);
    is_dyn(member) || tails(member).any(|(_, last)| is_dyn(last))
}

pub(super) fn is_dyn_type(ty: Entry<'_, '_>) -> bool {
    let name = (ty.byte_size() == Some(0) && !ty.has_children()).then(|| ty.bytes(gimli::DW_AT_name));
    name.flatten().is_some_and(|name| name.starts_with(b"dyn ") || name.starts_with(b"(dyn "))
}
