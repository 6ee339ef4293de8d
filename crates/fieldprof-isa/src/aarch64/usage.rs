//! What the instructions after a load show of it: which of its bits matter, and whether it is only tested.

use super::word::{Word, ones};
use crate::effect::{Body, Control, Operation};
use crate::registers::{POINTER_SIZE, Register};

const WINDOW: usize = 8;

pub(super) fn note_uses(body: &mut Body, words: &[Word]) {
    for at in 0..body.operations.len() {
        let load = &body.operations[at];
        let Some(memory) = load.memory.filter(|it| !it.is_store && it.width == it.first_width) else {
            continue;
        };
        let loaded = words[at].d();
        if !load.writes.contains(loaded) || !(1..=POINTER_SIZE).contains(&memory.width) {
            continue;
        }
        let mut users = users(&body.operations, at, loaded);
        let Some(user) = users.next() else { continue };
        let (first, is_only_use) = (&body.operations[user], users.next().is_none());
        let is_tested = is_only_use && (first.traits.compares || first.traits.is_branch);
        let (bits, is_changed) = masked_bits(words[user], loaded, ones(8 * memory.width)).unzip();
        drop(users);
        // A bitfield is set by a load, a change of its bits and a store.
        let store = following(&body.operations, user).filter(|_| is_changed == Some(true)).find(|&later| {
            let stored = body.operations[later].memory.filter(|it| it.is_store && it.width == memory.width);
            stored.is_some_and(|it| it.address == memory.address)
        });
        for noted in store.into_iter().chain([at]) {
            body.operations[noted].memory.iter_mut().for_each(|memory| memory.bits = bits);
        }
        body.operations[at].traits.is_only_tested = is_tested;
    }
}

/// The next few instructions, as long as control may go straight on.
fn following(operations: &[Operation], at: usize) -> impl Iterator<Item = usize> {
    let goes_on =
        |&later: &usize| matches!(operations[later - 1].control, Control::Next | Control::Branch(_));
    (at + 1..operations.len()).take(WINDOW).take_while(goes_on)
}

fn users(operations: &[Operation], load: usize, loaded: Register) -> impl Iterator<Item = usize> {
    let is_kept = move |&later: &usize| later == load + 1 || !operations[later - 1].writes.contains(loaded);
    following(operations, load)
        .take_while(is_kept)
        .filter(move |&later| operations[later].reads.contains(loaded))
}

/// The bits of a loaded value that an instruction is about, and whether it changes them.
fn masked_bits(user: Word, loaded: Register, all: u64) -> Option<(u64, bool)> {
    let (bits, is_changed) = if user.is(0x7e00_0000, 0x3600_0000) {
        (1 << (user.bits(31, 31) << 5 | user.bits(23, 19)), false)
    } else if let Some(mask) = user.logical_constant() {
        let keeps_most = (mask & all).count_ones() > all.count_ones() / 2;
        match user.bits(30, 29) {
            1 | 2 => (mask, true),
            // A mask that reaches beyond the loaded bits, or keeps the top one, clears a field.
            0 if keeps_most && mask & !(all >> 1) != 0 => (!mask, true),
            _ => (mask, false),
        }
    } else {
        let (from_bit, to_bit, length) = user.bitfield()?;
        match user.bits(30, 29) == 1 && user.d() == loaded {
            true => (ones(length) << to_bit, true),
            false if to_bit == 0 => (ones(length) << from_bit, false),
            false => return None,
        }
    };
    Some((bits & all, is_changed)).filter(|&(bits, _)| bits != 0 && bits != all)
}
