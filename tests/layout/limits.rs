//! Cycles, absurd sizes and damage.

use std::sync::Arc;

use fieldprof_image::Image;
use fieldprof_test_support::Sandbox;
use fieldprof_types::{Coverage, DebugInfo, Layout, MAX_LAYOUT_DEPTH, MAX_LAYOUT_MEMBERS, TypeGraph, TypeId};
use proptest::prelude::Rng;
use proptest::test_runner::TestRunner;

use crate::btf::{ARRAY, INTEGER, POINTER, STRUCT, TYPEDEF, Writer};
use crate::{only, open, source, variables};

fn depth_and_members(layout: &Layout) -> (usize, u64) {
    let nested = layout.members.iter().filter_map(|member| member.nested.as_deref()).map(depth_and_members);
    nested.fold((0, layout.members.len() as u64), |(depth, sum), (inner, more)| {
        (depth.max(inner + 1), sum + more)
    })
}

#[test]
fn cyclic_types_end() {
    let mut btf = Writer::new();
    let [ring, own, alias, rows, link] =
        ["ring", "own", "alias", "rows", "link"].map(|name| btf.string(name));
    btf.add(ring, STRUCT, 32, &[&[own, 1, 0], &[alias, 2, 64], &[rows, 3, 128], &[link, 4, 192]]);
    btf.add(alias, TYPEDEF, 2, &[]);
    btf.add(0, ARRAY, 0, &[&[3, 0, u32::MAX]]);
    btf.add(0, POINTER, 4, &[]);
    let sandbox = Sandbox::default();
    sandbox.write("program", btf.bytes());
    assert_eq!(only(&sandbox, "ring", &["-E"])["members"].as_array().unwrap().len(), 4);
    assert_eq!(DebugInfo::from_btf(btf.bytes(), || None).unwrap().resolve(TypeId(2)), TypeId::VOID);
}

#[test]
fn deep_wide_and_huge_types_meet_their_limits() {
    let mut code = "struct deep0 { char c; }; struct wide0 { char c; };\n".to_owned();
    for level in 1..=300 {
        code += &format!("struct deep{level} {{ struct deep{} inner; }} d{level};\n", level - 1);
    }
    for level in 1..=40 {
        code +=
            &format!("struct wide{level} {{ struct wide{0} *p; struct wide{0} a[1], b[1]; }};\n", level - 1);
    }
    code += "struct wide40 *wide; struct huge { char all[1L << 50]; int last; } *huge; int main(void) {}";
    let sandbox = Sandbox::default();
    sandbox.write("a.c", code);
    sandbox.run("gcc", &["-g", "-o", "program", "a.c"]);
    let (_, types) = open(&sandbox.path("program"));
    let measure = |name| depth_and_members(&types.layout(types.types_named(name)[0]).unwrap());
    assert_eq!(measure("deep300"), (0, 1));
    assert_eq!(measure("deep100").0, MAX_LAYOUT_DEPTH);
    assert_eq!(measure("deep300"), (0, 1), "what was read before makes no difference");
    assert!((100..=MAX_LAYOUT_MEMBERS).contains(&measure("wide40").1));
    assert!(sandbox.text(&["layout", "huge", "-b", "program"]).contains(&format!("{}     4 */", 1u64 << 50)));
}

#[test]
fn a_damaged_unit_costs_only_itself() {
    let sandbox = Sandbox::default();
    sandbox.write("a.c", "struct first { int a; } first; int damaged(void) { return first.a; }");
    sandbox.run("gcc", &["-g", "-o", "program", "a.c", &source("shapes.c")]);
    let whole = std::fs::read(sandbox.path("program")).unwrap();
    let info = Image::open(sandbox.path("program")).unwrap().section(".debug_info").unwrap().1.to_vec();
    let start = whole.windows(info.len()).position(|window| window == info).unwrap();
    let length = u32::from_le_bytes(info[..4].try_into().unwrap()) as usize;
    let (entries, version) = (start + 46..start + length, start + 4..start + 5);
    for (part, cause) in [(entries, "a.c"), (version, "version")] {
        let mut bytes = whole.clone();
        bytes[part].fill(0x7f);
        let (image, types) = open(&sandbox.write("program", bytes));
        let address = |name| image.symbol_named(name).unwrap().address;
        assert!(
            matches!(types.coverage(address("damaged")), Coverage::Unreadable(why) if why.contains(cause))
        );
        assert!(!matches!(types.function_at(address("damaged")), Ok(Some(_))));
        assert_eq!(types.coverage(address("main")), Coverage::Types);
        assert_eq!(only(&sandbox, "conn", &[])["size"], 192);
    }
}

#[test]
fn long_names_are_cut() {
    let (sandbox, long) = (Sandbox::default(), "n".repeat(20_000));
    sandbox.write("a.c", format!("struct {long} {{ int {long}; }} v; int main(void) {{}}"));
    sandbox.run("gcc", &["-g", "-o", "program", "a.c"]);
    let mut btf = Writer::new();
    let name = btf.string(&long);
    btf.add(name, STRUCT, 4, &[&[name, 2, 0]]);
    btf.add(name, INTEGER, 4, &[&[32]]);
    let btf = DebugInfo::from_btf(btf.bytes(), || None).unwrap();
    for (types, longest) in [(open(&sandbox.path("program")).1, 16 << 10), (btf, 1 << 10)] {
        let layout = types.layout(types.all_aggregates()[0]).unwrap();
        assert_eq!(*layout.name, format!("struct {}", &long[..longest]));
        assert_eq!(layout.members[0].name.as_deref(), Some(&long[..1 << 10]));
    }
}

#[test]
fn scopes_that_share_many_ranges_cost_only_their_function() {
    let ranges: String = (0..2000).map(|at| format!(".quad {at},{at}+1\n")).collect();
    // A unit with one function, whose 2,000 blocks each inherit its 2,000 ranges.
    let assembly = format!(
        "f: .fill 2000,1,0xf8
         .section .debug_abbrev
         .byte 1,0x11,1,0x11,1,0x12,6,0,0, 2,0x2e,1,0x55,0x17,0x27,0x19,0,0, 3,0x0b,0,0,0, 0
         .section .debug_info
         .long 2f-1f; 1: .short 4; .long 0; .byte 8,1; .quad f; .long 2000
         .byte 2; .long 0; .fill 2000,1,3; .byte 0,0; 2:
         .section .debug_ranges\n{ranges}.quad 0,0\n"
    );
    let sandbox = Sandbox::default();
    sandbox.write("a.s", assembly);
    sandbox.run("gcc", &["-shared", "-nostdlib", "-Wa,--noexecstack", "-o", "program", "a.s"]);
    let (image, types) = open(&sandbox.path("program"));
    let error = types.function_at(image.section(".text").unwrap().0).unwrap_err();
    assert!(error.to_string().contains("ranges"), "{error}");
}

/// Asks everything, and gives the number of answers.
fn exercise(types: &DebugInfo, functions: &[u64]) -> usize {
    let layouts = types.all_aggregates().into_iter().filter_map(|id| types.layout(id));
    let mut answers = layouts.filter(|layout| layout.summary().holes == 0).count();
    for &address in functions {
        let variables =
            types.function_at(address).ok().flatten().into_iter().flat_map(|function| function.variables);
        answers += variables
            .filter(|variable| types.identity(variable.ty) != 0 && !types.name(variable.ty).is_empty())
            .count();
        answers += usize::from(types.prototype_at(address).is_some()) + types.source_at(address).len();
    }
    answers
}

#[test]
fn no_damage_causes_a_panic() {
    let mut runner = TestRunner::deterministic();
    let mut damage = |bytes: &[u8], part: std::ops::Range<usize>| {
        let mut bytes = bytes.to_vec();
        for _ in 0..3 {
            let random = runner.rng().next_u64();
            bytes[part.start + (random >> 8) as usize % part.len()] = random as u8;
        }
        bytes
    };
    let path = variables::build("g++", &[]);
    let (bytes, (image, _)) = (std::fs::read(path.path("program")).unwrap(), open(&path.path("program")));
    let functions: Vec<u64> = image.functions().map(|function| function.address).collect();
    let mut answers = 0;
    for name in [".debug_info", ".debug_abbrev", ".debug_loclists", ".debug_line"] {
        let section = image.section(name).unwrap().1;
        let start = bytes.windows(section.len()).position(|window| window == section).unwrap();
        for _ in 0..60 {
            let image = Image::from_bytes("damaged", damage(&bytes, start..start + section.len())).unwrap();
            answers += DebugInfo::new(Arc::new(image))
                .ok()
                .flatten()
                .map_or(0, |types| exercise(&types, &functions));
        }
    }
    let mut btf = Writer::new();
    let name = btf.string("name");
    btf.add(name, INTEGER, 4, &[&[32]]);
    btf.add(0, ARRAY, 0, &[&[1, 1, 4]]);
    btf.add(name, STRUCT, 24, &[&[name, 1, 0], &[name, 2, 64]]);
    let btf = btf.bytes();
    for _ in 0..500 {
        answers +=
            DebugInfo::from_btf(damage(&btf, 0..btf.len()), || None).map_or(0, |types| exercise(&types, &[]));
    }
    assert!(answers > 1000, "most damage leaves something to read");
}
