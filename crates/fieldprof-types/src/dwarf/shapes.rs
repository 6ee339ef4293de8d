//! Fingerprints of all that the types of one unit hold by value, for the index to know repeats by.
//!
//! Two copies of a type may get different fingerprints, which costs only room in the index.

use std::ops::Range;

use hashbrown::HashMap;

use super::entry::Entry;
use super::names::is_aggregate;
use crate::hash::StableHash;
use crate::{MAX_TYPE_DEPTH, TypeId};

/// A pointer's target is followed through this many typedefs, qualifiers and further pointers.
const MOST_STEPS: usize = 16;

#[derive(Default)]
pub(super) struct Shapes {
    /// The types of the members of the aggregates that the walk is inside.
    open: Vec<TypeId>,
    /// Those of the aggregates that it has left.
    closed: Vec<TypeId>,
    known: HashMap<TypeId, Shape>,
}

#[derive(Clone)]
enum Shape {
    /// An aggregate's fingerprint without its members' types, and where those are in `closed`.
    Shallow(StableHash, Range<u32>),
    Deep(u64),
}

impl Shapes {
    pub fn clear(&mut self) {
        self.open.clear();
        self.closed.clear();
        self.known.clear();
    }

    /// What [`Self::close`] needs to find the members that are added from now on.
    pub fn mark(&self) -> usize {
        self.open.len()
    }

    #[inline(always)]
    pub fn add_member(&mut self, member: &Entry<'_, '_>) {
        self.open.push(member.ty());
    }

    pub fn close(&mut self, aggregate: TypeId, mark: usize, shallow: StableHash) {
        let start = self.closed.len() as u32;
        self.closed.extend(self.open.drain(mark.min(self.open.len())..));
        self.known.insert(aggregate, Shape::Shallow(shallow, start..self.closed.len() as u32));
    }

    /// The fingerprint of a type, once the walk over the unit of `neighbour` has ended.
    pub fn of(&mut self, id: TypeId, neighbour: &Entry<'_, '_>) -> u64 {
        self.within(id, neighbour, MAX_TYPE_DEPTH)
    }

    #[inline]
    fn within(&mut self, id: TypeId, neighbour: &Entry<'_, '_>, levels: usize) -> u64 {
        match self.known.get(&id) {
            Some(&Shape::Deep(hash)) => hash,
            shallow => {
                let shallow = shallow.cloned();
                let hash = self.compute(id, shallow, neighbour, levels).unwrap_or(id.0);
                self.known.insert(id, Shape::Deep(hash));
                hash
            }
        }
    }

    /// `None` for a type in another unit: all who share that one refer to it by the same id.
    fn compute(
        &mut self,
        id: TypeId,
        shape: Option<Shape>,
        near: &Entry<'_, '_>,
        levels: usize,
    ) -> Option<u64> {
        let levels = levels.checked_sub(1)?;
        if let Some(Shape::Shallow(hash, members)) = shape {
            // A type that contains itself ends here.
            self.known.insert(id, Shape::Deep(hash.0));
            let with =
                |hash: StableHash, at: u32| hash.number(self.within(self.closed[at as usize], near, levels));
            return Some(members.fold(hash, with).0);
        }
        let entry = near.in_unit(id)?;
        let hash = StableHash(entry.tag().0.into());
        Some(match entry.tag() {
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => target_name(entry).0,
            gimli::DW_TAG_array_type => {
                let bounds = entry.children().map(|range| {
                    range.number(gimli::DW_AT_upper_bound).or_else(|| range.number(gimli::DW_AT_count))
                });
                let hash = bounds.fold(hash, |hash, bound| hash.number(bound.unwrap_or(u64::MAX)));
                hash.number(self.within(entry.ty(), near, levels)).0
            }
            gimli::DW_TAG_typedef
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type => {
                self.within(entry.ty(), near, levels) ^ entry.number(gimli::DW_AT_alignment).unwrap_or(0)
            }
            _ => with_name(hash, &entry).number(entry.number(gimli::DW_AT_byte_size).unwrap_or(0)).0,
        })
    }
}

fn with_name(hash: StableHash, entry: &Entry<'_, '_>) -> StableHash {
    match entry.value(gimli::DW_AT_signature) {
        Some(gimli::AttributeValue::DebugTypesRef(signature)) => hash.number(signature.0),
        _ => hash.number(entry.string_key(gimli::DW_AT_name)),
    }
}

/// Units differ in which targets they define, so only the name counts.
fn target_name(mut entry: Entry<'_, '_>) -> StableHash {
    let mut hash = StableHash(0);
    for _ in 0..MOST_STEPS {
        let tag = entry.tag();
        if is_aggregate(tag) || matches!(tag, gimli::DW_TAG_base_type | gimli::DW_TAG_enumeration_type) {
            return with_name(hash, &entry);
        }
        hash = hash.number(tag.0.into());
        match entry.in_unit(entry.ty()).filter(|_| tag != gimli::DW_TAG_subroutine_type) {
            Some(target) => entry = target,
            None if tag == gimli::DW_TAG_subroutine_type => break,
            None => return hash.number(entry.ty().0),
        }
    }
    hash
}
