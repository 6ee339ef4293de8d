//! A program with known accesses, and synthetic recordings of it.

use std::fs::File;
use std::io::BufWriter;

use fieldprof_image::Image;
use fieldprof_perfdata::{BuildId, Comm, Event, Header, Mmap, NewSample, Writer};
use fieldprof_test_support::{Sandbox, testdata, tool, updated};
use serde_json::Value;

pub const PID: i32 = 100;
/// Where the program is loaded.
pub const BASE: u64 = 0x5555_0000_0000;

pub struct Shop {
    pub sandbox: Sandbox,
    /// From objdump, so that tests do not take addresses from the code under test.
    disassembly: String,
}

impl Shop {
    pub fn build() -> Self {
        let sandbox = Sandbox::default();
        compile(&sandbox, &[]);
        let disassembly = sandbox.run("objdump", &["-d", "--no-show-raw-insn", "shop"]);
        Self { sandbox, disassembly }
    }

    /// Another small program, unless the cross compiler is missing.
    pub fn for_aarch64() -> Option<Self> {
        let (sandbox, source) = (Sandbox::default(), testdata("report/arm.c"));
        let flags = ["-O2", "-g", "-mbranch-protection=standard", "-o", "shop", source.to_str().unwrap()];
        sandbox.run(tool("aarch64-linux-gnu-gcc")?, &flags);
        let disassembly = sandbox.run("aarch64-linux-gnu-objdump", &["-d", "--no-show-raw-insn", "shop"]);
        Some(Self { sandbox, disassembly })
    }

    /// The link-time address and text of a function's instructions.
    pub fn instructions(&self, function: &str) -> impl Iterator<Item = (u64, &str)> {
        let (_, body) = self.disassembly.split_once(&format!("<{function}>:\n")).expect("the function");
        let lines = body.lines().map_while(|line| line.split_once(":\t"));
        lines.map(|(address, text)| (u64::from_str_radix(address.trim(), 16).unwrap(), text))
    }

    /// The first instruction of a function that holds `text`.
    pub fn at(&self, function: &str, text: &str) -> u64 {
        self.instructions(function).find(|(_, found)| found.contains(text)).expect("the instruction").0
    }

    /// The instruction after that one.
    pub fn after(&self, function: &str, text: &str) -> u64 {
        let start = self.at(function, text);
        self.instructions(function).find(|&(address, _)| address > start).expect("one more instruction").0
    }

    /// The run-time address of a variable.
    pub fn variable(&self, name: &str) -> u64 {
        BASE + Image::open(self.sandbox.path("shop")).unwrap().symbol_named(name).unwrap().address
    }

    pub fn recording(&self, events: Vec<Event>) -> Recording {
        self.recording_with(Header::new(events))
    }

    /// Starts perf.data with the program loaded in process [`PID`].
    pub fn recording_with(&self, header: Header) -> Recording {
        let mut writer = Writer::create(self.sandbox.path("perf.data"), header).unwrap();
        writer.comm(&Comm::new(PID, PID, "shop")).unwrap();
        let path = self.sandbox.path("shop");
        let mut mmap = Mmap::code(PID, BASE, 1 << 20, 0, &path);
        mmap.build_id = BuildId::new(Image::open(&path).unwrap().build_id().unwrap().as_bytes());
        writer.mmap(&mmap).unwrap();
        Recording { writer, time: 0 }
    }

    /// Exact samples on loads, a store, an untyped load, arithmetic, and an address outside any mapping.
    pub fn record_mixture(&self) {
        let mut recording = self.recording(vec![Event::precise("mem")]);
        recording.add(50, exact(self.at("read_price", "(%rdi)")));
        recording.add(20, exact(self.at("read_count", "(%rdi)")));
        recording.add(10, exact(self.at("write_price", "(%rdi)")));
        recording.add(8, exact(self.at("read_slot", ",1)")));
        recording.add(6, exact(self.at("read_anything", "(%r")));
        recording.add(4, exact(self.at("halve", "sar")));
        recording.add(2, exact(1 << 30));
        recording.finish();
    }

    pub fn report(&self, arguments: &[&str]) -> Value {
        self.sandbox.json(&[&["report"], arguments].concat())
    }

    /// Some keys of each row of a report, joined by spaces.
    pub fn rows(&self, arguments: &[&str], keys: &[&str]) -> Vec<String> {
        columns(&self.report(arguments)["rows"], keys)
    }
}

pub fn compile(sandbox: &Sandbox, flags: &[&str]) {
    let source = testdata("report/shop.c");
    let usual = ["-O2", "-g", "-fPIE", "-pie", "-fcf-protection=none", "-Wl,--build-id", "-o", "shop"];
    sandbox.run("gcc", &[&usual, flags, &[source.to_str().unwrap()]].concat());
}

/// Some keys of each object in a list, joined by spaces. Null and absent ones are left out.
pub fn columns(list: &Value, keys: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let line = |row: &Value| {
        keys.iter()
            .map(|&key| &row[key])
            .filter(|value| !value.is_null())
            .map(text)
            .collect::<Vec<_>>()
            .join(" ")
    };
    list.as_array().expect("a list").iter().map(line).collect()
}

/// A sample at a link-time address that is not marked exact.
pub fn inexact(address: u64) -> NewSample {
    NewSample::new(PID, PID, BASE + address)
}

pub fn exact(address: u64) -> NewSample {
    updated!(NewSample { exact_ip: true, ..inexact(address) })
}

pub struct Recording {
    pub writer: Writer<BufWriter<File>>,
    /// That of the last sample. Samples are a millisecond apart.
    pub time: u64,
}

impl Recording {
    pub fn add(&mut self, count: usize, mut sample: NewSample) {
        for _ in 0..count {
            self.time += 1_000_000;
            sample.time = self.time;
            self.writer.sample(&sample).unwrap();
        }
    }

    pub fn finish(self) {
        self.writer.finish().unwrap();
    }
}
