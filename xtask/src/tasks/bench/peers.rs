//! fieldprof beside perf and pahole, on the same inputs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use super::measure::Cost;
use super::{Bench, Missing, Table};
use crate::shell;

pub const TABLE: Table = Table {
    name: "peers",
    titles: &["Work", "Peer", "fieldprof", "Times faster"],
    rows: &[
        ("sqlite", |bench| bench.score("sqlite", 1)),
        ("re2", |bench| bench.score("re2", 1)),
        ("lua", |bench| bench.score("lua", 1)),
        ("linux", |bench| bench.score("linux", 20)),
        ("1m", |bench| bench.many_samples(1)),
        ("10m", |bench| bench.many_samples(10)),
        ("kernel", Bench::kernel_recording),
        ("layout", Bench::kernel_layout),
        ("scan", |bench| bench.scan(&bench.vmlinux()?, "Debian's vmlinux")),
        ("large", Bench::large),
    ],
};

/// A peer that takes longer runs once.
const LONGEST_REPEATED_SECONDS: f64 = 60.0;

fn harness(script: &str) -> PathBuf {
    shell::root().join("xtask/accuracy").join(script)
}

/// A corpus program, built if need be.
pub fn corpus(name: &str) -> Result<PathBuf> {
    let home = || Some(std::env::home_dir()?.join(".cache/fieldprof-corpus"));
    let folder = std::env::var_os("CORPUS_DIR").map(PathBuf::from).or_else(home).context("set CORPUS_DIR")?;
    let program = folder.join(name).join("program");
    if !program.exists() {
        shell::run(Command::new(harness("build")).arg(name).stdout(std::io::stderr()))?;
    }
    Ok(program)
}

fn perf() -> Result<PathBuf> {
    Ok(shell::read(&mut Command::new(harness("build-perf")))?.trim().into())
}

/// The instructions of a program that have a memory operand, in hexadecimal.
fn memory_instructions(program: &Path) -> Result<String> {
    let listing =
        shell::read(Command::new("objdump").args(["-d", "--no-show-raw-insn", "-j", ".text"]).arg(program))?;
    let instructions = listing.lines().filter_map(|line| line.split_once(":\t"));
    let touches_memory = |text: &str| text.contains('(') && !text.contains("lea") && !text.contains("nop");
    Ok(instructions
        .filter(|(_, text)| touches_memory(text))
        .flat_map(|(address, _)| [address.trim(), "\n"])
        .collect())
}

impl Bench {
    /// The two take turns, so that a slow spell of the machine hits both.
    fn compare(
        &self,
        work: &str,
        run_build: impl Fn(&Path) -> Result<Cost>,
        run_peer: impl Fn() -> Result<Cost>,
    ) -> Result<Vec<String>> {
        let run_own = || run_build(&self.fieldprof);
        let run_peer = || self.args.baseline.as_deref().map_or_else(&run_peer, &run_build);
        let mut own = run_own()?;
        let mut peer = (!self.args.no_peers).then(&run_peer).transpose()?;
        for _ in 1..self.args.runs {
            own = own.or_quicker(run_own()?);
            if let Some(best) = peer.filter(|best| best.seconds < LONGEST_REPEATED_SECONDS) {
                peer = Some(best.or_quicker(run_peer()?));
            }
        }
        let ratio = peer.map(|peer| format!("{:.1}", peer.seconds / own.seconds));
        let peer = peer.map(|peer| peer.to_string());
        Ok(vec![work.to_owned(), peer.unwrap_or_default(), own.to_string(), ratio.unwrap_or_default()])
    }

    fn score(&self, name: &str, every: u32) -> Result<Vec<String>> {
        corpus(name)?;
        let score = |option: &str, tool: &Path| {
            let mut command = Command::new(harness("score.py"));
            command.args([name, "--every", &every.to_string(), option]).arg(tool);
            let result: Value = serde_json::from_str(&shell::read(&mut command)?)?;
            let figure = |key: &str| result[key].as_f64().with_context(|| format!("the score has no {key}"));
            Ok(Cost { seconds: figure("seconds")?, mib: figure("mib")? })
        };
        let share = if every == 1 { "every".to_owned() } else { format!("every {every}th") };
        let own = |build: &Path| score("--fieldprof", build);
        self.compare(&format!("{name}, {share} access sampled"), own, || score("--perf", &perf()?))
    }

    fn many_samples(&self, millions: u32) -> Result<Vec<String>> {
        let (program, recording, pool) =
            (corpus("lua")?, self.work.join("many.data"), self.work.join("addresses"));
        fs::write(&pool, memory_instructions(&program)?)?;
        let mut synthesize = Command::new(harness("synthetic.py"));
        shell::run(
            synthesize
                .arg(&recording)
                .arg(&program)
                .arg(format!("{millions}000000"))
                .stdin(File::open(pool)?),
        )?;
        let row = self.report(&format!("{millions} million samples on lua"), &recording, None);
        fs::remove_file(recording)?;
        row
    }

    fn report(&self, work: &str, recording: &Path, vmlinux: Option<&Path>) -> Result<Vec<String>> {
        let kernel = vmlinux.map(|path| format!("--vmlinux={}", path.display()));
        let mut arguments: Vec<&dyn AsRef<std::ffi::OsStr>> =
            vec![&"report", &"-i", &recording, &"--stdio", &"-s", &"type,typeoff"];
        arguments.extend(kernel.iter().map(|option| option as &dyn AsRef<_>));
        // Call graphs would be work that fieldprof does not do.
        let for_perf = [&arguments[..], &[&"--no-children", &"-g", &"none"]].concat();
        self.compare(work, |build| self.cost(build, &arguments), || self.cost(&perf()?, &for_perf))
    }

    fn vmlinux(&self) -> Result<PathBuf> {
        let root = self.args.kernel.clone().unwrap_or_else(|| shell::target_dir().join("xtask/guest/kernel"));
        let images = fs::read_dir(root.join("usr/lib/debug/boot")).into_iter().flatten().flatten();
        let missing =
            || Missing("no Debian kernel; run `cargo xtask guest` first, or pass --kernel".to_owned());
        Ok(images.map(|entry| entry.path()).max().ok_or_else(missing)?)
    }

    fn kernel_recording(&self) -> Result<Vec<String>> {
        let guest = || shell::target_dir().join("xtask/guest/perf.data");
        let recording =
            Some(self.args.kernel_recording.clone().unwrap_or_else(guest)).filter(|path| path.exists());
        let missing =
            || Missing("no kernel recording; run `cargo xtask guest`, or pass --kernel-recording".to_owned());
        self.report(
            "A real recording of Debian's kernel",
            &recording.ok_or_else(missing)?,
            Some(&self.vmlinux()?),
        )
    }

    fn kernel_layout(&self) -> Result<Vec<String>> {
        let vmlinux = self.vmlinux()?;
        let own = |build: &Path| self.cost(build, &[&"layout", &"rq", &"--binary", &vmlinux]);
        let pahole = || self.cost("pahole".as_ref(), &[&"-F", &"dwarf", &"-C", &"rq", &vmlinux]);
        self.compare("`layout rq` from that vmlinux's DWARF, beside pahole", own, pahole)
    }

    fn scan(&self, binary: &Path, name: &str) -> Result<Vec<String>> {
        let own = |build: &Path| self.cost(build, &[&"scan", &binary]);
        let work = format!("`scan` of {name} ({} MB)", binary.metadata()?.len() / 1_000_000);
        match &self.args.baseline {
            Some(baseline) => self.compare(&work, own, || own(baseline)),
            None => Ok(vec![work, String::new(), own(&self.fieldprof)?.to_string(), String::new()]),
        }
    }

    fn large(&self) -> Result<Vec<String>> {
        let binary =
            self.args.large.as_ref().ok_or_else(|| Missing("name a binary with --large".to_owned()))?;
        self.scan(binary, &binary.file_name().unwrap_or_default().to_string_lossy())
    }
}
