//! The instructions that copied, spilled or offset an address on one path to its access.

use super::explain::Notes;
use super::facts::Facts;
use crate::trace::Symbol;
use fieldprof_isa::{Effect, Register};

/// How far back they are looked for.
const MOST_INSTRUCTIONS: usize = 20_000;

/// The places whose values are still to be accounted for.
#[derive(Default)]
struct Wanted {
    registers: Vec<Register>,
    slots: Vec<i32>,
}

impl Facts<'_> {
    /// Puts the notes in the order of the path, with one for each instruction that carried the address.
    /// `links` are the loads whose own addresses the notes go on to explain.
    pub fn with_carriers(&self, access: u32, links: &[u32], mut notes: Notes) -> Notes {
        let mut wanted = Wanted { registers: self.operand_registers(access), ..Wanted::default() };
        let mut ordered: Notes = notes.extract_if(.., |note| note.0 == access).collect();
        // A variable's address has no note where it starts, so it is followed until nothing is wanted.
        let is_static = self
            .trace
            .symbols
            .terms(self.trace.addresses[access as usize].symbol)
            .iter()
            .any(|term| term.0.is_fixed());
        for at in std::iter::successors(Some(access), |&at| self.previous(at)).skip(1).take(MOST_INSTRUCTIONS)
        {
            if notes.is_empty() && !is_static {
                break;
            }
            let own: Notes = notes.extract_if(.., |note| note.0 == at).collect();
            let is_link = !own.is_empty() && links.contains(&at);
            ordered
                .extend(self.carrier(at, is_link, &mut wanted).filter(|_| !is_link).map(|text| (at, text)));
            ordered.extend(own);
        }
        // What is left lies after the access or beside the path, and is where the reasoning starts.
        ordered.extend(notes);
        ordered
    }

    fn operand_registers(&self, at: u32) -> Vec<Register> {
        self.code.body.operations[at as usize]
            .memory
            .iter()
            .flat_map(|memory| [memory.address.base, memory.address.index])
            .flatten()
            .collect()
    }

    /// The instruction before another, on the first way into its block.
    fn previous(&self, at: u32) -> Option<u32> {
        let graph = &self.code.graph;
        let block = graph.block_of[at as usize];
        let (node, position) = (&graph.blocks[block as usize], |block: u32| graph.position[block as usize]);
        if at > node.operations.start {
            return Some(at - 1);
        }
        let from = node.predecessors.iter().copied().min_by_key(|&from| position(from))?;
        (position(from) < position(block)).then(|| graph.last_operation(from))
    }

    /// What an instruction does to a wanted value. Its own inputs become wanted instead.
    fn carrier(&self, at: u32, is_link: bool, wanted: &mut Wanted) -> Option<String> {
        let effects = &self.code.body.operations[at as usize].effects;
        let slot = |offset: u8| self.trace.addresses[at as usize].plus(offset.into()).from(Symbol::FRAME);
        let mut text = None;
        for effect in self.code.body.effects[effects.start as usize..effects.end as usize].iter().rev() {
            let mut sets = |register: Register| {
                register != self.code.registers.stack_pointer
                    && wanted.registers.extract_if(.., |other| *other == register).count() > 0
            };
            let (inputs, verb, register) = match *effect {
                Effect::Set(to, sum) | Effect::SetNarrow(to, sum) if sets(to) => {
                    let verb = match (sum.base, sum.index, sum.constant) {
                        (None, None, _) => "puts a constant in",
                        (Some(_), None, 0) => "copies the value to",
                        _ => "computes",
                    };
                    ([sum.base, sum.index].into_iter().flatten().collect(), verb, to)
                }
                Effect::Load(to, offset) if sets(to) => match slot(offset) {
                    Some(slot) => {
                        wanted.slots.push(slot);
                        (Vec::new(), "reloads from the stack", to)
                    }
                    None if self.trace.loads.contains(&(at, Symbol::CPU.into())) => {
                        (self.operand_registers(at), "loads a CPU's per-cpu base into", to)
                    }
                    None => (if is_link { self.operand_registers(at) } else { Vec::new() }, "loads", to),
                },
                Effect::Store(from, offset)
                    if wanted.slots.extract_if(.., |other| Some(*other) == slot(offset)).count() > 0 =>
                {
                    (vec![from], "spills", from)
                }
                Effect::Select(to, other) if sets(to) => {
                    (vec![to, other], "chooses between two values for", to)
                }
                Effect::Mask(to, _) if sets(to) => (vec![to], "masks", to),
                Effect::Integer(to) | Effect::Unknown(to) | Effect::Result(to) | Effect::Pop(to)
                    if sets(to) =>
                {
                    continue;
                }
                _ => continue,
            };
            wanted.registers.extend(inputs);
            text.get_or_insert_with(|| {
                format!("{verb} {}", self.code.registers.name(register).unwrap_or("the operand".into()))
            });
        }
        text
    }
}
