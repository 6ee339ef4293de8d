//! Threads and children that run for less than a sampling period, and CPU time without samples.

use crate::privilege::unprivileged;
use crate::*;

fn with_short() -> Option<Sandbox> {
    let (sandbox, source) = (sandbox()?, testdata("record/short.c"));
    sandbox.run("gcc", &["-O2", "-g", "-pthread", "-o", "short", source.to_str().unwrap()]);
    Some(sandbox)
}

/// Sampling is random, so the bounds are wide. A timer that tasks merely inherit gives about 1.
fn assert_half_is_brief(sandbox: &Sandbox, what: &str) {
    let report = sandbox.json(&["report", "--by", "function"]);
    let period = |function: &str| -> u64 {
        let rows = report["rows"].as_array().unwrap().iter().filter(|row| row["function"] == function);
        rows.map(|row| number(&row["period"])).sum()
    };
    let percent = 100 * period("brief") / (period("brief") + period("lasting"));
    assert!((30..=70).contains(&percent), "{what}: {percent}%");
    assert_eq!(BTreeSet::from_iter(samples(sandbox, |sample| sample.period)).len(), 1);
}

#[test]
fn short_threads_and_children_get_their_share() {
    let Some(sandbox) = with_short() else { return };
    for tasks in ["thread 60 5000", "exec 300 800", "nested 200 1000 2"] {
        record(&sandbox, &format!("-e cpu-clock ./short {tasks}"));
        assert_half_is_brief(&sandbox, tasks);
    }
}

#[test]
fn their_share_needs_no_privilege() {
    let Some(sandbox) = with_short() else { return };
    let line = "record -e cpu-clock -c 1000000 ./short fork 200 1200";
    let Some((status, messages)) = unprivileged(&sandbox, &[], line) else { return };
    assert_eq!(status, Some(0), "{messages}");
    assert_half_is_brief(&sandbox, line);
}
