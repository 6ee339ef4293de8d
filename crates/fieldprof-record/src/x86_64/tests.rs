//! Event choice on machines that are not at hand.

use std::fs;

use fieldprof_perfdata::Attr;
use fieldprof_perfdata::abi::flag::*;
use fieldprof_perfdata::abi::{read, sample as field};

use crate::events::Plan;
use crate::events::simulated::{Simulated, machine};
use crate::{Host, Rate};

/// A line for each group: its CPUs, then each event's name, PMU, `config`, `config1`, and precision if it samples.
fn outline(plan: &Plan) -> Vec<String> {
    let event = |event: &fieldprof_perfdata::Event| {
        let Attr { pmu, config, config1, period_or_frequency, .. } = event.attr;
        let role =
            if period_or_frequency > 0 { format!("p{}", event.attr.precise_ip()) } else { "counts".into() };
        format!("{} {pmu} {config:#x} {config1} {role}", event.name)
    };
    let group =
        |group: &crate::events::PlannedGroup| group.events.iter().map(event).collect::<Vec<_>>().join(" + ");
    plan.groups.iter().map(|it| format!("{}: {}", it.cpus, group(it))).collect()
}

const TRACKING: u64 = MMAP | MMAP2 | MMAP_DATA | COMM | COMM_EXEC | TASK | BUILD_ID;
const USER_ONLY: u64 = EXCLUDE_KERNEL | EXCLUDE_HV | EXCLUDE_GUEST;
const MEMORY: u64 = field::ADDR | field::DATA_SRC | field::WEIGHT_STRUCT;

/// The whole of a leading, sampling event at the default rate.
fn sampler(pmu: u32, config: u64, config1: u64, precise: u8, flags: u64, fields: u64) -> Attr {
    use field::{CPU, IDENTIFIER, IP, PERIOD, REGS_USER, STACK_USER, TID, TIME};
    let mut attr = Attr::new(pmu, config);
    (attr.config1, attr.period_or_frequency) = (config1, 1201);
    attr.sample_type = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | REGS_USER | STACK_USER | fields;
    attr.read_format = read::ID | read::TIME_ENABLED | read::TIME_RUNNING | read::LOST;
    attr.flags = DISABLED | INHERIT | FREQ | SAMPLE_ID_ALL | flags;
    (attr.user_registers, attr.user_stack_size) = (0xff_01ff, 1088);
    attr.set_precise_ip(precise);
    if fields & field::DATA_SRC != 0 {
        attr.sample_type |= field::REGS_INTR | field::CALLCHAIN;
        attr.set(EXCLUDE_CALLCHAIN_KERNEL, true);
        (attr.interrupt_registers, attr.most_frames) = (0xff_01ff, 1);
    }
    attr
}

fn attrs(plan: &Plan) -> Vec<Attr> {
    plan.events().map(|event| event.attr.clone()).collect()
}

#[test]
fn skylake_samples_loads_and_stores() {
    let plan = machine("skylake").plan("").unwrap();
    let loads = sampler(4, 0x1cd, 30, 2, USER_ONLY | TRACKING, MEMORY);
    assert_eq!(attrs(&plan), [loads, sampler(4, 0x82d0, 0, 2, USER_ONLY, MEMORY)]);
    assert_eq!(plan.describe(), "mem-loads, mem-stores at 1201 Hz (exact, :pp) in user space");
}

#[test]
fn sapphire_rapids_puts_its_helper_before_the_loads() {
    let plan = machine("sapphire-rapids").plan_with(|options| options.load_latency = Some(64)).unwrap();
    let expected = [
        "0-111: mem-loads-aux 4 0x8203 0 counts + mem-loads 4 0x1cd 64 p2",
        "0-111: mem-stores 4 0x2cd 0 p2",
    ];
    assert_eq!(outline(&plan), expected);
    let mut loads = sampler(4, 0x1cd, 64, 2, USER_ONLY, MEMORY);
    loads.set(DISABLED, false);
    assert_eq!(attrs(&plan)[1], loads);
    assert_eq!(attrs(&plan)[0].flags, DISABLED | INHERIT | SAMPLE_ID_ALL | USER_ONLY | TRACKING);
    assert_eq!(plan.warnings, [""; 0]);
}

#[test]
fn alder_lake_has_events_for_each_type_of_core() {
    let alder_lake = machine("alder-lake");
    let plan = alder_lake.plan("").unwrap();
    let expected = [
        "0-15: cpu_core/mem-loads-aux/ 4 0x8203 0 counts + cpu_core/mem-loads/ 4 0x1cd 30 p2",
        "16-23: cpu_atom/mem-loads/ 10 0x5d0 30 p2",
        "0-15: cpu_core/mem-stores/ 4 0x2cd 0 p2",
        "16-23: cpu_atom/mem-stores/ 10 0x6d0 0 p2",
        "0-23: dummy:u 1 0x9 0 counts",
    ];
    assert_eq!(outline(&plan), expected);
    assert_eq!(attrs(&plan)[2], sampler(10, 0x5d0, 30, 2, USER_ONLY, MEMORY));
    assert_eq!(attrs(&plan)[5].flags & TRACKING, TRACKING);

    let expected = [
        "0-15: cpu_core/cycles/pp 0 0x400000000 0 p2 + cpu_core/r1a8/ 4 0x1a8 0 p0",
        "16-23: cpu_atom/cycles/pp 0 0xa00000000 0 p2 + cpu_atom/r1a8/ 10 0x1a8 0 p0",
    ];
    assert_eq!(outline(&alder_lake.plan("{cycles:pp,r1a8}").unwrap())[..2], expected);
    assert!(alder_lake.plan("{cpu_core/cycles/,cpu_atom/cycles/}").unwrap_err().contains("one type of core"));
}

#[test]
fn zen_4_uses_ibs_if_permitted() {
    let mut zen = machine("zen-4");
    let plan = zen.plan("").unwrap();
    assert_eq!(attrs(&plan), [sampler(11, 0, 0, 0, TRACKING, MEMORY)]);
    assert!(plan.has_stray_kernel_samples());
    assert_eq!(plan.describe(), "ibs_op// at 1201 Hz (exact) in user space");
    let plan = zen.plan_with(|options| options.rate = Some(Rate::Period(10_001))).unwrap();
    assert_eq!(attrs(&plan)[0].period_or_frequency, 10_016);
    assert_eq!(
        outline(&zen.plan("cpu/event=0x1c2,umask=7/").unwrap()),
        ["0-31: cpu/event=0x1c2,umask=7/ 4 0x1000007c2 0 p0"]
    );

    zen.paranoid = 2;
    let plan = zen.plan("").unwrap();
    assert_eq!(attrs(&plan), [sampler(1, 0, 0, 0, USER_ONLY | TRACKING, 0)]);
    let [warning] = &plan.warnings[..] else { panic!("{:?}", plan.warnings) };
    assert!(warning.contains("AMD IBS") && warning.contains("perf_event_paranoid=1"), "{warning}");
    assert!(zen.plan("ibs_op//").unwrap_err().contains("CAP_PERFMON"));
}

#[test]
fn a_virtual_machine_uses_the_timer() {
    let vm = machine("vm");
    assert_eq!(attrs(&vm.plan("").unwrap()), [sampler(1, 0, 0, 0, USER_ONLY | TRACKING, 0)]);
    let error = vm.plan("cycles:pp").unwrap_err();
    assert!(error.contains("no hardware counters") && error.contains("use -e cpu-clock"), "{error}");
    assert!(vm.plan("cpu/mem-loads/pp").unwrap_err().contains("use -e cpu-clock"));
    assert!(vm.plan("cpu-clock:upp").unwrap_err().contains("use -e cpu-clock:u instead"));
    assert_eq!(outline(&vm.plan("cpu-clock:P").unwrap()), ["0-1: cpu-clock:P 1 0x0 0 p0"]);
}

#[test]
fn precision_steps_down_unless_it_is_explicit() {
    let mut skylake = machine("skylake");
    skylake.max_precise = 1;
    assert_eq!(
        skylake.plan("").unwrap().describe(),
        "mem-loads, mem-stores at 1201 Hz (constant skid, :p) in user space"
    );
    assert_eq!(outline(&skylake.plan("cycles:P").unwrap()), ["0-7: cycles:P 0 0x0 0 p1"]);
    assert!(skylake.plan("cycles:pp").unwrap_err().contains("use -e cycles:p instead"));
    assert!(skylake.plan("cpu/mem-loads/upp").unwrap_err().contains("use -e cpu/mem-loads/up instead"));
}

#[test]
fn without_memory_events_the_timer_comes_before_cycles() {
    let mut skylake = Simulated { max_precise: 0, paranoid: 2, ..machine("skylake") };
    let plan = skylake.plan("").unwrap();
    assert_eq!(outline(&plan), ["0-7: cpu-clock 1 0x0 0 p0"]);
    let refusal = "cannot sample loads and stores (Intel PEBS): this processor or kernel does not support it";
    assert_eq!(plan.warnings, [format!("{refusal}. Going on with the timer")]);

    skylake.max_precise = 3;
    skylake.machine.pmus.iter_mut().for_each(|pmu| pmu.events.clear());
    assert_eq!(outline(&skylake.plan("").unwrap()), ["0-7: cpu-clock 1 0x0 0 p0"]);
}

#[test]
fn permission_is_not_blamed_for_what_root_cannot_have_either() {
    let skylake = Simulated { max_precise: 0, paranoid: 2, ..machine("skylake") };
    for events in ["msr/tsc/", "cycles:pp", "mem-loads", "{r1,r2,r3,r4,r5,r6,r7,r8,r9}"] {
        let error = skylake.plan(events).unwrap_err();
        assert!(!error.contains("permitted"), "{error}");
    }
    assert!(skylake.plan("{cycles,msr/tsc/}:S").unwrap_err().contains("not permitted"));
}

#[test]
fn a_kernel_in_lockdown_is_sampled_without_its_registers() {
    for name in ["vm", "skylake"] {
        let locked = Simulated { is_locked_down: true, ..machine(name) };
        let plan = locked.plan_with(|options| options.system_wide = true).unwrap();
        assert!(plan.wants_kernel() && plan.warnings.is_empty(), "{:?}", plan.warnings);
    }
}

#[test]
fn the_capability_that_is_offered_would_help() {
    let tree = tempfile::tempdir().unwrap();
    let settings = tree.path().join("proc/sys/kernel");
    fs::create_dir_all(&settings).unwrap();
    for (level, capability) in [("2", "CAP_PERFMON"), ("3", "CAP_SYS_ADMIN")] {
        fs::write(settings.join("perf_event_paranoid"), level).unwrap();
        assert!(Host::read(tree.path()).permission_remedy(1).ends_with(capability));
    }
}

#[test]
fn the_required_leader_leads_in_any_order() {
    let sapphire_rapids = machine("sapphire-rapids");
    let expected = ["0-111: slots 4 0x400 0 counts + topdown-retiring 4 0x8000 0 counts + cycles 0 0x0 0 p0"];
    for events in [
        "{slots,topdown-retiring,cycles}:S",
        "{topdown-retiring,cycles,slots}:S",
        "{topdown-retiring,cycles}",
    ] {
        let plan = sapphire_rapids.plan(events).unwrap();
        assert_eq!(outline(&plan), expected, "{events}");
        assert!(attrs(&plan)[2].samples(field::READ));
    }
    let plan = sapphire_rapids.plan("{cpu/ldlat=9,mem-loads/P,r8203}").unwrap();
    assert_eq!(outline(&plan), ["0-111: r8203 4 0x8203 0 counts + cpu/ldlat=9,mem-loads/P 4 0x1cd 9 p2"]);
    assert_eq!(outline(&sapphire_rapids.plan("slots").unwrap()), ["0-111: slots 4 0x400 0 p0"]);
}

#[test]
fn the_first_member_that_can_sample_does() {
    let skylake = machine("skylake");
    let plan = skylake.plan("{msr/tsc/,cycles,instructions}:S").unwrap();
    assert_eq!(
        outline(&plan),
        ["0-7: msr/tsc/ 9 0x0 0 counts + cycles 0 0x0 0 p0 + instructions 0 0x1 0 counts"]
    );
    assert!(skylake.plan("msr/tsc/").unwrap_err().starts_with("msr/tsc/ cannot sample"));
    let error = machine("sapphire-rapids").plan("{topdown-retiring,slots}:S").unwrap_err();
    assert!(error.starts_with("no member of {slots,topdown-retiring} can sample"), "{error}");
    assert!(
        skylake.plan("{r1,r2,r3,r4,r5,r6,r7,r8,r9}").unwrap_err().contains("more counters than there are")
    );
}

#[test]
fn terms_and_modifiers_reach_the_attributes() {
    let skylake = machine("skylake");
    let plan = skylake
        .plan("cpu/event=0xd1,umask=0x20,cmask=2,inv,period=1000,name='l3 misses'/kID,LLC-load-misses")
        .unwrap();
    assert_eq!(outline(&plan), ["0-7: l3 misses 4 0x28020d1 0 p0", "0-7: LLC-load-misses 3 0x10002 0 p0"]);
    let attr = &attrs(&plan)[0];
    assert_eq!(
        attr.flags & (EXCLUDE_USER | EXCLUDE_KERNEL | EXCLUDE_IDLE | PINNED | FREQ),
        EXCLUDE_USER | EXCLUDE_IDLE | PINNED
    );
    assert_eq!((attr.period_or_frequency, attr.samples(field::PERIOD)), (1000, false));
    assert!(skylake.plan("cpu/umask=0x100/").unwrap_err().ends_with("umask has only 8 bits"));
    assert!(skylake.plan("cpu/mask=1/").unwrap_err().contains("the terms are cmask, edge"));
    assert!(skylake.plan("gpu/event=1/").unwrap_err().contains("its PMUs are software, cpu"));
}

#[test]
fn an_old_kernel_gets_only_what_it_knows() {
    let skylake = Simulated { is_old: true, ..machine("skylake") };
    let loads = &attrs(&skylake.plan("").unwrap())[0];
    assert!(loads.samples(field::WEIGHT) && !loads.has(BUILD_ID));
    let plan = skylake.plan("{cycles,instructions}:S").unwrap();
    assert!(!attrs(&plan)[0].has(INHERIT) && plan.warnings[0].contains("Linux 6.12"));
}

#[test]
fn the_kernel_is_sampled_as_far_as_is_permitted() {
    let mut vm = machine("vm");
    let plan = vm.plan_with(|options| options.system_wide = true).unwrap();
    let flags = EXCLUDE_HV | EXCLUDE_GUEST | EXCLUDE_CALLCHAIN_USER | TRACKING | KSYMBOL;
    let mut expected = sampler(1, 0, 0, 0, flags, field::CALLCHAIN | field::REGS_INTR);
    expected.set(INHERIT, false);
    expected.interrupt_registers = 0xff_01ff;
    assert_eq!((attrs(&plan), plan.whole_cpus), (vec![expected], true));

    vm.paranoid = 2;
    for (system_wide, level) in [(true, 0), (false, 1)] {
        let plan =
            vm.plan_with(|options| (options.system_wide, options.kernel) = (system_wide, true)).unwrap();
        assert_eq!(attrs(&plan), attrs(&vm.plan("").unwrap()));
        assert!(plan.warnings[0].contains(&format!("sysctl kernel.perf_event_paranoid={level}")));
    }
    vm.paranoid = 3;
    assert!(vm.plan("").unwrap_err().starts_with("sampling is not permitted"));
}
