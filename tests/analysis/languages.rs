//! C, C++, Rust and Go under several compilers and options.

use fieldprof_flow::Reason;
use fieldprof_test_support::{Sandbox, testdata, tool};
use fieldprof_types::TypeGraph;

use crate::expectation::{build, check, function, members, open, verify};

const OPTIONS: &[&str] = &[
    "-O2",
    "-O2 -gdwarf-4 -fno-omit-frame-pointer -fno-pie -no-pie",
    "-O3 -fPIC -shared -fstack-protector-all",
    "-Os",
];

macro_rules! cases {
    ($($name:ident: $compiler:literal $source:literal $options:expr;)*) => {
        $(#[test]
        fn $name() {
            check($compiler, $source, $options);
        })*
    };
}

cases! {
    layout_with_gcc: "gcc" "layout.c" &OPTIONS[..3];
    layout_with_clang: "clang" "layout.c" &OPTIONS[..3];
    tracking_with_gcc: "gcc" "tracking.c" OPTIONS;
    tracking_with_clang: "clang" "tracking.c" OPTIONS;
    globals_with_gcc: "gcc" "globals.c" OPTIONS;
    globals_with_clang: "clang" "globals.c" OPTIONS;
    switches_with_gcc: "gcc" "switches.c" OPTIONS;
    switches_with_clang: "clang" "switches.c" &OPTIONS[..2];
    casts_with_gcc: "gcc" "casts.c" &OPTIONS[..2];
    casts_with_clang: "clang" "casts.c" &OPTIONS[..1];
    library_with_gcc: "g++" "library.cc" &["-O2 -std=c++17"];
    clones: "gcc" "clones.c" &OPTIONS[..2];
    every_tls_model: "gcc" "globals.c" &["-O2 -fPIC -shared -ftls-model=initial-exec", "-O2 -fPIC -shared -mtls-dialect=gnu2", "-O2 -fPIC -pie"];
    discarded_variables: "gcc" "globals.c" &["-O2 -fdata-sections -Wl,--gc-sections"];
    classes_with_gcc: "g++" "classes.cc" &OPTIONS[..2];
    classes_with_clang: "clang++" "classes.cc" &["-O1", "-O2 -gdwarf-4"];
    rust: "rustc" "shapes.rs" &["-O --edition=2024 --crate-type=cdylib"];
}

#[test]
fn unoptimised_code_keeps_its_variables_in_the_frame() {
    for compiler in ["gcc", "clang"] {
        let sandbox = Sandbox::default();
        let Some(program) = build(&sandbox, compiler, "tracking.c", "-O0") else { continue };
        assert_eq!(Vec::from_iter(members(&program, "stale")), [""; 0], "{compiler}");
        assert_eq!(
            Vec::from_iter(members(&program, "either")),
            ["struct leaf+8 y", "struct root+8 l"],
            "{compiler}"
        );
        assert_eq!(
            Vec::from_iter(members(&program, "strided")),
            ["struct table+0 n", "struct table+24 slots[].value"],
            "{compiler}"
        );
        assert_eq!(members(&program, "table").len(), 6, "{compiler}");
    }
}

#[test]
fn the_canary_is_no_variable() {
    let sandbox = Sandbox::default();
    let Some(program) = build(&sandbox, "gcc", "globals.c", "-O2 -fstack-protector-all") else { return };
    let reads = function(&program, "tick")
        .accesses
        .iter()
        .filter(|access| access.target == Err(Reason::StackCanary))
        .count();
    assert_eq!(reads, 2);
}

#[test]
fn structs_of_one_name_are_told_apart_by_structure() {
    let sandbox = Sandbox::default();
    let keyed = |name| {
        format!(
            "struct cell {{ long key; struct cell *next; }}; void *{name}(struct cell *c) {{ return c->next; }}"
        )
    };
    sandbox.write("a.c", keyed("fa"));
    sandbox.write(
        "b.c",
        "struct cell { struct cell *up; double w; }; double fb(struct cell *c) { return c->w; }",
    );
    sandbox.write("c.c", keyed("fc"));
    sandbox.run("gcc", &["-O2", "-g", "-shared", "a.c", "b.c", "c.c", "-o", "program"]);
    let program = open(&sandbox.path("program"));
    let identity = |name| {
        program.debug().unwrap().identity(function(&program, name).accesses[0].target.as_ref().unwrap().ty)
    };
    assert_eq!(Vec::from_iter(members(&program, "fb")), ["struct cell+8 w"]);
    assert_eq!(identity("fa"), identity("fc"));
    assert_ne!(identity("fa"), identity("fb"));
}

#[test]
fn line_tables_alone_name_the_cargo_setting() {
    let sandbox = Sandbox::default();
    sandbox.write("lines.rs", "#[unsafe(no_mangle)] pub fn first(pair: &(u64, u64)) -> u64 { pair.0 }");
    sandbox.run(
        "rustc",
        &["-O", "-Cdebuginfo=line-tables-only", "--crate-type=cdylib", "lines.rs", "-o", "program"],
    );
    let program = open(&sandbox.path("program"));
    let reason = function(&program, "first").accesses[0].target.clone().unwrap_err();
    assert!(reason.remedy(program.language()).contains("debug = true"), "{reason:?}");
}

#[test]
fn go() {
    let Some(go) = tool("go") else { return };
    for architecture in ["GOARCH=amd64", "GOARCH=arm64"] {
        let (sandbox, source) = (Sandbox::default(), testdata("analysis/shop.go"));
        sandbox.run(
            "env",
            &[architecture, go.to_str().unwrap(), "build", "-o", "program", source.to_str().unwrap()],
        );
        verify(&open(&sandbox.path("program")), "shop.go", architecture);
    }
}
