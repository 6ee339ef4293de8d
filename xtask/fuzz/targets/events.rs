//! Any text as the argument of `-e`, encoded for a processor with two types of core.
#![no_main]

use std::fs;
use std::sync::LazyLock;

use fieldprof_record::{CpuList, EventList, Host};

static MACHINE: LazyLock<Host> = LazyLock::new(|| {
    let root = tempfile::tempdir().unwrap();
    let tree = include_str!("../../../testdata/record/machines/alder-lake.txt");
    for (path, contents) in tree.lines().filter_map(|line| line.split_once(':')) {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    Host::read(root.path())
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(attrs) = text.parse::<EventList>().and_then(|events| MACHINE.encode(&events)) {
        assert!(!attrs.is_empty());
    }
    if let Ok(cpus) = text.parse::<CpuList>() {
        assert_eq!(cpus.to_string().parse::<CpuList>().unwrap(), cpus);
    }
});
