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
fn a_module_from_outside_the_tree_takes_its_kernels_structs() {
    let names = ["long", "list_head", "lock", "next", "prev"];
    let mut kernel = Writer::new();
    let [long, list_head, lock, next, prev] = names.map(|name| kernel.string(name));
    kernel.add(long, INTEGER, 8, &[&[64]]);
    kernel.add(0, POINTER, 3, &[]);
    kernel.add(list_head, STRUCT, 16, &[&[next, 2, 0], &[prev, 2, 64]]);
    kernel.add(lock, STRUCT, 8, &[&[next, 1, 0]]);
    let mut excerpt = Writer::new();
    let [lock, list_head] = ["lock", "list_head"].map(|name| excerpt.string(name));
    excerpt.add(list_head, STRUCT, 16, &[]);
    excerpt.add(lock, STRUCT, 24, &[]);
    let mut module = Writer::on_top_of(&excerpt);
    let [gate, all] = ["gate", "all"].map(|name| module.string(name));
    module.add(gate, STRUCT, 40, &[&[all, 1, 0], &[lock, 2, 128]]);

    let sandbox = Sandbox::default();
    for (name, btf) in [("kernel", kernel), ("excerpt", excerpt), ("module", module)] {
        sandbox.write(name, btf.bytes());
    }
    sandbox
        .write("a.c", r#"char info[] __attribute__((section(".modinfo"))) = "name=gate"; int main(void) {}"#);
    sandbox.run("gcc", &["-o", "vmlinux", "a.c"]);
    sandbox.run("gcc", &["-c", "-o", "program", "a.c"]);
    sandbox.run("objcopy", &["--add-section", ".BTF=kernel", "vmlinux"]);
    sandbox
        .run("objcopy", &["--add-section", ".BTF=module", "--add-section", ".BTF.base=excerpt", "program"]);
    let with_kernel = |name| outline(&only(&sandbox, name, &["-E", "--vmlinux", "vmlinux"]), BITS);
    assert_eq!(with_kernel("list_head"), "next@0+64 prev@64+64");
    // This kernel's lock has another size, so its members are not the module's.
    assert_eq!(with_kernel("gate"), "all@0+128{next@0+64 prev@64+64} lock@128+192");
    assert_eq!(outline(&only(&sandbox, "gate", &["-E"]), BITS), "all@0+128 lock@128+192");
    sandbox.error(&["layout", "list_head", "-b", "program"], 1);
}

#[test]
fn later_kinds_are_stepped_over() {
    let mut btf = Writer::new();
    let [int, wide, field] = ["int", "wide", "field"].map(|name| btf.string(name));
    btf.words.extend([0, 20 << 24 | 2, 8, 0, 0, 0]);
    btf.words.extend([0, 21 << 24 | 1, 0, 1]);
    btf.words.extend([0, 22 << 24 | 0x1_0001, 0].into_iter().chain(vec![0; 3 * 0x1_0001]));
    btf.add(int, INTEGER, 4, &[&[32]]);
    btf.add(wide, STRUCT, 4, &[&[field, 4, 0]]);
    let sandbox = Sandbox::default();
    sandbox.write("program", btf.bytes());
    assert_eq!(outline(&only(&sandbox, "wide", &[]), BITS), "field@0+32");

    // A kind that only a layout section explains. Five bits of its number would make it a struct.
    const KIND: usize = 36;
    btf.words.splice(..6, [0, (KIND as u32) << 24 | 2, 0, 0, 0, 0, 0, 0]);
    let mut bytes = btf.bytes();
    sandbox.write("program", &bytes);
    assert!(sandbox.error(&["layout", "wide", "-b", "program"], 1).contains("unknown kind 36"));
    let mut layouts = [0u32; KIND + 1];
    (layouts[21], layouts[22], layouts[KIND]) = (4 << 8, 12 << 8, 8 << 8 | 4);
    let place = [bytes.len() as u32 - 24, 4 * layouts.len() as u32];
    bytes[4] = 32;
    bytes.splice(24..24, place.into_iter().flat_map(u32::to_le_bytes));
    bytes.extend(layouts.into_iter().flat_map(u32::to_le_bytes));
    sandbox.write("program", bytes);
    assert_eq!(outline(&only(&sandbox, "wide", &[]), BITS), "field@0+32");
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
