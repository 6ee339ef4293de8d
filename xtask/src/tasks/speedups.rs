//! `speedups`.

mod apply;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell;

/// Programs with a layout fault, in `testdata/advice`.
const FAULTY: [&str; 5] = ["flows.c", "particles.c", "workers.c", "gateway.cpp", "ledger.rs"];
const CONTROL: &str = "control.c";
const LEAST_SPEEDUP: f64 = 1.3;

/// Record programs with layout faults, apply the printed advice, and time both builds
///
/// Needs two idle cores and a C and C++ compiler. Fails unless every program gets 1.3 times faster and
/// the control gets no advice.
#[derive(clap::Args)]
pub struct Args {
    /// Only these programs, such as `flows` [default: all]
    programs: Vec<String>,
    /// How often each build runs; the median counts
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
}

pub fn run(args: Args) -> Result<()> {
    let is_named = |file: &str, name: &String| file.split('.').next() == Some(name);
    for name in &args.programs {
        ensure!(
            FAULTY.iter().chain([&CONTROL]).any(|file| is_named(file, name)),
            "no program is named {name}"
        );
    }
    let is_chosen =
        |file: &&str| args.programs.is_empty() || args.programs.iter().any(|name| is_named(file, name));
    let fieldprof = shell::fieldprof()?;
    let mut summary = format!("{:14} {:>8} {:>8} {:>8}  advice\n", "program", "before", "after", "speed-up");
    let mut slow = Vec::new();
    for file in FAULTY.into_iter().filter(is_chosen) {
        let (verdict, [before, after]) = improve(file, &fieldprof, args.runs)?;
        summary += &format!("{file:14} {before:6.2} s {after:6.2} s {:8.2}  {verdict}\n", before / after);
        slow.extend((before / after < LEAST_SPEEDUP).then_some(file));
    }
    if is_chosen(&CONTROL) {
        control(&fieldprof)?;
        summary += &format!("{CONTROL:41}  none, and no sharing\n");
    }
    println!("\n{summary}");
    ensure!(slow.is_empty(), "less than {LEAST_SPEEDUP} times faster: {}", slow.join(", "));
    Ok(())
}

/// One version of a program, built and recorded in a folder of its own.
struct Build<'a> {
    folder: PathBuf,
    fieldprof: &'a Path,
    /// What it prints.
    output: String,
}

impl<'a> Build<'a> {
    fn new(file: &str, version: &str, source: &str, fieldprof: &'a Path) -> Result<Self> {
        let (name, language) = file.split_once('.').context("a source file has an extension")?;
        let folder = shell::work_dir(&format!("speedups/{name}/{version}"))?;
        std::fs::write(folder.join(file), source)?;
        let (compiler, options): (_, &[_]) = match language {
            "rs" => ("rustc", &["-O", "--edition=2021"]),
            "cpp" => ("c++", &["-O2", "-pthread"]),
            _ => ("cc", &["-O2", "-pthread"]),
        };
        shell::run(
            Command::new(compiler).args(options).args(["-g", file, "-o", "program"]).current_dir(&folder),
        )?;
        let mut build = Self { folder, fieldprof, output: String::new() };
        build.output = shell::read(&mut build.command(&["record", "--quiet", "--", "./program"]))?;
        Ok(build)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.fieldprof);
        command.arg("--no-pager").args(arguments).current_dir(&self.folder);
        command
    }

    fn list(&self, arguments: &[&str], key: &str) -> Result<Vec<Value>> {
        let mut document: Value =
            serde_json::from_str(&shell::read(self.command(arguments).args(["--format", "json"]))?)?;
        Ok(serde_json::from_value(document[key].take())?)
    }

    fn seconds(&self) -> Result<f64> {
        let start = Instant::now();
        shell::read(&mut Command::new(self.folder.join("program")))?;
        Ok(start.elapsed().as_secs_f64())
    }
}

fn source(file: &str) -> Result<String> {
    Ok(std::fs::read_to_string(shell::root().join("testdata/advice").join(file))?)
}

/// What was advised, and the median times before and after.
fn improve(file: &str, fieldprof: &Path, runs: u32) -> Result<(String, [f64; 2])> {
    println!("\n===== {file} =====\n");
    let source = source(file)?;
    let before = Build::new(file, "before", &source, fieldprof)?;
    shell::run(&mut before.command(&["advise", "--write-check", "../fieldprof.toml"]))?;
    let advice = before.list(&["advise"], "advice")?;
    let advice = advice.first().with_context(|| format!("{file} got no advice"))?;

    let after = Build::new(file, "after", &apply::advice(&source, advice)?, fieldprof)?;
    ensure!(before.output == after.output, "the advice has changed what {file} prints");
    println!();
    shell::run(&mut after.command(&["diff", "../before/perf.data", "perf.data"]))?;
    println!();
    shell::run(&mut after.command(&["check", "../fieldprof.toml", "--binary", "program"]))?;

    // Taking turns spreads whatever else the machine does over both.
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..runs {
        times[0].push(before.seconds()?);
        times[1].push(after.seconds()?);
    }
    let median = |mut times: Vec<f64>| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    };
    Ok((advice["verdict"].as_str().unwrap_or_default().to_owned(), times.map(median)))
}

fn control(fieldprof: &Path) -> Result<()> {
    println!("\n===== {CONTROL} =====\n");
    let build = Build::new(CONTROL, "before", &source(CONTROL)?, fieldprof)?;
    for (command, key) in [("advise", "advice"), ("sharing", "findings")] {
        shell::run(&mut build.command(&[command]))?;
        println!();
        ensure!(build.list(&[command], key)?.is_empty(), "`{command}` finds fault with the control");
    }
    Ok(())
}
