//! How time and memory grow when one thing about the input is ten times as large.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use fieldprof_perfdata::{Event, Header, Mmap, NewSample, Task, Writer};

use super::measure::Cost;
use super::{Bench, Table};
use crate::shell;

pub const TABLE: Table = Table {
    name: "scaling",
    titles: &["Grows", "From", "To ten times that", "Time", "Memory"],
    rows: &[
        ("samples", |bench| grow("500,000 timer samples", 500_000, |samples| bench.report_of(samples, 1, 1))),
        ("mappings", |bench| {
            grow("20,000 sampled mappings", 20_000, |count| bench.report_of(count, count, 1))
        }),
        ("threads", |bench| grow("20,000 sampled threads", 20_000, |count| bench.report_of(count, 1, count))),
        ("functions", |bench| grow("2,000 functions", 2_000, |functions| bench.scan_of(functions, 4))),
        ("instructions", |bench| {
            grow("One function of 10,000 instructions", 1_000, |steps| bench.scan_of(1, steps))
        }),
    ],
};

fn grow(what: &str, size: u64, cost: impl Fn(u64) -> Result<Cost>) -> Result<Vec<String>> {
    let (small, large) = (cost(size)?, cost(10 * size)?);
    let growth = [large.seconds / small.seconds, large.mib / small.mib].map(|ratio| format!("× {ratio:.1}"));
    Ok([what.to_owned(), small.to_string(), large.to_string()].into_iter().chain(growth).collect())
}

/// Functions that each walk a list in `steps` steps of at least ten instructions, with a branch in each.
fn walkers(functions: u64, steps: u64) -> String {
    let mut text = "struct node { struct node *next, *other; long key, hits, misses; };\n".to_owned();
    for function in 0..functions {
        let _ = writeln!(
            text,
            "long walk{function}(volatile struct node *at) {{ long sum = 0; while (at->key) {{"
        );
        for step in 0..steps {
            let key = function + step;
            let _ = writeln!(
                text,
                "if (at->key > {key}) {{ at->hits += {key}; at = at->next; }} sum += at->misses * 3;"
            );
        }
        text += "} return sum; }\n";
    }
    text + "int main(void) { return 0; }\n"
}

impl Bench {
    fn walkers(&self, functions: u64, steps: u64) -> Result<std::path::PathBuf> {
        self.compile(
            &format!("walkers-{functions}-{steps}"),
            &walkers(functions, steps),
            &["-Og", "-fPIE", "-pie"],
        )
    }

    fn scan_of(&self, functions: u64, steps: u64) -> Result<Cost> {
        self.fieldprof_cost(&[&"scan", &self.walkers(functions, steps)?])
    }

    fn report_of(&self, samples: u64, mappings: u64, threads: u64) -> Result<Cost> {
        let (program, recording) = (self.walkers(100, 4)?, self.work.join("scaling.data"));
        write_recording(&recording, &program, samples, mappings, threads)?;
        let keys = if threads > 1 { "tid,field" } else { "field" };
        let cost = self.fieldprof_cost(&[&"report", &"-i", &recording, &"--by", &keys, &"--format", &"json"]);
        std::fs::remove_file(recording)?;
        cost
    }
}

/// Spreads timer samples evenly over a program's instructions, its mappings and the threads.
fn write_recording(path: &Path, program: &Path, samples: u64, mappings: u64, threads: u64) -> Result<()> {
    const PID: i32 = 1000;
    const SPAN: u64 = 1 << 24;
    const SAMPLES_PER_ROUND: u64 = 1000;
    let listing =
        shell::read(Command::new("objdump").args(["-d", "--no-show-raw-insn", "-j", ".text"]).arg(program))?;
    let addresses =
        listing.lines().filter_map(|line| u64::from_str_radix(line.split_once(":\t")?.0.trim(), 16).ok());
    let mut addresses = addresses.collect::<Vec<_>>().into_iter().cycle();

    let mut writer = Writer::create(path, Header::new(vec![Event::timer()]))?;
    for number in 0..samples {
        let (time, start, tid) =
            (2 * number + 1, (1 + number % mappings) * SPAN, PID + (number % threads) as i32);
        if number < mappings {
            let mut mmap = Mmap::code(PID, start, SPAN, 0, program);
            mmap.time = time;
            writer.mmap(&mmap)?;
        }
        if number < threads {
            let mut thread = Task::new(PID, tid, PID);
            thread.time = time;
            writer.fork(&thread)?;
        }
        let ip = start + addresses.next().context("objdump lists no instruction")?;
        let mut sample = NewSample::new(PID, tid, ip);
        sample.time = time + 1;
        writer.sample(&sample)?;
        if number % SAMPLES_PER_ROUND == 0 {
            writer.finish_round()?;
        }
    }
    writer.finish()?;
    Ok(())
}
