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
mod library;
mod lines;
mod members;
mod nesting;
mod region;
mod sharing;
mod watch;
mod words;

pub use advise::{Advice, Advised, UnknownType, advise};
pub use check::{Breach, CheckFile, FileError, TypeRules, UnknownMember};
pub use diff::{EventDiff, NoCommonEvent, diff};
pub use sharing::{Finding, sharing};
pub use watch::Watch;
#[doc(hidden)]
pub use {
    advise::{Group, Move, Padding, Split, Straddle},
    diff::{Change, Cost, FieldDiff, LayoutDiff, MemberDiff, TypeDiff},
    sharing::{Cause, SharedAccess, SharingKind, Thread},
    words::{Aligned, Caution, Fault, Fix, Library, Motive, UsedIn, Verdict},
};
