//! Every command's JSON against docs/schema.json.

use std::process::Command;

use fieldprof_test_support::{Sandbox, record_or_skip, testdata, tool};
use serde_json::{Value, json};

use crate::fixture::{self, SERVER};
use crate::habits::commands;

const RUNS: [&str; 27] = [
    "report",
    "report --by type",
    "report --by field --lines",
    "report --by cacheline",
    "report --by instruction",
    "report --by function",
    "report --by owner,cause,caller",
    "report --by variable,element,binary,comm,pid,tid,cpu,level,snoop,tlb,lock",
    "layout --all --lines --expand",
    "layout conn --binary server",
    "annotate expire",
    "annotate main --binary server",
    "explain ADDRESS",
    "scan server",
    "info",
    "doctor",
    "advise",
    "advise conn stats",
    "try --build true --patch notes.patch --runs 3 -- true",
    "sharing",
    "sharing -i shared.data",
    "diff perf.data next.data",
    "heap -i heap.data",
    "report --by site -i heap.data",
    "layout item -i heap.data",
    "diff heap.data heap.data",
    "check rules.toml --binary server",
];

/// The schema allows keys of later releases. This release must have none that it does not describe.
fn strict_definitions() -> Value {
    let text = std::fs::read_to_string(testdata("../docs/schema.json")).unwrap();
    let mut definitions = serde_json::from_str::<Value>(&text).unwrap()["$defs"].take();
    for definition in definitions.as_object_mut().unwrap().values_mut() {
        if definition.get("properties").is_some() {
            definition["additionalProperties"] = false.into();
        }
    }
    definitions
}

/// What is wrong with some commands' output. `None` without the validator.
fn faults(sandbox: &Sandbox, outputs: &[(&str, Value)]) -> Option<String> {
    let definition = |run: &str| json!({ "$ref": format!("#/$defs/{}", run.split(' ').next().unwrap()) });
    let properties: Value = outputs.iter().map(|(run, _)| (*run, definition(run))).collect();
    let schema = json!({ "$defs": strict_definitions(), "properties": properties });
    let mut validator = Command::new(tool("jsonschema")?);
    validator.args([
        "--validator",
        "Draft202012Validator",
        "--error-format",
        "{error.json_path}: {error.message:.300}\n",
    ]);
    validator
        .arg("--instance")
        .arg(sandbox.write("outputs.json", Value::from_iter(outputs.to_vec()).to_string()));
    let output = validator.arg(sandbox.write("schema.json", schema.to_string())).output().unwrap();
    Some(if output.status.success() {
        String::new()
    } else {
        String::from_utf8_lossy(&output.stderr).into_owned()
    })
}

#[test]
fn every_command_prints_what_the_schema_describes() {
    let sandbox = fixture::server();
    fixture::build(&sandbox, "server.c", "next", &["-DNEXT_RELEASE"]);
    fixture::record(&sandbox, "next", "next.data", &SERVER);
    fixture::record_contention(&sandbox, "shared.data");
    sandbox.run("gcc", &["-O2", "-g", testdata("heap/waste.c").to_str().unwrap(), "-o", "waste"]);
    let mut record = sandbox.fieldprof(&["record", "--heap", "-o", "heap.data", "./waste"]);
    let Some(()) = record_or_skip(&mut record) else { return };
    sandbox.write("rules.toml", "[[type]]\nname = \"conn\"\nmax_size = 64\n");
    sandbox.write("notes.patch", "--- /dev/null\n+++ b/notes\n@@ -0,0 +1 @@\n+new\n");
    let address = sandbox.json(&["report", "--by", "instruction"])["rows"][0]["address"].take();
    let output = |run: &'static str| {
        let line = format!("{run} ")
            .replacen(' ', " --format json ", 1)
            .trim_end()
            .replace("ADDRESS", address.as_str().unwrap());
        // `check` finds a breach, and `doctor` may find that nothing can be sampled.
        let output = sandbox.fieldprof(&line.split(' ').collect::<Vec<_>>()).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        (run, serde_json::from_slice::<Value>(&output.stdout).unwrap_or_else(|_| panic!("{run}: {message}")))
    };
    let outputs = RUNS.map(output);
    assert!(outputs.iter().any(|(_, output)| output["findings"][0].is_object()));
    let Some(found) = faults(&sandbox, &outputs) else { return };
    assert!(found.is_empty(), "{found}");

    let mut wrong = outputs[0].clone();
    wrong.1["rows"][0]["type"] = Value::Null;
    assert!(faults(&sandbox, &[wrong]).unwrap().contains("'reason' is a required property"));
}

#[test]
fn no_command_with_json_is_left_out() {
    let sandbox = Sandbox::default();
    for command in commands() {
        let has_json = sandbox.text(&[&command, "-h"]).contains("json");
        assert_eq!(RUNS.iter().any(|run| run.split(' ').next() == Some(&command)), has_json, "{command}");
    }
}
