//! Per-cpu data and the kernel's other conventions, in a small image linked like a kernel.

use fieldprof_flow::Storage;
use fieldprof_program::Program;
use fieldprof_test_support::Sandbox;

use crate::expectation::{build, function, spell, verify};

const KERNEL: &str = "-O2 -mcmodel=kernel -fno-pic -no-pie -static -nostdlib -fno-toplevel-reorder -pg -mfentry \
    -mindirect-branch=thunk-extern -mfunction-return=thunk-extern -fcf-protection=none -Wl,-T,kernel.lds,-e,here";

/// `per_cpu_start` is `0` for the zero-based section of kernels before 6.15, and empty for later ones.
pub fn link_as_kernel(sandbox: &Sandbox, per_cpu_start: &str) {
    let script = format!(
        "SECTIONS {{ . = 0xffffffff81000000; _text = .; .text : {{ *(.text*) }} . = ALIGN(4096); .data : {{ *(.data) *(.bss) *(.eh_frame) }}
         __jump_table : {{ *(__jump_table) }} .data..percpu {per_cpu_start} : {{ *(.data..percpu) }} }}"
    );
    sandbox.write("kernel.lds", script);
}

fn kernel(sandbox: &Sandbox, per_cpu_start: &str, flags: &str) -> Option<Program> {
    link_as_kernel(sandbox, per_cpu_start);
    build(sandbox, "gcc", "per_cpu.c", &format!("{KERNEL} {flags}"))
}

#[test]
fn conventions_hold_with_either_kind_of_per_cpu_section() {
    for start in ["0", ""] {
        let sandbox = Sandbox::default();
        let Some(program) = kernel(&sandbox, start, "") else { return };
        verify(&program, "per_cpu.c", &format!("the per-cpu section at {start:?}"));
    }
}

#[test]
fn a_base_and_a_variable_in_two_registers_resolve_in_either_order() {
    for (flags, expected) in
        [("", "struct rq+2656 active_balance_work.arg"), ("-DHOLE", "struct rq+2656 (hole)")]
    {
        let sandbox = Sandbox::default();
        let Some(program) = kernel(&sandbox, "0", flags) else { return };
        for name in ["base_first", "variable_first"] {
            let analysis = function(&program, name);
            let access = &analysis.accesses[1];
            let target = access.target.as_ref().unwrap();
            assert_eq!(spell(&program, target), expected);
            assert_eq!((target.variable.as_deref(), target.storage), (Some("runqueues"), Storage::Cpu));

            let steps = program.explain(access.address);
            let mut mnemonics: Vec<_> =
                steps.iter().filter_map(|step| program.mnemonic(step.address)).collect();
            mnemonics.dedup();
            assert_eq!(mnemonics, ["mov", "movslq", "mov", "cmpl"], "{steps:#?}");
            assert!(
                steps.iter().any(|step| step.text.contains("per-cpu variable `runqueues`")),
                "{steps:#?}"
            );
        }
    }
}
