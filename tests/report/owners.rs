//! Real timer recordings of containers whose owner is known by construction.

use fieldprof_test_support::{Sandbox, testdata, tool};

use crate::record;

/// The program lists its owners, and spends its time on the one that it is given.
fn check(compiler: &str, options: &[&str], source: &str) {
    let (sandbox, source) = (Sandbox::default(), testdata(&format!("owners/{source}")));
    let Some(compiler) = tool(compiler) else { return };
    sandbox.run(compiler, &[options, &["-g", source.to_str().unwrap(), "-o", "program"]].concat());
    let owners = sandbox.run(sandbox.path("program"), &[]);
    assert!(owners.lines().count() > 5);
    for owner in owners.lines() {
        let Some(()) = record(&sandbox, &["./program", owner]) else { return };
        // The first half of a run also fills the other containers.
        let report = sandbox.json(&["report", "--time", "50%-100%", "--by", "owner,cause"]);
        let hottest = report["rows"].as_array().unwrap().iter().find(|row| row["cause"] == "memory");
        assert_eq!(hottest.and_then(|row| row["owner"].as_str()), Some(owner), "{}", report["rows"]);
    }
    let text = sandbox.text(&["report"]);
    assert!(text.lines().all(|line| line.chars().count() <= 160) && !text.contains("allocator<"), "{text}");
}

#[test]
fn hand_written_tables_and_lists() {
    check("gcc", &["-O2"], "tables.c");
}

#[test]
fn containers_of_libstdcxx() {
    check("g++", &["-O2", "-std=c++17"], "containers.cc");
}

#[test]
fn containers_of_libcxx() {
    check("clang++-19", &["-O2", "-std=c++17", "-stdlib=libc++"], "containers.cc");
}

#[test]
fn collections_of_rust() {
    check("rustc", &["-O", "--edition=2024"], "collections.rs");
}
