//! `perf_event_attr`, in every size that it has had.

use crate::abi::flag;
use crate::bytes::{ByteOrder, Input, Output};

const PRECISE_SHIFT: u32 = 15;

/// What the kernel was asked to count and to put in each sample: a `perf_event_attr`.
///
/// Fields that an old recording lacks are zero. See [`abi`](crate::abi) for the bits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attr {
    /// The PMU's number (`type`).
    pub pmu: u32,
    pub config: u64,
    /// Events per sample, or samples per second if [`flag::FREQ`] is set; 0 if it only counts.
    pub period_or_frequency: u64,
    pub sample_type: u64,
    /// The layout of counter values.
    pub read_format: u64,
    /// The one-bit options, and `precise_ip`.
    pub flags: u64,
    /// Samples, or bytes if [`flag::WATERMARK`] is set, after which the recorder is woken.
    pub wakeup: u32,
    pub breakpoint_type: u32,
    /// More of `config`, or a breakpoint's address.
    pub config1: u64,
    /// More of `config`, or a breakpoint's length.
    pub config2: u64,
    pub branch_sample_type: u64,
    /// The user registers in each sample, as a mask.
    pub user_registers: u64,
    pub user_stack_size: u32,
    pub clock: u32,
    /// The registers at the interrupt in each sample, as a mask.
    pub interrupt_registers: u64,
    /// The most frames in a call chain; 0 for the system's limit.
    pub most_frames: u16,
}

impl Attr {
    /// The size that we write: the largest that perf 5.13 to 6.2 accept.
    pub const SIZE: usize = 128;
    pub(crate) const FIRST_SIZE: usize = 64;

    /// An event with no options.
    pub fn new(pmu: u32, config: u64) -> Self {
        Self { pmu, config, ..Self::default() }
    }

    #[inline]
    pub fn has(&self, flags: u64) -> bool {
        self.flags & flags != 0
    }

    pub fn set(&mut self, flags: u64, on: bool) {
        self.flags = if on { self.flags | flags } else { self.flags & !flags };
    }

    #[inline]
    pub fn samples(&self, fields: u64) -> bool {
        self.sample_type & fields != 0
    }

    /// The precision that was asked for, from 0 to 3.
    pub fn precise_ip(&self) -> u8 {
        (self.flags >> PRECISE_SHIFT & 3) as u8
    }

    /// Asks for a precision from 0 to 3.
    pub fn set_precise_ip(&mut self, level: u8) {
        self.flags = self.flags & !(3 << PRECISE_SHIFT) | u64::from(level.min(3)) << PRECISE_SHIFT;
    }

    /// The structure as this machine's `perf_event_open` takes it.
    pub fn to_native_bytes(&self) -> Vec<u8> {
        let mut out = Output::new(ByteOrder::default());
        self.encode(&mut out);
        out.bytes
    }

    /// The period of a sample that carries none.
    pub(crate) fn fixed_period(&self) -> u64 {
        if self.has(flag::FREQ) { 1 } else { self.period_or_frequency.max(1) }
    }

    pub(crate) fn parse(bytes: &[u8], order: ByteOrder) -> Option<Self> {
        let mut padded = [0; Self::SIZE];
        let known = bytes.len().min(Self::SIZE);
        padded[..known].copy_from_slice(&bytes[..known]);
        let mut input = Input::new(&padded, order);
        let (pmu, _size) = (input.u32()?, input.u32()?);
        let attr = Self {
            pmu,
            config: input.u64()?,
            period_or_frequency: input.u64()?,
            sample_type: input.u64()?,
            read_format: input.u64()?,
            flags: match order {
                ByteOrder::Little => input.u64()?,
                ByteOrder::Big => swap_precise_bits(input.u64()?.reverse_bits()),
            },
            wakeup: input.u32()?,
            breakpoint_type: input.u32()?,
            config1: input.u64()?,
            config2: input.u64()?,
            branch_sample_type: input.u64()?,
            user_registers: input.u64()?,
            user_stack_size: input.u32()?,
            clock: input.u32()?,
            interrupt_registers: input.u64()?,
            most_frames: input.u32().and_then(|_aux_watermark| input.u16())?,
        };
        (bytes.len() >= Self::FIRST_SIZE).then_some(attr)
    }

    pub(crate) fn encode(&self, out: &mut Output) {
        let flags = match out.order {
            ByteOrder::Little => self.flags,
            ByteOrder::Big => swap_precise_bits(self.flags).reverse_bits(),
        };
        out.u32(self.pmu).u32(Self::SIZE as u32);
        out.words(&[self.config, self.period_or_frequency, self.sample_type, self.read_format, flags]);
        out.u32(self.wakeup).u32(self.breakpoint_type);
        out.words(&[self.config1, self.config2, self.branch_sample_type, self.user_registers]);
        out.u32(self.user_stack_size).u32(self.clock).u64(self.interrupt_registers);
        out.zeros(4).u16(self.most_frames).zeros(18);
    }
}

/// Big-endian compilers lay bit fields out from the top, which mirrors their order but not the bits
/// within each. `precise_ip` is the only one wider than a bit.
fn swap_precise_bits(flags: u64) -> u64 {
    let differ = (flags >> PRECISE_SHIFT ^ flags >> (PRECISE_SHIFT + 1)) & 1;
    flags ^ (differ * 3) << PRECISE_SHIFT
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn big_endian_bit_fields_start_at_the_top() {
        let mut bytes = [0; 64];
        // `disabled`, then `precise_ip` = 2, whose high bit ends the second byte.
        bytes[40..43].copy_from_slice(&[0x80, 0x01, 0x00]);
        let attr = Attr::parse(&bytes, ByteOrder::Big).unwrap();
        assert!(attr.has(flag::DISABLED));
        assert_eq!(attr.precise_ip(), 2);
    }
}
