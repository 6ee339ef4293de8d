use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn mapping(start: u64, length: u64, offset: u64, name: &str) -> Mapping<'_> {
    Mapping { start, length, offset, name: name.as_bytes(), executable: true, ..Mapping::default() }
}

fn described(spaces: &AddressSpaces, location: Option<Location>) -> Option<(&str, u64)> {
    location.map(|location| (spaces.file(location.file).path.to_str().unwrap(), location.offset))
}

#[test]
fn a_child_keeps_its_own_copy_until_it_execs() {
    let mut spaces = AddressSpaces::new();
    spaces.map(1, &mapping(0x1000, 0x1000, 0x3000, "/a"));
    spaces.fork(1, 2);
    spaces.fork(2, 2);
    spaces.map(1, &mapping(0x1000, 0x1000, 0, "/b"));
    assert_eq!(described(&spaces, spaces.lookup(1, 0x1010)), Some(("/b", 0x10)));
    assert_eq!(described(&spaces, spaces.lookup(2, 0x1010)), Some(("/a", 0x3010)));
    spaces.exec(2);
    assert_eq!(spaces.lookup(2, 0x1010), None);
}

#[test]
fn a_reused_pid_starts_afresh() {
    let mut spaces = AddressSpaces::new();
    spaces.map(2, &mapping(0x1000, 0x1000, 0, "/old"));
    spaces.fork(1, 2);
    assert_eq!(spaces.lookup(2, 0x1000), None);
}

#[test]
fn two_builds_at_one_path_are_two_files() {
    let mut spaces = AddressSpaces::new();
    let build = |build_id| Mapping { build_id, ..mapping(0x1000, 0x1000, 0, "/a") };
    let first = spaces.map(1, &build(&[1, 1]));
    assert_ne!(spaces.map(2, &build(&[2, 2])), first);
    assert_eq!(spaces.map(3, &build(&[1, 1])), first);
}

#[test]
fn a_listed_build_id_applies_before_and_after_the_mapping() {
    let mut spaces = AddressSpaces::new();
    spaces.set_build_id(b"/a", &[1, 1]);
    let a = spaces.map(1, &mapping(0x1000, 0x1000, 0, "/a"));
    let kernel = spaces.map_kernel(&mapping(0x8000, 0x1000, 0x8000, "[kernel.kallsyms]_text"));
    spaces.set_build_id(b"[kernel.kallsyms]", &[2, 2]);
    assert_eq!(spaces.file(a).build_id, BuildId::new(&[1, 1]));
    assert_eq!(spaces.file(kernel).build_id, BuildId::new(&[2, 2]));
}

#[test]
fn names_say_what_is_behind_a_mapping() {
    for (name, executable, backing) in [
        ("/usr/bin/a", true, Backing::File),
        ("//anon", true, Backing::Jit),
        ("/memfd:doublemapper (deleted)", true, Backing::Jit),
        ("[heap]", false, Backing::Anonymous),
        ("/dev/zero (deleted)", false, Backing::Anonymous),
        ("[stack]", false, Backing::Stack),
        ("[vdso]", true, Backing::Vdso),
    ] {
        assert_eq!(Backing::in_process(name, executable), backing, "{name}");
    }
    for (name, backing) in [
        ("[kernel.kallsyms]_stext", Backing::Kernel),
        ("[xfs]", Backing::Module),
        ("[bpf_testmod]", Backing::Module),
        ("/lib/modules/6.12/kernel/fs/xfs/xfs.ko.xz", Backing::Module),
        ("bpf_prog_6deef7357e7b4530_filter", Backing::Bpf),
        ("ftrace_trampoline", Backing::KernelGenerated),
    ] {
        assert_eq!(Backing::in_kernel(name), backing, "{name}");
    }
}

#[test]
fn a_module_ends_where_the_next_begins_in_either_order() {
    let modules = [mapping(0x1000, 0x9000, 0, "[low]"), mapping(0x3000, 0x1000, 0, "[high]")];
    for order in [[0, 1], [1, 0]] {
        let mut spaces = AddressSpaces::new();
        for index in order {
            spaces.map_kernel(&modules[index]);
        }
        assert_eq!(described(&spaces, spaces.lookup_kernel(0x2000)), Some(("[low]", 0x1000)));
        assert_eq!(described(&spaces, spaces.lookup_kernel(0x3008)), Some(("[high]", 8)));
        assert_eq!(spaces.lookup_kernel(0x5000), None);
    }
}

#[test]
fn generated_code_is_there_until_it_is_freed() {
    let mut spaces = AddressSpaces::new();
    spaces.map_kernel(&mapping(0x1000, 0x9000, 0, "[xfs]"));
    spaces.map_kernel(&mapping(0x5000, 0x100, 0, "bpf_prog_1"));
    assert_eq!(described(&spaces, spaces.lookup_kernel(0x5004)), Some(("bpf_prog_1", 4)));
    spaces.unmap_kernel(0x5000, 0x100);
    assert_eq!(described(&spaces, spaces.lookup_kernel(0x5004)), Some(("[xfs]", 0x4004)));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_latest_mapping_of_each_address_wins(
        maps in prop::collection::vec((0..60u64, 0..30u64, any::<u64>()), 0..12),
    ) {
        let mut spaces = AddressSpaces::new();
        let mut expected = [None; 90];
        for (index, (start, length, offset)) in maps.into_iter().enumerate() {
            let file = spaces.map(1, &mapping(start, length, offset, &format!("/{index}")));
            for distance in 0..length {
                let offset = offset.wrapping_add(distance);
                expected[(start + distance) as usize] = Some(Location { file, offset, shared: false });
            }
        }
        for (address, expected) in (0..).zip(expected) {
            prop_assert_eq!(spaces.lookup(1, address), expected);
        }
    }
}
