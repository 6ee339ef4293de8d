//! Types whose debug info does not plainly say where everything lies.

use fieldprof_test_support::{Sandbox, lack, tool};
use serde_json::{Value, json};

use crate::{BITS, BYTES, fields, only, outline, source};

fn compiled(compiler: &str, flags: &[&str], code: &str) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("a.c", code);
    sandbox.run(compiler, &[&["-g", "-c", "-o", "program", "a.c"], flags].concat());
    sandbox
}

fn each(members: &Value, key: &str) -> Value {
    members.as_array().unwrap().iter().filter_map(|member| member.get(key).cloned()).collect()
}

#[test]
fn rust_tails_have_no_end_and_tags_keep_their_values() {
    let sandbox = Sandbox::default();
    sandbox
        .run("rustc", &["-O", "-g", "--crate-type=lib", "--emit=obj", "-o", "program", &source("tails.rs")]);
    for (function, field) in [
        ("shared", "data[].z"),
        ("counted", "value[]"),
        ("borrowed", "value.value[].y"),
        ("boxed", "text[]"),
        ("nested", "packet.body[]"),
        ("sized", "body"),
        ("dynamic", "kind"),
    ] {
        assert!(fields(&sandbox, function).contains(&field.to_owned()), "{:?}", fields(&sandbox, function));
    }
    assert_eq!(outline(&only(&sandbox, "Text", &[]), BYTES), "length@0+4 kind@4+1 text@5+0");
    let dynamic = only(&sandbox, "Packet<dyn tails::Shape>", &[]);
    assert_eq!(outline(&dynamic, BYTES), "id@0+4 kind@4+2");
    assert_eq!(each(&dynamic["run_time_members"], "name"), json!(["body"]));

    let tags = |name| each(&only(&sandbox, name, &[])["members"], "tag");
    assert_eq!(tags("Small"), json!(["-2", "100"]));
    assert_eq!(tags("Long"), json!(["-70000", "200"]));
    assert_eq!(tags("Unsigned"), json!(["1", "254"]));
    assert_eq!(tags("Wide"), json!(["-5", "18446744073709551621"]));
}

#[test]
fn what_follows_an_array_of_variable_length_has_no_offset() {
    let code = "void use(void *);
        long sum(int n, void *p) {
            struct frame { int head; char data[n]; long crc; short end; } *f = p;
            use(f);
            return f->crc + f->head;
        }";
    for flags in [["-O0", "-gdwarf-5"], ["-O2", "-gdwarf-5"], ["-O2", "-gdwarf-3"]] {
        let sandbox = compiled("gcc", &flags, code);
        let frame = only(&sandbox, "frame", &[]);
        assert_eq!(outline(&frame, BYTES), "head@0+4 data@4+0");
        assert_eq!(each(&frame["run_time_members"], "size"), json!([8, 2]));
        assert_eq!((&frame["run_time_size"], &frame["packed"]), (&json!(true), &json!(false)));
        assert!(fields(&sandbox, "sum").iter().all(|field| !field.starts_with("data")));

        sandbox.write("size", "version = 1\n[[type]]\nname = 'frame'\nmax_size = 64");
        sandbox.error(&["check", "size", "-b", "program"], 3);
        sandbox.write("line", "version = 1\n[[type]]\nname = 'frame'\nsame_line = [['head', 'crc']]");
        assert!(sandbox.error(&["check", "line", "-b", "program"], 1).contains("only at run time"));
    }
}

#[test]
fn packing_is_put_where_the_gaps_allow_it() {
    let code = "#define PACKED __attribute__((packed))
        struct PACKED key { long major, minor; };
        struct plain { char c; long l; };
        typedef struct { char tag; struct key key; long after; } holder;
        typedef struct { char tag; struct key keys[2]; int after; struct key again; char end; } several;
        typedef struct { char tag; long odd PACKED; int after; } single;
        typedef struct PACKED { char tag; struct plain plain; long after; } whole;
        #pragma pack(2)
        typedef struct { char tag; long odd; char c; int after; } by_two;";
    for compiler in ["gcc", "clang-19"].into_iter().filter(|compiler| tool(compiler).is_some()) {
        let sandbox = compiled(compiler, &["-fno-eliminate-unused-debug-types"], code);
        let describe = |name| {
            let ty = only(&sandbox, name, &[]);
            json!([ty["packed"], ty["alignment"], each(&ty["members"], "alignment")])
        };
        assert_eq!(describe("holder"), json!([false, 8, [1, 1, 8]]));
        assert_eq!(describe("several"), json!([false, 4, [1, 1, 4, 1, 1]]));
        assert_eq!(describe("single"), json!([false, 4, [1, 1, 4]]));
        assert_eq!(describe("whole"), json!([true, 1, [1, 8, 8]]));
        assert_eq!(describe("by_two"), json!([true, 2, [1, 8, 1, 4]]));
        assert!(
            sandbox.text(&["layout", "single", "-b", "program"]).contains("odd __attribute__((__packed__));")
        );
    }
}

#[test]
fn fortran_arrays_keep_their_bounds_and_order() {
    let Some(gfortran) = tool("gfortran") else { return };
    let sandbox = Sandbox::default();
    sandbox.run(gfortran, &["-O2", "-g", "-c", "-o", "program", &source("mesh.f90")]);
    let cell = only(&sandbox, "cell", &[]);
    assert_eq!(outline(&cell, BYTES), "flux@0+40 grid@40+24 extra@64+88 label@152+3 hits@156+4");
    let text = sandbox.text(&["layout", "cell", "-b", "program"]);
    for declared in ["flux(-2:2);", "grid(2,3);", "extra(:,:);", "character(len=3) label;"] {
        assert!(text.contains(declared), "{text}");
    }
    let mut read = fields(&sandbox, "__mesh_MOD_flow");
    read.sort();
    assert_eq!(read, ["flux[-1]", "grid[1][3]"]);

    // 12 bytes into a line, `grid(1,2)` is the last element on it.
    let rules = |set| format!("version = 1\n[[type]]\nname = 'cell'\nstarts = [12]\nsame_line = [{set}]");
    sandbox.write("kept", rules("['flux[-2]', 'grid[1][2]']"));
    sandbox.write("broken", rules("['flux[-2]', 'grid[2][2]']"));
    sandbox.text(&["check", "kept", "-b", "program"]);
    sandbox.error(&["check", "broken", "-b", "program"], 3);
}

#[test]
fn sizes_that_bolt_erases_are_restored() {
    let bolt = "/usr/lib/llvm-19/bin/llvm-bolt";
    if !std::path::Path::new(bolt).exists() {
        return lack("llvm-bolt is not installed");
    }
    let sandbox = Sandbox::default();
    let code = "enum up { UP }; enum down { DOWN };
        struct one { struct two *next; enum up up; char name[5]; unsigned a : 3, b : 3; long last; };
        struct two { struct one *next; enum down down; char name[5]; unsigned c : 3, d : 3; long last; };
        struct one one; struct two two; int other[5];
        int main(void) { return one.next->down + two.c; }";
    sandbox.write("a.c", code);
    sandbox.run("gcc", &["-O2", "-gdwarf-5", "-Wl,-q", "-o", "program", "a.c"]);
    let layouts = || {
        ["one", "two"]
            .map(|name| only(&sandbox, name, &[]))
            .map(|ty| (outline(&ty, BITS), ty["size"].clone()))
    };
    let before = layouts();
    sandbox.run(bolt, &["program", "-o", "bolted", "--update-debug-sections"]);
    std::fs::rename(sandbox.path("bolted"), sandbox.path("program")).unwrap();
    assert_eq!(layouts(), before);
    assert!(fields(&sandbox, "main").contains(&"next".to_owned()));
}
