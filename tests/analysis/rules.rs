//! One test for each rule of inference: instructions in, a member and its rule out.

use fieldprof_flow::evidence::{Action, Finding};
use fieldprof_test_support::{Sandbox, tool};

use crate::expectation::{open, spell};
use crate::kernel::link_as_kernel;

/// `CODE` is a function of these instructions. Its parameters are unused, so clang gives them no location.
const PRELUDE: &str = r#"
#define KEPT __attribute__((noinline, used))
#define CODE(prototype, text) KEPT prototype { __asm__ volatile(text); }
struct leaf { long x, y; };
struct root { long id; struct leaf *leaf; };
KEPT void take(struct leaf *leaf) { leaf->x = 0; }
KEPT struct leaf *make(void) { return 0; }
"#;

/// What the instruction at the label `here` touches, after the rules that lead there.
fn inferred(source: &str, flags: &str) -> Option<String> {
    let sandbox = Sandbox::default();
    sandbox.write("rule.c", format!("{PRELUDE}{source}"));
    let flags = format!("-O2 -g rule.c -o program {flags}");
    link_as_kernel(&sandbox, "0");
    sandbox.run(tool("clang")?, &Vec::from_iter(flags.split_whitespace()));
    let program = open(&sandbox.path("program"));
    let here = program.image().symbol_named("here").unwrap().address;
    let rule = |link: fieldprof_flow::evidence::Link| match link.finding {
        Finding::Types(basis, _) => format!("{basis:?}").split(' ').next().map(str::to_owned),
        Finding::Touches { action: Action::Loads, .. } => Some("Loaded".to_owned()),
        _ => None,
    };
    let mut words: Vec<_> = program.evidence(here).into_iter().filter_map(rule).collect();
    words.push(match &program.analyse(here).unwrap().access_at(here).unwrap().target {
        Ok(target) => spell(&program, target),
        Err(reason) => reason.key().to_owned(),
    });
    Some(words.join(", "))
}

const PLAIN: &str = "-nostdlib -no-pie -fno-pic -Wl,-e,take";
const KERNEL: &str = "-nostdlib -no-pie -fno-pic -mcmodel=kernel -static -Wl,-T,kernel.lds,-e,take";

macro_rules! rules {
    ($($name:ident $flags:ident: $source:literal => $expected:literal;)*) => {
        $(#[test]
        fn $name() {
            let Some(found) = inferred($source, $flags) else { return };
            assert_eq!(found, $expected);
        })*
    };
}

rules! {
    variable PLAIN: r#"KEPT void f(long n) { struct leaf *l; __asm__ volatile("not %0" : "=b"(l) : "0"(n));
                                             __asm__ volatile("here: incq 8(%0)" : : "b"(l)); }"#
        => "Variable, struct leaf+8 y";
    global PLAIN: r#"struct root top; CODE(void f(void), "lea top(%rip),%rax; here: incq (%rax); ret")"#
        => "Global, struct root+0 id";
    parameter PLAIN: r#"CODE(void f(long n, struct leaf *l), "mov %rsi,%rax; here: incq 8(%rax); ret")"#
        => "Parameter, struct leaf+8 y";
    caller PLAIN: r#"static CODE(void f(void), "here: incq 8(%rdi); ret")
                         CODE(void g(struct leaf *l), "call f; ret")"#
        => "Caller, struct leaf+8 y";
    argument PLAIN: r#"CODE(void f(void *p), "here: incq 8(%rdi); jmp take")"#
        => "Argument, struct leaf+8 y";
    returned PLAIN: r#"CODE(struct leaf *f(void *p), "here: incq 8(%rdi); mov %rdi,%rax; ret")"#
        => "Returned, struct leaf+8 y";
    result PLAIN: r#"CODE(void f(void), "call make; here: incq 8(%rax); ret")"#
        => "Result, struct leaf+8 y";
    loaded PLAIN: r#"CODE(void f(struct root *r), "mov 8(%rdi),%rax; here: incq 8(%rax); ret")"#
        => "Parameter, Loaded, struct leaf+8 y";
    merged PLAIN: r#"CODE(void f(struct leaf *a, struct leaf *b), "cmovz %rsi,%rdi; here: incq 8(%rdi); ret")"#
        => "Parameter, Merged, struct leaf+8 y";
    stored PLAIN: r#"CODE(void f(struct root *r, void *p), "mov %rsi,8(%rdi); here: incq 8(%rsi); ret")"#
        => "Stored, struct leaf+8 y";
    flows_into PLAIN: r#"CODE(void f(void *p, void *q), "here: incq 8(%rdi); cmovz %rsi,%rdi; jmp take")"#
        => "Argument, FlowsInto, struct leaf+8 y";
    inlined PLAIN: r#"static inline struct leaf *find(long *slot) { return (struct leaf *)(*slot & ~3L); }
                      KEPT void f(long *slot) { __asm__ volatile("here: incq 8(%0)" : : "r"(find(slot))); }"#
        => "Inlined, struct leaf+8 y";
    container PLAIN: r#"struct outer { long count; struct leaf leaf; };
                            CODE(void f(struct leaf *l, struct outer *unused),
                                 "here: incq -8(%rdi); ret")"#
        => "Container, struct outer+0 count";
    page_array KERNEL: r#"struct page { long flags, rest[7]; } *first; long vmemmap_base;
                          CODE(void f(long n), "shl $6,%rdi; add vmemmap_base(%rip),%rdi; here: incq (%rdi); ret")"#
        => "PageArray, struct page+0 flags";
    convention KERNEL: r#"struct sk_buff { unsigned char *head; unsigned end; };
                          struct skb_shared_info { long flags, count; } *info;
                          CODE(void f(struct sk_buff *b), "mov 8(%rdi),%eax; add (%rdi),%rax; here: incq 8(%rax); ret")"#
        => "Convention, struct skb_shared_info+8 count";

    paths_with_other_types_conflict PLAIN:
        r#"CODE(void f(struct leaf *a, double *b), "cmovz %rsi,%rdi; here: incq 8(%rdi); ret")"#
        => "conflicting_types";
    a_first_member_that_paths_share_is_no_array PLAIN:
        r#"CODE(void f(struct leaf *a, struct root *b), "cmovz %rsi,%rdi; here: incq 8(%rdi); ret")"#
        => "Parameter, Merged, outside_type";
    a_number_of_bytes_may_lead_to_any_member PLAIN:
        r#"CODE(void f(struct leaf *l, long bytes), "here: incq (%rdi,%rsi); ret")"#
        => "Parameter, run_time_offset";
    a_pointer_keeps_its_type_in_a_slot_whose_address_is_taken PLAIN:
        r#"CODE(void f(struct leaf *l), "mov %rdi,-8(%rsp); lea -8(%rsp),%rcx; mov -8(%rsp),%rax; here: incq 8(%rax); ret")"#
        => "Parameter, struct leaf+8 y";
    but_not_past_a_store_that_may_reach_the_slot PLAIN:
        r#"CODE(void f(struct leaf *l, void **p, void *q),
                "mov %rdi,-8(%rsp); lea -8(%rsp),%rcx; mov %rdx,(%rsi); mov -8(%rsp),%rax; here: incq 8(%rax); ret")"#
        => "untracked_register";
}
