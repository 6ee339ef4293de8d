//! Samples, parsed in the order in which the kernel's `perf_output_sample` writes their fields.

use crate::abi::{branch, context, misc, read, sample as field};
use crate::bytes::{ByteOrder, Envelope, Input, Words};
use crate::counters::{Counter, Reading};
use crate::data_source::DataSource;
use crate::event::{Event, Precision};

/// The fields between the period and the weight.
const VARIABLE_FIELDS: u64 =
    field::READ | field::CALLCHAIN | field::RAW | field::BRANCH_STACK | field::REGS_USER | field::STACK_USER;

/// The privilege level of a sample or a mapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CpuMode {
    Unknown = 0,
    Kernel = 1,
    #[default]
    User = 2,
    Hypervisor = 3,
    GuestKernel = 4,
    GuestUser = 5,
}

impl CpuMode {
    #[inline]
    pub(crate) fn from_misc(misc: u16) -> Self {
        use CpuMode::*;
        static MODES: [CpuMode; 8] =
            [Unknown, Kernel, User, Hypervisor, GuestKernel, GuestUser, Unknown, Unknown];
        MODES[usize::from(misc & 7)]
    }
}

/// The cost of a sampled access, in cycles. Zero means that the hardware did not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Weight {
    pub latency: u64,
    /// The latency of the whole instruction.
    pub instruction_latency: u16,
    /// The time since the previous instruction retired.
    pub retire_latency: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct Registers<'a> {
    pub mask: u64,
    /// In the order of their numbers.
    pub values: Words<'a>,
    /// Whether the task ran 32-bit code.
    pub is_32_bit: bool,
}

impl Registers<'_> {
    #[inline]
    pub fn get(&self, number: u32) -> Option<u64> {
        let bit = 1_u64.checked_shl(number).filter(|bit| self.mask & bit != 0)?;
        self.values.get((self.mask & (bit - 1)).count_ones() as usize)
    }
}

/// A call chain, innermost first. Each part starts with the sampled address; return addresses follow.
#[derive(Clone, Copy, Debug, Default)]
pub struct Callchain<'a> {
    entries: Words<'a>,
    /// User frames that the kernel sent in a record of their own.
    deferred: Words<'a>,
}

impl<'a> Callchain<'a> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn frames(&self) -> impl Iterator<Item = (CpuMode, u64)> + use<'a> {
        let mut mode = CpuMode::Unknown;
        let at_once = self.entries.iter().take_while(|&entry| entry != context::USER_DEFERRED);
        at_once.chain([context::USER]).chain(self.deferred.iter()).filter_map(move |entry| {
            mode = match entry {
                ..context::LOWEST => return Some((mode, entry)),
                context::KERNEL => CpuMode::Kernel,
                context::USER => CpuMode::User,
                _ => CpuMode::Unknown,
            };
            None
        })
    }

    /// The chain with its deferred frames, which `find` looks up by their cookie.
    pub(crate) fn completed(self, find: impl FnOnce(u64) -> Option<Words<'a>>) -> Self {
        let marker = self
            .entries
            .len()
            .checked_sub(2)
            .filter(|&at| self.entries.get(at) == Some(context::USER_DEFERRED));
        let deferred = marker.and_then(|at| find(self.entries.get(at + 1)?));
        Self { deferred: deferred.unwrap_or_default(), ..self }
    }
}

/// One sample, borrowed from the reader's buffer.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Sample<'a> {
    /// The position of `event` in [`Header::events`](crate::Header::events).
    pub event_index: usize,
    pub event: &'a Event,
    /// The address space of `ip`.
    pub mode: CpuMode,
    /// How far `ip` can be trusted, judged by `exact_ip` and the kind of event.
    pub precision: Precision,
    pub exact_ip: bool,
    /// The instruction pointer; 0 if not recorded.
    pub ip: u64,
    /// The process; -1 if not recorded.
    pub pid: i32,
    /// The thread; -1 if not recorded.
    pub tid: i32,
    /// Nanoseconds on the recording's clock.
    pub time: Option<u64>,
    /// The data address. Events that have none write 0, which is `None` here.
    pub data_address: Option<u64>,
    pub physical_address: Option<u64>,
    /// The CPU.
    pub cpu: Option<u32>,
    /// How many events the sample stands for.
    pub period: u64,
    /// The counters read with the sample, the sampling event's own included.
    pub counters: &'a [Counter],
    /// The call chain; empty if not recorded.
    pub callchain: Callchain<'a>,
    /// The registers of the task's user space, even if the sample is in the kernel.
    pub user_registers: Option<Registers<'a>>,
    /// The words from the user stack pointer up; empty if not recorded.
    pub user_stack: Words<'a>,
    /// The registers where the sample was taken, in the kernel or in user space.
    pub interrupt_registers: Option<Registers<'a>>,
    /// The latency, from either form of weight.
    pub weight: Option<Weight>,
    /// What the hardware saw of the access.
    pub data_source: Option<DataSource>,
    pub(crate) reading: Option<Reading<'a>>,
    /// Whether parsing stopped at registers of an unknown form, whose length there is no telling.
    pub(crate) has_unknown_registers: bool,
}

impl<'a> Sample<'a> {
    /// The registers that go with `ip`, if they were recorded.
    #[inline]
    pub fn registers(&self) -> Option<Registers<'a>> {
        self.interrupt_registers.or(self.user_registers.filter(|_| self.mode == CpuMode::User))
    }

    /// An empty sample. [`Self::parse`] fills it in place, since moving one costs as much as parsing it.
    pub(crate) fn new(event_index: usize, event: &'a Event) -> Self {
        Self {
            event_index,
            event,
            mode: CpuMode::Unknown,
            precision: Precision::UnknownSkid,
            exact_ip: false,
            ip: 0,
            pid: -1,
            tid: -1,
            time: None,
            data_address: None,
            physical_address: None,
            cpu: None,
            period: 0,
            counters: &[],
            callchain: Callchain::default(),
            user_registers: None,
            user_stack: Words::default(),
            interrupt_registers: None,
            weight: None,
            data_source: None,
            reading: None,
            has_unknown_registers: false,
        }
    }

    /// Fields after the last that we use are not read, so those of future kernels do no harm.
    /// It sets every field that the event records.
    #[inline(always)]
    pub(crate) fn parse(
        &mut self,
        Envelope { misc, body, .. }: Envelope<'a>,
        unmarked: Precision,
    ) -> Option<()> {
        (self.mode, self.exact_ip) = (CpuMode::from_misc(misc), misc & misc::EXACT_IP != 0);
        self.precision = if self.exact_ip { Precision::Exact } else { unmarked };
        // Each arm is compiled for its own byte order.
        match body.order {
            ByteOrder::Little => self.parse_fields(Input::new(body.rest, ByteOrder::Little)),
            ByteOrder::Big => self.parse_fields(Input::new(body.rest, ByteOrder::Big)),
        }
    }

    #[inline(always)]
    fn parse_fields(&mut self, mut input: Input<'a>) -> Option<()> {
        let (attr, fields) = (&self.event.attr, self.event.attr.sample_type);
        let has = |field| fields & field != 0;
        input.u64_if(has(field::IDENTIFIER))?;
        if has(field::IP) {
            self.ip = input.u64()?;
        }
        if has(field::TID) {
            (self.pid, self.tid) = (input.u32()? as i32, input.u32()? as i32);
        }
        if has(field::TIME) {
            self.time = Some(input.u64()?);
        }
        // Testing for groups of fields saves most of the jumps in a small sample.
        if has(field::ADDR | field::ID | field::STREAM_ID | field::CPU) {
            if has(field::ADDR) {
                self.data_address = Some(input.u64()?).filter(|&address| address != 0);
            }
            input.u64_if(has(field::ID))?;
            input.u64_if(has(field::STREAM_ID))?;
            if has(field::CPU) {
                self.cpu = Some((input.u32()?, input.u32()?).0);
            }
        }
        self.period = if has(field::PERIOD) { input.u64()? } else { attr.fixed_period() };
        if has(VARIABLE_FIELDS) {
            self.parse_variable_fields(&mut input)?;
        }
        if has(field::WEIGHT | field::WEIGHT_STRUCT) {
            self.weight = Some(split_weight(input.u64()?, has(field::WEIGHT_STRUCT)));
        }
        if !has(field::DATA_SRC | field::TRANSACTION | field::REGS_INTR | field::PHYS_ADDR) {
            return Some(());
        }
        if has(field::DATA_SRC) {
            self.data_source = Some(DataSource(input.u64()?));
        }
        input.u64_if(has(field::TRANSACTION))?;
        if has(field::REGS_INTR) {
            self.interrupt_registers =
                parse_registers(&mut input, attr.interrupt_registers, &mut self.has_unknown_registers)?;
        }
        if has(field::PHYS_ADDR) {
            self.physical_address = Some(input.u64()?).filter(|&address| address != 0);
        }
        Some(())
    }

    #[inline(always)]
    fn parse_variable_fields(&mut self, input: &mut Input<'a>) -> Option<()> {
        let attr = &self.event.attr;
        let has = |field| attr.sample_type & field != 0;
        if has(field::READ) {
            self.reading = Some(parse_reading(input, attr.read_format)?);
        }
        if has(field::CALLCHAIN) {
            let frames = input.u64()?;
            self.callchain = Callchain { entries: input.words(frames)?, deferred: Words::default() };
        }
        if has(field::RAW) {
            let size = input.u32()?;
            input.take(size.into())?;
        }
        if has(field::BRANCH_STACK) {
            skip_branches(input, attr.branch_sample_type)?;
        }
        if has(field::REGS_USER) {
            self.user_registers =
                parse_registers(input, attr.user_registers, &mut self.has_unknown_registers)?;
        }
        if has(field::STACK_USER) {
            self.user_stack = parse_stack(input)?;
        }
        Some(())
    }
}

#[inline]
fn split_weight(word: u64, is_struct: bool) -> Weight {
    if !is_struct {
        return Weight { latency: word, ..Weight::default() };
    }
    Weight {
        latency: word & 0xffff_ffff,
        instruction_latency: (word >> 32) as u16,
        retire_latency: (word >> 48) as u16,
    }
}

#[inline(always)]
pub(crate) fn parse_reading<'a>(input: &mut Input<'a>, format: u64) -> Option<Reading<'a>> {
    let has = |bit| format & bit != 0;
    let first = input.u64()?;
    let (enabled, running) = (input.u64_if(has(read::TIME_ENABLED))?, input.u64_if(has(read::TIME_RUNNING))?);
    let (has_ids, extra) = (has(read::ID), u64::from(has(read::ID)) + u64::from(has(read::LOST)));
    let times = enabled.zip(running).unwrap_or_default();
    Some(if has(read::GROUP) {
        let members = input.words(first.checked_mul(1 + extra)?)?;
        Reading::group(members, 1 + extra as usize, has_ids, times)
    } else {
        Reading::single(first, input.words(extra)?, has_ids, times)
    })
}

#[inline(always)]
fn skip_branches(input: &mut Input, format: u64) -> Option<()> {
    let count = input.u64()?;
    input.u64_if(format & branch::HW_INDEX != 0)?;
    input.words(count.checked_mul(if format & branch::COUNTERS != 0 { 4 } else { 3 })?)?;
    Some(())
}

/// Kernel threads have no user registers: then only the ABI word is there, and is 0.
#[inline(always)]
fn parse_registers<'a>(
    input: &mut Input<'a>,
    mask: u64,
    is_unknown: &mut bool,
) -> Option<Option<Registers<'a>>> {
    Some(match input.u64()? {
        0 => None,
        abi @ (1 | 2) => {
            Some(Registers { mask, values: input.words(mask.count_ones().into())?, is_32_bit: abi == 1 })
        }
        // Such as with vector registers after the general ones.
        _ => {
            *is_unknown = true;
            return None;
        }
    })
}

#[inline(always)]
fn parse_stack<'a>(input: &mut Input<'a>) -> Option<Words<'a>> {
    let size = input.u64()?;
    let reserved = input.take(size)?;
    let filled = input.u64_if(size != 0)?.unwrap_or(0);
    Some(Words::new(reserved.get(..filled.min(size) as usize)?, input.order))
}
