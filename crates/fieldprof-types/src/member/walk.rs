//! Every way down from an offset in a type to a member that has no members.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{Aggregate, Keyword, Kind, Language, MAX_TYPE_DEPTH, Member, Role, TypeGraph, TypeId};

/// What nests deeper is a leaf.
const MOST_HOPS: usize = 64;
/// Bounds the work on unions of unions.
const MOST_VISITS: u32 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hop {
    /// The aggregate or array, resolved.
    pub container: TypeId,
    /// The offset within it.
    pub offset: u64,
    /// The part of it that holds the offset.
    pub via: Via,
}

impl Hop {
    /// The member that it goes through, unless it goes through an array.
    pub fn member<'a>(&self, types: &'a dyn TypeGraph) -> Option<&'a Member> {
        match (&types.get(self.container).kind, self.via) {
            (Kind::Aggregate(aggregate), Via::Member(index)) => aggregate.members.get(index as usize),
            _ => None,
        }
    }
}

/// A part of an aggregate or array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Via {
    Member(u32),
    Element {
        /// Bytes; never 0.
        size: u64,
        /// `None` if the array runs on past the end of its struct.
        count: Option<u64>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leaf {
    /// Its type, resolved. For a hole, the aggregate that has it.
    pub ty: TypeId,
    /// The offset within it.
    pub offset: u64,
    /// The bytes from the offset to its end.
    pub remaining: u64,
    /// For a bitfield, its bits counted from the offset's byte.
    pub bits: Option<Range<i64>>,
    pub is_hole: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub hops: SmallVec<[Hop; 4]>,
    pub leaf: Leaf,
    /// One bit for each hop whose index is variable.
    pub variable_hops: u64,
}

impl Route {
    /// Keeps a route that [`walk`] visits.
    pub fn new(hops: &[Hop], leaf: &Leaf, variable_hops: u64) -> Self {
        Self { hops: SmallVec::from_slice(hops), leaf: leaf.clone(), variable_hops }
    }
}

/// Visits every leaf at an offset in a type: several where there are unions or bitfields, and none
/// if the offset is outside it. A trailing array of at most one element has no end.
pub fn walk(types: &dyn TypeGraph, ty: TypeId, offset: u64, visit: &mut dyn FnMut(&[Hop], &Leaf)) {
    Walker { types, hops: SmallVec::new(), visit, budget: MOST_VISITS }.descend(ty, offset, false);
}

/// The resolved target of the pointer that starts at an offset in a type, if the arms of any union agree.
pub fn pointee_at(types: &dyn TypeGraph, ty: TypeId, offset: u64) -> Option<TypeId> {
    if let (Kind::Pointer(target) | Kind::Reference(target), 0) = (&types.get(ty).kind, offset) {
        return Some(types.resolve(*target));
    }
    let (mut found, mut agree) = (None, true);
    walk(types, ty, offset, &mut |_, leaf| {
        if let (Kind::Pointer(target) | Kind::Reference(target), 0) = (&types.get(leaf.ty).kind, leaf.offset)
        {
            let target = types.resolve(*target);
            agree &= *found.get_or_insert(target) == target;
        }
    });
    found.filter(|_| agree)
}

/// The resolved type under any number of array dimensions.
pub fn innermost_element(types: &dyn TypeGraph, ty: TypeId) -> TypeId {
    let element = |&ty: &TypeId| match types.get(ty).kind {
        Kind::Array { element, .. } => Some(types.resolve(element)),
        _ => None,
    };
    std::iter::successors(Some(types.resolve(ty)), element).take(MAX_TYPE_DEPTH).last().unwrap_or(ty)
}

struct Walker<'a> {
    types: &'a dyn TypeGraph,
    hops: SmallVec<[Hop; 8]>,
    visit: &'a mut dyn FnMut(&[Hop], &Leaf),
    budget: u32,
}

impl Walker<'_> {
    /// Returns whether anything was visited. `is_last` says that the type ends its struct.
    fn descend(&mut self, ty: TypeId, offset: u64, is_last: bool) -> bool {
        if self.budget == 0 {
            return false;
        }
        self.budget -= 1;
        let ty = self.types.resolve(ty);
        let described = self.types.get(ty);
        let may_descend = self.hops.len() < MOST_HOPS;
        match &described.kind {
            Kind::Aggregate(aggregate) if may_descend => {
                self.aggregate(ty, aggregate, described.size, offset)
            }
            &Kind::Array { element, count } if may_descend => {
                let size = self.types.get(self.types.resolve(element)).size;
                let count = count.filter(|&count| count > u64::from(is_last));
                if size == 0 || count.is_some_and(|count| offset / size >= count) {
                    return false;
                }
                self.hops.push(Hop { container: ty, offset, via: Via::Element { size, count } });
                let found = self.descend(element, offset % size, false);
                self.hops.pop();
                found
            }
            _ if offset >= described.size => false,
            _ => {
                self.leaf(Leaf { ty, offset, remaining: described.size - offset, bits: None, is_hole: false })
            }
        }
    }

    fn leaf(&mut self, leaf: Leaf) -> bool {
        (self.visit)(&self.hops, &leaf);
        true
    }

    fn aggregate(&mut self, ty: TypeId, aggregate: &Aggregate, size: u64, offset: u64) -> bool {
        if aggregate.run_time_offset().is_some_and(|unknown| offset >= unknown) {
            return false;
        }
        let members = &aggregate.members[..];
        let overlaps = matches!(aggregate.keyword, Keyword::Union | Keyword::Enum);
        let end = members.partition_point(|member| member.offset() <= offset);
        // Nothing that starts before an ordinary member can reach past its start.
        let is_solid = |member: &&Member| member.role == Role::Field && member.bit_size > 0;
        let floor =
            members[..end].iter().rev().find(is_solid).filter(|_| !overlaps).map_or(0, Member::offset);
        let start = members[..end].partition_point(|member| member.offset() < floor);

        let is_base = aggregate.language == Language::Cpp
            && self
                .hops
                .last()
                .and_then(|hop| hop.member(self.types))
                .is_some_and(|member| member.role != Role::Field);
        let mut found = false;
        for (index, member) in members.iter().enumerate().take(end).skip(start) {
            if self.budget == 0 {
                break;
            }
            // Only a class whose virtual bases cannot be placed has its members out of order.
            let Some(inside) = offset.checked_sub(member.offset()) else { continue };
            // A base's own virtual bases lie where the complete object puts them.
            if matches!(member.role, Role::VirtualBase { .. }) && is_base {
                continue;
            }
            // A member whose type is only declared reaches to the next one.
            if matches!(self.types.get(self.types.resolve(member.ty)).kind, Kind::Declaration(_)) {
                let next = members.get(end).map_or(size, Member::offset);
                if index + 1 == end && offset < next {
                    self.hops.push(Hop { container: ty, offset, via: Via::Member(index as u32) });
                    found = self.leaf(Leaf {
                        ty: self.types.resolve(member.ty),
                        offset: inside,
                        remaining: next - offset,
                        bits: None,
                        is_hole: false,
                    });
                    self.hops.pop();
                }
                continue;
            }
            let is_last = overlaps || index + 1 == members.len();
            if offset >= member.end() && (!is_last || (found && !overlaps) || member.role == Role::Bitfield) {
                continue;
            }
            self.hops.push(Hop { container: ty, offset, via: Via::Member(index as u32) });
            found |= if member.role == Role::Bitfield {
                self.budget -= 1;
                let first = (member.bit_offset % 8) as i64 - inside.min(64) as i64 * 8;
                let bits = Some(first..first + member.bit_size.min(512) as i64);
                self.leaf(Leaf {
                    ty: self.types.resolve(member.ty),
                    offset: inside,
                    remaining: member.end() - offset,
                    bits,
                    is_hole: false,
                })
            } else {
                self.descend(member.ty, inside, is_last && member.role == Role::Field)
            };
            self.hops.pop();
        }
        let next = members.get(end).map_or(size, Member::offset);
        let size = if aggregate.has_run_time_size { next } else { size };
        if found || offset >= size.min(next) || self.budget == 0 {
            return found;
        }
        self.leaf(Leaf { ty, offset, remaining: next - offset, bits: None, is_hole: true })
    }
}
