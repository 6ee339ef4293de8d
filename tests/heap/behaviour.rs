//! A followed program behaves as it does alone.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use fieldprof_test_support::stdout;

use crate::*;

#[test]
fn the_allocator_answers_as_it_does_alone() {
    for flags in ["-O2", "-O1 -fsanitize=address"] {
        let Some(sandbox) = built("gcc", "manners.c", flags).filter(|it| record(it, &["true"]).is_some())
        else {
            return;
        };
        let run = |command: &mut std::process::Command| {
            stdout(command.env("ASAN_OPTIONS", "allocator_may_return_null=1:detect_leaks=0"))
        };
        let followed = run(&mut sandbox.fieldprof(&["record", "--heap", "./program"]));
        assert_eq!(followed, run(&mut std::process::Command::new(sandbox.path("program"))), "{flags}");
        assert!(number(&sandbox.json(&["heap"])["allocations"]) > 1000.0);
    }
}

#[test]
fn it_outlives_a_killed_recorder_and_so_do_the_programs_that_it_starts() {
    let Some(sandbox) = recorded("churn.c", &["true"]) else { return };
    let expected = sandbox.run(sandbox.path("program"), &["30"]);
    let mut command =
        sandbox.fieldprof(&["record", "-q", "--heap", "sh", "-c", "./program 30; ./program 30"]);
    let mut recorder = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut output, mut printed, mut complaints) =
        (BufReader::new(recorder.stdout.take().unwrap()), String::new(), String::new());
    output.read_line(&mut printed).unwrap();
    recorder.kill().unwrap();
    output.read_to_string(&mut printed).unwrap();
    recorder.stderr.take().unwrap().read_to_string(&mut complaints).unwrap();
    recorder.wait().unwrap();
    assert_eq!((printed, complaints), (expected.repeat(2), String::new()));
}

#[test]
fn the_users_own_preloaded_library_stays() {
    let Some(sandbox) = recorded("reuse.c", &["true"]) else { return };
    // Its constructor runs before ours, and leaves `dlsym` a message to free.
    let own = "#include <dlfcn.h>\nint rand(void) { return 4242; }\n\
        __attribute__((constructor)) static void seek(void) { dlsym(0, \"no\"); dlsym(0, \"nor\"); }";
    sandbox.write("own.c", own);
    sandbox.run("gcc", &["-shared", "-fPIC", "own.c", "-o", "own.so"]);
    sandbox.write("a.c", "#include <stdio.h>\n#include <stdlib.h>\nint main() { printf(\"%d\", rand()); }");
    sandbox.run("gcc", &["a.c"]);
    let mut command = sandbox.fieldprof(&["record", "--heap", "./a.out"]);
    assert_eq!(stdout(command.env("LD_PRELOAD", sandbox.path("own.so"))), "4242");
}
