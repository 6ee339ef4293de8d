//! A miniature kernel and module, and recordings of them as perf writes them.

use std::fs::{self, File};
use std::path::Path;

use fieldprof_perfdata::{BuildIdEntry, CpuMode, Mmap, Writer};
use fieldprof_test_support::{Sandbox, testdata};

use crate::recording::{build_id, header, instructions, sample};

pub const RELEASE: &str = "6.12.0-test";
pub const TEXT: u64 = 0xffff_ffff_8100_0000;
pub const SLIDE: u64 = 0x1e00_0000;

fn compile(sandbox: &Sandbox, source: &str, flags: &[&str]) {
    let source = testdata("kernel").join(source);
    let common = ["-O2", "-g", "-mcmodel=kernel", "-fno-pic", "-fno-asynchronous-unwind-tables"];
    sandbox.run("gcc", &[&common[..], flags, &["-c", source.to_str().unwrap(), "-o", "part.o"]].concat());
}

pub fn build_kernel(sandbox: &Sandbox, output: &str, flags: &[&str]) {
    compile(sandbox, "vmlinux.c", flags);
    let script = testdata("kernel/vmlinux.lds");
    sandbox.run("ld", &["--build-id", "-T", script.to_str().unwrap(), "part.o", "-o", output]);
}

pub fn build_module(sandbox: &Sandbox, output: &str, flags: &[&str]) {
    compile(sandbox, "gate.c", &[&["-fno-toplevel-reorder"], flags].concat());
    sandbox.run("ld", &["-r", "--build-id", "part.o", "-o", output]);
}

/// Moves a file to `path`, in which `RELEASE` stands for the release, and returns the result.
pub fn install(sandbox: &Sandbox, file: &str, path: &str) -> String {
    let path = path.replace("RELEASE", RELEASE);
    fs::create_dir_all(sandbox.path(&path).parent().unwrap()).unwrap();
    fs::rename(sandbox.path(file), sandbox.path(&path)).unwrap();
    path
}

pub struct Recording<'a> {
    sandbox: &'a Sandbox,
    pub writer: Writer<std::io::BufWriter<File>>,
}

impl<'a> Recording<'a> {
    pub fn new(sandbox: &'a Sandbox, release: &str) -> Self {
        let mut header = header();
        header.os_release = Some(release.into());
        Self { sandbox, writer: Writer::create(sandbox.path("perf.data"), header).unwrap() }
    }

    pub fn map(&mut self, name: &str, start: u64, length: u64, offset: u64) -> &mut Self {
        self.writer.mmap(&Mmap::kernel(start, length, offset, Path::new(name))).unwrap();
        self
    }

    /// States that the mapping `name` is the build in `file`.
    pub fn identify(&mut self, name: &str, file: &str) -> &mut Self {
        let id = build_id(self.sandbox, file).unwrap();
        self.writer.build_id(BuildIdEntry::new(name, id, CpuMode::Kernel)).unwrap();
        self
    }

    /// Samples every instruction of `functions`, which were loaded `distance` above their address in `file`.
    pub fn run(&mut self, file: &str, functions: &[&str], distance: u64) -> &mut Self {
        for address in instructions(self.sandbox, file, functions) {
            self.writer.sample(&sample(CpuMode::Kernel, address + distance)).unwrap();
        }
        self
    }

    pub fn finish(self) {
        self.writer.finish().unwrap();
    }
}
