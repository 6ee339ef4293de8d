//! Which allocations are followed, and what is said of those that are not.

use crate::*;

#[test]
fn threads_forks_and_new_programs_count_once_each() {
    let Some(sandbox) = recorded("family.c", &["sh", "-c", "./program; test $? = 3"]) else { return };
    let heap = sandbox.json(&["heap"]);
    let objects = |name| number(&row_of(&heap, &format!("struct {name}"))["objects"]);
    assert_eq!(["early", "threaded", "forked", "executed"].map(objects), [300.0, 20_000.0, 900.0, 700.0]);
    assert_eq!(
        heap["warnings"].as_array().unwrap().iter().find(|it| it.as_str().unwrap().contains("follow")),
        None
    );
    let shell = sandbox.json(&["heap", "--comm", "sh"]);
    assert!(rows(&shell).iter().all(|row| row["type"] != "struct early"));
}

#[test]
fn a_reused_address_belongs_to_the_object_of_that_moment() {
    let Some(sandbox) = recorded("reuse.c", &["./program"]) else { return };
    let report = sandbox.json(&["report", "--by", "site,function", "--type", "counter"]);
    let in_work = || rows(&report).iter().filter(|row| row["function"] == "work");
    let samples = |site: &str| {
        in_work().filter(|row| row["site_function"] == site).map(|row| number(&row["samples"])).sum::<f64>()
    };
    let (light, heavy) = (samples("light"), samples("heavy"));
    assert_eq!(light + heavy, in_work().map(|row| number(&row["samples"])).sum::<f64>(), "{report}");
    assert!((0.62..0.88).contains(&(heavy / (light + heavy))), "{light} and {heavy}");
    let (all, by_site) = (sandbox.json(&["report"]), sandbox.json(&["report", "--by", "site"]));
    assert_eq!(all["samples"], by_site["samples"]);
}

#[test]
fn a_flood_of_allocations_is_estimated_and_does_not_fill_the_file() {
    let Some(sandbox) = recorded("churn.c", &["./program", "20"]) else { return };
    let heap = sandbox.json(&["heap"]);
    let entry = row_of(&heap, "struct entry");
    assert!((number(&entry["allocations"]) / 20e6 - 1.0).abs() < 0.1, "{entry}");
    assert!((number(&entry["live_bytes"]) / (40.0 * 65_536.0) - 1.0).abs() < 0.1, "{entry}");
    let samples = number(&sandbox.json(&["info"])["samples"]);
    assert!((sandbox.path("perf.data").metadata().unwrap().len() as f64) < 100_000.0 + 2500.0 * samples);
}

#[test]
fn a_block_stays_if_it_cannot_be_resized() {
    let sandbox = Sandbox::default();
    let body = "struct kept *it = malloc(sizeof *it); it->a = 1; if (realloc(it, -4096L)) return 1; last = malloc(9000);";
    sandbox.write(
        "a.c",
        format!("#include <stdlib.h>\nstruct kept {{ long a, b; }};\nvoid *last; int main() {{ {body} }}"),
    );
    let Some(()) = tool("gcc").and_then(|gcc| {
        record(
            &sandbox,
            &[{
                sandbox.run(gcc, &["-g", "a.c"]);
                "./a.out"
            }],
        )
    }) else {
        return;
    };
    assert_eq!(row_of(&sandbox.json(&["heap"]), "struct kept")["objects"], 1);
}

/// What `record` says of a command, whose samples must be whole all the same.
fn complaint(sandbox: &Sandbox, arguments: &[&str]) -> Option<String> {
    record(sandbox, &["true"])?;
    let message = sandbox.error(&[&["record", "--heap", "-e", "cpu-clock"], arguments].concat(), 0);
    assert!(number(&sandbox.json(&["report"])["samples"]) > 10.0);
    Some(message)
}

#[test]
fn what_cannot_be_followed_is_named() {
    let own = "#include <stddef.h>\nstatic char pool[1 << 25], *next = pool;\n\
        void *malloc(size_t n) { return (next += (n + 15) & ~15) - ((n + 15) & ~15); }\n\
        void *calloc(size_t n, size_t m) { return malloc(n * m); }\nvoid free(void *p) {}\n";
    let own_file = Sandbox::default();
    let own = format!("-O2 -fno-builtin {}", own_file.write("own.c", own).display());
    for (flags, command, why) in [
        ("-O2 -static", &["./program"][..], "linked statically"),
        (&own, &["./program"], "private allocator"),
        ("-O2", &["env", "-i", "./program"], "did not load the library"),
        ("-O2", &["sh", "-c", "ulimit -f 64; exec ./program"], "ulimit -f"),
    ] {
        let Some(sandbox) = built("gcc", "waste.c", flags) else { return };
        let Some(message) = complaint(&sandbox, command) else { return };
        assert!(message.contains(why) && message.contains("/program "), "{message}");
        let output = sandbox.fieldprof(&["heap"]).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(why));
    }
}

#[test]
fn go_and_running_processes_are_named() {
    let (sandbox, Some(go)) = (Sandbox::default(), tool("go")) else { return };
    sandbox.write(
        "spin.go",
        "package main\nvar sum int\nfunc main() { for i := 0; i < 3e8; i++ { sum += i } }\n",
    );
    let cache = format!("GOCACHE={}", sandbox.path("cache").display());
    sandbox.run("env", &[&cache, go.to_str().unwrap(), "build", "spin.go"]);
    let Some(message) = complaint(&sandbox, &["./spin"]) else { return };
    assert!(message.contains("is a Go program"), "{message}");

    let mut running = std::process::Command::new("sh").args(["-c", "while :; do :; done"]).spawn().unwrap();
    let message = complaint(&sandbox, &["-p", &running.id().to_string(), "--duration", "0.5"]);
    running.kill().and_then(|()| running.wait()).unwrap();
    assert!(message.unwrap().contains("was running already"));
    assert!(sandbox.error(&["heap"], 1).contains("was running already"));
}

#[test]
fn a_plain_recording_says_how_to_get_the_heap() {
    let Some(sandbox) = built("gcc", "reuse.c", "-O2") else { return };
    let Some(()) = record_or_skip(&mut sandbox.fieldprof(&["record", "./program"])) else { return };
    for arguments in [&["heap"][..], &["report", "--by", "site"]] {
        assert!(sandbox.error(arguments, 1).contains("record --heap"));
    }
}

#[test]
fn perf_reads_the_file_and_a_pipe_holds_the_same() {
    let Some((sandbox, perf)) = recorded("reuse.c", &["./program"]).zip(tool("perf")) else { return };
    let lines = sandbox.run(perf, &["script", "-f", "-F", "ip"]).lines().count();
    assert_eq!(sandbox.json(&["info"])["samples"], lines);

    let piped = sandbox.fieldprof(&["record", "--heap", "-o", "-", "./program"]).output().unwrap();
    sandbox.write("piped.data", piped.stdout);
    assert_eq!(row_of(&sandbox.json(&["heap", "-i", "piped.data"]), "struct counter")["allocations"], 4000);
}

#[test]
fn a_recording_that_is_cut_short_says_so_of_its_heap() {
    let Some(sandbox) = recorded("reuse.c", &["./program"]) else { return };
    let whole = std::fs::read(sandbox.path("perf.data")).unwrap();
    sandbox.write("half.data", &whole[..whole.len() / 2]);
    let output = sandbox.fieldprof(&["heap", "-i", "half.data"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("the heap is incomplete"));
}
