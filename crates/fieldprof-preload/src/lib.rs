//! The library that `record --heap` loads into a program, and what it shares with the recorder.
//!
//! It stands between the program and its allocator, and tells of allocations through a ring in
//! shared memory. It never allocates, holds no lock and keeps no file open. All its names are internal.

#![cfg_attr(preloaded, no_std)]

// The ordinary build has this module only so that lints and tests see it.
#[allow(unsafe_code)]
#[cfg_attr(not(preloaded), allow(dead_code))]
mod inside;
pub mod protocol;

pub use inside::machine::ticks;

/// The shared library, for the architecture of this build.
#[cfg(not(preloaded))]
pub static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library.so"));
