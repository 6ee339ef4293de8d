//! Turns samples into hot struct members.
//!
//! A [`Profile`] is plain data that needs no binary: every view renders one. Nothing here prints.

mod model;
mod options;

pub use model::{
    Build, Context, Counts, EarlierStore, Event, Group, Hit, Level, Member, Memory, Profile, ProfiledType,
    Row, Source, Storage, Subject, Unknown,
};
pub use options::{Detail, Filter, Split};
