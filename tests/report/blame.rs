//! Which access a sample is charged to, by its precision and its callers.

use fieldprof_perfdata::abi::{context, pmu, sample};
use fieldprof_perfdata::{DataSource, Event, Mmap, NewSample};
use fieldprof_test_support::updated;

use crate::shop::{BASE, PID, Shop, exact, inexact};

const FIELD: [&str; 2] = ["--by", "field"];
const ANSWER: [&str; 4] = ["samples", "type", "field", "reason"];

#[test]
fn only_inexact_samples_are_moved() {
    let shop = Shop::build();
    let after_load = shop.after("read_price", "(%rdi)");
    let mut cycles = Event::precise("cycles");
    cycles.attr.pmu = pmu::HARDWARE;
    cycles.attr.set_precise_ip(0);
    let mut recording = shop.recording(vec![Event::timer(), Event::precise("loads"), cycles]);
    recording.add(5, inexact(after_load));
    recording.add(4, updated!(NewSample { event_index: 1, ..inexact(after_load) }));
    recording.add(3, updated!(NewSample { event_index: 1, ..exact(shop.at("halve", "sar")) }));
    recording.add(2, updated!(NewSample { event_index: 2, ..inexact(after_load) }));
    recording.finish();

    assert_eq!(
        shop.rows(&FIELD, &["event", "samples", "field", "reason", "approximate"]),
        ["cpu-clock 5 price", "cycles 2 price 2", "loads 4 price", "loads 3 no_memory_access"]
    );
    assert_eq!(shop.rows(&["--exact-only"], &ANSWER), ["3 no_memory_access"]);
    let text = shop.sandbox.text(&["report"]);
    for kind in ["timer", "3 exact, 4 constant skid", "unknown skid: members are approximate"] {
        assert!(text.contains(kind), "{kind} in {text}");
    }
}

#[test]
fn a_timer_s_store_names_the_stores_before_it() {
    let shop = Shop::build();
    let mut recording = shop.recording(vec![Event::timer()]);
    recording.add(3, inexact(shop.at("write_both", "ret")));
    recording.finish();

    let row = &shop.report(&FIELD)["rows"][0];
    assert_eq!((&row["field"], &row["stores"], &row["approximate"]), (&"id".into(), &3.into(), &3.into()));
    assert_eq!(row["earlier_stores"][0]["field"], "visits");
    assert!(shop.sandbox.text(&["report"]).contains("follows stores to shelf.visits"));
}

fn with_stack(address: u64, stack: &[u64]) -> NewSample {
    const STACK_POINTER: u32 = 7;
    const INSTRUCTION_POINTER: u32 = 8;
    let registers = vec![(STACK_POINTER, 0x7fff_0000), (INSTRUCTION_POINTER, BASE + address)];
    updated!(NewSample { registers, user_stack: stack.to_vec(), ..inexact(address) })
}

#[test]
fn a_function_s_first_instruction_is_charged_to_the_indirect_call() {
    let shop = Shop::build();
    let entry = shop.at("halve", "");
    let mut recording = shop.recording(vec![Event::timer()]);
    recording.add(3, with_stack(entry, &[BASE + shop.after("apply_discount", "call")]));
    recording.add(2, with_stack(entry, &[BASE + shop.after("rename_item", "call")]));
    recording.add(1, inexact(entry));
    recording.finish();

    let rows = shop.rows(&["--by", "field,function"], &["samples", "field", "reason", "function"]);
    assert_eq!(rows[0], "3 discount apply_discount");
    assert_eq!(rows[2], "1 unknown_caller halve");
}

#[test]
fn frame_pointers_do_not_name_the_caller_of_a_function_without_a_frame() {
    let shop = Shop::build();
    let mut event = Event::timer();
    event.attr.sample_type |= sample::CALLCHAIN;
    let mut recording = shop.recording(vec![event]);
    let entry = shop.at("halve", "");
    let callchain = vec![context::USER, BASE + entry, BASE + shop.after("apply_discount", "call")];
    recording.add(1, updated!(NewSample { callchain, ..inexact(entry) }));
    recording.finish();
    assert_eq!(shop.rows(&FIELD, &ANSWER), ["1 unknown_caller"]);
}

#[test]
fn time_in_a_routine_goes_to_the_caller_s_member_even_without_the_library() {
    const LIBRARY: u64 = 0x7f00_0000_0000;
    let shop = Shop::build();
    let mut event = Event::timer();
    event.attr.sample_type |= sample::CALLCHAIN;
    let mut recording = shop.recording(vec![event]);
    recording.writer.mmap(&Mmap::code(PID, LIBRARY, 4096, 0, "/nowhere/libc.so.6".as_ref())).unwrap();
    let from = |caller| {
        updated!(NewSample {
            ip: LIBRARY + 64,
            callchain: vec![context::USER, LIBRARY + 64, BASE + shop.after(caller, "call")],
            ..inexact(0)
        })
    };
    recording.add(2, from("rename_item"));
    recording.add(1, from("apply_discount"));
    recording.finish();

    let rows = shop.rows(&FIELD, &["samples", "field", "via", "reason"]);
    assert_eq!(rows, [r#"2 name {"memcpy":2}"#, "1 missing_binary"]);
}

#[test]
fn a_copy_s_read_is_not_charged_to_its_destination() {
    const LOAD: u64 = 1 << 1;
    const LIBRARY: u64 = 0x7f00_0000_0000;
    let shop = Shop::build();
    let mut event = Event::precise("mem");
    event.attr.sample_type |= sample::CALLCHAIN;
    let mut recording = shop.recording(vec![event]);
    recording.writer.mmap(&Mmap::code(PID, LIBRARY, 4096, 0, "/nowhere/libc.so.6".as_ref())).unwrap();
    let callchain = vec![context::USER, LIBRARY, BASE + shop.after("rename_item", "call")];
    recording.add(
        1,
        updated!(NewSample { ip: LIBRARY, callchain, data_source: Some(DataSource(LOAD)), ..exact(0) }),
    );
    recording.finish();
    let row = &shop.report(&FIELD)["rows"][0];
    assert!(row["loads"] == 1 && row["field"] != "name", "{row:#}");
}

#[test]
fn a_wide_access_counts_once_and_lists_the_rest() {
    let shop = Shop::build();
    let mut recording = shop.recording(vec![Event::precise("mem")]);
    recording.add(2, exact(shop.at("restock", "(%rdi)")));
    recording.finish();
    let rows = shop.rows(&FIELD, &["samples", "offset", "field", "also"]);
    assert_eq!(rows, [r#"2 128 stock.count ["stock.reserved"]"#]);
}
