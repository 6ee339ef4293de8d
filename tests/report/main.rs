//! `report`, `annotate`, `explain` and `scan`, end to end.

mod binaries;
mod blame;
mod code;
mod culprits;
mod filters;
mod memory;
mod properties;
mod shop;
mod views;
mod volume;
