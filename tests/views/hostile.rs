//! Saved profiles that no export would write.

use fieldprof_test_support::{Sandbox, testdata};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

/// Writes perf.data with one type, and a sample of each event in the member with the same index.
fn saved(members: Vec<Value>, events: usize) -> Sandbox {
    let row = |index: usize| {
        let member = json!({ "field": format!("m{index}"), "indexes": [index] });
        json!({ "event": index, "subject": { "hit": { "member": member } }, "counts": { "samples": 1 } })
    };
    let layout = json!({ "name": "s", "size": 1 << 20, "members": members });
    let profile = json!({
        "events": (0..events).map(|index| json!({ "name": format!("e{index}") })).collect::<Vec<_>>(),
        "types": [{ "name": "s", "size": 1 << 20, "is_aggregate": true, "layout": layout }],
        "rows": (0..events).map(row).collect::<Vec<_>>(),
    });
    let sandbox = Sandbox::default();
    sandbox.write("perf.data", json!({ "fieldprof_profile": 1, "profile": profile }).to_string());
    sandbox
}

fn member(bit_offset: usize, bit_size: usize) -> Value {
    json!({ "name": "m", "bit_offset": bit_offset, "bit_size": bit_size })
}

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

#[test]
fn a_picture_of_overlapping_members_grows_only_with_their_number() {
    let boxes = |count: usize| {
        let sandbox = saved((0..count).map(|index| member(512 * index, 512 * count)).collect(), 1);
        sandbox.text(&words("layout --format svg")).matches("<rect").count()
    };
    assert!(boxes(200) < 3 * boxes(100));
}

#[test]
fn a_layout_beyond_the_limits_is_refused() {
    let sandbox = saved(vec![json!({ "name": "m".repeat(2000) })], 1);
    assert!(sandbox.error(&["layout"], 1).contains("damaged"));
}

#[test]
fn too_many_events_side_by_side_are_refused_with_a_remedy_that_works() {
    let sandbox = saved((0..1001).map(|index| member(8 * index, 8)).collect(), 1001);
    for view in ["report --by field", "layout", "layout --format json", "html -o -"].map(words) {
        assert!(sandbox.error(&view, 1).contains("--event"), "{view:?}");
        sandbox.text(&[&view[..], &["--event", "e7"]].concat());
    }
    assert_eq!(sandbox.json(&words("report --by field"))["samples"], 1001);
}

/// The numbers in a profile, but for indexes and 32-bit ones: with a wrong one, no view would run.
fn numbers<'v>(value: &'v mut Value, found: &mut Vec<&'v mut Value>) {
    match value {
        Value::Number(_) => found.push(value),
        Value::Array(items) => items.iter_mut().for_each(|item| numbers(item, found)),
        Value::Object(entries) => {
            let kept = ["event", "build", "ty", "unknown", "line", "width", "indexes", "pid", "tid", "cpu"];
            entries
                .iter_mut()
                .filter(|(key, _)| !kept.contains(&key.as_str()))
                .for_each(|(_, item)| numbers(item, found));
        }
        _ => {}
    }
}

/// In a debug build an overflow is a panic.
#[test]
fn extreme_numbers_break_no_view() {
    let sandbox = Sandbox::default();
    let text = sandbox.run("gzip", &["-dc", testdata("views/version-1.fieldprof").to_str().unwrap()]);
    sandbox.write("before", &text);
    let views = [
        "report",
        "report --by cacheline,field,level --lines",
        "report --by field --format json",
        "report --format csv -i perf.data -i perf.data",
        "layout --all -E --lines",
        "layout --all --format json",
        "layout --all --format svg",
        "diff before perf.data --all",
        "html -o -",
        "info",
        "export -o - --format pprof",
        "export -o - --format parquet",
        "export --format folded --event mem-loads",
    ];
    let extreme = prop::sample::select(vec![0, 1, 1 << 63, u64::MAX]);
    let changes = prop::collection::vec((any::<prop::sample::Index>(), extreme), 1..300);
    let config = Config {
        cases: 12,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&changes, |changes| {
        let (mut document, mut found) = (serde_json::from_str::<Value>(&text).unwrap(), Vec::new());
        numbers(&mut document["profile"], &mut found);
        changes.iter().for_each(|(place, number)| **place.get_mut(&mut found) = json!(number));
        sandbox.write("perf.data", document.to_string());
        views.iter().for_each(|view| _ = sandbox.text(&words(view)));
        Ok(())
    });
    outcome.unwrap();
}
