//! Real timer recordings of accesses whose cause is known by construction.

use fieldprof_test_support::{Sandbox, testdata};
use serde_json::Value;

use crate::record;

fn recorded(mode: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::default();
    sandbox.run(
        "gcc",
        &["-O2", "-g", "-pthread", testdata("owners/causes.c").to_str().unwrap(), "-o", "program"],
    );
    record(&sandbox, &["./program", mode])?;
    Some(sandbox)
}

fn hottest(sandbox: &Sandbox, keys: &str) -> Value {
    sandbox.json(&["report", "--by", keys])["rows"][0].take()
}

fn words<const N: usize>(row: &Value, keys: [&str; N]) -> [String; N] {
    keys.map(|key| row[key].as_str().unwrap_or_default().to_owned())
}

#[test]
fn a_long_chase_waits_in_every_view() {
    let Some(sandbox) = recorded("chase") else { return };
    let row = hottest(&sandbox, "field,owner");
    assert_eq!(
        words(&row, ["field", "cause", "pattern", "owner"]),
        ["next", "memory", "pointer_chase", "state.ring"]
    );
    assert!((4 << 20..64 << 20).contains(&row["footprint_bytes"].as_u64().unwrap()), "{row}");
    assert!(sandbox.json(&["report"])["causes"][0]["memory"].as_f64().unwrap() > 80.0);
    assert_eq!(hottest(&sandbox, "caller")["caller"], "chase");

    sandbox.text(&["export", "-o", "saved"]);
    for input in ["perf.data", "saved"] {
        for view in [&["report"][..], &["layout", "node"], &["annotate", "advance"]] {
            let text = sandbox.text(&[view, &["-i", input]].concat());
            assert!(["memory", "pointer chase", "state.ring"].iter().all(|it| text.contains(it)), "{text}");
        }
        let folded = sandbox.text(&["export", "--format", "folded", "-i", input]);
        assert!(folded.contains(";main;chase;advance;struct node;next "), "{folded}");
    }
    assert_eq!(sandbox.json(&["diff", "saved", "perf.data"])["events"][0]["owners"][0]["within_noise"], true);
}

#[test]
fn the_same_code_on_few_objects_is_cached() {
    let Some(sandbox) = recorded("circle") else { return };
    let row = hottest(&sandbox, "field,owner");
    assert_eq!(words(&row, ["field", "cause", "owner"]), ["next", "cached", "state.few"]);
    assert!(sandbox.text(&["report"]).contains("data layout is not the problem"));
    assert_eq!(sandbox.json(&["advise"])["advice"], serde_json::json!([]));
}

#[test]
fn a_stride_uses_little_of_each_line() {
    let Some(sandbox) = recorded("stride") else { return };
    let row = hottest(&sandbox, "field");
    assert_eq!(words(&row, ["field", "cause", "pattern"]), ["total", "memory", "stride"]);
    assert_eq!(row["line_use_percent"], 13);
}

#[test]
fn a_load_that_erases_its_index_below_a_large_frame() {
    let Some(sandbox) = recorded("erased") else { return };
    let row = hottest(&sandbox, "owner");
    assert_eq!(words(&row, ["cause", "pattern", "owner"]), ["memory", "random_index", "state.image"]);
    assert_eq!(row["path"], "state.image.pixels[]");
}

#[test]
fn a_mispredicted_branch_names_the_member_that_it_tests() {
    let Some(sandbox) = recorded("branch") else { return };
    let report = sandbox.json(&["report", "--by", "field"]);
    assert!(report["causes"][0]["memory"].as_f64().unwrap() < 10.0, "{report}");
    let rows = report["rows"].as_array().unwrap();
    assert!(rows.iter().any(|row| row["branch_on"][0]["field"] == "heads"), "{report}");
}

#[test]
fn a_copy_is_charged_to_the_side_that_waits() {
    let Some(sandbox) = recorded("copy") else { return };
    assert_eq!(
        words(&hottest(&sandbox, "field"), ["type", "field", "cause"]),
        ["struct record", "text", "memory"]
    );
}

#[test]
fn a_missing_store_is_not_charged_to_its_cached_neighbour() {
    let Some(sandbox) = recorded("store") else { return };
    assert_eq!(words(&hottest(&sandbox, "field"), ["field", "cause"]), ["stamp", "memory"]);
}

#[test]
fn a_scan_that_the_processor_keeps_up_with_does_not_wait() {
    let Some(sandbox) = recorded("scan") else { return };
    let row = hottest(&sandbox, "field");
    assert_eq!(words(&row, ["cause", "pattern"]), ["cached", "sequential"], "{row}");
}

#[test]
fn a_threads_argument_is_not_owned_by_the_c_library() {
    let Some(sandbox) = recorded("thread") else { return };
    assert_eq!(hottest(&sandbox, "owner")["owner"], "scratch");
}
