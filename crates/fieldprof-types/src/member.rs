//! From an offset in a type to the members that lie there.

mod path;
mod steps;
mod walk;

pub use path::{MemberPath, base_qualifier, without_indexes};
pub use steps::{Named, Step, Steps};
pub use walk::{Hop, Leaf, Route, Via, innermost_element, pointee_at, walk};
