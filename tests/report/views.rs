//! Every view shows the same samples.

use fieldprof_perfdata::abi::sample;
use fieldprof_perfdata::{Comm, Event, NewSample, Weight};
use fieldprof_test_support::{stdout, updated};

use crate::shop::{PID, Shop, columns, exact};

#[test]
fn rows_are_as_the_keys_say() {
    let shop = Shop::build();
    shop.record_mixture();
    let by = |keys, shown: &[&str]| shop.rows(&["--by", keys], &[&["samples"], shown].concat());
    assert_eq!(
        by("type", &["percent", "type", "reason"]),
        [
            "80 80.0 struct item",
            "8 8.0 struct shelf",
            "6 6.0 untracked_register",
            "4 4.0 no_memory_access",
            "2 2.0 no_mapping"
        ]
    );
    assert_eq!(
        by("field", &["offset", "field", "loads", "stores"])[..3],
        ["60 8 price 50 10", "20 128 stock.count 20 0", "8 16 slots[].reserved 8 0"]
    );
    assert_eq!(by("cacheline", &["type", "cacheline"])[..2], ["60 struct item 0", "20 struct item 2"]);
    assert_eq!(by("function", &["function", "type"])[0], "50 read_price struct item");
    assert_eq!(by("variable", &["variable"])[..2], ["80 item", "8 shelf"]);
    assert_eq!(by("typeoff,sym", &["field", "function"])[2], "10 price write_price");
    let load = format!("50 {:#x} read_price mov 0x8(%rdi),%rax", shop.at("read_price", "(%rdi)"));
    assert_eq!(
        by("instruction", &["address", "function", "instruction"])[0]
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
        load
    );
    assert_eq!(
        columns(&shop.report(&[])["rows"][0]["fields"], &["field", "function"]),
        ["price read_price", "stock.count read_count"]
    );
}

#[test]
fn every_view_counts_every_sample_once() {
    let shop = Shop::build();
    shop.record_mixture();
    let keys = "type field cacheline instruction function variable element source binary comm pid tid cpu level snoop \
                tlb lock type,function source,cacheline,tid";
    for keys in keys.split(' ') {
        let report = shop.report(&["--by", keys]);
        let rows = report["rows"].as_array().unwrap();
        assert_eq!(report["samples"], 100);
        assert_eq!(rows.iter().map(|row| row["samples"].as_u64().unwrap()).sum::<u64>(), 100, "{keys}");
        assert!(rows.iter().all(|row| row["type"].is_string() != row["reason"].is_string()), "{keys}");

        let text = shop.sandbox.text(&["report", "--by", keys, "--limit", "3"]);
        let samples =
            text.lines().skip(3).map(|line| line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap());
        assert_eq!(samples.sum::<u64>(), 100, "{text}");
    }
    let csv = shop.sandbox.text(&["report", "--format", "csv"]);
    assert!(csv.starts_with("event,type,offset,field,reason,samples,"), "{csv}");
    let samples = csv.lines().skip(1).map(|line| line.split(',').nth(5).unwrap().parse::<u64>().unwrap());
    assert_eq!(samples.sum::<u64>(), 100);
}

#[test]
fn plain_samples_add_up_when_their_addresses_outnumber_any_cache() {
    const ADDRESSES: u64 = 40_000;
    let shop = Shop::build();
    let mut event = Event::precise("mem");
    event.attr.sample_type &= !(sample::ADDR | sample::DATA_SRC);
    let mut recording = shop.recording(vec![event]);
    let weight = Weight { latency: 3, ..Weight::default() };
    let load = updated!(NewSample { period: Some(2), weight, ..exact(shop.at("read_price", "(%rdi)")) });
    for number in 0..ADDRESSES {
        recording.add(1, load.clone());
        recording.add(1, exact((1 << 30) + number));
    }
    recording.finish();
    let report = shop.report(&["--by", "field"]);
    assert_eq!(
        columns(&report["rows"], &["samples", "period", "field"]),
        ["40000 80000 price", "40000 40000"]
    );
    assert_eq!(report["rows"][0]["memory"]["latency"], 3 * ADDRESSES);
}

#[test]
fn the_summary_says_what_is_hot_where_and_what_to_do() {
    let shop = Shop::build();
    shop.record_mixture();
    let text = shop.sandbox.text(&["report"]);
    let line =
        |word| text.lines().find(|line| line.contains(word)).unwrap_or_else(|| panic!("{word} in {text}"));
    assert!(text.lines().count() <= 24 && !text.contains('\x1b'), "{text}");
    assert!(line("struct item").contains("80.0%"));
    assert!(["60.0%", "shop.c:", "read_price"].iter().all(|part| line("  price").contains(part)), "{text}");
    assert!(line("(untracked register):").contains("fieldprof explain"));
    assert!(line("Next").contains("fieldprof layout item"));
    assert!(shop.sandbox.text(&["report", "--color", "always"]).contains("\x1b["));

    let lines = shop.sandbox.text(&["report", "--by", "field", "--lines", "--type", "item"]);
    assert_eq!(lines.matches("shop.c:").count(), 3, "{lines}");
}

#[test]
fn the_output_is_the_same_for_any_number_of_threads() {
    let shop = Shop::build();
    shop.record_mixture();
    for arguments in
        [&["report"][..], &["report", "--by", "instruction", "--format", "json"], &["scan", "shop", "--list"]]
    {
        let with = |threads| stdout(shop.sandbox.fieldprof(arguments).env("RAYON_NUM_THREADS", threads));
        assert_eq!(with("1"), with("7"));
    }
}

#[test]
fn names_stay_text() {
    let shop = Shop::build();
    let mut recording = shop.recording(vec![Event::precise("\x1b[2Jmem")]);
    recording.writer.comm(&Comm::new(PID, PID, "=1\x1b]0;x\x07")).unwrap();
    recording.add(1, exact(shop.at("read_price", "(%rdi)")));
    recording.finish();
    for format in ["text", "csv", "json"] {
        let text = shop.sandbox.text(&["report", "--by", "comm", "--format", format]);
        assert!(text.contains("=1") && !text.contains(['\x1b', '\x07']) && !text.contains(",=1"), "{text:?}");
    }
}

#[test]
fn recordings_and_saved_profiles_merge() {
    let shop = Shop::build();
    shop.record_mixture();
    shop.sandbox.write("all/notes.txt", "neither");
    shop.sandbox.text(&["export", "-o", "all/saved"]);
    std::fs::copy(shop.sandbox.path("perf.data"), shop.sandbox.path("all/perf.data")).unwrap();
    for inputs in [&["-i", "all"][..], &["-i", "perf.data", "-i", "all/saved"]] {
        assert_eq!(shop.rows(inputs, &["samples", "type"])[0], "80 struct item", "one recording counts once");
    }
    let mut later = shop.recording(vec![Event::precise("mem")]);
    later.add(30, exact(shop.at("read_price", "(%rdi)")));
    later.finish();
    assert_eq!(shop.rows(&["-i", "perf.data", "-i", "all"], &["samples", "type"])[0], "110 struct item");
    std::fs::copy(shop.sandbox.path("all/perf.data"), shop.sandbox.path("perf.data")).unwrap();
    for input in ["perf.data", "all/saved"] {
        let file = std::fs::File::open(shop.sandbox.path(input)).unwrap();
        assert!(
            stdout(shop.sandbox.fieldprof(&["report", "-i", "-"]).stdin(file)).starts_with("100 samples")
        );
    }
    assert_eq!(shop.report(&["-i", "all/saved", "--symbol", "read_price", "--pid", "100"])["samples"], 50);
    assert!(shop.sandbox.error(&["report", "-i", "all/saved", "--time", "1,"], 1).contains("keeps no times"));
}

#[test]
fn a_recording_counts_once_under_any_name() {
    let shop = Shop::build();
    shop.record_mixture();
    std::fs::copy(shop.sandbox.path("perf.data"), shop.sandbox.path("copy.data")).unwrap();
    shop.sandbox.text(&["export", "-o", "saved.fieldprof"]);
    for other in ["perf.data", "copy.data", "saved.fieldprof"] {
        assert_eq!(shop.report(&["-i", "perf.data", "-i", other])["samples"], 100, "{other}");
    }
}

#[test]
fn the_cache_line_can_be_chosen() {
    let shop = Shop::build();
    shop.record_mixture();
    for bytes in [16, 128] {
        let report = shop.report(&["--by", "field,cacheline", "--cache-line", &bytes.to_string()]);
        let rows = report["rows"].as_array().unwrap().iter();
        let places: Vec<_> =
            rows.filter_map(|row| row["offset"].as_u64().zip(row["cacheline"].as_u64())).collect();
        assert!(places.iter().any(|place| place.0 >= 16), "{report}");
        assert!(places.iter().all(|&(offset, line)| offset / bytes == line), "{report}");
    }
}
