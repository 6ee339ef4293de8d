//! Which access a sample is charged to.

use fieldprof_isa::RegisterSet;

use crate::answer::{Access, Instruction, Reason};
use crate::facts::Facts;

/// How many instructions before a blamed store are searched for other stores.
const STORE_WINDOW: usize = 16;
const MOST_EARLIER_STORES: usize = 4;

/// How a sample's address relates to the instruction that caused it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Skid {
    Exact,
    OneInstruction,
    /// An interrupt took the sample once the stalled instruction was done.
    Interrupt,
}

#[derive(Clone, Debug)]
pub enum Blame<'a> {
    #[non_exhaustive]
    Access {
        access: &'a Access,
        /// Whether the cause may as well be one of `earlier_stores`, or another way here.
        is_approximate: bool,
        /// The stores just before a blamed store, nearest first.
        earlier_stores: Vec<&'a Access>,
        /// Whether the sampled registers still give the access's address, by [`Access::operand_afterwards`].
        registers_hold: bool,
    },
    /// The call that led here: ask [`Analysis::call_returning_to`](crate::Analysis::call_returning_to) of the caller.
    Caller,
    #[non_exhaustive]
    Nothing {
        /// The instruction to list the sample under.
        address: u64,
        reason: Reason,
    },
}

/// An instruction that may have run just before the sampled one.
#[derive(Clone, Copy)]
struct Suspect {
    index: usize,
    /// Whether it ends an iteration of a loop that starts at the sampled instruction.
    closes_loop: bool,
    /// Whether a branch ran after it, whose misprediction may be the real cost.
    is_before_branch: bool,
}

impl Facts<'_> {
    /// What a sample at an address in this function is charged to.
    pub fn blame(&self, address: u64, skid: Skid) -> Blame<'_> {
        let Some(index) = self.index_of(address) else {
            return Blame::Nothing { address, reason: Reason::Undecodable };
        };
        // A repeated instruction is interrupted between its rounds.
        if skid == Skid::Exact || (skid == Skid::Interrupt && self.instructions()[index].traits.is_repeated) {
            return self.charge(index, false, false);
        }
        let mut suspects = self.suspects(index, skid);
        if suspects.iter().any(|suspect| suspect.closes_loop) {
            suspects.retain(|suspect| suspect.closes_loop);
        }
        if suspects.is_empty() {
            return if address == self.entry {
                Blame::Caller
            } else {
                Blame::Nothing { address, reason: Reason::NoMemoryAccess }
            };
        }
        let data = |suspect: &Suspect| {
            let instruction = &self.instructions()[suspect.index];
            self.access(suspect.index)
                .filter(|access| !instruction.traits.is_call && access.target != Err(Reason::Stack))
        };
        let mut accesses = suspects.iter().filter_map(|suspect| Some((suspect, data(suspect)?)));
        let Some((suspect, access)) = accesses.next() else {
            let instruction = &self.instructions()[suspects[0].index];
            // What ran last after a call is the callee's return.
            return match instruction.traits.is_call {
                true => Blame::Nothing { address: instruction.address, reason: Reason::NoMemoryAccess },
                false => self.charge(suspects[0].index, false, false),
            };
        };
        fn member(access: &Access) -> Option<(fieldprof_types::TypeId, &fieldprof_types::MemberPath)> {
            access.target.as_ref().ok().map(|target| (target.ty, &target.member))
        }
        if accesses.any(|(_, other)| member(other) != member(access)) {
            return Blame::Nothing { address, reason: Reason::AmbiguousPredecessor };
        }
        let is_only_way = suspects.len() == 1;
        match self.charge(suspect.index, !is_only_way || suspect.is_before_branch, skid == Skid::Interrupt) {
            Blame::Access { access, is_approximate, earlier_stores, registers_hold } => Blame::Access {
                access,
                is_approximate,
                earlier_stores,
                registers_hold: registers_hold && is_only_way,
            },
            other => other,
        }
    }

    fn suspects(&self, index: usize, skid: Skid) -> Vec<Suspect> {
        let address = self.instructions()[index].address;
        let Ok(block) = self.blocks().binary_search_by_key(&address, |block| block.range.start) else {
            return vec![Suspect {
                index: index.saturating_sub(1),
                closes_loop: false,
                is_before_branch: false,
            }];
        };
        let through_hub = |from: &u32| {
            let source = &self.blocks()[*from as usize];
            if source.range.is_empty() { source.predecessors.clone() } else { vec![*from] }
        };
        let suspect = |from: u32| {
            let source = &self.blocks()[from as usize];
            let last = self
                .instructions()
                .partition_point(|instruction| instruction.address < source.range.end)
                .checked_sub(1)?;
            let fuses = |compare: &Instruction| {
                compare.address >= source.range.start
                    && compare.traits.fuses_with_branch
                    && self.access_at(compare.address).is_some()
            };
            let is_before_branch = skid == Skid::Interrupt
                && self.instructions()[last].traits.is_branch
                && self.instructions()[..last].last().is_some_and(fuses);
            let mut loops = std::iter::successors(source.loop_header, |&header| {
                self.blocks()[header as usize].outer_loop
            });
            Some(Suspect {
                index: last - usize::from(is_before_branch),
                closes_loop: loops.any(|header| header as usize == block),
                is_before_branch,
            })
        };
        self.blocks()[block].predecessors.iter().flat_map(through_hub).filter_map(suspect).collect()
    }

    fn charge(&self, index: usize, is_approximate: bool, stores_stall: bool) -> Blame<'_> {
        let instruction = &self.instructions()[index];
        let Some(access) = self.access(index) else {
            let reason =
                if instruction.traits.is_undecodable { Reason::Undecodable } else { Reason::NoMemoryAccess };
            return Blame::Nothing { address: instruction.address, reason };
        };
        // A store only waits for room in the store buffer, but one that reads first waits for its own line.
        let may_wait_for_others = stores_stall
            && access.is_store
            && !instruction.traits.reads_before_storing
            && !access.is_repeated;
        let operand = if access.step == 0 { access.operand.registers() } else { RegisterSet::NONE };
        Blame::Access {
            access,
            is_approximate: is_approximate || may_wait_for_others,
            earlier_stores: if may_wait_for_others { self.stores_before(index, access) } else { Vec::new() },
            registers_hold: access.is_repeated || instruction.writes & operand == RegisterSet::NONE,
        }
    }

    fn stores_before(&self, index: usize, store: &Access) -> Vec<&Access> {
        let block = &self.blocks()[store.block as usize];
        let before = self.instructions()[..index]
            .iter()
            .rev()
            .take_while(|instruction| instruction.address >= block.range.start);
        // In a loop of one block, the end of the last round comes before the start of this one.
        let rest = self.instructions()[index + 1..]
            .partition_point(|instruction| instruction.address < block.range.end);
        let last_round = self.instructions()[index + 1..][..rest]
            .iter()
            .rev()
            .filter(|_| block.predecessors.contains(&store.block));
        let nearby =
            before.chain(last_round).take(STORE_WINDOW).take_while(|instruction| !instruction.traits.is_call);
        nearby
            .filter_map(|instruction| self.access_at(instruction.address))
            .filter(|access| access.is_store && access.target.is_ok())
            .take(MOST_EARLIER_STORES)
            .collect()
    }
}
