//! The events of x86-64 processors.

use crate::abi::{flag, pmu, sample, software};
use crate::attr::Attr;
use crate::event::Event;
use crate::header::Header;

/// The raw code of Intel's sampling of loads by their latency.
const LOAD_LATENCY: u64 = 0x1cd;
/// The sixteen general registers and the instruction pointer.
const REGISTERS: u64 = 0xff_01ff;

impl Event {
    /// A 4 kHz timer whose samples hold thread, time, CPU, period, x86 user registers and stack.
    pub fn timer() -> Self {
        let mut attr = Self::synthetic(pmu::SOFTWARE, software::CPU_CLOCK);
        attr.period_or_frequency = 250_000;
        attr.sample_type |= sample::REGS_USER | sample::STACK_USER;
        (attr.user_registers, attr.user_stack_size) = (REGISTERS, 256);
        Self::new("cpu-clock", attr)
    }

    /// A precise hardware event whose samples hold thread, time, CPU, period and memory detail.
    pub fn precise(name: &str) -> Self {
        let mut attr = Self::synthetic(pmu::RAW, LOAD_LATENCY);
        attr.sample_type |= sample::ADDR | sample::WEIGHT_STRUCT | sample::DATA_SRC;
        attr.set_precise_ip(2);
        Self::new(name, attr)
    }

    fn synthetic(pmu: u32, config: u64) -> Attr {
        use sample::{CPU, IDENTIFIER, IP, PERIOD, TID, TIME};
        Attr {
            period_or_frequency: 1,
            sample_type: IDENTIFIER | IP | TID | TIME | CPU | PERIOD,
            flags: flag::SAMPLE_ID_ALL,
            ..Attr::new(pmu, config)
        }
    }

    /// Whether it is Intel's precise sampling of loads, under its name or its raw code.
    pub fn samples_loads(&self) -> bool {
        let is_hardware = !matches!(self.attr.pmu, pmu::SOFTWARE | pmu::TRACEPOINT | pmu::BREAKPOINT);
        let has_code = self.attr.samples(sample::DATA_SRC) && self.attr.config & 0xffff == LOAD_LATENCY;
        let name = self.name.to_lowercase();
        is_hardware
            && self.attr.precise_ip() > 0
            && (name.contains("load") || has_code && !name.contains("store"))
    }
}

impl Header {
    /// Whether precise samples have a constant skid, as they do unless the processor is known not to be Intel's.
    pub(crate) fn has_constant_skid(&self) -> bool {
        self.arch.as_deref().is_none_or(|arch| matches!(arch, "x86_64" | "i386" | "i586" | "i686"))
            && self.cpu_id.as_deref().is_none_or(|id| id.contains("Intel"))
    }
}
