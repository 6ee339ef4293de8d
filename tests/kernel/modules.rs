//! Modules: relocated, laid out as the loader does, and found in any wrapping.

use fieldprof_test_support::{Sandbox, tool};

use crate::machine::{RELEASE, Recording, build_module, install};
use crate::recording::Report;

const START: u64 = 0xffff_ffff_c0a4_1000;
const MEMBERS: [&str; 4] =
    ["struct gate: opens", "struct gate: shuts", "struct door: slams", "struct hinge: squeaks"];
const SYMFS: [&str; 2] = ["--symfs", "root"];

/// Builds `built.ko` and records it under `name`, between modules whose stated lengths overlap it.
fn recorded(name: &str, flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::default();
    build_module(&sandbox, "built.ko", flags);
    let mut recording = Recording::new(&sandbox, RELEASE);
    recording.map(name, START, 0x4000, 0).identify(name, "built.ko");
    recording.map("[below]", START - 0x1000, 0x8000, 0).map("[above]", START + 0x1000, 0x8000, 0);
    recording.run("built.ko", &["shut", "slam", "squeak"], START).run(
        "built.ko",
        &["open_gate"],
        START + 256,
    );
    recording.finish();
    sandbox
}

#[test]
fn each_text_section_has_its_own_addresses() {
    for flags in [&["-gdwarf-4"][..], &["-gdwarf-5"], &["-gz"]] {
        let sandbox = recorded("[my_gate]", flags);
        install(&sandbox, "built.ko", "tree/drivers/my-gate.ko");
        Report::of(&sandbox, &["--debug-dir", "tree"]).assert_members(&MEMBERS);
    }
}

#[test]
fn compressed_modules_are_read() {
    for (compressor, suffix) in [("xz", "xz"), ("zstd", "zst"), ("gzip", "gz")] {
        let Some(compressor) = tool(compressor) else { continue };
        let path = format!("/lib/modules/{RELEASE}/kernel/gate.ko.{suffix}");
        let sandbox = recorded(&path, &[]);
        sandbox.run(compressor, &["built.ko"]);
        install(&sandbox, &format!("built.ko.{suffix}"), &format!("root{path}"));
        Report::of(&sandbox, &SYMFS).assert_members(&MEMBERS);
    }
}

#[test]
fn a_stripped_module_finds_its_debug_file() {
    // Debian and Ubuntu ship the whole module again, Fedora only its debug info.
    for (copy, name) in [("--preserve-dates", "gate.ko"), ("--only-keep-debug", "gate.ko.debug")] {
        let sandbox = recorded("[gate]", &[]);
        sandbox.run("objcopy", &[copy, "built.ko", "debug"]);
        sandbox.run("strip", &["--strip-debug", "built.ko"]);
        install(&sandbox, "built.ko", "root/lib/modules/RELEASE/kernel/fs/gate.ko");
        Report::of(&sandbox, &SYMFS).assert_members(&[]);
        install(&sandbox, "debug", &format!("root/usr/lib/debug/lib/modules/RELEASE/kernel/fs/{name}"));
        Report::of(&sandbox, &SYMFS).assert_members(&MEMBERS);
    }
}

#[test]
fn a_missing_or_rebuilt_module_is_named() {
    let sandbox = recorded("[gate]", &[]);
    Report::of(&sandbox, &[]).assert_says(&["[gate] is missing", "--debug-dir"]);
    build_module(&sandbox, "other.ko", &["-DREORDERED"]);
    install(&sandbox, "other.ko", "root/lib/modules/RELEASE/extra/gate.ko");
    let report = Report::of(&sandbox, &SYMFS);
    report.assert_members(&[]);
    report.assert_says(&["gate.ko is not the build that was recorded"]);
}
