//! The instructions that copied, spilled or offset an address on one path to its access.

use fieldprof_isa::{Effect, Origin, Register};

use crate::evidence::{Carry, Finding};
use crate::infer::inference::Inference;
use crate::trace::Symbol;

/// Findings by instruction index, from the access backwards.
pub(super) type Notes = Vec<(u32, Finding)>;

/// How far back they are looked for.
const MOST_INSTRUCTIONS: usize = 20_000;

/// The places whose values are still to be accounted for.
#[derive(Default)]
struct Wanted {
    registers: Vec<Register>,
    slots: Vec<i32>,
}

/// Puts the notes in the order of the path, with one for each instruction that carried the address.
/// `links` are the loads whose own addresses the notes go on to explain.
pub(crate) fn with_carriers(cx: &Inference<'_>, access: u32, links: &[u32], mut notes: Notes) -> Notes {
    let mut wanted = Wanted { registers: operand_registers(cx, access), ..Wanted::default() };
    let mut ordered: Notes = notes.extract_if(.., |note| note.0 == access).collect();
    // A variable's address has no note where it starts, so it is followed until nothing is wanted.
    let is_static = cx
        .trace
        .symbols
        .terms(cx.trace.addresses[access as usize].symbol)
        .iter()
        .any(|term| term.0.is_fixed());
    for at in std::iter::successors(Some(access), |&at| previous(cx, at)).skip(1).take(MOST_INSTRUCTIONS) {
        if notes.is_empty() && !is_static {
            break;
        }
        let own: Notes = notes.extract_if(.., |note| note.0 == at).collect();
        let is_link = !own.is_empty() && links.contains(&at);
        ordered
            .extend(carrier(cx, at, is_link, &mut wanted).filter(|_| !is_link).map(|finding| (at, finding)));
        ordered.extend(own);
    }
    // What is left lies after the access or beside the path, and is where the reasoning starts.
    ordered.extend(notes);
    ordered
}

fn operand_registers(cx: &Inference<'_>, at: u32) -> Vec<Register> {
    cx.code.body.operations[at as usize]
        .memory
        .iter()
        .flat_map(|memory| [memory.address.base, memory.address.index])
        .flatten()
        .collect()
}

/// The instruction before another, on the first way into its block.
fn previous(cx: &Inference<'_>, at: u32) -> Option<u32> {
    let graph = &cx.code.graph;
    let block = graph.block_of[at as usize];
    let (node, position) = (&graph.blocks[block as usize], |block: u32| graph.position[block as usize]);
    if at > node.operations.start {
        return Some(at - 1);
    }
    let from = node.predecessors.iter().copied().min_by_key(|&from| position(from))?;
    (position(from) < position(block)).then(|| graph.last_operation(from))
}

/// What an instruction does to a wanted value. Its own inputs become wanted instead.
fn carrier(cx: &Inference<'_>, at: u32, is_link: bool, wanted: &mut Wanted) -> Option<Finding> {
    let slot = |offset: u8| cx.trace.addresses[at as usize].plus(offset.into()).from(Symbol::FRAME);
    let mut finding = None;
    for effect in cx.code.body.effects_of(at).iter().rev() {
        let mut sets = |register: Register| {
            register != cx.code.registers.stack_pointer
                && wanted.registers.extract_if(.., |other| *other == register).count() > 0
        };
        let (inputs, carry, register) = match *effect {
            Effect::Set(to, sum) | Effect::SetNarrow(to, sum) if sets(to) => {
                let carry = match (sum.base, sum.index, sum.constant) {
                    _ if sum.origin == Origin::Cpu => Carry::CpuBase,
                    (None, None, _) if sum.origin == Origin::Task => Carry::Copy,
                    (None, None, _) => Carry::Constant,
                    (Some(_), None, 0) => Carry::Copy,
                    _ => Carry::Arithmetic,
                };
                ([sum.base, sum.index].into_iter().flatten().collect(), carry, to)
            }
            Effect::Load(to, offset) if sets(to) => match slot(offset) {
                Some(slot) => {
                    wanted.slots.push(slot);
                    (Vec::new(), Carry::Reload, to)
                }
                None if cx.trace.moved_at(at) == Some(Symbol::CPU.into()) => {
                    (operand_registers(cx, at), Carry::CpuBase, to)
                }
                None => (if is_link { operand_registers(cx, at) } else { Vec::new() }, Carry::Load, to),
            },
            Effect::Store(from, offset)
                if wanted.slots.extract_if(.., |other| Some(*other) == slot(offset)).count() > 0 =>
            {
                (vec![from], Carry::Spill, from)
            }
            Effect::Select(to, other) if sets(to) => (vec![to, other], Carry::Choice, to),
            Effect::Multiply(to, left, right) if sets(to) => (vec![left, right], Carry::Arithmetic, to),
            Effect::Mask(to, _) if sets(to) => (vec![to], Carry::Mask, to),
            Effect::Integer(to) | Effect::Unknown(to) | Effect::Result(to) | Effect::Pop(to) if sets(to) => {
                continue;
            }
            _ => continue,
        };
        wanted.registers.extend(inputs);
        finding.get_or_insert(Finding::Carries(carry, register));
    }
    finding
}
