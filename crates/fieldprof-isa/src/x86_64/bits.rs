//! Which bits of a memory operand matter, going by the masks and shifts that follow.

use iced_x86::{FlowControl, Instruction, Mnemonic as M, OpKind, Register as X86};

use super::operand::{Operand, operand};

const WINDOW: usize = 12;

/// For the first of these instructions. If it loads bits in order to change them, the second number says
/// how many instructions later they are stored.
pub(super) fn masked_bits(instructions: &[Instruction], width: u32) -> Option<(u64, Option<usize>)> {
    let first = instructions.first()?;
    let all = u64::MAX.checked_shr(64u32.checked_sub(width * 8)?)?;
    match first.mnemonic() {
        M::Test | M::Or | M::Xor => return Some((constant(first)? & all, None)),
        M::And => return Some((!constant(first)? & all, None)),
        M::Mov | M::Movzx if first.op0_kind() == OpKind::Register => {}
        _ => return None,
    }
    let is_straight =
        |it: &&Instruction| matches!(it.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch);
    let following = || instructions[1..].iter().take(WINDOW).take_while(is_straight);
    let store = || {
        following().position(|next| next.mnemonic() == M::Mov && writes_back(next, first)).map(|at| at + 1)
    };
    // Bit 0 of the register is bit `shift` of memory, of which `kept` has not been shifted out.
    let (mut loaded, mut copy) = (first.op0_register().full_register(), X86::None);
    let (mut shift, mut kept) = (0, all);
    for next in following() {
        let register = |at| {
            if next.op_kind(at) == OpKind::Register { next.op_register(at).full_register() } else { X86::RIP }
        };
        if register(0) == copy && constant(next).is_some() && next.mnemonic() != M::Mov {
            (loaded, copy) = (copy, loaded);
        }
        if !(0..next.op_count()).any(|at| register(at) == loaded) {
            copy = if register(0) == copy { X86::None } else { copy };
            continue;
        }
        let (moved, size) = (
            |bits: u64| if shift < 0 { bits >> -shift } else { bits << shift },
            8 * next.op0_register().size() as u32,
        );
        match (next.mnemonic(), constant(next)) {
            (M::Mov, None) if register(1) == loaded && register(0) != X86::RIP && kept == all => {
                copy = register(0)
            }
            (M::Shr | M::Sar, Some(count @ ..64)) if shift <= 0 => {
                (kept, shift) = (kept & moved(u64::MAX << count), shift + count as i32);
            }
            (M::Shl, Some(count @ ..64)) if shift == 0 && count < size.into() => {
                (kept, shift) = (kept & u64::MAX >> (64 - size + count as u32), -(count as i32));
            }
            (M::And, Some(mask)) if kept == all && (store().is_some() || clears_field(mask, all)) => {
                // A mask beside one that clears a field may as well take that field's old value.
                let is_clearing = clears_field(mask, all) || (mask & all).count_ones() > all.count_ones() / 2;
                return Some((if is_clearing { !mask } else { mask } & all, store()))
                    .filter(|it| it.0 != 0 && it.1.is_some());
            }
            (M::And | M::Test, Some(mask)) => return Some((moved(mask) & kept, None)),
            _ => break,
        }
    }
    // A shift to the left alone is a multiplication.
    (kept != all && shift >= 0).then(|| (kept, store()))
}

fn constant(instruction: &Instruction) -> Option<u64> {
    if let Operand::Constant(value) = operand(instruction, 1) { Some(value as u64) } else { None }
}

/// Such a mask keeps the top bit, and more bits than it clears or than a field has.
fn clears_field(mask: u64, all: u64) -> bool {
    let run = (mask & all) >> (mask & all).trailing_zeros().min(63);
    let has_gap = run & run.wrapping_add(1) != 0;
    mask & (all ^ all >> 1) != 0 && (has_gap || (mask & all).count_ones() > all.count_ones() / 2)
}

fn writes_back(store: &Instruction, load: &Instruction) -> bool {
    let place = |it: &Instruction| {
        (it.memory_base(), it.memory_index(), it.memory_displacement64(), it.memory_size().size())
    };
    store.op0_kind() == OpKind::Memory && place(store) == place(load)
}
