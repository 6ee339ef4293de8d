//! Shows samples one by one, once the access that each is charged to is known.

use std::io;
use std::sync::Arc;

use fieldprof_flow::{Access, Operand};
use fieldprof_image::Location;
use fieldprof_isa::Sampling;
use fieldprof_perfdata::{Event, Snoop};
use fieldprof_program::Program;
use fieldprof_types::Language;

use crate::CacheLine;
use crate::charge::{self, Charge};
use crate::fold::{Actor, Fold, Key, Side, Spool, Spooled, Spot};

/// A sample and the access that it is charged to.
pub struct Resolved<'a> {
    /// The recording's cache line and threads.
    pub recording: &'a Observed,
    pub is_first: bool,
    pub charged: &'a Charged,
    pub event: &'a Event,
    /// The position of its thread in [`Observed::actors`].
    pub actor: usize,
    /// The address of the goroutine that ran, in Go code.
    pub goroutine: Option<u64>,
    /// Nanoseconds on the recording's clock.
    pub time: Option<u64>,
    pub cpu: Option<u32>,
    /// How many events it stands for.
    pub period: u64,
    /// Whether the data came from another core, if the hardware says. If not, it is a miss.
    pub snoop: Option<Snoop>,
    /// Equal for samples of one address space; 0 for the kernel's addresses.
    pub space: u64,
    /// The run-time address of the data: as sampled, or rebuilt from a timer's registers.
    pub data_address: Option<u64>,
    /// Where that is in a shared mapping. All mappings of one file, and no others, have the same id.
    pub shared: Option<Location>,
    /// What to subtract from a run-time address in the sampled binary to get its link-time address.
    /// `None` if the access lies in another binary than the sample.
    pub load_bias: Option<u64>,
}

/// What the samples of a recording have in common.
pub struct Observed {
    pub cache_line: CacheLine,
    pub actors: Vec<Actor>,
    pub has_threads: bool,
}

/// An access, as some samples are charged to it.
pub struct Charged {
    /// Small, and its own within the recording.
    pub number: usize,
    /// The binary that holds the access.
    pub program: Arc<Program>,
    /// For samples in a routine such as `memcpy`, it is the call.
    pub access: Access,
    pub is_store: bool,
    event: usize,
    operand: Option<Operand>,
    /// The link-time address that was sampled.
    sampled: Option<u64>,
    is_in_sampled_binary: bool,
    /// The register that holds the goroutine.
    goroutine: Option<u8>,
}

impl Charged {
    pub(crate) fn new(fold: &Fold, tally: usize, charge: &Charge, side: Side) -> Option<Self> {
        let key = &fold.tallies[tally].0;
        let Spot::In(file, offset) = fold.sites.spot(key.site) else { return None };
        let program = charge::program(fold, charge.file?)?;
        let is_go = program.language() == Language::Go && program.language_at(charge.address) == Language::Go;
        Some(Self {
            number: tally,
            program: program.clone(),
            goroutine: program.architecture().filter(|_| is_go).map(|it| it.platform().goroutine),
            access: Access::clone(charge.access.as_ref().ok()?),
            is_store: charge.answer(fold, Key { side, ..*key }).0?,
            event: key.event as usize,
            operand: charge.operand,
            sampled: fold.binaries.get(file).locate(offset).ok().map(|(_, address)| address),
            is_in_sampled_binary: charge.file == Some(file),
        })
    }
}

/// `charged` is by tally.
pub(crate) fn show(
    spool: Spool,
    charged: &[Option<Box<Charged>>],
    events: &[Event],
    sampling: &Sampling,
    cache_line: CacheLine,
    mut visit: impl FnMut(&Resolved),
) -> io::Result<()> {
    let actors = spool.actors();
    let has_threads = actors.iter().any(|actor| (actor.pid, actor.tid) != (actors[0].pid, actors[0].tid));
    let (recording, mut is_first) = (Observed { cache_line, actors, has_threads }, true);
    spool.replay(|sample, shared| {
        let Some(Some(charged)) = charged.get(sample.tally) else { return };
        let Spooled { actor, time, cpu, period, snoop, .. } = sample;
        let load_bias = charged.sampled.map(|address| sample.ip.wrapping_sub(address));
        let event = &events[charged.event];
        let rebuilt =
            || rebuild(charged.operand.filter(|_| event.is_timer())?, &sample, sampling, load_bias?);
        let data_address = sample.data_address.or_else(rebuilt);
        let is_kernel = data_address.map_or(sample.is_kernel, |address| address >> 63 == 1);
        let Actor { pid, space, .. } = recording.actors[actor];
        visit(&Resolved {
            recording: &recording,
            is_first: std::mem::take(&mut is_first),
            charged,
            event,
            actor,
            goroutine: charged.goroutine.and_then(|register| sample.register(sampling.number(register)?)),
            time,
            cpu,
            period,
            snoop,
            space: if is_kernel { 0 } else { space },
            data_address,
            shared: data_address.and_then(|address| shared.at(pid, address)),
            load_bias: load_bias.filter(|_| charged.is_in_sampled_binary),
        });
    })
}

#[inline]
fn rebuild(operand: Operand, sample: &Spooled, sampling: &Sampling, load_bias: u64) -> Option<u64> {
    let address = operand.evaluate(load_bias, |register| sample.register(sampling.number(register)?))?;
    Some(sampling.untagged(address))
}
