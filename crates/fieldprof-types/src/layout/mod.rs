//! An aggregate with all that is needed to print, draw, store or reorder it, apart from any binary.

mod build;
mod gaps;
mod limits;
mod stored;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::gaps::{Gap, Summary};
pub use self::limits::{MAX_LAYOUT_DEPTH, MAX_LAYOUT_MEMBERS};
use self::stored::is_default;
use crate::{Keyword, Language, Role, SourceLine};

/// A struct, class, union or Rust enum, from [`DebugInfo::layout`](crate::DebugInfo::layout).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Layout {
    /// As [`TypeGraph::name`](crate::TypeGraph::name) spells it: `struct rq`, `re2::DFA`, `TValue`.
    pub name: Arc<str>,
    /// Whether its definition has no name, so that `name` is a typedef's or a description.
    #[serde(skip_serializing_if = "is_default")]
    pub is_nameless: bool,
    #[serde(with = "stored::StoredKeyword")]
    pub keyword: Keyword,
    #[serde(with = "stored::StoredLanguage")]
    pub language: Language,
    /// As [`TypeGraph::identity`](crate::TypeGraph::identity).
    pub identity: u64,
    pub size: u64,
    pub alignment: u64,
    /// An alignment that the source asks for.
    #[serde(skip_serializing_if = "is_default")]
    pub forced_alignment: Option<u64>,
    /// Whether its offsets or size break its members' alignment. Packing that changes neither
    /// leaves no trace in debug info.
    #[serde(skip_serializing_if = "is_default")]
    pub is_packed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub declared_at: Option<SourceLine>,
    /// Ordered by offset, exactly as [`Aggregate::members`](crate::Aggregate::members).
    pub members: Vec<LayoutMember>,
    /// The members after those, whose offsets only the running program knows.
    #[serde(skip_serializing_if = "is_default")]
    pub run_time_members: Vec<LayoutMember>,
    /// Whether only the running program knows its size. `size` is then that of its fixed start.
    #[serde(skip_serializing_if = "is_default")]
    pub has_run_time_size: bool,
}

/// A member, base class or variant. Offsets count from the start of the [`Layout`] that holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LayoutMember {
    /// `None` for anonymous members and base classes.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<Arc<str>>,
    #[serde(with = "stored::StoredRole", skip_serializing_if = "stored::is_field")]
    pub role: Role,
    /// The first half of its declaration: `const char`. In Rust, the whole type.
    pub specifier: String,
    /// The second half, without a bitfield's width: `*names[4]`, `(*run)(int)`. In Rust, its name.
    pub declarator: String,
    pub bit_offset: u64,
    /// The bits that it takes up. For an empty base that is 0, and for a base that lends its tail
    /// padding it is less than its size.
    pub bit_size: u64,
    /// Its type's size in bytes; for a bitfield, that of its storage unit.
    pub size: u64,
    /// What it needs in a struct that is not packed, `forced_alignment` included.
    pub alignment: u64,
    /// An alignment that the source asks for.
    #[serde(skip_serializing_if = "is_default")]
    pub forced_alignment: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub is_pointer: bool,
    /// Whether the debug info only declares its type. It is then taken to reach the next member.
    #[serde(skip_serializing_if = "is_default")]
    pub is_opaque: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub array: Option<ArrayShape>,
    /// If it is an array of arrays, the elements in each dimension, outermost first.
    #[serde(skip_serializing_if = "is_default")]
    pub dimensions: Vec<u64>,
    /// The first index in each dimension, outermost first, unless all are 0.
    #[serde(skip_serializing_if = "is_default")]
    pub first_indexes: Vec<i64>,
    /// Whether the source lists the dimensions innermost first, as Fortran does.
    #[serde(skip_serializing_if = "is_default")]
    pub is_column_major: bool,
    /// Whether only the running program knows its size. `bit_size` is then 0.
    #[serde(skip_serializing_if = "is_default")]
    pub has_run_time_size: bool,
    /// Whether it is packed although neither its type nor its struct is.
    #[serde(skip_serializing_if = "is_default")]
    pub is_packed: bool,
    /// A variant's tag in decimal. It may have a sign, and 128 bits.
    #[serde(skip_serializing_if = "is_default")]
    pub tag: Option<String>,
    /// The layout of its type, or of its elements. In that of a base class, virtual bases have a
    /// `bit_size` of 0: they lie where the complete object lists them.
    #[serde(skip_serializing_if = "is_default")]
    pub nested: Option<Arc<Layout>>,
    /// Whether `specifier` stands for the definition of `nested`, which has no name or typedef.
    #[serde(skip_serializing_if = "is_default")]
    pub is_inline: bool,
}

/// An array, with all its dimensions as one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArrayShape {
    /// Elements; 0 for a flexible array.
    pub count: u64,
    pub stride: u64,
}

impl ArrayShape {
    pub fn new(count: u64, stride: u64) -> Self {
        Self { count, stride }
    }
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            name: Arc::default(),
            is_nameless: false,
            keyword: Keyword::Struct,
            language: Language::C,
            identity: 0,
            size: 0,
            alignment: 1,
            forced_alignment: None,
            is_packed: false,
            declared_at: None,
            members: Vec::new(),
            run_time_members: Vec::new(),
            has_run_time_size: false,
        }
    }
}

impl Default for LayoutMember {
    fn default() -> Self {
        Self {
            name: None,
            role: Role::Field,
            specifier: String::new(),
            declarator: String::new(),
            bit_offset: 0,
            bit_size: 0,
            size: 0,
            alignment: 1,
            forced_alignment: None,
            is_pointer: false,
            is_opaque: false,
            array: None,
            dimensions: Vec::new(),
            first_indexes: Vec::new(),
            is_column_major: false,
            has_run_time_size: false,
            is_packed: false,
            tag: None,
            nested: None,
            is_inline: false,
        }
    }
}

impl Layout {
    /// The members that [`MemberPath::indexes`](crate::MemberPath::indexes) pass through, outermost
    /// first, each with its offset in bits from the start of this type (in element 0 of an array).
    pub fn path<'l>(&'l self, indexes: &[u32]) -> impl Iterator<Item = (u64, &'l LayoutMember)> {
        indexes.iter().scan((0u64, Some(self)), |(start, layout), &index| {
            let member = (*layout)?.members.get(index as usize)?;
            (*start, *layout) = (start.saturating_add(member.bit_offset), member.nested.as_deref());
            Some((*start, member))
        })
    }

    /// Whether its members lie on top of each other, as a union's and a Rust enum's do.
    pub fn overlaps(&self) -> bool {
        matches!(self.keyword, Keyword::Union | Keyword::Enum)
    }
}

impl LayoutMember {
    pub fn offset(&self) -> u64 {
        self.bit_offset / 8
    }

    pub fn bit_end(&self) -> u64 {
        self.bit_offset.saturating_add(self.bit_size)
    }

    /// The first byte that lies wholly after it.
    pub fn end(&self) -> u64 {
        self.bit_end().div_ceil(8)
    }

    /// Whether it is a base class, virtual or not.
    pub fn is_base(&self) -> bool {
        matches!(self.role, Role::Base | Role::VirtualBase { .. })
    }

    /// A variant's tag in decimal. A saved layout may have only its bits.
    pub fn tag_text(&self) -> Option<String> {
        let Role::Variant { tag: Some(bits) } = self.role else { return None };
        Some(self.tag.clone().unwrap_or_else(|| bits.to_string()))
    }

    /// What to call it: its name, or else its type's.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.specifier)
    }

    /// Its type as one text: `const char *[4]`.
    pub fn type_name(&self) -> String {
        // The name is the first word that is no qualifier of a pointer.
        let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
        let name = self.name.as_deref().unwrap_or_default();
        let is_whole = |&(at, _): &(usize, &str)| {
            !self.declarator[..at].ends_with(is_word)
                && !self.declarator[at + name.len()..].starts_with(is_word)
        };
        let abstracted = match self.declarator.match_indices(name).find(is_whole) {
            Some((at, _)) => {
                format!("{}{}", self.declarator[..at].trim_end(), &self.declarator[at + name.len()..])
            }
            None => self.declarator.clone(),
        };
        crate::spelling::join(self.specifier.clone(), &abstracted)
    }
}
