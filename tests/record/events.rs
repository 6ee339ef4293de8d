//! Faults, breakpoints and groups, whose counts are known from the program.

use fieldprof_perfdata::Precision;

use crate::*;

/// `spin` touches this many new pages in each thread, and stores to `watched` as often.
const PAGES: usize = 256;

#[test]
fn page_faults_are_exact_and_have_addresses() {
    let Some(sandbox) = sandbox() else { return };
    assert!(record(&sandbox, "-e page-faults ./spin 0").contains("page-faults at every event (exact)"));
    let faults = samples(&sandbox, |sample| (sample.ip, sample.data_address.unwrap(), sample.precision));
    assert!(faults.iter().all(|fault| fault.2 == Precision::Exact));
    let longest = faults.chunk_by(|a, b| a.0 == b.0 && a.1 + 4096 == b.1).map(<[_]>::len).max();
    assert_eq!(longest, Some(PAGES));

    record(&sandbox, "-e page-faults -c 10 ./spin 0");
    let periods = samples(&sandbox, |sample| sample.period);
    assert!(periods.len() < faults.len() / 5 && periods.iter().all(|&period| period == 10));
}

#[test]
fn a_breakpoint_counts_the_stores_to_one_variable() {
    let Some(sandbox) = sandbox() else { return };
    let symbols = sandbox.run("nm", &["spin"]);
    let address = symbols.lines().find_map(|line| line.strip_suffix(" B watched")).unwrap();
    let (status, messages) =
        outcome(&mut sandbox.fieldprof(&words(&format!("record -e mem:0x{address}/8:w ./spin 0"))));
    let refusals = ["does not support it", "breakpoint registers are in use", "it is not permitted"];
    if refusals.iter().any(|refusal| messages.contains(refusal)) {
        return skip(&messages);
    }
    assert_eq!(status, Some(0), "{messages}");
    assert_eq!(samples(&sandbox, |sample| sample.precision), [Precision::ConstantSkid; PAGES]);
}

#[test]
fn a_leaders_samples_carry_each_members_gain() {
    let Some(sandbox) = sandbox().filter(|_| can_sample("inherited groups")) else { return };
    record(&sandbox, "-e {dummy,page-faults,minor-faults,task-clock}:S ./spin 0 3");
    let gains = samples(&sandbox, |sample| {
        assert_eq!((sample.event_index, sample.counters.len()), (1, 4));
        (sample.counters[1].delta, sample.counters[3].delta)
    });
    let odd: Vec<_> = gains.iter().enumerate().filter(|(_, gain)| gain.0 != 1).take(8).collect();
    assert!(
        gains.len() > 3 * PAGES && odd.is_empty(),
        "{} samples; gains other than 1: {odd:?}",
        gains.len()
    );
    assert!(gains.iter().any(|gain| gain.1 > 0));

    let info = sandbox.json(&["info"]);
    assert_eq!((number(&info["samples"]), number(&info["events"][2]["samples"])), (gains.len() as u64, 0));
    assert!(number(&info["events"][2]["count"]) >= 3 * PAGES as u64);
}

#[test]
fn several_events_are_told_apart() {
    let Some(sandbox) = sandbox() else { return };
    record(&sandbox, "-e {cpu-clock/name=tick,freq=500/,page-faults} -e major-faults -g ./spin 40");
    let events = &sandbox.json(&["info"])["events"];
    assert_eq!([0, 1, 2].map(|index| &events[index]["name"]), ["tick", "page-faults", "major-faults"]);
    assert_eq!((&events[0]["frequency"], &events[1]["group"]), (&500.into(), &0.into()));
    assert!(number(&events[0]["samples"]) > 0 && number(&events[1]["samples"]) >= PAGES as u64);
    assert!(
        samples(&sandbox, |sample| sample.callchain.frames().next().unwrap().1 == sample.ip)
            .iter()
            .all(|&is| is)
    );
}

#[test]
fn what_cannot_be_had_is_an_error_that_names_the_way_out() {
    let Some(sandbox) = sandbox() else { return };
    let error = |events, status| sandbox.error(&["record", "-e", events, "touch", "ran"], status);
    assert!(error("cpu-clock:pp", 1).contains("use -e cpu-clock instead"));
    assert!(error("{dummy,bpf-output}:S", 1).contains("no member of {dummy,bpf-output} can sample"));
    assert!(error("cycels", 1).contains("fieldprof doctor"));
    assert!(error("{cycles", 2).contains("expected `}`"));
    assert!(error("cpu-clock/period=0/", 2).contains("period must be 1 or more"));
    assert!(!sandbox.path("ran").exists() && !sandbox.path("perf.data").exists());
}

#[test]
fn every_command_that_doctor_offers_works() {
    let Some(sandbox) = sandbox() else { return };
    let text = sandbox.text(&["doctor"]);
    let offers: Vec<_> = text.lines().filter_map(|line| line.split_once("  fieldprof record ")).collect();
    assert!(offers.len() >= 2, "{text}");
    for (_, arguments) in offers {
        let messages = record(&sandbox, &arguments.replace('\'', "").replace("COMMAND", "./spin 20"));
        assert!(!messages.contains("not permitted"), "{arguments}: {messages}");
        assert!(number(&sandbox.json(&["info"])["samples"]) > 0, "{arguments}");
    }
}
