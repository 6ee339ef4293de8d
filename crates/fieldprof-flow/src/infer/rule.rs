//! The rules by which a value gets a type. Each has a test of its name in `tests/analysis/rules.rs`,
//! or, if it needs another architecture or a compiler's own code, a case beside that file.

use fieldprof_types::TypeId;

use crate::trace::{Symbol, Value};

/// Why a claim is made. `at` is an instruction's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    // Gathered from the debug info.
    /// A variable holds the value. It indexes the function's variables.
    Variable(u32),
    /// The value is an address in a global. It indexes the globals seen so far.
    Global(u32),
    /// The value is a parameter, by the function's prototype.
    Parameter,
    /// The value is a parameter that has no prototype, and the call at this address passes the type.
    Caller { address: u64 },
    /// The value is passed to a function that takes the type.
    Argument { at: u32 },
    /// The value is returned by this function.
    Returned { at: u32 },

    // Solved forward, from how the value is made.
    /// A call returns the value.
    Result { at: u32 },
    /// The value is loaded from a typed pointer.
    Loaded { at: u32, address: Value },
    /// The value is merged or masked from this one, or was kept in the same place as this one.
    Merged { at: u32, value: Value },
    /// The value is the start of the kernel's array of pages.
    PageArray,
    /// The value comes from the register in which the kernel keeps its current task, or Go its goroutine.
    CurrentTask,

    // Solved backward, from how the value is used.
    /// The value is stored in a typed pointer.
    Stored { at: u32, address: Value },
    /// The value is merged or indexed into another.
    FlowsInto { at: u32, symbol: Symbol },

    // Tried where nothing else gives a struct.
    /// The value is made in an inlined function that returns it.
    Inlined { at: u32 },
    /// The kernel always finds this type by such a sum of members.
    Convention { at: u32 },
    /// The value is in a Go interface, whose type has been tested.
    Asserted { at: u32 },
    /// The access lies in a header before the bytes that the value points to.
    Prefix { at: u32 },
    /// The value is indexed by the size of a type that a variable without a location points to.
    Stride,
    /// The value is kept in a coroutine's frame, and just one of the coroutine's variables fits its uses.
    Suspended,
    /// The access lies beyond this type, and just one struct that begins with it fits.
    Extension { base: TypeId },
    /// A variable without a location points to a struct that embeds this type.
    Container { inner: TypeId },
}
