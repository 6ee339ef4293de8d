//! What this machine can sample, and what stands in the way of the rest.

use std::path::Path;

use fieldprof_perfdata::abi::{hardware, software};

use crate::events::{Failure, Planner};
use crate::host::Host;
use crate::options::Options;
use crate::session::kernel;
use crate::sys::{self, Kernel};

/// Something that may be sampled.
#[derive(Clone, Debug)]
pub struct Capability {
    pub name: &'static str,
    /// The arguments of `record` that ask for it.
    pub arguments: String,
    /// Why it cannot be had, and what to do; `None` if it can.
    pub obstacle: Option<String>,
}

/// The findings for this machine and this user.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnosis {
    pub kernel: String,
    pub processor: Option<String>,
    /// The kernel settings that bear on sampling.
    pub settings: Vec<(&'static str, i64)>,
    /// What plain `record` samples; or why nothing can be.
    pub default: std::result::Result<String, String>,
    /// Kinds of samples, best first, then wider targets.
    pub capabilities: Vec<Capability>,
    /// The named events that `-e` accepts here.
    pub events: Vec<String>,
}

impl Diagnosis {
    /// Asks the kernel. Nothing is sampled.
    pub fn of_this_machine() -> Self {
        let (machine, options) = (Host::read(Path::new("/")), Options::default());
        let planner = Planner::new(&machine, &Kernel, &options);
        let default = planner.as_ref().map_err(ToString::to_string).and_then(|planner| {
            planner.plan().map(|plan| plan.describe()).map_err(|error| error.to_string())
        });
        Self {
            kernel: sys::system_names().release,
            processor: machine.cpu_info.get("model name").cloned(),
            settings: Host::SETTINGS
                .into_iter()
                .filter_map(|name| Some((name, machine.setting(name)?)))
                .collect(),
            default,
            capabilities: planner.as_ref().map(capabilities).unwrap_or_default(),
            events: planner.as_ref().map(named_events).unwrap_or_default(),
        }
    }
}

fn obstacle(planner: &Planner, events: &str) -> Option<String> {
    let attempt = || planner.attempt(&events.parse()?);
    attempt().err().map(|failure| failure.cause())
}

fn capabilities(planner: &Planner) -> Vec<Capability> {
    let (machine, support) = (planner.machine, planner.support);
    let capability =
        |name, arguments: &str, obstacle| Capability { name, arguments: arguments.into(), obstacle };
    let mut found = Vec::new();
    if planner.memory_events().is_empty() {
        let obstacle = "this machine offers none of Intel PEBS, AMD IBS and Arm SPE";
        found.push(capability("loads and stores", "", Some(obstacle.into())));
    }
    for (name, events) in planner.candidates() {
        found.push(capability(name, &format!("-e {events}"), obstacle(planner, &events)));
    }
    let no_cycles = obstacle(planner, "cycles");
    let imprecise = || match planner.attempt(&"cycles:pP".parse().ok()?).err()? {
        Failure::Explained(_) => Some("this processor or virtual machine has no precise sampling".into()),
        lacking => Some(lacking.cause()),
    };
    found.extend([
        capability("precise cycles", "-e cycles:P", no_cycles.clone().or_else(imprecise)),
        capability("cycles", "-e cycles", no_cycles),
        capability("page faults", "-e page-faults", obstacle(planner, "page-faults")),
    ]);
    let old_kernel = (!support.inherited_reads).then(|| "needs Linux 6.12; until then, use -a or -p".into());
    let hidden = || kernel::Symbols::read().is_none().then(|| kernel::hidden_addresses(machine));
    let privileged =
        |permitted: bool, level| if permitted { hidden() } else { Some(machine.permission_remedy(level)) };
    found.extend([
        capability("inherited groups", "-e '{cpu-clock,page-faults}:S'", old_kernel),
        capability("the kernel", "--kernel", privileged(support.kernel, 1)),
        capability("every process", "-a", privileged(support.whole_cpus, 0)),
    ]);
    found
}

fn named_events(planner: &Planner) -> Vec<String> {
    let generic = hardware::NAMES.iter().chain(software::NAMES).map(|name| name.to_string());
    let mut names: Vec<_> = generic.filter(|name| obstacle(planner, name).is_none()).collect();
    for pmu in planner.machine.cores() {
        names.extend(pmu.events.keys().map(|event| format!("{}/{event}/", pmu.name)));
    }
    names
}
