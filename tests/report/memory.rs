//! What hardware samples add: latency, data sources, data addresses and group counters.

use fieldprof_perfdata::abi::{read, sample};
use fieldprof_perfdata::{DataSource, Event, Group, Header, NewSample, Weight};
use fieldprof_test_support::updated;
use serde_json::json;

use crate::shop::{BASE, Shop, exact};

#[test]
fn memory_detail_is_summed_by_member() {
    const LOAD_HIT: u64 = 1 << 1 | 1 << 6;
    const FROM_L1: u64 = 1 << 33;
    const FROM_L3_MODIFIED_LOCKED_TLB_MISS: u64 = 3 << 33 | 1 << 23 | 1 << 25 | 1 << 28;
    let shop = Shop::build();
    let load = |function, latency, source| {
        updated!(NewSample {
            weight: Weight { latency, ..Weight::default() },
            data_source: Some(DataSource(LOAD_HIT | source)),
            ..exact(shop.at(function, "(%rdi)"))
        })
    };
    let mut recording = shop.recording(vec![Event::precise("mem-loads")]);
    recording.add(10, load("read_price", 5, FROM_L1));
    recording.add(2, load("read_count", 300, FROM_L3_MODIFIED_LOCKED_TLB_MISS));
    recording.writer.lost(7, recording.time).unwrap();
    recording.writer.throttle(recording.time).unwrap();
    recording.finish();

    let report = shop.report(&["--by", "field", "--order", "latency"]);
    assert_eq!(report["rows"][0]["field"], "stock.count");
    let expected = json!({
        "latency": 600, "latency_samples": 2, "levels": {"l3": 2}, "tlb_misses": 2,
        "snoop_hitm": 2, "snoop_peer": 0, "snoop_hits": 0, "locked": 2,
    });
    assert_eq!(report["rows"][0]["memory"], expected);
    assert_eq!(shop.rows(&["-s", "mem,snoop"], &["samples", "level", "snoop"]), ["10 l1", "2 l3 contended"]);
    let text = shop.sandbox.text(&["report", "--by", "field"]);
    for part in ["HITM", "300", "7 samples lost", "throttled 1 time"] {
        assert!(text.contains(part), "{part} in {text}");
    }
}

#[test]
fn data_addresses_name_globals_and_elements() {
    let shop = Shop::build();
    let (shelf, bins) = (shop.variable("shelf"), shop.variable("bins"));
    let (untyped, indexed) = (shop.at("read_anything", "(%r"), shop.at("read_slot", ",1)"));
    let touching = |address, data_address| updated!(NewSample { data_address, ..exact(address) });
    let mut recording = shop.recording(vec![Event::precise("mem")]);
    recording.add(5, touching(untyped, shelf));
    recording.add(4, touching(indexed, shelf + 8 + 3 * 16 + 8));
    recording.add(3, touching(untyped, bins + 2 * 16));
    recording.add(2, touching(untyped, 0x7000_0000_0000));
    recording.add(1, touching(untyped, BASE + untyped));
    recording.finish();
    assert_eq!(
        shop.rows(
            &["--by", "field,element"],
            &["samples", "variable", "element", "offset", "field", "reason"]
        ),
        [
            "5 shelf 0 visits",
            "4 shelf 64 slots[3].reserved",
            "3 bins 2 0 count",
            "2 untracked_register",
            "1 instruction_fetch"
        ]
    );

    let mut sweep = shop.recording(vec![Event::precise("mem")]);
    (0..64).for_each(|slot| sweep.add(1, touching(untyped, shelf + 8 + slot * 16 + 8)));
    sweep.finish();
    assert_eq!(shop.rows(&["--by", "field"], &["samples", "offset", "field"]), ["64 16 slots[].reserved"]);
}

#[test]
fn a_group_s_counters_are_columns_of_the_sampling_event() {
    let shop = Shop::build();
    let mut header = Header::new(vec![Event::precise("cycles"), Event::precise("misses")]);
    header.groups.push(Group::new(0, 2));
    for event in &mut header.events {
        event.attr.sample_type |= sample::READ;
        event.attr.read_format = read::GROUP | read::ID;
    }
    let mut recording = shop.recording_with(header);
    for (function, cycles, misses) in [("read_price", 1, 10), ("read_count", 2, 110), ("read_price", 3, 115)]
    {
        recording.add(
            1,
            updated!(NewSample {
                counters: vec![(0, cycles), (1, misses)],
                ..exact(shop.at(function, "(%rdi)"))
            }),
        );
    }
    recording.finish();
    assert_eq!(
        shop.rows(&["--by", "field"], &["event", "samples", "field", "counters"]),
        [r#"cycles 2 price {"misses":15}"#, r#"cycles 1 stock.count {"misses":100}"#]
    );
}

#[test]
fn load_sampling_warns_of_hot_string_instructions() {
    let shop = Shop::build();
    for (function, warnings) in [("clear", 1), ("halve", 0)] {
        let mut recording = shop.recording(vec![Event::precise("cpu/mem-loads/P")]);
        recording.add(1, exact(shop.at(function, "ret")));
        recording.finish();
        assert_eq!(shop.report(&[])["warnings"].to_string().matches("`rep`").count(), warnings);
    }
}
