//! `advise`, `sharing`, `diff` and `check`, on programs whose faults are known by construction.

mod advise;
mod check;
mod declarations;
mod diff;
mod sharing;
mod workload;

use fieldprof_test_support::{Sandbox, record_or_skip};
use serde_json::Value;

/// Records a command into `perf.data`. Says that the test is skipped if this machine cannot sample.
fn record(sandbox: &Sandbox, command: &[&str]) -> Option<()> {
    record_or_skip(sandbox.fieldprof(&["record", "-e", "cpu-clock", "-F", "4000", "--"]).args(command))
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().expect("a list").iter().map(|item| item.as_str().expect("a string")).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().expect("a list")
}
