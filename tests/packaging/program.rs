//! The program of testdata/packaging, and the members that it touches however it is built.

use std::fs;
use std::process::Command;

use fieldprof_perfdata::{CpuMode, Mmap, Writer};
use fieldprof_test_support::{Sandbox, skip, testdata, tool};

use crate::recording::{PID, Report, build_id, build_id_text, header, hex, instructions, sample};

pub const SOURCES: [&str; 3] = ["first.c", "second.c", "main.c"];
pub const FUNCTIONS: [&str; 11] =
    ["misses", "high", "advance", "peak", "reach", "total", "step", "one", "nth", "tick", "twice"];
const MEMBERS: [&str; 14] = [
    "tally: miss",
    "span: hi",
    "struct ctl: moves",
    "struct ctl: slips",
    "struct gauge: max",
    "struct stem: t",
    "struct tip: b",
    "struct item: weight",
    "struct item: h.n",
    "struct ctl: ok",
    "struct ctl: errs",
    "struct knob: a",
    "struct knob: b",
    "struct meter: out",
];

/// A sandbox that holds the sources.
pub fn sources() -> Sandbox {
    let sandbox = Sandbox::default();
    for entry in fs::read_dir(testdata("packaging")).unwrap().flatten() {
        fs::copy(entry.path(), sandbox.path(entry.file_name().to_str().unwrap())).unwrap();
    }
    sandbox
}

/// A sandbox with `program` built and perf.data recorded; `None` if the compiler is not installed.
pub fn built(compiler: &str, flags: &[&str]) -> Option<Sandbox> {
    let sandbox = sources();
    let common = ["-O2", "-g", "-Wl,--build-id", "-o", "program"];
    sandbox.run(tool(compiler)?, &[&common[..], flags, &SOURCES].concat());
    record(&sandbox, "program", &FUNCTIONS);
    Some(sandbox)
}

pub fn gcc(flags: &[&str]) -> Sandbox {
    built("gcc", flags).expect("the tests need gcc")
}

/// Writes perf.data as if `functions` had run, with `file` mapped as the loader maps it.
pub fn record(sandbox: &Sandbox, file: &str, functions: &[&str]) {
    let headers = sandbox.run("readelf", &["-lW", file]);
    let bias = if headers.contains("file type is DYN") { 0x7f12_3456_7000 } else { 0 };
    let path = sandbox.path(file);
    let mut writer = Writer::create(sandbox.path("perf.data"), header()).unwrap();
    for line in headers.lines().filter(|line| line.contains("LOAD") && line.contains("R E")) {
        let numbers: Vec<_> = line.split_whitespace().skip(1).take(4).map(hex).collect();
        let (offset, address, size) = (numbers[0], numbers[1], numbers[3]);
        let slack = address % 4096;
        let length = (size + slack).next_multiple_of(4096);
        let mut mapping = Mmap::code(PID, bias + address - slack, length, offset - slack, &path);
        mapping.build_id = build_id(sandbox, file);
        writer.mmap(&mapping).unwrap();
    }
    for address in instructions(sandbox, file, functions) {
        writer.sample(&sample(CpuMode::User, bias + address)).unwrap();
    }
    writer.finish().unwrap();
}

impl Report {
    #[track_caller]
    pub fn assert_complete(mut self) {
        // The list's link is the same bytes under either name.
        if self.members.remove("struct hook: n") {
            self.members.insert("struct item: h.n".into());
        }
        self.assert_members(&MEMBERS);
    }
}

/// Moves the debug info of `program` into `program.dbg`, a name that only a link can lead to.
pub fn split_off_debug_info(sandbox: &Sandbox) {
    sandbox.run("objcopy", &["--only-keep-debug", "program", "program.dbg"]);
    sandbox.run("strip", &["program"]);
}

pub fn move_file(sandbox: &Sandbox, from: &str, to: &str) {
    fs::create_dir_all(sandbox.path(to).parent().unwrap()).unwrap();
    fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
}

/// `.build-id/ab/cdef…` for a file.
pub fn build_id_link(sandbox: &Sandbox, file: &str) -> String {
    let id = build_id_text(sandbox, file).unwrap();
    format!(".build-id/{}/{}", &id[..2], &id[2..])
}

/// The start of a command that runs in a new namespace; `None` where that is not allowed.
pub fn unshare(namespace: &str) -> Option<Command> {
    let command = || {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", namespace]);
        command
    };
    let is_allowed = command().arg("true").output().is_ok_and(|output| output.status.success());
    if !is_allowed {
        skip(&format!("`unshare {namespace}` is not allowed"));
    }
    is_allowed.then(command)
}
