//! Types, struct layouts and variable locations from DWARF or BTF.

mod function;
mod member;
mod model;

pub use function::*;
pub use member::*;
pub use model::*;
