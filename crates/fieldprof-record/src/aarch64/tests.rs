//! The choice of SPE on a machine that is not at hand.

use fieldprof_perfdata::abi::{flag, sample};

use crate::events::simulated::machine;
use crate::{Options, Rate};

#[test]
fn spe_is_the_default_with_a_dummy_event_that_follows_threads() {
    let mut neoverse = machine("neoverse-n1");
    neoverse.paranoid = 2;
    let plan = neoverse.plan("").unwrap();
    let [trace, tracker] = &Vec::from_iter(plan.events().map(|event| event.attr.clone()))[..] else {
        panic!("{plan:?}")
    };
    assert_eq!((trace.pmu, trace.config, trace.period_or_frequency), (9, 1 | 1 << 16 | 3 << 33, 1 << 18));
    assert!(
        trace.has(flag::EXCLUDE_KERNEL)
            && !trace.has(flag::FREQ | flag::MMAP)
            && !trace.samples(sample::REGS_USER)
    );
    assert!(tracker.has(flag::CONTEXT_SWITCH) && tracker.has(flag::MMAP) && tracker.samples(sample::CPU));
    assert_eq!((plan.trace(), &plan.warnings[..]), (Some(0), &[][..]));
    assert!(
        plan.describe().ends_with("every 262144 operations (exact) in user space"),
        "{}",
        plan.describe()
    );
    assert_eq!(neoverse.machine.cpu_id.as_deref(), Some("0x00000000413fd0c1"));
}

#[test]
fn rates_become_periods_that_the_hardware_has() {
    for (rate, period) in
        [(Rate::Period(1), 1024), (Rate::Period(70_000), 69_888), (Rate::Frequency(1000), 999_936)]
    {
        let change = |options: &mut Options| (options.rate, options.load_latency) = (Some(rate), Some(50));
        let plan = machine("neoverse-n1").plan_with(change).unwrap();
        let attr = &plan.events().next().unwrap().attr;
        assert_eq!((attr.period_or_frequency, attr.config2, plan.warnings.len()), (period, 50, 0));
    }
}

#[test]
fn the_timer_stands_in_where_spe_is_busy_or_on_some_cores_only() {
    let mut busy = machine("neoverse-n1");
    busy.is_busy = true;
    let plan = busy.plan("").unwrap();
    assert!(
        plan.describe().starts_with("cpu-clock") && plan.warnings[0].contains("exclusive use"),
        "{plan:?}"
    );

    let mut mixed = machine("neoverse-n1");
    mixed.machine.pmus.last_mut().unwrap().cpus = "2-3".parse().ok();
    assert!(mixed.plan("").unwrap().describe().starts_with("cpu-clock"));
    assert_eq!(mixed.plan("arm_spe_0//").unwrap().groups[0].cpus.to_string(), "2-3");
}

#[test]
fn a_trace_stands_alone() {
    let neoverse = machine("neoverse-n1");
    assert!(neoverse.plan("{arm_spe_0//,cpu-clock}").unwrap_err().contains("group"));
    assert!(neoverse.plan("arm_spe_0//,arm_spe_0/jitter=1/").unwrap_err().contains("only one"));
    assert_eq!(neoverse.plan("cpu-clock,arm_spe_0//").unwrap().trace(), Some(1));
}
