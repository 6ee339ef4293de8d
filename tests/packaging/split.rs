//! Split DWARF: `.dwo` files and `.dwp` packages.

use std::fs;

use fieldprof_image::{BuildCache, Image};
use fieldprof_test_support::{Sandbox, tool};

use crate::program::{built, gcc, move_file};
use crate::recording::Report;

fn split_units(sandbox: &Sandbox) -> Vec<String> {
    let names = fs::read_dir(sandbox.path("")).unwrap().flatten().map(|entry| entry.file_name());
    let units: Vec<_> =
        names.flat_map(|name| name.into_string()).filter(|name| name.ends_with(".dwo")).collect();
    assert_eq!(units.len(), 3);
    units
}

fn check(compiler: &str, flags: &[&str], packer: Option<&str>) {
    let Some(sandbox) = built(compiler, &[&["-gsplit-dwarf"], flags].concat()) else { return };
    let units = split_units(&sandbox);
    Report::of(&sandbox, &[]).assert_complete();

    let Some(packer) = packer.and_then(tool) else { return };
    sandbox.run(packer, &["-e", "program", "-o", "program.dwp"]);
    units.iter().for_each(|unit| fs::remove_file(sandbox.path(unit)).unwrap());
    Report::of(&sandbox, &[]).assert_complete();
}

#[test]
fn gcc_dwarf_4() {
    check("gcc", &["-gdwarf-4"], Some("dwp"));
}

#[test]
fn gcc_dwarf_4_with_type_units() {
    check("gcc", &["-gdwarf-4", "-fdebug-types-section"], Some("dwp"));
}

// No packer copes with gcc 12's DWARF 5.
#[test]
fn gcc_dwarf_5() {
    check("gcc", &["-gdwarf-5"], None);
}

#[test]
fn gcc_dwarf_5_with_type_units() {
    check("gcc", &["-gdwarf-5", "-fdebug-types-section"], None);
}

#[test]
fn clang_dwarf_4() {
    check("clang", &["-gdwarf-4"], Some("llvm-dwp"));
}

#[test]
fn clang_dwarf_5() {
    check("clang", &["-gdwarf-5"], Some("llvm-dwp"));
}

#[test]
fn a_missing_or_stale_unit_costs_only_its_own_samples() {
    let sandbox = gcc(&["-gsplit-dwarf"]);
    let unit = split_units(&sandbox).into_iter().find(|name| name.contains("second")).unwrap();
    let check = |phrase| {
        let report = Report::of(&sandbox, &[]);
        assert!(report.members.contains("tally: miss") && !report.members.contains("struct item: weight"));
        report.assert_says(&[&format!("{unit} {phrase}")]);
    };
    move_file(&sandbox, &unit, &format!("units/{unit}"));
    check("is missing");

    sandbox.run("mkfifo", &[&unit]);
    Report::of(&sandbox, &[]).assert_says(&[&format!("{unit}: it is not a regular file")]);

    sandbox.run("gcc", &["-g", "-gsplit-dwarf", "-c", "fault.c"]);
    move_file(&sandbox, "fault.dwo", &unit);
    check("is from another build");
    Report::of(&sandbox, &["--debug-dir", "units"]).assert_complete();
}

#[test]
fn a_stale_package_hides_the_right_one_neither_in_the_cache_nor_from_it() {
    let Some(packer) = tool("dwp") else { return };
    let sandbox = gcc(&["-gsplit-dwarf", "-gdwarf-4"]);
    sandbox.run(&packer, &["-e", "program", "-o", "right"]);
    // It holds some of the program's units, and is the larger.
    let units = split_units(&sandbox);
    let unchanged = units.iter().find(|name| name.contains("main")).unwrap();
    sandbox.run(&packer, &["-o", "stale", unchanged]);
    fs::File::options().append(true).open(sandbox.path("stale")).unwrap().set_len(1 << 16).unwrap();
    units.iter().for_each(|unit| fs::remove_file(sandbox.path(unit)).unwrap());

    let (program, cache) =
        (sandbox.path("program"), BuildCache::new(sandbox.path(".cache/fieldprof"), 1 << 30));
    let store = || {
        let image = Image::open(&program).unwrap();
        cache.keep(&image, image.fingerprint().unwrap()).unwrap()
    };
    let put_beside = |name| fs::copy(sandbox.path(name), sandbox.path("program.dwp")).unwrap();
    put_beside("stale");
    store();
    put_beside("right");
    Report::of(&sandbox, &[]).assert_complete();
    store();
    put_beside("stale");
    store();
    Report::of(&sandbox, &[]).assert_complete();
}
