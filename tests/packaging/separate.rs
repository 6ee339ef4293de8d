//! Binaries and debug files that are somewhere else.

use std::path::Path;

use fieldprof_test_support::{Sandbox, lack, tool};

use crate::program::{FUNCTIONS, SOURCES, build_id_link, gcc, move_file, record, split_off_debug_info};
use crate::recording::{Report, build_id_text};

fn linked(flags: &[&str]) -> Sandbox {
    let sandbox = gcc(flags);
    split_off_debug_info(&sandbox);
    sandbox.run("objcopy", &["--add-gnu-debuglink=program.dbg", "program"]);
    sandbox.run("touch", &["perf.data"]);
    sandbox
}

fn rebuild(sandbox: &Sandbox, flags: &[&str], output: &str) {
    sandbox.run("gcc", &[&["-O1", "-g", "-Wl,--build-id", "-o", output], flags, &SOURCES].concat());
}

#[test]
fn a_debug_link_is_followed_to_each_usual_place() {
    let sandbox = linked(&[]);
    Report::of(&sandbox, &[]).assert_complete();
    move_file(&sandbox, "program.dbg", ".debug/program.dbg");
    Report::of(&sandbox, &[]).assert_complete();
    move_file(&sandbox, ".debug/program.dbg", &format!("debug{}", sandbox.path("program.dbg").display()));
    Report::of(&sandbox, &[]).assert_members(&[]);
    Report::of(&sandbox, &["--debug-dir", "debug"]).assert_complete();
}

#[test]
fn a_debug_file_of_another_build_is_refused_by_build_id_or_checksum() {
    for flags in [&[][..], &["-Wl,--build-id=none"]] {
        let sandbox = linked(flags);
        Report::of(&sandbox, &[]).assert_complete();
        rebuild(&sandbox, flags, "program.dbg");
        let report = Report::of(&sandbox, &[]);
        report.assert_members(&[]);
        report.assert_says(&["program.dbg is the debug info of another build", "--debug-dir"]);
    }
}

#[test]
fn a_build_id_directory_holds_the_debug_file() {
    let sandbox = gcc(&[]);
    split_off_debug_info(&sandbox);
    move_file(&sandbox, "program.dbg", &format!("debug/{}.debug", build_id_link(&sandbox, "program")));
    Report::of(&sandbox, &[]).assert_members(&[]);
    Report::of(&sandbox, &["--debug-dir", ".", "--debug-dir", "debug"]).assert_complete();
}

#[test]
fn symfs_stands_for_the_root() {
    let sandbox = gcc(&[]);
    split_off_debug_info(&sandbox);
    let link = build_id_link(&sandbox, "program");
    move_file(&sandbox, "program.dbg", &format!("root/usr/lib/debug/{link}.debug"));
    move_file(&sandbox, "program", &format!("root{}", sandbox.path("program").display()));
    let report = Report::of(&sandbox, &[]);
    report.assert_members(&[]);
    report.assert_says(&["program is missing", "--symfs"]);
    Report::of(&sandbox, &["--symfs", "root"]).assert_complete();
}

#[test]
fn a_rebuilt_binary_is_refused_and_perfs_cache_replaces_it() {
    let sandbox = gcc(&[]);
    let (id, link) = (build_id_text(&sandbox, "program").unwrap(), build_id_link(&sandbox, "program"));
    move_file(&sandbox, "program", &format!(".debug/some/program/{id}/elf"));
    rebuild(&sandbox, &[], "program");
    let report = Report::of(&sandbox, &[]);
    report.assert_members(&[]);
    report.assert_says(&["program is not the build that was recorded", &id]);

    let link = sandbox.path(".debug").join(link);
    std::fs::create_dir_all(link.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(format!("../../some/program/{id}"), link).unwrap();
    Report::of(&sandbox, &[]).assert_complete();
}

#[test]
fn a_newer_binary_that_nothing_identifies_is_used_only_on_request() {
    let sandbox = gcc(&["-Wl,--build-id=none"]);
    assert!(!Report::of(&sandbox, &[]).printed.contains("rebuilt"));
    sandbox.run("touch", &["-d", "1 hour", "program"]);
    let report = Report::of(&sandbox, &[]);
    report.assert_members(&[]);
    report.assert_says(&["may have been rebuilt", "--build-id", "build_unverified"]);
    Report::of(&sandbox, &["--symfs", "/"]).assert_complete();
}

#[test]
fn dwz_files_are_followed_and_missed() {
    let Some(dwz) = tool("dwz") else { return };
    for form in [&[][..], &["--dwarf-5"]] {
        let sandbox = gcc(&[]);
        rebuild(&sandbox, &[], "other");
        sandbox.run(&dwz, &[form, &["-m", "shared.debug", "program", "other"]].concat());
        record(&sandbox, "program", &FUNCTIONS);
        Report::of(&sandbox, &[]).assert_complete();

        move_file(&sandbox, "shared.debug", "debug/shared.debug");
        let report = Report::of(&sandbox, &[]);
        report.assert_members(&[]);
        report.assert_says(&["shared.debug", "--debug-dir"]);
        Report::of(&sandbox, &["--debug-dir", "debug"]).assert_complete();
    }
}

#[test]
fn the_systems_libc_finds_its_debug_package() {
    let (sandbox, libc) = (Sandbox::default(), "/usr/lib/x86_64-linux-gnu/libc.so.6");
    let debug_file = || format!("/usr/lib/debug/{}.debug", build_id_link(&sandbox, libc));
    if !Path::new(libc).exists() || !Path::new(&debug_file()).exists() {
        return lack("libc6-dbg is not installed");
    }
    record(&sandbox, libc, &["_IO_doallocbuf@@GLIBC_2"]);
    let members = Report::of(&sandbox, &[]).members;
    assert!(members.iter().any(|member| member.ends_with("_IO_buf_base")), "{members:?}");
}
