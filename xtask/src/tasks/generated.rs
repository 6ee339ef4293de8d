//! Scores fieldprof on generated programs, whose line tables are the answer key.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell;

const COLUMNS: [(&str, &str); 5] = [
    ("build", "Build"),
    ("accesses", "Accesses"),
    ("recall", "Recall"),
    ("precision", "Precision"),
    ("ambiguous", "Several arms"),
];

/// Generate programs in C, C++, Rust and Go, and score fieldprof on them (needs Debian)
#[derive(clap::Args)]
pub struct Args {
    /// Languages, or builds of xtask/generated/README.md [default: all]
    builds: Vec<String>,
    /// How many programs are scored for each build
    #[arg(long, value_name = "N", default_value_t = 3)]
    seeds: u32,
    #[arg(long, value_name = "N", default_value_t = 1)]
    first_seed: u32,
    /// Also print each instruction with this verdict
    #[arg(long, value_parser = ["wrong", "none", "ambiguous", "right"])]
    list: Vec<String>,
    /// Fail if recall is below this percentage
    #[arg(long, value_name = "PERCENT", default_value_t = 0.0)]
    min_recall: f64,
    /// Fail if precision is below this percentage
    #[arg(long, value_name = "PERCENT", default_value_t = 0.0)]
    min_precision: f64,
}

pub fn run(args: Args) -> Result<()> {
    let mut score = Command::new("python3");
    score.arg("-B").arg(shell::root().join("xtask/generated/score.py")).args(&args.builds);
    score.args([format!("--seeds={}", args.seeds), format!("--first-seed={}", args.first_seed)]);
    score.args(args.list.iter().flat_map(|verdict| ["--list", verdict]));
    let output = shell::read(score.arg("--fieldprof").arg(shell::fieldprof()?))?;
    let (scores, listed): (Vec<_>, Vec<_>) = output.lines().partition(|line| line.starts_with('{'));
    listed.iter().for_each(|line| println!("{line}"));
    let scores: Vec<Value> = scores.into_iter().map(serde_json::from_str).collect::<Result<_, _>>()?;
    ensure!(!scores.is_empty(), "no build was scored");

    println!("| {} |\n|{}", COLUMNS.map(|column| column.1).join(" | "), "---|".repeat(COLUMNS.len()));
    for score in &scores {
        println!("| {} |", COLUMNS.map(|(key, _)| score[key].to_string().replace('"', "")).join(" | "));
    }
    for score in &scores {
        for (key, least) in [("recall", args.min_recall), ("precision", args.min_precision)] {
            let figure = score[key].as_f64().with_context(|| format!("{} has no {key}", score["build"]))?;
            ensure!(figure >= least, "{}: {key} is below {least}", score["build"]);
        }
    }
    Ok(())
}
