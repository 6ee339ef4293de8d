//! Code that is far larger, or far stranger, than compilers make.

use std::collections::BTreeSet;

use fieldprof_flow::Reason;
use fieldprof_program::Program;
use fieldprof_test_support::Sandbox;

use crate::expectation::{members, open};

const HEALTHY: &str = "struct pair { long a, b; }; long healthy(struct pair *p) { return p->b; }\n";

fn build(sandbox: &Sandbox, sources: &[(&str, &str)], flags: &str) -> Program {
    let mut arguments = vec!["-O1", "-g", "-nostdlib", "-o", "program"];
    arguments.extend(flags.split(' '));
    for (name, code) in sources {
        sandbox.write(name, code);
        arguments.push(name);
    }
    sandbox.run("gcc", &arguments);
    open(&sandbox.path("program"))
}

/// The number of blocks in function `f`, which is linked with a healthy one.
fn blocks_of(code: &str, data: &str) -> Result<usize, Reason> {
    let assembly =
        format!(".type f,@function\nf:\n{code}\nret\n.size f,.-f\n.section .data.rel.ro\n{data}\n");
    let sandbox = Sandbox::default();
    let program = build(&sandbox, &[("f.s", &assembly), ("healthy.c", HEALTHY)], "-shared -Wa,--noexecstack");
    assert_eq!(members(&program, "healthy"), BTreeSet::from(["struct pair+8 b".to_owned()]));
    program.analyse(program.image().symbol_named("f").unwrap().address).map(|analysis| analysis.blocks.len())
}

#[test]
fn many_branches_to_one_label_are_within_the_limit_on_work() {
    assert_eq!(blocks_of(".rept 40000\n.byte 0x0f,0x84\n.long 9f-.-4\n.endr\nnop\n9:", ""), Ok(40_002));
}

#[test]
fn overlapping_jump_tables_cost_only_their_function() {
    let jump =
        |table| format!("cmp $3999,%edi\nja 8f\nlea table+8*{table}(%rip),%rdx\njmp *(%rdx,%rdi,8)\n8:\n");
    let code = |tables| (0..tables).map(jump).collect::<String>() + "cases: .rept 4200\nclc\n.endr";
    let data: String = (0..4200).map(|case| format!(".quad cases+{case}\n")).collect();
    assert!(blocks_of(&code(2), &format!("table:\n{data}")).is_ok_and(|blocks| blocks > 4000));
    assert_eq!(blocks_of(&code(200), &format!("table:\n{data}")), Err(Reason::TooLarge));
}

#[test]
fn the_longest_jump_table_is_within_the_limit_on_work() {
    let code = "cmp $65535,%edi\nja 8f\nlea table(%rip),%rdx\njmp *(%rdx,%rdi,8)\none: clc\ntwo: clc\n8:";
    assert_eq!(blocks_of(code, "table: .rept 65535\n.quad one\n.endr\n.quad two"), Ok(5));
}

#[test]
fn too_many_instructions_cost_only_their_function() {
    assert_eq!(blocks_of(".fill 2000000,1,0xf8", ""), Err(Reason::TooLarge));
}

#[test]
fn a_pointer_may_be_passed_on_as_each_of_many_members() {
    let each = |text: &str| (0..1000).map(|at| text.replace('#', &at.to_string())).collect::<String>();
    let (fields, uses) = (each("struct pair m#;"), each("g(&p->m#); p->m#.b = 1;"));
    let code = format!(
        "{HEALTHY} void g(struct pair *); struct all {{ {fields} long rest[]; }};
         void f(struct all *p) {{ {uses} p->rest[3] = 1; }}"
    );
    let found = members(&build(&Sandbox::default(), &[("a.c", &code)], "-shared -fPIC"), "f");
    let fixed = (0..1000).map(|at| format!("struct all+{} m{at}.b", 16 * at + 8));
    assert_eq!(found, fixed.chain(["struct all+16024 rest[]".to_owned()]).collect());
}

#[test]
fn a_member_beyond_the_limits_of_a_path_is_no_hole() {
    let nested: String = (1..70).map(|at| format!("struct d{at} {{ struct d{} i; }};", at - 1)).collect();
    let arms: String = (0..600).map(|at| format!("int m{at};")).collect();
    let code = format!(
        "struct d0 {{ long c; }}; {nested} long deep(struct d69 *p) {{ return p->{}c; }}
         struct s {{ long h; union {{ {arms} long last; }} u; }}; int wide(struct s *p) {{ return ((int *)&p->u)[1]; }}",
        "i.".repeat(69)
    );
    let sandbox = Sandbox::default();
    let program = build(&sandbox, &[("a.c", &code)], "-shared");
    assert_eq!(members(&program, "deep"), BTreeSet::from([format!("struct d69+0 {}i", "i.".repeat(63))]));
    assert_eq!(members(&program, "wide"), BTreeSet::new());
}

#[test]
fn globals_may_lie_beyond_32_bits() {
    let code = "struct pair { long a, b; } v; long f(void) { return v.b; }";
    let sandbox = Sandbox::default();
    let program = build(&sandbox, &[("a.c", code)], "-fpie -pie -Wl,-e,f,-Ttext-segment=0x100000000");
    assert_eq!(members(&program, "f"), BTreeSet::from(["struct pair+8 b".to_owned()]));
}

/// The linker stores `table` as the end of `xtable`, one byte on.
#[test]
fn symbols_whose_names_overlap_are_told_apart() {
    for padding in ["z", "zz", "zzzzz", "zzzzzz"] {
        let sandbox = Sandbox::default();
        let declared = "struct pair { long a, b; }; extern struct pair table;";
        sandbox.write("plain.c", format!("{declared} long f(void) {{ return table.b; }}"));
        sandbox.run("gcc", &["-O2", "-fPIC", "-c", "plain.c"]);
        let defines = format!("struct other {{ long {padding}; }} xtable;");
        let declares = format!("{declared} long g(void) {{ return table.a; }}");
        let program = build(&sandbox, &[("a.c", &defines), ("b.c", &declares)], "-shared -fPIC plain.o");
        assert_eq!(members(&program, "f"), BTreeSet::from(["struct pair+8 b".to_owned()]), "{padding}");
    }
}
