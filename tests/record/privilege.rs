//! The kernel and whole CPUs, with privilege and without.

use fieldprof_perfdata::CpuMode;
use fieldprof_test_support::tool;

use crate::*;

#[test]
fn kernel_samples_have_registers_call_chains_and_a_mapping() {
    let Some(sandbox) = sandbox().filter(|_| can_sample("the kernel")) else { return };
    record(&sandbox, "--kernel -e cpu-clock dd if=/dev/zero of=zeros bs=1 count=30000");
    let text = gather(&sandbox, |record| match record {
        Record::Mmap(mmap) if mmap.path == Path::new("[kernel.kallsyms]_text") => {
            assert!(mmap.file_offset == mmap.start && mmap.build_id.is_some());
            Some(mmap.start..mmap.start + mmap.length)
        }
        _ => None,
    });
    let in_text = samples(&sandbox, |sample| {
        assert_eq!(sample.registers().unwrap().get(sampling().instruction_pointer), Some(sample.ip));
        let innermost = sample.callchain.frames().next();
        assert_eq!(innermost, (sample.mode == CpuMode::Kernel).then_some((CpuMode::Kernel, sample.ip)));
        text[0].contains(&sample.ip)
    });
    assert!(in_text.contains(&true));
    assert!(binaries(&sandbox.json(&["info"])).contains(&"[kernel.kallsyms]".into()));
}

#[test]
fn whole_cpus_show_processes_that_were_already_running() {
    let Some(sandbox) = sandbox().filter(|_| can_sample("every process")) else { return };
    let spin = Running::spin(&sandbox, "60000");
    record(&sandbox, "-a -e cpu-clock --duration 0.5");
    assert!(sampled_threads(&sandbox).contains(&(spin.0.id() as i32)));
    assert!(binaries(&sandbox.json(&["info"])).contains(&sandbox.path("spin")));

    record(&sandbox, "-C 0 -e cpu-clock --duration 0.1");
    assert_eq!(BTreeSet::from_iter(samples(&sandbox, |sample| sample.cpu)), [Some(0)].into());
    assert!(sandbox.error(&words("record -C 65000 true"), 1).contains("CPU 65000 is not online"));
}

#[test]
fn a_library_that_was_removed_while_in_use_is_still_kept() {
    let Some(sandbox) = sandbox() else { return };
    let source = testdata("record/spin.c");
    sandbox.run("gcc", &["-O2", "-shared", "-fPIC", "-o", "libspin.so", source.to_str().unwrap()]);
    sandbox.run("gcc", &["-pthread", "-o", "spin", "./libspin.so"]);
    let spin = Running::spin(&sandbox, "60000");
    let library = std::fs::read(sandbox.path("libspin.so")).unwrap();
    std::fs::remove_file(sandbox.path("libspin.so")).unwrap();
    let mut mappings = std::fs::read_dir(format!("/proc/{}/map_files", spin.0.id())).unwrap();
    if mappings.all(|mapping| std::fs::File::open(mapping.unwrap().path()).is_err()) {
        return skip("this user cannot open a process's mapped files");
    }
    record(&sandbox, &format!("-p {} --duration 0.5", spin.0.id()));
    let kept = sandbox.run("find", &[".cache", "-type", "f"]);
    assert!(kept.lines().any(|path| std::fs::read(sandbox.path(path)).unwrap() == library), "{kept}");
}

/// Runs fieldprof with no capability at all, where `perf_event_paranoid` has its usual value.
pub fn unprivileged(sandbox: &Sandbox, wrapper: &[&str], line: &str) -> Option<(Option<i32>, String)> {
    if DOCTOR["settings"]["perf_event_paranoid"] != 2 {
        skip("kernel.perf_event_paranoid is not 2");
        return None;
    }
    let is_root = sandbox.run("id", &["-u"]) == "0\n";
    let drop_all: &[&str] =
        if is_root { &["setpriv", "--bounding-set=-all", "--inh-caps=-all"] } else { &["env"] };
    tool(drop_all[0])?;
    Some(outcome(&mut wrapped(&[drop_all, wrapper].concat(), &sandbox.fieldprof(&words(line)))))
}

#[test]
fn without_privilege_user_space_is_still_sampled() {
    let Some(sandbox) = sandbox() else { return };
    for (option, level) in [("--kernel", 1), ("-a", 0)] {
        let Some((status, messages)) = unprivileged(&sandbox, &[], &format!("record {option} ./spin 30"))
        else {
            return;
        };
        let remedy = format!("sysctl kernel.perf_event_paranoid={level}");
        assert!(
            status == Some(0) && messages.contains(&remedy) && messages.contains("CAP_PERFMON"),
            "{messages}"
        );
        let info = sandbox.json(&["info"]);
        assert!(binaries(&info).contains(&sandbox.path("spin")), "{option}");
    }
}

#[test]
fn rings_shrink_to_the_locked_memory_that_is_left() {
    let Some(sandbox) = sandbox() else { return };
    let wrapper = ["sh", "-c", "ulimit -l 64 && exec \"$0\" \"$@\""];
    let Some((status, messages)) = unprivileged(&sandbox, &wrapper, "record -m 65536 ./spin 30") else {
        return;
    };
    assert!(status == Some(0) && messages.contains("raise `ulimit -l`"), "{messages}");
    assert!(number(&sandbox.json(&["info"])["samples"]) > 0);
}

#[test]
fn call_chains_need_no_privilege() {
    let Some(sandbox) = sandbox() else { return };
    let Some((status, messages)) = unprivileged(&sandbox, &[], "record -g -e cpu-clock ./spin 30") else {
        return;
    };
    assert_eq!(status, Some(0), "{messages}");
    let innermost =
        samples(&sandbox, |sample| sample.callchain.frames().next() == Some((CpuMode::User, sample.ip)));
    assert_eq!(BTreeSet::from_iter(innermost), [true].into());
}
