//! The type, site and count of allocations whose answers are written in their source.
//!
//! `//= TYPE, OBJECTS, BYTES` holds for the site on its line, and a `*` in it stands for anything.

use regex::Regex;

use crate::*;

fn check(compiler: &str, source: &str, all_flags: &[&str]) {
    for flags in all_flags {
        let Some(sandbox) = built(compiler, source, flags).filter(|it| record(it, &["./program"]).is_some())
        else {
            return;
        };
        let heap = sandbox.json(&["heap"]);
        let text = std::fs::read_to_string(sandbox.path(source)).unwrap();
        for (line, expected) in
            (1..).zip(text.lines()).filter_map(|(line, it)| Some((line, it.split_once(" //= ")?.1)))
        {
            let sites = rows(&heap)
                .iter()
                .flat_map(|row| row["sites"].as_array().unwrap().iter().map(move |it| (row, it)));
            let here =
                sites.filter(|(_, it)| it["line"] == line && it["file"].as_str().unwrap().ends_with(source));
            let spell = |(row, it): (&Value, &Value)| {
                format!(
                    "{}, {}, {}",
                    row["type"].as_str().unwrap_or("no type"),
                    it["objects"],
                    it["live_bytes"]
                )
            };
            let found = Vec::from_iter(here.map(spell));
            let pattern = Regex::new(&format!("^{}$", regex::escape(expected).replace(r"\*", ".*"))).unwrap();
            assert!(
                found.iter().any(|it| pattern.is_match(it)),
                "{compiler} {flags}, line {line}: {found:?}, not {expected}\n{}",
                sandbox.text(&["heap", "--sites"])
            );
        }
    }
}

#[test]
fn c_with_gcc() {
    check("gcc", "types.c", &["-O2", "-O0", "-O2 -fno-omit-frame-pointer -fno-pie -no-pie"]);
}

#[test]
fn c_with_clang() {
    check("clang", "types.c", &["-O2"]);
}

#[test]
fn cpp_with_gcc() {
    check("g++", "types.cc", &["-O2", "-O0"]);
}

#[test]
fn cpp_with_clang() {
    check("clang++", "types.cc", &["-O2 -std=c++17", "-O2 -std=c++17 -stdlib=libc++"]);
}

#[test]
fn rust() {
    check("rustc", "types.rs", &["-O --edition=2024", "--edition=2024"]);
}

#[test]
fn holes_cold_members_and_rounding_add_up_for_each_type() {
    let Some(sandbox) = recorded("waste.c", &["./program"]) else { return };
    let heap = sandbox.json(&["heap"]);
    let item = row_of(&heap, "struct item");
    let each = |key: &str| (number(&item[key]) / number(&item["objects"])).round();
    assert_eq!(
        ["live_bytes", "hole_bytes", "cold_bytes", "rounding_bytes"].map(each),
        [48.0, 21.0, 11.0, 16.0]
    );
    assert_eq!(item["cold_members"], serde_json::json!(["is_open", "is_paid", "colour", "created"]));
    assert!((number(&item["objects"]) / 150_000.0 - 1.0).abs() < 0.05, "{item}");
}
