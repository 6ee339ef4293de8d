//! The heap in remedies, layouts, comparisons, exports and the page.

use std::io::Read;

use crate::*;

const MIB: f64 = (1 << 20) as f64;

fn remedy<'a>(advised: &'a Value, kind: &str) -> &'a Value {
    let mut all = advised["remedies"].as_array().unwrap().iter();
    all.find(|it| it["kind"] == kind).unwrap_or_else(|| panic!("no {kind} in {}", advised["remedies"]))
}

#[test]
fn shrink_says_what_it_saves_and_the_next_recording_agrees() {
    let Some((sandbox, patch)) = recorded("waste.c", &["./program"]).zip(tool("patch")) else { return };
    let advised = sandbox.json(&["advise"]);
    let shrink = remedy(&advised, "shrink");
    assert_eq!(shrink["type"], "struct item");
    assert!(shrink["action"].as_str().unwrap().contains("48 to 32 bytes, 2."), "{shrink}");
    assert!((number(&shrink["saved_bytes"]) / (16.0 * 150_000.0) - 1.0).abs() < 0.05, "{shrink}");
    let label = sandbox.json(&["advise", "label"]);
    assert!(label["unchanged"][0]["verdict"].as_str().unwrap().contains("round that up"), "{label}");
    let layout = sandbox.text(&["layout", "item"]);
    assert!(
        layout.contains("live objects at the heap's peak") && layout.contains("from new_item (waste.c:24)")
    );

    sandbox.text(&["export", "-o", "before.fieldprof"]);
    assert_eq!(
        sandbox.json(&["heap", "-i", "before.fieldprof"])["rows"][0]["live_bytes"],
        sandbox.json(&["heap"])["rows"][0]["live_bytes"]
    );
    sandbox.write("shrink.patch", shrink["patch"].as_str().unwrap());
    sandbox.run(patch, &["-p1", "-i", "shrink.patch"]);
    sandbox.run("gcc", &["-O2", "-g", "waste.c", "-o", "program"]);
    record(&sandbox, &["./program"]).unwrap();
    let change = &sandbox.json(&["diff", "before.fieldprof", "perf.data"])["heap"]["types"][0];
    assert_eq!(change["type"], "struct item");
    assert!((number(&change["change_bytes"]) + number(&shrink["saved_bytes"])).abs() < 0.5 * MIB, "{change}");
}

#[test]
fn pool_names_the_site_whose_objects_lie_scattered() {
    let Some(sandbox) = recorded("waste.c", &["./program"]) else { return };
    let advised = sandbox.json(&["advise"]);
    assert!(remedy(&advised, "pool")["where"].as_str().unwrap().ends_with("waste.c:24"));

    let source = std::fs::read_to_string(sandbox.path("waste.c")).unwrap();
    sandbox.write("waste.c", source.replace("last_label = new_label(i);", ""));
    sandbox.run("gcc", &["-O2", "-g", "waste.c", "-o", "program"]);
    record(&sandbox, &["./program"]).unwrap();
    assert!(sandbox.json(&["advise"])["remedies"].as_array().unwrap().iter().all(|it| it["kind"] != "pool"));
}

#[test]
fn try_goes_for_memory() {
    let Some(sandbox) = recorded("waste.c", &["true"]) else { return };
    let (work, build) = (Sandbox::default(), "gcc -O2 -g waste.c -o program");
    work.write(
        "waste.c",
        std::fs::read_to_string(sandbox.path("waste.c")).unwrap().replace("round < 60", "round < 2"),
    );
    let mut command =
        sandbox.fieldprof(&["try", "--memory", "--format", "json", "--build", build, "--", "./program"]);
    let report: Value =
        serde_json::from_str(&fieldprof_test_support::stdout(command.current_dir(work.path("")))).unwrap();
    let trial = &report["trials"][0];
    assert_eq!((&trial["kind"], &trial["memory_verdict"]), (&"shrink".into(), &"smaller".into()), "{report}");
    let saved = number(&trial["peak_bytes_before"]) - number(&trial["peak_bytes_after"]);
    assert!((saved / MIB - 2.3).abs() < 0.6, "{trial}");
    assert!(work.path("fieldprof.patch").exists());
}

#[test]
fn pprof_and_the_page_have_the_heap() {
    let Some((sandbox, go)) = recorded("waste.c", &["./program"]).zip(tool("go")) else { return };
    sandbox.text(&["export", "-o", "heap.pb.gz"]);
    let cache = format!("GOCACHE={}", sandbox.path("cache").display());
    let top = sandbox.run(
        "env",
        &[&cache, go.to_str().unwrap(), "tool", "pprof", "-top", "-sample_index=inuse_space", "heap.pb.gz"],
    );
    assert!(
        top.lines().any(|line| line.trim_start().starts_with(['6', '7']) && line.ends_with("struct item")),
        "{top}"
    );

    sandbox.text(&["html", "-o", "page.html"]);
    let mut page = String::new();
    std::fs::File::open(sandbox.path("page.html")).unwrap().read_to_string(&mut page).unwrap();
    assert!(page.contains(r#""name":"struct label""#) && page.contains("Heap at its peak: 1"));
}

#[test]
fn a_type_gets_advice_though_its_binary_has_no_samples() {
    let Some(sandbox) = recorded("waste.c", &["./program"]) else { return };
    let advised = sandbox.json(&["advise", "item", "--dso", "libc.so.6"]);
    assert_eq!(remedy(&advised, "shrink")["type"], "struct item");
}
