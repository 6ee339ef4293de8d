//! C layouts, from each compiler and each version of DWARF.

use fieldprof_test_support::{Sandbox, tool};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::{BITS, BYTES, assert_covered, only, open, outline, shapes, source};

pub fn assert_shapes(sandbox: &Sandbox) {
    let of = |name, figures| outline(&only(sandbox, name, &[]), figures);
    assert_eq!(of("job", BITS), "id@0+64 next@64+64 prio@128+3 ready@131+1 tag@160+12");
    assert_eq!(of("wire", BITS), "kind@0+8 len@8+30 crc@38+10 end@48+8");
    assert_eq!(of("tally", BYTES), "hits@0+8 miss@8+8");
    assert_eq!(of("bag", BYTES), "n@0+4 cap@4+4 e@8+0");
    assert_eq!(
        of("board", BYTES),
        "gen@0+8 lamp@8+32{on@8+4 off@12+4} @40+8{raw@40+8 @40+8{lo@40+4 hi@44+4}}"
    );
    assert_eq!(only(sandbox, "wire", &[])["packed"], true);

    let conn = only(sandbox, "conn_t", &[]);
    assert_eq!((&conn["type"], &conn["size"]), (&"struct conn".into(), &192.into()));
    let types: Vec<_> =
        (1..4).chain([5]).map(|member| conn["members"][member]["type"].as_str().unwrap()).collect();
    assert_eq!(types[..2], ["span_ref", "int (*)(const char *, ...)"]);
    assert!(["const char *const[2][3]", "const char *const[6]"].contains(&types[2]), "{types:?}");
    assert_eq!(types[3], "enum {IDLE, BUSY = 4}");
    let holes =
        conn["holes"].as_array().unwrap().iter().map(|hole| format!("{}+{}", hole["offset"], hole["size"]));
    assert_eq!(holes.collect::<Vec<_>>(), ["1+7", "84+4", "104+24"]);
    assert_eq!(conn["padding"]["size"], 55);
}

#[test]
fn every_encoding_gives_the_same_layouts() {
    for compiler in ["gcc", "clang"].into_iter().filter_map(tool) {
        for version in ["-gdwarf-2", "-gdwarf-4", "-gdwarf-5"] {
            assert_shapes(&shapes(&compiler, &[version]));
        }
        assert_shapes(&shapes(&compiler, &["-gsplit-dwarf"]));
    }
    assert_shapes(&shapes("gcc", &["-fdebug-types-section"]));
    assert_shapes(&shapes("gcc", &["-gdwarf-4", "-fdebug-types-section", "-gsplit-dwarf"]));
}

#[test]
fn namesakes_stay_apart_and_repeats_merge() {
    let sandbox = Sandbox::default();
    sandbox.run("gcc", &["-g", "-c", "-DOTHER", "-o", "other.o", &source("namesake.c")]);
    sandbox.run("gcc", &["-g", "-o", "program", &source("shapes.c"), "other.o", &source("namesake.c")]);
    let json = sandbox.json(&["layout", "cell", "--binary", "program"]);
    let cells: Vec<_> = json["types"].as_array().unwrap().iter().map(|cell| outline(cell, BYTES)).collect();
    assert_eq!(cells, ["key@0+8 next@8+8", "up@0+8 w@8+8"]);
}

#[test]
fn namesakes_that_differ_only_in_their_order_stay_apart() {
    let sandbox = Sandbox::default();
    let rest: String = (0..30).map(|at| format!("long m{at};")).collect();
    sandbox.write("one.c", format!("struct s {{ long a, b; {rest} }} one;"));
    sandbox.write("two.c", format!("struct s {{ long b, a; {rest} }} two;"));
    sandbox.run("gcc", &["-g", "-shared", "-o", "program", "one.c", "two.c"]);
    let json = sandbox.json(&["layout", "s", "--binary", "program"]);
    let mut starts: Vec<_> =
        json["types"].as_array().unwrap().iter().map(|ty| outline(ty, BYTES)[..11].to_owned()).collect();
    starts.sort();
    assert_eq!(starts, ["a@0+8 b@8+8", "b@0+8 a@8+8"]);
}

/// The body of a struct: scalars, arrays, bitfields, aligned members and nested unions.
fn members() -> impl Strategy<Value = String> {
    let scalar =
        || prop::sample::select(&["char", "short", "int", "long", "double", "void *", "long double"][..]);
    let leaf = prop_oneof![
        4 => scalar().prop_map(|ty| format!("{ty} @;")),
        1 => (scalar(), 0..5).prop_map(|(ty, count)| format!("{ty} @[{count}];")),
        3 => (0..4usize, 1..9usize).prop_map(|(unit, bits)| {
            format!("unsigned {} @:{};", ["char", "short", "int", "long"][unit], (bits << unit) - unit)
        }),
        1 => (1..6).prop_map(|power| format!("char @ __attribute__((aligned({})));", 1 << power)),
    ];
    let member = leaf.prop_recursive(2, 12, 4, |inner| {
        let keyword = prop::sample::select(&["struct", "union"][..]);
        (keyword, prop::collection::vec(inner, 1..4))
            .prop_map(|(keyword, all)| format!("{keyword} {{ {} }} @;", all.concat()))
    });
    prop::collection::vec(member, 1..8).prop_map(|members| members.concat())
}

#[test]
fn members_and_holes_cover_generated_structs() {
    let mut runner = TestRunner::deterministic();
    let (mut code, mut prints) = ("#include <stdio.h>\n".to_owned(), String::new());
    for number in 0..300 {
        let body = members().new_tree(&mut runner).unwrap().current();
        let mut named =
            body.split('@').enumerate().map(|(at, text)| format!("m{at}{text}")).collect::<String>();
        named.drain(..2);
        let packed = if number % 5 == 0 { "__attribute__((packed))" } else { "" };
        code += &format!("struct {packed} s{number} {{ {named} }} v{number};\n");
        prints += &format!("printf(\"%zu %zu\\n\", sizeof v{number}, _Alignof(struct s{number}));\n");
    }
    let sandbox = Sandbox::default();
    sandbox.write("all.c", format!("{code}int main(void) {{ {prints} }}"));
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        sandbox.run("gcc", &[version, "-w", "-o", "program", "all.c"]);
        let (_, types) = open(&sandbox.path("program"));
        for (number, truth) in sandbox.run(sandbox.path("program"), &[]).lines().enumerate() {
            let layout = types.layout(types.types_named(&format!("s{number}"))[0]).unwrap();
            assert_covered(&layout);
            layout.members.iter().filter_map(|member| member.nested.as_deref()).for_each(assert_covered);
            // Packing that moves nothing leaves no trace, so a packed struct's alignment is a bound.
            let (size, alignment) = truth.split_once(' ').unwrap();
            let alignment: u64 = alignment.parse().unwrap();
            assert_eq!(layout.size.to_string(), size);
            assert!(
                layout.alignment == alignment || number % 5 == 0 && layout.alignment > alignment,
                "{layout:#?}"
            );
        }
    }
}
