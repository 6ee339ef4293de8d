//! `report`, `annotate`, `explain` and `scan`, end to end.

mod aarch64;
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
mod spe;
mod views;
mod volume;

use fieldprof_test_support::{Sandbox, record_or_skip};

/// Records a command with the timer; `None` where this machine cannot sample.
fn record(sandbox: &Sandbox, command: &[&str]) -> Option<()> {
    record_or_skip(sandbox.fieldprof(&["record", "-e", "cpu-clock:u", "-F", "4000", "--"]).args(command))
}
