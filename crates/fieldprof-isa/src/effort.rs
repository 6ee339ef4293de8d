//! A bound on the work for one function.
//!
//! Compiled code costs a few steps for each instruction, but crafted code can make several stages
//! quadratic. Those stages count their steps here, and stop early once the function has had its share.

use std::cell::Cell;
use std::rc::Rc;

const STEPS_FOR_ANY_FUNCTION: u64 = 10_000_000;
const STEPS_PER_INSTRUCTION: u64 = 10_000;
/// What a step that keeps memory counts as, for each byte.
const STEPS_PER_BYTE: usize = 4;

/// The steps that are left. Clones share them.
#[derive(Clone, Debug)]
pub struct Effort(Rc<Cell<u64>>);

impl Effort {
    pub fn for_instructions(count: usize) -> Self {
        Self(Rc::new(Cell::new(STEPS_FOR_ANY_FUNCTION + STEPS_PER_INSTRUCTION * count as u64)))
    }

    /// Counts steps, and says whether the work may go on.
    #[inline]
    pub fn spend(&self, steps: usize) -> bool {
        self.0.set(self.0.get().saturating_sub(steps as u64));
        self.0.get() > 0
    }

    /// Like [`Self::spend`], for keeping so many values.
    pub fn keep<T>(&self, count: usize) -> bool {
        self.spend(count * size_of::<T>() * STEPS_PER_BYTE)
    }

    /// If so, a stage may have stopped early, which leaves its results wrong.
    pub fn is_spent(&self) -> bool {
        !self.spend(0)
    }
}
