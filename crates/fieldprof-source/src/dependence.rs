//! What in a program relies on a type as it is, each as data with its wording.

use std::ops::Range;
use std::sync::Arc;

use derive_more::Display;

#[derive(Clone, Debug, Display, PartialEq, Eq)]
#[display("{place} {reliance}")]
pub struct Dependence {
    pub place: Place,
    pub reliance: Reliance,
    pub hold: Hold,
}

#[derive(Clone, Debug, Display, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    #[display("{}:{_1}", _0.rsplit('/').next().unwrap_or_default())]
    Line(Arc<str>, u32),
    #[display("its declaration")]
    Declaration,
}

/// What has to stay. Numbers are positions among the members of the type's layout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hold {
    Everything,
    Size,
    /// Its alignment may not grow.
    Alignment,
    /// So many members keep their offsets.
    First(usize),
    /// The first member comes somewhere before the second.
    Before(usize, usize),
    /// These members move as one.
    Together(Range<usize>),
    /// These members move as one, and keep the gaps between them.
    Spaced(Range<usize>),
}

#[derive(Clone, Debug, Display, PartialEq, Eq)]
pub enum Reliance {
    #[display("passes a part of an object to {_0}")]
    Part(String),
    #[display("passes the bytes of an object to {_0}")]
    Bytes(String),
    #[display("reaches into an object by a byte offset")]
    ByteOffset,
    #[display("reaches from {_0} into the members beside it")]
    Overrun(String),
    #[display("uses the offset of {_0}")]
    Offset(String),
    #[display("uses its size as a number")]
    Size,
    #[display("treats the same memory as {_0}")]
    Cast(String),
    #[display("has the same first members as {_0}, so code may cast between the two")]
    CommonStart(String),
    #[display("begins with {_0}, so code may cast between the two")]
    FirstMember(String),
    #[display("lists its members by position")]
    Positional,
    #[display("names {_0} before {_1}, which C++ requires to be their order")]
    Designated(String, String),
    #[display("constructs or destroys {_0} and {_1} in an order that may matter")]
    Construction(String, String),
    #[display("drops {_0} before {_1}")]
    Drop(String, String),
    #[display("has {_0}, which goes by the order of the members")]
    Derived(String),
    #[display("has a comment that speaks of position")]
    Comment,
    #[display("is packed, as the types of file formats and protocols are")]
    Packed,
    #[display("has a fixed representation, in a crate with unsafe or foreign code")]
    Representation,
    #[display("marks a range of members with the empty array {_0}")]
    Marker(String),
    #[display("has gaps that no member explains")]
    Gaps,
    #[display("has {_0}, whose size the debug info leaves out; build with -fstandalone-debug")]
    UnknownSize(String),
    #[display("passes it to {_0}, whose source is not at hand")]
    Foreign(String),
    #[display("takes its memory from an allocator that aligns to 16 bytes")]
    Allocator,
    #[display("is in Go, which cannot align a type to a cache line")]
    Unalignable,
    #[display("has a struct with the same fields, to which it may be converted")]
    Convertible,
    #[display("uses unsafe, C or assembly, and so may reach its bytes")]
    Unsafe,
    #[display("is generic, and its other instances may rely on the order")]
    Instances,
    #[display("may let it reach an interface, from which fmt, encoders and reflect list its fields in order")]
    Reflected,
    #[display("declares a value type, whose copies would share the cold part")]
    Copied,
    #[display("declares members together")]
    Declared,
    #[display("declares something that {_0} needs")]
    Needed(String),
    #[display("uses it in a way that cannot be rewritten")]
    Unrewritable,
    #[display("goes through it in order")]
    Ordered,
    #[display("cannot be parsed")]
    Unparsed,
}

/// Why the source cannot be used.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
pub enum Lack {
    #[display("its source is not at hand")]
    NoSource,
    #[display("{_0} is not at hand, and may rely on it")]
    Unreadable(Arc<str>),
    #[display("the declaration in {_0} is not the one that was compiled, or cannot be parsed")]
    Different(Arc<str>),
    #[display("the program has over {_0} MiB of source, which is too much to check")]
    TooLarge(u64),
}
