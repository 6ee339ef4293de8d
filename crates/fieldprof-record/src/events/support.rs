//! What the kernel permits and understands, found by asking it.

use std::io;

use fieldprof_perfdata::Attr;
use fieldprof_perfdata::abi::{flag, pmu, read, sample, software};

use crate::error::{Error, Result};
use crate::host::Host;

/// None, on a processor whose code is not decoded.
pub(crate) fn sampled_registers() -> u64 {
    fieldprof_isa::named(std::env::consts::ARCH).map_or(0, |architecture| architecture.sampling().mask)
}

/// Why the kernel would not open an event: an `errno`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Refusal(pub i32);

impl Refusal {
    pub fn is_permission(self) -> bool {
        matches!(self.0, libc::EACCES | libc::EPERM)
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self(error.raw_os_error().unwrap_or(libc::EINVAL))
    }
}

/// Opens a group on one CPU and closes it again. Tests stand in for the kernel here.
pub(crate) trait Probe {
    fn try_open(&self, group: &[Attr], cpu: u32, whole_cpu: bool) -> std::result::Result<(), Refusal>;
}

/// What does not depend on the event.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Support {
    pub kernel: bool,
    pub whole_cpus: bool,
    /// Those of the optional attribute flags that the kernel knows.
    pub tracking_flags: u64,
    pub read_format: u64,
    /// The better of the two forms of weight.
    pub weight: u64,
    /// Whether new threads can inherit a group that is read with each sample (Linux 6.12).
    pub inherited_reads: bool,
    /// Whether the registers at the interrupt can be sampled, which a kernel in lockdown refuses.
    pub interrupt_registers: bool,
}

impl Support {
    pub fn find(machine: &Host, probe: &dyn Probe) -> Result<Self> {
        let cpu = machine.online.0.first().copied().unwrap_or(0);
        let try_with = |whole_cpu, change: &dyn Fn(&mut Attr)| {
            let mut attr = Attr::new(pmu::SOFTWARE, software::DUMMY);
            attr.flags = flag::DISABLED | flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV;
            change(&mut attr);
            probe.try_open(&[attr], cpu, whole_cpu)
        };
        try_with(false, &|_| {}).map_err(|refusal| refused_altogether(machine, refusal))?;
        let accepts = |change: &dyn Fn(&mut Attr)| try_with(false, change).is_ok();
        let known_flag = |bit| if accepts(&|attr| attr.set(bit, true)) { bit } else { 0 };
        let lost = if accepts(&|attr| attr.read_format = read::LOST) { read::LOST } else { 0 };
        let has_weight_struct = accepts(&|attr| attr.sample_type = sample::WEIGHT_STRUCT);
        Ok(Self {
            kernel: accepts(&|attr| attr.set(flag::EXCLUDE_KERNEL, false)),
            whole_cpus: try_with(true, &|_| {}).is_ok(),
            tracking_flags: known_flag(flag::BUILD_ID) | known_flag(flag::KSYMBOL),
            read_format: read::GROUP | read::ID | read::TIME_ENABLED | read::TIME_RUNNING | lost,
            weight: if has_weight_struct { sample::WEIGHT_STRUCT } else { sample::WEIGHT },
            inherited_reads: accepts(&|attr| {
                attr.set(flag::INHERIT, true);
                attr.sample_type = sample::READ | sample::TID;
            }),
            interrupt_registers: accepts(&|attr| {
                (attr.sample_type, attr.interrupt_registers) = (sample::REGS_INTR, sampled_registers());
            }),
        })
    }
}

fn refused_altogether(machine: &Host, refusal: Refusal) -> Error {
    match refusal.0 {
        _ if refusal.is_permission() => {
            Error::Unavailable(format!("sampling is not permitted: {}", machine.permission_remedy(2)))
        }
        libc::ENOSYS | libc::ENODEV | libc::ENOENT => Error::Unavailable(
            "this kernel or sandbox has no perf_event_open; record on a kernel with CONFIG_PERF_EVENTS"
                .into(),
        ),
        libc::EMFILE => Error::Unavailable("too many open files; raise the limit with `ulimit -n`".into()),
        errno => Error::system("cannot open a perf event")(io::Error::from_raw_os_error(errno)),
    }
}
