//! `record --heap`, and all that shows its results.

mod behaviour;
mod following;
mod types;
mod views;

use fieldprof_test_support::{Sandbox, record_or_skip, testdata, tool};
use serde_json::Value;

/// Copies a file of testdata/heap into a new folder, and compiles it there as `program`.
fn built(compiler: &str, source: &str, flags: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::default();
    sandbox.write(source, std::fs::read(testdata("heap").join(source)).unwrap());
    let arguments = ["-g", source, "-o", "program"].into_iter().chain(flags.split_whitespace());
    sandbox.run(tool(compiler)?, &Vec::from_iter(arguments));
    Some(sandbox)
}

fn record(sandbox: &Sandbox, command: &[&str]) -> Option<()> {
    record_or_skip(sandbox.fieldprof(&["record", "--heap", "-e", "cpu-clock", "--"]).args(command))
}

fn recorded(source: &str, command: &[&str]) -> Option<Sandbox> {
    built("gcc", source, "-O2").filter(|sandbox| record(sandbox, command).is_some())
}

fn rows(document: &Value) -> &[Value] {
    document["rows"].as_array().unwrap()
}

fn row_of<'a>(document: &'a Value, ty: &str) -> &'a Value {
    rows(document).iter().find(|row| row["type"] == ty).unwrap_or_else(|| panic!("no {ty} in {document}"))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}
