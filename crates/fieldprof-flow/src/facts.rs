//! What is known of one function. It does not depend on which questions are asked.

use std::cell::OnceCell;

use fieldprof_isa::Operation;

use crate::answer::{Access, Analysis, Block, Instruction, Reason, RoutineCall};
use crate::evidence::Link;
use crate::infer::Inference;
use crate::infer::answer::{access, chain, provenance, routine_call};
use crate::provenance::Provenance;

/// A function whose values have their types. The member of an access is worked out when it is first asked for.
pub struct Facts<'a> {
    /// Where calls enter the function.
    pub entry: u64,
    source: Source<'a>,
}

enum Source<'a> {
    Inferred {
        inference: &'a Inference<'a>,
        instructions: Vec<Instruction>,
        blocks: Vec<Block>,
        /// For each instruction.
        accesses: Vec<OnceCell<Option<Box<Access>>>>,
    },
    Kept(&'a Analysis),
}

impl<'a> From<&'a Analysis> for Facts<'a> {
    fn from(analysis: &'a Analysis) -> Self {
        Self { entry: analysis.entry, source: Source::Kept(analysis) }
    }
}

impl<'a> Facts<'a> {
    pub(crate) fn new(inference: &'a Inference<'a>) -> Self {
        let (body, entry) = (&inference.code.body, inference.code.subject.entry);
        let instruction =
            |(&Operation { address, length, traits, writes, reads, .. }, at): (&Operation, u32)| {
                let by_callee = traits.is_call.then(|| inference.code.clobbers_at(at));
                Instruction { address, length, traits, writes: writes | by_callee.unwrap_or_default(), reads }
            };
        let instructions = body.operations.iter().zip(0..).map(instruction).collect();
        let accesses = body.operations.iter().map(|_| OnceCell::new()).collect();
        let blocks = inference.code.graph.describe(body);
        Self { entry, source: Source::Inferred { inference, instructions, blocks, accesses } }
    }

    /// By address.
    pub fn instructions(&self) -> &[Instruction] {
        match &self.source {
            Source::Inferred { instructions, .. } | Source::Kept(Analysis { instructions, .. }) => {
                instructions
            }
        }
    }

    /// By address.
    pub fn blocks(&self) -> &[Block] {
        match &self.source {
            Source::Inferred { blocks, .. } | Source::Kept(Analysis { blocks, .. }) => blocks,
        }
    }

    /// Whether any instruction repeats itself over a run of memory.
    pub fn has_repeat(&self) -> bool {
        self.instructions().iter().any(|instruction| instruction.traits.is_repeated)
    }

    pub fn access_at(&self, address: u64) -> Option<&Access> {
        self.access(self.index_of(address)?)
    }

    pub(crate) fn index_of(&self, address: u64) -> Option<usize> {
        self.instructions().binary_search_by_key(&address, |instruction| instruction.address).ok()
    }

    pub(crate) fn access(&self, index: usize) -> Option<&Access> {
        match &self.source {
            Source::Inferred { inference, accesses, .. } => {
                accesses[index].get_or_init(|| resolve(inference, index).map(Box::new)).as_deref()
            }
            Source::Kept(analysis) => analysis.access_at(analysis.instructions[index].address),
        }
    }

    /// The evidence for the access at an address, from its start; or where the trail ends. An
    /// [`Analysis`] keeps none.
    pub fn evidence(&self, address: u64) -> Vec<Link> {
        match (&self.source, self.index_of(address)) {
            (Source::Inferred { inference, .. }, Some(index)) => chain::chain(inference, index as u32),
            _ => Vec::new(),
        }
    }

    /// `None` for an [`Analysis`], which keeps none.
    pub fn provenance(&self) -> Option<Provenance> {
        let Source::Inferred { inference, .. } = &self.source else { return None };
        Some(provenance::provenance(inference)).filter(|_| inference.code.check().is_ok())
    }

    /// Every access, as data that can be kept.
    pub fn into_analysis(self) -> Result<Analysis, Reason> {
        let (inference, instructions, blocks, accesses) = match self.source {
            Source::Inferred { inference, instructions, blocks, accesses } => {
                (inference, instructions, blocks, accesses)
            }
            Source::Kept(analysis) => return Ok(analysis.clone()),
        };
        let access = |(index, known): (usize, OnceCell<Option<Box<Access>>>)| {
            known.into_inner().map_or_else(|| resolve(inference, index), |known| known.map(|access| *access))
        };
        let mut accesses: Vec<_> = accesses.into_iter().enumerate().filter_map(access).collect();
        accesses.shrink_to_fit();
        let qualified = |call: RoutineCall| RoutineCall { access: qualify(inference, call.access), ..call };
        let routine_calls = routine_call::routine_calls(inference).into_iter().map(qualified).collect();
        let tail_routine = routine_call::tail_routine(inference).map(qualified);
        inference.code.check()?;
        Ok(Analysis { entry: self.entry, instructions, blocks, accesses, routine_calls, tail_routine })
    }
}

fn resolve(inference: &Inference<'_>, index: usize) -> Option<Access> {
    Some(qualify(inference, access::access(inference, index as u32)?))
}

/// Puts the blame where it belongs: on the limits, or on what the debug info lacks.
fn qualify(inference: &Inference<'_>, mut access: Access) -> Access {
    use Reason::{ConflictingTypes, UnknownGlobal, UntrackedRegister, VoidPointer};
    if let Err(limit) = inference.code.check() {
        (access.target, access.source) = (Err(limit), None);
    } else if let (
        Err(reason @ (UntrackedRegister | UnknownGlobal | ConflictingTypes | VoidPointer)),
        Some(lack),
    ) = (&mut access.target, inference.code.subject.lack)
    {
        *reason = lack;
    }
    access
}
