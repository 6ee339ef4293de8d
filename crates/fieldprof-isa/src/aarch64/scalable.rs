//! SVE and SME, whose vectors have a length that only the core knows.

use super::abi::SCRATCH;
use super::lower::Lowering;
use crate::effect::{Control, Effect, MemoryOperand, Origin, Sum};

/// Every vector's length is a multiple of this many bytes, and at most the next.
const SHORTEST_VECTOR: i32 = 16;
const LONGEST_VECTOR: u16 = 256;
/// Bytes that a load reads for each element, by its `dtype`.
const LOADED: [u32; 16] = [1, 1, 1, 1, 4, 2, 2, 2, 2, 2, 4, 4, 1, 1, 1, 8];

impl Lowering<'_> {
    pub fn reserved_or_matrix(&mut self) -> Option<()> {
        match self.word.bits(31, 24) {
            0 if self.word.bits(23, 16) == 0 => {
                (self.operation.control, self.operation.traits.is_padding) =
                    (Control::Trap, self.word.0 == 0);
            }
            0xa0 | 0xa1 if self.word.bit(23) => {}
            0xa0 | 0xa1 | 0xe0 | 0xe1 => {
                let address = Sum { origin: Origin::Unknown, ..self.at_base(0) };
                self.operation.memory = Some(MemoryOperand::new(address, 0, self.word.bit(21)));
                (0..32).for_each(|vector| self.discard(vector));
            }
            // The one instruction of SME that writes a general register.
            0xc0 if self.word.is(0xffff_8fe0, 0xc04c_03e0) => self.integer(self.word.d()),
            0xc0 | 0xc1 => (0..32).for_each(|vector| self.discard(vector)),
            0x80 | 0x81 => {}
            _ => return None,
        }
        Some(())
    }

    pub fn scalable(&mut self) -> Option<()> {
        let word = self.word;
        if word.bit(31) {
            self.scalable_access();
            return Some(());
        }
        if word.is(0xffa0_f000, 0x0420_5000) {
            // addvl and addpl
            let (from, to) = (self.base(word.m()), self.pointer_target(word.d()));
            self.add_some(to, Sum::register(from), if word.bit(22) { 2 } else { SHORTEST_VECTOR });
        } else if word.is(0xff30_f800, 0x0430_e000) {
            // incb, decw and their like count the elements of a vector.
            let (from, to) = (self.value(word.d()), self.target(word.d()));
            self.add_some(to, from, SHORTEST_VECTOR >> word.bits(23, 22));
        } else if word.is(0xff3e_fe00, 0x252c_8800) {
            // incp and decp
            let (from, to) = (self.value(word.d()), self.target(word.d()));
            self.add_some(to, from, 1);
        } else if COUNTS.iter().any(|&(mask, pattern)| word.is(mask, pattern)) {
            self.integer(word.d());
        } else if word.is(0xff2e_e000, 0x0520_a000) {
            // The last active element.
            self.unknown(word.d());
        } else {
            self.operation.traits.sets_flags = word.is(0xfe00_0000, 0x2400_0000);
            self.discard(word.d());
        }
        Some(())
    }

    fn add_some(&mut self, to: u8, sum: Sum, multiple_of: i32) {
        self.operation.traits.adds_constant = true;
        self.push(Effect::Integer(SCRATCH));
        self.push(Effect::Set(to, sum.plus_multiple(SCRATCH, multiple_of)));
    }

    /// An access counts for its first element, since a predicate may leave out all the others.
    fn scalable_access(&mut self) {
        let (word, form) = (self.word, self.word.bits(15, 13));
        let (group, size) = (word.bits(30, 29), 1 << word.bits(24, 23));
        let is_store = group == 3;
        let is_whole_register = matches!(group, 0 | 3) && word.bits(24, 22) == 6 && matches!(form, 0 | 2);
        let is_prefetch = matches!(group, 0 | 2)
            && !is_whole_register
            && (word.is(0x01a0_8000, 0x0020_0000) || word.is(0x01c0_8000, 0x01c0_0000) && group == 0);
        let (address, width) = match (group, form) {
            _ if is_whole_register => (self.after_vectors(word.bits(21, 16) | word.bits(12, 10), 2), 0),
            (0, 0..4) if is_prefetch && word.bits(24, 22) == 7 => {
                (self.after_vectors(word.bits(21, 16), 2), 0)
            }
            // One element, for all lanes.
            (0, 4..) if word.bit(22) => {
                let size = LOADED[(word.bits(24, 23) << 2 | word.bits(14, 13)) as usize];
                (self.at_base((word.bits(21, 16) * size).into()), size)
            }
            (1, 1) => (self.at_base(word.signed(19, 16) * (16 << word.bits(21, 21))), size),
            (1, 2 | 3) => self.indexed(LOADED[word.bits(24, 21) as usize]),
            (1, 0 | 6) | (3, 2 | 3) => self.indexed(size),
            (1, 5) => {
                let size = LOADED[word.bits(24, 21) as usize];
                (self.after_vectors(word.bits(19, 16), size as i32), size)
            }
            (1 | 3, 7) => (self.after_vectors(word.bits(19, 16), size as i32), size),
            // A base, and a vector of offsets that may be scaled.
            (0 | 2, 0..4) | (3, 4 | 6) => (self.scattered(size), size),
            (2, 4..) if word.bit(22) => (self.scattered(size), size),
            (3, 5) if !word.bit(22) => (self.scattered(size), size),
            _ => (Sum { origin: Origin::Unknown, ..Sum::default() }, size),
        };
        self.operation.memory =
            Some(MemoryOperand::new(address, if is_prefetch { 0 } else { width }, is_store));
        // Up to four registers may be moved.
        let count = if matches!((group, form), (1, 6 | 7) | (3, 3 | 7)) { 4 } else { 1 };
        match is_store {
            true => self.push(Effect::OverwriteUpTo(LONGEST_VECTOR * u16::from(count))),
            false => (0..count).for_each(|next| self.discard(word.d() + next)),
        }
    }

    /// The base, plus so many vectors.
    fn after_vectors(&mut self, count: u32, multiple_of: i32) -> Sum {
        let origin = if count == 0 { Origin::Absolute } else { Origin::Unsampled };
        Sum { origin, scale: multiple_of, ..self.at_base(0) }
    }

    fn indexed(&mut self, size: u32) -> (Sum, u32) {
        (Sum { index: self.source(self.word.m()), scale: size as i32, ..self.at_base(0) }, size)
    }

    fn scattered(&mut self, size: u32) -> Sum {
        Sum {
            origin: Origin::Unsampled,
            scale: if self.word.bit(21) { size as i32 } else { 1 },
            ..self.at_base(0)
        }
    }
}

/// The masks and patterns of rdvl, of cntb and sqincb with their like, of cntp, and of sqincp.
const COUNTS: [(u32, u32); 4] = [
    (0xffa0_f000, 0x04a0_5000),
    (0xff20_e000, 0x0420_e000),
    (0xff38_c000, 0x2520_8000),
    (0xff38_f800, 0x2528_8800),
];
