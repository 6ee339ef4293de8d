//! The one scale on which answers are ranked: points of doubt. The answer with the fewest wins.
//!
//! An answer's doubt is the sum of three parts: how far its evidence is from the access, how badly
//! the access fits the member, and how little the type says.

use crate::infer::claim::Closeness;

pub(crate) type Doubt = u32;

pub(crate) fn distance(closeness: Closeness) -> Doubt {
    match closeness {
        Closeness::InScope => 0,
        Closeness::Live => 1,
        Closeness::Defined => 2,
        Closeness::Earlier => 3,
        Closeness::Later => 4,
        Closeness::Likely => 5,
        Closeness::Elsewhere => 7,
        Closeness::Possible => 8,
    }
}

// How badly the access fits.
pub(crate) const EXACT: Doubt = 0;
pub(crate) const WIDER_THAN_MEMBER: Doubt = 1;
pub(crate) const WRONG_KIND_OF_NUMBER: Doubt = 1;
pub(crate) const BITS_MASKED_AWAY: Doubt = 1;
/// Compilers make every misfit up to here all the time.
pub(crate) const ORDINARY: Doubt = 1;
pub(crate) const PART_OF_MEMBER: Doubt = 2;
pub(crate) const UNPROVEN_STRIDE: Doubt = 2;
pub(crate) const INDEX_OFF_BY_ONE: Doubt = 3;
pub(crate) const ACROSS_MEMBERS: Doubt = 4;
pub(crate) const OTHER_ELEMENT: Doubt = 4;
pub(crate) const HOLE: Doubt = 6;
pub(crate) const UNPROVEN_ELEMENT: Doubt = 8;

// How little the type says.
/// Programs lay other structs over arrays of numbers, and after their last members.
pub(crate) const BUFFER: Doubt = 4;
pub(crate) const PLAIN_TYPE: Doubt = 4;
pub(crate) const BYTES: Doubt = 12;
