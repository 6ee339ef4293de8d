//! `sharing`, from real timer samples and from made-up hardware samples.

use std::sync::Mutex;

use fieldprof_perfdata::{DataSource, Event, Header, Mmap, NewSample, Writer};
use fieldprof_test_support::{Sandbox, skip, testdata, tool, updated};
use serde_json::Value;

use crate::{items, record, strings};

/// Each case needs both cores at once.
static CORES: Mutex<()> = Mutex::new(());

fn built() -> Option<Sandbox> {
    let (sandbox, source) = (Sandbox::default(), testdata("advice/contention.c"));
    sandbox.run(tool("gcc")?, &["-O2", "-g", "-pthread", "-no-pie", source.to_str()?, "-o", "contention"]);
    Some(sandbox)
}

/// Each finding as `kind cause type: fields`.
fn summary(document: &Value) -> Vec<String> {
    let describe = |finding: &Value| {
        let mut fields = strings(&finding["fields"]);
        fields.sort_unstable();
        let [kind, cause, ty] = ["kind", "cause", "type"].map(|key| finding[key].as_str().unwrap_or("-"));
        format!("{kind} {cause} {ty}: {}", fields.join(" "))
    };
    items(&document["findings"]).iter().map(describe).collect()
}

pub fn both_cores() -> Option<impl Sized> {
    if std::thread::available_parallelism().map_or(1, usize::from) < 2 {
        skip("contention needs two cores");
        return None;
    }
    Some(CORES.lock())
}

fn run(sandbox: &Sandbox, mode: &str) -> Option<Value> {
    let cores = both_cores()?;
    record(sandbox, &["./contention", mode])?;
    drop(cores);
    Some(sandbox.json(&["sharing"]))
}

#[test]
fn each_kind_of_sharing_is_named() {
    let Some(sandbox) = built() else { return };
    for (mode, expected) in [
        ("members", "false members struct pair: left right"),
        ("store-and-read", "false members struct pair: left right"),
        ("read-mostly", "false members struct service: limit requests"),
        ("elements", "false elements struct slot: count"),
        ("pool", "false elements struct slot: count"),
        ("global-array", "false elements long int: counts"),
        ("globals", "false globals -: apples pears"),
        ("same-member", "true same_data struct service: requests"),
        ("shared-mapping", "false members struct pair: left right"),
        ("mapped-twice", "false members struct pair: left right"),
    ] {
        let Some(document) = run(&sandbox, mode) else { return };
        assert_eq!(summary(&document), [expected], "{mode}: {document}");
        assert_eq!(items(&document["findings"][0]["threads"]).len(), 2);
        assert!(document["findings"][0]["accesses"][0]["source"]["line"].as_u64() > Some(0));
    }
}

#[test]
fn what_only_looks_like_sharing_is_not_reported() {
    let Some(sandbox) = built() else { return };
    for mode in ["own-objects", "padded", "readers", "turns", "forked", "forked-globals", "own-mappings"] {
        let Some(document) = run(&sandbox, mode) else { return };
        assert!(document["samples_with_address"].as_u64() > Some(50), "{mode}: {document}");
        assert_eq!(summary(&document), [""; 0], "{mode}");
        assert!(items(&sandbox.json(&["advise"])["advice"]).is_empty(), "{mode}");
    }
}

#[test]
fn a_lock_and_its_data_are_truly_shared() {
    let Some(sandbox) = built() else { return };
    let Some(document) = run(&sandbox, "lock") else { return };
    let findings = summary(&document);
    assert!(
        !findings.is_empty() && findings.iter().all(|finding| finding.starts_with("true")),
        "{findings:?}"
    );
}

#[test]
fn members_are_named_without_the_insides_of_library_types() {
    let (sandbox, Some(compiler)) = (Sandbox::default(), tool("g++")) else { return };
    sandbox.write(
        "program.cpp",
        "#include <atomic>
         #include <ctime>
         #include <sched.h>
         #include <thread>
         struct alignas(64) Link { std::atomic<long> sent, received; } uplink;
         void count(std::atomic<long> *total, unsigned side) {
             cpu_set_t cores;
             sched_getaffinity(0, sizeof cores, &cores);
             for (unsigned core = 0, seen = 0; core < CPU_SETSIZE; core++)
                 if (CPU_ISSET(core, &cores) && seen++ != side) CPU_CLR(core, &cores);
             sched_setaffinity(0, sizeof cores, &cores);
             while (std::clock() < CLOCKS_PER_SEC / 2)
                 for (int round = 0; round < 100000; round++) ++*total;
         }
         int main() { std::thread other(count, &uplink.sent, 1); count(&uplink.received, 0); other.join(); }",
    );
    sandbox.run(compiler, &["-O2", "-g", "-pthread", "program.cpp", "-o", "contention"]);
    let Some(document) = run(&sandbox, "") else { return };
    assert_eq!(summary(&document), ["false members Link: received sent"]);
}

#[test]
fn advice_parts_what_is_contended() {
    let (sandbox, Some(compiler)) = (Sandbox::default(), tool("gcc")) else { return };
    // The program hands memory from a file to the same functions, which would bind every type's layout.
    let source = std::fs::read_to_string(testdata("advice/contention.c")).unwrap();
    sandbox.write("contention.c", source.replace("flags, file, 0)", "MAP_SHARED | MAP_ANONYMOUS, -1, 0)"));
    sandbox.run(compiler, &["-O2", "-g", "-pthread", "contention.c", "-o", "contention"]);
    let Some(_) = run(&sandbox, "read-mostly") else { return };
    let document = sandbox.json(&["advise"]);
    let advice = &document["advice"][0];
    assert_eq!(
        (&advice["offsets"], &advice["padding"][0]["bytes"]),
        (&serde_json::json!([0, 64]), &56.into()),
        "{document}"
    );
    run(&sandbox, "elements");
    let document = sandbox.json(&["advise", "slot"]);
    assert_eq!(document["advice"][0]["align"], 64, "{document}");
}

#[test]
fn hardware_samples_need_a_snoop() {
    const LOAD: u64 = 2;
    const STORE: u64 = 4;
    const SNOOP_NONE: u64 = 2 << 19;
    const HITM: u64 = 16 << 19;
    const PEER: u64 = 2 << 38;
    let Some(sandbox) = built() else { return };
    let scan = sandbox.json(&["scan", "contention"]);
    let address = |function: &str| {
        let access =
            items(&scan["rows"]).iter().find(|it| it["function"] == function && it["type"] == "struct pair");
        u64::from_str_radix(&access.unwrap()["address"].as_str().unwrap()[2..], 16).unwrap()
    };
    let (writer_ip, reader_ip) = (address("set_left"), address("read_right"));

    for (snoop, is_interleaved, expected) in
        [(HITM, true, 1), (PEER, true, 1), (SNOOP_NONE, true, 0), (HITM, false, 0)]
    {
        let mut writer =
            Writer::create(sandbox.path("perf.data"), Header::new(vec![Event::precise("mem")])).unwrap();
        writer.mmap(&Mmap::code(7, 0x40_0000, 0x10_0000, 0, &sandbox.path("contention"))).unwrap();
        for step in 0..100 {
            let is_writer = if is_interleaved { step % 2 == 0 } else { step < 50 };
            let (tid, ip, offset, source) =
                if is_writer { (8, writer_ip, 0, STORE) } else { (9, reader_ip, 8, LOAD | snoop) };
            let (data_address, data_source) = (0x7000_0000 + offset, Some(DataSource(source)));
            writer
                .sample(&updated!(NewSample {
                    pid: 7,
                    tid,
                    ip,
                    time: 1000 * step,
                    data_address,
                    data_source,
                    exact_ip: true,
                    ..Default::default()
                }))
                .unwrap();
        }
        writer.finish().unwrap();
        let document = sandbox.json(&["sharing"]);
        assert_eq!(summary(&document), vec!["false members struct pair: left right"; expected], "{snoop:x}");
        assert!(expected == 0 || document["findings"][0]["snoop_samples"] == 50);
    }
}
