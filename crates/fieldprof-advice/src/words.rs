//! The verdicts, reasons, cautions and fixes that results hold, each as data with its wording.
//!
//! JSON has them as sentences. Only this file and `remedy/words.rs` have English, except in errors.

use std::ops::Range;
use std::sync::Arc;

use derive_more::Display;
use fieldprof_profile::without_parameters;
use fieldprof_source::{Dependence, Lack, Place};

/// What a change does, or why none is worth making.
#[derive(Clone, Debug, Default, Display, PartialEq)]
pub enum Verdict {
    #[display("end the false sharing between its members")]
    PartMembers,
    #[display("end the false sharing between neighbouring objects")]
    PartObjects,
    #[display("put what is used together on fewer lines")]
    Gather,
    #[display("fill its holes")]
    FillHoles,
    #[display("move its cold members out")]
    Split,
    #[display("a union's members all start at offset 0")]
    Union,
    #[display("an enum's variants lie on top of each other")]
    Enum,
    #[display("its size and the offsets in it are known only at run time")]
    RunTimeSize,
    #[display("it is beyond the limits of 1 TiB and 4,096 members")]
    TooLarge,
    #[display("its debug info contradicts itself")]
    Contradictory,
    #[display("it has too few samples to judge by ({_0})")]
    TooFewSamples(u64),
    #[display("it belongs to {_0}")]
    Foreign(Library),
    #[display("another layout would help, but {_0}")]
    Bound(Dependence),
    #[display("another layout would help, but cannot be checked: {_0}")]
    Unchecked(Lack),
    #[display("no order ends the contention for it; see `fieldprof sharing`")]
    Contended,
    #[display("{}", stay_in_cache(*_0))]
    FewObjects(usize),
    #[display("its data is in the cache, so its time is that of the code around it")]
    Cached,
    #[display("no order helps, but objects allocated on {line}-byte boundaries would use {:.0}% fewer lines", 100.0 * saved)]
    Misaligned { line: u64, saved: f64 },
    #[display("the best order would save only {:.0}% of the cache lines that it uses", 100.0 * _0)]
    SmallGain(f64),
    #[display("it could shrink to {_0} bytes, but the allocator would round that up to what it takes now")]
    SameClass(u64),
    #[default]
    #[display("no order puts what is used together on fewer cache lines")]
    NoGain,
}

/// Where a type that is not the program's own is declared.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
pub enum Library {
    Header(Arc<str>),
    #[display("the crate {_0}")]
    Crate(Arc<str>),
    #[display("the standard library")]
    Standard,
}

/// What a change leaves alone, and what limits it.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
pub enum Caution {
    #[display("It could gain more, but {_0}.")]
    Kept(Dependence),
    #[display("The gaps at {_0}, such as unnamed bitfields, stay as they are.")]
    KeepsGaps(Place),
    #[display("The order relies on objects starting {_0} bytes into a cache line, as they do now.")]
    ReliesOnStart(u64),
    #[display("Expect little gain: {}.", stay_in_cache(*_0))]
    FewObjects(usize),
    #[display("Expect little gain: its data is in the cache.")]
    Cached,
    #[display("This is one instance of a generic type, and the change is to all of them.")]
    Generic,
}

/// Why a member or padding goes where it does.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
pub enum Motive {
    #[display("{_0} while other threads {} {}", if _0.writes { "use" } else { "write" }, list(_1))]
    Rivals(UsedIn, Vec<String>),
    #[display("{_0}, which also uses {}", list(_1))]
    Mates(UsedIn, Vec<String>),
    #[display("{_0}; joins the other hot members")]
    Hot(UsedIn),
    #[display("seldom used, in {}", _0.function())]
    Seldom(UsedIn),
    #[display("stays in one run of bitfields with {_0}")]
    BitfieldRun(String),
    #[display("cold; keeps {_0} and {_1} apart")]
    Separates(String, String),
    #[display("fills the hole before {_0}")]
    FillsHole(String),
    #[display("cold; goes first so that the hot members lie well")]
    LeadsIn,
    #[display("cold; makes room for the hot members")]
    MakesRoom,
    #[display("keeps what follows off the line of what other threads use")]
    PadsApart,
    #[display("keeps the size, so that an array's elements start where they do today")]
    KeepsSize,
}

#[derive(Clone, Debug, Display, PartialEq, Eq)]
#[display("{} in {}", if *writes { "written" } else { "read" }, self.function())]
pub struct UsedIn {
    pub function: Option<Arc<str>>,
    pub writes: bool,
}

impl UsedIn {
    fn function(&self) -> &str {
        self.function.as_deref().map_or("hot code", without_parameters)
    }
}

/// What ends some contention. Each list names what is written.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
pub enum Fix {
    #[display(
        "No layout helps: keep a copy for each thread and combine them when needed, or write less often."
    )]
    CopyPerThread,
    #[display("Give {} a cache line {}, with padding or {_1}.", written(_0), if _0.len() > 1 { "each" } else { "of its own" })]
    PartMembers(Vec<String>, Aligned),
    #[display("Give each {_0} a cache line of its own: declare the type {}.", _1.attribute())]
    AlignType(String, Aligned),
    #[display(
        "Give each thread's element of {} a cache line of its own: pad the elements to {_1} bytes.",
        written(_0)
    )]
    PadElements(Vec<String>, u64),
    #[display("Keep {} off the others' line: declare each of these variables with {_1}.", list(_0))]
    AlignVariables(Vec<String>, Aligned),
    #[display("Allocate {} on a {_1}-byte boundary, in a multiple of {_1} bytes.", written(_0))]
    AlignAllocation(Vec<String>, u64),
}

/// An alignment to so many bytes, in a language.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
pub enum Aligned {
    #[display("alignas({_0})")]
    C(u64),
    #[display("a {} wrapper", self.attribute())]
    Rust(u64),
    #[display("a blank field that fills the {_0}-byte line")]
    Go(u64),
}

impl Aligned {
    fn attribute(self) -> String {
        match self {
            Self::C(bytes) => format!("__attribute__((aligned({bytes})))"),
            Self::Go(_) => format!("with {self} at its end"),
            Self::Rust(bytes) => format!("#[repr(align({bytes}))]"),
        }
    }
}

/// What a layout has instead of what a rule asks for. `start` is how far into a line the object starts.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
pub enum Fault {
    #[display("its size is known only at run time")]
    RunTimeSize,
    #[display("its size is {size} bytes, over the limit of {most}")]
    TooLarge { size: u64, most: u64 },
    #[display("it is aligned to {alignment} bytes, not to {least}")]
    Underaligned { alignment: u64, least: u64 },
    #[display("it has unused bytes: {}", list(_0.iter().map(|(bytes, member)| format!("{bytes} before {member}"))))]
    Holes(Vec<(u64, String)>),
    #[display("{}{}", Vec::from_iter(lines.iter().map(on_lines)).join(", "), when(*start))]
    Scattered { lines: Vec<(String, Range<u64>)>, start: u64 },
    #[display("{} and {} are both on line {line}{}", members[0], members[1], when(*start))]
    Neighbours { members: [String; 2], line: u64, start: u64 },
}

/// What stands for data that has no name.
pub(crate) fn unnamed(byte: u64) -> String {
    format!("(byte {byte} of the line)")
}

macro_rules! serialize_as_sentences {
    ($($ty:ty),*) => {$(
        impl serde::Serialize for $ty {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }
    )*};
}
serialize_as_sentences!(Verdict, Caution, Motive, Fix, Fault);

fn stay_in_cache(objects: usize) -> String {
    match objects {
        1 => "one object takes nearly all its samples, and stays in the cache".to_owned(),
        _ => format!("{objects} objects take nearly all its samples, and stay in the cache"),
    }
}

fn written(names: &[String]) -> String {
    if names.is_empty() { "what is written".to_owned() } else { list(names) }
}

fn on_lines((name, lines): &(String, Range<u64>)) -> String {
    match lines.end - lines.start {
        1 => format!("{name} is on line {}", lines.start),
        _ => format!("{name} is on lines {} to {}", lines.start, lines.end - 1),
    }
}

fn when(start: u64) -> String {
    if start == 0 { String::new() } else { format!(" when an object starts {start} bytes into a line") }
}

/// `a, b and c`
pub(crate) fn list<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const MOST_NAMES: usize = 6;
    let mut names: Vec<String> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
    if names.len() > MOST_NAMES {
        let more = names.drain(MOST_NAMES - 1..).count();
        names.push(format!("{more} more"));
    }
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}
