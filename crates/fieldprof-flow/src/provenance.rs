//! Where a function's pointers come from, and how its accesses move. It is data that can be kept.

use std::ops::Range;
use std::sync::Arc;

use fieldprof_isa::Register;
use fieldprof_types::TypeId;
use smallvec::SmallVec;

use crate::answer::Operand;

#[derive(Debug, Default)]
pub struct Provenance {
    /// The link-time address that [`Base::Image`] stands for.
    pub image_start: u64,
    /// What [`Pointer::base`] indexes.
    pub bases: Vec<Base>,
    /// By address.
    pub touches: Vec<Touch>,
    pub calls: Vec<Handover>,
    /// What each exit leaves in a result register.
    pub returns: Vec<(Register, Cell)>,
    /// Each pointer that is stored, after the place that it goes to.
    pub stores: Vec<(Cell, Cell)>,
    /// The variables that are, or that hold, some of the pointers.
    pub locals: Vec<Local>,
}

impl Provenance {
    pub fn touch_at(&self, address: u64) -> Option<&Touch> {
        Some(&self.touches[self.touches.binary_search_by_key(&address, |touch| touch.address).ok()?])
    }

    pub fn base_of(&self, pointer: Pointer) -> &Base {
        &self.bases[pointer.base as usize]
    }
}

/// A value that addresses count from.
#[derive(Debug)]
pub enum Base {
    Unknown,
    /// The offset counts from the canonical frame address.
    Frame,
    /// The offset counts from [`Provenance::image_start`].
    Image,
    Parameter(Register),
    /// It is read from this place.
    Load(Cell),
    /// The call with this index leaves it in this register.
    Result(usize, Register),
    /// Any of these, by the path taken.
    Any(Vec<Cell>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub base: u32,
    pub offset: i32,
    pub motion: Motion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    /// It moves only if its base does.
    Fixed,
    /// A loop moves it by so many bytes in each round.
    Steps(i64),
    /// An index is added that follows no rule.
    Indexed,
}

/// A place in memory, as one instruction sees it.
#[derive(Clone, Debug)]
pub struct Cell {
    pub pointer: Pointer,
    /// The instruction's address.
    pub at: u64,
    /// The outermost type known there, and the position among the members at each level.
    pub member: Option<(TypeId, SmallVec<[u32; 4]>)>,
}

/// An instruction that reads or writes memory.
#[derive(Debug)]
pub struct Touch {
    pub address: u64,
    pub cell: Cell,
    pub width: u32,
    pub is_store: bool,
    pub locator: Option<Locator>,
    /// What a string instruction reads, with the register that points there.
    pub source: Option<Box<(Cell, Register)>>,
    /// The function's other accesses through the same pointer, as far as they are near.
    pub neighbours: Vec<Neighbour>,
}

#[derive(Clone, Copy, Debug)]
pub struct Neighbour {
    /// Bytes from the access in question.
    pub distance: i16,
    pub width: u8,
    pub is_store: bool,
    /// Whether it has run on every path to that access.
    pub is_earlier: bool,
}

/// How the registers just after an access tell where it went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locator {
    Address(Operand),
    /// The start of the array is lost, so this is an offset into it.
    Offset(Operand),
    /// The address is lost. This register holds the pointer that was read there.
    Content(Register),
}

/// A call or tail call.
#[derive(Debug)]
pub struct Handover {
    /// `None` for a tail call.
    pub return_address: Option<u64>,
    pub callee: Callee,
    pub arguments: Vec<(Register, Cell)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Entry(u64),
    /// A function of another binary.
    Import,
    Indirect,
}

#[derive(Debug)]
pub struct Local {
    pub name: Arc<str>,
    pub ty: TypeId,
    pub base: u32,
    /// For a variable in the frame, its offsets there.
    pub bytes: Option<Range<i64>>,
    /// Code in which it is in scope.
    pub code: Range<u64>,
    /// How many inlined calls it lies within.
    pub inline_depth: usize,
}
