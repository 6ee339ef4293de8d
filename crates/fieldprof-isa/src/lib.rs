//! What fieldprof needs to know of a processor architecture: one trait, and a folder for each.
//!
//! The crate knows neither types nor samples. It is internal, so any release may change it.
#![doc(hidden)]

mod aarch64;
mod architecture;
mod calculation;
mod effect;
mod effort;
mod linking;
mod registers;
mod sampling;
mod x86_64;

pub use architecture::*;
pub use calculation::*;
pub use effect::*;
pub use effort::Effort;
pub use linking::{Field, RelocationKind, Subject};
pub use registers::*;
pub use sampling::*;

pub static ALL: [&dyn Architecture; 2] = [&x86_64::X86_64, &aarch64::AArch64];

/// The architecture of a 64-bit ELF file with this machine number.
pub fn of_elf(machine: u16) -> Option<&'static dyn Architecture> {
    ALL.into_iter().find(|architecture| architecture.platform().elf_machine == machine)
}

/// The architecture that `uname -m` or a recording calls so.
pub fn named(name: &str) -> Option<&'static dyn Architecture> {
    ALL.into_iter().find(|architecture| architecture.platform().names.contains(&name))
}
