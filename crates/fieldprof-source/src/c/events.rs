//! What a program does that may depend on some type's layout. Which type is asked later.
//!
//! A subject is a type's name, or a place that keeps pointers without their type. Such a place is
//! `$variable`, `$.field`, `$function/0` or `$function/`. The address of a member is `&record.member`.

use super::tables::{At, Name};

/// Stands for the type of the pointer that a length is passed along with.
pub(super) const MATCHED: &str = "=";
pub(super) const HEAP: &str = "(heap)";
/// As a subject, it is every type.
pub(super) const ANY: &str = "*";

/// What is known of a number that may count bytes.
#[derive(Clone, Debug, Default)]
pub(super) struct Length {
    /// The types whose size is a term or factor of it, and the places that such terms are read from.
    pub of: Vec<Name>,
    /// Whether it is one `sizeof` and no more.
    pub is_bare: bool,
    pub literal: Option<u64>,
    /// The `offsetof` that it is made from.
    pub offset: Option<(Name, Name)>,
}

#[derive(Debug)]
pub(super) struct Event {
    pub subject: Name,
    pub at: At,
    pub deed: Deed,
}

#[derive(Debug)]
pub(super) enum Deed {
    /// It is stored in a place, or becomes a pointer to another type.
    Becomes {
        target: Name,
        is_shifted: bool,
    },
    /// It is passed to whichever function a place holds.
    PassedThrough {
        place: Name,
        position: usize,
    },
    /// So many bytes are cleared or copied there.
    Touched {
        routine: Name,
        length: Length,
        is_shifted: bool,
    },
    /// Its bytes leave or enter the program, or decide a result.
    Transferred(Name),
    /// It goes to a function that is declared with its type, but not defined.
    Exported(Name),
    /// A byte of it is read or written.
    Peeked,
    /// It is moved like a pointer into an array.
    Stepped,
    /// The subject is a place that gets this number.
    Counts(Length),
    Offset(Name),
    Measured,
    /// So many members are listed by position.
    Listed {
        count: usize,
        needs_aggregate: bool,
    },
    /// A list has a value for each member, and a patch can put those in another order.
    Filled(Vec<Filling>),
    Designated(Vec<Name>),
    /// A comparison of all members in order is asked of the compiler.
    Compared,
    /// A constructor, or else a member's own declaration, gives it a value.
    Initialised(Vec<Initialiser>),
    /// The subject is a function, which is called on an object of this type or named otherwise.
    Called(Name),
    Unparsed,
}

#[derive(Debug)]
pub(super) struct Initialiser {
    pub member: Name,
    /// The names that it uses.
    pub reads: Vec<Name>,
    pub has_effects: bool,
    /// Its text in a constructor's list, unless a macro makes it.
    pub text: Option<std::ops::Range<usize>>,
}

#[derive(Debug)]
pub(super) struct Filling {
    pub member: Name,
    pub text: std::ops::Range<usize>,
    /// Whether it has braces or quotes, and so fills just one member even if that has parts.
    pub is_closed: bool,
}
