//! What was counted, and how far a sample's address can be trusted.

use crate::abi::{breakpoint, flag, hardware, pmu, software};
use crate::attr::Attr;

/// How a sample's instruction pointer relates to the instruction that caused it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Precision {
    Exact,
    /// It is the instruction executed next.
    ConstantSkid,
    /// It is some later instruction. Timers are in this class: see [`Event::is_timer`].
    UnknownSkid,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The name in the recording, or one made up from the attributes. Untrusted text.
    pub name: String,
    /// What the kernel was asked for.
    pub attr: Attr,
    /// The kernel's ids for this event, one for each CPU or thread that it was opened on.
    pub ids: Vec<u64>,
}

impl Event {
    /// An event with no ids yet.
    pub fn new(name: impl Into<String>, attr: Attr) -> Self {
        Self { name: name.into(), attr, ids: Vec::new() }
    }

    pub(crate) fn unnamed(attr: Attr, ids: Vec<u64>) -> Self {
        Self { name: made_up_name(&attr), attr, ids }
    }

    /// Whether this is `cpu-clock` or `task-clock`, whose period is in nanoseconds and whose samples
    /// land just after the instruction that stalled.
    #[inline]
    pub fn is_timer(&self) -> bool {
        self.attr.pmu == pmu::SOFTWARE
            && matches!(self.attr.config, software::CPU_CLOCK | software::TASK_CLOCK)
    }

    /// Whether this event never samples, and only carries mappings and thread names.
    pub fn is_dummy(&self) -> bool {
        self.attr.pmu == pmu::SOFTWARE && self.attr.config == software::DUMMY
    }

    /// Whether samples name their instruction with no help from the hardware, as faults do.
    pub fn is_exact_by_nature(&self) -> bool {
        use software::{ALIGNMENT_FAULTS, EMULATION_FAULTS, MAJOR_FAULTS, MINOR_FAULTS, PAGE_FAULTS};
        match self.attr.pmu {
            pmu::SOFTWARE => matches!(
                self.attr.config,
                PAGE_FAULTS | MINOR_FAULTS | MAJOR_FAULTS | ALIGNMENT_FAULTS | EMULATION_FAULTS
            ),
            pmu::BREAKPOINT => self.attr.breakpoint_type == breakpoint::EXECUTE,
            _ => false,
        }
    }

    /// The precision of samples that the kernel did not mark exact. Unless precise sampling has a
    /// constant skid on the processor, an unmarked sample is an ordinary interrupt.
    pub(crate) fn unmarked_precision(&self, has_constant_skid: bool) -> Precision {
        match self.attr.pmu {
            _ if self.is_exact_by_nature() => Precision::Exact,
            pmu::BREAKPOINT => Precision::ConstantSkid,
            pmu::SOFTWARE | pmu::TRACEPOINT => Precision::UnknownSkid,
            _ if has_constant_skid && self.attr.precise_ip() > 0 => Precision::ConstantSkid,
            _ => Precision::UnknownSkid,
        }
    }
}

/// A name in perf's syntax, for recordings that have none.
fn made_up_name(attr: &Attr) -> String {
    let named = |names: &[&str]| names.get(attr.config as u32 as usize).map(|name| name.to_string());
    let base = match attr.pmu {
        pmu::HARDWARE => named(hardware::NAMES),
        pmu::SOFTWARE => named(software::NAMES),
        pmu::TRACEPOINT => return "unknown tracepoint".into(),
        pmu::RAW => Some(format!("r{:x}", attr.config)),
        pmu::BREAKPOINT => Some(format!("mem:{:#x}", attr.config1)),
        _ => None,
    };
    let base = base.unwrap_or_else(|| format!("pmu{}/config={:#x}/", attr.pmu, attr.config));
    let included = |choices: &[(u64, char)]| -> String {
        choices.iter().filter(|choice| !attr.has(choice.0)).map(|choice| choice.1).collect()
    };
    let mut modifiers = String::new();
    if attr.has(flag::EXCLUDE_KERNEL | flag::EXCLUDE_USER | flag::EXCLUDE_HV) {
        modifiers =
            included(&[(flag::EXCLUDE_KERNEL, 'k'), (flag::EXCLUDE_USER, 'u'), (flag::EXCLUDE_HV, 'h')]);
    }
    modifiers += &"p".repeat(attr.precise_ip().into());
    // In perf's syntax a bare name leaves guests out, and any other modifier lets them in.
    if attr.has(flag::EXCLUDE_HOST) || attr.has(flag::EXCLUDE_GUEST) != modifiers.is_empty() {
        modifiers += &included(&[(flag::EXCLUDE_HOST, 'H'), (flag::EXCLUDE_GUEST, 'G')]);
    }
    if modifiers.is_empty() { base } else { format!("{base}:{modifiers}") }
}
