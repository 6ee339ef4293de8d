//! Traces of Arm's Statistical Profiling Extension, written packet by packet.

use std::io::Cursor;

use fieldprof_perfdata::abi::{aux, flag, kind, misc, sample as field};
use fieldprof_perfdata::{
    Attr, Clock, Event, Header, Level, Reader, Record, Snoop, Summary, Task, Tlb, Warning, Writer,
};
use fieldprof_test_support::{tool, updated};

use crate::shop::{BASE, PID, Shop};

const PMU: u32 = 9;
const NEOVERSE_N1: &str = "0x00000000413fd0c1";
/// 25 MHz.
const CLOCK: Clock = Clock { shift: 21, multiplier: 40 << 21, zero: 5_000_000_000, wraps: None };
const RETIRED: u16 = 1 << 1;
const L1_ACCESS: u16 = 1 << 2;
const L1_MISS: u16 = 1 << 3;
const TLB_ACCESS: u16 = 1 << 4;
const TLB_WALK: u16 = 1 << 5;
const HEAP: u64 = 0xaaaa_0000_0000;

#[derive(Clone, Copy)]
struct Operation {
    ip: u64,
    /// The header of its packet, and the payload.
    kind: [u8; 2],
    events: u16,
    address: u64,
    source: u8,
    latency: u16,
    thread: Option<i32>,
    ticks: u64,
}

impl Operation {
    fn load(ip: u64, ticks: u64) -> Self {
        let events = RETIRED | L1_ACCESS | TLB_ACCESS;
        Self {
            ip,
            kind: [0x49, 0],
            events,
            address: HEAP + 8 * ticks,
            source: 0,
            latency: 7,
            thread: Some(PID),
            ticks,
        }
    }

    fn packets(self) -> Vec<u8> {
        let level = if self.ip >> 63 == 1 { 2 << 61 } else { 0 };
        let mut bytes = [&[0xb0][..], &(self.ip & !(0xff << 56) | 1 << 63 | level).to_le_bytes()].concat();
        bytes.extend(self.thread.iter().flat_map(|thread| [&[0x65][..], &thread.to_le_bytes()].concat()));
        bytes.extend([0x99, 3, 0, 0x98].into_iter().chain(self.latency.to_le_bytes()));
        bytes.extend([0x52].into_iter().chain(self.events.to_le_bytes()).chain(self.kind));
        if self.kind[0] == 0x49 {
            bytes.extend([0xb2].into_iter().chain(self.address.to_le_bytes()).chain([
                0x9a,
                1,
                0,
                0x43,
                self.source,
            ]));
        }
        bytes.resize(55, 0);
        [&bytes[..], &[0x71], &self.ticks.to_le_bytes()].concat()
    }
}

fn packets(operations: &[Operation]) -> Vec<u8> {
    operations.iter().flat_map(|operation| operation.packets()).collect()
}

fn header(core: &str) -> Header {
    let mut attr = Attr::new(PMU, 1);
    (attr.period_or_frequency, attr.flags) = (4096, flag::SAMPLE_ID_ALL);
    attr.sample_type = field::IDENTIFIER | field::IP | field::TID | field::TIME | field::CPU;
    updated!(Header {
        arch: Some("aarch64".into()),
        cpu_id: Some(core.into()),
        cpus_online: Some(2),
        cpus_available: Some(2),
        pmus: vec![(PMU, "arm_spe_0".into())],
        ..Header::new(vec![Event::new("arm_spe_0//", attr)])
    })
}

/// A record of the kernel's, with the fields that end it.
fn kernel_record(kind: u32, misc: u16, body: &[u64], (thread, cpu, ticks): (i32, u32, u64)) -> Vec<u8> {
    let words =
        [body, &[(thread as u64) << 32 | PID as u64, CLOCK.nanoseconds(ticks), cpu.into(), 1]].concat();
    let head = u64::from(kind) | u64::from(misc) << 32 | (8 + 8 * words.len() as u64) << 48;
    [head].into_iter().chain(words).flat_map(u64::to_le_bytes).collect()
}

#[derive(Debug, PartialEq)]
struct Seen {
    ip: u64,
    thread: (i32, i32),
    address: Option<u64>,
    place: (Option<Level>, Option<Snoop>, Option<Tlb>),
}

fn read(core: &str, fill: impl FnOnce(&mut Writer<Vec<u8>>)) -> (Vec<Seen>, Summary) {
    let mut writer = Writer::pipe(Vec::new(), header(core)).unwrap();
    writer.begin_trace(PMU, Some(CLOCK)).unwrap();
    fill(&mut writer);
    let (mut reader, mut seen) =
        (Reader::from_stream(Cursor::new(writer.finish().unwrap())).unwrap(), Vec::new());
    let summary = reader.read(|record| {
        let Record::Sample(sample) = record else { return };
        let place = sample.data_source.map(|it| (it.level(), it.snoop(), it.tlb())).unwrap_or_default();
        seen.push(Seen {
            ip: sample.ip,
            thread: (sample.pid, sample.tid),
            address: sample.data_address,
            place,
        });
    });
    (seen, summary.unwrap())
}

/// Two threads on two CPUs: loads from each place, stores, and operations without data.
fn record_mixture(shop: &Shop) {
    let mut recording = shop.recording_with(header(NEOVERSE_N1));
    recording.writer.begin_trace(PMU, Some(CLOCK)).unwrap();
    recording
        .writer
        .fork(&updated!(Task { time: CLOCK.nanoseconds(1), ..Task::new(PID, PID + 1, PID) }))
        .unwrap();
    let [load, store] = [shop.at("read_price", "ldr"), shop.at("write_id", "str")].map(|it| BASE + it);
    let operation = |ticks: u64| match ticks / 2 % 10 {
        7 | 8 => Operation { kind: [0x49, 1], ..Operation::load(store, ticks) },
        9 => Operation { kind: [0x48, 0], events: RETIRED, ..Operation::load(load + 4, ticks) },
        place => Operation {
            source: [0, 8, 9, 10, 11, 13, 14][place as usize],
            events: RETIRED | L1_ACCESS | TLB_ACCESS | if place > 4 { L1_MISS | TLB_WALK } else { 0 },
            latency: 10 + 40 * place as u16,
            ..Operation::load(load, ticks)
        },
    };
    for (cpu, first) in [(0, 20), (1, 21), (0, 220), (1, 221)] {
        let all = (first..first + 200)
            .step_by(2)
            .map(|ticks| Operation { thread: Some(PID + cpu as i32), ..operation(ticks) });
        recording.writer.trace(cpu, first / 220 * 6400, &packets(&Vec::from_iter(all))).unwrap();
        recording.writer.finish_round().unwrap();
    }
    recording.finish();
}

#[test]
fn a_trace_is_reported_with_its_levels_and_threads() {
    let Some(shop) = Shop::for_aarch64() else { return };
    record_mixture(&shop);
    let keys = ["field", "reason", "samples", "stores"];
    assert_eq!(shop.rows(&["--by", "field"], &keys), ["price 280 0", "id 80 80", "no_memory_access 40 0"]);
    assert_eq!(shop.rows(&["--by", "tid"], &["tid", "samples"]), ["100 200", "101 200"]);
    assert_eq!(shop.report(&[])["events"][0]["exact_samples"], 400);
    let price = &shop.report(&["--by", "field"])["rows"][0]["memory"];
    assert_eq!(
        [&price["snoop_peer"], &price["tlb_misses"], &price["latency"]],
        [120, 80, 36_400],
        "{price:#}"
    );
}

#[test]
fn perf_decodes_the_same_samples() {
    let (Some(shop), Some(perf)) = (Shop::for_aarch64(), tool("perf")) else { return };
    record_mixture(&shop);
    let fields = "pid,tid,cpu,time,addr,data_src,weight,ip";
    let listing = shop.sandbox.run(perf, &["script", "--itrace=M", "--ns", "-F", fields]);
    let hex = |word: &str| u64::from_str_radix(word, 16).unwrap();
    let meaning = |it: fieldprof_perfdata::DataSource| {
        // perf says nothing of where a store went, and its releases differ on a remote level.
        let place = (it.operation() == Some(fieldprof_perfdata::Operation::Load))
            .then(|| (it.level().filter(|_| !it.is_remote()), it.is_remote(), it.snoop()));
        format!("{:?} {place:?} {:?}", it.operation(), it.tlb())
    };
    let of_perf = listing.lines().map(|line| {
        let words: Vec<_> = line.split_whitespace().collect();
        let [thread, cpu, time, address, source, .., latency, ip] = words[..] else { panic!("{line}") };
        format!(
            "{thread} {cpu} {time} {address} {} {latency} {ip}",
            meaning(fieldprof_perfdata::DataSource(hex(source)))
        )
    });
    let mut ours = Vec::new();
    let list = |record: Record| {
        let Record::Sample(it) = record else { return };
        let Some(source) = it.data_source else { return };
        let (time, address, latency) =
            (it.time.unwrap(), it.data_address.unwrap(), it.weight.unwrap().latency);
        let moment =
            format!("[{:03}] {}.{:09}:", it.cpu.unwrap(), time / 1_000_000_000, time % 1_000_000_000);
        ours.push(format!(
            "{}/{} {moment} {address:x} {} {latency} {:x}",
            it.pid,
            it.tid,
            meaning(source),
            it.ip
        ));
    };
    Reader::open(shop.sandbox.path("perf.data")).unwrap().read(list).unwrap();
    let mut of_perf = Vec::from_iter(of_perf);
    ours.sort();
    of_perf.sort();
    assert_eq!(ours.len(), 360);
    assert_eq!(ours, of_perf);
}

#[test]
fn an_injected_recording_counts_each_operation_once() {
    let (Some(shop), Some(perf)) = (Shop::for_aarch64(), tool("perf")) else { return };
    record_mixture(&shop);
    let keys = ["field", "reason", "samples", "loads", "stores"];
    let direct = shop.rows(&["--by", "field"], &keys);
    for (options, rows) in
        [("--itrace", 2), ("--itrace=ft", 2), ("--itrace=i1ifmtMa", 3), ("--itrace=M --strip", 2)]
    {
        let arguments =
            ["inject", "-i", "perf.data", "-o", "injected.data"].into_iter().chain(options.split(' '));
        shop.sandbox.run(&perf, &Vec::from_iter(arguments));
        let report = shop.report(&["-i", "injected.data", "--by", "field"]);
        assert_eq!(crate::shop::columns(&report["rows"], &keys)[..rows], direct[..rows], "{options}");
        assert_eq!(crate::shop::columns(&report["events"], &["unknown_skid_samples"]), ["0"], "{options}");
    }
}

#[test]
fn each_family_of_cores_has_its_own_sources() {
    let missed = RETIRED | L1_ACCESS | L1_MISS | TLB_WALK;
    for (core, source, level, snoop) in [
        (NEOVERSE_N1, 14, Level::Ram, Some(Snoop::None)),
        ("0x410fd4f0", 12, Level::L3, Some(Snoop::Peer)),
        ("0xc00fac30", 7, Level::Ram, Some(Snoop::None)),
        ("0x480fd060", 17, Level::L2, Some(Snoop::HitModified)),
        ("0x510f8000", 14, Level::L1, None),
    ] {
        let operation = Operation { source, events: missed, ..Operation::load(0x1000, 1) };
        let (seen, _) = read(core, |writer| writer.trace(0, 0, &operation.packets()).unwrap());
        assert_eq!(seen[0].place, (Some(level), snoop, Some(Tlb::Miss)), "{core}");
    }
}

#[test]
fn tags_go_and_so_do_operations_that_never_retire() {
    const KERNEL: u64 = 0xffff_8000_8000_1000;
    let operations = [
        Operation { address: 0x0a << 56 | HEAP, ..Operation::load(0x1000, 1) },
        Operation { events: L1_ACCESS, ..Operation::load(0x1004, 2) },
        Operation { address: 0xf3ff_0000_0000_2000, ..Operation::load(KERNEL, 3) },
    ];
    let (seen, _) = read(NEOVERSE_N1, |writer| writer.trace(0, 0, &packets(&operations)).unwrap());
    let found = Vec::from_iter(seen.iter().map(|it| (it.ip, it.address)));
    assert_eq!(found, [(0x1000, Some(HEAP)), (KERNEL, Some(0xffff_0000_0000_2000))]);
}

#[test]
fn without_context_packets_threads_follow_the_switches_however_late_the_trace_is() {
    let (seen, _) = read(NEOVERSE_N1, |writer| {
        // The first thread is running already, so only its leaving is recorded.
        for (thread, cpu, ticks, misc) in
            [(7, 0, 15, misc::SWITCH_OUT), (8, 0, 16, 0), (7, 1, 17, 0), (8, 0, 90, misc::SWITCH_OUT)]
        {
            writer.raw_records(&kernel_record(kind::SWITCH, misc, &[], (thread, cpu, ticks))).unwrap();
            writer.finish_round().unwrap();
        }
        let at = |ticks| Operation { thread: None, ..Operation::load(ticks, ticks) };
        writer.trace(1, 0, &packets(&[at(30)])).unwrap();
        writer.finish_round().and_then(|()| writer.finish_round()).unwrap();
        writer.trace(0, 0, &packets(&[at(10), at(20), at(40)])).unwrap();
    });
    let found = Vec::from_iter(seen.iter().map(|it| (it.ip, it.thread)));
    assert_eq!(found, [(10, (PID, 7)), (20, (PID, 8)), (30, (PID, 7)), (40, (PID, 8))]);
}

#[test]
fn losses_are_counted_and_named() {
    let (_, summary) = read(NEOVERSE_N1, |writer| {
        for flags in [0, aux::TRUNCATED, aux::COLLISION, aux::COLLISION] {
            writer.raw_records(&kernel_record(kind::AUX, 0, &[0, 64, flags], (PID, 0, 1))).unwrap();
        }
    });
    assert_eq!(
        (summary.lost, summary.warnings),
        (3, vec![Warning::TraceOverflows(1), Warning::TraceCollisions(2)])
    );
}

#[test]
fn a_record_may_span_pieces_of_the_trace() {
    let bytes = packets(&Vec::from_iter((1..5000).map(|ticks| Operation::load(4 * ticks, ticks))));
    let (seen, summary) = read(NEOVERSE_N1, |writer| {
        bytes.chunks(150_008).for_each(|piece| writer.trace(0, 0, piece).unwrap());
    });
    assert!(seen.iter().map(|it| it.ip).eq((1..5000).map(|ticks| 4 * ticks)));
    assert_eq!(summary.warnings, []);
}

#[test]
fn any_damaged_byte_costs_only_its_own_record() {
    let operations = [1, 2, 3].map(|ticks| Operation::load(0xb0b0_0000 + 0x100 * ticks, ticks));
    let whole = packets(&operations);
    let (expected, _) = read(NEOVERSE_N1, |writer| writer.trace(0, 0, &whole).unwrap());
    let mut noticed = 0;
    for (at, byte) in (64..128).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
        let mut bytes = whole.clone();
        bytes[at] = byte;
        let (seen, summary) = read(NEOVERSE_N1, |writer| writer.trace(0, 0, &bytes).unwrap());
        assert!(seen.contains(&expected[0]) && seen.contains(&expected[2]), "{byte:#x} at {at}: {seen:x?}");
        assert!(
            seen.len() == 3 || seen.len() == 2 && (!summary.warnings.is_empty() || at == 85),
            "{byte:#x} at {at}"
        );
        noticed += summary.warnings.len();
    }
    assert!(noticed > 1000);
}
