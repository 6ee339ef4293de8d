//! What is known by name, and not from the code or its debug info.

pub(crate) mod containers;
pub(crate) mod go;
pub(crate) mod kernel;
pub(crate) mod routine;
pub(crate) mod suffixes;
pub(crate) mod tags;
