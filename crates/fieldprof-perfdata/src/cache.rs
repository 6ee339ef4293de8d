//! The processor's caches, as a recording and sysfs describe them.

use std::path::Path;

/// One cache. The texts are those of sysfs, such as `Data`, `32K` and `0-1`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cache {
    pub level: u32,
    pub line: u32,
    pub sets: u32,
    pub ways: u32,
    pub kind: String,
    pub size: String,
    /// The CPUs that share it.
    pub cpus: String,
}

impl Cache {
    /// Those of this machine's first CPU.
    pub fn of_this_machine() -> Vec<Self> {
        let read = |index: u32| {
            let folder = Path::new("/sys/devices/system/cpu/cpu0/cache").join(format!("index{index}"));
            let text =
                |name| std::fs::read_to_string(folder.join(name)).unwrap_or_default().trim().to_owned();
            let [level, line, sets, ways] =
                ["level", "coherency_line_size", "number_of_sets", "ways_of_associativity"]
                    .map(|name| text(name).parse().unwrap_or(0));
            let [kind, size, cpus] = ["type", "size", "shared_cpu_list"].map(text);
            (level > 0).then_some(Self { level, line, sets, ways, kind, size, cpus })
        };
        (0..).map_while(read).collect()
    }
}
