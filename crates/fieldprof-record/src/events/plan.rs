//! The events that the kernel has accepted.

use fieldprof_perfdata::Event;
use fieldprof_perfdata::abi::{flag, pmu, sample};

use crate::host::CpuList;

/// Events that are opened together, leader first.
#[derive(Clone, Debug)]
pub(crate) struct PlannedGroup {
    pub events: Vec<Event>,
    pub cpus: CpuList,
    /// Whether samples in the kernel are wanted. Some PMUs deliver them regardless.
    pub wants_kernel: bool,
    pub is_always_precise: bool,
    /// Whether its one event writes its samples into a buffer of its own.
    pub is_trace: bool,
    /// Whether it only reports mappings and threads, and so watches more than is sampled.
    pub is_tracker: bool,
}

/// Attributes that the kernel has accepted.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub groups: Vec<PlannedGroup>,
    pub whole_cpus: bool,
    pub warnings: Vec<String>,
}

impl Plan {
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.groups.iter().flat_map(|group| &group.events)
    }

    pub(super) fn samplers(&self) -> impl Iterator<Item = &Event> {
        self.events().filter(|event| event.attr.period_or_frequency > 0)
    }

    /// The position of the first timer that samples tasks. One on whole CPUs counts their idle time too.
    pub fn clock(&self) -> Option<usize> {
        let is_clock = |event: &Event| event.is_timer() && event.attr.period_or_frequency > 0;
        self.events().position(is_clock).filter(|_| !self.whole_cpus)
    }

    /// The position of the event that writes a trace.
    pub fn trace(&self) -> Option<usize> {
        self.groups
            .iter()
            .flat_map(|group| group.events.iter().map(|_| group.is_trace))
            .position(|is_trace| is_trace)
    }

    pub fn wants_kernel(&self) -> bool {
        self.groups.iter().any(|group| group.wants_kernel)
    }

    /// Whether the PMU delivers kernel samples that nobody asked for.
    pub fn has_stray_kernel_samples(&self) -> bool {
        !self.wants_kernel() && self.samplers().any(|event| !event.attr.has(flag::EXCLUDE_KERNEL))
    }

    /// One line on what is sampled, how often and how precisely.
    pub fn describe(&self) -> String {
        let mut parts: Vec<(Vec<&str>, String)> = Vec::new();
        for group in &self.groups {
            for event in group.events.iter().filter(|event| event.attr.period_or_frequency > 0) {
                let manner = describe_sampler(event, group);
                match parts.last_mut() {
                    Some((names, last)) if *last == manner => names.push(&event.name),
                    _ => parts.push((vec![&event.name], manner)),
                }
            }
        }
        let parts: Vec<_> =
            parts.iter().map(|(names, manner)| format!("{} {manner}", names.join(", "))).collect();
        let wants_user = self.samplers().any(|event| !event.attr.has(flag::EXCLUDE_USER));
        let place = match (wants_user, self.wants_kernel()) {
            (true, true) => "user space and the kernel",
            (true, false) => "user space",
            (false, _) => "the kernel",
        };
        format!("{} in {place}", parts.join("; "))
    }
}

fn describe_sampler(event: &Event, group: &PlannedGroup) -> String {
    let rate = match event.attr.period_or_frequency {
        frequency if event.attr.has(flag::FREQ) => format!("at {frequency} Hz"),
        period if event.is_timer() => format!("every {period} ns"),
        1 => "at every event".into(),
        period if group.is_trace => format!("every {period} operations"),
        period => format!("every {period} events"),
    };
    let precision = match event.attr.precise_ip() {
        _ if event.is_timer() => "a timer: samples land just after the access".into(),
        _ if event.is_exact_by_nature() || group.is_always_precise || group.is_trace => "exact".into(),
        _ if event.attr.pmu == pmu::BREAKPOINT => "constant skid".into(),
        0 => "unknown skid: members are approximate".into(),
        1 => "constant skid, :p".into(),
        level => format!("exact, :{}", "p".repeat(level.into())),
    };
    let others = group.events.iter().filter(|other| other.attr.period_or_frequency == 0);
    let others: Vec<_> =
        others.filter(|_| event.attr.samples(sample::READ)).map(|other| other.name.as_str()).collect();
    let reading = if others.is_empty() { String::new() } else { format!("; reading {}", others.join(", ")) };
    format!("{rate} ({precision}{reading})")
}
