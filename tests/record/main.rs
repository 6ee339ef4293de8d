//! End-to-end tests of `record`, `info` and `doctor`, with software events on the real kernel.

mod adversity;
mod events;
mod files;
mod peers;
mod privilege;
mod short_tasks;
mod targets;

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use fieldprof_perfdata::{Reader, Record, Sample};
use fieldprof_test_support::{Sandbox, skip, testdata};
use serde_json::Value;

static DOCTOR: LazyLock<Value> = LazyLock::new(|| {
    let output = Sandbox::default().fieldprof(&["doctor", "--format", "json"]).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
});

/// Whether `doctor` finds the capability. If not, says that the test is skipped.
fn can_sample(what: &str) -> bool {
    let rows = DOCTOR["capabilities"].as_array().unwrap();
    let is_available = rows.iter().any(|row| row["name"] == what && row["available"] == true);
    if !is_available {
        skip(&format!("this machine or user cannot sample {what}"));
    }
    is_available
}

/// A folder with `./spin` in it, unless nothing can be sampled here.
fn sandbox() -> Option<Sandbox> {
    static SPIN: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let (sandbox, source) = (Sandbox::default(), testdata("record/spin.c"));
        sandbox.run("gcc", &["-O2", "-g", "-no-pie", "-pthread", "-o", "spin", source.to_str().unwrap()]);
        std::fs::read(sandbox.path("spin")).unwrap()
    });
    can_sample("the timer").then(|| {
        let sandbox = Sandbox::default();
        // Written by another process, lest a fork in another test hold it open for writing.
        sandbox.write("spin.bytes", &*SPIN);
        sandbox.run("install", &["spin.bytes", "spin"]);
        sandbox
    })
}

fn sampling() -> &'static fieldprof_isa::Sampling {
    fieldprof_isa::named(std::env::consts::ARCH).unwrap().sampling()
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// Runs `fieldprof record LINE`, which must succeed, and returns its messages.
fn record(sandbox: &Sandbox, line: &str) -> String {
    sandbox.error(&words(&format!("record {line}")), 0)
}

/// The same command, started by `wrapper`.
fn wrapped(wrapper: &[&str], inner: &Command) -> Command {
    let mut command = Command::new(wrapper[0]);
    command.args(&wrapper[1..]).arg(inner.get_program()).args(inner.get_args());
    command.current_dir(inner.get_current_dir().unwrap());
    for (name, value) in inner.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

/// The exit status and the messages.
fn outcome(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
}

/// A process that is killed when the test ends, however it does.
struct Running(Child);

impl Running {
    /// Returns once `spin` says that it is ready.
    fn start(command: &mut Command) -> Self {
        let mut running = Self(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(running.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n");
        running
    }

    fn spin(sandbox: &Sandbox, arguments: &str) -> Self {
        Self::start(Command::new(sandbox.path("spin")).args(words(arguments)).current_dir(sandbox.path("")))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn signal(name: &str, pid: impl std::fmt::Display) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().unwrap().success());
}

/// Waits until a recording that is being made holds some samples.
fn await_samples(path: &Path) {
    let start = Instant::now();
    while Reader::open(path).and_then(|mut reader| reader.read(|_| {})).map_or(0, |it| it.samples()) < 20 {
        assert!(start.elapsed() < Duration::from_secs(60), "no samples arrived");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// What `pick` finds in the records of `perf.data`.
fn gather<T>(sandbox: &Sandbox, mut pick: impl FnMut(Record) -> Option<T>) -> Vec<T> {
    let mut found = Vec::new();
    Reader::open(sandbox.path("perf.data")).unwrap().read(|record| found.extend(pick(record))).unwrap();
    found
}

fn samples<T>(sandbox: &Sandbox, mut pick: impl FnMut(&Sample) -> T) -> Vec<T> {
    gather(sandbox, |record| if let Record::Sample(sample) = record { Some(pick(sample)) } else { None })
}

fn sampled_threads(sandbox: &Sandbox) -> BTreeSet<i32> {
    samples(sandbox, |sample| sample.tid).into_iter().collect()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no count"))
}

fn binaries(info: &Value) -> Vec<PathBuf> {
    info["binaries"]
        .as_array()
        .unwrap()
        .iter()
        .map(|binary| binary["path"].as_str().unwrap().into())
        .collect()
}
