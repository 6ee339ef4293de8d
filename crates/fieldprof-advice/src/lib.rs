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

mod advise;
mod check;
mod diff;
mod levels;
mod library;
mod lines;
mod members;
mod region;
mod sharing;
mod text;
mod watch;

pub use advise::{Advice, Advised, Group, Move, Padding, Split, Straddle, UnknownType, advise};
pub use check::{Breach, CheckFile, FileError, TypeRules, UnknownMember};
pub use diff::{Change, Cost, EventDiff, FieldDiff, LayoutDiff, MemberDiff, NoCommonEvent, TypeDiff, diff};
pub use lines::LINE;
pub use sharing::{Cause, Finding, SharedAccess, SharingKind, Thread, sharing};
pub use watch::Watch;
