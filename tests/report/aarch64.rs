//! Timer samples of AArch64 code, whatever this machine is.

use fieldprof_perfdata::{Event, Header, NewSample};
use fieldprof_test_support::updated;

use crate::shop::{BASE, Shop, columns, inexact};

const FRAME: u32 = 29;
const LINK: u32 = 30;
const STACK: u32 = 31;
const INSTRUCTION: u32 = 32;
const STACK_TOP: u64 = 0xffff_0000_1000;
/// What pointer authentication adds to a return address, and what memory tagging adds to a pointer.
const SIGNATURE: u64 = 0x3b << 48;
const TAG: u64 = 0x0a << 56;

fn timer() -> Header {
    let mut event = Event::timer();
    event.attr.user_registers = 0x1_ffff_ffff;
    updated!(Header { arch: Some("aarch64".into()), ..Header::new(vec![event]) })
}

fn sample(address: u64, registers: &[(u32, u64)]) -> NewSample {
    let registers =
        [registers, &[(INSTRUCTION, BASE + address), (STACK, STACK_TOP), (FRAME, STACK_TOP)]].concat();
    updated!(NewSample { registers, user_stack: vec![0; 8], ..inexact(address) })
}

#[test]
fn a_leaf_is_unwound_by_its_link_register_and_its_caller_by_a_signed_address() {
    let Some(shop) = Shop::for_aarch64() else { return };
    let mut recording = shop.recording_with(timer());
    let mut inside =
        sample(shop.after("read_price", "ldr"), &[(LINK, BASE + shop.after("first_price", "bl"))]);
    inside.user_stack[1] = SIGNATURE | (BASE + shop.after("main", "<first_price>"));
    recording.add(20, inside.clone());
    // The same stack bytes, from another caller.
    inside.registers[0].1 = BASE + shop.after("main", "<count_received>");
    recording.add(5, inside);
    recording.finish();
    assert_eq!(
        shop.rows(&["--by", "field,caller"], &["field", "caller", "samples"]),
        ["price first_price 20", "price main 5"]
    );
    assert_eq!(shop.rows(&["--by", "owner"], &["owner", "samples"])[0], "store.items 20");
    let stacks = shop.sandbox.text(&["export", "--format", "folded", "-o", "-"]);
    assert!(stacks.contains("main;first_price;read_price;"), "{stacks}");
}

#[test]
fn time_in_an_atomic_helper_goes_to_the_member_that_it_is_passed() {
    let Some(shop) = Shop::for_aarch64() else { return };
    let mut recording = shop.recording_with(timer());
    let link = BASE + shop.after("count_received", "bl");
    recording.add(9, sample(shop.after("__aarch64_ldadd8_acq_rel", "ldaddal"), &[(LINK, link)]));
    recording.finish();
    assert_eq!(
        shop.rows(&["--by", "instruction"], &["type", "field", "function", "via", "stores"]),
        ["struct stats received count_received {\"atomic_fetch_add\":9} 9"]
    );
}

#[test]
fn addresses_come_from_a_base_that_has_moved_on_and_lose_their_tag() {
    let Some(shop) = Shop::for_aarch64() else { return };
    let load = shop.instructions("total").find(|it| it.1.ends_with("], #16")).expect("a post-index").1;
    let base: u32 = load.split_once("[x").unwrap().1.split_once(']').unwrap().0.parse().unwrap();
    let (line, mut recording) = (0xaaaa_0000_1000, shop.recording_with(timer()));
    for (round, thread) in (0..200).zip([1, 2].into_iter().cycle()) {
        // The last item of the line is read, which leaves the base on the next line.
        let read = sample(shop.after("total", "], #16"), &[(base, TAG | (line + 64))]);
        let written = sample(shop.after("write_id", "str"), &[(0, line)]);
        let mut sample = if thread == 1 { read } else { written };
        (sample.tid, sample.cpu, sample.time) = (sample.pid + thread, thread as u32, 1000 + 100_000 * round);
        recording.writer.sample(&sample).unwrap();
    }
    recording.finish();
    let sharing = shop.sandbox.json(&["sharing"]);
    assert_eq!(
        columns(&sharing["findings"], &["kind", "address"]),
        [format!("false {line:#x}")],
        "{sharing:#}"
    );
}

#[test]
fn every_view_reads_the_code() {
    let Some(shop) = Shop::for_aarch64() else { return };
    let mut recording = shop.recording_with(timer());
    recording.add(20, sample(shop.after("read_price", "ldr"), &[]));
    recording.finish();
    let address = format!("{:#x}", shop.at("read_price", "ldr"));
    for (command, expected) in [
        (&["annotate"][..], "ldr x0, [x0, #0x8]  struct item+0x8 (price)"),
        (&["annotate", "first_price"], "<read_price>"),
        (&["explain", &address], "variable `item`"),
        (&["scan", "shop", "--member", "item.id", "--writes"], "write_id"),
        (&["layout", "item"], "100.0%"),
        (&["info"], "aarch64"),
    ] {
        let text = shop.sandbox.text(command);
        assert!(text.contains(expected), "{command:?}: {text}");
    }
}
