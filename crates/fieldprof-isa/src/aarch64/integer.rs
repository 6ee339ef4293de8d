//! Arithmetic on general registers.

use super::abi::SCRATCH;
use super::lower::{Lowering, ZERO};
use super::word::ones;
use crate::effect::{Effect, Origin, Sum};
use crate::registers::Register;

/// The bits of a pointer below its tag, and below the bit that marks the kernel's addresses.
const ADDRESS_BITS: u32 = 55;
const TAG_GRANULE: i64 = 16;

impl Lowering<'_> {
    pub fn with_constant(&mut self) -> Option<()> {
        let word = self.word;
        match word.bits(25, 23) {
            0 | 1 => {
                let constant = word.relative_address(self.operation.address)? as i64;
                let to = self.target(word.d());
                self.push(Effect::Set(to, Sum { constant, origin: Origin::Image, ..Sum::default() }));
            }
            2 => self.add_constant(i64::from(word.bits(21, 10)) << (12 * word.bits(22, 22))),
            3 if !word.bit(22) => self.add_constant(i64::from(word.bits(21, 16)) * TAG_GRANULE),
            4 => self.logical_with_constant(word.logical_constant()?),
            5 => self.move_wide()?,
            6 => self.move_bitfield(word.bitfield()?),
            // The minimum or maximum, and a rotation.
            _ => {
                self.source(word.n());
                word.bit(25).then(|| self.source(word.m()));
                self.compute_integer();
            }
        }
        Some(())
    }

    /// The destination of an instruction that may set the flags, for which 31 is otherwise the stack pointer.
    fn result(&mut self, sets_flags: bool) -> Option<Register> {
        let compares = sets_flags && self.word.d() == ZERO;
        (self.operation.traits.sets_flags, self.operation.traits.compares) = (sets_flags, compares);
        (!compares).then(|| self.pointer_target(self.word.d()))
    }

    fn sign(&self) -> i32 {
        if self.word.bit(30) { -1 } else { 1 }
    }

    fn add_constant(&mut self, constant: i64) {
        let from = self.base(self.word.n());
        if let Some(to) = self.result(self.word.bit(29)) {
            self.operation.traits.adds_constant = constant != 0;
            self.set(to, Sum::register(from).plus(constant * i64::from(self.sign())));
        }
    }

    fn compute_integer(&mut self) {
        self.operation.traits.computes = true;
        self.integer(self.word.d());
    }

    /// A result that may be a pointer, if it is wide enough.
    fn compute_unknown(&mut self, to: Register) {
        self.operation.traits.computes = true;
        self.push(if self.word.is_wide() { Effect::Unknown(to) } else { Effect::Integer(to) });
    }

    fn logical_with_constant(&mut self, constant: u64) {
        let (kind, from) = (self.word.bits(30, 29), self.value(self.word.n()));
        let Some(to) = self.result(kind == 3) else { return };
        let address = ones(ADDRESS_BITS);
        match (kind, from.base) {
            (1, None) => self.set(to, Sum::constant(constant as i64)),
            // These change only a tag.
            (0 | 3, _) if constant & address == address => self.set(to, from),
            (1, _) if constant & address == 0 => self.set(to, from),
            (0 | 3, _) => {
                self.operation.traits.computes = true;
                self.push(Effect::Set(to, from));
                self.push(Effect::Mask(to, constant as i64));
            }
            _ => self.compute_unknown(to),
        }
    }

    fn move_wide(&mut self) -> Option<()> {
        let (word, to) = (self.word, self.target(self.word.d()));
        let (bits, shift) = (word.bits(20, 5) as u16, 16 * word.bits(22, 21) as u8);
        match word.bits(30, 29) {
            0 => self.set(to, Sum::constant(!(i64::from(bits) << shift))),
            2 => self.set(to, Sum::constant(i64::from(bits) << shift)),
            3 => {
                self.push(Effect::Insert { to, bits, shift });
                (!word.is_wide()).then(|| self.set(to, Sum::register(to)));
            }
            _ => return None,
        }
        Some(())
    }

    fn move_bitfield(&mut self, (from_bit, to_bit, length): (u32, u32, u32)) {
        let (word, from) = (self.word, self.value(self.word.n()));
        let to = self.target(word.d());
        let times = |number| Sum::default().plus_multiple(number, 1 << to_bit);
        match (from.base, from_bit, to_bit) {
            _ if word.bits(30, 29) == 1 => {
                self.source(word.d());
                self.compute_unknown(to);
            }
            (Some(_), 0, 0) if length >= ADDRESS_BITS => self.set(to, from),
            (Some(_), 0, 0) if length == 32 => self.push(Effect::SetNarrow(to, from)),
            (Some(number), 0, 1..31) if length == 32 || to_bit + length == 32 << word.bits(31, 31) => {
                self.set(to, times(number))
            }
            (_, 0, 1..31) => {
                self.compute_integer();
                self.set(to, times(to));
            }
            _ => self.compute_integer(),
        }
    }

    pub fn with_registers(&mut self) -> Option<()> {
        let word = self.word;
        match word.bits(28, 21) {
            0x50..=0x57 => self.logical(),
            0x58 | 0x5a | 0x5c => self.add_shifted(),
            0x59 => self.add_extended(word.bits(12, 10)),
            // Checked pointer arithmetic.
            0xd0 if word.bits(15, 13) == 1 => self.add_extended(word.bits(12, 10)),
            // With carry.
            0xd0 if word.bits(15, 10) == 0 => {
                let _ = [word.n(), word.m()].map(|number| self.source(number));
                (self.operation.traits.reads_flags, self.operation.traits.sets_flags) = (true, word.bit(29));
                self.compute_integer();
            }
            0xd0 | 0xd2 => {
                self.source(word.n());
                word.is(0x0040_0800, 0x0040_0000).then(|| self.source(word.m()));
                let traits = &mut self.operation.traits;
                (traits.reads_flags, traits.sets_flags, traits.compares) = (true, true, true);
            }
            0xd4 => self.select(),
            0xd6 => self.other_operation(),
            0xd8..=0xdf => self.multiply(),
            _ => return None,
        }
        Some(())
    }

    fn logical(&mut self) {
        let word = self.word;
        let (first, second, kind) = (self.source(word.n()), self.source(word.m()), word.bits(30, 29));
        (self.operation.traits.sets_flags, self.operation.traits.compares) =
            (kind == 3, kind == 3 && word.d() == ZERO);
        let to = self.target(word.d());
        match (kind, first, word.bits(15, 10), word.bit(21)) {
            (1, None, 0, false) => self.set(to, Sum { base: second, ..Sum::default() }),
            (1, None, 0, true) => self.set(to, Sum { index: second, scale: -1, ..Sum::constant(-1) }),
            _ => self.compute_unknown(to),
        }
    }

    /// `base` plus or minus an index that is shifted left. One that is changed in another way is some number.
    fn add(&mut self, to: Register, base: Option<Register>, is_plain: bool, shift: u32) {
        let mut index = self.source(self.word.m());
        if !is_plain {
            self.operation.traits.computes = true;
            self.push(Effect::Integer(SCRATCH));
            index = Some(SCRATCH);
        }
        self.set(to, Sum { base, index, scale: self.sign() << shift, ..Sum::default() });
    }

    fn add_shifted(&mut self) {
        let (word, base) = (self.word, self.source(self.word.n()));
        let shift = Some(word.bits(15, 10)).filter(|&shift| shift < 31 && word.bits(23, 22) == 0);
        if word.d() == ZERO {
            self.source(word.m());
            (self.operation.traits.sets_flags, self.operation.traits.compares) = (word.bit(29), word.bit(29));
        } else if let Some(to) = self.result(word.bit(29)) {
            self.add(to, base, shift.is_some(), shift.unwrap_or(0));
        }
    }

    fn add_extended(&mut self, shift: u32) {
        let (word, base) = (self.word, self.base(self.word.n()));
        self.source(word.m());
        if let Some(to) = self.result(word.bit(29)) {
            self.add(to, Some(base), word.bit(14) || word.bit(28), shift);
        }
    }

    fn select(&mut self) {
        let word = self.word;
        let (first, second) = (self.value(word.n()), self.source(word.m()));
        self.operation.traits.reads_flags = true;
        if first.base.is_none() && second.is_none() {
            return self.compute_integer();
        }
        let constant = [[0, 1], [-1, 0]][usize::from(word.bit(30))][usize::from(word.bit(10))];
        let other = match word.bit(30) {
            false => Sum { base: second, ..Sum::constant(constant) },
            true => Sum { index: second, scale: -1, ..Sum::constant(constant) },
        };
        let to = self.target(word.d());
        self.push(Effect::Set(SCRATCH, other));
        self.push(Effect::Set(to, first));
        self.push(Effect::Select(to, SCRATCH));
    }

    /// Divisions, shifts, counts of bits, signatures and tags.
    fn other_operation(&mut self) {
        let word = self.word;
        let is_unary = word.bit(30);
        (!is_unary).then(|| self.source(word.m()));
        if is_unary && word.m() == 1 {
            // Signing a pointer, or checking it, leaves it pointing where it did.
            self.source(word.d());
            self.target(word.d());
        } else if !is_unary && word.bits(15, 10) == 4 {
            let (from, to) = (self.base(word.n()), self.pointer_target(word.d()));
            self.copy(to, from);
        } else {
            self.source(word.n());
            self.operation.traits.sets_flags = word.bit(29);
            self.compute_integer();
        }
    }

    fn multiply(&mut self) {
        let word = self.word;
        let factors = self.source(word.n()).zip(self.source(word.m()));
        // The others give the high half of the product.
        let Some((left, right)) = factors.filter(|_| word.bits(22, 21) != 2) else {
            return self.compute_integer();
        };
        let (addend, to) = (self.value(word.a()), self.target(word.d()));
        self.operation.traits.computes = true;
        self.push(Effect::Multiply(SCRATCH, left, right));
        self.set(to, addend.plus_multiple(SCRATCH, if word.bit(15) { -1 } else { 1 }));
    }
}
