//! Choosing samples, and following processes.

use fieldprof_perfdata::{Comm, Event, Mmap, NewSample, Task};
use fieldprof_test_support::updated;

use crate::shop::{BASE, PID, Shop, exact};

#[test]
fn filters_choose_samples() {
    let shop = Shop::build();
    let (price, count) = (shop.at("read_price", "(%rdi)"), shop.at("read_count", "(%rdi)"));
    let mut recording = shop.recording(vec![Event::precise("loads:u"), Event::precise("stores:u")]);
    recording.writer.comm(&Comm::new(PID, 101, "worker")).unwrap();
    recording.add(8, exact(price));
    recording.add(4, updated!(NewSample { tid: 101, cpu: 5, ..exact(count) }));
    recording.add(2, updated!(NewSample { pid: 200, tid: 200, ..exact(count) }));
    recording.add(1, updated!(NewSample { event_index: 1, ..exact(price) }));
    recording.finish();

    for (filter, samples) in [
        ("--comm worker", 4),
        ("--comms shop,worker", 13),
        ("--pid 200", 2),
        ("--tid 100,101", 13),
        ("--cpu 1,4-7", 4),
        ("--dso shop", 13),
        ("--symbols read_count,halve", 4),
        ("--event stores", 1),
        ("--time 0.009,0.012", 4),
        ("--time 50%/1", 7),
        ("--type item", 13),
        ("--percent-limit 50 --by field", 9),
        ("--pid 100 --tid 200", 0),
    ] {
        let report = shop.report(&filter.split(' ').collect::<Vec<_>>());
        assert_eq!(
            (&report["samples"], &report["filtered"]),
            (&samples.into(), &(15 - samples).into()),
            "{filter}"
        );
    }
    assert!(shop.sandbox.error(&["report", "--type", "itme"], 1).contains("struct item"));
    assert!(shop.sandbox.error(&["report", "--event", "x"], 1).contains("loads:u, stores:u"));
    assert!(shop.sandbox.error(&["report", "--cpu", "7-4"], 2).contains("0,4-7"));
    assert!(shop.sandbox.error(&["report", "--order", "latency"], 2).contains("no latency"));
}

#[test]
fn addresses_follow_fork_exec_and_remapping() {
    const CHILD: i32 = 300;
    let shop = Shop::build();
    let sample = exact(shop.at("read_price", "(%rdi)"));
    let in_child = updated!(NewSample { pid: CHILD, tid: CHILD, ..sample.clone() });
    let mut recording = shop.recording(vec![Event::precise("mem")]);
    let fork = updated!(Task { time: 1, ..Task::new(CHILD, CHILD, PID) });
    recording.writer.fork(&fork).unwrap();
    recording.add(8, in_child.clone());
    let exec = updated!(Comm { time: recording.time + 1, exec: true, ..Comm::new(CHILD, CHILD, "other") });
    recording.writer.comm(&exec).unwrap();
    recording.add(4, in_child);
    recording.add(2, sample.clone());
    let mut generated = Mmap::code(PID, BASE, 1 << 20, 0, "//anon".as_ref());
    generated.time = recording.time + 1;
    recording.writer.mmap(&generated).unwrap();
    recording.add(1, sample);
    recording.finish();

    assert_eq!(
        shop.rows(&["--by", "pid,comm,field"], &["samples", "pid", "comm", "field", "reason"]),
        ["8 300 shop price", "4 300 other no_mapping", "2 100 shop price", "1 100 shop generated_code"]
    );
}
