//! Functions and variables, and where the debug info says that their values are.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::{Language, Signature, TypeId};

/// How to call a function: all that a caller needs, without its body's variables.
#[derive(Clone, Debug, PartialEq)]
pub struct Prototype {
    /// As the source declares it. A clone's real arguments may differ.
    pub signature: Signature,
    /// The results of a Go function, whose signature has none.
    pub results: Box<[TypeId]>,
    pub language: Language,
    pub never_returns: bool,
    /// The registers (DWARF numbers) that hold pointers on entry, with the pointers' types, pieces
    /// of parameters included. `None` if the debug info has no code for the function, or if that
    /// code is unoptimised.
    pub entry_registers: Option<Vec<(u16, TypeId)>>,
}

/// One of several functions that may run the same code.
#[derive(Clone, Debug, PartialEq)]
pub struct Twin {
    pub name: Arc<str>,
    pub prototype: Prototype,
    /// False if it is only known to have lost its code to some function of the same unit.
    pub is_certain: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// Where calls enter it.
    pub entry: u64,
    /// Its code, cold parts included.
    pub ranges: Vec<Range<u64>>,
    /// The function itself first, then its blocks and inlined calls; parents come before children.
    pub scopes: Vec<Scope>,
    /// Parameters and locals of every scope, but no statics. Integer and floating-point variables
    /// keep only the locations that are in memory. A variable may have no location.
    pub variables: Vec<Variable>,
}

/// A lexical block, an inlined call, or a function's body.
#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    /// Index of the enclosing scope.
    pub parent: Option<u32>,
    /// Its code; the parent's if it states none.
    pub ranges: SmallVec<[Range<u64>; 1]>,
    /// For an inlined call, the type that the inlined function returns.
    pub inlined_result: Option<TypeId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: Option<Arc<str>>,
    pub ty: TypeId,
    /// Index of its scope.
    pub scope: u32,
    pub is_parameter: bool,
    /// Where it is: one entry for each range and piece.
    pub locations: Vec<Location>,
}

/// Where a variable, or a piece of it, is during a range of code.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    /// `None` stands for the variable's whole scope. An empty range holds just before the
    /// instruction at its start.
    pub range: Option<Range<u64>>,
    /// The bytes of the variable that are described; `None` for all of it.
    pub piece: Option<Range<u32>>,
    /// Whether `expression` is the address of those bytes, rather than their value.
    pub in_memory: bool,
    /// Frame bases are already substituted.
    pub expression: Expression,
}

/// A location expression that is a sum of multiples. Others are dropped.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Expression {
    /// Each operand with its factor.
    pub terms: SmallVec<[(Atom, i64); 1]>,
    pub constant: i64,
}

/// An operand of an [`Expression`]. Registers go by their DWARF numbers.
#[derive(Clone, Debug, PartialEq)]
pub enum Atom {
    Register(u16),
    /// A register's value when the function was entered.
    EntryValue(u16),
    /// The canonical frame address.
    Frame,
    /// The load bias: it marks the constant as a link-time address.
    Image,
    /// The pointer-sized value in memory at an address.
    Load(Box<Expression>),
}

/// A variable with static or thread storage, at any scope.
#[derive(Clone, Debug, PartialEq)]
pub struct Global {
    pub name: Arc<str>,
    pub ty: TypeId,
    /// Its link-time address, or its offset in the thread-local block; 0 if only declared.
    pub address: u64,
}

impl Global {
    pub fn new(name: Arc<str>, ty: TypeId, address: u64) -> Self {
        Self { name, ty, address }
    }
}
