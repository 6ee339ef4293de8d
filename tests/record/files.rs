//! Inputs and outputs that are folders, pipes, or other names for standard output.

use std::fs;

use fieldprof_perfdata::{Event, Header, NewSample, Writer};

use crate::*;

/// A folder in which `hosts/one.data` holds one sample.
fn hosts() -> Sandbox {
    let sandbox = Sandbox::default();
    let mut writer =
        Writer::create(sandbox.write("hosts/one.data", ""), Header::new(vec![Event::timer()])).unwrap();
    writer.sample(&NewSample::new(1, 1, 0x1000)).unwrap();
    writer.finish().unwrap();
    sandbox
}

/// Runs a shell script in which `$0` is fieldprof.
fn shell(sandbox: &Sandbox, script: &str) -> (Option<i32>, String) {
    outcome(&mut wrapped(&["sh", "-c", script], &sandbox.fieldprof(&[])))
}

#[test]
fn a_folder_supplies_neither_the_output_nor_a_partial_file() {
    let sandbox = hosts();
    sandbox.write("hosts/.fieldprofAbCdEf", r#"{"fieldprof_profile":1,"prof"#);
    for _ in 0..2 {
        let messages = sandbox.error(&words("export -i hosts -o ./hosts/all.fieldprof"), 0);
        assert!(messages.contains("wrote 1 sample to"), "{messages}");
    }
}

#[test]
fn a_profile_that_is_left_out_and_replaced_is_kept() {
    let sandbox = hosts();
    sandbox.error(&words("export -i hosts --compact -o hosts/all.fieldprof"), 0);
    let merged = std::fs::read(sandbox.path("hosts/all.fieldprof")).unwrap();
    let messages = sandbox.error(&words("export -i hosts -o hosts/all.fieldprof"), 0);
    assert!(messages.contains("kept as hosts/all.fieldprof.old"), "{messages}");
    assert_eq!(std::fs::read(sandbox.path("hosts/all.fieldprof.old")).unwrap(), merged);
}

#[test]
fn a_limit_on_file_size_gets_a_message_and_leaves_nothing() {
    let sandbox = hosts();
    let (status, messages) = shell(&sandbox, "ulimit -f 0; $0 export -i hosts -o hosts/all");
    assert!(status == Some(1) && messages.contains("cannot write hosts/all: File too large"), "{messages}");
    assert_eq!(sandbox.run("ls", &["-A", "hosts"]), "one.data\n");
}

#[test]
fn standard_output_under_another_name_is_not_replaced() {
    let sandbox = hosts();
    let log = sandbox.write("log", "earlier\n");
    assert_eq!(shell(&sandbox, "$0 export -i hosts --format folded -o /dev/stdout >> log").0, Some(0));
    let log = fs::read_to_string(log).unwrap();
    assert!(log.starts_with("earlier\n") && log.ends_with(" 1\n"), "{log}");
}

#[test]
fn standard_output_under_another_name_carries_only_the_recording() {
    let Some(sandbox) = sandbox() else { return };
    let (status, messages) = shell(&sandbox, "$0 record -o /dev/stdout ./spin 1 | $0 info -i -");
    assert!(status == Some(0) && messages.contains("ready\n"), "{messages}");
    assert!(!shell(&sandbox, "$0 record -o /dev/null ./spin 1 > /dev/null").1.contains("ready\n"));
}

#[test]
fn info_takes_a_piped_profile_and_a_folder_of_one() {
    let sandbox = hosts();
    assert_eq!(sandbox.json(&words("info -i hosts"))["samples"], 1);
    let (status, messages) = shell(&sandbox, "$0 export -i hosts -o - | $0 info -i -");
    assert_eq!(status, Some(0), "{messages}");
    sandbox.text(&words("export -i hosts -o hosts/two"));
    assert!(sandbox.error(&words("info -i hosts"), 1).contains("name one, as in -i hosts/one.data"));
}
