//! Real timer recordings of programs whose hot member is known by construction.

use fieldprof_test_support::{Sandbox, testdata};
use serde_json::Value;

/// The hottest row that names a member; `None` where this machine cannot sample.
fn hottest(workload: &str) -> Option<Value> {
    let sandbox = Sandbox::default();
    let source = testdata("report/culprits.c");
    sandbox.run("gcc", &["-O2", "-g", "-pthread", source.to_str().unwrap(), "-o", "culprits"]);
    crate::record(&sandbox, &["./culprits", workload])?;
    let report = sandbox.json(&["report", "--by", "field"]);
    assert_eq!(report["samples"], sandbox.json(&["info"])["samples"]);
    let rows = report["rows"].as_array().unwrap();
    let row = rows.iter().find(|row| row["field"].as_str().is_some_and(|field| !field.is_empty()));
    let row = row.unwrap_or_else(|| panic!("no member in {report:#}"));
    assert!(row["percent"].as_f64().unwrap() > 25.0, "{report:#}");
    Some(row.clone())
}

fn check(workload: &str, type_name: &str, field: &str, via: Option<&str>) {
    let Some(row) = hottest(workload) else { return };
    assert_eq!((row["type"].as_str(), row["field"].as_str()), (Some(type_name), Some(field)), "{row:#}");
    match via {
        Some(routine) => assert!(row["via"][routine].is_u64(), "{row:#}"),
        None => assert!(row["via"].is_null(), "{row:#}"),
    }
}

#[test]
fn pointer_chase() {
    check("chase", "struct node", "next", None);
}

#[test]
fn code_that_was_moved_to_anonymous_memory() {
    check("remapped", "struct node", "next", None);
}

#[test]
fn compare_and_branch() {
    check("compare", "struct order", "quantity", None);
}

#[test]
fn function_pointer_table() {
    check("dispatch", "struct handler", "handle", None);
}

#[test]
fn struct_copy() {
    check("copy", "struct body", "position.x", None);
}

#[test]
fn memcpy_of_an_array_member() {
    check("memcpy", "struct packet", "payload", Some("memcpy"));
}

#[test]
fn mutex() {
    check("mutex", "struct queue", "lock", Some("pthread_mutex_lock"));
}
