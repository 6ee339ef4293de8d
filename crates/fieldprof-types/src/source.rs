//! What DWARF and BTF both provide, and the small results that they share.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    DebugInfo, Error, Function, Global, Keyword, Language, Prototype, RuntimeType, Signature, Twin, Type,
    TypeId,
};

/// Types may nest by value, and typedefs may chain, this deep. A longer chain reads as `void`.
pub(crate) const MAX_TYPE_DEPTH: usize = 200;

/// A greater size reads as unknown, so that sizes in bits, and their sums, never overflow.
pub(crate) const MAX_TYPE_SIZE: u64 = 1 << 56;

/// What the debug info has for a piece of code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Types and variables.
    Types,
    /// Prototypes and some globals, but no variable locations: BTF.
    Prototypes,
    /// Line tables without types, as from `-g1` or Cargo's `debug = "line-tables-only"`.
    LinesOnly(Language),
    /// Line tables of code that was written in assembly.
    Assembly,
    /// No unit describes the address.
    Nothing,
    /// The unit is damaged, or needs a file that is missing. The text says which.
    Unreadable(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourceLine {
    /// The path as the compiler saw it.
    pub file: Arc<str>,
    /// Counted from 1; 0 if the compiler gives none.
    pub line: u32,
}

/// What the debug info says of a source file, by which a file on disk can be told from it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceEvidence {
    /// The checksum of its contents, which Clang and rustc give in DWARF 5.
    pub md5: Option<[u8; 16]>,
    /// Some functions that it declares, each with its line.
    pub functions: Vec<(String, u32)>,
}

/// One level of the inlined calls at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFrame {
    /// The function's name with its namespaces, shortened like a type's.
    pub function: Option<Arc<str>>,
    pub place: Option<SourceLine>,
    /// What the function returns.
    pub result: TypeId,
    /// If it is generic.
    pub first_type_argument: Option<TypeId>,
}

/// A named definition in the index of the whole binary.
#[derive(Clone)]
pub(crate) struct NamedType {
    /// With namespaces, as `Type::name`.
    pub name: Box<str>,
    pub id: TypeId,
    /// `None` for a typedef.
    pub keyword: Option<Keyword>,
    pub size: u64,
    /// Defined inside a function, so no declaration elsewhere can mean it.
    pub is_local: bool,
}

/// One format's description of a binary. It decodes; [`DebugInfo`] caches and connects.
pub(crate) trait Source: Send + Sync {
    /// Roughly how many types may be read.
    fn expected_types(&self) -> usize;

    /// Frees what can be read again.
    fn forget(&mut self) {}

    /// Reads one type and none of those it refers to. Virtual bases are left at offset 0.
    fn read(&self, id: TypeId) -> Option<Type>;

    /// Every named aggregate and typedef, ordered by name and id. Most repeats are left out.
    fn named_types(&self) -> &[NamedType];

    /// The definitions that a declaration stands for, given those of its name.
    fn meant_by(&self, _declaration: TypeId, _name: &str, namesakes: Vec<TypeId>) -> Vec<TypeId> {
        namesakes
    }

    fn typedef_of(&self, id: TypeId) -> Option<TypeId>;

    fn language(&self, _id: TypeId) -> Language {
        Language::C
    }

    /// Whether a function type takes more arguments than it lists.
    fn is_variadic(&self, id: TypeId) -> bool;

    fn enumerators(&self, id: TypeId) -> Vec<(Arc<str>, i64)>;

    /// The tag of each variant of a Rust enum in decimal, in the order of its members.
    fn variant_tags(&self, _id: TypeId) -> Vec<Option<String>> {
        Vec::new()
    }

    fn declared_at(&self, _id: TypeId) -> Option<SourceLine> {
        None
    }

    /// Whether a class has no bases, constructors or hidden members, as a C struct has none.
    fn is_declared_plainly(&self, _class: TypeId) -> bool {
        true
    }

    /// A virtual function that the class itself declares.
    fn own_virtual_method(&self, _class: TypeId, _slot: u64) -> Option<Signature> {
        None
    }

    /// The type among a template's arguments at a position that counts only types.
    fn template_argument(&self, _id: TypeId, _position: usize) -> Option<TypeId> {
        None
    }

    fn headers_before(&self, _pointer: TypeId) -> Vec<(TypeId, u64)> {
        Vec::new()
    }

    fn extensions_of(&self, _base: TypeId) -> Vec<TypeId> {
        Vec::new()
    }

    fn runtime_type(&self, _descriptor: u64) -> Option<RuntimeType> {
        None
    }

    fn descriptor_of(&self, _id: TypeId) -> Option<u64> {
        None
    }

    fn language_at(&self, _address: u64) -> Option<Language> {
        None
    }

    /// An aggregate that the unit of some code defines outside any function.
    fn aggregate_in_unit(&self, _name: &str, _from: u64) -> Option<TypeId> {
        None
    }

    fn coverage(&self, address: u64) -> Coverage;

    fn extent_at(&self, _address: u64) -> Option<(u64, Vec<Range<u64>>)> {
        None
    }

    fn function_at(&self, _address: u64, _types: &DebugInfo) -> Result<Option<Function>, Error> {
        Ok(None)
    }

    fn prototype_at(&self, entry: u64, types: &DebugInfo) -> Option<Prototype>;

    fn prototype_named(&self, name: &str, from: u64) -> Option<Prototype>;

    fn twins_at(&self, _entry: u64) -> Vec<Twin> {
        Vec::new()
    }

    fn callee_before(&self, _return_address: u64) -> Option<Twin> {
        None
    }

    fn implementors_at(&self, _entry: u64) -> &[TypeId] {
        &[]
    }

    fn global_at(&self, address: u64, from: u64) -> Option<Global>;

    fn thread_local_at(&self, _offset: u64, _from: u64) -> Option<Global> {
        None
    }

    fn global_named(&self, name: &str, from: u64) -> Option<Global>;

    fn line_at(&self, _address: u64) -> Option<SourceLine> {
        None
    }

    fn source_at(&self, _address: u64) -> Vec<SourceFrame> {
        Vec::new()
    }

    fn source_files(&self) -> Vec<Vec<Arc<str>>> {
        Vec::new()
    }

    fn source_evidence(&self, _address: u64, _file: &str) -> SourceEvidence {
        SourceEvidence::default()
    }
}

/// The definitions that a declaration could stand for.
pub(crate) fn definitions<'s>(
    named: &'s [NamedType],
    name: &'s str,
    keyword: Keyword,
) -> impl Iterator<Item = &'s NamedType> {
    let is_union = keyword == Keyword::Union;
    named[named.partition_point(|other| &*other.name < name)..]
        .iter()
        .take_while(move |other| &*other.name == name)
        .filter(move |other| {
            !other.is_local && other.keyword.is_some_and(|k| (k == Keyword::Union) == is_union)
        })
}

/// The first of a declaration's definitions, if they agree in size.
pub(crate) fn sized_definition<'s>(
    named: &'s [NamedType],
    name: &'s str,
    keyword: Keyword,
) -> Option<&'s NamedType> {
    let mut all = definitions(named, name, keyword);
    all.next().filter(|first| all.all(|other| other.size == first.size))
}
