//! An instruction's bit fields.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Word(pub u32);

/// Each whole instruction, after its address.
pub(super) fn words(code: &[u8], address: u64) -> impl Iterator<Item = (u64, Word)> + Clone {
    let addresses = std::iter::successors(Some(address), |address| address.checked_add(4));
    addresses.zip(code.as_chunks().0.iter().map(|&bytes| Word(u32::from_le_bytes(bytes))))
}

pub(super) fn ones(count: u32) -> u64 {
    u64::MAX.checked_shr(64 - count).unwrap_or(0)
}

impl Word {
    #[inline]
    pub fn is(self, mask: u32, pattern: u32) -> bool {
        self.0 & mask == pattern
    }

    /// Both ends are included, as in Arm's manual.
    #[inline]
    pub fn bits(self, high: u32, low: u32) -> u32 {
        self.0 << (31 - high) >> (31 - high + low)
    }

    #[inline]
    pub fn signed(self, high: u32, low: u32) -> i64 {
        ((self.0 << (31 - high)) as i32 >> (31 - high + low)).into()
    }

    #[inline]
    pub fn bit(self, position: u32) -> bool {
        self.0 >> position & 1 != 0
    }

    /// The destination, or the register that is loaded or stored.
    pub fn d(self) -> u8 {
        self.bits(4, 0) as u8
    }

    /// The first source, or the base.
    pub fn n(self) -> u8 {
        self.bits(9, 5) as u8
    }

    /// The second source, or the index.
    pub fn m(self) -> u8 {
        self.bits(20, 16) as u8
    }

    /// The addend, or the second register of a pair.
    pub fn a(self) -> u8 {
        self.bits(14, 10) as u8
    }

    /// Whether an integer instruction works on 64 bits.
    pub fn is_wide(self) -> bool {
        self.bit(31)
    }

    /// Where `b` leads.
    pub fn jump_target(self, address: u64) -> Option<u64> {
        self.is(0xfc00_0000, 0x1400_0000).then(|| address.wrapping_add_signed(self.signed(25, 0) * 4))
    }

    /// What `adr` or `adrp` yields.
    pub fn relative_address(self, address: u64) -> Option<u64> {
        let distance = self.signed(23, 5) << 2 | i64::from(self.bits(30, 29));
        self.is(0x1f00_0000, 0x1000_0000).then(|| match self.bit(31) {
            true => (address & !0xfff).wrapping_add_signed(distance << 12),
            false => address.wrapping_add_signed(distance),
        })
    }

    /// The constant of `and`, `orr`, `eor` or `ands`: a rotated run of ones, repeated.
    pub fn logical_constant(self) -> Option<u64> {
        let (rotation, run) = (self.bits(21, 16), self.bits(15, 10));
        let size = 1 << (self.bits(22, 22) << 6 | !run & 63).checked_ilog2()?;
        let (rotation, run) = (rotation % size, run % size + 1);
        let element = (ones(run) >> rotation | ones(run).unbounded_shl(size - rotation)) & ones(size);
        let repeated = element.wrapping_mul(u64::MAX / ones(size));
        (self.is(0x1f80_0000, 0x1200_0000) && run < size).then(|| repeated & ones(32 << self.bits(31, 31)))
    }

    /// For a bitfield move: the lowest bit of the field in the source, that in the destination, and its length.
    pub fn bitfield(self) -> Option<(u32, u32, u32)> {
        let (rotation, top, size) = (self.bits(21, 16), self.bits(15, 10), 32 << self.bits(31, 31));
        (self.is(0x1f80_0000, 0x1300_0000) && rotation < size && top < size).then(|| {
            if top >= rotation { (rotation, 0, top - rotation + 1) } else { (0, size - rotation, top + 1) }
        })
    }
}
