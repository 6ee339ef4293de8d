//! Files that are not what a recording says they are.

use std::fs::{self, File};
use std::process::Command;

use fieldprof_image::Image;

use crate::program::{gcc, move_file, split_off_debug_info};
use crate::recording::{Report, hex};

#[test]
fn only_regular_elf_files_are_read() {
    let sandbox = gcc(&[]);
    move_file(&sandbox, "program", "whole");
    for (replacement, phrase) in [
        ("mkfifo program", "not a regular file"),
        ("ln -s /dev/zero program", "not a regular file"),
        ("mkdir program", "not a regular file"),
        ("touch program", "not an ELF file"),
        ("head -c 5000 whole > program", "cut short"),
    ] {
        sandbox.run("sh", &["-c", &format!("rm -rf program; {replacement}")]);
        let report = Report::of(&sandbox, &[]);
        report.assert_members(&[]);
        report.assert_says(&[phrase]);
    }
}

#[test]
fn a_fifo_in_place_of_a_linked_debug_file_is_passed_over() {
    let sandbox = gcc(&[]);
    split_off_debug_info(&sandbox);
    sandbox.run("objcopy", &["--add-gnu-debuglink=program.dbg", "program"]);
    move_file(&sandbox, "program.dbg", ".debug/program.dbg");
    sandbox.run("mkfifo", &["program.dbg"]);
    Report::of(&sandbox, &[]).assert_complete();
}

#[test]
fn the_sections_of_a_file_share_one_limit_on_expansion() {
    let sandbox = gcc(&[]);
    File::create(sandbox.path("zeros")).unwrap().set_len(33 << 20).unwrap();
    sandbox.run("objcopy", &["--add-section=.debug_a=zeros", "--add-section=.debug_b=zeros", "program"]);
    sandbox.run("objcopy", &["--compress-debug-sections=zlib", "program"]);
    let image = Image::open(sandbox.path("program")).unwrap();
    let sizes = [".debug_a", ".debug_b"].map(|name| image.section(name).map(|section| section.1.len()));
    assert_eq!(sizes, [Some(33 << 20), None]);
}

#[test]
fn a_false_uncompressed_size_is_an_error() {
    let sandbox = gcc(&["-Wl,--compress-debug-sections=zlib"]);
    let sections = sandbox.run("objdump", &["-h", "program"]);
    let line = sections.lines().find(|line| line.contains(".debug_info")).unwrap();
    let size_field = hex(line.split_whitespace().nth(5).unwrap()) as usize + 8;
    let mut bytes = fs::read(sandbox.path("program")).unwrap();
    for (size, phrase) in [(1u64 << 40, "beyond the limit"), (1 << 20, "that it claims")] {
        bytes[size_field..][..8].copy_from_slice(&size.to_le_bytes());
        sandbox.write("program", &bytes);
        let report = Report::of(&sandbox, &[]);
        report.assert_members(&[]);
        report.assert_says(&["program is damaged: section .debug_info", phrase]);
    }
}

#[test]
fn corrupted_images_never_panic() {
    let sandbox = gcc(&["-fPIC", "-shared", "-Wl,-z,noseparate-code", "-gz"]);
    sandbox.run("gcc", &["-O2", "-g", "-fPIC", "-c", "linkage.cpp"]);
    let mut state = 1u64;
    let mut random = move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize
    };
    let mut functions = 0;
    for name in ["program", "linkage.o"] {
        let original = fs::read(sandbox.path(name)).unwrap();
        for _ in 0..1000 {
            let mut bytes = original.clone();
            for _ in 0..6 {
                let at = random() % (bytes.len() - 8);
                bytes[at..][..1 << (random() % 4)].fill([0, 0x7f, 0xff, random() as u8][random() % 4]);
            }
            functions += Image::from_bytes(name, bytes).map_or(0, |image| exercise(&image));
        }
    }
    assert!(functions > 1000, "the corruption left too little to read");
}

fn exercise(image: &Image) -> usize {
    let _ = (image.dwarf(), image.btf(), image.tls_block_size(), image.symbol_named("sum"));
    let got = image.section(".got").map_or(0, |(address, _)| address);
    let slots = (0..16).map(|slot| got.wrapping_add(8 * slot));
    for address in image.functions().map(|function| function.address).chain(slots).chain([u64::MAX]) {
        let _ = (image.frame_address(address), image.landing_pads(address), image.got_entry(address));
        let _ = (image.pointer_at(address), image.symbol_at(address), image.is_read_only(address));
        let _ = image.address_of_offset(address);
    }
    image.functions().len()
}

#[test]
fn truncation_while_reading_ends_with_a_message() {
    const VICTIM: &str = "FIELDPROF_TEST_TRUNCATED";
    // The process ends, so the test runs itself a second time.
    if let Some(path) = std::env::var_os(VICTIM) {
        let image = Image::open(&path).unwrap();
        fieldprof_image::on_truncation(|| {
            std::io::Write::write_all(&mut std::io::stderr(), b"RESET").unwrap()
        });
        File::create(path).unwrap();
        panic!("read {} functions from an empty file", image.functions().len());
    }
    let sandbox = gcc(&["-static"]);
    let mut test = Command::new(std::env::current_exe().unwrap());
    test.arg("truncation_while_reading").env(VICTIM, sandbox.path("program"));
    let output = test.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let message =
        format!("RESETfieldprof: {:?} was truncated while it was being read", sandbox.path("program"));
    assert!(String::from_utf8_lossy(&output.stderr).contains(&message));
}

#[test]
fn a_limit_on_address_space_leaves_room_for_a_large_binary() {
    let sandbox = gcc(&[]);
    File::options().write(true).open(sandbox.path("program")).unwrap().set_len(600 << 20).unwrap();
    let fieldprof = sandbox.fieldprof(&[]);
    let limited = "ulimit -v 1300000; RAYON_NUM_THREADS=2 exec \"$0\" scan program";
    assert!(
        sandbox
            .run("sh", &["-c", limited, fieldprof.get_program().to_str().unwrap()])
            .contains("typed: member")
    );
}
