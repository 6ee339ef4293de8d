//! Writes output files without losing any other file.
//!
//! A [`Target`] is a name that an output may take, and it keeps the earlier output of that name. An
//! [`Unnamed`] file holds an output until it is whole, and vanishes if the process ends before that.
//!
//! This crate is internal, so any release may change it.

mod target;
mod unnamed;

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

pub use target::{Kind, Target};
pub use unnamed::Unnamed;

/// Whether both describe one file.
pub fn is_same(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}
