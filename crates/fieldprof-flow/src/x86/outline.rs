//! A quick look at code that a function calls or jumps to.

use iced_x86::{FlowControl, InstructionInfoFactory, InstructionInfoOptions, Mnemonic as M, OpKind};

use super::abi::CALLER_SAVED;
use super::instructions;
use super::lower::written_registers;
use crate::{Binary, Outline, Reference, Slot};

/// Enough bytes for a PLT entry or a kernel's feature test.
const STUB_LENGTH: u64 = 32;
/// Of a direct call, and of a direct jump with a 32-bit distance.
const CALL_LENGTH: usize = 5;

pub(crate) fn read_outline(binary: &dyn Binary, entry: u64) -> Outline {
    let opaque = Outline { writes: CALLER_SAVED, callees: Vec::new(), may_return: true, slot: None };
    let mut start =
        instructions(binary, entry, STUB_LENGTH).filter(|instruction| instruction.mnemonic() != M::Endbr64);
    if let Some(jump) =
        start.next().filter(|first| first.is_jmp_near_indirect() && first.is_ip_rel_memory_operand())
    {
        return Outline { slot: Some(jump.ip_rel_memory_address()), ..opaque };
    }
    let Some((_, range)) =
        binary.symbol_at(entry).filter(|(_, range)| range.start == entry && !range.is_empty())
    else {
        return opaque;
    };
    let mut outline = Outline { writes: 0, may_return: false, ..opaque.clone() };
    let mut factory = InstructionInfoFactory::new();
    let mut runs_off_the_end = true;
    for instruction in instructions(binary, entry, range.end - entry) {
        let flow = instruction.flow_control();
        if outline.writes != CALLER_SAVED {
            outline.writes |= written_registers(
                factory.info_options(&instruction, InstructionInfoOptions::NO_MEMORY_USAGE),
            ) & CALLER_SAVED;
        } else if outline.may_return {
            return opaque;
        }
        let target =
            (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch_target());
        match (flow, target) {
            _ if instruction.is_invalid() => return opaque,
            (FlowControl::Return, _) => outline.may_return = true,
            (FlowControl::IndirectBranch, _) => return opaque,
            (FlowControl::IndirectCall | FlowControl::Call, None) => outline.writes = CALLER_SAVED,
            (_, Some(target)) if !range.contains(&target) => {
                outline.may_return |= flow != FlowControl::Call;
                outline.callees.push(target);
            }
            _ => {}
        }
        if !matches!(instruction.mnemonic(), M::Nop | M::Int3) {
            runs_off_the_end = matches!(flow, FlowControl::Next | FlowControl::ConditionalBranch);
        }
    }
    outline.callees.sort_unstable();
    outline.callees.dedup();
    if runs_off_the_end { opaque } else { outline }
}

/// Where a few instructions outside any function jump to, such as a kernel's test for a CPU feature.
pub(crate) fn stub_exits(binary: &dyn Binary, address: u64) -> Vec<u64> {
    let mut exits = Vec::new();
    for instruction in instructions(binary, address, STUB_LENGTH) {
        match instruction.flow_control() {
            FlowControl::Next => {}
            FlowControl::ConditionalBranch => exits.push(instruction.near_branch_target()),
            FlowControl::UnconditionalBranch => {
                exits.push(instruction.near_branch_target());
                break;
            }
            _ => break,
        }
    }
    exits
}

/// The target, if the bytes before an address look like a direct call.
pub(crate) fn direct_call_before(binary: &dyn Binary, address: u64) -> Option<u64> {
    let call = instructions(binary, address.checked_sub(CALL_LENGTH as u64)?, CALL_LENGTH as u64).next()?;
    call.is_call_near().then(|| call.near_branch_target())
}

/// The places that look like direct calls or jumps to a local function, roughly nearest first.
pub(crate) fn calls_near(binary: &dyn Binary, entry: u64) -> impl Iterator<Item = u64> {
    const CHUNK: usize = 4096;
    /// A local function's callers are in its own unit, and few units have more code than this.
    const REACH: usize = 1 << 20;
    let (start, code) = binary.section_around(entry).unwrap_or_default();
    let middle = entry.saturating_sub(start) as usize;
    let chunks = (0..REACH).step_by(CHUNK).flat_map(move |away| {
        [
            middle + away..middle + away + CHUNK,
            middle.saturating_sub(away + CHUNK)..middle.saturating_sub(away),
        ]
    });
    chunks.flatten().filter_map(move |at| {
        let &[opcode, distance @ ..] = code.get(at..)?.first_chunk::<CALL_LENGTH>()?;
        let address = start.wrapping_add(at as u64);
        let target =
            address.wrapping_add(CALL_LENGTH as u64).wrapping_add_signed(i32::from_le_bytes(distance).into());
        (matches!(opcode, 0xe8 | 0xe9) && target == entry).then_some(address)
    })
}

/// The places in a section that look like a call, a jump or the taking of an address, directly or
/// through the GOT. Nothing is decoded, so some lead to no function at all.
pub fn references(binary: &dyn Binary, section: u64) -> impl Iterator<Item = Reference> {
    let (start, code) = binary.section_around(section).unwrap_or_default();
    code.array_windows().enumerate().filter_map(
        move |(at, &[prefix, opcode, distance @ ..]): (_, &[u8; 6])| {
            let is_rip_relative = opcode & 0xc7 == 0x05;
            let (is_slot, is_jump) = match (prefix, opcode) {
                (_, 0xe8) => (false, false),
                (_, 0xe9) | (0x0f, 0x80..0x90) => (false, true),
                (0xff, 0x15 | 0x25) => (true, opcode == 0x25),
                (0x8b | 0x8d, _) if is_rip_relative => (prefix == 0x8b, false),
                _ => return None,
            };
            let from = start.wrapping_add(at as u64 + 1);
            let named = from
                .wrapping_add(CALL_LENGTH as u64)
                .wrapping_add_signed(i32::from_le_bytes(distance).into());
            let target = match is_slot.then(|| binary.slot_at(named)) {
                None => named,
                Some(Some(Slot::Address(target))) => target,
                Some(_) => return None,
            };
            Some(Reference { target, from, is_jump })
        },
    )
}
