//! What sysfs and procfs say that a machine can count.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs;
use std::path::Path;
use std::str::FromStr;

use crate::error::Error;

const MAX_CPU: u32 = 1 << 16;

/// A set of CPUs, written as in `0-3,8`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuList(pub(crate) BTreeSet<u32>);

impl CpuList {
    fn online(root: &Path) -> Self {
        let listed = text(root.join("sys/devices/system/cpu/online")).and_then(|list| list.parse().ok());
        listed.unwrap_or_else(|| Self((0..crate::sys::online_cpu_count()).collect()))
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }
}

impl FromStr for CpuList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last) = (first.trim().parse::<u32>().ok()?, last.trim().parse().ok()?);
            (first <= last && last < MAX_CPU).then_some((first, last))
        };
        let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
        let mut ranges = ranges.ok_or_else(|| Error::Usage("a list of CPUs looks like 0-3,8".into()))?;
        // Each CPU is visited once, however often the ranges repeat it.
        ranges.sort_unstable();
        let mut cpus = Vec::new();
        for (first, last) in ranges {
            cpus.extend(cpus.last().map_or(first, |&highest: &u32| first.max(highest + 1))..=last);
        }
        Ok(Self(cpus.into_iter().collect()))
    }
}

impl fmt::Display for CpuList {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let cpus: Vec<u32> = self.0.iter().copied().collect();
        let runs = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.write_str(&runs.collect::<Vec<_>>().join(","))
    }
}

/// A performance monitoring unit: one folder of `/sys/bus/event_source/devices`.
#[derive(Clone, Debug)]
pub(crate) struct Pmu {
    pub name: String,
    pub number: u32,
    /// Whether it counts a core's instructions, and so has the generic hardware events.
    pub is_core: bool,
    /// The CPUs that have it, if not all do.
    pub cpus: Option<CpuList>,
    /// Where each term goes, such as `umask` to `config:8-15`.
    pub formats: BTreeMap<String, String>,
    pub events: BTreeMap<String, String>,
    pub capabilities: BTreeMap<String, String>,
}

impl Pmu {
    fn read(folder: &Path) -> Option<Self> {
        let name = folder.file_name()?.to_str()?.to_owned();
        let cpus = text(folder.join("cpus"));
        let mut events = texts(&folder.join("events"));
        // `NAME.scale` and `NAME.unit` describe an event.
        events.retain(|name, _| !name.contains('.'));
        Some(Self {
            number: text(folder.join("type"))?.parse().ok()?,
            is_core: name == "cpu" || cpus.is_some(),
            // For most PMUs, `cpumask` names the one CPU on which to open a counter that all share.
            cpus: cpus
                .or_else(|| text(folder.join("cpumask")).filter(|_| crate::aarch64::is_trace(&name)))
                .map(|cpus| cpus.parse().unwrap_or_default()),
            formats: texts(&folder.join("format")),
            capabilities: texts(&folder.join("caps")),
            events,
            name,
        })
    }
}

/// A machine's PMUs, CPUs and sampling settings.
#[derive(Clone, Debug)]
pub struct Host {
    pub(crate) pmus: Vec<Pmu>,
    pub(crate) online: CpuList,
    pub(crate) cpu_info: BTreeMap<String, String>,
    /// As perf spells it: the vendor, family, model and stepping, or Arm's main ID register.
    pub(crate) cpu_id: Option<String>,
    settings: BTreeMap<&'static str, i64>,
}

impl Host {
    /// The kernel settings that bear on sampling.
    pub(crate) const SETTINGS: [&str; 4] =
        ["perf_event_paranoid", "kptr_restrict", "perf_event_max_sample_rate", "perf_event_mlock_kb"];

    /// Reads the `sys` and `proc` folders under `root`. What is missing counts as not there.
    pub fn read(root: &Path) -> Self {
        let folders = fs::read_dir(root.join("sys/bus/event_source/devices")).into_iter().flatten().flatten();
        let mut pmus: Vec<_> = folders.filter_map(|entry| Pmu::read(&entry.path())).collect();
        pmus.sort_by_key(|pmu| pmu.number);
        let cpu_info = text(root.join("proc/cpuinfo")).unwrap_or_default();
        let first_cpu = cpu_info.lines().map_while(|line| line.split_once(':'));
        let setting = |name| Some((name, text(root.join("proc/sys/kernel").join(name))?.parse().ok()?));
        let cpu_info: BTreeMap<String, String> =
            first_cpu.map(|(key, value)| (key.trim().into(), value.trim().into())).collect();
        let parts = ["vendor_id", "cpu family", "model", "stepping"].map(|key| cpu_info.get(key).cloned());
        let main_id = || text(root.join("sys/devices/system/cpu/cpu0/regs/identification/midr_el1"));
        Self {
            pmus,
            online: CpuList::online(root),
            cpu_id: parts
                .into_iter()
                .collect::<Option<Vec<_>>>()
                .map(|parts| parts.join(","))
                .or_else(main_id),
            cpu_info,
            settings: Self::SETTINGS.into_iter().filter_map(setting).collect(),
        }
    }

    pub(crate) fn setting(&self, name: &str) -> Option<i64> {
        self.settings.get(name).copied()
    }

    pub(crate) fn pmu(&self, name: &str) -> Option<&Pmu> {
        self.pmus.iter().find(|pmu| pmu.name == name)
    }

    /// One for each type of core that has a CPU online.
    pub(crate) fn cores(&self) -> impl Iterator<Item = &Pmu> {
        self.pmus.iter().filter(|pmu| pmu.is_core && !self.cpus_of(pmu).0.is_empty())
    }

    pub(crate) fn cpus_of(&self, pmu: &Pmu) -> CpuList {
        pmu.cpus.as_ref().unwrap_or(&self.online).intersection(&self.online)
    }

    /// The CPUs that have come online since the machine was read, if any.
    pub(crate) fn newly_online(&self, root: &Path) -> Option<CpuList> {
        Some(CpuList(&CpuList::online(root).0 - &self.online.0)).filter(|cpus| !cpus.0.is_empty())
    }

    /// What to change so that the kernel permits what needs `perf_event_paranoid` at `level`.
    pub(crate) fn permission_remedy(&self, level: i64) -> String {
        match self.setting("perf_event_paranoid") {
            Some(now) if now > level => {
                // Levels above 2 are Debian's and Ubuntu's, where CAP_PERFMON is not enough.
                let capability = if now > 2 { "CAP_SYS_ADMIN" } else { "CAP_PERFMON" };
                format!(
                    "kernel.perf_event_paranoid is {now}; run `sudo sysctl kernel.perf_event_paranoid={level}`, \
                     or record as root or with {capability}"
                )
            }
            _ => "record as root or with CAP_PERFMON; in a container, its seccomp profile must also allow \
                  perf_event_open (Docker: --cap-add PERFMON)"
                .into(),
        }
    }
}

/// A small file's contents, trimmed.
pub(crate) fn text(path: impl AsRef<Path>) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).trim().to_owned())
}

fn texts(folder: &Path) -> BTreeMap<String, String> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.filter_map(|file| Some((file.file_name().into_string().ok()?, text(file.path())?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpus_that_come_online_are_noticed() {
        let tree = tempfile::tempdir().unwrap();
        let folder = tree.path().join("sys/devices/system/cpu");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("online"), "0-1,4").unwrap();
        let machine = Host::read(tree.path());
        assert_eq!(machine.newly_online(tree.path()), None);
        fs::write(folder.join("online"), "0-3").unwrap();
        assert_eq!(machine.newly_online(tree.path()).unwrap().to_string(), "2-3");
    }

    #[test]
    fn cpu_lists_print_as_ranges() {
        assert_eq!("8,0-2,3,10-11".parse::<CpuList>().unwrap().to_string(), "0-3,8,10-11");
        assert_eq!(["0-65535"; 50_000].join(",").parse::<CpuList>().unwrap().to_string(), "0-65535");
        for bad in ["", "3-1", "a", "1,", "0-4000000000"] {
            assert!(bad.parse::<CpuList>().is_err(), "{bad}");
        }
    }
}
