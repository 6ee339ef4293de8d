//! The views of the `fieldprof` command: text, JSON, CSV, the terminal browser, HTML and SVG.
//!
//! This crate is internal to that command, and any release may change it.

#![doc(hidden)]

mod access;
pub mod advise;
pub mod annotate;
pub mod check;
pub mod diff;
pub mod doctor;
pub mod explain;
pub mod heap;
pub mod html;
pub mod info;
pub mod layout;
mod loaded;
mod locality;
pub mod output;
mod picture;
mod remedies;
pub mod report;
pub mod scan;
pub mod sharing;
pub mod sources;
mod tree;
pub mod trial;
pub mod tui;

pub use loaded::Loaded;
