//! Decides what to record: the events asked for, or else the best that the machine has.

use fieldprof_perfdata::abi::{flag, pmu, read, sample, software};
use fieldprof_perfdata::{Attr, Event};

use super::negotiate::{Failure, Planner};
use super::plan::{Plan, PlannedGroup};
use super::resolve;
use super::syntax::EventList;
use crate::error::{Error, Result};
use crate::options::Rate;
use crate::{aarch64, x86_64};

impl Planner<'_> {
    /// What plain `record` tries, best first: what each is, and its events. Cycles are not among them:
    /// their samples have no data address, and only a timer's registers let it be worked out.
    pub fn candidates(&self) -> Vec<(&'static str, String)> {
        let mut candidates = self.memory_events();
        candidates.push(("the timer", "cpu-clock".into()));
        candidates
    }

    /// Ways to sample memory accesses, best first.
    pub fn memory_events(&self) -> Vec<(&'static str, String)> {
        x86_64::memory_events(self.machine).into_iter().chain(aarch64::memory_events(self.machine)).collect()
    }

    pub fn plan(&self) -> Result<Plan> {
        let mut plan = if self.options.events.0.is_empty() {
            self.best()?
        } else {
            self.attempt(&self.options.events).map_err(|failure| self.with_alternative(failure))?
        };
        self.restrict_cpus(&mut plan)?;
        self.add_tracking(&mut plan);
        // A read of a whole group hides the count of lost samples while an inheriting thread lives.
        if !plan.events().any(|event| event.attr.samples(sample::READ)) {
            let events = plan.groups.iter_mut().flat_map(|group| &mut group.events);
            events.for_each(|event| event.attr.read_format &= !read::GROUP);
        }
        plan.warnings.extend(self.shortfalls(&plan));
        plan.warnings.dedup();
        Ok(plan)
    }

    pub fn attempt(&self, events: &EventList) -> std::result::Result<Plan, Failure> {
        let mut plan = Plan { groups: Vec::new(), whole_cpus: self.whole_cpus, warnings: Vec::new() };
        for group in resolve::resolve(self.machine, events, self.options.load_latency)? {
            plan.groups.push(self.negotiate(&group, &mut plan.warnings)?);
        }
        if plan.groups.iter().filter(|group| group.is_trace).count() > 1 {
            return Err(Error::Usage("a recording can hold only one Arm SPE event".into()).into());
        }
        Ok(plan)
    }

    fn best(&self) -> Result<Plan> {
        let mut refused: Vec<(&str, Failure)> = Vec::new();
        for (what, events) in self.candidates() {
            match self.attempt(&events.parse()?) {
                Ok(mut plan) => {
                    plan.warnings.extend(refused.into_iter().next().map(|(best, failure)| {
                        format!("cannot sample {best}: {}. Going on with {what}", failure.cause())
                    }));
                    return Ok(plan);
                }
                Err(failure) => refused.push((what, failure)),
            }
        }
        Err(refused.pop().expect("the timer is always tried").1.into())
    }

    fn with_alternative(&self, failure: Failure) -> Error {
        let (Failure::Lacking(cause), Ok(best)) = (&failure, self.best()) else { return failure.into() };
        let names: Vec<_> = best.samplers().map(|event| event.name.as_str()).collect();
        Error::Unavailable(format!("{cause}; use -e {}, the best here, or leave out -e", names.join(",")))
    }

    fn restrict_cpus(&self, plan: &mut Plan) -> Result<()> {
        let Some(wanted) = &self.options.cpus else { return Ok(()) };
        let online = &self.machine.online;
        if let Some(cpu) = wanted.0.difference(&online.0).next() {
            return Err(Error::Unavailable(format!("CPU {cpu} is not online; this machine has {online}")));
        }
        plan.groups.iter_mut().for_each(|group| group.cpus = group.cpus.intersection(wanted));
        plan.groups.retain(|group| !group.cpus.0.is_empty());
        if plan.groups.is_empty() {
            return Err(Error::Unavailable(format!("none of the events exists on CPUs {wanted}")));
        }
        Ok(())
    }

    /// One event reports mappings and threads. It must see them all: those made on CPUs, and by
    /// threads, that are not sampled too. If the first event does not, a dummy one is added.
    fn add_tracking(&self, plan: &mut Plan) {
        let first = &plan.groups[0];
        // The kernel switches a trace off while its buffer is full.
        let has_trace = plan.trace().is_some();
        let sees_all = first.cpus == self.machine.online
            && !has_trace
            && self.options.threads.is_empty()
            && (self.whole_cpus || first.events[0].attr.has(flag::INHERIT));
        if !sees_all {
            let mut attr = Attr::new(pmu::SOFTWARE, software::DUMMY);
            attr.flags = flag::DISABLED | flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV;
            attr.set(flag::INHERIT, !self.whole_cpus);
            // Only a privileged trace names its threads.
            attr.set(flag::CONTEXT_SWITCH, has_trace);
            self.add_common_fields(&mut attr);
            plan.groups.push(PlannedGroup {
                events: vec![Event::new("dummy:u", attr)],
                cpus: self.machine.online.clone(),
                wants_kernel: false,
                is_always_precise: false,
                is_trace: false,
                is_tracker: true,
            });
        }
        let unwanted = if plan.wants_kernel() { 0 } else { flag::KSYMBOL };
        let position = if sees_all { 0 } else { plan.groups.len() - 1 };
        let always = flag::MMAP | flag::MMAP2 | flag::MMAP_DATA | flag::COMM | flag::COMM_EXEC | flag::TASK;
        plan.groups[position].events[0].attr.set(always | self.support.tracking_flags & !unwanted, true);
    }

    /// What was asked for and is not got.
    fn shortfalls(&self, plan: &Plan) -> Vec<String> {
        let (options, machine, mut warnings) = (self.options, self.machine, Vec::new());
        let asks_for_kernel =
            options.kernel || options.events.0.iter().flatten().any(|spec| spec.modifiers.kernel);
        if options.wants_cpus() && !self.whole_cpus {
            let place = if self.kernel { "" } else { ", in user space" };
            let remedy = machine.permission_remedy(0);
            warnings.push(format!(
                "sampling whole CPUs is not permitted: {remedy}. Going on with your own processes{place}"
            ));
        } else if asks_for_kernel && !self.support.kernel {
            let remedy = machine.permission_remedy(1);
            warnings
                .push(format!("sampling the kernel is not permitted: {remedy}. Going on with user space"));
        }
        if let Some(Rate::Frequency(frequency)) = options.rate
            && (self.highest_frequency() + 1..u64::MAX).contains(&frequency)
        {
            let highest = self.highest_frequency();
            warnings.push(format!(
                "kernel.perf_event_max_sample_rate lowers the rate from {frequency} to {highest} Hz"
            ));
        }
        if options.load_latency.is_some()
            && plan.trace().is_none()
            && !plan.events().any(|event| event.attr.precise_ip() > 0 && event.attr.config1 != 0)
        {
            warnings.push("--ldlat has no effect: it applies to Intel's load sampling and to Arm SPE, which are not in use".into());
        }
        warnings
    }
}
