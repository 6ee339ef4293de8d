//! perf opens what we write, and we count what perf writes as it does.

use fieldprof_test_support::tool;

use crate::*;

/// A line for each sample, with its symbol.
fn perf_script(sandbox: &Sandbox, perf: &Path, input: &str) -> String {
    sandbox.run(perf, &["script", "--hide-call-graph", "-F", "tid,ip,sym", "-i", input])
}

#[test]
fn perf_opens_our_recordings() {
    let (Some(sandbox), Some(perf)) = (sandbox(), tool("perf")) else { return };
    for options in ["-e cpu-clock", "-g -e cpu-clock,page-faults", "-e {cpu-clock,page-faults}"] {
        record(&sandbox, &format!("{options} ./spin 30 2"));
        let script = perf_script(&sandbox, &perf, "perf.data");
        assert_eq!(script.lines().count() as u64, number(&sandbox.json(&["info"])["samples"]), "{options}");
        assert!(sandbox.run(&perf, &["report", "--stdio"]).contains("[.] burn"), "{options}");
    }
    let id = sandbox.json(&["info"])["binaries"][0]["build_id"].as_str().unwrap().to_owned();
    assert!(sandbox.run(&perf, &["buildid-list"]).contains(&id));
    let described = sandbox.run(&perf, &["report", "--stdio", "--header"]);
    assert_eq!(described.matches("# os release").count(), 1, "{described}");

    record(&sandbox, "-e {cpu-clock,page-faults}:S ./spin 30");
    assert!(sandbox.run(&perf, &["report", "--stdio"]).contains("cpu-clock, page-faults"));
    sandbox.write("piped", sandbox.fieldprof(&words("record -o - ./spin 30")).output().unwrap().stdout);
    assert!(perf_script(&sandbox, &perf, "piped").contains("burn"));
}

#[test]
fn perfs_recordings_are_read_whole_and_in_order() {
    let (Some(sandbox), Some(perf)) = (sandbox(), tool("perf")) else { return };
    for (position, options) in
        ["-d --call-graph dwarf,512", "-z", "--threads", "--threads -z"].into_iter().enumerate()
    {
        let name = format!("{position}.data");
        let line =
            format!("record -N --no-bpf-event -e cpu-clock:u,page-faults:u -o {name} {options} ./spin 20 3");
        let (status, messages) =
            outcome(Command::new(&perf).args(words(&line)).current_dir(sandbox.path("")));
        if status != Some(0) {
            skip(&format!("perf record {options}: {messages}"));
            continue;
        }
        let mut times = Vec::new();
        let summary = Reader::open(sandbox.path(&name)).unwrap().read(|record| {
            if let Record::Sample(sample) = record {
                times.push(sample.time);
            }
        });
        assert_eq!(summary.unwrap().warnings, [], "{options}");
        assert!(!times.is_empty() && times.is_sorted(), "{options}");
        assert_eq!(times.len(), perf_script(&sandbox, &perf, &name).lines().count(), "{options}");
    }
}
