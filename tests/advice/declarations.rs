//! What `advise` prints must compile, and give the size and offsets that it states.

use fieldprof_test_support::{Sandbox, tool};
use serde_json::Value;

use crate::workload::{Loop, recorded};
use crate::{items, strings};

const PRELUDE: &str = "
#include <stddef.h>
#include <stdint.h>
typedef float lanes __attribute__((vector_size(16)));
struct point { short x; char tag; };
enum colour { RED, GREEN };
";

/// Members of every kind. `@` stands for the name.
const MEMBERS: [&str; 24] = [
    "char @",
    "short @",
    "const int @",
    "uint64_t @",
    "long double @",
    "char @[37]",
    "volatile short @[3][5]",
    "char *const @",
    "int (*@)(const char *, ...)",
    "void (*@[3])(void)",
    "double (*@)[4]",
    "struct point @",
    "struct point @[3]",
    "enum colour @",
    "enum { ON_@, OFF_@ } @",
    "lanes @",
    "int @ __attribute__((aligned(32)))",
    "union { int @; char bytes_@[6]; }",
    "struct { char @; int : 0; char after_@; unsigned : 3; unsigned bits_@ : 4; }",
    "struct { long a; char b; } @",
    "unsigned @ : 3",
    "unsigned char @ : 7",
    "uint64_t @ : 41",
    "_Bool @ : 1",
];

/// The advice on every type, each checked against the compiler.
fn verified(sandbox: &Sandbox, compiler: &str, prelude: &str, types: &[&str]) -> Vec<Value> {
    let mut document = sandbox.json(&[&["advise"], types].concat());
    let mut plain = prelude.to_owned();
    let mut split = prelude.to_owned();
    let claim = |what: String| format!("typedef char claim[{what} ? 1 : -1];\n");
    for advice in items(&document["advice"]) {
        let name = advice["type"].as_str().unwrap();
        let declaration = advice["declaration"].as_str().unwrap();
        plain += &(declaration.to_owned() + &claim(format!("sizeof({name}) == {}", advice["size_after"])));
        for (member, offset) in strings(&advice["order"]).into_iter().zip(items(&advice["offsets"])) {
            let first = member.split(['{', '|', ',']).find(|word| !word.is_empty()).unwrap();
            if !declaration.contains(&format!(" {first} : ")) {
                plain += &claim(format!("offsetof({name}, {first}) == {offset}"));
            }
        }
        if let Some(declaration) = advice["split"]["declaration"].as_str() {
            split += &(declaration.to_owned()
                + &claim(format!("sizeof({name}) == {}", advice["split"]["hot_size"])));
        }
        assert!(
            advice["mean_hot_lines_after"].as_f64() < advice["mean_hot_lines_before"].as_f64(),
            "{advice}"
        );
    }
    for source in [plain, split] {
        sandbox.write("advised.c", &source);
        let mut command = std::process::Command::new(compiler);
        let output = command.args(["-w", "-fsyntax-only"]).arg(sandbox.path("advised.c")).output().unwrap();
        assert!(output.status.success(), "{source}\n{}", String::from_utf8_lossy(&output.stderr));
    }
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
    let (mut declarations, mut loops, mut counts) = (PRELUDE.to_owned(), Vec::new(), Vec::new());
    for number in 0..STRUCTS {
        let mut members = Vec::new();
        for (hot, kind) in ["int @", "unsigned @ : 9", "long @"].into_iter().enumerate() {
            members.push(kind.replace('@', &format!("hot{hot}")));
            members.push(format!("char gap{hot}[{}]", 64 + below(9)));
            for _ in 0..below(7) {
                members.push(
                    MEMBERS[below(MEMBERS.len())].replace('@', &format!("m{number}_{}", members.len())),
                );
            }
        }
        members.extend([None, Some("char tail[]"), Some("long tail[1]"), None][below(4)].map(str::to_owned));
        let body = members.join("; ");
        let (name, declaration) = match number % 8 {
            0 => (format!("t{number}"), format!("typedef struct {{ {body}; }} t{number};")),
            1 => (
                format!("struct t{number}"),
                format!("struct t{number} {{ {body}; }} __attribute__((packed));"),
            ),
            2 => (
                format!("struct t{number}"),
                format!("struct t{number} {{ {body}; }} __attribute__((aligned(128)));"),
            ),
            3 => (
                format!("struct t{number}"),
                format!("#pragma pack(2)\nstruct t{number} {{ {body}; }};\n#pragma pack()"),
            ),
            _ => (format!("struct t{number}"), format!("struct t{number} {{ {body}; }};")),
        };
        // Distinct first members keep the types from looking like a family with a common header.
        declarations += &(declaration.replace("hot0", &format!("first{number}")) + "\n");
        loops.push(Loop::new(&name, &format!("sum += o->first{number} + o->hot1 + o->hot2")));
        counts.push(members.len());
    }
    let Some(sandbox) = recorded("gcc", &declarations, &loops) else { return };
    let names: Vec<_> = loops.iter().map(|each| each.ty.as_str()).collect();
    let advice = verified(&sandbox, "gcc", PRELUDE, &names);
    assert_eq!(advice.len(), STRUCTS);
    for advice in advice {
        let mut order = strings(&advice["order"]);
        assert!(order.iter().rev().skip(1).all(|&member| member != "tail"), "{order:?}");
        order.sort_unstable();
        order.dedup();
        assert_eq!(order.len(), counts[names.iter().position(|name| advice["type"] == *name).unwrap()]);
    }
}

#[test]
fn cpp_classes() {
    let prelude = "
        #include <atomic>
        #include <cstddef>
        #include <map>
        #include <string>
        struct Plain { long a; char b; };
        struct Built { Built() {} long a; char b; };
        struct Shape { virtual ~Shape() {} int sides; };
        struct Empty {};
        template <class T> struct Box;
    ";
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
    let mut declarations: String =
        heads.iter().map(|head| format!("{head} {{ public: {members} }};\n")).collect();
    declarations += &format!("struct G {{ virtual int f(); {members} }}; int G::f() {{ return 0; }}\n");
    declarations += &format!("template <class T> struct Box {{ {members} T held; }};\n");
    let names = ["A", "B", "C", "D", "E", "F", "G", "Box<int>"];
    let loops = names.map(|name| Loop::new(name, "sum += o->narrow + o->flag"));
    let everything = "-femit-class-debug-always";
    let Some(sandbox) = recorded(&format!("g++ {everything}"), &format!("{prelude}{declarations}"), &loops)
    else {
        return;
    };
    let advice = verified(&sandbox, "g++", prelude, &names);
    assert_eq!(advice.len(), names.len());
    assert!(
        advice
            .iter()
            .all(|advice| strings(&advice["order"]).len() == 10 + usize::from(advice["type"] == "Box<int>"))
    );
}

#[test]
fn rust_structs() {
    let prelude = "
        #![allow(dead_code, unused_imports)]
        use std::{collections::HashMap, sync::{Arc, Mutex, atomic::AtomicU64}};
        #[derive(Default)] struct Inner(u16, u8);
    ";
    let program = "
        #[derive(Default)]
        struct Item {
            total: u64, name: String, table: HashMap<u32, Vec<Inner>>, shared: Arc<Mutex<u8>>, count: AtomicU64,
            next: Option<Box<Item>>, label: &'static str, pair: (u8, u32), call: Option<fn(u8) -> u8>,
            history: [u32; 21], r#type: u8, wide: u128, inner: Inner, nothing: (),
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
    sandbox.write("program.rs", format!("{prelude}{program}"));
    sandbox.run(&rustc, &["-O", "-g", "--edition=2021", "program.rs"]);
    let Some(()) = crate::record(&sandbox, &["./program"]) else { return };

    let advice = &sandbox.json(&["advise", "Item"])["advice"][0];
    assert!(advice["warnings"].to_string().contains("#[repr(C)]"), "{advice}");
    let mut source = format!("{prelude}{}", advice["declaration"].as_str().unwrap());
    source += &format!("const _: () = assert!(size_of::<Item>() == {});\n", advice["size_after"]);
    for (member, offset) in strings(&advice["order"]).into_iter().zip(items(&advice["offsets"])) {
        source += &format!("const _: () = assert!(std::mem::offset_of!(Item, r#{member}) == {offset});\n");
    }
    assert_eq!(items(&advice["order"]).len(), 14);
    sandbox.write("advised.rs", source);
    sandbox.run(&rustc, &["--edition=2021", "--crate-type=lib", "--emit=metadata", "advised.rs"]);
}
