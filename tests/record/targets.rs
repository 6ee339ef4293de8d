//! Commands, running processes and single threads, and what a recording of them holds.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use fieldprof_perfdata::CpuMode;

use crate::*;

#[test]
fn a_command_is_followed_into_its_threads_and_children() {
    let Some(sandbox) = sandbox() else { return };
    let messages = record(&sandbox, "-- ./spin 50 2 2");
    let info = sandbox.json(&["info"]);
    assert_eq!((number(&info["processes"]), number(&info["threads"])), (2, 4));
    assert_eq!(messages.lines().filter(|line| line.starts_with("fieldprof: sampling ")).count(), 1);
    assert!(messages.replace(',', "").contains(&format!("wrote {} samples to perf.data", info["samples"])));
    assert!(binaries(&info).contains(&sandbox.path("spin")));
    assert_eq!(sandbox.path("perf.data").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn timer_samples_hold_what_the_analysis_needs() {
    let Some(sandbox) = sandbox() else { return };
    record(&sandbox, "-e cpu-clock -- ./spin 50");
    let times = samples(&sandbox, |sample| {
        let registers = sample.registers().unwrap();
        assert_eq!(
            (sample.mode, registers.get(sampling().instruction_pointer)),
            (CpuMode::User, Some(sample.ip))
        );
        assert!(sampling().numbers.iter().all(|&number| registers.get(number).is_some()));
        assert!(sample.cpu.is_some() && sample.user_stack.len() == 136 && sample.callchain.is_empty());
        sample.time.unwrap()
    });
    assert!(times.len() > 20 && times.is_sorted());
}

/// Whether the recording has `spin`'s code with a build id, and its shared page with the file's identity.
fn assert_mappings(sandbox: &Sandbox) {
    let found = gather(sandbox, |record| match record {
        Record::Mmap(mmap) if mmap.path.ends_with("shared.bin") => {
            let inode = sandbox.path("shared.bin").metadata().unwrap().ino();
            assert_eq!((mmap.inode.unwrap().number, mmap.file_offset), (inode, 4096));
            Some(if mmap.shared && !mmap.executable { "shared" } else { "wrong" })
        }
        Record::Mmap(mmap) if mmap.executable && mmap.path.to_str()?.contains("/spin") => Some("code"),
        _ => None,
    });
    assert_eq!(found, ["code", "shared"]);
}

#[test]
fn shared_mappings_are_recorded() {
    let Some(sandbox) = sandbox() else { return };
    record(&sandbox, "./spin 1");
    assert_mappings(&sandbox);
}

#[test]
fn a_running_process_is_sampled_even_if_its_file_is_gone() {
    let Some(sandbox) = sandbox() else { return };
    let mut spin = Running::spin(&sandbox, "60000 2");
    std::fs::remove_file(sandbox.path("spin")).unwrap();
    let pid = spin.0.id();
    let mut recorder = sandbox.fieldprof(&["record", "-p", &format!("{pid},{pid}")]);
    let mut recorder = Running(recorder.stderr(Stdio::null()).spawn().unwrap());
    await_samples(&sandbox.path("perf.data"));
    while sampled_threads(&sandbox).len() < 2 || !sandbox.path(".cache/fieldprof").exists() {
        assert!(spin.0.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    drop(spin);
    assert!(recorder.0.wait().unwrap().success(), "it ends with its target");
    assert_mappings(&sandbox);
    assert!(binaries(&sandbox.json(&["info"])).contains(&sandbox.path("spin (deleted)")));
}

#[test]
fn one_thread_is_sampled_for_a_duration() {
    let Some(sandbox) = sandbox() else { return };
    let spin = Running::spin(&sandbox, "60000 2");
    record(&sandbox, &format!("-t {} --duration 500ms", spin.0.id()));
    assert_eq!(sampled_threads(&sandbox), [spin.0.id() as i32].into());
    assert_mappings(&sandbox);
}

#[test]
fn a_duration_ends_the_command() {
    let Some(sandbox) = sandbox() else { return };
    record(&sandbox, "--duration 0.3 ./spin 60000");
    let pid = *sampled_threads(&sandbox).first().unwrap();
    assert!(!Path::new(&format!("/proc/{pid}")).exists());
}

#[test]
fn the_commands_status_is_passed_on() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.error(&["record", "sh", "-c", "exit 7"], 7);
    sandbox.error(&["record", "sh", "-c", "kill -KILL $$"], 137);
    assert!(record(&sandbox, "-c 1000000000 -e cpu-clock true").contains("there are no samples"));
    assert_eq!(sandbox.json(&["info"])["warnings"], serde_json::json!([]));
}

#[test]
fn a_pipe_carries_the_recording_and_not_the_commands_output() {
    let Some(sandbox) = sandbox() else { return };
    let mut recorder = sandbox.fieldprof(&words("record -o - ./spin 30"));
    let mut recorder = recorder.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut reader = sandbox.fieldprof(&words("info -i - --format json"));
    let info = fieldprof_test_support::stdout(reader.stdin(recorder.stdout.take().unwrap()));
    assert!(recorder.wait().unwrap().success());
    let info: Value = serde_json::from_str(&info).unwrap();
    assert!(number(&info["samples"]) > 0 && binaries(&info).contains(&sandbox.path("spin")));
    assert_eq!(info["warnings"], serde_json::json!([]));
}

#[test]
fn sampled_binaries_are_kept_by_build_id() {
    let Some(sandbox) = sandbox() else { return };
    record(&sandbox, "./spin 30");
    let info = sandbox.json(&["info"]);
    let position = binaries(&info).iter().position(|path| path.ends_with("spin")).unwrap();
    let id = info["binaries"][position]["build_id"].as_str().unwrap();
    let kept = sandbox.run("find", &[".cache", "-path", &format!("*{id}*"), "-type", "f"]);
    sandbox.run("cmp", &[kept.trim(), "spin"]);
}

#[test]
fn info_describes_a_saved_profile_too() {
    let Some(sandbox) = sandbox() else { return };
    record(&sandbox, "-e cpu-clock ./spin 20");
    sandbox.text(&["export", "-o", "spin.fieldprof"]);
    let (recorded, saved) = (sandbox.json(&["info"]), sandbox.json(&["info", "-i", "spin.fieldprof"]));
    for key in ["name", "samples", "count", "precision"] {
        assert_eq!(saved["events"][0][key], recorded["events"][0][key], "{key}");
    }
    for key in ["kernel_samples", "processes", "threads"] {
        assert!(saved[key].is_null() && recorded[key].is_u64(), "{key}");
    }
    assert!(binaries(&saved).contains(&sandbox.path("spin")));
}

#[test]
fn sixty_four_threads_lose_nothing() {
    let Some(sandbox) = sandbox() else { return };
    record(&sandbox, "-e cpu-clock ./spin 40 64");
    let info = sandbox.json(&["info"]);
    assert_eq!((number(&info["threads"]), number(&info["lost"])), (64, 0));
}

/// The allocator can turn them off for a whole process, and children would inherit that.
#[test]
fn a_command_may_use_huge_pages_as_it_would_alone() {
    let Some(sandbox) = sandbox() else { return };
    let recorded = sandbox.text(&["record", "--", "grep", "THP_enabled", "/proc/self/status"]);
    assert_eq!(recorded, sandbox.run("grep", &["THP_enabled", "/proc/self/status"]));
}
