//! Recordings with one exact sample on every instruction, and the members that a report finds in them.
//!
//! Addresses come from binutils, so that they do not depend on the code under test.

use std::collections::BTreeSet;
use std::process::Command;

use fieldprof_perfdata::{BuildId, CpuMode, Event, Header, NewSample};
use fieldprof_test_support::{Sandbox, updated};

pub const PID: i32 = 1 << 30;

pub fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

pub fn header() -> Header {
    Header::new(vec![Event::precise("mem-loads")])
}

pub fn sample(mode: CpuMode, ip: u64) -> NewSample {
    updated!(NewSample { mode, ip, pid: PID, tid: PID, exact_ip: true, ..NewSample::default() })
}

/// The build id of `file`, in hexadecimal.
pub fn build_id_text(sandbox: &Sandbox, file: &str) -> Option<String> {
    let notes = sandbox.run("readelf", &["-n", file]);
    Some(notes.split_once("Build ID: ")?.1.lines().next()?.into())
}

pub fn build_id(sandbox: &Sandbox, file: &str) -> Option<BuildId> {
    let text = build_id_text(sandbox, file)?;
    BuildId::new(&(0..text.len()).step_by(2).map(|at| hex(&text[at..at + 2]) as u8).collect::<Vec<_>>())
}

/// The address of every instruction of `functions` and of their cold parts.
pub fn instructions(sandbox: &Sandbox, file: &str, functions: &[&str]) -> Vec<u64> {
    let mut addresses = Vec::new();
    let mut is_wanted = false;
    for line in sandbox.run("objdump", &["-d", "--no-show-raw-insn", file]).lines() {
        if let Some((_, label)) = line.strip_suffix(">:").and_then(|line| line.split_once(" <")) {
            is_wanted = functions.contains(&label.split('.').next().unwrap());
        } else if let Some((address, _)) = line.split_once(":\t").filter(|_| is_wanted) {
            addresses.push(hex(address.trim()));
        }
    }
    assert!(!addresses.is_empty(), "{file} has none of {functions:?}");
    addresses
}

/// What `report` makes of the sandbox's perf.data.
pub struct Report {
    /// Such as `struct ctl: errs`.
    pub members: BTreeSet<String>,
    pub rows: Vec<serde_json::Value>,
    /// Everything that was printed, on either stream.
    pub printed: String,
}

impl Report {
    pub fn of(sandbox: &Sandbox, options: &[&str]) -> Self {
        Self::from_command(sandbox.fieldprof(&["report"]).args(options))
    }

    pub fn from_command(report: &mut Command) -> Self {
        let output = report.args(["--by", "instruction", "--format", "json"]).output().unwrap();
        let printed = String::from_utf8_lossy(&[&output.stderr[..], &output.stdout].concat()).into_owned();
        assert!(output.status.success(), "{printed}");
        let json: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let rows = json["rows"].as_array().unwrap().clone();
        let member = |row: &serde_json::Value| {
            let field = row["field"].as_str().filter(|field| !field.is_empty())?;
            Some(format!("{}: {field}", row["type"].as_str()?))
        };
        Self { members: rows.iter().filter_map(member).collect(), rows, printed }
    }

    #[track_caller]
    pub fn assert_members(&self, expected: &[&str]) {
        let expected: BTreeSet<String> = expected.iter().map(|&member| member.into()).collect();
        let warnings = self.printed.split('{').next().unwrap();
        assert_eq!(self.members, expected, "{warnings}");
    }

    #[track_caller]
    pub fn assert_says(&self, phrases: &[&str]) {
        for phrase in phrases {
            assert!(self.printed.contains(phrase), "no {phrase:?} in {:.2000}", self.printed);
        }
    }
}
