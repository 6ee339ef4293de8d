//! What [`advise`](super::advise) returns.

use fieldprof_profile::Source;
use fieldprof_source::{Dependence, Patch, Place};
use fieldprof_types::Layout;
use serde::Serialize;

use crate::check::TypeRules;
use crate::remedy::Remedy;
use crate::words::{Caution, Motive, Verdict};

/// What would make the program faster, and the types that were looked at.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Advised {
    /// Best first. If the program hardly waits for memory, it has only those that save some.
    pub remedies: Vec<Remedy>,
    /// The types worth changing, by what there is to gain.
    pub advice: Vec<Advice>,
    /// The others, hottest first, each with its [`Advice::verdict`].
    pub unchanged: Vec<Advice>,
}

/// How one type is used, and how it would better be laid out.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// As its language spells it.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Samples of its accesses, also where it is part of another type.
    pub samples: u64,
    /// Their share of the period, as a mean over the events.
    pub percent: f64,
    /// The share of the period that the change is expected to save.
    pub gain_percent: f64,
    /// What the change does, or why none is worth making.
    pub verdict: Verdict,
    /// The members that the source declares, in the advised order. Base classes and the vtable
    /// pointer cannot move, and are left out. An anonymous union is `{a|b}`, a struct `{a,b}`.
    pub order: Vec<String>,
    /// The byte at which each of `order` then starts.
    pub offsets: Vec<u64>,
    pub padding: Vec<Padding>,
    /// An alignment to give the type.
    pub align: Option<u64>,
    pub size_before: u64,
    /// Bytes, with the padding and alignment but without the split.
    pub size_after: u64,
    /// Its objects at the heap's peak, if the heap was followed.
    pub live_objects: Option<u64>,
    /// What `size_after` then saves, after the allocator's size classes.
    pub saved_bytes: Option<u64>,
    /// `mean_hot_lines_before`, rounded.
    pub hot_lines_before: u64,
    /// `mean_hot_lines_after`, rounded.
    pub hot_lines_after: u64,
    /// The cache lines that hold hot members, as a mean over `starts`.
    pub mean_hot_lines_before: f64,
    /// The same in the advised layout.
    pub mean_hot_lines_after: f64,
    /// How far into a cache line objects start.
    pub starts: Vec<u64>,
    /// Whether sampled addresses show that. Otherwise it follows from the type's alignment.
    pub starts_sampled: bool,
    /// The members that are used together, hottest first.
    pub groups: Vec<Group>,
    /// What moves, and why.
    pub moves: Vec<Move>,
    /// The definition in the source, with the change made; `None` if order, padding and alignment stay as they are.
    pub declaration: Option<String>,
    /// A smaller type, if most of this one is cold.
    pub split: Option<Split>,
    /// Hot members that lie on two lines today.
    pub straddles: Vec<Straddle>,
    /// What the change leaves alone because the program relies on it, and what limits its gain.
    pub warnings: Vec<Caution>,
    /// Today's layout.
    #[serde(skip)]
    pub layout: Layout,
    /// What `declaration` declares; without one, the hot part of an advised split, or else today's.
    #[serde(skip)]
    pub advised_layout: Layout,
    /// Rules that hold once the advice is taken.
    #[serde(skip)]
    pub rules: TypeRules,
    /// Where its definition is.
    #[serde(skip)]
    pub place: Option<Place>,
    /// The change that `declaration` shows.
    #[serde(skip)]
    pub change: Option<Change>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub verdict: Verdict,
    pub gain_percent: f64,
    /// The edit, or what keeps it from being mechanical.
    pub patch: Result<Patch, Dependence>,
}

/// What one loop or function uses of one object.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Group {
    pub function: Option<String>,
    pub source: Option<Source>,
    #[serde(rename = "loop")]
    pub is_loop: bool,
    /// Its samples' share of the period.
    pub percent: f64,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// The cache lines that one pass can be expected to use.
    pub lines_before: f64,
    /// The same in the advised order.
    pub lines_after: f64,
}

/// A member that goes elsewhere.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Move {
    /// As in [`Advice::order`].
    pub member: String,
    pub from: u64,
    pub to: u64,
    pub reason: Motive,
}

/// Bytes that only take up room.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Padding {
    /// The member after them; `None` at the end of the type.
    pub before: Option<String>,
    pub bytes: u64,
    pub reason: Motive,
}

/// A type in two parts, of which the hot one points to the cold one.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Split {
    pub hot: Vec<String>,
    pub cold: Vec<String>,
    /// The new member that points to them.
    pub pointer: String,
    pub hot_size: u64,
    pub cold_size: u64,
    /// Whether it is expected to pay, as it is for the elements of a large array.
    #[serde(rename = "advised")]
    pub is_advised: bool,
    /// Both parts as source code.
    pub declaration: String,
    /// The array's element, if that is another type that holds this one, with its size before and after.
    #[serde(skip)]
    pub wrapper: Option<(String, u64, u64)>,
    #[serde(skip)]
    pub change: Option<Change>,
}

/// A hot member on two cache lines.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Straddle {
    /// As in [`Advice::order`].
    pub member: String,
    /// Of the bytes of it that are used.
    pub offset: u64,
    /// Their number.
    pub size: u64,
    /// The objects in which they lie on two lines.
    pub percent_of_objects: f64,
}
