//! Shows samples one by one with the access that each is charged to.

use std::sync::Arc;

use fieldprof_flow::{Access, Operand, Origin, Target};
use fieldprof_image::Location;
use fieldprof_perfdata::abi::x86;
use fieldprof_perfdata::{CpuMode, Sample};
use fieldprof_program::Program;

use crate::Filter;
use crate::charge::{self, Charge};
use crate::fold::{Fold, Machine, Place};

/// A sample and the access that it is charged to.
#[non_exhaustive]
pub struct Resolved<'a> {
    /// The sample as it was recorded.
    pub sample: &'a Sample<'a>,
    /// The name of its thread.
    pub comm: Option<&'a Arc<str>>,
    /// Equal for samples of one address space; 0 for the kernel's addresses.
    pub space: u64,
    /// The binary that holds the access.
    pub program: &'a Arc<Program>,
    /// The access. For a sample in a routine such as `memcpy`, it is the call.
    pub access: &'a Access,
    /// The member that the sample counts for, with what its data address adds.
    pub target: Option<&'a Target>,
    /// Whether it counts as a store.
    pub is_store: bool,
    /// The run-time address of the data: as sampled, or rebuilt from a timer's registers.
    pub data_address: Option<u64>,
    /// What to subtract from a run-time address in the sampled binary to get its link-time address.
    /// `None` if the access lies in another binary than the sample.
    pub load_bias: Option<u64>,
    machine: &'a Machine,
}

impl Resolved<'_> {
    /// What the sampled process has mapped at an address, if the recording says. All shared
    /// mappings of one file, and no others, have the same id.
    pub fn locate(&self, address: u64) -> Option<Location> {
        self.machine.lookup(CpuMode::User, self.sample.pid, address)
    }
}

/// What the samples of one tally have in common.
struct Known {
    program: Arc<Program>,
    access: Access,
    target: Option<Target>,
    is_store: bool,
    operand: Option<Operand>,
    /// The link-time address that was sampled.
    sampled: Option<u64>,
    is_in_sampled_binary: bool,
}

pub(crate) struct Observer<'f> {
    filter: &'f Filter,
    by_tally: Vec<Option<Box<Known>>>,
}

impl<'f> Observer<'f> {
    pub fn new(filter: &'f Filter) -> Self {
        Self { filter, by_tally: Vec::new() }
    }

    pub fn show(&mut self, fold: &Fold, sample: &Sample, tally: usize, visit: &mut impl FnMut(&Resolved)) {
        if tally == self.by_tally.len() {
            self.by_tally.push(self.resolve(fold, tally).map(Box::new));
        }
        let Some(known) = &self.by_tally[tally] else { return };
        let load_bias = known.sampled.map(|address| sample.ip.wrapping_sub(address));
        let rebuilt = || rebuild(known.operand.filter(|_| sample.event.is_timer())?, sample, load_bias?);
        let data_address = sample.data_address.or_else(rebuilt);
        let is_kernel = data_address.map_or(sample.mode == CpuMode::Kernel, |address| address >> 63 == 1);
        visit(&Resolved {
            sample,
            space: if is_kernel { 0 } else { fold.machine.space(sample.pid) },
            program: &known.program,
            access: &known.access,
            target: known.target.as_ref(),
            is_store: known.is_store,
            data_address,
            comm: fold.machine.comm(sample),
            machine: &fold.machine,
            load_bias: load_bias.filter(|_| known.is_in_sampled_binary),
        });
    }

    fn resolve(&self, fold: &Fold, tally: usize) -> Option<Known> {
        let key = &fold.tallies[tally].0;
        let Place::In(file, offset) = fold.sites.place(key.site) else { return None };
        let located = fold.binaries.get(file).locate(offset).ok();
        let analysis = located.map(|(program, address)| {
            let entry = program.function_at(address).map_or(address, |code| code.entry);
            program.analyse_as(entry, &charge::readings(fold, key, program, entry))
        });
        let charge =
            Charge::of(fold, key, analysis.as_ref().map(|analysis| analysis.as_deref().map_err(|&why| why)));
        let (is_store, answer) = charge.answer(fold, key);
        let program = charge::program(fold, charge.file?)?;
        let function = program.function_at(charge.address).map(|code| code.name);
        if !self.filter.accepts_code(Some(&fold.binaries.get(charge.file?).build()), function.as_deref()) {
            return None;
        }
        Some(Known {
            program: program.clone(),
            access: Access::clone(charge.access.as_ref().ok()?),
            target: answer.ok().map(|answer| answer.target.clone()),
            is_store: is_store?,
            operand: charge.operand,
            sampled: located.map(|(_, address)| address),
            is_in_sampled_binary: charge.file == Some(file),
        })
    }
}

fn rebuild(operand: Operand, sample: &Sample, load_bias: u64) -> Option<u64> {
    let value = |register: Option<u8>| match register {
        Some(register) => sample.registers()?.get(*x86::FROM_DWARF.get(usize::from(register))?),
        None => Some(0),
    };
    let origin = match operand.origin {
        Origin::Absolute => 0,
        Origin::Image => load_bias,
        _ => return None,
    };
    let scaled = value(operand.index)?.wrapping_mul(operand.scale.into());
    Some(
        origin
            .wrapping_add(value(operand.base)?)
            .wrapping_add(scaled)
            .wrapping_add_signed(operand.displacement),
    )
}
