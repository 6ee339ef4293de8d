//! What the recorder knows of x86-64 processors. Each answer follows from what sysfs lists, so on
//! other architectures the hooks find nothing to do.

#[cfg(all(test, target_arch = "x86_64"))]
mod tests;

use crate::events::{Member, named_event};
use crate::host::{Host, Pmu};

/// The term that holds the least latency of sampled loads.
pub const LATENCY_TERM: &str = "ldlat";
/// The term that lets a PMU without privilege filters leave out the kernel in software.
pub const FILTER_TERM: &str = "swfilt";

const LOADS: &str = "mem-loads";
const STORES: &str = "mem-stores";
const LOADS_HELPER: &str = "mem-loads-aux";
const SLOTS: &str = "slots";
const IBS: &str = "ibs_op";
/// The event select and unit mask, which identify an event whatever its other terms.
const EVENT_BITS: u64 = 0xffff;
/// Topdown metrics are pseudo-events with these unit masks and an event select of 0.
const METRIC_MASKS: std::ops::RangeInclusive<u64> = 0x80..=0x87;

/// Ways to sample memory accesses, best first: what each is, and its events.
pub fn memory_events(machine: &Host) -> Vec<(&'static str, String)> {
    let listed = |name| machine.cores().any(|pmu| pmu.events.contains_key(name));
    let choices = [
        (listed(LOADS) && listed(STORES), "loads and stores (Intel PEBS)", format!("{LOADS},{STORES}")),
        (listed(LOADS), "loads (Intel PEBS)", LOADS.into()),
        (machine.pmu(IBS).is_some(), "micro-operations (AMD IBS)", format!("{IBS}//")),
    ];
    choices.into_iter().filter(|choice| choice.0).map(|choice| (choice.1, choice.2)).collect()
}

/// Whether the member is its PMU's event `name`, however it was spelled.
pub fn is_event(member: &Member, name: &str) -> bool {
    let is_same = |pmu: &Pmu| {
        let named = named_event(pmu, name);
        named.is_some_and(|attr| {
            attr.pmu == member.attr.pmu && (attr.config ^ member.attr.config) & EVENT_BITS == 0
        })
    };
    member.pmu.is_some_and(is_same)
}

fn is_metric(member: &Member) -> bool {
    let config = member.attr.config;
    member.pmu.is_some_and(|pmu| pmu.events.contains_key(SLOTS) && pmu.number == member.attr.pmu)
        && config & 0xff == 0
        && METRIC_MASKS.contains(&(config >> 8 & 0xff))
}

/// Whether the event is the one that [`LATENCY_TERM`] applies to.
pub fn samples_loads(member: &Member) -> bool {
    is_event(member, LOADS)
}

/// Whether the event only works with precise sampling.
pub fn needs_precision(member: &Member) -> bool {
    is_event(member, LOADS) || is_event(member, STORES)
}

/// The highest precision worth asking for. At `:ppp` an Atom core has one counter only, on which loads
/// and stores would take turns. `:pp` is as exact.
pub fn most_precision(member: &Member) -> u8 {
    if needs_precision(member) { 2 } else { 3 }
}

/// Whether the event may be served by a PMU that cannot leave out the kernel. AMD hands precise events to IBS.
pub fn may_lack_filters(machine: &Host, member: &Member, is_precise: bool) -> bool {
    member.pmu.is_some_and(|pmu| !pmu.is_core || (is_precise && machine.pmu(IBS).is_some()))
}

/// Whether the event marks its samples exact without being asked to.
pub fn is_always_precise(member: &Member) -> bool {
    member.pmu.is_some_and(|pmu| pmu.name == IBS)
}

/// The number that the event's fixed period must be a multiple of.
pub fn period_step(member: &Member) -> u64 {
    if is_always_precise(member) { 16 } else { 1 }
}

/// An event that a group needs ahead of its other members. It cannot sample there.
pub struct Leader<'m> {
    pub pmu: &'m Pmu,
    pub name: &'static str,
}

/// The leader hook: the events that must head `members`, in that order.
pub fn leaders<'m>(members: &[Member<'m>]) -> Vec<Leader<'m>> {
    let needed = |name, is_needed_by: fn(&Member) -> bool| {
        let pmu = members.iter().find(|member| is_needed_by(member))?.pmu?;
        pmu.events.contains_key(name).then_some(Leader { pmu, name })
    };
    [needed(SLOTS, is_metric), needed(LOADS_HELPER, samples_loads)].into_iter().flatten().collect()
}

pub fn only_counts(member: &Member) -> bool {
    is_metric(member)
}
