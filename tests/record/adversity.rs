//! Signals, failures and limits: what was sampled is readable, and the message is true.

use std::fs;
use std::io::{self, Cursor, Read};
use std::os::unix::process::CommandExt;

use fieldprof_test_support::tool;

use crate::*;

fn recording_for_ever(sandbox: &Sandbox) -> Running {
    let recorder = sandbox.fieldprof(&words("record -e cpu-clock ./spin 60000"));
    // The tests themselves may run under nohup.
    let recorder = Running::start(wrapped(&["env", "--default-signal"], &recorder).process_group(0));
    await_samples(&sandbox.path("perf.data"));
    recorder
}

fn limited(sandbox: &Sandbox, limit: &str, line: &str) -> (Option<i32>, String) {
    let script = format!("ulimit {limit} && exec \"$0\" \"$@\"");
    outcome(&mut wrapped(&["sh", "-c", &script], &sandbox.fieldprof(&words(line))))
}

fn assert_count_is_true(messages: &str, info: &Value) {
    assert!(number(&info["samples"]) > 0);
    assert!(messages.replace(',', "").contains(&format!(" {} samples ", info["samples"])), "{messages}");
}

#[test]
fn a_signal_leaves_a_whole_file_and_ends_the_command() {
    // A terminal signals the whole group.
    for (name, group, status) in [("INT", "-", 130), ("TERM", "", 143), ("HUP", "", 129)] {
        let Some(sandbox) = sandbox() else { return };
        let mut recorder = recording_for_ever(&sandbox);
        signal(name, format!("{group}{}", recorder.0.id()));
        let (code, messages) = ending(&mut recorder);
        assert_eq!(code, Some(status), "{messages}");
        let info = sandbox.json(&["info"]);
        assert_count_is_true(&messages, &info);
        assert!(info["warnings"] == serde_json::json!([]) && !binaries(&info).is_empty());
    }
}

#[test]
fn a_recorder_under_nohup_outlasts_a_hangup() {
    let Some(sandbox) = sandbox() else { return };
    let recorder = sandbox.fieldprof(&words("record -e cpu-clock ./spin 60000"));
    let mut recorder = Running::start(&mut wrapped(&["env", "--ignore-signal=HUP"], &recorder));
    await_samples(&sandbox.path("perf.data"));
    signal("HUP", recorder.0.id());
    let more = number(&sandbox.json(&["info"])["samples"]) + 200;
    while number(&sandbox.json(&["info"])["samples"]) < more {
        assert_eq!(recorder.0.try_wait().unwrap(), None);
    }
    signal("TERM", recorder.0.id());
    assert_eq!(ending(&mut recorder).0, Some(143));
}

#[test]
fn a_killed_recorder_leaves_its_samples() {
    let Some(sandbox) = sandbox() else { return };
    let mut recorder = recording_for_ever(&sandbox);
    signal("KILL", format!("-{}", recorder.0.id()));
    recorder.0.wait().unwrap();
    let info = sandbox.json(&["info"]);
    assert!(number(&info["samples"]) >= 20 && info["warnings"][0].as_str().unwrap().contains("unfinished"));
    assert_eq!(info["events"][0]["name"], "cpu-clock");
    assert_eq!(info["kernel"], DOCTOR["kernel"]);
    let messages = sandbox.error(&["report"], 0);
    assert!(messages.contains("unfinished") && !messages.contains("missing"), "{messages}");
}

/// The status and messages of a recorder, once all that share its standard error have ended.
fn ending(recorder: &mut Running) -> (Option<i32>, String) {
    let mut messages = String::new();
    recorder.0.stderr.take().unwrap().read_to_string(&mut messages).unwrap();
    (recorder.0.wait().unwrap().code(), messages)
}

fn recording_to_a_pipe(sandbox: &Sandbox, line: &str) -> (Running, impl Read + use<>) {
    let mut recorder = sandbox.fieldprof(&words(line));
    let mut recorder = Running(recorder.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let mut pipe = recorder.0.stdout.take().unwrap();
    // More than the description, so sampling has begun.
    let mut start = vec![0; 1 << 14];
    pipe.read_exact(&mut start).unwrap();
    (recorder, Cursor::new(start).chain(pipe))
}

#[test]
fn a_closed_pipe_ends_the_recording_and_the_command() {
    let Some(sandbox) = sandbox() else { return };
    let (mut recorder, _) = recording_to_a_pipe(&sandbox, "record -o - ./spin 600000");
    let (status, messages) = ending(&mut recorder);
    assert!(
        status == Some(1) && messages.contains("cannot write standard output: Broken pipe"),
        "{messages}"
    );
}

#[test]
fn a_signal_ends_a_recorder_whose_pipe_has_stalled() {
    let Some(sandbox) = sandbox() else { return };
    // The faults of eight threads are many times what a pipe holds.
    sandbox.write("script", "./spin 0 8; touch full; exec sleep 600");
    let (mut recorder, mut pipe) = recording_to_a_pipe(&sandbox, "record -e page-faults -o - sh script");
    while !sandbox.path("full").exists() {
        std::thread::sleep(Duration::from_millis(20));
    }
    signal("TERM", recorder.0.id());
    let (status, messages) = ending(&mut recorder);
    assert!(status == Some(1) && messages.contains("its reader has stopped reading"), "{messages}");
    io::copy(&mut pipe, &mut fs::File::create(sandbox.path("perf.data")).unwrap()).unwrap();
    assert_count_is_true(&messages, &sandbox.json(&["info"]));
}

#[test]
fn a_command_that_ignores_sigterm_is_left_running_and_named() {
    let Some(sandbox) = sandbox() else { return };
    let script = "trap '' TERM; echo ready; read line; echo still running as $$ >&2";
    let mut recorder =
        Running::start(sandbox.fieldprof(&["record", "sh", "-c", script]).stdin(Stdio::piped()));
    let input = recorder.0.stdin.take();
    signal("TERM", recorder.0.id());
    recorder.0.wait().unwrap();
    drop(input);
    let (status, messages) = ending(&mut recorder);
    let pid = messages.trim_end().rsplit_once("still running as ").unwrap().1;
    assert!(status == Some(0) && messages.contains(&format!("(process {pid}) has not ended")), "{messages}");
}

#[test]
fn an_earlier_recording_is_kept() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.write("perf.data", "PERFILE2 first");
    assert!(sandbox.error(&words("record ./missing"), 1).contains("cannot start ./missing: No such file"));
    assert!(sandbox.error(&words("record ./spin.bytes"), 1).contains("Permission denied"));
    assert!(sandbox.error(&words("record -p 4194305"), 1).contains("there is no process 4194305"));
    assert_eq!(sandbox.run("ls", &["-A"]), "perf.data\nspin\nspin.bytes\n");
    for _ in 0..2 {
        let messages = sandbox.error(&words("record -F 10 sh -c ./typo"), 127);
        assert!(messages.contains("perf.data is still the earlier recording"), "{messages}");
    }
    assert!(sandbox.error(&words("record -o spin ./spin 1"), 1).contains("not a recording"));
    assert!(record(&sandbox, "./spin 50").contains("kept as perf.data.old"));
    assert_eq!(fs::read(sandbox.path("perf.data.old")).unwrap(), b"PERFILE2 first");
}

#[test]
fn the_command_does_not_run_if_there_is_nowhere_to_write() {
    let Some(sandbox) = sandbox() else { return };
    std::os::unix::fs::symlink(".", sandbox.path("folder")).unwrap();
    for output in ["nowhere/perf.data", "folder", "new/", "new/.", "spin/", &"long".repeat(100)] {
        let message = sandbox.error(&["record", "-o", output, "touch", "ran"], 1);
        assert!(message.contains(&format!("cannot write {output}")), "{message}");
    }
    assert_eq!(limited(&sandbox, "-f 0", "record touch ran").0, Some(1));
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_limit_on_file_size_keeps_what_fitted() {
    let Some(sandbox) = sandbox() else { return };
    let (status, messages) = limited(&sandbox, "-f 300", "record ./spin 60000");
    assert!(status == Some(1) && messages.contains("cannot write perf.data: File too large"), "{messages}");
    assert_count_is_true(&messages, &sandbox.json(&["info"]));
}

#[test]
fn a_full_disk_keeps_what_fitted() {
    let (Some(sandbox), Some(_)) = (sandbox(), tool("unshare")) else { return };
    let script = "mkdir disk && mount -t tmpfs -o size=200k tmpfs disk || exit 99; \"$0\" \"$@\"; s=$?; cp disk/* .; exit $s";
    let recorder = sandbox.fieldprof(&words("record -o disk/perf.data ./spin 60000"));
    let (status, messages) = outcome(&mut wrapped(&["unshare", "--mount", "sh", "-c", script], &recorder));
    if status == Some(99) || messages.starts_with("unshare:") {
        return skip("a small file system cannot be mounted");
    }
    assert!(status == Some(1) && messages.contains("No space left on device"), "{messages}");
    assert_count_is_true(&messages, &sandbox.json(&["info"]));
}

#[test]
fn too_few_open_files_is_explained() {
    let Some(sandbox) = sandbox() else { return };
    let spin = Running::spin(&sandbox, "60000 24");
    signal("STOP", spin.0.id());
    let line = format!("record -p {} --duration 1ms", spin.0.id());
    let (status, messages) = limited(&sandbox, "-n 24", &line);
    assert!(
        status == Some(1) && messages.contains("the limit is 24; raise it with `ulimit -n`"),
        "{messages}"
    );
    assert_eq!(limited(&sandbox, "-S -n 24", &line).0, Some(0), "a soft limit is raised");
}

#[test]
fn the_number_of_open_files_that_is_asked_for_is_just_enough() {
    let Some(sandbox) = sandbox() else { return };
    let spin = Running::spin(&sandbox, "60000 8");
    for target in ["-p", "-t"] {
        let line = format!("record -e cpu-clock {target} {} --duration 1", spin.0.id());
        let with = |limit: u32| limited(&sandbox, &format!("-n {limit}"), &line);
        let (_, messages) = with(16);
        let needed = messages.split_once("needs ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
        assert_eq!(with(needed - 1).0, Some(1), "{target}");
        let (status, messages) = with(needed);
        assert!(status == Some(0) && !messages.contains("warning"), "{target}: {messages}");
    }
}

#[test]
fn a_target_that_cannot_be_looked_at_has_not_ended() {
    let (Some(sandbox), Some(prlimit)) = (sandbox(), tool("prlimit")) else { return };
    let spin = Running::spin(&sandbox, "60000");
    let mut recorder = sandbox.fieldprof(&words(&format!("record -e cpu-clock -p {}", spin.0.id())));
    let recorder = Running(recorder.stderr(Stdio::null()).spawn().unwrap());
    await_samples(&sandbox.path("perf.data"));
    sandbox.run(prlimit, &["--nofile=3", "--pid", &recorder.0.id().to_string()]);
    let count = || samples(&sandbox, |_| ()).len();
    let (before, start) = (count(), Instant::now());
    while count() < before + 1000 {
        assert!(start.elapsed() < Duration::from_secs(60), "recording has stopped");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn every_lost_sample_is_counted() {
    let Some(sandbox) = sandbox().filter(|_| can_sample("inherited groups")) else { return };
    // With the recorder stopped, a ring of one page holds only the first few of the faults.
    let script = "kill -STOP $PPID; ./spin 0; kill -CONT $PPID";
    let messages = sandbox.error(&["record", "-m", "1", "-e", "page-faults", "sh", "-c", script], 0);
    let info = sandbox.json(&["info"]);
    assert!(number(&info["lost"]) > 200 && number(&info["lost"]) + number(&info["samples"]) > 256, "{info}");
    assert!(messages.replace(',', "").contains(&format!("lost {} records", info["lost"])), "{messages}");
}

#[test]
fn losses_are_counted_while_a_child_lives() {
    let Some(sandbox) = sandbox() else { return };
    let script = "kill -STOP $PPID; ./spin 0 > /dev/null; (echo ready; read line); true";
    let mut recorder = sandbox.fieldprof(&["record", "-m", "1", "-e", "page-faults", "sh", "-c", script]);
    let mut recorder = Running::start(recorder.stdin(Stdio::piped()));
    let _input = recorder.0.stdin.take();
    signal("TERM", recorder.0.id());
    signal("CONT", recorder.0.id());
    recorder.0.wait().unwrap();
    assert!(number(&sandbox.json(&["info"])["lost"]) > 200);
}

#[test]
fn info_names_what_is_wrong_with_its_input() {
    let sandbox = Sandbox::default();
    assert!(sandbox.error(&["info"], 1).contains("perf.data does not exist"));
    sandbox.write("perf.data", "");
    assert!(sandbox.error(&["info"], 1).contains("it is empty"));
    sandbox.write("perf.data", "#!/bin/sh\n");
    assert!(sandbox.error(&["info"], 1).contains("it is not a perf.data recording"));
}
