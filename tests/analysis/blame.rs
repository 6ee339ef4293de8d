//! Which access a sample is charged to, in code whose instructions are fixed.

use fieldprof_flow::{Blame, Facts, Skid};
use fieldprof_program::Program;
use fieldprof_test_support::Sandbox;

use crate::expectation::{build, function, open, spell};

const SOURCE: &str = r#"
#include <pthread.h>
#include <string.h>
struct node { struct node *next; long key, a, b; void (*run)(void); char name[64]; pthread_mutex_t lock; };
void walk(struct node *n) {
  __asm__ volatile("nop" : "+b"(n) : : "rdi");
  __asm__ volatile(
    "mov 8(%0),%%rax;   after_load: add $1,%%rax;  after_add: cmp %%rax,16(%0);  on_branch: je taken;"
    "mov %%rax,16(%0);  mov %%rax,24(%0);          after_stores: jmp joined;"
    "taken: mov 8(%0),%%rdx;                       joined: nop;"
    "top: mov (%0),%0;  after_chase: lea 40(%0),%%rdi; string: rep stosb; call *32(%0); after_call: nop"
    : "+b"(n) : : "rax", "rcx", "rdx", "rdi", "memory");
}
void copy(struct node *n, const char *text, size_t length) { memcpy(n->name, text, length); n->key = 0; }
size_t measure(struct node *n) { return strlen(n->name) + 1; }
void hold(struct node *n) { pthread_mutex_lock(&n->lock); n->key = 0; }
static __attribute__((noipa)) void release(struct node *n) { n->key++; pthread_mutex_unlock(&n->lock); }
long finish(struct node *n) { release(n); return 1; }
"#;

fn program(sandbox: &Sandbox) -> Program {
    sandbox.write("node.c", SOURCE);
    sandbox.run("gcc", &["-O2", "-g", "-shared", "-fPIC", "node.c", "-o", "program"]);
    open(&sandbox.path("program"))
}

#[test]
fn inexact_samples_go_to_the_access_that_stalled() {
    let sandbox = Sandbox::default();
    let program = program(&sandbox);
    let analysis = function(&program, "walk");
    let label = |name| program.image().symbol_named(name).unwrap().address;
    let facts = Facts::from(&*analysis);
    let blame = |name, skid| match facts.blame(label(name), skid) {
        Blame::Access { access, is_approximate, earlier_stores, .. } => {
            let earlier = earlier_stores
                .iter()
                .map(|store| format!(" after {}", store.target.as_ref().unwrap().member.text));
            format!(
                "{}{}{}",
                if is_approximate { "~" } else { "" },
                access.target.as_ref().unwrap().member.text,
                earlier.collect::<String>()
            )
        }
        Blame::Nothing { reason, .. } => reason.key().to_owned(),
        other => format!("{other:?}"),
    };
    for (name, expected) in [
        ("walk", "Caller"),
        ("after_load", "key"),
        ("after_add", "no_memory_access"),
        ("on_branch", "a"),
        ("taken", "~a"),
        ("after_stores", "~b after a"),
        ("joined", "~key"),
        ("after_chase", "next"),
        ("string", "name[0]"),
        ("after_call", "no_memory_access"),
    ] {
        assert_eq!(blame(name, Skid::Interrupt), expected, "at {name}");
    }
    assert_eq!(blame("after_load", Skid::Exact), "no_memory_access");
    assert_eq!(blame("taken", Skid::Exact), "key");
    assert_eq!(blame("after_stores", Skid::OneInstruction), "b");
    let call = analysis.call_returning_to(label("after_call")).unwrap();
    assert_eq!(spell(&program, call.target.as_ref().unwrap()), "struct node+32 run");

    let holds = |name| {
        matches!(
            Facts::from(&*analysis).blame(label(name), Skid::Interrupt),
            Blame::Access { registers_hold: true, .. }
        )
    };
    assert!(holds("after_load") && !holds("after_chase"));
}

#[test]
fn library_routines_work_on_the_whole_member_that_is_passed() {
    let sandbox = Sandbox::default();
    let program = program(&sandbox);
    for (name, routine, member, is_store) in [
        ("copy", "memcpy", "40 name", true),
        ("measure", "strlen", "40 name", false),
        ("hold", "pthread_mutex_lock", "104 lock", true),
    ] {
        let analysis = function(&program, name);
        let call = &analysis.routine_calls[0];
        assert_eq!((call.name, call.access.is_store), (routine, is_store));
        let steps = program.explain(call.access.address);
        assert!(
            steps
                .last()
                .unwrap()
                .text
                .starts_with(&format!("passes to {routine} the address of struct node")),
            "{steps:#?}"
        );
        assert_eq!(spell(&program, call.access.target.as_ref().unwrap()), format!("struct node+{member}"));
    }
}

#[test]
fn a_routine_reached_by_a_tail_call_is_found_from_the_callers_caller() {
    let sandbox = Sandbox::default();
    let program = program(&sandbox);
    let caller = function(&program, "finish");
    let mut addresses = caller.instructions.iter().map(|instruction| instruction.address);
    let call =
        addresses.find_map(|address| Some((address, program.tail_routine_returning_to(address, None)?)));
    let (return_address, call) = call.unwrap();
    assert!(program.routine_returning_to(return_address).is_none());
    assert_eq!(spell(&program, call.access.target.as_ref().unwrap()), "struct node+104 lock");
    let still_inside = function(&program, "release").entry;
    assert!(program.tail_routine_returning_to(return_address, Some(still_inside)).is_none());
}

#[test]
fn facts_do_not_depend_on_what_was_asked_before() {
    let (fixed, compiled) = (Sandbox::default(), Sandbox::default());
    let mut compared = 0;
    for program in
        [Some(program(&fixed)), build(&compiled, "gcc", "tracking.c", "-O2 -shared -fPIC")].iter().flatten()
    {
        for entry in program.function_entries() {
            let whole = program.analyse_uncached(entry).unwrap();
            for address in whole.instructions.iter().map(|instruction| instruction.address) {
                for skid in [Skid::Exact, Skid::OneInstruction, Skid::Interrupt] {
                    let blame = |facts: &Facts| format!("{:?}", facts.blame(address, skid));
                    let part = program.with_facts(entry, &Default::default(), |facts| blame(facts.unwrap()));
                    let whole = blame(&Facts::from(&whole));
                    assert_eq!(part, whole, "{address:#x} {skid:?}");
                    compared += 1;
                }
            }
        }
    }
    assert!(compared > 300, "{compared}");
}
