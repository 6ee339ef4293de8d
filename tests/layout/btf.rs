//! BTF as the source of types.

use std::path::Path;

use fieldprof_test_support::{Sandbox, skip, tool};
use fieldprof_types::{Coverage, TypeGraph};

use crate::{BITS, c, only, open, outline, shapes, source};

pub const INTEGER: u32 = 1;
pub const POINTER: u32 = 2;
pub const ARRAY: u32 = 3;
pub const STRUCT: u32 = 4;
pub const TYPEDEF: u32 = 8;
const VARIABLE: u32 = 14;
const SECTION: u32 = 15;

/// Assembles BTF.
pub struct Writer {
    words: Vec<u32>,
    strings: Vec<u8>,
    /// The length of the base's strings.
    inherited: u32,
}

impl Writer {
    pub fn new() -> Self {
        Self { words: Vec::new(), strings: vec![0], inherited: 0 }
    }

    fn on_top_of(base: &Self) -> Self {
        Self { words: Vec::new(), strings: Vec::new(), inherited: base.strings.len() as u32 }
    }

    pub fn string(&mut self, text: &str) -> u32 {
        if text.is_empty() {
            return 0;
        }
        let offset = self.inherited + self.strings.len() as u32;
        self.strings.extend(text.bytes().chain([0]));
        offset
    }

    pub fn add(&mut self, name: u32, kind: u32, value: u32, items: &[&[u32]]) {
        let count = if matches!(kind, STRUCT | SECTION) { items.len() as u32 } else { 0 };
        self.words.extend([name, kind << 24 | count, value].into_iter().chain(items.concat()));
    }

    pub fn bytes(&self) -> Vec<u8> {
        let types = 4 * self.words.len() as u32;
        let header = [0x0001_eb9f, 24, 0, types, types, self.strings.len() as u32];
        header
            .iter()
            .chain(&self.words)
            .flat_map(|word| word.to_le_bytes())
            .chain(self.strings.clone())
            .collect()
    }
}

#[test]
fn an_image_without_dwarf_falls_back_on_btf() {
    let Some(pahole) = tool("pahole") else { return };
    // BTF has no `_Atomic`.
    let sandbox = shapes("gcc", &["-D_Atomic=", &source("namesake.c")]);
    sandbox.run(pahole, &["--btf_encode_detached=raw", "program"]);
    sandbox.run("objcopy", &["--strip-debug", "--add-section", ".BTF=raw", "program"]);
    c::assert_shapes(&sandbox);
    assert_eq!(sandbox.text(&["layout", "-b", "raw"]), sandbox.text(&["layout", "-b", "program"]));

    let (image, types) = open(&sandbox.path("program"));
    let main = image.symbol_named("main").unwrap().address;
    assert_eq!(types.coverage(main), Coverage::Prototypes);
    let prototype = types.prototype_at(main).unwrap();
    assert_eq!((&*types.name(prototype.signature.result), &prototype.entry_registers), ("int", &None));
    assert_eq!(types.function_at(main).unwrap(), None);
}

#[test]
fn variables_are_placed_by_their_sections() {
    let mut btf = Writer::new();
    let [long, lanes, section] = ["long", "lanes", "per_cpu"].map(|name| btf.string(name));
    btf.add(long, INTEGER, 8, &[&[64]]);
    btf.add(lanes, VARIABLE, 1, &[&[1]]);
    btf.add(section, SECTION, 16, &[&[2, 8, 8]]);
    let sandbox = Sandbox::default();
    sandbox.write("raw", btf.bytes());
    sandbox.write("a.c", r#"long both[2] __attribute__((section("per_cpu"))) = {1}; int main(void) {}"#);
    sandbox.run("gcc", &["-o", "program", "a.c"]);
    sandbox.run("objcopy", &["--add-section", ".BTF=raw", "program"]);
    let (image, types) = open(&sandbox.path("program"));
    let start = image.symbol_named("both").unwrap().address;
    let found =
        [7, 8, 15, 16].map(|offset| types.global_at(start + offset, 0).map(|global| global.address - start));
    assert_eq!(found, [None, Some(8), Some(8), None]);
    assert_eq!(&*types.global_named("lanes", 0).unwrap().name, "lanes");
}

#[test]
fn a_module_continues_its_kernel() {
    let mut kernel = Writer::new();
    let [int, inherited_name] = ["int", "opens"].map(|name| kernel.string(name));
    kernel.add(int, INTEGER, 4, &[&[32]]);
    let mut module = Writer::on_top_of(&kernel);
    let [gate, mode] = ["gate", "mode"].map(|name| module.string(name));
    // A bitfield in the older encoding, as an integer type of three bits.
    module.add(int, INTEGER, 4, &[&[3]]);
    module.add(gate, STRUCT, 8, &[&[inherited_name, 1, 0], &[mode, 2, 32]]);
    let sandbox = Sandbox::default();
    sandbox.write("vmlinux", kernel.bytes());
    sandbox.write("program", module.bytes());
    assert_eq!(outline(&only(&sandbox, "gate", &[]), BITS), "opens@0+32 mode@32+3");

    kernel.string("of another build");
    sandbox.write("other", kernel.bytes());
    assert!(
        sandbox
            .error(&["layout", "gate", "-b", "program", "--vmlinux", "other"], 1)
            .contains("another kernel")
    );
}

#[test]
fn the_running_kernel_needs_no_debug_package() {
    let path = "/sys/kernel/btf/vmlinux";
    if !Path::new(path).exists() {
        return skip("this kernel has no BTF");
    }
    let text = Sandbox::default().text(&["layout", "rq", "--binary", path]);
    assert!(text.starts_with("struct rq {") && text.contains("nr_running;"), "{text}");
}
