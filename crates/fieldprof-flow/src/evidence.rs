//! Why an access has its type, as data: the loads that lead to its pointer, and where the type starts.

use std::sync::Arc;

use fieldprof_isa::Register;
use fieldprof_types::{MemberPath, TypeId};

use crate::answer::{Reason, Storage};

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub address: u64,
    pub finding: Finding,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// The instruction touches a member of a type, or else a plain value. `content` is the type of what lies there, if only one can.
    Touches {
        action: Action,
        member: Option<(TypeId, MemberPath)>,
        content: Option<TypeId>,
    },
    Untyped(Action, Reason),
    /// A rule gives the pointer this target.
    Types(Basis, TypeId),
    /// These claims on the address explain the access badly, or equally well.
    MayPointTo(Vec<Pointee>),
    Carries(Carry, Register),
    Ends(DeadEnd),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Reads,
    Writes,
    /// It reads the pointer that the next link uses.
    Loads,
    /// It passes the address to this routine.
    Passes(&'static str),
}

/// The rule that gives a pointer its type, with the names that it rests on. Callees are symbols.
#[derive(Clone, Debug, PartialEq)]
pub enum Basis {
    /// `is_object` says that the variable is the target, and not a pointer to it.
    Variable {
        name: Option<Arc<str>>,
        is_object: bool,
    },
    Global {
        name: Option<Arc<str>>,
        storage: Storage,
    },
    Parameter,
    Caller {
        address: u64,
    },
    Argument {
        callee: Option<String>,
    },
    Returned,
    Result {
        callee: Option<String>,
    },
    Merged,
    PageArray,
    CurrentTask,
    Stored,
    FlowsInto,
    Inlined,
    Convention,
    Asserted,
    Prefix,
    Stride,
    Suspended,
    Extension {
        base: TypeId,
    },
    Container {
        inner: TypeId,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pointee {
    /// So many bytes, plus multiples of the strides, into an object.
    Object {
        ty: TypeId,
        offset: i64,
        strides: Vec<u64>,
    },
    EndOfArray(TypeId),
    Vtable(TypeId),
}

/// What an instruction does to a register that holds an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carry {
    Constant,
    Copy,
    Arithmetic,
    Load,
    CpuBase,
    Spill,
    Reload,
    Choice,
    Mask,
}

/// Where the trail of an untyped pointer ends.
#[derive(Clone, Debug, PartialEq)]
pub enum DeadEnd {
    Entry(Register),
    Result,
    /// What each path brings, if it is typed. Code that nothing reaches has no paths.
    Paths(Vec<Option<Pointee>>),
    Arithmetic,
}
