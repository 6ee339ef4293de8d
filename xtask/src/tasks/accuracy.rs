//! Scores fieldprof against the compiler's answer key.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell;

const PROGRAMS: &str = "lua lua_o3 sqlite sqlite_clang re2 git leveldb \
    mujs jsoncpp redis nginx tcc yaml_cpp libuv pugixml ninja libyaml libpng cadical expat capnproto \
    box2d xz lua_arm64 sqlite_arm64 sqlite_clang_arm64 re2_arm64";
const COLUMNS: [(&str, &str); 7] = [
    ("program", "Program"),
    ("field_accesses", "Member accesses"),
    ("recall", "Recall"),
    ("precision", "Precision"),
    ("inner", "Inner"),
    ("false_claims", "False claims"),
    ("typed", "Typed"),
];

/// Build real programs with the compiler's answer key, and score fieldprof on them (needs Debian)
#[derive(clap::Args)]
pub struct Args {
    /// Recipes of xtask/accuracy/recipes.sh [default: all but the kernels]. NAME_arm64 is built for AArch64
    programs: Vec<String>,
    /// Score perf 6.12 instead
    #[arg(long)]
    perf: bool,
    /// Sample every Nth instruction
    #[arg(long, value_name = "N", default_value_t = 1)]
    every: u32,
    /// Also print each instruction with this verdict
    #[arg(long, value_parser = ["wrong", "none", "inner", "right"])]
    list: Vec<String>,
    /// Fail if recall is below this percentage
    #[arg(long, value_name = "PERCENT", default_value_t = 0.0)]
    min_recall: f64,
    /// Fail if precision is below this percentage
    #[arg(long, value_name = "PERCENT", default_value_t = 0.0)]
    min_precision: f64,
    /// Fail if false claims are above this percentage
    #[arg(long, value_name = "PERCENT", default_value_t = 100.0)]
    max_false_claims: f64,
}

pub fn run(args: Args) -> Result<()> {
    let harness = shell::root().join("xtask/accuracy");
    let programs = if args.programs.is_empty() {
        PROGRAMS.split(' ').map(String::from).collect()
    } else {
        args.programs
    };
    shell::run(Command::new(harness.join("build")).args(&programs))?;

    let mut score = Command::new("python3");
    score.arg("-B").arg(harness.join("score.py")).args(&programs).args(["--every", &args.every.to_string()]);
    score.args(args.list.iter().flat_map(|verdict| ["--list", verdict]));
    if args.perf {
        score.args(["--perf", shell::read(&mut Command::new(harness.join("build-perf")))?.trim()]);
    } else {
        score.arg("--fieldprof").arg(shell::fieldprof()?);
    }
    let output = shell::read(&mut score)?;
    let (scores, listed): (Vec<_>, Vec<_>) = output.lines().partition(|line| line.starts_with('{'));
    listed.iter().for_each(|line| println!("{line}"));
    let scores: Vec<serde_json::Value> =
        scores.into_iter().map(serde_json::from_str).collect::<Result<_, _>>()?;
    ensure!(scores.len() == programs.len(), "the scorer left programs out");

    println!("| {} |\n|{}", COLUMNS.map(|column| column.1).join(" | "), "---|".repeat(COLUMNS.len()));
    for score in &scores {
        let cell =
            |(key, _): (&str, &str)| score[key].to_string().replace('"', "").replace("null", "not keyed");
        println!("| {} |", COLUMNS.map(cell).join(" | "));
    }
    for (program, score) in programs.iter().zip(&scores) {
        let figure = |key: &str| score[key].as_f64().with_context(|| format!("{program} has no {key}"));
        ensure!(figure("recall")? >= args.min_recall, "{program}: recall is below {}", args.min_recall);
        ensure!(
            figure("precision")? >= args.min_precision,
            "{program}: precision is below {}",
            args.min_precision
        );
        let false_claims = score["false_claims"].as_f64().unwrap_or(0.0);
        ensure!(
            false_claims <= args.max_false_claims,
            "{program}: false claims are above {}",
            args.max_false_claims
        );
    }
    Ok(())
}
