//! Finds in `.eh_frame` how to step from a call to its function's caller.
//!
//! It reads what compilers write for ordinary functions; anything else ends a stack. An unwinding
//! crate would have to be compiled apart from Cargo, and the C library's takes locks and allocates.

use super::machine::{FRAME_POINTER, STACK_POINTER};

/// Where a caller's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saved {
    Unchanged,
    /// So many bytes below the caller's stack pointer.
    Below(u64),
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    /// The caller's stack pointer is `size` above this register.
    pub base: u64,
    pub size: u64,
    pub return_address: Saved,
    pub frame_pointer: Saved,
}

/// Points into unwind tables that the loader has mapped, and that the C library trusts just as far.
#[derive(Clone, Copy)]
struct Cursor(usize);

impl Cursor {
    fn read<T>(&mut self) -> T {
        self.0 += size_of::<T>();
        // SAFETY: see the type.
        unsafe { ((self.0 - size_of::<T>()) as *const T).read_unaligned() }
    }

    /// A LEB128 number, and its bits.
    fn varying(&mut self) -> (u64, u32) {
        let (mut value, mut bits) = (0, 0);
        loop {
            let byte: u8 = self.read();
            (value, bits) = (value | u64::from(byte & 0x7f).wrapping_shl(bits), bits + 7);
            if byte < 0x80 {
                return (value, bits.min(64));
            }
        }
    }

    fn unsigned(&mut self) -> u64 {
        self.varying().0
    }

    fn signed(&mut self) -> i64 {
        let (value, bits) = self.varying();
        ((value << (64 - bits)) as i64) >> (64 - bits)
    }

    fn encoded(&mut self, encoding: u8) -> Option<u64> {
        match encoding & 7 {
            3 => Some(self.read::<u32>().into()),
            0 | 4 => Some(self.read()),
            _ => None,
        }
    }

    fn skip_block(&mut self) {
        self.0 = (self.unsigned() as usize).wrapping_add(self.0);
    }

    /// Reads an entry's length, and returns its end.
    fn entry(&mut self) -> Option<usize> {
        Some(self.read::<u32>()).filter(|&length| length != u32::MAX).map(|length| self.0 + length as usize)
    }
}

/// What a common information entry says.
struct Common {
    code_unit: u64,
    data_unit: i64,
    return_register: u64,
    encoding: u8,
}

/// The rule that holds at an address.
///
/// # Safety
/// `header` must be the `.eh_frame_hdr` of a binary that stays loaded.
pub unsafe fn rule_at(header: usize, address: usize) -> Option<Rule> {
    let (start, mut own) = search(header, address)?;
    let end = own.entry()?;
    let mut shared = Cursor(own.0.wrapping_sub(own.read::<u32>() as usize));
    let shared_end = shared.entry()?;
    let common = Common::read(&mut shared)?;
    own.encoded(common.encoding)?;
    let distance = Some((address - start) as u64).filter(|&it| Some(it) < own.encoded(common.encoding))?;
    own.skip_block();
    let unknown =
        Rule { base: u64::MAX, size: 0, return_address: Saved::Unchanged, frame_pointer: Saved::Unchanged };
    let first = common.run(shared, shared_end, unknown, u64::MAX)?;
    common.run(own, end, first, distance).filter(|rule| matches!(rule.base, STACK_POINTER | FRAME_POINTER))
}

/// The start of the last function at or before an address, and its description.
fn search(header: usize, address: usize) -> Option<(usize, Cursor)> {
    const USUAL_ENCODINGS: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
    let mut cursor = Cursor(header);
    (cursor.read::<[u8; 4]>() == USUAL_ENCODINGS).then_some(())?;
    let [_, count] = cursor.read::<[u32; 2]>();
    // SAFETY: the sorted table follows, and is aligned like the header.
    let table = unsafe { core::slice::from_raw_parts(cursor.0 as *const [i32; 2], count as usize) };
    let place = |offset: i32| header.wrapping_add_signed(offset as isize);
    let &[start, description] =
        table.get(table.partition_point(|it| place(it[0]) <= address).checked_sub(1)?)?;
    Some((place(start), Cursor(place(description))))
}

impl Common {
    /// Leaves the cursor at the entry's instructions.
    fn read(cursor: &mut Cursor) -> Option<Self> {
        let (_id, version) = (cursor.read::<u32>(), cursor.read::<u8>());
        let mut letters = *cursor;
        while cursor.read::<u8>() != 0 {}
        (version == 1 && letters.read::<u8>() == b'z').then_some(())?;
        let (code_unit, data_unit, return_register) =
            (cursor.unsigned(), cursor.signed(), cursor.read::<u8>().into());
        let (mut data, mut encoding) = (*cursor, 0);
        cursor.skip_block();
        data.unsigned();
        loop {
            match letters.read() {
                0 => return Some(Self { code_unit, data_unit, return_register, encoding }),
                b'R' => encoding = data.read(),
                b'L' => data.0 += 1,
                b'P' => _ = Some(data.read()).and_then(|encoding| data.encoded(encoding))?,
                b'B' | b'G' => {}
                _ => return None,
            }
        }
    }

    /// Follows instructions up to the code at `distance` from the function's start.
    fn run(&self, mut code: Cursor, end: usize, first: Rule, distance: u64) -> Option<Rule> {
        let (mut rule, mut remembered, mut depth, mut place) = (first, [first; 4], 0_usize, 0_u64);
        let below = |units: i64| Saved::Below(units.wrapping_mul(self.data_unit).wrapping_neg() as u64);
        let at_first =
            |register| if register == FRAME_POINTER { first.frame_pointer } else { first.return_address };
        while code.0 < end && place.wrapping_mul(self.code_unit) <= distance {
            let (operation, mut change) = (code.read::<u8>(), None);
            let low = u64::from(operation & 0x3f);
            match operation {
                // Nothing, and the mark of a signed return address.
                0 | 0x2d => {}
                0x40..0x80 => place += low,
                0x02 => place += u64::from(code.read::<u8>()),
                0x03 => place += u64::from(code.read::<u16>()),
                0x04 => place += u64::from(code.read::<u32>()),
                0x80..0xc0 => change = Some((low, below(code.unsigned() as i64))),
                0x05 => change = Some((code.unsigned(), below(code.unsigned() as i64))),
                0x11 => change = Some((code.unsigned(), below(code.signed()))),
                0xc0.. => change = Some((low, at_first(low))),
                0x06 => change = Some(code.unsigned()).map(|register| (register, at_first(register))),
                0x07 => change = Some((code.unsigned(), Saved::Lost)),
                0x08 => change = Some((code.unsigned(), Saved::Unchanged)),
                0x09 => change = Some((code.unsigned(), Saved::Lost)).inspect(|_| _ = code.unsigned()),
                0x10 | 0x16 => change = Some((code.unsigned(), Saved::Lost)).inspect(|_| code.skip_block()),
                0x0a => (*remembered.get_mut(depth)?, depth) = (rule, depth + 1),
                0x0b => (rule, depth) = (*remembered.get(depth.checked_sub(1)?)?, depth - 1),
                0x0c => (rule.base, rule.size) = (code.unsigned(), code.unsigned()),
                0x0d => rule.base = code.unsigned(),
                0x0e => rule.size = code.unsigned(),
                0x0f => (rule.base, _) = (u64::MAX, code.skip_block()),
                0x2e => _ = code.unsigned(),
                _ => return None,
            }
            match change {
                Some((FRAME_POINTER, saved)) => rule.frame_pointer = saved,
                Some((register, saved)) if register == self.return_register => rule.return_address = saved,
                _ => {}
            }
        }
        Some(rule)
    }
}
