//! Instructions as text.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

use super::abi::REGISTERS;
use super::lower::Lowering;
use super::word::Word;
use crate::architecture::Disassembly;
use crate::effect::{Control, Destination, Operation, Origin};

pub fn disassemble(word: Word, address: u64) -> Disassembly {
    let operation = Lowering::alone(word, address);
    let literal = operation.memory.map(|memory| memory.address).filter(|it| it.origin == Origin::Image);
    let target = match operation.control {
        Control::Call(Destination::Direct(target)) | Control::Jump(Destination::Direct(target)) => {
            Some(target)
        }
        Control::Branch(target) => Some(target),
        _ => literal.map(|it| it.constant as u64).or(word.relative_address(address)),
    };
    let mut text = spelled(word).unwrap_or_else(|| by_number(word, &operation));
    if let Some((distance, target)) = text.find('$').zip(target) {
        text.replace_range(distance.., &format!("{target:#x}"));
    }
    Disassembly {
        mnemonic: text.split(' ').next().unwrap_or_default().to_owned(),
        text,
        // Whatever lies at the start of a page is seldom what `adrp` is after.
        target: target.filter(|_| !word.is(0x9f00_0000, 0x9000_0000)),
        is_transfer: matches!(operation.control, Control::Call(_) | Control::Jump(_)),
    }
}

pub(super) fn spelled(word: Word) -> Option<String> {
    let bytes = word.0.to_le_bytes();
    let text = InstDecoder::default().decode(&mut U8Reader::new(&bytes)).ok()?.to_string();
    Some(text).filter(|text| !text.starts_with("invalid"))
}

/// The crate spells neither SVE nor the instructions that copy memory.
fn by_number(word: Word, operation: &Operation) -> String {
    let access = operation.memory.and_then(|memory| {
        let action = if memory.is_store { "store to" } else { "load from" };
        Some(format!(" // {action} [{}]", REGISTERS.name(memory.address.base?)?))
    });
    format!(".inst {:#010x}{}", word.0, access.unwrap_or_default())
}
