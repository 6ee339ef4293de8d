//! What can be claimed of a value, and how strongly.

use fieldprof_types::{Hop, TypeGraph, TypeId, Via, walk};
use smallvec::SmallVec;

use super::rule::Rule;
use crate::answer::{Evidence, Storage};
use crate::trace::{Value, gcd};
use crate::types::{Types, is_member};

/// The sizes by which variable indexes are multiplied, largest first; unused places are 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Strides([u32; 3]);

impl Strides {
    pub fn is_empty(self) -> bool {
        self.0[0] == 0
    }

    pub fn iter(self) -> impl Iterator<Item = u64> + Clone {
        self.0.into_iter().take_while(|&stride| stride != 0).map(u64::from)
    }

    pub fn with(mut self, stride: u64) -> Self {
        let stride = u32::try_from(stride).unwrap_or(1);
        if stride != 0 && !self.0.contains(&stride) {
            self.0[2] = gcd(self.0[2].into(), stride.into()) as u32;
            self.0.sort_unstable_by(|left, right| right.cmp(left));
        }
        self
    }

    pub fn with_all(self, other: Self) -> Self {
        other.iter().fold(self, Self::with)
    }

    /// Gives each stride to an array on the route. Returns those arrays, one bit a hop, and how many
    /// strides are not a multiple of their array's element.
    pub fn absorbed_by(self, hops: &[Hop]) -> Option<(u64, u32)> {
        let (mut variable_hops, mut unproven) = (0, 0);
        for stride in self.iter() {
            let arrays = (0..).zip(hops).filter_map(|(at, hop)| match hop.via {
                Via::Element { size, count } => {
                    Some((at, size, count.map_or(u64::MAX, |count| count.saturating_mul(size))))
                }
                Via::Member(_) => None,
            });
            let proven =
                arrays.clone().find(|&(_, size, length)| stride.is_multiple_of(size) && stride <= length);
            // In a remainder such as `x - 6 * (x / 6)`, terms that are too large for the array cancel.
            let cancels = |&(_, size, length): &(u32, u64, u64)| {
                stride.is_multiple_of(size) && self.iter().any(|it| it.is_multiple_of(size) && it <= length)
            };
            let finer = || arrays.clone().find(|&(_, size, _)| size.is_multiple_of(stride));
            let (at, ..) = proven.or_else(finer).or_else(|| arrays.clone().find(cancels))?;
            unproven += u32::from(proven.is_none());
            variable_hops |= 1 << at;
        }
        Some((variable_hops, unproven))
    }

    /// Without those that step over whole objects of a size.
    pub fn within(self, size: u64) -> Self {
        self.iter().filter(|stride| !stride.is_multiple_of(size)).fold(Self::default(), Self::with)
    }
}

/// What a value leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Referent {
    /// It points into an object of the type.
    Object,
    /// It points just past an array of the type, where other data starts.
    Preceding,
    /// It points to the links of a library's node, or into the element that follows them.
    Payload,
    /// It points into the vtable of the class.
    Vtable,
    /// It is the virtual function at the offset in the class's vtable.
    Method,
    /// It is the distance from an object to its virtual base of this type.
    BaseDistance,
}

/// A value points `offset` bytes, plus multiples of `strides`, into an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Claim {
    pub referent: Referent,
    /// Resolved.
    pub ty: TypeId,
    pub offset: i64,
    pub strides: Strides,
    pub storage: Storage,
    /// Whether the object is known not to be an element of an array.
    pub is_single: bool,
    /// Whether all that is done to its index can be seen, so that no multiplication is hidden.
    pub has_plain_index: bool,
    /// Whether its index is only added, and is not known to start anywhere but at 0.
    pub counts_up: bool,
}

impl Claim {
    pub fn object(ty: TypeId) -> Self {
        Self {
            referent: Referent::Object,
            ty,
            offset: 0,
            strides: Strides::default(),
            storage: Storage::Pointer,
            is_single: false,
            has_plain_index: false,
            counts_up: false,
        }
    }

    pub fn is_same(&self, other: &Self, types: &Types<'_>) -> bool {
        Self { ty: other.ty, ..*self } == *other && types.same_type(self.ty, other.ty)
    }

    pub fn plus(self, offset: i64) -> Self {
        Self { offset: self.offset.wrapping_add(offset), ..self }
    }
}

/// How a piece of evidence bears on an instruction, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Closeness {
    /// A variable in scope has the value here.
    InScope,
    /// A variable has the value here, but the instruction was moved out of its scope.
    Live,
    /// The value has had the type since it was made.
    Defined,
    /// It showed the type on every path here.
    Earlier,
    /// It will show the type on every path from here.
    Later,
    /// It has the type on some paths here, and nothing is known of the others.
    Likely,
    /// It shows the type in other code.
    Elsewhere,
    /// It was read from a union of which this is one arm.
    Possible,
}

/// A claim about a particular value at a particular instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Candidate {
    pub claim: Claim,
    pub closeness: Closeness,
    pub rule: Rule,
}

impl Candidate {
    pub fn defined(claim: Claim, rule: Rule) -> Self {
        Self { claim, closeness: Closeness::Defined, rule }
    }

    /// As it holds of a new value that is made from `value`.
    pub fn carried(self, value: Value, at: u32) -> Self {
        Self { closeness: self.closeness.max(Closeness::Defined), rule: Rule::Merged { at, value }, ..self }
    }

    pub fn evidence(&self) -> Evidence {
        match self.rule {
            Rule::Global(_) => Evidence::Variable,
            Rule::Variable(_) if self.closeness <= Closeness::Live => Evidence::Variable,
            Rule::Variable(_) if self.closeness > Closeness::Earlier => Evidence::Backward,
            Rule::Argument { .. } | Rule::Returned { .. } | Rule::Stored { .. } | Rule::FlowsInto { .. } => {
                Evidence::Backward
            }
            _ => Evidence::Forward,
        }
    }
}

pub(crate) type Candidates = SmallVec<[Candidate; 2]>;

/// Adds a candidate, or strengthens its equal.
pub(crate) fn add(types: &Types<'_>, candidate: Candidate, found: &mut Candidates) {
    match found.iter_mut().find(|known| known.claim.is_same(&candidate.claim, types)) {
        Some(known) if candidate.closeness < known.closeness => *known = candidate,
        Some(_) => {}
        None => found.push(candidate),
    }
}

/// The objects inside a claimed one that the value points into as well, outermost first.
pub(crate) fn inner_claims(types: &Types<'_>, claim: &Claim) -> SmallVec<[Claim; 4]> {
    let mut inner = SmallVec::new();
    let (Ok(offset), Referent::Object) = (u64::try_from(claim.offset), claim.referent) else {
        return inner;
    };
    let strides = claim.strides.within(types.get(claim.ty).size);
    walk(types, claim.ty, offset, &mut |hops, leaf| {
        let Some((variable_hops, _)) = strides.absorbed_by(hops) else { return };
        let below_indexes = (u64::BITS - variable_hops.leading_zeros()).max(1) as usize;
        let containers = hops
            .iter()
            .skip(below_indexes)
            .filter(|hop| is_member(hop))
            .map(|hop| (hop.container, hop.offset));
        let at = |(ty, offset): (TypeId, u64)| Claim::object(ty).plus(offset as i64);
        let last = hops.last().filter(|_| !leaf.is_hole && leaf.bits.is_none());
        let last = last.map(|hop| Claim { is_single: is_member(hop), ..at((leaf.ty, leaf.offset)) });
        for claim in containers.map(at).chain(last) {
            if !inner.contains(&claim) {
                inner.push(claim);
            }
        }
    });
    inner
}
