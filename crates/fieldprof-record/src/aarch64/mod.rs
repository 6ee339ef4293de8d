//! What the recorder knows of Arm's Statistical Profiling Extension (SPE), which writes its samples
//! into a buffer of its own. Each answer follows from what sysfs lists.

#[cfg(test)]
mod tests;

use crate::events::{Member, set_term};
use crate::host::{Host, Pmu};
use crate::options::Rate;

const PMU_PREFIX: &str = "arm_spe";
/// Operations. A busy core then samples a few thousand loads and stores in a second.
const USUAL_PERIOD: u64 = 1 << 18;
/// SPE takes no frequency. One is turned into a period as if a core loaded or stored this often in a second.
const ACCESSES_PER_SECOND: u64 = 1_000_000_000;
/// The hardware ignores the low bits of a period, and has 32 in all.
const PERIOD_STEP: u64 = 256;

pub fn is_trace(pmu: &str) -> bool {
    pmu.starts_with(PMU_PREFIX)
}

/// Where only some cores have it, the others would go unsampled, so it has to be asked for.
pub fn memory_events(machine: &Host) -> Option<(&'static str, String)> {
    let is_everywhere = |pmu: &&Pmu| is_trace(&pmu.name) && machine.cpus_of(pmu) == machine.online;
    let pmu = machine.pmus.iter().find(is_everywhere)?;
    Some(("loads and stores (Arm SPE)", format!("{}/load_filter=1,store_filter=1,jitter=1/", pmu.name)))
}

/// Sets what every trace needs, before the user's own terms.
pub fn prepare(member: &mut Member, least_latency: Option<u16>) -> Result<(), String> {
    // Without times, a trace cannot be matched with mappings and threads.
    set_term(member, "ts_enable", 1)?;
    least_latency.map_or(Ok(()), |cycles| set_term(member, "min_latency", cycles.into()))
}

pub fn period(pmu: &Pmu, asked: Option<Rate>) -> u64 {
    let period = match asked {
        None => USUAL_PERIOD,
        Some(Rate::Frequency(frequency)) => ACCESSES_PER_SECOND / frequency.max(1),
        Some(Rate::Period(period)) => period,
    };
    let least = pmu.capabilities.get("min_interval").and_then(|least| least.parse().ok());
    period.max(least.unwrap_or(PERIOD_STEP)).min(u32::MAX.into()) / PERIOD_STEP * PERIOD_STEP
}
