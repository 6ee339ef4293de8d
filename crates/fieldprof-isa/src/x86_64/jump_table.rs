//! The tables behind `switch` and computed `goto`.

use std::collections::BTreeMap;

use iced_x86::{Instruction, Mnemonic as M, OpKind, Register as X86};

use super::operand::{Operand, general, operand};
use crate::architecture::CodeSource;
use crate::effect::{Body, Control, Destination, JumpTable};
use crate::registers::Register;

/// How far before its jump the code that reads a table may start.
const WINDOW: usize = 48;
const MOST_ENTRIES: u64 = 1 << 16;
/// An entry takes a few searches.
const STEPS_PER_ENTRY: usize = 50;
/// Each different target becomes an edge, which every later stage follows.
const STEPS_PER_TARGET: usize = 450;

pub(super) fn find_all(binary: &dyn CodeSource, instructions: &[Instruction], body: &Body) -> Vec<JumpTable> {
    let is_indirect =
        |&at: &usize| matches!(body.operations[at].control, Control::Jump(Destination::Indirect(_)));
    let reads: Vec<_> = (0..instructions.len())
        .filter(is_indirect)
        .filter_map(|jump| Some((jump, table_read(instructions, body, jump)?)))
        .collect();
    if reads.is_empty() {
        return Vec::new();
    }
    let search = Search::new(binary, instructions, body);
    let mut tables: BTreeMap<u64, JumpTable> = BTreeMap::new();
    for (jump, read) in reads {
        let Some(start) = search.table_start(read) else { continue };
        let table = tables
            .entry(start)
            .or_insert_with(|| JumpTable { jumps: Vec::new(), targets: search.targets(start, read) });
        table.jumps.push(jump as u32);
    }
    tables.into_values().collect()
}

fn last_write(body: &Body, register: Register, before: usize) -> Option<usize> {
    (before.saturating_sub(WINDOW)..before).rev().find(|&at| body.operations[at].writes.contains(register))
}

fn table_read(instructions: &[Instruction], body: &Body, jump: usize) -> Option<usize> {
    let is_table_read = |&at: &usize| {
        let read = &instructions[at];
        body.operations[at].memory.is_some()
            && !read.is_ip_rel_memory_operand()
            && (read.memory_index() != X86::None)
    };
    let Operand::Wide(target) = operand(&instructions[jump], 0) else {
        return Some(jump).filter(is_table_read);
    };
    let at = last_write(body, target, jump)?;
    match (instructions[at].mnemonic(), operand(&instructions[at], 1)) {
        (M::Add, Operand::Wide(other)) => {
            [target, other].into_iter().filter_map(|part| last_write(body, part, at)).find_map(|write| {
                // Unoptimised code widens the entry in a second instruction.
                let read =
                    if instructions[write].mnemonic() == M::Cdqe { write.checked_sub(1)? } else { write };
                Some(read).filter(is_table_read)
            })
        }
        _ => Some(at).filter(is_table_read),
    }
}

struct Search<'a> {
    binary: &'a dyn CodeSource,
    instructions: &'a [Instruction],
    body: &'a Body,
    address_loads: Vec<(usize, u64)>,
    /// Every fixed address that the function mentions, in order. A table ends at the next.
    mentioned: Vec<u64>,
}

impl<'a> Search<'a> {
    fn new(binary: &'a dyn CodeSource, instructions: &'a [Instruction], body: &'a Body) -> Self {
        let fixed = |instruction: &Instruction| match (instruction.mnemonic(), operand(instruction, 1)) {
            (M::Mov, Operand::Constant(value))
                if instruction.op0_kind() == OpKind::Register && !binary.is_position_independent() =>
            {
                Some(value as u64)
            }
            (M::Lea, _) if instruction.is_ip_rel_memory_operand() => {
                Some(instruction.ip_rel_memory_address())
            }
            _ => None,
        };
        let address_loads: Vec<_> = instructions
            .iter()
            .enumerate()
            .filter_map(|(at, instruction)| Some((at, fixed(instruction)?)))
            .collect();
        let operands = body
            .operations
            .iter()
            .filter_map(|operation| operation.memory)
            .filter(|memory| memory.address.base.is_none());
        let mut mentioned: Vec<_> = operands
            .map(|memory| memory.address.constant as u64)
            .chain(address_loads.iter().map(|load| load.1))
            .collect();
        mentioned.sort_unstable();
        Self { binary, instructions, body, address_loads, mentioned }
    }

    fn entry(&self, start: u64, index: u64, read: usize) -> Option<u64> {
        self.body.effort.spend(STEPS_PER_ENTRY).then_some(())?;
        let target = match self.instructions[read].memory_size().size() {
            4 => {
                let bytes = self.binary.bytes_at(start.checked_add(index * 4)?)?.first_chunk()?;
                start.wrapping_add_signed(i32::from_le_bytes(*bytes).into())
            }
            _ => self.binary.pointer_at(start.checked_add(index * 8)?)?,
        };
        // Compilers send cases that cannot happen to the end of the code.
        let is_end = |operation: &crate::effect::Operation| operation.end() == target;
        let before = self.body.operations.partition_point(|operation| operation.address < target);
        (self.body.index_of(target).is_some() || self.body.operations[..before].last().is_some_and(is_end))
            .then_some(target)
    }

    fn table_start(&self, read: usize) -> Option<u64> {
        let instruction = &self.instructions[read];
        let displacement = instruction.memory_displacement64();
        let is_table = |&start: &u64| self.entry(start, 0, read).is_some();
        let Some(base) = general(instruction.memory_base()) else {
            return Some(displacement).filter(is_table);
        };
        let index = general(instruction.memory_index()).filter(|_| instruction.memory_index_scale() == 1);
        // The address may have been loaded outside a loop, so the nearest load that fits is taken.
        let (before, after) =
            self.address_loads.split_at(self.address_loads.partition_point(|load| load.0 < read));
        let nearby = || before.iter().rev().take(1024).chain(after.iter().take(1024));
        let into_operand = |load: &&(usize, u64)| {
            general(self.instructions[load.0].op0_register())
                .is_some_and(|to| to == base || Some(to) == index)
        };
        nearby()
            .filter(into_operand)
            .chain(nearby())
            .map(|load| load.1.wrapping_add(displacement))
            .find(is_table)
    }

    /// The number of entries that a range check before the read allows.
    fn checked_length(&self, read: usize) -> Option<u64> {
        let is_transfer = |&at: &usize| self.body.operations[at].control != Control::Next;
        let branch = (read.saturating_sub(WINDOW)..read).rev().find(is_transfer)?;
        let sets_flags = |instruction: &&Instruction| instruction.rflags_modified() != 0;
        let compare = self.instructions[..branch].iter().rev().take(WINDOW).find(sets_flags)?;
        match (self.instructions[branch].mnemonic(), compare.mnemonic(), operand(compare, 1)) {
            (M::Ja, M::Cmp, Operand::Constant(last @ 0..)) => Some(last as u64 + 1),
            _ => None,
        }
    }

    fn targets(&self, start: u64, read: usize) -> Vec<u64> {
        let next = self.mentioned.get(self.mentioned.partition_point(|&address| address <= start));
        let room = next.map_or(u64::MAX, |next| {
            (next - start) / self.instructions[read].memory_size().size().max(1) as u64
        });
        let length = self.checked_length(read).unwrap_or(room).min(MOST_ENTRIES);
        let mut targets: Vec<_> = (0..length).map_while(|index| self.entry(start, index, read)).collect();
        targets.sort_unstable();
        targets.dedup();
        self.body.effort.spend(targets.len() * STEPS_PER_TARGET);
        targets
    }
}
