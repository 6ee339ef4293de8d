//! Reads answers off a solved inference.

pub(crate) mod access;
pub(crate) mod arguments;
mod carriers;
pub(crate) mod chain;
pub(crate) mod members;
pub(crate) mod provenance;
pub(crate) mod results;
pub(crate) mod routine_call;
