//! From a profile to a faster layout. Nothing here prints, and every result is plain data.
//!
//! | Question | Entry |
//! |---|---|
//! | What should change? | [`advise`] |
//! | Who contends? | [`sharing`] |
//! | Did it help? | [`diff`] |
//! | Is it still so? | [`CheckFile`], [`TypeRules::check`] |
//!
//! The first two need a [`Watch`] that has seen the samples one by one.
//!
//! Only the names that this page and the examples show are stable. The rest is internal.

mod advise;
mod binaries;
mod check;
mod diff;
mod library;
mod lines;
mod members;
mod nesting;
mod region;
mod remedy;
mod sharing;
mod watch;
mod words;

pub use advise::{Advice, Advised, Group, Move, Padding, Split, Straddle, UnknownType, advise, advise_in};
pub use check::{Breach, CheckFile, FileError, TypeRules, UnknownMember};
pub use diff::{
    CauseDiff, Change, Cost, EventDiff, FieldDiff, LayoutDiff, MemberDiff, NoCommonEvent, OwnerDiff,
    TypeDiff, diff,
};
pub use remedy::{Remedy, RemedyKind};
pub use sharing::{Cause, Finding, SharedAccess, SharingKind, Thread, sharing};
pub use watch::Watch;
pub use words::{Aligned, Caution, Fault, Fix, Library, Motive, UsedIn, Verdict};
