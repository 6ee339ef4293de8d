//! What else the time of a sample may be, when the access that it is charged to finds its data at hand.

use fieldprof_isa::RegisterSet;

use crate::answer::{Access, Instruction, Reason};
use crate::facts::Facts;

/// A mispredicted branch delays this many instructions after it.
const AFTER_BRANCH: usize = 4;
/// Instructions. Stores further away, and loads further before a branch, are not considered.
const WINDOW: usize = 24;
const RETIRED_AT_ONCE: usize = 12;

impl Facts<'_> {
    /// The access whose value decides the branch that leads to an instruction, if one branch does.
    pub fn tested_before(&self, address: u64) -> Option<&Access> {
        let (block, before, _) = self.split_block(address)?;
        let from = self.blocks()[block].predecessors.iter().filter(|_| before.len() < AFTER_BRANCH);
        let mut tested = from.filter_map(|&from| self.tested_by(from as usize));
        let first = tested.next()?;
        let member = |access: &Access| access.target.as_ref().ok().map(|it| (it.ty, it.member.offset));
        tested.all(|other| member(other) == member(first)).then_some(first)
    }

    fn tested_by(&self, block: usize) -> Option<&Access> {
        let (_, _, instructions) = self.split_block(self.blocks()[block].range.start)?;
        let (branch, before) = instructions.split_last().filter(|(last, _)| last.traits.is_branch)?;
        let mut wanted = (!branch.traits.reads_flags).then_some(branch.reads);
        for instruction in before.iter().rev().take(WINDOW).take_while(|it| !it.traits.is_call) {
            let feeds = |wanted: RegisterSet| wanted & instruction.writes != RegisterSet::NONE;
            if wanted.map_or(instruction.traits.sets_flags, feeds) {
                match self.access_at(instruction.address) {
                    Some(access) if access.target.is_ok() => return Some(access),
                    Some(_) => wanted = wanted.or(Some(instruction.reads)),
                    None => {
                        wanted =
                            Some(wanted.unwrap_or_default().without(instruction.writes) | instruction.reads)
                    }
                }
            }
        }
        None
    }

    /// The stores around a sampled instruction whose addresses its registers give, nearest first.
    /// A store that misses stalls whichever later one finds the store buffer full.
    pub fn stores_around(&self, address: u64) -> Vec<&Access> {
        let Some((block, before, from_here)) = self.split_block(address) else { return Vec::new() };
        let is_store = |it: &&Instruction| self.access_at(it.address).is_some_and(|access| access.is_store);
        if !before.last().into_iter().chain(from_here.first()).any(|it| is_store(&it)) {
            return Vec::new();
        }
        let in_loop = self.blocks()[block].loop_header.is_some();
        let mut found = self.stores_among(before.iter().rev(), true);
        // The address of a later store is that of this round, which tells as much as the last one's.
        found.extend(self.stores_among(from_here.iter().filter(|_| in_loop), false));
        found
    }

    /// The coming accesses that overwrite a register of their operand, and whose addresses the registers
    /// at an instruction already give. Their own samples come too late for that.
    pub fn self_erasing_from(&self, address: u64) -> Vec<&Access> {
        let (mut changed, mut found) = (RegisterSet::NONE, Vec::new());
        let from_here = self.split_block(address).map_or(&[][..], |split| split.2);
        for instruction in from_here.iter().take(WINDOW).take_while(|it| !it.traits.is_call) {
            found.extend(self.access_at(instruction.address).filter(|access| {
                let used = access.operand.registers();
                used & changed == RegisterSet::NONE && used & instruction.writes != RegisterSet::NONE
            }));
            changed |= instruction.writes;
        }
        found
    }

    /// Whether an instruction's block lies in a loop, and is so short that it can retire in one cycle.
    pub fn is_in_tight_loop(&self, address: u64) -> bool {
        self.split_block(address).is_some_and(|(block, before, from_here)| {
            self.blocks()[block].loop_header.is_some() && before.len() + from_here.len() <= RETIRED_AT_ONCE
        })
    }

    fn stores_among<'i>(&self, run: impl Iterator<Item = &'i Instruction>, have_run: bool) -> Vec<&Access> {
        let (mut changed, mut found) = (RegisterSet::NONE, Vec::new());
        for instruction in run.take(WINDOW).take_while(|it| !it.traits.is_call) {
            changed |= if have_run { instruction.writes } else { RegisterSet::NONE };
            found.extend(self.access_at(instruction.address).filter(|access| {
                let used = access.operand.registers();
                access.is_store && access.target != Err(Reason::Stack) && used & changed == RegisterSet::NONE
            }));
            changed |= instruction.writes;
        }
        found
    }

    /// The block that holds an address, with its instructions before that and from there on.
    fn split_block(&self, address: u64) -> Option<(usize, &[Instruction], &[Instruction])> {
        let block = self.blocks().partition_point(|block| block.range.start <= address).checked_sub(1)?;
        let range = Some(&self.blocks()[block].range).filter(|range| range.contains(&address))?;
        let [start, here, end] = [range.start, address, range.end]
            .map(|at| self.instructions().partition_point(|it| it.address < at));
        Some((block, &self.instructions()[start..here], &self.instructions()[here..end]))
    }
}
