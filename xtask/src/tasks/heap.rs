//! Measures the following of allocations on real programs, beside heaptrack and DHAT.

use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;

use crate::shell;

/// Measure the cost, the accuracy and the savings of `record --heap` on real programs (needs Debian)
#[derive(clap::Args)]
pub struct Args {
    /// The table to make [default: all]
    part: Option<Part>,
    /// Recipes of xtask/workloads/recipes.sh [default: those that allocate much]
    workloads: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The time beside a plain run's and heaptrack's, and the share of the heap with a type
    Speed,
    /// The recorder's memory and the file's size, for a loop that does nothing but allocate
    Bounds,
    /// Each large site's bytes beside DHAT's
    Dhat,
    /// The peak memory before and after the first remedy
    Savings,
}

pub fn run(args: Args) -> Result<()> {
    let (harness, fieldprof) = (shell::root().join("xtask/workloads"), shell::fieldprof()?);
    let mut install = Command::new("bash");
    shell::run(
        install
            .args(["-c", "source ../accuracy/need.sh; need heaptrack valgrind time"])
            .current_dir(&harness),
    )?;
    for part in args.part.as_ref().map_or(Part::value_variants(), std::slice::from_ref) {
        let (name, usual) = match part {
            Part::Speed => ("speed", "lua_graph cjson libconfig ninja serde_json"),
            Part::Bounds => ("bounds", ""),
            Part::Dhat => ("dhat", "lua_graph cjson libconfig ninja serde_json"),
            Part::Savings => ("savings", "cjson libconfig"),
        };
        let usual = Vec::from_iter(usual.split_whitespace().map(String::from));
        let workloads = if args.workloads.is_empty() { &usual } else { &args.workloads };
        if !workloads.is_empty() {
            shell::run(Command::new(harness.join("build")).args(workloads))?;
        }
        let mut script = Command::new("python3");
        shell::run(
            script
                .arg("-B")
                .arg(harness.join("heap.py"))
                .arg("--fieldprof")
                .arg(&fieldprof)
                .arg(name)
                .args(workloads),
        )?;
    }
    Ok(())
}
