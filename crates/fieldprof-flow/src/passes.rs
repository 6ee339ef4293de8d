//! Whether one pass of a loop has to wait for what the pass before has read.

use fieldprof_isa::{Convention, POINTER_SIZE, Register, RegisterSet, Traits};

use crate::answer::{Analysis, Instruction};

/// Larger loops are not looked at.
const MOST_INSTRUCTIONS: usize = 2000;
/// Larger ones are not searched for a pointer that leads to the next, which takes quadratic time.
const LONGEST_WALK: usize = 120;
const MOST_ROUNDS: usize = 16;

/// A loop, as one access or call within it sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Passes {
    /// The loop's first block.
    pub header: u32,
    pub instructions: usize,
    /// Whether the address, or an argument, comes from what an earlier pass got there.
    pub is_chained: bool,
    /// Whether it is worked out from a variable that each pass changes.
    pub is_computed: bool,
    /// Whether that variable is a counter, as in a probe of a hash table, and unlike in a binary search.
    pub follows_counter: bool,
    /// Whether the address is that variable itself, so that the access goes through an array in order.
    pub is_stepped: bool,
    /// Whether another call hands it out, as `rand` or a queue does.
    pub is_handed_out: bool,
    /// The branches that end the loop by a counter or a pointer which every pass steps. Those that
    /// may also start the next pass come last.
    pub counted_exits: Vec<u64>,
    /// Whether a branch goes by what is read, and whether such a branch may leave the loop.
    pub branches_on_it: bool,
    pub ends_on_it: bool,
    /// Whether it jumps through a table, as an interpreter does.
    pub dispatches: bool,
    pub calls: usize,
}

/// What holds a value that comes from some source.
#[derive(Clone, Default, PartialEq)]
struct Tainted {
    registers: RegisterSet,
    flags: bool,
    /// Places at a fixed distance from a register.
    slots: Vec<(Option<Register>, i64)>,
}

#[derive(Clone)]
struct Loop<'a> {
    analysis: &'a Analysis,
    convention: &'a Convention,
    header: u32,
    blocks: Vec<u32>,
    /// For each block of the function, its instructions if it lies in the loop.
    code: &'a [Vec<Instruction>],
    /// Whether a value is followed only through copies and steps.
    only_copies: bool,
}

impl Analysis {
    pub fn block_at(&self, address: u64) -> Option<u32> {
        self.blocks.iter().position(|block| block.range.contains(&address)).map(|block| block as u32)
    }

    /// The first blocks of the loops that hold a block, innermost first.
    pub fn loops_around(&self, block: u32) -> impl Iterator<Item = u32> {
        let innermost = self.blocks.get(block as usize).and_then(|block| block.loop_header);
        std::iter::successors(innermost, |&inner| self.blocks.get(inner as usize)?.outer_loop)
            .take(self.blocks.len())
    }

    pub fn instructions_of(&self, block: u32) -> &[Instruction] {
        let range = &self.blocks[block as usize].range;
        let first_from = |address| self.instructions.partition_point(|it| it.address < address);
        &self.instructions[first_from(range.start)..first_from(range.end.max(range.start))]
    }

    /// An access that steps its base becomes two instructions, since the step does not wait for the data.
    fn with_steps_apart(&self, block: u32) -> Vec<Instruction> {
        let split = |&whole: &Instruction| {
            let access = self.access_at(whole.address).filter(|it| it.step != 0 && !whole.traits.uses_stack);
            let Some(base) = access.map(|it| it.operand.registers()) else { return [Some(whole), None] };
            let traits = Traits { adds_constant: true, ..Traits::default() };
            let step =
                Instruction { address: whole.address + 1, length: 0, traits, reads: base, writes: base };
            [Some(Instruction { writes: whole.writes.without(base), ..whole }), Some(step)]
        };
        self.instructions_of(block).iter().flat_map(split).flatten().collect()
    }

    /// How the passes of a loop depend on the instruction that holds an address.
    pub fn passes(&self, header: u32, address: u64, convention: &Convention) -> Option<Passes> {
        let blocks =
            (0..self.blocks.len() as u32).filter(|&block| self.loops_around(block).any(|it| it == header));
        let (blocks, mut code) = (Vec::from_iter(blocks), vec![Vec::new(); self.blocks.len()]);
        blocks.iter().for_each(|&block| code[block as usize] = self.with_steps_apart(block));
        let body = Loop { analysis: self, convention, header, blocks, code: &code, only_copies: false };
        let all = || body.blocks.iter().flat_map(|&block| &code[block as usize]);
        let instructions = Some(all().count()).filter(|&count| count <= MOST_INSTRUCTIONS)?;
        let target =
            all().find(|it| (it.address..it.address + u64::from(it.length)).contains(&address))?.address;

        let (mut decided, mut ends_on_it) = (Vec::new(), false);
        body.spread(&|it| it.address == target, &mut |block, instruction, is_fed| {
            if instruction.traits.is_branch && is_fed {
                decided.push(instruction.address);
                ends_on_it |= body.leaves_from(block);
            }
        });
        let counters = body.counters();
        // The next address may be in another member of the same object.
        let object =
            |at: u64| Some(self.access_at(at).filter(|it| !it.is_store)?.target.as_ref().ok()?.object);
        let pointer = |at: u64| self.access_at(at).filter(|it| !it.is_store)?.pointer;
        let is_same = |at: u64| {
            at == target
                || object(at).is_some() && object(at) == object(target)
                || pointer(at).is_some() && pointer(at) == pointer(target)
        };
        let is_link = |it: &&Instruction| instructions <= LONGEST_WALK && body.feeds_itself(it);
        let links = Vec::from_iter(all().filter(is_link).map(|it| it.address));
        let (mut is_chained, mut counted_exits) = (false, Vec::new());
        body.spread(&|it| is_same(it.address) || links.contains(&it.address), &mut |_, it, is_fed| {
            is_chained |= it.address == target && is_fed
        });
        body.spread(&|it| counters.contains(&it.address), &mut |block, it, is_fed| {
            let is_own =
                self.blocks[block as usize].loop_header == Some(header) && !decided.contains(&it.address);
            if it.traits.is_branch && is_fed && is_own && body.leaves_from(block) {
                let goes_round = self.blocks[header as usize].predecessors.contains(&block);
                counted_exits.insert(if goes_round { counted_exits.len() } else { 0 }, it.address);
            }
        });
        let comes_from = |body: &Loop, is_source: &dyn Fn(&Instruction) -> bool| {
            let mut is_reached = false;
            body.spread(&|it| it.address != target && is_source(it), &mut |_, it, is_fed| {
                is_reached |= it.address == target && is_fed
            });
            is_reached
        };
        let is_recurrent = |it: &Instruction| {
            !it.traits.uses_stack && !it.traits.is_call && it.reads & it.writes != RegisterSet::NONE
        };
        let successors =
            |block: u32| self.blocks.iter().filter(|it| it.predecessors.contains(&block)).count();
        Some(Passes {
            header,
            instructions,
            is_chained,
            is_stepped: comes_from(&Loop { only_copies: true, ..body.clone() }, &|it| {
                counters.contains(&it.address)
            }),
            is_computed: comes_from(&body, &|it| counters.contains(&it.address) || is_recurrent(it)),
            follows_counter: comes_from(&body, &|it| counters.contains(&it.address)),
            is_handed_out: comes_from(&body, &|it| it.traits.is_call),
            counted_exits,
            branches_on_it: !decided.is_empty(),
            ends_on_it,
            dispatches: body.blocks.iter().any(|&block| successors(block) > 4),
            calls: all().filter(|it| it.traits.is_call).count(),
        })
    }
}

impl Loop<'_> {
    fn leaves_from(&self, block: u32) -> bool {
        let mut blocks = self.analysis.blocks.iter().zip(0..);
        blocks.any(|(next, number)| next.predecessors.contains(&block) && !self.blocks.contains(&number))
    }

    /// The instructions that add a constant to something in every pass, or in an inner loop. What only
    /// some passes step goes by the data, as the bounds of a binary search do.
    fn counters(&self) -> Vec<u64> {
        let all =
            self.blocks.iter().flat_map(|&block| self.code[block as usize].iter().map(move |it| (block, it)));
        let stepped =
            |it: &Instruction| (it.writes, self.analysis.access_at(it.address).map(|access| access.operand));
        let mut steps: Vec<_> = all.filter(|(_, it)| it.traits.adds_constant).collect();
        // A constant that is added to a new value, as in `hash(key) + 1`, counts nothing.
        let moving = steps.iter().fold(RegisterSet::NONE, |all, step| all | step.1.writes);
        steps.retain(|&(block, step)| {
            let mut before =
                self.code[block as usize].iter().rev().skip_while(|it| it.address >= step.address);
            let feeder = before.find(|it| it.writes & step.reads != RegisterSet::NONE && !it.traits.is_call);
            let is_new = |it: &Instruction| match self.analysis.access_at(it.address) {
                Some(load) => load.operand.registers() & moving.without(it.writes) != RegisterSet::NONE,
                None => it.traits.computes && !it.traits.adds_constant,
            };
            !feeder.is_some_and(is_new)
        });
        let is_counter = |&&(block, step): &&(u32, &Instruction)| {
            let alike = steps.iter().filter(|other| stepped(other.1) == stepped(step));
            let is_inner = self.analysis.blocks[block as usize].loop_header != Some(self.header);
            is_inner && step.reads == step.writes
                || !self.goes_round_without(&Vec::from_iter(alike.map(|it| it.0)))
        };
        steps.iter().filter(is_counter).map(|step| step.1.address).collect()
    }

    /// Whether an instruction reads a pointer, from an address that comes of what it has read before.
    fn feeds_itself(&self, load: &Instruction) -> bool {
        let access = self.analysis.access_at(load.address);
        let mut is_fed_back = false;
        if access.is_some_and(|it| !it.is_store && it.width == POINTER_SIZE && it.target.is_ok()) {
            self.spread(&|it| it.address == load.address, &mut |_, it, is_fed| {
                is_fed_back |= it.address == load.address && is_fed
            });
        }
        is_fed_back
    }

    fn goes_round_without(&self, avoided: &[u32]) -> bool {
        let (mut seen, mut pending) = (Vec::new(), vec![self.header]);
        while let Some(block) = pending.pop() {
            if avoided.contains(&block) || seen.contains(&block) {
                continue;
            }
            seen.push(block);
            let before = self.analysis.blocks[block as usize]
                .predecessors
                .iter()
                .filter(|it| self.blocks.contains(it));
            pending.extend(before);
            if pending.contains(&self.header) {
                return true;
            }
        }
        false
    }

    /// Follows what some instructions yield around the loop. Then shows each instruction with whether
    /// its address or arguments, or else its operands, come from them.
    fn spread(
        &self,
        is_source: &dyn Fn(&Instruction) -> bool,
        visit: &mut dyn FnMut(u32, &Instruction, bool),
    ) {
        let mut after = vec![Tainted::default(); self.analysis.blocks.len()];
        for _ in 0..MOST_ROUNDS {
            let known = after.clone();
            self.blocks.iter().for_each(|&block| {
                after[block as usize] = self.run(block, &after, is_source, &mut |_, _, _| {})
            });
            if known == after {
                break;
            }
        }
        self.blocks.iter().for_each(|&block| drop(self.run(block, &after, is_source, visit)));
    }

    fn run(
        &self,
        block: u32,
        after: &[Tainted],
        is_source: &dyn Fn(&Instruction) -> bool,
        visit: &mut dyn FnMut(u32, &Instruction, bool),
    ) -> Tainted {
        let mut state = Tainted::default();
        for before in self.analysis.blocks[block as usize].predecessors.iter().map(|&it| &after[it as usize])
        {
            (state.registers, state.flags) =
                (state.registers | before.registers, state.flags || before.flags);
            state.slots.extend(&before.slots);
        }
        state.slots.sort_unstable();
        state.slots.dedup();
        let (arguments, results) =
            (RegisterSet::of(self.convention.parameters(false)), RegisterSet::of(self.convention.results));
        // A call's arguments are set just before it. Other registers may hold anything.
        let mut prepared = RegisterSet::NONE;
        for instruction in &self.code[block as usize] {
            let Instruction { traits, reads, writes, address, .. } = *instruction;
            let access = self.analysis.access_at(address).filter(|_| !traits.uses_stack && !traits.is_call);
            let slot = access
                .filter(|it| it.operand.index.is_none())
                .map(|it| (it.operand.base, it.operand.displacement));
            let inputs = if traits.is_call { prepared & arguments } else { reads };
            let loads_tainted = access.is_some_and(|it| !it.is_store || traits.reads_before_storing)
                && slot.is_some_and(|slot| state.slots.contains(&slot));
            let is_fed = inputs & state.registers != RegisterSet::NONE
                || loads_tainted
                || traits.reads_flags && state.flags;
            let addresses = access.filter(|_| is_source(instruction) && !traits.reads_before_storing);
            visit(
                block,
                instruction,
                addresses.map_or(is_fed, |it| it.operand.registers() & state.registers != RegisterSet::NONE),
            );

            let is_copy = access.is_none() && !traits.is_call && (traits.adds_constant || !traits.computes);
            let yields = is_fed && (is_copy || !self.only_copies) || is_source(instruction);
            let set = if traits.is_call { results & writes } else { writes };
            state.registers = state.registers.without(writes)
                | if yields && !traits.uses_stack { set } else { RegisterSet::NONE };
            state.flags = if traits.sets_flags || traits.is_call { yields } else { state.flags };
            if let Some(slot) = slot.filter(|_| access.is_some_and(|it| it.is_store)) {
                state.slots.retain(|&known| known != slot);
                state.slots.extend(yields.then_some(slot));
            }
            state.slots.retain(|slot| {
                traits.is_call || traits.uses_stack || slot.0.is_none_or(|base| !writes.contains(base))
            });
            prepared = if traits.is_call { RegisterSet::NONE } else { prepared | writes };
        }
        state
    }
}
