//! `fuzz`: runs the targets in `xtask/fuzz` under cargo-fuzz, one after another.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::shell;

/// Fuzz the parsers (needs `cargo install --locked cargo-fuzz` and gcc for AArch64; a stable toolchain will do)
#[derive(clap::Args)]
pub struct Args {
    /// What to fuzz [default: everything]
    targets: Vec<Target>,
    /// How long to run each target
    #[arg(long, default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// A folder of further inputs to start from
    #[arg(long, value_name = "FOLDER")]
    seeds: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Target {
    PerfData,
    Spe,
    Events,
    Btf,
    SavedProfile,
    CheckFile,
    Elf,
}

pub fn run(args: Args) -> Result<()> {
    let is_installed = cargo_fuzz().arg("--version").output().is_ok_and(|output| output.status.success());
    ensure!(is_installed, "cargo-fuzz is missing; run `cargo install --locked cargo-fuzz`");
    // The same versions as in the product.
    let (root, package) = (shell::root(), shell::root().join("xtask/fuzz"));
    fs::copy(root.join("Cargo.lock"), package.join("Cargo.lock"))?;
    let seeds = args.seeds.map(std::path::absolute).transpose()?;

    for &target in if args.targets.is_empty() { Target::value_variants() } else { &args.targets } {
        let name = target.to_possible_value().context("every target has a name")?.get_name().to_owned();
        let corpus = shell::work_dir(&format!("fuzz/{name}"))?;
        write_seeds(target, &corpus).with_context(|| format!("cannot make the seeds of {name}"))?;
        let mut command = cargo_fuzz();
        // Sanitizers need a nightly toolchain, and the parsers are safe code. Overflow checks stay on.
        command.args(["run", "--sanitizer", "none", "--codegen-units", "16"]);
        command.arg("--fuzz-dir").arg(&package).arg("--target-dir").arg(shell::work_dir("fuzz/build")?);
        command.arg(&name).arg(&corpus).args(&seeds).arg("--");
        command.args(["-timeout=20", "-rss_limit_mb=2048", "-max_len=32768", "-print_final_stats=1"]);
        shell::run(command.arg(format!("-max_total_time={}", args.seconds)))
            .with_context(|| format!("{name} failed; its inputs are in xtask/fuzz/artifacts/{name}"))?;
    }
    Ok(())
}

fn cargo_fuzz() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.arg("fuzz").current_dir(shell::root());
    command
}

/// Valid inputs, so that mutation starts past the magic numbers.
fn write_seeds(target: Target, corpus: &Path) -> Result<()> {
    let sources = shell::root().join("xtask/fuzz/seeds");
    let run = |program: &Path, words: &str, file: &Path| {
        let output = Command::new(program).args(words.split(' ')).arg(file).current_dir(corpus).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    };
    let scratch = shell::work_dir("fuzz")?.join("scratch");
    let seeds = match target {
        Target::PerfData => {
            let mut seeds = Vec::new();
            for events in ["page-faults -c 20 -g", "{page-faults,cpu-clock}:S,minor-faults -c 30"] {
                let record = |output| {
                    run(&shell::fieldprof()?, &format!("record -e {events} -o {output}"), "true".as_ref())
                };
                seeds.push(record("-")?);
                record("../scratch")?;
                seeds.push(fs::read(&scratch)?);
            }
            seeds
        }
        // The instruction's address, a latency, events, a load, its address and source, and a timestamp.
        Target::Spe => {
            let record = [
                &b"\xb0"[..],
                &[4; 8],
                b"\x98\x07\0\x52\x16\0\x49\0\xb2",
                &[8; 8],
                b"\x43\x0e\0\x71",
                &[1; 8],
            ];
            vec![record.concat().repeat(3)]
        }
        Target::Events => fs::read_to_string(sources.join("events.txt"))?.lines().map(Vec::from).collect(),
        Target::Btf => {
            run("gcc".as_ref(), "-O2 -gbtf -c -o ../scratch", &sources.join("shapes.c"))?;
            run("objcopy".as_ref(), "--dump-section .BTF=../scratch.btf", &scratch)?;
            vec![fs::read(scratch.with_extension("btf"))?]
        }
        Target::CheckFile => vec![fs::read(sources.join("rules.toml"))?],
        Target::Elf => {
            // Small files, so that most mutations hit something that is read.
            let common = "-O2 -g -nostdlib -Wl,-z,noseparate-code,-z,norelro,--unresolved-symbols=ignore-all";
            let builds = [
                ("shapes.c", "-shared -fPIC"),
                ("shapes.c", "-gdwarf-2 -no-pie -fno-pic -static -gz"),
                ("shapes.c", "-c -fno-pic -mcmodel=kernel"),
                ("shapes.cpp", "-shared -fPIC -fno-rtti"),
                ("shapes.cpp", "-shared -fPIC -fno-rtti -gdwarf-4 -fdebug-types-section"),
            ];
            let build = |(source, flags): (&str, &str)| {
                run("gcc".as_ref(), &format!("{common} {flags} -o ../scratch"), &sources.join(source))?;
                Ok(fs::read(&scratch)?)
            };
            let mut seeds = builds.into_iter().map(build).collect::<Result<Vec<_>>>()?;
            for flags in ["-shared -fPIC -Wl,-z,max-page-size=16", "-c"] {
                let words = format!("{common} {flags} -o ../scratch");
                run("aarch64-linux-gnu-gcc".as_ref(), &words, &sources.join("shapes.c"))?;
                seeds.push(fs::read(&scratch)?);
            }
            seeds
        }
        Target::SavedProfile => {
            run("gcc".as_ref(), "-O2 -g -pthread -o ../spin", &shell::root().join("testdata/record/spin.c"))?;
            run(
                &shell::fieldprof()?,
                "record -e page-faults,cpu-clock -o ../scratch ../spin",
                "20".as_ref(),
            )?;
            fs::remove_file(corpus.join("shared.bin"))?;
            run(&shell::fieldprof()?, "export -o ../scratch.fieldprof -i", &scratch)?;
            let saved = scratch.with_extension("fieldprof");
            vec![run("gzip".as_ref(), "-dc", &saved)?, fs::read(&saved)?]
        }
    };
    seeds
        .iter()
        .enumerate()
        .try_for_each(|(number, seed)| Ok(fs::write(corpus.join(format!("seed-{number}")), seed)?))
}
