//! Reads a program's C, C++, Rust or Go source, finds what depends on the order of a type's members, and
//! edits it by moving its text. It knows nothing of samples, and writes no file.
//!
//! Nothing here is a stable interface.

mod body;
mod c;
mod code;
mod comments;
mod definition;
mod dependence;
mod go;
mod patch;
mod project;
mod rust;
mod syntax;

pub use code::Code;
pub use definition::{Definition, Parting, Rewritten, Slot};
pub use dependence::{Dependence, Hold, Lack, Place, Reliance};
pub use patch::Patch;
pub use project::Project;
