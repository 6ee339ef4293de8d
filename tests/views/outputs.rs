//! No output costs another file.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use fieldprof_test_support::{Sandbox, testdata};

use crate::fixture;

/// Each ends with the option that names its output.
const WRITERS: [&str; 6] = [
    "export -o",
    "export --format pprof -o",
    "export --format folded -o",
    "export --format parquet -o",
    "html -o",
    "advise conn --write-check",
];

fn run(sandbox: &Sandbox, line: &str, status: i32) -> String {
    sandbox.error(&line.split(' ').collect::<Vec<_>>(), status)
}

fn contents(sandbox: &Sandbox, name: &str) -> Vec<u8> {
    fs::read(sandbox.path(name)).unwrap()
}

#[test]
fn no_command_replaces_a_file_of_another_kind() {
    let sandbox = fixture::server();
    sandbox.write("calls.folded", "main;poll_all 12\n");
    sandbox.write("index.html", "<!doctype html>\n<title>Home</title>\n");
    symlink("server", sandbox.path("link")).unwrap();
    let outputs = ["a", "b", "c", "d", "e", "f"];
    for (writer, name) in WRITERS.iter().zip(outputs) {
        run(&sandbox, &format!("{writer} {name}"), 0);
    }
    let listing = || sandbox.run("sh", &["-c", "ls -A; cksum *"]);
    let before = listing();
    for (writer, own) in WRITERS.iter().zip(outputs) {
        let others = outputs.into_iter().filter(|&name| name != own);
        for name in others.chain(["link", "perf.data", "calls.folded", "index.html"]) {
            assert!(
                run(&sandbox, &format!("{writer} {name}"), 1).contains("would be lost"),
                "{writer} {name}"
            );
        }
    }
    assert_eq!(listing(), before);
    sandbox.write("man/fieldprof-report.1", "my notes");
    assert!(run(&sandbox, "man -o man", 1).contains("would be lost"));
    assert_eq!(sandbox.run("ls", &["man"]), "fieldprof-report.1\n");
}

#[test]
fn an_input_is_not_replaced_under_any_name() {
    let sandbox = fixture::server();
    run(&sandbox, "export -o saved", 0);
    symlink("saved", sandbox.path("soft")).unwrap();
    fs::hard_link(sandbox.path("saved"), sandbox.path("hard")).unwrap();
    for name in ["saved", "./saved", "soft", "hard"] {
        assert!(run(&sandbox, &format!("export -i saved --compact -o {name}"), 1).contains("is an input"));
    }
    let mut piped = sandbox.fieldprof(&["export", "-i", "-", "--compact", "-o", "saved"]);
    assert!(!piped.stdin(fs::File::open(sandbox.path("saved")).unwrap()).output().unwrap().status.success());
}

#[test]
fn an_earlier_output_is_kept_with_its_mode_and_costs_no_other_file() {
    let sandbox = fixture::server();
    fixture::record_contention(&sandbox, "other.data");
    for (number, writer) in WRITERS.iter().enumerate() {
        let name = format!("out{number}");
        run(&sandbox, &format!("{writer} {name}"), 0);
        fs::set_permissions(sandbox.path(&name), Permissions::from_mode(0o600)).unwrap();
        let first = contents(&sandbox, &name);
        sandbox.write(&format!("{name}.old"), "my notes");
        for _ in 0..2 {
            run(&sandbox, &format!("{writer} {name} -i other.data"), 0);
        }
        assert_ne!(contents(&sandbox, &name), first, "{writer}");
        assert_eq!(contents(&sandbox, &format!("{name}.2.old")), first, "{writer}");
        assert_eq!(contents(&sandbox, &format!("{name}.old")), b"my notes");
        assert_eq!(sandbox.path(&name).metadata().unwrap().mode() & 0o777, 0o600);
        run(&sandbox, &format!("{writer} /dev/null"), 0);
    }
}

#[test]
fn a_result_without_samples_leaves_the_earlier_one() {
    let sandbox = fixture::server();
    sandbox.write("saved", fs::read(testdata("views/version-1.fieldprof")).unwrap());
    assert!(run(&sandbox, "export --comm typo -o saved", 1).contains("saved is left as it is"));
    assert!(run(&sandbox, "export -o saved", 0).contains("kept as saved.old"));
}
