//! Which code can run if a tag has a given value. That tells the variant of an enum, and what an interface holds.
//!
//! The instructions after the tag is read are run on that value. A branch on anything else goes both ways.

mod machine;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use fieldprof_isa::{Calculation, Control, Destination, Input, Register};
use hashbrown::HashMap;

use self::machine::Machine;
pub(crate) use self::machine::Number;
use crate::code::Code;

/// Instructions in one run. Whatever a run leaves unexplored may be reached.
const MOST_STEPS: usize = 4096;
const SMALL_TAGS: u64 = 12;
const NEARBY: usize = 48;

/// Where a tag comes to be known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    /// The instruction reads it.
    Read(u32),
    /// The register holds it before the instruction.
    Held(u32, Register),
}

impl Origin {
    pub fn at(self) -> u32 {
        let (Self::Read(at) | Self::Held(at, _)) = self;
        at
    }
}

/// Sorted blocks, or `None` for all.
type Reached = Option<Rc<[u32]>>;

pub(crate) struct Guards<'a> {
    code: &'a Code<'a>,
    calculations: OnceCell<Vec<Option<Calculation>>>,
    /// The constants that registers hold at the top of each block.
    constants: OnceCell<HashMap<u32, Machine>>,
    tried: RefCell<HashMap<u32, Rc<[Number]>>>,
    runs: RefCell<HashMap<(Origin, u64, u8), Reached>>,
}

impl<'a> Guards<'a> {
    pub fn new(code: &'a Code<'a>) -> Self {
        let (calculations, constants, tried, runs) = Default::default();
        Self { code, calculations, constants, tried, runs }
    }

    /// Whether an instruction, which the origin dominates, may follow if the tag has a value.
    pub fn may_reach(&self, origin: Origin, tag: Number, at: u32) -> bool {
        let mut runs = self.runs.borrow_mut();
        let reached = runs.entry((origin, tag.bits, tag.bytes)).or_insert_with(|| self.run(origin, tag));
        reached
            .as_ref()
            .is_none_or(|blocks| blocks.binary_search(&self.code.graph.block_of[at as usize]).is_ok())
    }

    /// The values worth trying for a read: the smallest, and those that the next instructions compare with.
    pub fn tried(&self, read: u32) -> Rc<[Number]> {
        let find = || {
            let bytes =
                self.code.body.operations[read as usize].memory.map_or(0, |memory| memory.width as u8);
            let next = (read..self.code.body.operations.len() as u32)
                .take(NEARBY)
                .filter_map(|at| self.calculation(at));
            let compared = next.filter_map(|it| match (it.to, it.inputs) {
                (None, [_, Input::Constant(value)]) => Some(value),
                _ => None,
            });
            let mut values =
                Vec::from_iter((0..SMALL_TAGS).chain(compared.take(16)).map(|it| Number::new(it, bytes)));
            values.sort_unstable_by_key(|value| value.bits);
            values.dedup();
            values.into()
        };
        self.tried.borrow_mut().entry(read).or_insert_with(find).clone()
    }

    /// One bit for each of those.
    pub fn all_tried(&self, read: u32) -> u64 {
        !(u64::MAX << self.tried(read).len())
    }

    /// The constant that an instruction stores.
    pub fn stored(&self, at: u32, bytes: u8) -> Option<Number> {
        let block = self.code.graph.block_of[at as usize];
        let mut machine = self.top(block);
        for before in self.code.graph.first_operation(block)..at {
            machine.step(self.code, before, self.calculation(before), None);
        }
        machine.moved(self.calculation(at)?, bytes)
    }

    fn calculation(&self, at: u32) -> Option<Calculation> {
        let Code { body, binary, .. } = self.code;
        let calculation = |address| binary.architecture().calculation(binary.bytes_at(address)?, address);
        self.calculations.get_or_init(|| body.operations.iter().map(|it| calculation(it.address)).collect())
            [at as usize]
    }

    fn top(&self, block: u32) -> Machine {
        let constants = self.constants.get_or_init(|| {
            let entry = [(self.code.graph.entry, Machine::default())];
            let steps = 8 * self.code.body.operations.len() + MOST_STEPS;
            self.spread(entry.into_iter().collect(), steps, false, &|_| true).unwrap_or_default()
        });
        constants.get(&block).cloned().unwrap_or_default()
    }

    fn run(&self, origin: Origin, tag: Number) -> Reached {
        let (graph, start) = (&self.code.graph, origin.at());
        let home = graph.block_of[start as usize];
        let mut machine = self.top(home);
        let next = self.run_block(home, &mut machine, Some((origin, tag)));
        // Code that is entered from elsewhere too knows nothing of this tag.
        let is_guarded = |block: u32| block != home && graph.dominates(start, graph.first_operation(block));
        let first = next.into_iter().filter(|&block| is_guarded(block)).map(|block| (block, machine.clone()));
        let tops = self.spread(first.collect(), MOST_STEPS, true, &is_guarded)?;
        let mut blocks = Vec::from_iter(tops.into_keys().chain([home]));
        blocks.sort_unstable();
        Some(blocks.into())
    }

    /// The state at the top of each block that can follow some others. `None` if that takes more steps.
    fn spread(
        &self,
        mut tops: HashMap<u32, Machine>,
        mut steps: usize,
        follows_tag: bool,
        is_wanted: &dyn Fn(u32) -> bool,
    ) -> Option<HashMap<u32, Machine>> {
        let graph = &self.code.graph;
        let ranked = |block: u32| (graph.position[block as usize], block);
        let mut pending = std::collections::BTreeSet::from_iter(tops.keys().copied().map(ranked));
        while let Some((_, block)) = pending.pop_first() {
            let (node, mut machine) = (&graph.blocks[block as usize], tops[&block].clone());
            // Once nothing is left of the tag, every way is open, and only the edges are followed.
            let successors = if follows_tag && !machine.knows_tag() {
                (machine, steps) = (Machine::default(), steps.checked_sub(node.successors.len())?);
                node.successors.to_vec()
            } else {
                steps = steps.checked_sub(node.operations.len() + node.successors.len())?;
                self.run_block(block, &mut machine, None)
            };
            for next in successors.into_iter().filter(|&next| is_wanted(next)) {
                let has_changed = match tops.get_mut(&next) {
                    Some(top) => top.join(&machine),
                    None => tops.insert(next, machine.clone()).is_none(),
                };
                pending.extend(has_changed.then(|| ranked(next)));
            }
        }
        Some(tops)
    }

    /// Returns the blocks that may follow.
    fn run_block(&self, block: u32, machine: &mut Machine, tag: Option<(Origin, Number)>) -> Vec<u32> {
        let Code { body, graph, .. } = self.code;
        let (node, mut only) = (&graph.blocks[block as usize], None);
        for at in node.operations.clone() {
            let operation = &body.operations[at as usize];
            if let Some((Origin::Held(before, register), number)) = tag
                && before == at
            {
                machine.hold_tag(register, number);
            }
            let assumed = tag.filter(|tag| tag.0 == Origin::Read(at)).map(|tag| tag.1);
            let branches = machine.step(self.code, at, self.calculation(at), assumed);
            only = match operation.control {
                Control::Branch(target) => {
                    branches.map(|is_taken| if is_taken { target } else { operation.end() })
                }
                Control::Jump(Destination::Indirect(register)) => machine.get(register),
                _ => None,
            };
        }
        match only {
            Some(target) => Vec::from_iter(body.index_of(target).map(|at| graph.block_of[at as usize])),
            None => node.successors.to_vec(),
        }
    }
}
