//! The samples of one instruction, and what they are charged to.

use std::sync::Arc;

use fieldprof_types::Steps;
use serde::{Deserialize, Serialize};

use super::{Counts, Level, Locality, Owner, Site, is_default};

/// The samples of one event that are charged to one instruction and member.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Row {
    /// Index into [`Profile::events`](super::Profile::events).
    pub event: usize,
    /// Index into [`Profile::builds`](super::Profile::builds); `None` outside any mapping.
    pub build: Option<usize>,
    /// The blamed instruction's link-time address. If the binary is not at hand, its file offset;
    /// outside any file, 0.
    pub address: u64,
    /// The function that holds the instruction, demangled.
    #[serde(skip_serializing_if = "is_default")]
    pub function: Option<Arc<str>>,
    /// If several functions share the code and `function` lists them, the name of each.
    #[serde(skip_serializing_if = "is_default")]
    pub shared_by: Option<Arc<[Arc<str>]>>,
    /// That function's link-time address.
    pub function_entry: u64,
    /// In AT&T syntax; with [`Detail::instructions`](crate::Detail::instructions).
    #[serde(skip_serializing_if = "is_default")]
    pub instruction: Option<Box<str>>,
    /// With [`Detail::sources`](crate::Detail::sources).
    #[serde(skip_serializing_if = "is_default")]
    pub source: Option<Source>,
    pub subject: Subject,
    /// The routine, such as `memcpy`, in which the samples fell. The instruction is the call to it.
    #[serde(skip_serializing_if = "is_default")]
    pub via: Option<Arc<str>>,
    /// The stores just before an approximately blamed store, nearest first. Any may be the cause.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier_stores: Vec<OtherAccess>,
    /// For cached data just after a branch, the access that the branch tests. The time may be its misprediction.
    #[serde(skip_serializing_if = "is_default")]
    pub tested: Option<Box<OtherAccess>>,
    #[serde(skip_serializing_if = "is_default")]
    pub locality: Locality,
    #[serde(skip_serializing_if = "is_default")]
    pub owner: Option<Arc<Owner>>,
    /// Where the object was allocated, if allocations were followed.
    #[serde(skip_serializing_if = "is_default")]
    pub site: Option<Arc<Site>>,
    /// If the instruction is a library's, the program's own call that led to it.
    #[serde(skip_serializing_if = "is_default")]
    pub called_from: Option<Box<Call>>,
    /// The functions that led to `function`, innermost first; with [`Detail::callers`](crate::Detail::callers).
    #[serde(skip_serializing_if = "is_default")]
    pub callers: Box<[Arc<str>]>,
    /// For an access that waits, the return addresses above it within its binary; with [`Detail::returns`](crate::Detail::returns).
    #[serde(skip)]
    pub returns: Box<[u64]>,
    /// What a [`Split`](crate::Split) tells apart.
    #[serde(skip_serializing_if = "is_default")]
    pub context: Option<Arc<Context>>,
    pub counts: Counts,
}

impl Row {
    pub fn function_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.function.iter().chain(self.shared_by.as_deref().unwrap_or_default()).map(|name| &**name)
    }

    /// The function and line to look at: the program's own, if the instruction is a library's.
    pub fn place(&self) -> (Option<&str>, Option<&Source>) {
        match &self.called_from {
            Some(call) => (Some(&call.function), Some(&call.source)),
            None => (self.function.as_deref(), self.source.as_ref()),
        }
    }

    pub fn hit(&self) -> Option<&Hit> {
        match &self.subject {
            Subject::Hit(hit) => Some(hit),
            Subject::Unknown(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Hit(Hit),
    /// Nothing: an index into [`Profile::reasons`](super::Profile::reasons).
    Unknown(usize),
}

impl Default for Subject {
    fn default() -> Self {
        Self::Unknown(0)
    }
}

/// An access to a known type.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Hit {
    /// Index into [`Profile::types`](super::Profile::types): the outermost type known.
    pub ty: usize,
    pub member: Member,
    /// The member's path without a library's transparent wrappers, if it has any.
    #[serde(skip_serializing_if = "is_default")]
    pub short_field: Option<Box<str>>,
    /// Bytes accessed; 0 if not known.
    pub width: u32,
    /// The other members that a wide access covers.
    #[serde(skip_serializing_if = "is_default")]
    pub also: Vec<Member>,
    /// The member on the other side of a copy or comparison, after its type's name if that differs.
    #[serde(skip_serializing_if = "is_default")]
    pub counterpart: Option<Box<str>>,
    /// Whether a variable index into a member array was counted as 0.
    #[serde(skip_serializing_if = "is_default")]
    pub is_indexed: bool,
    /// Where the object lives.
    #[serde(skip_serializing_if = "is_default")]
    pub storage: Storage,
    /// The variable that is the object or points to it.
    #[serde(skip_serializing_if = "is_default")]
    pub variable: Option<Arc<str>>,
    /// The object's position in a global array, if data addresses show it.
    #[serde(skip_serializing_if = "is_default")]
    pub element: Option<u64>,
}

impl Hit {
    /// The member's path as text views show it.
    pub fn label(&self) -> &str {
        self.short_field.as_deref().unwrap_or(&self.member.field)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "StoredMember")]
#[non_exhaustive]
pub struct Member {
    /// Bytes from the start of the outermost type.
    pub offset: u64,
    /// Its path, such as `work.arg`; empty in a type without members.
    pub field: String,
    /// Its position among the members at each level, passing through arrays.
    pub indexes: Vec<u32>,
    #[serde(skip)]
    pub steps: Steps,
}

/// A saved profile has a path as text only, which is parsed once, here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredMember {
    offset: u64,
    field: String,
    indexes: Vec<u32>,
}

impl From<StoredMember> for Member {
    fn from(StoredMember { offset, field, indexes }: StoredMember) -> Self {
        Self { offset, steps: Steps::parse(&field), field, indexes }
    }
}

/// Where an object lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Storage {
    /// Anywhere: it was reached through a pointer.
    #[default]
    Pointer,
    Stack,
    Global,
    Thread,
    Cpu,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Source {
    /// The path when it was compiled.
    pub file: Arc<str>,
    /// From 1.
    pub line: u32,
}

impl Source {
    pub fn short(&self) -> String {
        format!("{}:{}", self.file.rsplit('/').next().unwrap_or_default(), self.line)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub function: Arc<str>,
    pub source: Source,
}

/// An access that may have caused the time of the one that is blamed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct OtherAccess {
    /// Its link-time address.
    pub address: u64,
    pub type_name: Option<Arc<str>>,
    pub member: Member,
}

/// Where samples were taken, and what served them. Only what a [`Split`](crate::Split) names is set.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    pub comm: Option<Arc<str>>,
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    pub cpu: Option<u32>,
    /// Where the data came from.
    pub level: Option<Level>,
    /// Whether the line came from another core's cache, modified or by a peer transfer.
    pub contended: Option<bool>,
    pub tlb_miss: Option<bool>,
    pub locked: Option<bool>,
}
