//! Rust structs and enums.

use fieldprof_test_support::Sandbox;
use fieldprof_types::TypeGraph;

use crate::{BYTES, assert_all_covered, only, open, outline, source};

#[test]
fn enums_tuples_and_library_types() {
    let sandbox = Sandbox::default();
    // A dynamically linked standard library keeps its own debug info out of the program.
    sandbox.run("rustc", &["-g", "-Cprefer-dynamic", "-o", "program", &source("enums.rs")]);
    let op = only(&sandbox, "Op", &[]);
    assert_eq!((&op["type"], &op["kind"]), (&"enums::Op".into(), &"enum".into()));
    assert_eq!(outline(&op, BYTES), "(discriminant)@0+1 Push@0+16{0@8+8} Jump@0+16{to@4+4} Halt@0+16{}");

    let machine = only(&sandbox, "enums::Machine", &["--depth", "1"]);
    let field =
        |name: &str| machine["members"].as_array().unwrap().iter().find(|m| m["name"] == name).unwrap();
    let types = ["stack", "next", "pair", "ops"].map(|name| field(name)["type"].as_str().unwrap());
    assert_eq!(types, ["Vec<u64>", "Option<Box<enums::Machine>>", "((), u32)", "[enums::Op; 2]"]);
    assert_eq!(
        outline(&only(&sandbox, "Option<Box<enums::Machine>>", &[]), BYTES),
        "(discriminant)@0+8 None@0+8{} Some@0+8{0@0+8}"
    );
    assert!(sandbox.text(&["layout", "Op", "-b", "program"]).contains("enum enums::Op {"));
    assert_all_covered(&sandbox.path("program"));

    let (_, types) = open(&sandbox.path("program"));
    let element = types.template_argument(types.types_named("Vec<u64>")[0], 0).unwrap();
    assert_eq!(&*types.name(element), "u64");
}
