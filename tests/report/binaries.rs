//! Binaries and recordings that are missing or not what they should be.

use std::fs;

use fieldprof_perfdata::{Event, Header, Mmap};
use fieldprof_test_support::Sandbox;

use crate::shop::{BASE, PID, Shop, compile, exact};

/// Checks that no sample gets a type, and returns the warnings.
fn untyped(shop: &Shop, reason: &str) -> String {
    let report = shop.report(&[]);
    assert!(report["rows"].as_array().unwrap().iter().all(|row| row["type"].is_null()), "{report:#}");
    assert_eq!(report["rows"][0]["reason"], reason);
    shop.sandbox.error(&["report"], 0)
}

#[test]
fn a_missing_binary_is_named_and_can_be_supplied() {
    let shop = Shop::build();
    shop.record_mixture();
    fs::create_dir(shop.sandbox.path("kept")).unwrap();
    fs::rename(shop.sandbox.path("shop"), shop.sandbox.path("kept/shop")).unwrap();
    let message = untyped(&shop, "missing_binary");
    assert!(message.contains("/shop is missing") && message.contains("--debug-dir"), "{message}");
    assert_eq!(shop.rows(&["--debug-dir", "kept"], &["type"])[0], "struct item");
    assert!(shop.sandbox.error(&["report", "--debug-dir", "typo"], 1).contains("typo is not a folder"));
}

#[test]
fn a_stripped_binary_is_named() {
    let shop = Shop::build();
    shop.record_mixture();
    shop.sandbox.run("strip", &["shop"]);
    let message = untyped(&shop, "no_debug_info");
    assert!(message.contains("/shop") && message.contains("-g"), "{message}");
}

#[test]
fn another_build_s_members_are_never_shown() {
    let shop = Shop::build();
    shop.record_mixture();
    compile(&shop.sandbox, &["-DREBUILT"]);
    let message = untyped(&shop, "build_id_differs");
    assert!(message.contains("/shop is not the build") && message.contains("record again"), "{message}");
}

#[test]
fn another_machine_s_path_is_not_trusted_without_a_build_id() {
    let shop = Shop::build();
    let mut header = Header::new(vec![Event::precise("mem")]);
    header.hostname = Some("far-away".to_owned());
    let mut recording = shop.recording_with(header);
    recording.writer.mmap(&Mmap::code(PID, BASE, 1 << 20, 0, &shop.sandbox.path("shop"))).unwrap();
    recording.add(1, exact(shop.at("read_price", "(%rdi)")));
    recording.finish();
    assert!(untyped(&shop, "build_unverified").contains("far-away"));
    assert_eq!(shop.rows(&["--symfs", "/"], &["type"]), ["struct item"]);
}

#[test]
fn another_architecture_is_a_reason() {
    let shop = Shop::build();
    let mut header = Header::new(vec![Event::precise("mem")]);
    header.arch = Some("riscv64".to_owned());
    let mut recording = shop.recording_with(header);
    recording.add(1, exact(shop.at("read_price", "(%rdi)")));
    recording.finish();
    assert!(untyped(&shop, "unsupported_architecture").contains("riscv64"));
}

#[test]
fn what_is_no_recording_is_an_error() {
    let sandbox = Sandbox::default();
    assert!(sandbox.error(&["report"], 1).contains("fieldprof record"));
    sandbox.write("empty", "");
    sandbox.write("folder/text", "some text that is longer than the header of any recording would be");
    for (input, cause) in [
        ("empty", "is empty"),
        ("folder/text", "not a perf.data"),
        ("folder", "holds no recording"),
        ("gone", "not exist"),
    ] {
        let message = sandbox.error(&["report", "-i", input], 1);
        assert!(message.contains(input) && message.contains(cause), "{message}");
    }
}

#[test]
fn a_recording_without_samples_is_an_error() {
    let shop = Shop::build();
    shop.recording(vec![Event::timer()]).finish();
    assert!(shop.sandbox.error(&["report"], 1).contains("perf.data has no samples"));
}
