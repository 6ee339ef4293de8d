//! Boots Debian's kernel in QEMU, records a program and that kernel from inside, and checks the reports.

mod machine;
mod packages;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use self::machine::Architecture;
use crate::shell;

/// The types that must be in the kernel's report. A name that ends in `_` is a prefix.
const WANTED: [(&str, &str); 2] = [("the scheduler", "struct rq"), ("the overlay module", "struct ovl_")];
const BY_FIELD: &str = "--by field --format json";

/// Record a program and Debian's kernel inside QEMU, and check the reports
#[derive(clap::Args)]
pub struct Args {
    /// The emulated processor. arm64 needs Rust's target aarch64-unknown-linux-gnu, and gcc for it
    #[arg(long, value_enum, default_value_t = Architecture::Amd64)]
    arch: Architecture,
    /// A folder in which a Debian kernel, its -dbg package and busybox-static are unpacked [default: download them]
    #[arg(long, value_name = "DIR")]
    kernel: Option<PathBuf>,
    /// A fieldprof for the guest [default: build one]
    #[arg(long, value_name = "BIN")]
    guest_fieldprof: Option<PathBuf>,
    /// How often the load is repeated
    #[arg(long, default_value_t = 10)]
    rounds: u32,
}

pub fn run(args: Args) -> Result<()> {
    let (machine, fieldprof) = (args.arch.machine(), shell::fieldprof()?);
    machine.check_tools()?;
    let work = shell::work_dir(machine.folder)?;
    let root = args
        .kernel
        .map_or_else(|| packages::download(&work, machine.debian), |it| Ok(std::path::absolute(it)?))?;
    let for_guest = args.guest_fieldprof.map_or_else(|| machine.fieldprof(), Ok)?;
    let tool = |words: &str| {
        let mut command = Command::new(&fieldprof);
        command.current_dir(&work).args(words.split_whitespace()).env_remove("DEBUGINFOD_URLS");
        command.env("FIELDPROF_CACHE_DIR", work.join("cache"));
        command
    };
    let json =
        |command: &mut Command| Ok::<Value, anyhow::Error>(serde_json::from_str(&shell::read(command)?)?);

    let tree = packages::empty_folder(&work.join("initramfs"))?;
    // Signed return addresses are a default of later Debian releases.
    let signs = machine.compiler.starts_with("aarch64").then_some("-mbranch-protection=standard");
    compile(machine.compiler, signs, &tree.join("bin/guest"))?;
    let on_host = work.join("on-host");
    // The guest does not have this machine's libraries.
    compile("cc", Some("-static"), &on_host)?;
    machine::copy(&on_host, &tree.join("host").join(on_host.strip_prefix("/")?))?;
    shell::run(tool("record -q -e cpu-clock -o initramfs/host/perf.data --").arg(&on_host))?;
    println!("The guest's console goes to {}", work.join("console.log").display());
    machine.boot(&work, &root, &for_guest, args.rounds)?;

    let kernel = |more: &str| {
        let mut command = tool(&format!("report --debug-dir initramfs/bin {more}"));
        command.arg("--symfs").arg(&root);
        command
    };
    shell::run(&mut kernel(""))?;
    check_kernel(&json(&mut kernel(BY_FIELD))?)?;
    let program = |more: &str| tool(&format!("report -i program.data --symfs initramfs {more}"));
    shell::run(&mut program(""))?;
    check_program(&json(&mut program("--by owner,field,caller --format json"))?)?;
    check_heap(&json(&mut tool("heap -i program.data --symfs initramfs --format json"))?)?;

    let of_host =
        json(&mut tool(&format!("report -i initramfs/host/perf.data --symfs initramfs/host {BY_FIELD}")))?;
    for (name, here) in [("program.json", json(&mut program(BY_FIELD))?), ("host.json", of_host)] {
        let there: Value = serde_json::from_slice(&fs::read(work.join(name))?)?;
        // This machine may have the debug info of libraries too.
        let own = |report: &Value| {
            rows(report).filter(|row| row["type"] == "struct node").cloned().collect::<Vec<_>>()
        };
        ensure!(own(&there) == own(&here) && !own(&here).is_empty(), "the guest's {name} differs from ours");
    }
    println!(
        "\nThe guest and this machine read each other's recordings alike. They are in {}",
        work.display()
    );
    Ok(())
}

fn compile(compiler: &str, flag: Option<&str>, output: &Path) -> Result<()> {
    fs::create_dir_all(output.parent().context("a file has a folder")?)?;
    let source = shell::root().join("testdata/kernel/guest.c");
    shell::run(
        Command::new(compiler).args(["-O2", "-g", "-pthread", "-o"]).arg(output).arg(source).args(flag),
    )
}

fn rows(report: &Value) -> impl Iterator<Item = &Value> {
    report["rows"].as_array().into_iter().flatten()
}

fn check_kernel(report: &Value) -> Result<()> {
    for (owner, wanted) in WANTED {
        let is_wanted = |name: &str| name == wanted || wanted.ends_with('_') && name.starts_with(wanted);
        let member = |row: &Value| {
            let name = row["type"].as_str().filter(|name| is_wanted(name))?;
            Some(format!("{:>8}  {name}: {}", row["samples"].as_u64()?, row["field"].as_str()?))
        };
        let members: Vec<_> = rows(report).filter_map(member).take(5).collect();
        ensure!(!members.is_empty(), "the report names no member of a type of {owner}");
        println!("\nThe hottest members of {owner}:\n{}", members.join("\n"));
    }
    println!();
    Ok(())
}

/// Bytes of the program's nodes.
const NODES: u64 = 16 << 20;

fn check_heap(heap: &Value) -> Result<()> {
    let largest = &heap["rows"][0];
    let is_right = largest["type"] == "struct node" && largest["live_bytes"] == NODES;
    ensure!(
        is_right && largest["sites"][0]["function"] == "main",
        "the heap's largest type is wrong: {largest}"
    );
    Ok(())
}

/// Owners and callers show that stacks are unwound, and the footprint that registers give addresses.
fn check_program(report: &Value) -> Result<()> {
    let row = |field: &str| {
        rows(report).find(|row| row["field"] == field).with_context(|| format!("no row is of {field}"))
    };
    // The walk loads `next` and `key` as a pair, which is charged to the first.
    let next = row("next")?;
    let footprint = next["footprint_bytes"].as_u64().unwrap_or(0);
    ensure!(
        next["owner"] == "server" && next["caller"] == "main",
        "the list has a wrong owner or caller: {next}"
    );
    ensure!(
        next["cause"] == "memory" && (NODES / 2..NODES * 2).contains(&footprint),
        "the list has wrong addresses: {next}"
    );
    row("name").and(row("received")).map(drop)
}
