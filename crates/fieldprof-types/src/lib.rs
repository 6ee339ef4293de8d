//! Types, struct layouts and variable locations from DWARF or BTF.
//!
//! [`DebugInfo`] reads only what it is asked for, and its answers depend neither on the order of
//! the questions nor on the number of threads.
//!
//! Only the names that this page and the examples show are stable. The rest is internal.

mod aliases;
mod btf;
mod debug_info;
pub mod declaration;
mod dwarf;
mod function;
mod go_names;
mod graph;
mod hash;
mod layout;
mod library;
mod member;
mod memo;
mod model;
mod packing;
mod ranges;
mod search;
mod shorten;
mod source;
mod spelling;
mod text;
mod virtual_bases;

pub use btf::is_btf;
pub use debug_info::{DebugInfo, Error};
pub use function::*;
pub use go_names::{is_package_prefix, without_import_paths};
pub use layout::{ArrayShape, Gap, Layout, LayoutMember, MAX_LAYOUT_DEPTH, MAX_LAYOUT_MEMBERS, Summary};
pub use library::{Author, is_standard_type};
pub use member::*;
pub use model::*;
pub use search::{Fit, TypePattern, did_you_mean, without_template_arguments};
pub use shorten::shorten;
use source::MAX_TYPE_DEPTH;
pub use source::{Coverage, SourceEvidence, SourceFrame, SourceLine};
