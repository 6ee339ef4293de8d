//! What the loader and the unwinder would find in an image, from either linker.

use fieldprof_image::{GotEntry, Image, Kind};
use fieldprof_test_support::tool;

use crate::program::{gcc, sources};

fn libraries() -> Vec<Image> {
    let sandbox = sources();
    let with_lld = tool("ld.lld").and(tool("clang")).map(|clang| (clang, "-fuse-ld=lld"));
    let build = |(compiler, linker)| {
        sandbox.run(compiler, &["-O2", "-fPIC", "-shared", linker, "linkage.cpp", "-o", "library"]);
        Image::from_bytes(linker, std::fs::read(sandbox.path("library")).unwrap()).unwrap()
    };
    [("gcc".into(), "-fuse-ld=bfd")].into_iter().chain(with_lld).map(build).collect()
}

fn address(image: &Image, name: &str) -> u64 {
    image.symbol_named(name).unwrap().address
}

#[test]
fn the_global_offset_table_and_pointers_are_relocated() {
    for image in libraries() {
        assert_eq!(image.kind(), Kind::PositionIndependent);
        let tables = [".got", ".got.plt"].into_iter().filter_map(|name| image.section(name));
        let slots = tables.flat_map(|(start, bytes)| (start..start + bytes.len() as u64).step_by(8));
        let entries: Vec<_> = slots.filter_map(|slot| image.got_entry(slot)).collect();
        let (block, _) = image.section(".tdata").unwrap();
        let offset_of =
            |value: u64| (0..3).map(|index| 8 * index).find(|at| image.pointer_at(block + at) == Some(value));
        for expected in [
            GotEntry::Import("imported"),
            GotEntry::Import("called"),
            GotEntry::Address(address(&image, "defined")),
            GotEntry::ThreadOffset(offset_of(2).unwrap()),
            GotEntry::TlsIndex(offset_of(3).unwrap()),
        ] {
            assert!(entries.contains(&expected), "{image:?}: no {expected:?} in {entries:?}");
        }
        assert_eq!(image.tls_block_size(), 24);

        let table = address(&image, "table");
        assert_eq!(image.pointer_at(table), Some(address(&image, "defined") + 8));
        assert_eq!(image.pointer_at(table + 8), None);
        assert!(image.is_read_only(table) && !image.is_read_only(address(&image, "defined")));
    }
}

#[test]
fn a_call_that_needs_cleaning_up_has_a_landing_pad() {
    for image in libraries() {
        let guarded = image.symbol_named("guarded").unwrap();
        let pads = image.landing_pads(guarded.address);
        assert!(!pads.is_empty(), "{image:?}");
        for (calls, pad) in pads {
            assert_eq!(image.function_at(calls.start), Some(guarded));
            assert_eq!(image.function_at(pad), Some(guarded));
        }
        assert!(image.landing_pads(address(&image, "sum")).is_empty());
    }
}

#[test]
fn frame_rules_follow_the_prologue_in_either_section() {
    for tables in ["-fasynchronous-unwind-tables", "-fno-asynchronous-unwind-tables"] {
        let sandbox = gcc(&["-O0", "-fcf-protection=none", tables]);
        let image = Image::open(sandbox.path("program")).unwrap();
        let step = image.symbol_named("step").unwrap();
        let frame = |offset| image.frame_address(step.address + offset).map(|it| (it.register, it.offset));
        // `push %rbp` is one byte long, and `mov %rsp,%rbp` three.
        assert_eq!([0, 1, 4].map(frame), [(7, 8), (7, 16), (6, 16)].map(Some));
        assert_eq!(image.unwind_range(step.address + 4), Some(step.address..step.address + step.size));
    }
}
