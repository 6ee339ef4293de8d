//! The tables behind `switch` and computed `goto`.
//!
//! A table of distances has entries of one, two or four bytes, and nearly any bytes would pass for
//! one. So its address is traced back along the branches, and is never guessed.

use std::collections::{BTreeMap, VecDeque};

use super::abi::{SCRATCH, STACK_POINTER};
use super::word::Word;
use crate::architecture::CodeSource;
use crate::effect::{Body, Control, Destination, Effect, JumpTable, Operation, Origin};
use crate::registers::Register;

const MOST_ENTRIES: u64 = 1 << 16;
/// Of a table whose length nothing tells.
const MOST_UNCHECKED_ENTRIES: u64 = 1024;
/// How far before its jump a range check may lie.
const WINDOW: usize = 48;
/// An address is traced through so many copies, additions and spills.
const MOST_HOPS: u32 = 6;
const STEPS_PER_ENTRY: usize = 50;
/// Each different target becomes an edge, which every later stage follows.
const STEPS_PER_TARGET: usize = 450;

/// Where a table is, and how its entries become addresses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Table {
    start: u64,
    /// Bytes in an entry. Eight hold a pointer; fewer hold a distance.
    size: u32,
    is_signed: bool,
    /// What a distance counts from, and by how much it is shifted.
    anchor: u64,
    shift: u32,
}

pub(super) fn find_all(binary: &dyn CodeSource, body: &Body, words: &[Word]) -> Vec<JumpTable> {
    let indirect = |(at, operation): (usize, &Operation)| match operation.control {
        Control::Jump(Destination::Indirect(register)) => Some((at, register)),
        _ => None,
    };
    let jumps: Vec<_> = body.operations.iter().enumerate().filter_map(indirect).collect();
    if jumps.is_empty() {
        return Vec::new();
    }
    let mut search = Search::new(binary, body, words, jumps.iter().map(|jump| jump.0).collect());
    let mut tables: BTreeMap<Table, (usize, Vec<u32>)> = BTreeMap::new();
    for (jump, register) in jumps {
        if let Some((table, read)) = search.table(jump, register) {
            tables.entry(table).or_insert((read, Vec::new())).1.push(jump as u32);
        }
    }
    let starts: Vec<_> = tables.keys().map(|table| table.start).collect();
    let complete = |(table, (read, jumps)): (Table, _)| {
        let next = starts.get(starts.partition_point(|&start| start <= table.start));
        let room = next.map_or(u64::MAX, |next| (next - table.start) / u64::from(table.size));
        Some(JumpTable { targets: search.targets(table, read, room), jumps })
            .filter(|it| !it.targets.is_empty())
    };
    tables.into_iter().filter_map(complete).collect()
}

struct Search<'a> {
    binary: &'a dyn CodeSource,
    body: &'a Body,
    words: &'a [Word],
    /// Each direct branch, after its target. Sorted.
    branches: Vec<(usize, usize)>,
    indirect_jumps: Vec<usize>,
    /// For each instruction, the last search that has been there.
    visits: Vec<u32>,
    searches: u32,
}

impl<'a> Search<'a> {
    fn new(
        binary: &'a dyn CodeSource,
        body: &'a Body,
        words: &'a [Word],
        indirect_jumps: Vec<usize>,
    ) -> Self {
        let branch = |(at, operation): (usize, &Operation)| match operation.control {
            Control::Jump(Destination::Direct(target)) | Control::Branch(target) => {
                Some((body.index_of(target)? as usize, at))
            }
            _ => None,
        };
        let mut branches: Vec<_> = body.operations.iter().enumerate().filter_map(branch).collect();
        branches.sort_unstable();
        Self { binary, body, words, branches, indirect_jumps, visits: vec![0; words.len()], searches: 0 }
    }

    /// The instructions that plainly lead to one.
    fn predecessors(&self, at: usize) -> impl Iterator<Item = usize> + use<'_> {
        let falls_through = |&before: &usize| {
            let is_padded = self.body.operations[before].traits.is_padding;
            !is_padded
                && matches!(
                    self.body.operations[before].control,
                    Control::Next | Control::Branch(_) | Control::Call(_)
                )
        };
        let before = (at.saturating_sub(8)..at).rev().find(|&it| !self.body.operations[it].traits.is_padding);
        let from = &self.branches[self.branches.partition_point(|branch| branch.0 < at)..];
        before
            .filter(falls_through)
            .into_iter()
            .chain(from.iter().take_while(move |it| it.0 == at).map(|it| it.1))
    }

    /// The nearest instruction before another that is wanted. Code that nothing plainly reaches is taken
    /// to follow the indirect jumps.
    fn nearest(&mut self, from: usize, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
        self.searches += 1;
        let (mut pending, mut has_jumped) = (VecDeque::from([from]), false);
        while let Some(at) = pending.pop_front().filter(|_| self.body.effort.spend(4)) {
            let known = pending.len();
            pending.extend(self.predecessors(at).filter(|&before| self.visits[before] != self.searches));
            if at > 0 && self.predecessors(at).next().is_none() && !std::mem::replace(&mut has_jumped, true) {
                pending.extend(&self.indirect_jumps);
            }
            for &before in pending.range(known..) {
                if is_wanted(before) {
                    return Some(before);
                }
                self.visits[before] = self.searches;
            }
        }
        None
    }

    fn last_write(&mut self, register: Register, before: usize) -> Option<usize> {
        let operations = &self.body.operations;
        self.nearest(before, |at| operations[at].writes.contains(register))
    }

    /// The fixed address that a register holds before an instruction.
    fn address_in(&mut self, register: Register, before: usize, hops: u32) -> Option<u64> {
        let (body, hops) = (self.body, hops.checked_sub(1)?);
        let at = self.last_write(register, before)?;
        let slot = |at: usize, offset: u8| {
            let address = body.operations[at].memory?.address;
            let is_in_frame = matches!(address.base, Some(STACK_POINTER | 29)) && address.index.is_none();
            is_in_frame.then_some(address.plus(offset.into()))
        };
        body.effects_of(at as u32).iter().find_map(|effect| match *effect {
            Effect::Set(to, sum) if to == register && sum.index.is_none() => match (sum.origin, sum.base) {
                (Origin::Image, _) => Some(sum.constant as u64),
                (Origin::Absolute, Some(from @ ..SCRATCH)) => {
                    Some(self.address_in(from, at, hops)?.wrapping_add_signed(sum.constant))
                }
                _ => None,
            },
            Effect::Load(to, offset) if to == register => {
                let wanted = slot(at, offset)?;
                let spilled = |store: usize| {
                    body.effects_of(store as u32).iter().find_map(|effect| match *effect {
                        Effect::Store(from, offset) if slot(store, offset) == Some(wanted) => Some(from),
                        _ => None,
                    })
                };
                let store = self.nearest(at, |store| spilled(store).is_some())?;
                self.address_in(spilled(store)?, store, hops)
            }
            _ => None,
        })
    }

    /// The table that a jump goes through, and the instruction that reads it.
    fn table(&mut self, jump: usize, target: Register) -> Option<(Table, usize)> {
        let mut at = self.last_write(target, jump)?;
        // mov
        if self.words[at].is(0xffe0_ffe0, 0xaa00_03e0) {
            at = self.last_write(self.words[at].m(), at)?;
        }
        let add = self.words[at];
        if !add.is(0xff00_0000, 0x8b00_0000) {
            return self.read_at(at).filter(|table| table.size == 8).map(|table| (table, at));
        }
        let is_extended = add.bit(21);
        let shift = if is_extended { add.bits(12, 10) } else { add.bits(15, 10) };
        [(add.n(), add.m()), (add.m(), add.n())].into_iter().find_map(|(anchor, entry)| {
            let read = self.last_write(entry, at)?;
            let table = self.read_at(read).filter(|table| table.size < 8)?;
            let is_signed = table.is_signed || is_extended && add.bit(15);
            Some((Table { is_signed, anchor: self.address_in(anchor, at, MOST_HOPS)?, shift, ..table }, read))
        })
    }

    fn read_at(&mut self, read: usize) -> Option<Table> {
        let memory = self.body.operations[read].memory.filter(|memory| !memory.is_store)?;
        let (mut address, mut at) = (memory.address, read);
        // The index may have been added before.
        if address.index.is_none() {
            at = self.last_write(address.base?, read)?;
            let &Effect::Set(_, sum) = self.body.effects_of(at as u32).last()? else { return None };
            address = Some(sum.plus(address.constant)).filter(|sum| sum.index.is_some())?;
        }
        let bases = address.base.into_iter().chain(address.index.filter(|_| address.scale == 1));
        let start =
            bases.filter(|&base| base < SCRATCH).find_map(|base| self.address_in(base, at, MOST_HOPS))?;
        let (start, is_signed) = (start.wrapping_add_signed(address.constant), self.words[read].bit(23));
        Some(Table { start, size: memory.width, is_signed, anchor: 0, shift: 0 })
            .filter(|table| table.size > 0)
    }

    /// The number of entries that a range check before the read allows.
    fn checked_length(&self, read: usize) -> Option<u64> {
        const ABOVE: u32 = 8;
        const AT_MOST: u32 = 9;
        let path =
            std::iter::successors(Some((read, read)), |&(_, at)| Some((at, self.predecessors(at).next()?)));
        let mut path =
            path.skip(1).take(WINDOW).skip_while(|&(_, at)| !self.body.operations[at].traits.is_branch);
        let (next, branch) = path.next()?;
        let (_, compare) = path.find(|&(_, at)| self.body.operations[at].traits.sets_flags)?;
        let is_taken =
            self.body.operations[branch].control == Control::Branch(self.body.operations[next].address);
        let (branch, compare) = (self.words[branch], self.words[compare]);
        let is_check = branch.is(0xff00_000f, 0x5400_0000 | if is_taken { AT_MOST } else { ABOVE });
        (is_check && compare.is(0x7fc0_001f, 0x7100_001f)).then(|| u64::from(compare.bits(21, 10)) + 1)
    }

    fn entry(&self, table: Table, index: u64) -> Option<usize> {
        self.body.effort.spend(STEPS_PER_ENTRY).then_some(())?;
        let address = table.start.checked_add(index * u64::from(table.size))?;
        let target = if table.size == 8 {
            self.binary.pointer_at(address)?
        } else {
            let bytes = self.binary.bytes_at(address)?.get(..table.size as usize)?;
            let fill = if table.is_signed && bytes.last()? >> 7 == 1 { -1 } else { 0 };
            let distance = bytes.iter().rfold(fill, |high: i64, &byte| high << 8 | i64::from(byte));
            table.anchor.wrapping_add_signed(distance << table.shift)
        };
        // Compilers send cases that cannot happen to the end of the code.
        let is_end = self.body.operations.last().is_some_and(|last| last.end() == target);
        self.body.index_of(target).map(|at| at as usize).or(is_end.then_some(self.words.len()))
    }

    fn targets(&self, table: Table, read: usize, room: u64) -> Vec<u64> {
        let checked = self.checked_length(read).filter(|&length| length <= room);
        let length =
            checked.unwrap_or(room.min(if table.size == 8 { MOST_ENTRIES } else { MOST_UNCHECKED_ENTRIES }));
        let mut entries: Vec<_> = (0..length).map_while(|index| self.entry(table, index)).collect();
        entries.retain(|&at| at < self.words.len());
        if checked.is_none() && table.size < 8 {
            // Other data follows the table. Its last entry is taken to be the last that leads to new code.
            let mut seen = std::collections::BTreeSet::new();
            let is_after_call = |at: usize| at > 0 && self.body.operations[at - 1].traits.is_call;
            let is_entered =
                |at: usize| self.predecessors(at).any(|from| from + 1 != at || !is_after_call(at));
            let starts_code =
                |at: usize| !self.body.operations[at].traits.is_padding && at > 0 && !is_entered(at);
            let last = (1..).zip(&entries).filter(|&(_, &at)| starts_code(at) && seen.insert(at)).last();
            entries.truncate(last.map_or(0, |(length, _)| length));
        }
        entries.sort_unstable();
        entries.dedup();
        self.body.effort.spend(entries.len() * STEPS_PER_TARGET);
        entries.into_iter().map(|at| self.body.operations[at].address).collect()
    }
}
