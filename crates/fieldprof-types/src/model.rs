//! What a type is, whichever format described it.

use std::sync::Arc;

/// Names a type within one binary. The number says where the type is described, so it does not
/// depend on the order in which types are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId(pub u64);

impl TypeId {
    /// `void`, and whatever cannot be read.
    pub const VOID: Self = Self(0);
}

/// The types of one binary, read on demand. No method fails: what cannot be read is `void`.
pub trait TypeGraph {
    fn get(&self, id: TypeId) -> &Type;

    /// The type under any typedefs and qualifiers. A declaration gives way to the definition
    /// that it is known to stand for.
    fn resolve(&self, id: TypeId) -> TypeId;

    /// A hash of the resolved type's name and structure: equal for copies of one definition in
    /// different units or builds. Pointer members count by their target's name only.
    fn identity(&self, id: TypeId) -> u64;

    /// The type as its language spells it: `struct rq`, `re2::DFA::State`, `char *`. A nameless
    /// aggregate goes by its typedef.
    fn name(&self, id: TypeId) -> Arc<str>;

    /// The virtual function in a slot of a C++ class's primary vtable, inherited or its own.
    fn virtual_method(&self, class: TypeId, slot: u64) -> Option<Signature>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    /// Its own name, with namespaces but without `struct`.
    pub name: Option<Arc<str>>,
    /// Bytes. Typedefs and qualified types have their target's; unknown is 0.
    pub size: u64,
    /// An alignment that the debug info states.
    pub stated_alignment: Option<u64>,
    pub kind: Kind,
    /// How the source counts an array's elements.
    pub subscripts: Subscripts,
}

/// How the source counts the elements of one dimension. The default is C's way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Subscripts {
    /// The index of the first element.
    pub first: i64,
    /// Whether the source lists the dimensions innermost first, as Fortran does.
    pub is_column_major: bool,
}

impl Type {
    pub(crate) const fn new(size: u64, kind: Kind) -> Self {
        let subscripts = Subscripts { first: 0, is_column_major: false };
        Self { name: None, size, stated_alignment: None, kind, subscripts }
    }

    /// Whether it is an aggregate whose size only the running program knows.
    pub fn has_run_time_size(&self) -> bool {
        matches!(&self.kind, Kind::Aggregate(aggregate) if aggregate.has_run_time_size)
    }

    pub fn void() -> &'static Self {
        static VOID: Type = Type::new(0, Kind::Void);
        &VOID
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// `void`, or a type that cannot be read.
    Void,
    /// An integer, character, boolean or pointer to member.
    Integer,
    /// A real or complex floating-point number.
    Float,
    Enumeration,
    Pointer(TypeId),
    Reference(TypeId),
    Array {
        element: TypeId,
        /// `None` for a flexible array.
        count: Option<u64>,
    },
    /// What a Fortran array that is allocatable or a pointer leaves in its place: an address and bounds.
    Descriptor {
        element: TypeId,
        rank: usize,
    },
    /// A struct, class, union, or Rust enum with fields.
    Aggregate(Aggregate),
    /// An aggregate whose members are not described here.
    Declaration(Keyword),
    Typedef(TypeId),
    /// The given type with `const`, `volatile`, `restrict` or `_Atomic`.
    Qualified(&'static str, TypeId),
    Function(Signature),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Keyword {
    Struct,
    Class,
    Union,
    Enum,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    /// C, and languages that are not listed.
    C,
    Cpp,
    Rust,
    Go,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    pub keyword: Keyword,
    pub language: Language,
    /// Ordered by offset, then as declared. Static members are left out.
    pub members: Box<[Member]>,
    /// Whether calls pass it by address whatever its size, as for a C++ class with a destructor.
    pub passed_by_reference: bool,
    /// The members after those, whose offsets only the running program knows: what follows an array
    /// of variable length, or a Rust `dyn` value. The `bit_offset` of each is the least it can be.
    pub run_time_members: Box<[Member]>,
    /// Whether only the running program knows its size.
    pub has_run_time_size: bool,
}

impl Aggregate {
    /// Whether it is the header of a Go slice, string or interface, whatever name the program gives that.
    pub fn is_go_header(&self) -> bool {
        let has = |names: &[&str]| {
            self.members.iter().map(|it| it.name.as_deref()).eq(names.iter().copied().map(Some))
        };
        let headers: [&[&str]; 4] =
            [&["array", "len", "cap"], &["str", "len"], &["tab", "data"], &["_type", "data"]];
        self.language == Language::Go && headers.into_iter().any(has)
    }

    /// The offset from which nothing tells which member a byte belongs to, if there is one.
    pub fn run_time_offset(&self) -> Option<u64> {
        self.run_time_members.first().map(Member::offset)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// `None` for anonymous members and base classes. Rust's tuple fields are `0`, `1` and so on,
    /// an enum's tag is `(discriminant)` and a vtable pointer is `_vptr`.
    pub name: Option<Arc<str>>,
    pub ty: TypeId,
    /// Bits from the start of the aggregate.
    pub bit_offset: u64,
    /// The width of a bitfield, or else the size of the type; 0 for a flexible array.
    pub bit_size: u64,
    /// An alignment that the debug info states.
    pub stated_alignment: Option<u64>,
    pub role: Role,
}

impl Member {
    pub fn offset(&self) -> u64 {
        self.bit_offset / 8
    }

    /// The first byte that lies wholly after it.
    pub fn end(&self) -> u64 {
        self.bit_offset.saturating_add(self.bit_size).div_ceil(8)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// An ordinary data member.
    Field,
    Bitfield,
    /// A C++ base class. Later members may lie in its tail padding.
    Base,
    /// A virtual base class. Its place is that in a complete object of this very class.
    VirtualBase {
        /// Where, from the vtable pointer's target, the base's real offset is stored.
        vtable_offset: i64,
    },
    VtablePointer,
    Discriminant,
    /// A variant of a Rust enum: a struct at offset 0 that overlaps the other variants.
    Variant {
        /// The tag's bits, or the low 64 of them; `None` for the variant whose own field holds the tag as a niche.
        tag: Option<u64>,
    },
}

/// What a function takes and returns.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    /// `void` if it returns nothing.
    pub result: TypeId,
    /// In order, with `this` first.
    pub parameters: Box<[TypeId]>,
}

/// The type that a descriptor of Go's run-time stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RuntimeType {
    pub ty: TypeId,
    /// That of a map.
    pub key: Option<TypeId>,
    /// That of a map, slice or channel.
    pub element: Option<TypeId>,
}
