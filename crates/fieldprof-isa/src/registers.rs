//! Registers, and how calls use them.

use std::ops::{BitAnd, BitOr, BitOrAssign};

/// A general register by its DWARF number, or after those the scratch register and the 64-bit lanes of vectors.
pub type Register = u8;

/// No architecture has more, scratch and lanes included.
pub const MOST_REGISTERS: usize = 100;
pub const POINTER_SIZE: u32 = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet(u32);

impl RegisterSet {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);

    pub const fn of(mut registers: &[Register]) -> Self {
        let mut bits = 0;
        while let [first, rest @ ..] = registers {
            (bits, registers) = (bits | 1 << *first, rest);
        }
        Self(bits)
    }

    #[inline]
    pub fn contains(self, register: Register) -> bool {
        self.0.checked_shr(register.into()).is_some_and(|bits| bits & 1 != 0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Register> {
        std::iter::from_fn(move || {
            let lowest = (self.0 != 0).then(|| self.0.trailing_zeros() as Register);
            self.0 &= self.0.wrapping_sub(1);
            lowest
        })
    }
}

impl BitOr for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for RegisterSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl FromIterator<Register> for RegisterSet {
    #[inline]
    fn from_iter<T: IntoIterator<Item = Register>>(registers: T) -> Self {
        Self(registers.into_iter().fold(0, |bits, register| bits | 1 << register))
    }
}

#[derive(Debug)]
pub struct Registers {
    /// The names of the general ones, by DWARF number.
    pub general: &'static [&'static str],
    pub stack_pointer: Register,
    pub frame_pointer: Register,
    /// Where a call leaves its return address, unless it pushes it.
    pub link: Option<Register>,
    /// The stack pointer on entry to a function, from the canonical frame address.
    pub entry_stack: i32,
    pub vector_name: &'static str,
    /// The DWARF numbers of the vector registers, whose two low lanes are followed.
    pub vectors: std::ops::Range<u16>,
}

impl Registers {
    /// Holds a value within one instruction.
    pub const fn scratch(&self) -> Register {
        self.general.len() as Register
    }

    pub const fn first_lane(&self) -> Register {
        self.scratch() + 1
    }

    #[inline]
    pub fn with_dwarf_number(&self, number: u16) -> Option<Register> {
        if number < self.scratch().into() {
            return Some(number as Register);
        }
        self.vectors
            .contains(&number)
            .then(|| self.first_lane() + 2 * (number - self.vectors.start) as Register)
    }

    /// As the assembler spells it; `None` for the scratch register.
    pub fn name(&self, register: Register) -> Option<String> {
        let lane = || Some(format!("{}{}", self.vector_name, register.checked_sub(self.first_lane())? / 2));
        self.general.get(usize::from(register)).map(|&name| name.to_owned()).or_else(lane)
    }
}

/// The family of rules by which one function is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Abi {
    /// The platform's, as for C and C++.
    #[default]
    Platform,
    Rust,
    /// The one that Go uses among its own functions.
    Go,
}

#[derive(Debug)]
pub struct Convention {
    pub abi: Abi,
    /// The general registers that carry arguments, in order. `result_buffer` is the first or the last.
    pub arguments: &'static [Register],
    pub results: &'static [Register],
    /// The general registers that a call may change.
    pub clobbered: RegisterSet,
    /// The vector lanes that a call keeps.
    pub kept_lanes: &'static [Register],
    /// Points to the room for a result that is too large for registers.
    pub result_buffer: Register,
    /// Whether that pointer comes back as the first result.
    pub returns_buffer: bool,
    pub largest_in_registers: u64,
    pub aggregates: Aggregates,
    /// Whether a prototype alone says where the arguments and results are.
    pub is_specified: bool,
}

impl Convention {
    /// The registers that a function's own parameters may take.
    pub fn parameters(&self, has_result_buffer: bool) -> &'static [Register] {
        match self.arguments {
            [rest @ .., last] if *last == self.result_buffer => rest,
            [_, rest @ ..] if has_result_buffer => rest,
            all => all,
        }
    }
}

/// How structs and unions are passed by value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregates {
    /// Each word of a small one takes a general register, unless it holds only floats. A large one is on the stack.
    ByWord,
    /// Up to four floats of one kind take vector registers. Any other small one takes general registers,
    /// and a large one goes as a pointer to a copy.
    Whole,
}
