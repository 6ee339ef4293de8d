//! Quick looks at code that is not being analysed.

use super::lower::Lowering;
use super::word::{Word, words};
use crate::architecture::{CodeAt, Interest, Reference, ReferenceKind, Skimmed, Stub};
use crate::effect::Operation;

const BRANCH_MARKER: Word = Word(0xd503_245f);
/// How far after an `adrp` the low bits of its address are sought.
const WINDOW: usize = 16;

pub fn skim(code: &[u8], address: u64, visit: &mut dyn FnMut(Skimmed) -> Interest) {
    let mut effects = Vec::new();
    for (address, word) in words(code, address) {
        effects.clear();
        let Operation { control, traits, writes, .. } = Lowering::run(word, address, &mut effects);
        if visit(Skimmed { control, is_padding: traits.is_padding, writes }) == Interest::Nothing {
            return;
        }
    }
}

/// The address that an `add` or a pointer's `ldr` makes of a page, and whether it loads from there.
fn completed(page: u64, register: u8, word: Word) -> Option<(u64, bool)> {
    let low = u64::from(word.bits(21, 10));
    match word.0 & 0xffc0_0000 {
        _ if word.n() != register => None,
        0x9100_0000 => Some((page.wrapping_add(low), false)),
        0xf940_0000 => Some((page.wrapping_add(8 * low), true)),
        _ => None,
    }
}

/// Linkers' stubs jump through x16 or x17, which no compiler keeps anything in across a call.
pub fn stub(code: &[u8], address: u64) -> Option<Stub> {
    let mut all = words(code, address).skip_while(|&(_, word)| word == BRANCH_MARKER);
    let ((first_at, first), (_, second)) = all.next().zip(all.next())?;
    let is_jump = |word: Word| word.is(0xffff_ffdf, 0xd61f_0200);
    if first.d() != 16 || !is_jump(second) && !all.take(3).any(|(_, word)| is_jump(word)) {
        return None;
    }
    if let Some(page) = first.relative_address(first_at) {
        let (target, is_slot) = completed(page, 16, second)?;
        return Some(if is_slot { Stub::Slot(target) } else { Stub::Veneer(target) });
    }
    // The address is a literal after the code. It may count from an `adr` that comes second.
    let place =
        first.is(0xff00_0000, 0x5800_0000).then(|| first_at.wrapping_add_signed(first.signed(23, 5) * 4))?;
    let literal = code.get(usize::try_from(place.checked_sub(address)?).ok()?..)?.first_chunk()?;
    let origin = second.relative_address(first_at.wrapping_add(4)).unwrap_or(0);
    Some(Stub::Veneer(origin.wrapping_add(u64::from_le_bytes(*literal))))
}

pub fn references(code: &[u8], address: u64, visit: &mut dyn FnMut(Reference)) {
    let mut rest = words(code, address);
    while let Some((from, word)) = rest.next() {
        let near = |high, low| (from.wrapping_add_signed(word.signed(high, low) * 4), false);
        let (kind, (target, is_through_slot)) = match word.relative_address(from) {
            Some(page) if word.bit(31) => {
                let low = rest.clone().take(WINDOW).find_map(|(_, next)| completed(page, word.d(), next));
                let Some(found) = low else { continue };
                (ReferenceKind::Address, found)
            }
            Some(target) => (ReferenceKind::Address, (target, false)),
            None if word.is(0xfc00_0000, 0x9400_0000) => (ReferenceKind::Call, near(25, 0)),
            None if word.is(0xfc00_0000, 0x1400_0000) => (ReferenceKind::Jump, near(25, 0)),
            None => continue,
        };
        visit(Reference { target, from, kind, is_through_slot });
    }
}

/// An entry has the distances to the original code and to its replacement, a feature, and their lengths.
/// A replacement without a length is made by a function, which writes `nop`s over a jump.
pub fn patched_jumps(table: &[u8], address: u64, code_at: CodeAt) -> Vec<(u64, u64)> {
    let jump_at = |at: u64| words(code_at(at)?, at).next()?.1.jump_target(at);
    let patch = |(entry, number): (&[u8; 12], u64)| {
        let field = |at: u8| {
            let distance = i32::from_le_bytes(*entry[at.into()..].first_chunk()?);
            Some(address.wrapping_add(12 * number + u64::from(at)).wrapping_add_signed(distance.into()))
        };
        let (original, replacement) = (field(0)?, field(4).filter(|_| entry[11] > 0));
        let past = || jump_at(original).map(|_| original.wrapping_add(4));
        Some((original, replacement.and_then(jump_at).or_else(past)?))
    };
    table.as_chunks().0.iter().zip(0..).filter_map(patch).collect()
}
