//! From an offset in a type to the members that lie there.

mod path;
mod walk;

use smallvec::SmallVec;

pub use path::{base_qualifier, without_indexes};
pub use walk::{Hop, Leaf, Route, Via, innermost_element, pointee_at, walk};

/// A member at any depth of a type.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct MemberPath {
    /// As a reader wants it: `work.arg`, `slots[].key`, `lamp[2].off`, `Pos::y`, `(hole)`. Union
    /// arms or bitfields that cannot be told apart are listed: `u.{i|p}`.
    pub text: String,
    /// The position in `Aggregate::members` at each level, passing through arrays. It stops at a
    /// union whose arm is not known and at the aggregate that has the hole.
    pub indexes: SmallVec<[u32; 4]>,
    /// Where the access meets this member, in bytes from the start of the outermost type.
    pub offset: u64,
}
