//! `advise`, `sharing`, `diff` and `check`, on programs whose faults are known by construction.

mod advise;
mod check;
mod declarations;
mod diff;
mod sharing;
mod workload;

use fieldprof_test_support::{Sandbox, skip};
use serde_json::Value;

/// Records a command into `perf.data`. Says that the test is skipped if this machine cannot sample.
fn record(sandbox: &Sandbox, command: &[&str]) -> Option<()> {
    let arguments = [&["record", "-e", "cpu-clock", "-F", "4000", "--"], command].concat();
    let output = sandbox.fieldprof(&arguments).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() && message.contains("perf_event") {
        skip("perf_event_open is not allowed here");
        return None;
    }
    assert!(output.status.success(), "{message}");
    Some(())
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().expect("a list").iter().map(|item| item.as_str().expect("a string")).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().expect("a list")
}
