//! Everything that knows x86-64.

pub(crate) mod abi;
mod jump_table;
mod lower;
mod operand;
mod outline;
mod text;
mod vector;

use iced_x86::{Decoder, DecoderOptions, Instruction};

pub use outline::references;
pub(crate) use outline::{calls_near, direct_call_before, read_outline, stub_exits};
pub use text::{disassemble, mnemonic};

use crate::effect::Body;
use crate::effort::Effort;
use crate::{Binary, Reason, Subject};

/// Functions with more instructions are refused.
const MOST_INSTRUCTIONS: usize = 2_000_000;

/// The instructions in so many bytes from an address.
fn instructions(binary: &dyn Binary, address: u64, length: u64) -> impl Iterator<Item = Instruction> {
    let bytes = binary.bytes_at(address).unwrap_or_default();
    let length = length.min(u64::MAX - address).min(bytes.len() as u64);
    Decoder::with_ip(64, &bytes[..length as usize], address, DecoderOptions::NONE).into_iter()
}

pub(crate) fn decode(binary: &dyn Binary, subject: &Subject<'_>) -> Result<(Body, Effort), Reason> {
    let mut ranges = subject.ranges.to_vec();
    ranges.sort_by_key(|range| range.start);
    let bytes = ranges.iter().map(|range| range.end.saturating_sub(range.start)).fold(0, u64::saturating_add);
    let mut decoded: Vec<Instruction> = Vec::with_capacity(bytes.min(1 << 16) as usize / 3);
    for range in ranges {
        let start = range.start.max(decoded.last().map_or(0, Instruction::next_ip));
        let room = MOST_INSTRUCTIONS + 1 - decoded.len();
        decoded.extend(instructions(binary, start, range.end.saturating_sub(start)).take(room));
    }
    if decoded.len() > MOST_INSTRUCTIONS {
        return Err(Reason::TooLarge);
    }
    let mut body = lower::lower(binary, &decoded);
    let effort = Effort::for_instructions(decoded.len());
    body.jump_tables = jump_table::find_all(binary, &decoded, &body, &effort);
    Ok((body, effort))
}
