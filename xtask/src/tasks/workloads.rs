//! Scores causes and owners on real programs, against a simulation of the cache.

use std::process::Command;

use anyhow::Result;

use crate::shell;

/// Build and record real programs, and score their causes and owners against callgrind (needs Debian)
#[derive(clap::Args)]
pub struct Args {
    /// Recipes of xtask/workloads/recipes.sh [default: all, and then the programs whose owners are known]
    workloads: Vec<String>,
    /// Also print the instructions that count against a figure
    #[arg(long, value_parser = ["wrong", "missed", "unowned"])]
    list: Option<String>,
}

pub fn run(args: Args) -> Result<()> {
    let (harness, fieldprof) = (shell::root().join("xtask/workloads"), shell::fieldprof()?);
    let script = |name: &str| {
        let mut command = Command::new("python3");
        command.arg("-B").arg(harness.join(name)).arg("--fieldprof").arg(&fieldprof);
        command
    };
    shell::run(Command::new(harness.join("build")).args(&args.workloads))?;
    shell::run(
        script("score.py").args(&args.workloads).args(args.list.iter().flat_map(|it| ["--list", it])),
    )?;
    if args.workloads.is_empty() {
        println!();
        shell::run(&mut script("owners.py"))?;
    }
    Ok(())
}
