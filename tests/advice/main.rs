//! `advise`, `try`, `sharing`, `diff` and `check`, on programs whose faults are known by construction.

mod advise;
mod check;
mod declarations;
mod dependences;
mod diff;
mod go;
mod remedies;
mod sharing;
mod trial;
mod workload;

use fieldprof_test_support::{Sandbox, record_or_skip, testdata, tool};
use serde_json::Value;

/// Records a command into `perf.data`. Says that the test is skipped if this machine cannot sample.
fn record(sandbox: &Sandbox, command: &[&str]) -> Option<()> {
    record_or_skip(sandbox.fieldprof(&["record", "-e", "cpu-clock", "-F", "4000", "--"]).args(command))
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().expect("a list").iter().map(|item| item.as_str().expect("a string")).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().expect("a list")
}

/// Applies what `advise --patch` prints, which must be something.
fn apply_patch(sandbox: &Sandbox, types: &[&str]) {
    let diff = sandbox.fieldprof(&["advise", "--patch"]).args(types).output().unwrap();
    assert!(!diff.stdout.is_empty(), "{}", String::from_utf8_lossy(&diff.stderr));
    sandbox.write("advice.patch", diff.stdout);
    sandbox.run("patch", &["-p1", "--binary", "-i", "advice.patch"]);
}

/// Copies a program of `testdata/remedies` with one piece of text replaced, and gives the command that builds `app`.
fn project(sandbox: &Sandbox, file: &str, (old, new): (&str, &str)) -> Option<String> {
    for name in [file, "common.h"] {
        let text = std::fs::read_to_string(testdata("remedies").join(name)).unwrap();
        sandbox.write(name, if old.is_empty() { text } else { text.replace(old, new) });
    }
    let (compiler, level) = match file.rsplit('.').next() {
        Some("rs") => ("rustc", "-O"),
        Some("cpp") => ("g++", "-O2"),
        _ => ("gcc", "-O2"),
    };
    let build = format!("{} {level} -g {file} -o app", tool(compiler)?.display());
    sandbox.run("sh", &["-c", &build]);
    Some(build)
}
