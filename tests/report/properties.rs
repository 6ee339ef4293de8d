//! What holds for any recording: every view conserves its samples, whatever the number of threads.

use std::collections::BTreeMap;

use fieldprof_perfdata::{DataSource, Event, NewSample};
use fieldprof_test_support::{stdout, updated};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::Value;

use crate::shop::{PID, Shop, inexact};

const FUNCTIONS: [&str; 11] = [
    "read_price",
    "read_count",
    "write_price",
    "write_both",
    "restock",
    "read_slot",
    "read_anything",
    "halve",
    "apply_discount",
    "rename_item",
    "clear",
];
const EVENTS: [&str; 2] = ["mem", "cpu-clock"];
/// A load whose line another core had modified.
const CONTENDED: DataSource = DataSource(2 | 16 << 19);

/// Writes seeded recordings to perf.data, one after another, and checks each.
fn for_recordings(cases: u32, check: impl Fn(&Shop, &[NewSample])) {
    let shop = Shop::build();
    let code = FUNCTIONS.iter().flat_map(|function| shop.instructions(function).map(|(address, _)| address));
    // Also an address in no mapping, and one within an instruction.
    let code: Vec<u64> = code.chain([1 << 30, shop.at("read_price", "(%rdi)") + 1]).collect();
    let (places, heap) = ([shop.variable("shelf"), shop.variable("bins")], 0x7000_0000);
    let data = prop::sample::select(vec![places[0], places[1], heap]);
    let sample =
        (prop::sample::select(code), 0..EVENTS.len(), 0..3u32, data, 0..8u64, 1..1000u64, any::<bool>())
            .prop_map(|(address, event_index, thread, data, word, period, is_contended)| {
                updated!(NewSample {
                    event_index,
                    exact_ip: event_index == 0,
                    tid: PID + thread as i32,
                    cpu: thread,
                    data_address: data + 8 * word,
                    data_source: is_contended.then_some(CONTENDED),
                    period: Some(period),
                    ..inexact(address)
                })
            });
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&prop::collection::vec(sample, 200..600), |samples| {
        let mut recording = shop.recording(vec![Event::precise(EVENTS[0]), Event::timer()]);
        samples.iter().for_each(|sample| recording.add(1, sample.clone()));
        recording.finish();
        check(&shop, &samples);
        Ok(())
    });
    outcome.unwrap();
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no count"))
}

fn sum<'v>(rows: impl IntoIterator<Item = &'v Value>) -> u64 {
    rows.into_iter().map(|row| number(&row["samples"])).sum()
}

/// The samples of an event for each value of a key, as `report` has them.
fn reported(shop: &Shop, event: &str, key: &str) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::new();
    for row in items(&shop.report(&["--by", key])["rows"]).filter(|row| row["event"] == event) {
        if let Some(name) = row[key].as_str() {
            *sums.entry(name.to_owned()).or_default() += number(&row["samples"]);
        }
    }
    sums
}

/// The samples of the members that are not expanded, and those in no member.
fn in_leaves(part: &Value) -> u64 {
    match items(&part["members"]).next() {
        Some(_) => items(&part["members"]).map(in_leaves).sum::<u64>() + sum(items(&part["unplaced"])),
        None => number(&part["samples"]),
    }
}

fn check_layouts(shop: &Shop, event: &str, types: &BTreeMap<String, u64>) {
    let layouts = shop.sandbox.json(&["layout", "--all"]);
    let csv = shop.sandbox.text(&["layout", "--all", "--lines", "--format", "csv"]);
    for (name, &samples) in types.iter().filter(|(name, _)| name.starts_with("struct ")) {
        let ty = items(&layouts["types"]).find(|ty| ty["type"] == **name && ty["event"] == event).unwrap();
        assert_eq!([number(&ty["samples"]), in_leaves(ty), sum(items(&ty["cachelines"]))], [samples; 3]);
        let rows = csv.lines().filter(|row| row.starts_with(&format!("{name},")));
        let cells = rows.filter_map(|row| row.split_once(&format!(",{event},"))?.1.split(',').next());
        assert_eq!(cells.map(|cell| cell.parse().unwrap_or(0)).sum::<u64>(), samples, "{name} in {csv}");
    }
}

fn check_page(shop: &Shop, place: usize, total: u64) {
    let html = shop.sandbox.text(&["html", "-o", "-"]);
    let json = &html[html.find("{\"version\":").unwrap()..];
    let page: Value = serde_json::Deserializer::from_str(json).into_iter().next().unwrap().unwrap();
    let samples = |item: &Value| item["figures"][place.to_string()]["samples"].as_u64().unwrap_or(0);
    assert_eq!(items(&page["types"]).chain(items(&page["unknown"])).map(samples).sum::<u64>(), total);
    for ty in items(&page["types"]) {
        let members = items(&ty["members"]).filter(|member| member["depth"] == 0);
        assert_eq!(members.map(samples).sum::<u64>(), samples(ty), "{}", ty["name"]);
    }
}

#[test]
fn every_view_conserves_the_samples() {
    for_recordings(3, |shop, samples| {
        let reports =
            ["type", "field", "cacheline", "instruction", "element", "source,tid", "function,cpu,snoop"]
                .map(|keys| (keys, shop.report(&["--by", keys])));
        let diff = shop.sandbox.json(&["diff", "perf.data", "perf.data"]);
        let listings = FUNCTIONS.map(|function| shop.sandbox.json(&["annotate", function]));
        for (index, event) in EVENTS.into_iter().enumerate() {
            let total = samples.iter().filter(|sample| sample.event_index == index).count() as u64;
            for (keys, report) in &reports {
                assert_eq!(sum(items(&report["rows"]).filter(|row| row["event"] == event)), total, "{keys}");
            }
            let place = items(&reports[0].1["events"]).position(|it| it["name"] == event).unwrap();
            check_layouts(shop, event, &reported(shop, event, "type"));
            check_page(shop, place, total);

            let functions = reported(shop, event, "function");
            for (function, listing) in FUNCTIONS.into_iter().zip(&listings) {
                let annotated = items(&listing["instructions"]).map(|line| number(&line["samples"][place]));
                assert_eq!(annotated.sum::<u64>(), *functions.get(function).unwrap_or(&0), "{function}");
            }

            let types = &items(&diff["events"]).find(|it| it["event"] == event).unwrap()["types"];
            assert_eq!(["before", "after"].map(|side| sum(items(types).map(|ty| &ty[side]))), [total; 2]);

            let folded =
                shop.sandbox.text(&["export", "--format", "folded", "--weight", "samples", "--event", event]);
            let widths = folded.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
            assert_eq!(widths.sum::<u64>(), total);
        }
    });
}

#[test]
fn no_view_depends_on_the_number_of_threads() {
    let views = [
        "report",
        "report --by instruction,element,tid --format json",
        "layout --all --lines --format json",
        "layout --all --format svg",
        "annotate",
        "advise item shelf --format json",
        "sharing --format json",
        "diff perf.data perf.data --format json",
        "export --format folded --event mem",
        "html -o -",
    ];
    for_recordings(3, |shop, _| {
        for view in views {
            let arguments: Vec<_> = view.split(' ').collect();
            let with = |threads| stdout(shop.sandbox.fieldprof(&arguments).env("RAYON_NUM_THREADS", threads));
            assert_eq!(with("1"), with("7"), "{view}");
        }
    });
}
