//! A patch moves the program's own text. The result must compile, with the size and offsets that are stated.

use fieldprof_test_support::{Sandbox, tool};
use serde_json::Value;

use crate::workload::{Loop, recorded};
use crate::{apply_patch, items, strings};

const PRELUDE: &str = "
#include <stddef.h>
#include <stdint.h>
typedef float lanes __attribute__((vector_size(16)));
struct point { short x; char tag; };
enum colour { RED, GREEN };
#define PAIR(name) int name; char other_##name
";

/// Members of every kind. `@` stands for the name.
const MEMBERS: [&str; 30] = [
    "char @;",
    "short @; // a remark",
    "/** About @. */\nconst int @;",
    "uint64_t @, *second_@, third_@[3];",
    "long double @;",
    "char @[37];",
    "volatile short @[3][5];",
    "char *const @;",
    "int (*@)(const char *, ...);",
    "void (*@[3])(void);",
    "double (*@)[4];",
    "struct point @;",
    "struct point @[3];",
    "enum colour @;",
    "enum { ON_@, OFF_@ } @; char uses_@[OFF_@];",
    "lanes @;",
    "_Complex float @;",
    "int @ __attribute__((aligned(32)));",
    "union { int @; char bytes_@[6]; };",
    "struct { char @; int : 0; char after_@; unsigned : 3; unsigned bits_@ : 4; };",
    "struct { long a; char b; } @;",
    "unsigned @ : 3;",
    "unsigned char @ : 7;",
    "uint64_t @ : 41;",
    "_Bool @ : 1;",
    "unsigned @ : 3, : 5, rest_@ : 4;",
    "short @; int : 0; char next_@;",
    "PAIR(@);",
    "#ifdef ABSENT\nlong absent_@;\n#else\nint @;\n#endif",
    "#define SIZE_@ 5\nchar @[SIZE_@];",
];

/// Applies the advice on some types, and has the compiler check what it states.
fn verified(sandbox: &Sandbox, compiler: &[&str], types: &[&str]) -> Vec<Value> {
    let mut document = sandbox.json(&[&["advise"], types].concat());
    let before = std::fs::read_to_string(sandbox.path("program.c")).unwrap();
    apply_patch(sandbox, types);
    let mut source = std::fs::read_to_string(sandbox.path("program.c")).unwrap();
    let words = |text: &str| {
        let mut words =
            Vec::from_iter(text.split(|it: char| !it.is_alphanumeric() && it != '_').map(str::to_owned));
        words.sort_unstable();
        words.dedup();
        words
    };
    assert_eq!(words(&before), words(&source));
    let claim = |what: String| format!("typedef char claim[{what} ? 1 : -1];\n");
    for advice in items(&document["advice"]) {
        let (name, declaration) = (advice["type"].as_str().unwrap(), advice["declaration"].as_str().unwrap());
        assert!(source.replace('\r', "").contains(declaration.trim()), "{declaration}");
        source += &claim(format!("sizeof({name}) == {}", advice["size_after"]));
        for (member, offset) in strings(&advice["order"]).into_iter().zip(items(&advice["offsets"])) {
            let first = member.split(['{', '|', ',']).find(|word| !word.is_empty()).unwrap();
            if !declaration.contains(&format!(" {first} : ")) {
                source += &claim(format!("offsetof({name}, {first}) == {offset}"));
            }
        }
        assert!(
            advice["mean_hot_lines_after"].as_f64() < advice["mean_hot_lines_before"].as_f64(),
            "{advice}"
        );
    }
    sandbox.write("advised.c", &source);
    let mut command = std::process::Command::new(compiler[0]);
    let output =
        command.args(&compiler[1..]).arg("-fsyntax-only").arg(sandbox.path("advised.c")).output().unwrap();
    assert!(output.status.success(), "{source}\n{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(items(&document["advice"]).len(), types.len(), "{}", document["unchanged"]);
    serde_json::from_value(document["advice"].take()).unwrap()
}

#[test]
fn random_c_structs() {
    const STRUCTS: usize = 16;
    let mut state: u64 = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    let (mut declarations, mut loops) = (PRELUDE.to_owned(), Vec::new());
    for number in 0..STRUCTS {
        let mut members = Vec::new();
        for (hot, kind) in ["int @;", "unsigned @ : 9;", "long @;"].into_iter().enumerate() {
            members.push(kind.replace('@', &format!("hot{hot}")));
            members.push(format!("char gap{hot}[{}];", 64 + below(9)));
            for _ in 0..below(7) {
                members.push(
                    MEMBERS[below(MEMBERS.len())].replace('@', &format!("m{number}_{}", members.len())),
                );
            }
            members.push(format!("char end{hot};"));
        }
        members
            .extend([None, Some("char tail[];"), Some("long tail[1];"), None][below(4)].map(str::to_owned));
        let body = format!("\n{}\n", members.join("\n"));
        let (name, declaration) = match number % 4 {
            0 => (format!("t{number}"), format!("typedef struct {{{body}}} t{number};")),
            1 => (
                format!("struct t{number}"),
                format!("struct t{number} {{{body}}} __attribute__((aligned(128)));"),
            ),
            _ => (format!("struct t{number}"), format!("struct t{number} {{{body}}};")),
        };
        // Distinct first members keep the types from looking like a family with a common header.
        declarations += &(declaration.replace("hot0", &format!("first{number}")) + "\n");
        loops.push(Loop::new(&name, &format!("sum += o->first{number} + o->hot1 + o->hot2")));
    }
    let Some(sandbox) = recorded("gcc", &declarations, &loops) else { return };
    let names: Vec<_> = loops.iter().map(|each| each.ty.as_str()).collect();
    for advice in verified(&sandbox, &["gcc", "-w"], &names) {
        let order = strings(&advice["order"]);
        assert!(order.iter().rev().skip(1).all(|&member| member != "tail"), "{order:?}");
    }
}

#[test]
fn cpp_classes() {
    let mut declarations = "
        #include <atomic>
        #include <cstddef>
        #include <map>
        #include <string>
        struct Plain { long a; char b; };
        struct Built { Built() {} long a; char b; };
        struct Shape { virtual ~Shape() {} int sides; };
        struct Empty {};
    "
    .to_owned();
    let members = "long wide; std::string name; char gap[64]; int narrow; std::map<int, std::string> table; \
        std::atomic<long> count; char more[64]; const Plain &origin; void (Shape::*method)(); bool flag;";
    let heads = [
        "struct A : Plain",
        "struct B : Built",
        "struct C : Shape, Empty",
        "class D : public Built, public Shape",
        "struct E : virtual Plain",
        "struct F : Empty",
    ];
    declarations.extend(heads.iter().map(|head| format!("{head} {{ public: {members} }};\n")));
    declarations += &format!("struct G {{ virtual int f(); {members} }}; int G::f() {{ return 0; }}\n");
    declarations += &format!("template <class T> struct Box {{ {members} T held; }};\n");
    let names = ["A", "B", "C", "D", "E", "F", "G", "Box<int>"];
    let loops = names.map(|name| Loop::new(name, "sum += o->narrow + o->flag"));
    let Some(sandbox) = recorded("g++ -femit-class-debug-always", &declarations, &loops) else { return };
    verified(&sandbox, &["g++", "-w"], &names);
}

#[test]
fn one_member_moves_with_its_comments_access_and_initialisers() {
    let class = |early: &str, late: &str, list: &str| {
        let text = format!(
            "class Account {{
  public:
    Account(long n) : {list} {{}}
    long sum() const {{ return id + kind + limit; }}
    long kind;
    long id;  // never 0
{early}    char name[200];

  private:
    char note[200] = {{}};
{late}    long spare;
}};
"
        );
        text.replace('\n', "\r\n")
    };
    let limit = "    /// In cents.\n    [[maybe_unused]] long limit;  // may be 0\n";
    let Some(sandbox) = recorded(
        "g++",
        &class("", limit, "id(n), name{}, limit(2)"),
        &[Loop::new("Account", "sum += o->sum()")],
    ) else {
        return;
    };
    let path = sandbox.path("program.c");
    apply_patch(&sandbox, &["Account"]);
    let (source, moved) = (std::fs::read_to_string(path).unwrap(), format!("  private:\n{limit}  public:\n"));
    assert!(source.contains(&class(&moved, "", "id(n), limit(2), name{}")), "{source}");
}

#[test]
fn lists_of_values_follow_their_members() {
    let source = "struct entry { long key; char name[200]; short marks[2]; long hits; };
const struct entry table[] = {
  {1, \"one\", {2, 3}, 4},
};
";
    let Some(sandbox) = recorded("gcc", source, &[Loop::new("struct entry", "sum += o->key + o->hits")])
    else {
        return;
    };
    apply_patch(&sandbox, &["entry"]);
    let source = std::fs::read_to_string(sandbox.path("program.c")).unwrap();
    assert!(
        source.contains("{1, 4, \"one\", {2, 3}},") && source.contains("long key; long hits; char name"),
        "{source}"
    );
}

#[test]
fn without_the_source_no_order_is_advised() {
    let declaration = "struct far { long a; char x[200]; long b; };";
    let Some(sandbox) = recorded("gcc", declaration, &[Loop::new("struct far", "sum += o->a + o->b")]) else {
        return;
    };
    let verdict = || {
        let document = sandbox.json(&["advise", "far"]);
        assert!(
            items(&document["advice"]).is_empty() && document["unchanged"][0]["declaration"].is_null(),
            "{document}"
        );
        assert_eq!(sandbox.text(&["advise", "far", "--patch"]), "");
        document["unchanged"][0]["verdict"].to_string()
    };
    let source = std::fs::read_to_string(sandbox.path("program.c")).unwrap();
    sandbox.write("program.c", source.replace("long a;", "long a; int added;"));
    assert!(verdict().contains("not the one that was compiled"));
    std::fs::remove_file(sandbox.path("program.c")).unwrap();
    assert!(verdict().contains("source is not at hand"));
}

#[test]
fn rust_structs() {
    let program = "
        #![allow(dead_code)]
        use std::{collections::HashMap, sync::{Arc, Mutex, atomic::AtomicU64}};
        #[derive(Default)] struct Inner(u16, u8);
        #[derive(Default)]
        struct Item {
            total: u64, name: String, table: HashMap<u32, Vec<Inner>>, shared: Arc<Mutex<u8>>, count: AtomicU64,
            next: Option<Box<Item>>, label: &'static str, pair: (u8, u32), call: Option<fn(u8) -> u8>,
            #[cfg(any())] absent: u8,
            history: [u32; 21], r#type: u8, inner: Inner, nothing: (), wide: u128
        }
        #[inline(never)]
        fn visit(items: &[Item]) -> u64 {
            let pick = |i: u64| &items[((i * i).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 50) as usize];
            (0..1 << 14).map(pick).map(|item| item.total + u64::from(item.r#type) + item.wide as u64).sum()
        }
        fn main() {
            let items: Vec<Item> = (0..1 << 14).map(|_| Item::default()).collect();
            for _ in 0..3000 {
                std::hint::black_box(visit(std::hint::black_box(&items)));
            }
        }
    ";
    let (sandbox, Some(rustc)) = (Sandbox::default(), tool("rustc")) else { return };
    sandbox.write("program.rs", program);
    sandbox.run(&rustc, &["-O", "-g", "--edition=2021", "program.rs"]);
    let Some(()) = crate::record(&sandbox, &["./program"]) else { return };

    let advice = &sandbox.json(&["advise", "Item"])["advice"][0];
    apply_patch(&sandbox, &["Item"]);
    let mut source = std::fs::read_to_string(sandbox.path("program.rs")).unwrap();
    assert!(source.contains("#[repr(C)]") && source.contains("absent"), "{source}");
    source += &format!("const _: () = assert!(size_of::<Item>() == {});\n", advice["size_after"]);
    for (member, offset) in strings(&advice["order"]).into_iter().zip(items(&advice["offsets"])) {
        source += &format!("const _: () = assert!(std::mem::offset_of!(Item, r#{member}) == {offset});\n");
    }
    assert_eq!(items(&advice["order"]).len(), 14);
    sandbox.write("advised.rs", source);
    sandbox.run(&rustc, &["--edition=2021", "--emit=metadata", "advised.rs"]);
}
