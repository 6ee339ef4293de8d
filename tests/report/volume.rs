//! Recordings and reports that are large enough to be handled in batches.

use fieldprof_perfdata::{Event, Mmap};
use fieldprof_test_support::stdout;
use serde_json::Value;

use crate::shop::{BASE, PID, Shop, columns, exact};

#[test]
fn each_of_many_samples_counts_for_what_was_mapped_at_its_time() {
    let shop = Shop::build();
    let price = exact(shop.at("read_price", "(%rdi)"));
    let mut recording = shop.recording(vec![Event::precise("mem")]);
    recording.add(20_000, price.clone());
    // More addresses than are summed at once.
    (0..100_000).for_each(|step| recording.add(1, exact((1 << 30) + step)));
    recording.add(10_000, price.clone());
    let mut replacement = Mmap::code(PID, BASE, 1 << 20, 0, "//anon".as_ref());
    replacement.time = recording.time + 1;
    recording.writer.mmap(&replacement).unwrap();
    recording.add(9_000, price);
    recording.finish();

    for threads in ["1", "3"] {
        let mut report = shop.sandbox.fieldprof(&["report", "--by", "field", "--format", "json"]);
        let report: Value = serde_json::from_str(&stdout(report.env("RAYON_NUM_THREADS", threads))).unwrap();
        let rows = columns(&report["rows"], &["samples", "field", "reason"]);
        assert_eq!(rows, ["100000 no_mapping", "30000 price", "9000 generated_code"]);
    }
}

#[test]
fn a_long_json_list_keeps_its_order_and_its_escapes() {
    let shop = Shop::build();
    let mut recording = shop.recording(vec![Event::precise("mem\u{202e}")]);
    let mut sample = exact(shop.at("read_price", "(%rdi)"));
    for tid in 1..=2500 {
        (sample.tid, sample.period) = (tid, Some(10_000 - tid as u64));
        recording.add(1, sample.clone());
    }
    recording.finish();
    assert_eq!(
        shop.rows(&["--by", "tid"], &["tid"]),
        (1..=2500).map(|tid| tid.to_string()).collect::<Vec<_>>()
    );
    assert!(shop.sandbox.text(&["report", "--by", "tid", "--format", "json"]).is_ascii());
    assert!(shop.rows(&["--by", "tid", "--limit", "0"], &["tid"]).is_empty());
}
