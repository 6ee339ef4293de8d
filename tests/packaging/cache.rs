//! Real recordings, and the copies of binaries that `record` keeps.

use std::fs;
use std::process::Command;

use fieldprof_image::{BuildCache, Error, Image, Locator, LocatorOptions, MappedFile};
use fieldprof_test_support::{Sandbox, record_or_skip, tool};

use crate::program::{sources, split_off_debug_info, unshare};
use crate::recording::Report;

const STAMP: &str = "struct page_head: stamp";

fn build(sandbox: &Sandbox, output: &str, flags: &[&str]) {
    sandbox.run("gcc", &[&["-O2", "-g", "-Wl,--build-id", "fault.c", "-o", output], flags].concat());
}

/// Records every page fault of a command. `None` where sampling is not allowed.
fn record(sandbox: &Sandbox, cache_mib: &str, command: &[&str]) -> Option<()> {
    let mut record = sandbox.fieldprof(&["record", "-e", "page-faults", "-c", "20", "--"]);
    record_or_skip(record.args(command).env("FIELDPROF_CACHE_MIB", cache_mib))
}

fn finds_stamp(sandbox: &Sandbox) -> bool {
    let report = Report::of(sandbox, &[]);
    let mut rows = report.rows.iter().filter(|row| row["type"] == "struct page_head");
    assert!(rows.all(|row| row["field"] == "stamp" && row["offset"] == 8));
    report.members.contains(STAMP)
}

#[test]
fn a_report_outlives_a_rebuild_unless_the_cache_is_off() {
    for (cache_mib, outlives) in [("100", true), ("0", false)] {
        let sandbox = sources();
        build(&sandbox, "program", &[]);
        split_off_debug_info(&sandbox);
        sandbox.run("objcopy", &["--add-gnu-debuglink=program.dbg", "program"]);
        let Some(()) = record(&sandbox, cache_mib, &["./program"]) else { return };
        assert!(finds_stamp(&sandbox));
        build(&sandbox, "program", &["-DREORDERED"]);
        fs::copy(sandbox.path("program"), sandbox.path("program.dbg")).unwrap();
        assert_eq!(finds_stamp(&sandbox), outlives);
    }
}

#[test]
fn builds_with_one_id_or_none_are_told_apart_by_their_contents() {
    for id in ["-Wl,--build-id=none", "-Wl,--build-id=0x0123456789abcdef"] {
        for (cache_mib, outlives) in [("100", true), ("0", false)] {
            let sandbox = sources();
            build(&sandbox, "program", &[id]);
            let Some(()) = record(&sandbox, cache_mib, &["./program"]) else { return };
            let recording = fs::read(sandbox.path("perf.data")).unwrap();
            build(&sandbox, "program", &[id, "-DREORDERED"]);
            record(&sandbox, cache_mib, &["./program"]);
            sandbox.write("perf.data", recording);
            assert_eq!(finds_stamp(&sandbox), outlives, "{id}");
        }
    }
}

#[test]
fn the_real_loaders_mappings_of_an_lld_binary_resolve() {
    let Some(lld) = tool("ld.lld") else { return };
    let sandbox = sources();
    std::os::unix::fs::symlink(lld, sandbox.path("ld.lld")).unwrap();
    build(&sandbox, "program", &["-B.", "-fuse-ld=lld"]);
    let Some(()) = record(&sandbox, "0", &["./program"]) else { return };
    assert!(finds_stamp(&sandbox));
}

/// Runs `program` from a path that exists only in a mount namespace of its own.
fn in_namespace(sandbox: &Sandbox, rounds: u32) -> Option<[String; 5]> {
    unshare("--mount")?;
    build(sandbox, "outside", &[]);
    fs::create_dir(sandbox.path("inside")).unwrap();
    let script =
        format!("mount -t tmpfs none inside && mv outside inside/program && exec inside/program {rounds}");
    Some(["unshare", "-Urm", "sh", "-c", &script].map(String::from))
}

#[test]
fn a_process_in_another_mount_namespace_is_reported_after_it_has_gone() {
    let sandbox = sources();
    let Some(command) = in_namespace(&sandbox, 100) else { return };
    let Some(()) = record(&sandbox, "100", &command.each_ref().map(String::as_str)) else { return };
    assert!(!sandbox.path("inside/program").exists());
    assert!(finds_stamp(&sandbox));
}

#[test]
fn a_live_process_lends_its_mount_namespace() {
    let sandbox = sources();
    let Some(command) = in_namespace(&sandbox, 3000) else { return };
    let build_id = Image::open(sandbox.path("outside")).unwrap().build_id().cloned();
    let mut child =
        Command::new(&command[0]).args(&command[1..]).current_dir(sandbox.path("")).spawn().unwrap();
    let mapped = |pid| MappedFile::new(sandbox.path("inside/program"), build_id.clone(), pid);
    let locator = Locator::new(LocatorOptions::default());
    let found = (0..600).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        locator.find(&mapped(Some(child.id()))).is_ok()
    });
    let without_process = locator.find(&mapped(None));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(found);
    assert!(matches!(without_process, Err(Error::Missing { .. })));
}

#[test]
fn a_full_cache_drops_the_build_recorded_longest_ago() {
    let sandbox = sources();
    let builds = ["aaaa", "bbbb", "cccc"].map(|name| {
        build(&sandbox, name, &[&format!("-Wl,--build-id=0x{name}")]);
        MappedFile::new(
            sandbox.path(name),
            Image::open(sandbox.path(name)).unwrap().build_id().cloned(),
            None,
        )
    });
    let size = fs::metadata(&builds[0].path).unwrap().len();
    let store = |cache: &BuildCache, build: &MappedFile| {
        let image = Image::open(&build.path).unwrap();
        cache.keep(&image, image.fingerprint().unwrap())
    };
    let too_small = store(&BuildCache::new(sandbox.path("cache"), size - 1), &builds[0]);
    assert!(matches!(too_small, Err(Error::NotCached { .. })));

    let cache = BuildCache::new(sandbox.path("cache"), size * 5 / 2);
    for index in [0, 1, 0, 2] {
        store(&cache, &builds[index]).unwrap();
    }
    builds.iter().for_each(|build| fs::remove_file(&build.path).unwrap());
    let mut options = LocatorOptions::default();
    options.cache = Some(cache);
    let locator = Locator::new(options);
    assert_eq!(builds.map(|build| locator.find(&build).is_ok()), [true, false, true]);
}
