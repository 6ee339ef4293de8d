//! Our reading of the bit fields, against the text of the crate that spells them.

use super::abi::{REGISTERS, SCRATCH};
use super::lower::Lowering;
use super::text::spelled;
use super::word::Word;
use crate::effect::{Control, Effect, Origin};

fn random_words() -> impl Iterator<Item = Word> {
    let states = std::iter::successors(Some(1_u64), |it| {
        Some(it.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1))
    });
    states.map(|state| Word((state >> 32) as u32)).take(400_000)
}

fn general(operand: &str) -> Option<u8> {
    match operand.trim_end_matches([']', '!']) {
        "sp" | "wsp" => Some(31),
        name => name.strip_prefix(['x', 'w'])?.parse().ok(),
    }
}

fn constant(operand: &str) -> Option<i64> {
    let digits = operand.trim_end_matches([']', '!']).strip_prefix('#')?;
    let size = u64::from_str_radix(digits.trim_start_matches('-').trim_start_matches("0x"), 16).ok()? as i64;
    Some(if digits.starts_with('-') { size.wrapping_neg() } else { size })
}

#[test]
fn no_effect_changes_a_register_that_is_not_said_to_be_written() {
    for word in random_words() {
        let mut effects = Vec::new();
        let operation = Lowering::run(word, 0x1000, &mut effects);
        for effect in effects {
            let (Effect::Set(to, _)
            | Effect::SetNarrow(to, _)
            | Effect::Mask(to, _)
            | Effect::Insert { to, .. }
            | Effect::Integer(to)
            | Effect::Unknown(to)
            | Effect::Discard(to)
            | Effect::Load(to, _)) = effect
            else {
                continue;
            };
            assert!(to >= SCRATCH || operation.writes.contains(to), "{word:x?} {effect:?}");
            assert!(REGISTERS.name(to).is_some() || to == SCRATCH, "{word:x?} {effect:?}");
        }
    }
}

#[test]
fn registers_and_offsets_are_those_that_the_text_names() {
    const ONLY_READ: [&str; 17] = [
        "st", "cm", "ccm", "tst", "cb", "tb", "br", "blr", "ret", "msr", "sys", "setf", "rmif", "dc", "ic",
        "at", "wf",
    ];
    let (mut compared, mut refused, mut wrong) = (0, 0, Vec::new());
    for (word, text) in random_words().filter_map(|word| Some((word, spelled(word)?))) {
        let operation = Lowering::alone(word, 0);
        let (mnemonic, operands) = text.split_once(' ').unwrap_or((&text, ""));
        let is_swap = mnemonic.starts_with("swp")
            || operation.traits.reads_before_storing && mnemonic.starts_with("ld");
        let written = operands.split(", ").nth(is_swap.into()).and_then(general);
        let mut is_right = written
            .filter(|_| !ONLY_READ.iter().any(|it| mnemonic.starts_with(it)))
            .is_none_or(|register| operation.writes.contains(register));
        if let Some((memory, (_, inside))) = operation.memory.zip(operands.split_once(", [")) {
            let parts: Vec<_> = inside.split(", ").collect();
            let offset = parts.get(1).and_then(|it| constant(it)).unwrap_or(0);
            let (before, after) = match (parts[0].ends_with(']'), text.ends_with('!')) {
                (true, _) => (0, offset),
                (false, steps) => (offset, if steps { offset } else { 0 }),
            };
            is_right &= memory.address.origin == Origin::Absolute
                && (memory.address.base, memory.address.constant, memory.step.into())
                    == (general(parts[0]), before, after);
            compared += 1;
        }
        if let Some(mask) = word.logical_constant().filter(|_| ["and", "eor"].contains(&mnemonic)) {
            is_right &= operands.rsplit(", ").next().and_then(constant) == Some(mask as i64);
        }
        // The crate also spells some words that the architecture leaves without a meaning.
        let is_misread =
            mnemonic.ends_with("cvtf") && written.is_some() || mnemonic == "smov" && word.bit(23);
        if operation.control == Control::Undecodable || is_misread {
            refused += 1;
        } else if !is_right {
            wrong.push(format!("{:08x} {text}", word.0));
        }
    }
    assert!(compared > 20_000 && refused < compared / 10, "{compared} {refused}");
    assert!(wrong.is_empty(), "{} of them, such as {:#?}", wrong.len(), &wrong[..wrong.len().min(40)]);
}
