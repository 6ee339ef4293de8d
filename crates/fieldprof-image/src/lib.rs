//! ELF files, symbols, address spaces and the search for debug info.
//!
//! - An [`Image`] is one binary together with its separate debug info. Opening one reads only its
//!   headers; symbols, relocations, call-frame information and DWARF are read on first use.
//! - [`AddressSpaces`] turns a run-time address into a mapped file and an offset.
//! - A [`Locator`] finds that file's image, and never one of another build.
//!
//! Every address that an [`Image`] takes or returns is a link-time address. The crate knows neither
//! instructions nor recordings.
//!
//! Only the names that this page and the examples show are stable. The rest is internal.

mod build_id;
mod compression;
mod dwarf;
mod elf;
mod error;
mod file;
mod fingerprint;
mod frames;
mod got;
mod image;
mod inode;
mod kallsyms;
mod landing_pads;
mod locate;
mod names;
mod placement;
mod spaces;
mod symbols;
mod truncation;

pub use build_id::BuildId;
pub use dwarf::Slice;
pub use error::{Error, Result};
pub use file::open_regular;
pub use fingerprint::{Fingerprint, Stamp};
pub use frames::{FrameAddress, Saved};
pub use got::GotEntry;
pub use image::{Architecture, Image, Kind};
pub use inode::Inode;
pub use kallsyms::check_kallsyms;
pub use locate::{BuildCache, Download, Locator, LocatorOptions, Progress};
pub use names::demangle;
pub use spaces::{AddressSpaces, Backing, FileId, Location, MappedFile, Mapping};
pub use symbols::Symbol;
pub use truncation::on_truncation;
