//! Measures what the remedies gain on real programs.

use std::process::Command;

use anyhow::Result;

use crate::shell;

/// Build real programs, and measure what `try` and the first two remedies make of each (needs Debian)
#[derive(clap::Args)]
pub struct Args {
    /// Recipes of xtask/workloads/recipes.sh [default: all that wait for memory]
    workloads: Vec<String>,
    /// The most seconds for timing one change
    #[arg(long, default_value_t = 90)]
    budget: u32,
    /// The most runs of each build for one change
    #[arg(long, default_value_t = 30)]
    runs: u32,
    /// Also run each program's own tests with each change
    #[arg(long)]
    test: bool,
    /// Instead, record each program so many times, and compare the first remedies
    #[arg(long, value_name = "N")]
    stable: Option<u32>,
}

pub fn run(args: Args) -> Result<()> {
    let harness = shell::root().join("xtask/workloads");
    shell::run(Command::new(harness.join("build")).args(&args.workloads))?;
    let mut command = Command::new("python3");
    command.arg("-B").arg(harness.join("remedies.py")).arg("--fieldprof").arg(shell::fieldprof()?);
    command.args([format!("--budget={}", args.budget), format!("--runs={}", args.runs)]);
    command.args(args.test.then_some("--test")).args(args.stable.map(|count| format!("--stable={count}")));
    shell::run(command.args(&args.workloads))
}
