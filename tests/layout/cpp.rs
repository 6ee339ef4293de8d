//! C++ classes.

use fieldprof_test_support::{Sandbox, tool};

use crate::{BYTES, assert_all_covered, only, outline, source};

fn assert_classes(compiler: &str, flags: &[&str]) {
    let Some(compiler) = tool(compiler) else { return };
    let sandbox = Sandbox::default();
    sandbox.run(compiler, &[&["-g", "-o", "program", &source("classes.cpp")], flags].concat());
    let truth = sandbox.run(sandbox.path("program"), &[]);
    let mut names = vec!["Msg", "Ack", "Library", "Box"];
    names.extend(truth.lines().filter_map(|line| line.split(' ').next()));
    let json = sandbox.json(&[&["layout", "--binary", "program"], &names[..]].concat());
    let class =
        |name: &str| json["types"].as_array().unwrap().iter().find(|ty| ty["type"] == name).expect(name);

    assert_eq!(outline(class("Msg"), BYTES), "Mark@0+0 Hdr@0+16 Pos@16+16 len@32+4");
    assert_eq!(outline(class("Ack"), BYTES), "Hdr@0+10 code@10+2");
    assert_eq!(outline(class("geo::Box<int>"), BYTES), "lo@0+4 hi@4+4");
    assert_eq!(outline(class("geo::Box<double>"), BYTES), "lo@0+8 hi@8+8");
    let library = class("Library");
    assert_eq!(
        outline(library, BYTES),
        "name@0+32 ids@32+24 index@56+48 member@104+8 method@112+16 origin@128+8"
    );
    assert_eq!(library["members"][1]["type"], "std::vector<int>");
    assert!(library["members"][2]["type"].as_str().unwrap().starts_with("std::map<std::string, long"));
    assert_eq!(only(&sandbox, "Msg", &["-E"])["members"][2]["members"][1]["field"], "Pos::y");

    assert_eq!(truth.lines().count(), 13);
    for line in truth.lines() {
        let [name, base, offset] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let members = class(name)["members"].as_array().unwrap();
        let found = members.iter().find(|member| member["role"] == "virtual_base" && member["type"] == base);
        assert_eq!(found.expect(line)["offset"].to_string(), offset, "{line}");
    }
    assert_all_covered(&sandbox.path("program"));
}

#[test]
fn gcc_classes() {
    assert_classes("g++", &[]);
}

#[test]
fn gcc_classes_in_type_units() {
    assert_classes("g++", &["-gdwarf-4", "-fdebug-types-section"]);
}

#[test]
fn clang_classes() {
    assert_classes("clang++", &[]);
}
