//! Types that share a name, and declarations that could stand for any of them.

use fieldprof_test_support::{Sandbox, tool};
use fieldprof_types::{Kind, TypeGraph};

use crate::{open, source};

/// Builds `program` from files, of which those with a compiler are units.
fn linked(files: &[(&str, &str, &str)], flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::default();
    let mut link = vec!["-shared".to_owned(), "-o".into(), "program".into()];
    for (name, compiler, code) in files {
        sandbox.write(name, code);
        if !compiler.is_empty() {
            sandbox.run(
                compiler,
                &[&["-O2", "-g", "-fPIC"], flags, &["-c", name, "-o", &format!("{name}.o")]].concat(),
            );
            link.push(format!("{name}.o"));
        }
    }
    sandbox.run("gcc", &link.iter().map(String::as_str).collect::<Vec<_>>());
    sandbox
}

fn compilers() -> Vec<&'static str> {
    ["gcc", "clang-19"].into_iter().filter(|compiler| tool(compiler).is_some()).collect()
}

#[test]
fn members_types_tell_namesakes_apart() {
    // What `T` is in each of two units, and whether that makes two types of what holds it.
    let pairs = [
        ("struct { int a, b; } T", "struct { int b, a; } T", true),
        ("struct in { int a; float b; } T[2]", "struct in { float a; int b; } T[2]", true),
        ("int T", "float T", true),
        ("int T", "unsigned T", true),
        ("char T[2][4]", "char T[4][2]", true),
        ("struct left *T", "struct right *T", true),
        ("char **T", "long **T", true),
        ("unsigned long T", "unsigned long T", false),
        ("struct in *T", "struct in { int a; } *T", false),
    ];
    let unit = |side: usize| {
        let types = pairs.iter().enumerate().map(|(n, pair)| {
            let typedef =
                [pair.0, pair.1][side].replace('T', &format!("T{n}")).replace("in ", &format!("in{n} "));
            format!("typedef {typedef}; struct s{n} {{ T{n} held; long x; }} v{side}_{n};\n")
                + &format!("typedef struct {{ struct s{n} deep; }} t{n}; t{n} w{side}_{n};\n")
        });
        types.collect::<String>()
    };
    for other in compilers() {
        let sandbox = linked(&[("a.c", "gcc", &unit(0)), ("b.c", other, &unit(1))], &[]);
        let (_, types) = open(&sandbox.path("program"));
        for (n, pair) in pairs.iter().enumerate() {
            let counts = ["s", "t"].map(|name| types.types_named(&format!("{name}{n}")).len());
            assert_eq!(counts, [1 + usize::from(pair.2); 2], "{pair:?} with {other}");
        }
    }
}

/// The size of what the first parameter of `function` points to; 0 if it stays opaque.
fn size_behind(sandbox: &Sandbox, function: &str) -> u64 {
    let (image, types) = open(&sandbox.path("program"));
    let prototype = types.prototype_at(image.symbol_named(function).unwrap().address).unwrap();
    let Kind::Pointer(target) = types.get(types.resolve(prototype.signature.parameters[0])).kind else {
        panic!("no pointer")
    };
    types.get(types.resolve(target)).size
}

#[test]
fn a_handle_gets_only_its_own_definition() {
    for compiler in compilers() {
        let files = [
            ("api.h", "", "struct ctx; struct holder { struct ctx *ctx; };"),
            ("private.h", "", "struct ctx { char other[24]; };"),
            ("unrelated.c", compiler, "#include \"private.h\"\nint other(struct ctx *c) { return c->other[1]; }"),
            ("alone.c", compiler, "struct ctx; long alone(struct ctx *c) { return ((long *)c)[1]; }"),
            ("far.c", compiler, "struct ctx; int near(struct ctx *); int far(struct ctx *c) { return near(c) + 1; }"),
            ("near.c", compiler, "struct ctx; int own(struct ctx *); int near(struct ctx *c) { return own(c) + 2; }"),
            ("called.c", compiler, "struct ctx; int called(struct ctx *c) { return !c; }"),
            ("held.c", compiler, "#include \"api.h\"\nint held(struct ctx *c, struct holder *h) { return c == h->ctx; }"),
            (
                "own.c",
                compiler,
                "#include \"api.h\"\nstruct ctx { int a, b; }; struct holder holder; int called(struct ctx *);
                int own(struct ctx *c) { return c->b + called(c); }",
            ),
        ];
        let sandbox = linked(&files, &[]);
        let sizes =
            ["alone", "far", "near", "called", "held"].map(|function| size_behind(&sandbox, function));
        assert_eq!(sizes, [0, 8, 8, 8, 8], "{compiler}");

        for language in ["-xc", "-xc++"] {
            let linkage = if language == "-xc" { "" } else { "extern \"C\" " };
            let alone =
                format!("struct ctx; {linkage}long alone(struct ctx *c) {{ return ((long *)c)[1]; }}");
            let sandbox = linked(&[files[1], files[2], ("alone.c", compiler, &alone)], &[language]);
            assert_eq!(size_behind(&sandbox, "alone"), 0, "{compiler} {language}");
        }
    }
}

#[test]
fn a_class_is_found_where_the_compiler_describes_it() {
    for compiler in compilers() {
        let files = [
            ("shape.h", "", "struct Shape { virtual ~Shape(); long area; };"),
            (
                "user.cpp",
                compiler,
                "#include \"shape.h\"\nextern \"C\" long area(Shape *s) { return s->area; }",
            ),
            ("shape.cpp", compiler, "#include \"shape.h\"\nShape::~Shape() {}"),
        ];
        assert_eq!(size_behind(&linked(&files, &[]), "area"), 16, "{compiler}");
    }
}

#[test]
fn simple_template_names_get_their_arguments_back() {
    let Some(clang) = tool("clang++-19") else { return };
    let names = |flag| {
        let sandbox = Sandbox::default();
        sandbox.run(&clang, &["-std=c++17", "-O1", "-g", flag, "-o", "program", &source("templates.cpp")]);
        let (image, types) = open(&sandbox.path("program"));
        let function = image.symbol_named("_Z5firstIdET_PN3geo4CellIS0_EE").unwrap().address;
        let all = types.all_aggregates().into_iter().map(|id| (types.name(id), types.identity(id)));
        (all.collect::<Vec<_>>(), types.source_at(function).pop().unwrap().function)
    };
    let (simple, full) = (names("-gsimple-template-names"), names("-gno-simple-template-names"));
    let missing: Vec<_> = full.0.iter().filter(|ty| !simple.0.contains(ty)).collect();
    assert!(missing.is_empty(), "{missing:#?}");
    assert_eq!(simple.1.as_deref(), Some("first<double>"));
    assert!(simple.0.iter().any(|(name, _)| &**name == "geo::Cell<double>::Link"));
}
