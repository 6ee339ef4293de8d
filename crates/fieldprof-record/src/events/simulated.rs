//! Machines that are not at hand: sysfs trees from `testdata/record/machines`, and a stand-in for the
//! kernel that refuses what Linux 6.12 does.

use std::fs;
use std::path::Path;

use fieldprof_perfdata::Attr;
use fieldprof_perfdata::abi::flag::*;
use fieldprof_perfdata::abi::{pmu, read, sample as field};

use super::{Plan, Planner, Probe, Refusal};
use crate::{Host, Options};

pub struct Simulated {
    pub machine: Host,
    pub max_precise: u8,
    /// -1 stands for a user with CAP_PERFMON.
    pub paranoid: i64,
    /// Like Linux 5.4: no build ids, weight structs, loss counts or inherited reads.
    pub is_old: bool,
    pub is_locked_down: bool,
    /// Whether another program is using SPE.
    pub is_busy: bool,
}

/// Each line of a tree is `PATH:CONTENTS`.
pub fn machine(name: &str) -> Simulated {
    let tree =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../testdata/record/machines/{name}.txt"));
    let root = tempfile::tempdir().unwrap();
    for (path, contents) in
        fs::read_to_string(tree).unwrap().lines().map(|line| line.split_once(':').unwrap())
    {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{contents}\n")).unwrap();
    }
    let machine = Host::read(root.path());
    Simulated {
        max_precise: if machine.pmu("ibs_op").is_some() { 0 } else { 3 },
        machine,
        paranoid: -1,
        is_old: false,
        is_locked_down: false,
        is_busy: false,
    }
}

impl Probe for Simulated {
    fn try_open(&self, group: &[Attr], cpu: u32, whole_cpu: bool) -> Result<(), Refusal> {
        let refuse = |condition: bool, errno| if condition { Err(Refusal(errno)) } else { Ok(()) };
        let (attr, before) = group.split_last().unwrap();
        let (samples, precise) = (attr.period_or_frequency > 0, attr.precise_ip());
        let is_new = attr.has(BUILD_ID)
            || attr.samples(field::WEIGHT_STRUCT)
            || attr.read_format & read::LOST != 0
            || (attr.has(INHERIT) && attr.samples(field::READ));
        refuse(self.is_old && is_new, libc::EINVAL)?;
        refuse(self.is_locked_down && attr.samples(field::REGS_INTR), libc::EPERM)?;
        let sees_kernel = !attr.has(EXCLUDE_KERNEL)
            || (attr.samples(field::CALLCHAIN) && !attr.has(EXCLUDE_CALLCHAIN_KERNEL));
        let allowed_up_to = if whole_cpu { 0 } else { 1 + i64::from(!sees_kernel) };
        refuse(self.paranoid > allowed_up_to, libc::EACCES)?;
        refuse(!before.is_empty() && attr.has(PINNED | EXCLUSIVE), libc::EINVAL)?;

        let is_generic = matches!(attr.pmu, pmu::HARDWARE | pmu::HW_CACHE);
        let number = if is_generic { (attr.config >> 32).max(pmu::RAW.into()) as u32 } else { attr.pmu };
        let pmu = self.machine.pmus.iter().find(|pmu| pmu.number == number).ok_or(Refusal(libc::ENOENT))?;
        refuse(!self.machine.cpus_of(pmu).0.contains(&cpu), libc::ENOENT)?;
        let has_excludes = attr.has(EXCLUDE_USER | EXCLUDE_KERNEL | EXCLUDE_HV | EXCLUDE_GUEST);
        match pmu.name.as_str() {
            "software" | "breakpoint" => Ok(()),
            "msr" => refuse(has_excludes || samples, libc::EINVAL),
            "arm_spe_0" => {
                refuse(attr.has(FREQ) || !samples, libc::EINVAL).and(refuse(self.is_busy, libc::EBUSY))
            }
            "ibs_op" => {
                refuse(has_excludes || (!attr.has(FREQ) && attr.period_or_frequency % 16 != 0), libc::EINVAL)
            }
            // AMD hands precise cycles to IBS.
            _ if precise > 0 && self.machine.pmu("ibs_op").is_some() => {
                refuse(precise > 2 || has_excludes, libc::EINVAL)
            }
            _ => {
                refuse(precise > self.max_precise, libc::EOPNOTSUPP)?;
                refuse((precise > 0 && !samples) || before.len() >= 8, libc::EINVAL)?;
                let has_slots = pmu.events.contains_key("slots");
                let is_led_by_slots =
                    before.first().is_some_and(|it| it.config == 0x400 && it.period_or_frequency == 0);
                refuse(
                    has_slots && attr.config & 0x80ff == 0x8000 && (samples || !is_led_by_slots),
                    libc::EINVAL,
                )?;
                let needs_aux = pmu.events.contains_key("mem-loads-aux")
                    && attr.config == 0x1cd
                    && attr.samples(field::DATA_SRC);
                refuse(needs_aux && !before.iter().any(|it| it.config == 0x8203), libc::ENODATA)
            }
        }
    }
}

impl Simulated {
    pub fn plan_with(&self, change: impl FnOnce(&mut Options)) -> Result<Plan, String> {
        let mut options = Options::default();
        change(&mut options);
        Planner::new(&self.machine, self, &options)
            .and_then(|planner| planner.plan())
            .map_err(|error| error.to_string())
    }

    pub fn plan(&self, events: &str) -> Result<Plan, String> {
        self.plan_with(|options| options.events = events.parse().unwrap_or_default())
    }
}
