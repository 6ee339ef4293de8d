//! Arm's Statistical Profiling Extension (SPE), whose samples are packets in a trace beside the records.

mod injected;
mod packets;
mod source;
mod threads;

use hashbrown::HashMap;

pub(crate) use self::injected::Injected;
use self::packets::{Operation, Scanner};
use self::source::Core;
pub(crate) use self::threads::Threads;
use crate::abi::{aux, kind};
use crate::bytes::{Envelope, Input, Output};
use crate::clock::Clock;
use crate::data_source::DataSource;
use crate::event::Precision;
use crate::header::Header;
use crate::sample::{CpuMode, Sample, Weight};
use crate::summary::{Summary, Warning};

/// A recording has one for each CPU or thread.
const MOST_STREAMS: usize = 1 << 16;
const NONE: u64 = u64::MAX;

/// The trace of one recording.
pub(crate) struct Trace {
    /// The position of its event.
    pub event: usize,
    pub threads: Threads,
    /// The main ID register of each CPU, if the recording lists them, and else that of all.
    cores: HashMap<u32, Core>,
    usual_core: Core,
    scanners: HashMap<u32, Scanner>,
    /// The stream, thread and CPU of the bytes that are being read.
    current: (u32, u32, u32),
    overflows: u64,
    collisions: u64,
    scratch: Output,
}

impl Trace {
    /// `None` if the record describes another kind of trace.
    pub fn described(mut input: Input, header: &Header) -> Option<Self> {
        input.u64().filter(|&kind| kind as u32 == aux::ARM_SPE)?;
        let mut cores = HashMap::new();
        let pmu = if input.rest.len() <= 16 {
            input.u64()?
        } else {
            // A version, the number of words up to the CPUs, the PMU and a count.
            let (head, mut rest) = ({ input }.words(4)?, input);
            rest.words(head.get(1)?)?;
            while let Some(cpu) = rest.words(3) {
                let Some(parameters) = rest.words(cpu.get(2)?) else { break };
                cores.extend(parameters.get(0).map(|id| (cpu.get(1).unwrap_or(0) as u32, Core::with_id(id))));
            }
            head.get(2)?
        };
        let id =
            header.cpu_id.as_deref().and_then(|id| u64::from_str_radix(id.trim_start_matches("0x"), 16).ok());
        Some(Self {
            event: header.events.iter().position(|event| u64::from(event.attr.pmu) == pmu)?,
            threads: Threads::default(),
            cores,
            usual_core: Core::with_id(id.unwrap_or(0)),
            scanners: HashMap::new(),
            current: (0, u32::MAX, u32::MAX),
            overflows: 0,
            collisions: 0,
            scratch: Output::new(header.byte_order),
        })
    }

    /// Takes in the record that the next bytes of the trace follow.
    pub fn begin(&mut self, mut input: Input) -> Option<()> {
        input.words(3)?;
        self.current = (input.u32()? % MOST_STREAMS as u32, input.u32()?, input.u32()?);
        Some(())
    }

    /// Takes in the kernel's note on a part of the trace.
    pub fn note_flags(&mut self, mut input: Input) {
        let flags = input.words(3).and_then(|words| words.get(2)).unwrap_or(0);
        self.overflows += u64::from(flags & aux::TRUNCATED != 0);
        self.collisions += u64::from(flags & aux::COLLISION != 0);
    }

    /// Makes a record of each operation in the next bytes, and hands it out with its time, if it has one.
    pub fn read(&mut self, bytes: &[u8], clock: Option<Clock>, mut visit: impl FnMut(Option<u64>, Envelope)) {
        let (stream, thread, cpu) = self.current;
        let (core, out) = (*self.cores.get(&cpu).unwrap_or(&self.usual_core), &mut self.scratch);
        self.scanners.entry(stream).or_default().feed(bytes, |operation: Operation| {
            if operation.was_discarded() {
                return;
            }
            let time = clock.zip(operation.ticks).map(|(clock, ticks)| clock.nanoseconds(ticks));
            let (ip, mode) = operation.instruction();
            let source = source::data_source(&operation, core);
            let [address, physical] = [operation.data_address(), operation.physical_address()]
                .map(|address| address.filter(|_| source.is_some()).unwrap_or(0));
            out.bytes.clear();
            out.words(&[ip, time.unwrap_or(NONE), operation.context.unwrap_or(NONE), address, physical]);
            out.words(&[source.map_or(0, |source| source.0), operation.latency.unwrap_or(0)])
                .u32(thread)
                .u32(cpu);
            visit(
                time,
                Envelope {
                    kind: kind::OPERATION,
                    misc: mode as u16,
                    body: Input::new(&out.bytes, out.order),
                },
            );
        });
    }

    /// Fills in a sample from a record that [`Self::read`] has made.
    pub fn sample(&mut self, frame: Envelope, sample: &mut Sample) -> Option<()> {
        let mut input = frame.body;
        (sample.mode, sample.ip) = (CpuMode::from_misc(frame.misc), input.u64()?);
        (sample.precision, sample.exact_ip) = (Precision::Exact, true);
        let mut unless = |absent: u64| input.u64().filter(|&word| word != absent);
        let (time, context) = (unless(NONE), unless(NONE));
        (sample.data_address, sample.physical_address) = (unless(0), unless(0));
        sample.data_source = unless(0).map(DataSource);
        sample.weight = unless(0).map(|latency| Weight { latency, ..Weight::default() });
        let (thread, cpu) = (input.u32()? as i32, Some(input.u32()?).filter(|&cpu| cpu != u32::MAX));
        (sample.pid, sample.tid) = self.threads.running(context.map(|tid| tid as i32), cpu.zip(time), thread);
        (sample.time, sample.cpu, sample.period) = (time, cpu, sample.event.attr.fixed_period());
        Some(())
    }

    /// Each loss is of at least one operation.
    pub fn close(self, summary: &mut Summary) {
        let damaged: u64 = self.scanners.into_values().map(Scanner::damaged).sum();
        summary.lost = summary.lost.saturating_add(self.overflows + self.collisions);
        let warnings = [
            (self.overflows, Warning::TraceOverflows(self.overflows)),
            (self.collisions, Warning::TraceCollisions(self.collisions)),
            (damaged, Warning::DamagedOperations(damaged)),
        ];
        summary.warnings.extend(warnings.into_iter().filter(|it| it.0 > 0).map(|it| it.1));
    }
}
