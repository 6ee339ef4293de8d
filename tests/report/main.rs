//! `report`, `annotate`, `explain` and `scan`, end to end.

mod binaries;
mod blame;
mod causes;
mod code;
mod culprits;
mod filters;
mod memory;
mod owners;
mod properties;
mod shop;
mod views;
mod volume;

use fieldprof_test_support::{Sandbox, skip};

/// Records a command with the timer; `None` where this machine cannot sample.
fn record(sandbox: &Sandbox, command: &[&str]) -> Option<()> {
    let arguments = [&["record", "-e", "cpu-clock:u", "-F", "4000", "--"], command].concat();
    let recorded = sandbox.fieldprof(&arguments).output().unwrap();
    let message = String::from_utf8_lossy(&recorded.stderr);
    if !recorded.status.success() && message.contains("perf_event") {
        skip(&format!("this machine cannot sample: {message}"));
        return None;
    }
    assert!(recorded.status.success(), "{message}");
    Some(())
}
