//! What can be claimed of a value, and how strongly.

use fieldprof_types::TypeId;

use crate::trace::{Symbol, Value, gcd};
use crate::{Evidence, Storage};

/// The sizes by which variable indexes are multiplied, largest first; unused places are 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Strides([u32; 3]);

impl Strides {
    pub fn is_empty(self) -> bool {
        self.0[0] == 0
    }

    pub fn iter(self) -> impl Iterator<Item = u64> + Clone {
        self.0.into_iter().take_while(|&stride| stride != 0).map(u64::from)
    }

    pub fn with(mut self, stride: u64) -> Self {
        let stride = u32::try_from(stride).unwrap_or(1);
        if stride != 0 && !self.0.contains(&stride) {
            self.0[2] = gcd(self.0[2].into(), stride.into()) as u32;
            self.0.sort_unstable_by(|left, right| right.cmp(left));
        }
        self
    }

    pub fn with_all(self, other: Self) -> Self {
        other.iter().fold(self, Self::with)
    }

    /// Without those that step over whole objects of a size.
    pub fn within(self, size: u64) -> Self {
        self.iter().filter(|stride| !stride.is_multiple_of(size)).fold(Self::default(), Self::with)
    }
}

/// What a value leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Referent {
    /// It points into an object of the type.
    Object,
    /// It points just past an array of the type, where other data starts.
    Preceding,
    /// It points into the vtable of the class.
    Vtable,
    /// It is the virtual function at the offset in the class's vtable.
    Method,
    /// It is the distance from an object to its virtual base of this type.
    BaseDistance,
}

/// A value points `offset` bytes, plus multiples of `strides`, into an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Claim {
    pub referent: Referent,
    /// Resolved.
    pub ty: TypeId,
    pub offset: i64,
    pub strides: Strides,
    pub storage: Storage,
    /// Whether the object is known not to be an element of an array.
    pub is_single: bool,
}

impl Claim {
    pub fn object(ty: TypeId) -> Self {
        Self {
            referent: Referent::Object,
            ty,
            offset: 0,
            strides: Strides::default(),
            storage: Storage::Pointer,
            is_single: false,
        }
    }

    pub fn plus(self, offset: i64) -> Self {
        Self { offset: self.offset.wrapping_add(offset), ..self }
    }
}

/// How a piece of evidence bears on an instruction, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Closeness {
    /// A variable in scope has the value here.
    InScope,
    /// A variable has the value here, but the instruction was moved out of its scope.
    Live,
    /// The value has had the type since it was made.
    Defined,
    /// It showed the type on every path here.
    Earlier,
    /// It will show the type on every path from here.
    Later,
    /// It has the type on some paths here, and nothing is known of the others.
    Likely,
    /// It shows the type in other code.
    Elsewhere,
    /// It was read from a union of which this is one arm.
    Possible,
}

/// Where a claim comes from. `at` is an instruction's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// Indexes the function's variables.
    Variable(u32),
    /// Indexes the globals seen so far.
    Global(u32),
    Parameter,
    /// What the call at this address passes.
    Caller {
        address: u64,
    },
    Result {
        at: u32,
    },
    Argument {
        at: u32,
    },
    Returned {
        at: u32,
    },
    Stored {
        at: u32,
        address: Value,
    },
    Loaded {
        at: u32,
        address: Value,
    },
    /// One of the values that were merged or masked into this one.
    Merged {
        at: u32,
        value: Value,
    },
    /// This value is merged or indexed into another.
    FlowsInto {
        at: u32,
        symbol: Symbol,
    },
    PageArray,
    /// A variable without a location points to a struct that embeds this type.
    Container {
        inner: TypeId,
    },
    /// The value is made in an inlined function that returns it.
    Inlined {
        at: u32,
    },
    /// The kernel always finds this type by such a sum.
    Convention {
        at: u32,
    },
}

/// A claim about a particular value at a particular instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Candidate {
    pub claim: Claim,
    pub closeness: Closeness,
    pub cause: Cause,
}

impl Candidate {
    pub fn defined(claim: Claim, cause: Cause) -> Self {
        Self { claim, closeness: Closeness::Defined, cause }
    }

    /// As it holds of a new value that is made from `value`.
    pub fn carried(self, value: Value, at: u32) -> Self {
        Self { closeness: self.closeness.max(Closeness::Defined), cause: Cause::Merged { at, value }, ..self }
    }

    pub fn evidence(&self) -> Evidence {
        match self.cause {
            Cause::Global(_) => Evidence::Variable,
            Cause::Variable(_) if self.closeness <= Closeness::Live => Evidence::Variable,
            Cause::Variable(_) if self.closeness > Closeness::Earlier => Evidence::Backward,
            Cause::Argument { .. }
            | Cause::Returned { .. }
            | Cause::Stored { .. }
            | Cause::FlowsInto { .. } => Evidence::Backward,
            _ => Evidence::Forward,
        }
    }
}

pub(super) type Candidates = smallvec::SmallVec<[Candidate; 2]>;
