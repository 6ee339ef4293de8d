//! Finding the recorded kernel, wherever it was loaded.

use std::fs;

use fieldprof_perfdata::{CpuMode, Ksymbol};
use fieldprof_test_support::{Sandbox, tool, updated};

use crate::machine::{RELEASE, Recording, SLIDE, TEXT, build_kernel, install};
use crate::recording::{Report, build_id_text, hex, sample};

const FUNCTIONS: [&str; 2] = ["queue_length", "count_drop"];
const MEMBERS: [&str; 2] = ["struct queue: length", "struct queue: drops"];
const VMLINUX: [&str; 2] = ["--vmlinux", "built"];

fn kernel() -> Sandbox {
    let sandbox = Sandbox::default();
    build_kernel(&sandbox, "built", &[]);
    sandbox
}

fn recording<'a>(sandbox: &'a Sandbox, release: &str, slide: u64) -> Recording<'a> {
    let mut recording = Recording::new(sandbox, release);
    recording.map("[kernel.kallsyms]_text", TEXT + slide, 4096, TEXT + slide).run("built", &FUNCTIONS, slide);
    recording
}

fn record(sandbox: &Sandbox, slide: u64) {
    let mut recording = recording(sandbox, RELEASE, slide);
    recording.identify("[kernel.kallsyms]", "built");
    recording.finish();
}

fn write_kallsyms(sandbox: &Sandbox) {
    let slid = |line: &str| format!("{:x}{}\n", hex(&line[..16]) + SLIDE, &line[16..]);
    let symbols: String = sandbox.run("nm", &["-n", "built"]).lines().map(slid).collect();
    sandbox.write("kallsyms", symbols + "ffffffffc0001000 t shut\t[gate]\n");
}

#[test]
fn the_report_does_not_change_with_the_slide() {
    let sandbox = kernel();
    let [fixed, slid] = [0, SLIDE].map(|slide| {
        record(&sandbox, slide);
        Report::of(&sandbox, &VMLINUX)
    });
    fixed.assert_members(&MEMBERS);
    assert_eq!(fixed.rows, slid.rows);
}

#[test]
fn vmlinux_is_found_where_distributions_put_it() {
    let sandbox = kernel();
    record(&sandbox, SLIDE);
    let missing = Report::of(&sandbox, &["--symfs", "."]);
    missing.assert_members(&[]);
    missing.assert_says(&["vmlinux is missing", "linux-image-6.12.0-test-dbg", "--vmlinux"]);

    let id = build_id_text(&sandbox, "built").unwrap();
    let mut current = "built".to_owned();
    for place in [
        "root/usr/lib/debug/boot/vmlinux-RELEASE",
        "root/usr/lib/debug/lib/modules/RELEASE/vmlinux",
        "root/lib/modules/RELEASE/build/vmlinux",
        &format!("root/usr/lib/debug/.build-id/{}/{}.debug", &id[..2], &id[2..]),
    ] {
        current = install(&sandbox, &current, place);
        Report::of(&sandbox, &["--symfs", "root"]).assert_members(&MEMBERS);
    }
}

#[test]
fn another_build_is_refused_by_name() {
    let sandbox = kernel();
    record(&sandbox, SLIDE);
    build_kernel(&sandbox, "other", &["-DREORDERED"]);
    let named = Report::of(&sandbox, &["--vmlinux", "other"]);
    named.assert_members(&[]);
    named.assert_says(&["other is not the build that was recorded"]);

    install(&sandbox, "other", "root/boot/vmlinux-RELEASE");
    let found = Report::of(&sandbox, &["--symfs", "root"]);
    found.assert_members(&[]);
    found.assert_says(&["vmlinux-6.12.0-test is not the build that was recorded"]);
}

#[test]
fn without_a_build_id_the_release_decides() {
    let sandbox = kernel();
    recording(&sandbox, RELEASE, SLIDE).finish();
    Report::of(&sandbox, &VMLINUX).assert_members(&MEMBERS);
    recording(&sandbox, "6.13.0", SLIDE).finish();
    let report = Report::of(&sandbox, &VMLINUX);
    report.assert_members(&[]);
    report.assert_says(&["built belongs to kernel 6.12.0-test, but 6.13.0 was recorded"]);
}

#[test]
fn a_hidden_address_needs_kallsyms() {
    let sandbox = kernel();
    let mut recording = Recording::new(&sandbox, RELEASE);
    recording.map("[kernel.kallsyms]_text", 0, 0, 0).run("built", &FUNCTIONS, SLIDE);
    recording.finish();
    let report = Report::of(&sandbox, &VMLINUX);
    report.assert_members(&[]);
    report.assert_says(&["kptr_restrict", "--kallsyms"]);
    write_kallsyms(&sandbox);
    Report::of(&sandbox, &["--vmlinux", "built", "--kallsyms", "kallsyms"]).assert_members(&MEMBERS);
}

#[test]
fn kallsyms_alone_names_the_functions() {
    let sandbox = kernel();
    record(&sandbox, SLIDE);
    write_kallsyms(&sandbox);
    let report = Report::of(&sandbox, &["--kallsyms", "kallsyms"]);
    report.assert_members(&[]);
    report.assert_says(&["\"queue_length\"", "\"count_drop\"", "vmlinux is missing"]);
}

#[test]
fn an_unusable_kallsyms_file_is_an_error() {
    let sandbox = kernel();
    record(&sandbox, SLIDE);
    for text in ["no symbols here\n", "0000000000000000 T _text\n0000000000000000 T _etext\n"] {
        sandbox.write("kallsyms", text);
        assert!(
            sandbox.error(&["report", "--kallsyms", "kallsyms"], 1).contains("--kallsyms cannot be used")
        );
    }
}

/// Wraps a file as the x86 boot protocol does: setup sectors, then the payload and its size.
fn boot_image(compressed: &[u8]) -> Vec<u8> {
    let mut image = vec![0; 1024];
    image[0x1f1] = 1;
    image[0x202..][..4].copy_from_slice(b"HdrS");
    image[0x24c..][..4].copy_from_slice(&(compressed.len() as u32 + 4).to_le_bytes());
    [&image, compressed, &[0; 4]].concat()
}

#[test]
fn a_boot_image_with_btf_and_kallsyms_needs_no_debug_package() {
    let (Some(pahole), Some(xz)) = (tool("pahole"), tool("xz")) else { return };
    let sandbox = kernel();
    record(&sandbox, SLIDE);
    write_kallsyms(&sandbox);
    sandbox.run(pahole, &["--btf_encode_detached=btf", "built"]);
    sandbox.run("objcopy", &["--strip-all", "--add-section", ".BTF=btf", "built", "stripped"]);
    sandbox.run(xz, &["--check=crc32", "--x86", "--lzma2", "stripped"]);
    let image = boot_image(&fs::read(sandbox.path("stripped.xz")).unwrap());
    sandbox.write(&format!("root/boot/vmlinuz-{RELEASE}"), image);

    let report = Report::of(&sandbox, &["--symfs", "root", "--kallsyms", "kallsyms"]);
    assert!(report.members.contains("struct queue: length"), "{}", report.printed);
    report.assert_says(&["has BTF but no DWARF"]);
    Report::of(&sandbox, &["--symfs", "root"]).assert_says(&["has no symbols", "--kallsyms"]);

    build_kernel(&sandbox, "built", &["-falign-functions=8192"]);
    write_kallsyms(&sandbox);
    let report = Report::of(&sandbox, &["--symfs", "root", "--kallsyms", "kallsyms"]);
    report.assert_members(&[]);
    report.assert_says(&["kallsyms lists another kernel"]);
}

#[test]
fn bpf_code_is_counted_as_that() {
    let sandbox = kernel();
    let mut recording = recording(&sandbox, RELEASE, SLIDE);
    let (start, name) = (0xffff_ffff_c040_0000, "bpf_prog_6deef7357e7b4530_filter");
    recording.writer.ksymbol(&updated!(Ksymbol { is_bpf: true, ..Ksymbol::new(start, 64, name) })).unwrap();
    for _ in 0..100 {
        recording.writer.sample(&sample(CpuMode::Kernel, start + 8)).unwrap();
    }
    recording.finish();
    let hottest = &sandbox.json(&["report", "--vmlinux", "built"])["rows"][0];
    assert_eq!(hottest["samples"], 100);
    let reason = hottest["reason"].as_str().unwrap().to_lowercase();
    assert!(reason.contains("bpf"), "{reason}");
}
