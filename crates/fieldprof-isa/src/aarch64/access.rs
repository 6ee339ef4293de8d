//! Loads and stores.

use super::abi::{SCRATCH, STACK_POINTER, low_lane};
use super::lower::Lowering;
use crate::effect::{Effect, Extension, MemoryOperand, Origin, Sum};
use crate::registers::POINTER_SIZE;

const TAG_GRANULE: u32 = 16;

/// Which registers an instruction moves, and in which direction.
#[derive(Clone, Copy)]
struct Transfer {
    /// Bytes for each register.
    size: u32,
    is_load: bool,
    is_vector: bool,
}

impl Lowering<'_> {
    pub fn load_or_store(&mut self) -> Option<()> {
        let word = self.word;
        match (word.bits(29, 28), word.bit(26)) {
            (0, false) if word.bit(24) && word.bit(21) => None,
            (0, false) => self.exclusive_or_ordered(),
            (0, true) if word.bit(24) => self.one_structure(),
            (0, true) => self.whole_structures(),
            (1, _) if !word.bit(24) => self.literal(),
            (1, _) if word.is(0x0020_0c00, 0x0000_0400) => self.copy_or_fill(),
            (1, false) if word.is(0xc020_0000, 0xc020_0000) => self.tags(),
            (1, _) => self.ordered_with_offset(),
            (2, _) => self.pair(),
            _ => self.single(),
        }
    }

    pub fn at_base(&mut self, offset: i64) -> Sum {
        Sum::register(self.base(self.word.n())).plus(offset)
    }

    /// Adds to the base register, once the access is done.
    fn step_base(&mut self, step: i64) {
        let base = self.pointer_target(self.word.n());
        self.push(Effect::Set(base, Sum::register(base).plus(step)));
        self.operation.traits.uses_stack = base == STACK_POINTER;
        self.operation.memory.iter_mut().for_each(|memory| memory.step = step as i16);
    }

    /// Moves registers that lie one after another in memory.
    fn transfer(&mut self, address: Sum, Transfer { size, is_load, is_vector }: Transfer, numbers: &[u8]) {
        self.operation.memory = Some(MemoryOperand {
            first_width: size,
            is_float: is_vector && matches!(size, 4 | 8),
            ..MemoryOperand::new(address, size * numbers.len() as u32, !is_load)
        });
        if !is_load && size < POINTER_SIZE {
            numbers.iter().filter(|_| !is_vector).for_each(|&number| _ = self.source(number));
            return self.push(Effect::Overwrite);
        }
        for (&number, offset) in numbers.iter().zip((0..).step_by(size as usize)) {
            let lane = low_lane(number % 32);
            match (is_load, is_vector) {
                (true, true) if size < POINTER_SIZE => self.discard(number),
                (true, true) => {
                    self.push(Effect::Load(lane, offset));
                    self.push(if size > 8 {
                        Effect::Load(lane + 1, offset + 8)
                    } else {
                        Effect::Discard(lane + 1)
                    });
                }
                (true, false) if size < POINTER_SIZE => self.integer(number),
                (true, false) => {
                    let to = self.target(number);
                    self.push(Effect::Load(to, offset));
                }
                (false, true) => {
                    self.push(Effect::Store(lane, offset));
                    (size > 8).then(|| self.push(Effect::Store(lane + 1, offset + 8)));
                }
                (false, false) => {
                    let from = self.held(number);
                    self.push(Effect::Store(from, offset));
                }
            }
        }
    }

    /// What the size and the opcode of a plain load or store say.
    fn plain_transfer(&self) -> Transfer {
        let (word, is_vector) = (self.word, self.word.bit(26));
        match is_vector {
            true => Transfer {
                size: 1 << word.bits(31, 30) << (4 * word.bits(23, 23)),
                is_load: word.bit(22),
                is_vector,
            },
            false => Transfer { size: 1 << word.bits(31, 30), is_load: word.bits(23, 22) != 0, is_vector },
        }
    }

    fn prefetch(&mut self, address: Sum) -> Option<()> {
        self.operation.memory = Some(MemoryOperand::new(address, 0, false));
        Some(())
    }

    fn single(&mut self) -> Option<()> {
        let (word, transfer) = (self.word, Some(self.plain_transfer()).filter(|it| it.size <= 16)?);
        let near = word.signed(20, 12);
        let (address, step) = match (word.bit(24), word.bit(21), word.bits(11, 10)) {
            (true, ..) => (self.at_base(i64::from(word.bits(21, 10) * transfer.size)), 0),
            (_, false, 1) => (self.at_base(0), near),
            (_, false, 3) => (self.at_base(near), near),
            (_, false, _) => (self.at_base(near), 0),
            (_, true, 2) => {
                let extension = match word.bits(15, 13) {
                    2 => Extension::Unsigned,
                    6 => Extension::Signed,
                    _ => Extension::None,
                };
                let scale = if word.bit(12) { transfer.size as i32 } else { 1 };
                (Sum { index: self.source(word.m()), scale, extension, ..self.at_base(0) }, 0)
            }
            (_, true, 0) if !word.bit(26) => return self.atomic(),
            // A load through a pointer whose signature it checks.
            (_, true, 1 | 3) if word.is(0xc400_0000, 0xc000_0000) => {
                let offset = (word.signed(22, 22) << 9 | i64::from(word.bits(20, 12))) * 8;
                let address = self.at_base(offset);
                self.transfer(address, Transfer { is_load: true, ..transfer }, &[word.d()]);
                word.bit(11).then(|| self.step_base(offset));
                return Some(());
            }
            _ => return None,
        };
        if word.is(0xc4c0_0000, 0xc080_0000) {
            return self.prefetch(address);
        }
        self.transfer(address, transfer, &[word.d()]);
        (step != 0).then(|| self.step_base(step));
        Some(())
    }

    fn literal(&mut self) -> Option<()> {
        let (word, is_vector) = (self.word, self.word.bit(26));
        let constant = self.operation.address.wrapping_add_signed(word.signed(23, 5) * 4) as i64;
        let address = Sum { constant, origin: Origin::Image, ..Sum::default() };
        let size = match (word.bits(31, 30), is_vector) {
            (3, _) => return self.prefetch(address),
            (2, false) => 4,
            (size, _) => 4 << size,
        };
        self.transfer(address, Transfer { size, is_load: true, is_vector }, &[word.d()]);
        Some(())
    }

    fn pair(&mut self) -> Option<()> {
        let (word, is_load, is_vector) = (self.word, self.word.bit(22), self.word.bit(26));
        let (size, unit) = match (word.bits(31, 30), is_vector) {
            (size @ 0..3, true) => (4 << size, 4 << size),
            (_, true) => (16, 16),
            // It stores a tag too.
            (1, false) if !is_load => (8, TAG_GRANULE),
            (0 | 1, false) => (4, 4),
            (_, false) => (8, 8),
        };
        let offset = word.signed(21, 15) * i64::from(unit);
        let address = self.at_base(if word.bits(24, 23) == 1 { 0 } else { offset });
        self.transfer(address, Transfer { size, is_load, is_vector }, &[word.d(), word.a()]);
        (word.bit(23) && offset != 0).then(|| self.step_base(offset));
        Some(())
    }

    fn exclusive_or_ordered(&mut self) -> Option<()> {
        let (word, address) = (self.word, self.at_base(0));
        let (size, is_load) = (1 << word.bits(31, 30), word.bit(22));
        match (word.bit(23), word.bit(21)) {
            (true, true) => self.exchange(size, Some(word.d()), word.m()),
            (false, true) if !word.bit(31) => {
                self.exchange(8 * size, None, word.m());
                self.unknown(word.m() | 1);
            }
            (is_ordered, is_pair) => {
                let numbers = &[word.d(), word.a()][..1 + usize::from(is_pair)];
                self.transfer(address, Transfer { size, is_load, is_vector: false }, numbers);
                // The status of an exclusive store.
                (!is_ordered && !is_load).then(|| self.integer(word.m()));
            }
        }
        Some(())
    }

    /// Reads memory into the register `old`, and writes `new` there, or else something that it works out.
    fn exchange(&mut self, width: u32, new: Option<u8>, old: u8) {
        let address = self.at_base(0);
        self.operation.memory = Some(MemoryOperand::new(address, width, true));
        self.operation.traits.reads_before_storing = true;
        self.source(self.word.m());
        let new = new.and_then(|number| self.source(number));
        if width != POINTER_SIZE {
            self.push(Effect::Overwrite);
            return if width < POINTER_SIZE { self.integer(old) } else { self.unknown(old) };
        }
        let to = self.target(old);
        self.push(Effect::Load(SCRATCH, 0));
        self.push(new.map_or(Effect::Overwrite, |new| Effect::Store(new, 0)));
        self.copy(to, SCRATCH);
    }

    fn atomic(&mut self) -> Option<()> {
        let (word, size) = (self.word, 1 << self.word.bits(31, 30));
        match word.bits(15, 12) {
            0..8 => self.exchange(size, None, word.d()),
            8 => self.exchange(size, Some(word.m()), word.d()),
            12 => {
                let address = self.at_base(0);
                self.transfer(address, Transfer { size, is_load: true, is_vector: false }, &[word.d()]);
            }
            _ => return None,
        }
        Some(())
    }

    fn ordered_with_offset(&mut self) -> Option<()> {
        let (word, transfer) = (self.word, Some(self.plain_transfer()).filter(|it| it.size <= 16)?);
        if word.bit(21) || word.bits(11, 10) != 2 * word.bits(26, 26) {
            return None;
        }
        let address = self.at_base(word.signed(20, 12));
        self.transfer(address, transfer, &[word.d()]);
        Some(())
    }

    /// Instructions that read or write the tags of memory, and may clear its bytes.
    fn tags(&mut self) -> Option<()> {
        let (word, offset) = (self.word, self.word.signed(20, 12) * i64::from(TAG_GRANULE));
        match (word.bits(23, 22), word.bits(11, 10)) {
            // The pointer only gets another tag.
            (1, 0) => _ = self.target(word.d()),
            (3, 0) => self.integer(word.d()),
            (_, 0) => {}
            (kind, indexing) => {
                let address = self.at_base(if indexing == 1 { 0 } else { offset });
                self.operation.memory = Some(MemoryOperand::new(address, TAG_GRANULE << (kind / 2), true));
                word.bit(22).then(|| self.push(Effect::Overwrite));
                word.bit(10).then(|| self.step_base(offset));
            }
        }
        Some(())
    }

    /// `memcpy`, `memmove` and `memset` as three instructions. Each core moves their pointers in its own
    /// way, so these count as unmoved until the last instruction, and as lost after it.
    fn copy_or_fill(&mut self) -> Option<()> {
        let (word, fills) = (self.word, self.word.bits(23, 22) == 3);
        let is_last = if fills { word.bits(15, 14) } else { word.bits(23, 22) } == 2;
        let (destination, source) = (self.source(word.d())?, self.source(word.m()).filter(|_| !fills));
        let address = Sum { origin: Origin::Unsampled, ..Sum::register(destination) };
        self.operation.memory = Some(MemoryOperand { source, ..MemoryOperand::new(address, 0, true) });
        (self.operation.traits.is_repeated, self.operation.traits.sets_flags) = (true, true);
        self.source(word.n());
        self.integer(word.n());
        for pointer in source.into_iter().chain([destination]) {
            self.target(pointer);
            is_last.then(|| self.push(Effect::Unknown(pointer)));
        }
        Some(())
    }

    /// `ld1` to `ld4` and `st1` to `st4`, of whole registers.
    fn whole_structures(&mut self) -> Option<()> {
        let word = self.word;
        let (count, is_interleaved) = match word.bits(15, 12) {
            0 => (4, true),
            2 => (4, false),
            4 => (3, true),
            6 => (3, false),
            7 => (1, false),
            8 => (2, true),
            10 => (2, false),
            _ => return None,
        };
        let (size, address) = (8 << word.bits(30, 30), self.at_base(0));
        if is_interleaved {
            self.opaque_vectors(count, size * count, 1 << word.bits(11, 10));
        } else {
            let numbers = &[0, 1, 2, 3].map(|next| word.d() + next)[..count as usize];
            self.transfer(address, Transfer { size, is_load: word.bit(22), is_vector: true }, numbers);
        }
        self.step_after_structures(size * count)
    }

    /// The same for one lane of each register, and the loads that fill all lanes alike.
    fn one_structure(&mut self) -> Option<()> {
        let (word, count) = (self.word, (self.word.bits(13, 13) << 1 | self.word.bits(21, 21)) + 1);
        let size = match word.bits(15, 14) {
            3 => 1 << word.bits(11, 10),
            2 => 4 << word.bits(10, 10),
            scale => 1 << scale,
        };
        if count == 1 && size == POINTER_SIZE {
            let (low, fills) = (low_lane(word.d()), word.bits(15, 14) == 3);
            let (lane, address) = (low + u8::from(word.bit(30) && !fills), self.at_base(0));
            self.operation.memory = Some(MemoryOperand::new(address, size, !word.bit(22)));
            self.push(if word.bit(22) { Effect::Load(lane, 0) } else { Effect::Store(lane, 0) });
            fills.then(|| self.copy(low + 1, low));
        } else {
            self.opaque_vectors(count, size * count, size);
        }
        self.step_after_structures(size * count)
    }

    /// Moves vector registers whose lanes are not followed.
    fn opaque_vectors(&mut self, count: u32, width: u32, first_width: u32) {
        let (word, address) = (self.word, self.at_base(0));
        self.operation.memory =
            Some(MemoryOperand { first_width, ..MemoryOperand::new(address, width, !word.bit(22)) });
        match word.bit(22) {
            true => (0..count as u8).for_each(|next| self.discard(word.d() + next)),
            false => self.push(Effect::Overwrite),
        }
    }

    fn step_after_structures(&mut self, width: u32) -> Option<()> {
        if self.word.bit(23) {
            match self.source(self.word.m()) {
                None => self.step_base(width.into()),
                Some(step) => {
                    let base = self.pointer_target(self.word.n());
                    self.push(Effect::Set(base, Sum::register(base).plus_multiple(step, 1)));
                }
            }
        }
        Some(())
    }
}
