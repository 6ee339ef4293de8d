//! Saved profiles stand in for recordings and their binaries.

use std::fs;

use fieldprof_test_support::{Sandbox, testdata};
use serde_json::Value;

use crate::fixture::{self, SERVER};

/// Each row's type, size and samples.
fn types(report: &Value) -> Vec<(&str, u64, u64)> {
    fn figures(row: &Value) -> Option<(&str, u64, u64)> {
        Some((row["type"].as_str()?, row["size"].as_u64()?, row["samples"].as_u64()?))
    }
    report["rows"].as_array().unwrap().iter().filter_map(figures).collect()
}

#[test]
fn views_are_the_same_without_the_binary() {
    let sandbox = fixture::server();
    let mut views =
        vec![vec!["layout", "conn"], vec!["layout", "conn", "--format", "svg", "--event", "mem-loads"]];
    for key in ["type", "field", "cacheline", "instruction", "function", "variable", "source", "tid", "level"]
    {
        views.push(vec!["report", "--by", key, "--format", "json"]);
    }
    views.push(vec!["export", "--format", "folded"]);
    let before: Vec<_> = views.iter().map(|view| sandbox.text(view)).collect();
    sandbox.text(&["export"]);
    fs::remove_file(sandbox.path("server")).unwrap();
    fs::remove_file(sandbox.path("perf.data")).unwrap();
    for (view, before) in views.iter().zip(before) {
        assert_eq!(sandbox.text(&[&view[..], &["-i", "profile.fieldprof"]].concat()), before, "{view:?}");
    }
}

#[test]
fn types_of_different_builds_merge_only_where_their_layouts_agree() {
    let sandbox = fixture::server();
    fixture::build(&sandbox, "server.c", "next", &["-DNEXT_RELEASE"]);
    fixture::record(&sandbox, "next", "next.data", &SERVER);
    fs::create_dir(sandbox.path("hosts")).unwrap();
    sandbox.text(&["export", "-o", "hosts/a.fieldprof"]);
    let mut reversed = SERVER;
    reversed.reverse();
    fixture::record(&sandbox, "server", "other.data", &reversed);
    sandbox.text(&["export", "-o", "hosts/b.fieldprof", "--compact", "-i", "other.data"]);
    sandbox.text(&["export", "-o", "hosts/c.fieldprof", "-i", "next.data"]);

    let report = |inputs: &[&str]| {
        sandbox.json(&[&["report", "--by", "type", "--event", "mem-loads"], inputs].concat())
    };
    let expected = [("struct conn", 176, 180), ("struct conn", 184, 90), ("struct stats", 8_388_616, 24)];
    assert_eq!(types(&report(&["-i", "hosts"])), expected);
    assert_eq!(types(&report(&["-i", "perf.data", "-i", "hosts/b.fieldprof", "-i", "next.data"])), expected);
}

/// The file was written by the first release, and is never written again.
#[test]
fn version_1_opens() {
    let sandbox = Sandbox::default();
    fs::copy(testdata("views/version-1.fieldprof"), sandbox.path("perf.data")).unwrap();
    let report = sandbox.json(&["report", "--by", "field", "--event", "mem-loads"]);
    let row = &report["rows"][1];
    assert_eq!(report["samples"], 100);
    assert_eq!(
        (&row["type"], &row["field"], &row["offset"]),
        (&"struct conn".into(), &"idle.deadline".into(), &104.into())
    );
    assert!(row["cause"] == "unsure" && row["footprint_bytes"].is_null());
    assert!(sandbox.json(&["report", "--by", "owner"])["rows"][0]["owner"].is_null());
    assert_eq!((&row["loads"], &row["memory"]["latency"]), (&20.into(), &5000.into()));
    let layout = sandbox.text(&["layout", "conn"]);
    assert!(
        ["retries:4", "name[70]", "deadline", "hole"].iter().all(|part| layout.contains(part)),
        "{layout}"
    );
    assert!(sandbox.text(&["report", "--by", "source"]).contains("server.c:"));
}

#[test]
fn a_later_version_and_a_damaged_file_are_named_as_such() {
    let sandbox = Sandbox::default();
    sandbox.write("later", r#"{"fieldprof_profile": 2}"#);
    assert!(sandbox.error(&["report", "-i", "later"], 1).contains("upgrade fieldprof"));
    let whole = fs::read(testdata("views/version-1.fieldprof")).unwrap();
    sandbox.write("half", &whole[..whole.len() / 2]);
    assert!(sandbox.error(&["report", "-i", "half"], 1).contains("damaged"));
}
