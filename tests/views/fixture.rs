//! Recordings whose samples are known exactly.

use std::io::{Seek, Write};

use fieldprof_perfdata::{DataSource, Event, Header, Mmap, NewSample, Weight, Writer};
use fieldprof_test_support::{Sandbox, testdata, updated};
use serde_json::Value;

/// A load that came from RAM, as `perf_mem_data_src` gives it.
const FROM_RAM: DataSource = DataSource(0x02 | (0x02 | 0x80) << 5);

/// An event's index, a function, a member of whatever type, and how many samples to put there.
pub type Samples<'a> = (usize, &'a str, &'a str, u64);

pub const SERVER: [Samples; 6] = [
    (0, "poll_all", "next", 60),
    (0, "poll_all", "fd", 10),
    (0, "expire", "idle.deadline", 20),
    (0, "account", "buckets[]", 8),
    (1, "expire", "requests", 30),
    (1, "account", "served", 5),
];

/// Builds a program from testdata/views at a fixed address.
pub fn build(sandbox: &Sandbox, source: &str, name: &str, flags: &[&str]) {
    let compiler = if source.ends_with(".cpp") { "c++" } else { "cc" };
    let source = testdata("views").join(source).display().to_string();
    sandbox.run(compiler, &[&["-O2", "-g", "-no-pie", "-o", name, &source], flags].concat());
}

/// The address of a function's first access to a member, among what `scan` lists.
fn address(scan: &Value, function: &str, field: &str) -> u64 {
    let text = |access: &Value, key| access[key].as_str().unwrap_or_default().to_owned();
    let is_wanted = |access: &&Value| {
        text(access, "function").starts_with(function) && text(access, "field").ends_with(field)
    };
    let access = scan["rows"].as_array().unwrap().iter().find(is_wanted);
    let access = access.unwrap_or_else(|| panic!("{function} has no access to {field}"));
    u64::from_str_radix(&text(access, "address")[2..], 16).unwrap()
}

fn start(sandbox: &Sandbox, program: &str, name: &str) -> Writer<impl Write + Seek + use<>> {
    let header = Header::new(vec![Event::precise("mem-loads"), Event::precise("mem-stores")]);
    let mut writer = Writer::create(sandbox.path(name), header).unwrap();
    writer.mmap(&Mmap::code(7, 0x40_0000, 1 << 20, 0, &sandbox.path(program))).unwrap();
    writer
}

/// Writes samples of `server` in which one thread writes `requests` while another reads `idle.period`.
pub fn record_contention(sandbox: &Sandbox, name: &str) {
    const CONN: u64 = 0x7000_0000 + 16;
    let (scan, mut writer) = (sandbox.json(&["scan", "server"]), start(sandbox, "server", name));
    let uses = [(0, "idle.period", 120), (1, "requests", 168)];
    let uses = uses.map(|(event, field, offset)| (event, address(&scan, "expire", field), CONN + offset));
    for turn in 0..400 {
        let (event_index, ip, data_address) = uses[turn as usize % 2];
        let (tid, time) = (7 + event_index as i32, 1 + turn * 250_000);
        let sample = updated!(NewSample {
            event_index,
            ip,
            exact_ip: true,
            pid: 7,
            tid,
            time,
            data_address,
            ..NewSample::default()
        });
        writer.sample(&updated!(NewSample { cpu: event_index as u32, ..sample })).unwrap();
    }
    writer.finish().unwrap();
}

/// Writes timer samples of two threads that write `requests` in alternate time slices on one processor.
pub fn record_time_slices(sandbox: &Sandbox, name: &str) {
    let ip = address(&sandbox.json(&["scan", "server"]), "expire", "requests");
    let mut timer = Event::timer();
    timer.attr.sample_type |= fieldprof_perfdata::abi::sample::ADDR;
    let mut writer = Writer::create(sandbox.path(name), Header::new(vec![timer])).unwrap();
    writer.mmap(&Mmap::code(7, 0x40_0000, 1 << 20, 0, &sandbox.path("server"))).unwrap();
    for tick in 0..1000 {
        let mut sample = NewSample::new(7, 7 + tick as i32 / 12 % 2, ip);
        (sample.exact_ip, sample.time, sample.data_address) = (true, 1 + tick * 250_000, 1 << 32);
        writer.sample(&sample).unwrap();
    }
    writer.finish().unwrap();
}

/// Writes exact samples of `mem-loads` and `mem-stores`, and two of the former in no file.
pub fn record(sandbox: &Sandbox, program: &str, name: &str, samples: &[Samples]) {
    let (scan, mut writer) = (sandbox.json(&["scan", program]), start(sandbox, program, name));
    let places = samples
        .iter()
        .map(|&(event, function, field, count)| (event, address(&scan, function, field), count));
    for (event_index, ip, count) in places.chain([(0, 0x10, 2)]) {
        for turn in 0..count {
            let mut sample =
                updated!(NewSample { event_index, ip, exact_ip: true, pid: 7, ..NewSample::default() });
            (sample.tid, sample.period) = (7 + turn as i32 % 2, Some(1000));
            if event_index == 0 {
                sample.weight = Weight { latency: 250, ..Weight::default() };
                sample.data_source = Some(FROM_RAM);
            }
            writer.sample(&sample).unwrap();
        }
    }
    writer.finish().unwrap();
}

/// Rebuilds `server` with line tables but no types, and writes one sample of `poll_all`.
pub fn record_lines_only(sandbox: &Sandbox) {
    let ip = address(&sandbox.json(&["scan", "server"]), "poll_all", "next");
    build(sandbox, "server.c", "server", &["-g1"]);
    let mut writer = start(sandbox, "server", "perf.data");
    writer.sample(&updated!(NewSample { exact_ip: true, ..NewSample::new(7, 7, ip) })).unwrap();
    writer.finish().unwrap();
}

/// A folder with `server` and its [`SERVER`] samples in perf.data.
pub fn server() -> Sandbox {
    let sandbox = Sandbox::default();
    build(&sandbox, "server.c", "server", &[]);
    record(&sandbox, "server", "perf.data", &SERVER);
    sandbox
}
