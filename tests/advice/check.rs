//! `check`: each rule kept and broken, and each way for a file to be wrong.

use fieldprof_test_support::{Sandbox, tool};

const SOURCE: &str = "
struct ring { long head; struct { int id; char name[12]; } slots[8]; union { long tail; char raw; }; long size; } ring;
typedef struct { char flag; long value; } loose;
loose one;
typedef long row[8];
struct table { row grid[4]; char rest[]; } table;
";

fn built() -> Option<Sandbox> {
    let sandbox = Sandbox::default();
    sandbox.write("ring.c", SOURCE);
    sandbox.run(tool("gcc")?, &["-g", "-shared", "ring.c", "-o", "ring.so"]);
    Some(sandbox)
}

fn write_rules(sandbox: &Sandbox, name: &str, rules: &str) {
    sandbox.write("fieldprof.toml", format!("binary = 'ring.so'\n[[type]]\nname = '{name}'\n{rules}\n"));
}

#[test]
fn rules_pass_up_to_their_limit_and_fail_beyond() {
    let Some(sandbox) = built() else { return };
    for (name, kept, broken, message) in [
        ("ring", "max_size = 152", "max_size = 151", "152 bytes, over the limit of 151"),
        ("ring", "min_align = 8", "min_align = 64", "aligned to 8"),
        ("loose", "max_size = 16", "no_holes = true", "7 before value"),
        ("struct ring", "no_holes = true", "same_line = [['head', 'tail']]", "tail is on line 2"),
        ("ring", "same_line = [['head', 'slots[3].id']]", "same_line = [['slots[3]']]", "lines 0 to 1"),
        (
            "ring",
            "different_lines = [['head', 'tail']]",
            "different_lines = [['head', 'size', 'tail']]",
            "both on line 2",
        ),
        (
            "ring",
            "same_line = [['tail', 'size']]",
            "starts = [0, 48]\nsame_line = [['tail', 'size']]",
            "starts 48 bytes",
        ),
        (
            "table",
            "same_line = [['grid[1]', 'grid[1][7]']]",
            "same_line = [['grid[0][7]', 'grid[1]']]",
            "line 1",
        ),
        ("table", "same_line = [['rest']]", "same_line = [['rest', 'grid[3]']]", "rest is on line 4"),
    ] {
        write_rules(&sandbox, name, kept);
        assert_eq!(sandbox.json(&["check"])["passed"], true, "{kept}");
        write_rules(&sandbox, name, broken);
        let output = sandbox.fieldprof(&["check"]).output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        assert_eq!(output.status.code(), Some(3), "{broken}");
        assert!(text.contains(message) && text.contains("size: "), "{text}");
    }
}

#[test]
fn inherited_members_go_by_their_class() {
    let (sandbox, Some(compiler)) = (Sandbox::default(), tool("g++")) else { return };
    sandbox.write("ring.cpp", "struct Pos { long y; char gap[56]; }; struct Body : Pos { long y, z; } body;");
    sandbox.run(compiler, &["-g", "-shared", "ring.cpp", "-o", "ring.so"]);
    write_rules(
        &sandbox,
        "Body",
        "same_line = [['y', 'z'], ['Pos::y', 'gap']]\ndifferent_lines = [['Pos::y', 'y']]",
    );
    assert_eq!(sandbox.json(&["check"])["passed"], true);
}

#[test]
fn a_bad_file_is_no_breach_and_gets_its_line() {
    let Some(sandbox) = built() else { return };
    for (name, rules, message) in [
        ("rnig", "max_size = 1", "line 3: the binary has no type named `rnig`; did you mean `struct ring`?"),
        (
            "ring",
            "\nsame_line = [['haed', 'tail']]",
            "line 5: struct ring has no member `haed`; did you mean `head`?",
        ),
        ("ring", "same_line = [['slots[8]']]", "below 8"),
        ("table", "same_line = [['grid[4]']]", "below 4"),
        ("table", "same_line = [['grid[0][0][0]']]", "fewer dimensions"),
        ("ring", "max_sise = 1", "line 4: unknown key `max_sise`"),
    ] {
        write_rules(&sandbox, name, rules);
        let error = sandbox.error(&["check"], 1);
        assert!(error.contains(message), "{error}");
    }
    assert!(sandbox.error(&["check", "ring.so"], 1).contains("--binary"));
    sandbox.write("bare.toml", "[[type]]\nname = 'ring'\nmax_size = 1");
    assert!(sandbox.error(&["check", "bare.toml"], 2).contains("--binary"));
}

#[test]
fn a_namesake_is_skipped_only_if_it_has_none_of_the_members() {
    let (sandbox, Some(compiler)) = (Sandbox::default(), tool("g++")) else { return };
    sandbox.write(
        "ring.cpp",
        "template <class T> struct Box { T a, b; };
         template <> struct Box<long> { long a, renamed; char big[999]; };
         Box<int> x; Box<long> y;",
    );
    sandbox.run(compiler, &["-g", "-shared", "ring.cpp", "-o", "ring.so"]);
    write_rules(&sandbox, "Box", "max_size = 64\nsame_line = [['a', 'b']]");
    assert!(sandbox.error(&["check"], 1).contains("has no member `b`"));
    write_rules(&sandbox, "Box", "max_size = 64\nsame_line = [['b']]");
    assert!(sandbox.error(&["check"], 0).contains("is not checked"));
    write_rules(&sandbox, "Box", "same_line = [['c']]");
    assert!(sandbox.error(&["check"], 1).contains("has no member `c`"));
}
