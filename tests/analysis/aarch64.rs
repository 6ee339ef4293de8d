//! AArch64: instructions in, and a member or a reason out.

use fieldprof_flow::{Access, Reason};
use fieldprof_program::Program;
use fieldprof_test_support::{Sandbox, tool};

use crate::expectation::{build, function, open, spell, verify};

/// `CODE` is a function of these instructions. Its parameters are unused, so clang gives them no location.
const PRELUDE: &str = r#"
#define KEPT __attribute__((noinline, used))
#define CODE(prototype, text) KEPT prototype { __asm__ volatile(text); }
struct leaf { long x, y; };
struct root { long id; struct leaf *leaf; int low, high; long counts[8]; struct leaf leaves[4]; };
struct flags { unsigned char first : 3, second : 1, third : 4; };
struct wide { long a, b, c; };
struct four { double a, b, c, d; };
struct mixed { double weight; struct leaf *leaf; };
KEPT void take(struct leaf *leaf) { leaf->x = 0; }
KEPT struct leaf *make(void) { return 0; }
struct root top;
static struct leaf beside __attribute__((used));
_Thread_local struct root own;
"#;

/// A function's prototype and code, and what the instruction at `@` touches. Most take a `struct root *`.
type Case = (&'static str, &'static str, &'static str);
const ROOT: &str = "void f(struct root *r, long i)";

const ADDRESSING: &[Case] = &[
    (ROOT, "ldr x1,[x0,#8]!; @ ldr w2,[x0,#8]", "struct root+16 low"),
    (ROOT, "@ ldr x1,[x0],#16", "struct root+0 id"),
    (ROOT, "ldr x1,[x0],#16; @ str w2,[x0,#4]", "struct root+20 high"),
    (ROOT, "add x0,x0,#24; @ ldur w2,[x0,#-4]", "struct root+20 high"),
    (ROOT, "@ ldp x1,x0,[x0]", "struct root+0 id (also leaf)"),
    (ROOT, "@ stp wzr,w1,[x0,#16]", "struct root+16 low (also high)"),
    (ROOT, "ldp x1,x0,[x0]; @ ldr x0,[x0,#8]", "struct leaf+8 y"),
    (ROOT, "add x0,x0,#24; @ ldr x0,[x0,w1,sxtw #3]", "struct root+24 counts[]"),
    (ROOT, "add x0,x0,x1,lsl #4; @ ldr x0,[x0,#96]", "struct root+96 leaves[].y"),
    (ROOT, "mov w2,#152; smaddl x0,w1,w2,x0; @ ldr w0,[x0,#20]", "struct root+20 high"),
    (ROOT, "ldr q0,[x0]; mov x2,v0.d[1]; @ ldr x0,[x2,#8]", "struct leaf+8 y"),
    (ROOT, "fmov d8,x0; stp x29,x30,[sp,#-16]!; blr x1; fmov x0,d8; @ ldr x0,[x0]", "struct root+0 id"),
    (ROOT, "fmov d7,x0; stp x29,x30,[sp,#-16]!; blr x1; fmov x0,d7; @ ldr x0,[x0]", "untracked_register"),
    (ROOT, "stp x1,x0,[sp,#-32]!; mov x0,#0; ldp x3,x4,[sp],#32; @ ldr x0,[x4]", "struct root+0 id"),
    (ROOT, "add x0,x0,#20; @ ldaddal w1,w2,[x0]", "struct root+20 high"),
    (ROOT, "add x0,x0,#8; swpal xzr,x2,[x0]; @ ldar x1,[x2]", "struct leaf+0 x"),
    (ROOT, "@ stlxr w2,x1,[x0]", "struct root+0 id"),
    (ROOT, "stlxr w0,x1,[x2]; @ ldr x1,[x0]", "untracked_register"),
    (ROOT, "@ prfm pldl1keep,[x0,#8]", "struct root+8 leaf"),
    (ROOT, "pacdza x0; autdza x0; irg x0,x0; and x0,x0,#0xffffffffffffff; @ ldr x0,[x0]", "struct root+0 id"),
    ("void f(struct flags *p)", "@ ldrb w1,[x0]; tbz w1,#3,1f; 1:", "struct flags+0 second"),
    ("void f(struct flags *p)", "ldrb w1,[x0]; bfi w1,w2,#4,#4; @ strb w1,[x0]", "struct flags+0 third"),
];

const VARIABLES: &[Case] = &[
    (ROOT, "adrp x0,top+16; @ ldr w0,[x0,:lo12:top+16]", "struct root+16 low"),
    (ROOT, "adrp x0,:got:top; ldr x0,[x0,:got_lo12:top]; @ ldr x0,[x0,#8]", "struct root+8 leaf"),
    (ROOT, "adrp x0,beside-64; add x0,x0,:lo12:beside-64; @ ldr x0,[x0,#72]", "struct leaf+8 y"),
    (
        ROOT,
        "mrs x0,tpidr_el0; add x0,x0,:tprel_hi12:own; add x0,x0,:tprel_lo12_nc:own; @ ldr w0,[x0,#20]",
        "struct root+20 high",
    ),
];

const CALLS: &[Case] = &[
    ("struct wide f(struct leaf *l)", "@ str xzr,[x8,#16]", "struct wide+16 c"),
    ("struct wide f(struct leaf *l)", "@ str xzr,[x0,#8]", "struct leaf+8 y"),
    ("void f(struct wide w, struct leaf *l)", "@ ldr x0,[x0,#8]", "struct wide+8 b"),
    ("void f(struct four q, struct leaf *l)", "@ ldr x0,[x0,#8]", "struct leaf+8 y"),
    ("void f(struct mixed m, struct root *r)", "@ ldr x0,[x2,#8]", "struct root+8 leaf"),
    ("void f(int n, __int128 m, struct root *r)", "@ ldr x0,[x4,#8]", "struct root+8 leaf"),
    (
        "void f(void)",
        "bl 8f; @ ldr x0,[x0,#8]; .subsection 1; 8: adrp x16,make; add x16,x16,:lo12:make; br x16; .previous",
        "struct leaf+8 y",
    ),
    // The linker's way round an erratum moves a load out of the function.
    (ROOT, "b 8f; 9: @ ldr x0,[x0,#8]; .subsection 1; 8: ldr x0,[x0,#8]; b 9b; .previous", "struct leaf+8 y"),
];

const SCALABLE: &[Case] = &[
    (ROOT, "add x0,x0,#24; @ ld1d z0.d,p0/z,[x0,x1,lsl #3]", "struct root+24 counts[]"),
    (ROOT, "add x0,x0,#24; @ st1d z0.d,p0,[x0,#1,mul vl]", "struct root+24 counts[]"),
    (ROOT, "add x0,x0,#24; @ ld1d z0.d,p0/z,[x0,z1.d,lsl #3]", "struct root+24 counts[]"),
    (ROOT, "@ ld1d z0.d,p0/z,[z0.d]", "untracked_register"),
    (ROOT, "@ ld1rw z0.s,p0/z,[x0,#20]", "struct root+20 high"),
    (ROOT, "ptrue p0.d; ld1d z0.d,p0/z,[x2]; cntd x3; @ ldr x0,[x0]", "struct root+0 id"),
    (ROOT, "cntd x0; @ ldr x0,[x0]", "untracked_register"),
    (ROOT, "fmov d0,x0; add z0.d,z0.d,z1.d; fmov x1,d0; @ ldr x0,[x1]", "untracked_register"),
    (
        ROOT,
        "sub sp,sp,#64; str x0,[sp,#24]; st1d z0.d,p0,[sp]; ldr x1,[sp,#24]; @ ldr x0,[x1]",
        "untracked_register",
    ),
    (
        ROOT,
        "add x0,x0,#16; cpyfp [x0]!,[x2]!,x1!; @ cpyfm [x0]!,[x2]!,x1!; cpyfe [x0]!,[x2]!,x1!",
        "struct root+16 low",
    ),
    (ROOT, "setp [x0]!,x1!,xzr; setm [x0]!,x1!,xzr; sete [x0]!,x1!,xzr; @ ldr x0,[x0]", "untracked_register"),
];

const KERNEL_PRELUDE: &str = r#"
struct task_struct { long flags; struct root *root; } *some_task;
struct page { long flags, rest[7]; } *some_page;
__attribute__((section(".data..percpu"))) struct root roots;
long __per_cpu_offset[4];
"#;

const KERNEL: &[Case] = &[
    (ROOT, "mrs x0,sp_el0; @ ldr x0,[x0,#8]", "struct task_struct+8 root"),
    (ROOT, "mrs x0,sp_el0; ldr x0,[x0,#8]; @ ldr w0,[x0,#16]", "struct root+16 low"),
    (ROOT, "adrp x0,top+16; @ ldr w0,[x0,:lo12:top+16]", "struct root+16 low"),
    (
        ROOT,
        "adrp x0,roots+8; add x0,x0,:lo12:roots+8; mrs x1,tpidr_el1; @ ldr x0,[x0,x1]",
        "struct root+8 leaf",
    ),
    (ROOT, "mrs x1,tpidr_el2; add x0,x1,x0; @ ldr x0,[x0,#8]", "struct root+8 leaf"),
    (
        ROOT,
        "adrp x2,__per_cpu_offset; add x2,x2,:lo12:__per_cpu_offset; ldr x1,[x2,w1,sxtw #3]; \
         adrp x0,roots; add x0,x0,:lo12:roots; add x0,x0,x1; @ ldr w0,[x0,#20]",
        "struct root+20 high",
    ),
    (
        ROOT,
        "mov x0,#0xffffffffc0000000; movk x0,#0xfdff,lsl #32; add x0,x0,x1,lsl #6; @ ldr x0,[x0]",
        "struct page+0 flags",
    ),
    // Boot patches the jump away on cores that have atomic instructions.
    (
        ROOT,
        "7: b 8f; @ stadd x1,[x0]; 8: .pushsection .altinstructions,\\\"a\\\"; .long 7b-., 0; .short 0; .byte 4, 0; .popsection",
        "struct root+0 id",
    ),
];

fn check(cases: &[Case], prelude: &str, flags: &str) {
    let sandbox = Sandbox::default();
    let function = |(number, (prototype, code, _)): (usize, &Case)| {
        let (prototype, code) =
            (prototype.replace(" f(", &format!(" f{number}(")), code.replace('@', &format!("here{number}:")));
        format!("CODE({prototype}, \"{code}; ret\")\n")
    };
    sandbox.write(
        "cases.c",
        format!("{PRELUDE}{prelude}{}", String::from_iter(cases.iter().enumerate().map(function))),
    );
    let script = "SECTIONS { . = 0xffff800080000000; _text = .; .text : { *(.text*) } . = ALIGN(4096); \
                  .data..percpu : { *(.data..percpu) } .data : { *(.data) *(.bss) } }";
    sandbox.write("kernel.lds", script);
    let (Some(clang), Some(_)) = (tool("clang"), tool("ld.lld")) else { return };
    let flags = format!(
        "--target=aarch64-linux-gnu -march=armv8.8-a+sve+memtag -O2 -g -w -fuse-ld=lld -nostdlib cases.c -o program {flags}"
    );
    sandbox.run(clang, &Vec::from_iter(flags.split_whitespace()));
    let program = open(&sandbox.path("program"));
    let wrong = cases.iter().enumerate().filter_map(|(number, (_, code, expected))| {
        let here = program.image().symbol_named(&format!("here{number}")).unwrap().address;
        let found = answer(&program, program.analyse(here).unwrap().access_at(here).expect(code));
        (found != *expected).then(|| format!("{code}: {found}, and not {expected}"))
    });
    assert_eq!(Vec::from_iter(wrong), [""; 0], "with {flags}");
}

fn answer(program: &Program, access: &Access) -> String {
    access.target.as_ref().map_or_else(|reason| reason.key().to_owned(), |target| spell(program, target))
}

const PLAIN: &str = "-static -Wl,-e,take,--no-relax";

#[test]
fn every_way_of_addressing() {
    check(ADDRESSING, "", PLAIN);
}

#[test]
fn variables_in_executables_and_object_files() {
    for flags in [PLAIN, "-pie -fPIE -Wl,-e,take,--no-relax", "-c"] {
        check(VARIABLES, "", flags);
    }
}

#[test]
fn arguments_results_and_veneers() {
    check(CALLS, "", PLAIN);
}

#[test]
fn vectors_of_unknown_length_and_copies_give_a_member_or_a_reason() {
    check(SCALABLE, "", PLAIN);
}

#[test]
fn the_kernel_and_its_modules() {
    check(KERNEL, KERNEL_PRELUDE, "-static -Wl,-T,kernel.lds,-e,take");
}

#[test]
fn compiled_code_with_each_compiler_and_model() {
    const GCC: &str = "aarch64-linux-gnu-gcc";
    const CLANG: &str = "--target=aarch64-linux-gnu -fuse-ld=lld";
    let builds = [
        (GCC, "-O2 -mbranch-protection=standard"),
        (GCC, "-O2 -fno-pie -no-pie -fomit-frame-pointer"),
        (GCC, "-O3 -fPIC -shared -fstack-protector-all"),
        (GCC, "-O2 -fPIC -shared -mtls-dialect=trad"),
        (GCC, "-Os -fPIC -shared -ftls-model=initial-exec"),
        ("clang", &format!("{CLANG} -O2")),
        ("clang", &format!("{CLANG} -O2 -fPIC -shared")),
    ];
    for ((compiler, flags), source) in builds.iter().flat_map(|it| [(it, "globals.c"), (it, "switches.c")]) {
        let sandbox = Sandbox::default();
        let Some(program) = tool(GCC).and_then(|_| build(&sandbox, compiler, source, flags)) else { return };
        verify(&program, source, &format!("{compiler} {flags}"));
    }
}

#[test]
fn the_canary_is_no_variable() {
    let sandbox = Sandbox::default();
    let Some(program) = build(&sandbox, "aarch64-linux-gnu-gcc", "globals.c", "-O2 -fstack-protector-all")
    else {
        return;
    };
    let tick = function(&program, "tick");
    assert_eq!(tick.accesses.iter().filter(|access| access.target == Err(Reason::StackCanary)).count(), 2);
}
