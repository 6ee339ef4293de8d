//! Completes a group's attributes, and steps each member down until the kernel accepts it.

use std::io;

use fieldprof_perfdata::abi::{flag, pmu, sample};
use fieldprof_perfdata::{Attr, Event};

use super::generic;
use super::member::{Member, set_field};
use super::plan::PlannedGroup;
use super::resolve::Group;
use super::support::{Probe, Refusal, Support, sampled_registers};
use super::syntax::{Modifiers, Term};
use crate::error::Error;
use crate::host::Host;
use crate::options::{Options, Rate};
use crate::{aarch64, x86_64};

/// A prime, so as not to keep step with the kernel's tick or a program's own timers. A timer
/// interrupt costs a virtual machine up to 20 µs, so this takes under 3% of the program's time.
const DEFAULT_FREQUENCY: u64 = 1201;
/// Enough to reach the return address from inside `memcpy` or a lock's slow path.
const STACK_BYTES: u32 = 1088;
/// The kernel fires no timer more often than once in this many nanoseconds.
pub const SHORTEST_TIMER: u64 = 10_000;
const EXCLUDES: u64 = flag::EXCLUDE_USER
    | flag::EXCLUDE_KERNEL
    | flag::EXCLUDE_HV
    | flag::EXCLUDE_IDLE
    | flag::EXCLUDE_HOST
    | flag::EXCLUDE_GUEST;

/// Why events cannot be recorded.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The error says what to do.
    Explained(Error),
    /// This machine lacks them, for this cause; other events are the way out.
    Lacking(String),
}

impl Failure {
    /// Why, for a text that has named the events.
    pub fn cause(self) -> String {
        let message = Error::from(self).to_string();
        let cause = message.strip_prefix("cannot record ").and_then(|rest| rest.split_once(": "));
        cause.map_or(message.as_str(), |parts| parts.1).to_owned()
    }

    fn with_remedy(message: String) -> Self {
        Self::Explained(Error::Unavailable(message))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Unavailable(cause) => Self::Lacking(cause),
            mistake => Self::Explained(mistake),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Explained(error) => error,
            Failure::Lacking(cause) => Self::Unavailable(cause),
        }
    }
}

/// Plans recordings for one machine and one set of options.
pub(crate) struct Planner<'a> {
    pub machine: &'a Host,
    pub options: &'a Options,
    pub probe: &'a dyn Probe,
    pub support: Support,
    /// Whether these were both asked for and permitted.
    pub kernel: bool,
    pub whole_cpus: bool,
}

impl<'a> Planner<'a> {
    pub fn new(machine: &'a Host, probe: &'a dyn Probe, options: &'a Options) -> Result<Self, Error> {
        let support = Support::find(machine, probe)?;
        let kernel = (options.kernel || options.wants_cpus()) && support.kernel;
        Ok(Self {
            machine,
            options,
            probe,
            support,
            kernel,
            whole_cpus: options.wants_cpus() && support.whole_cpus,
        })
    }

    /// What lets a reader match any record with its event, thread and time.
    pub(super) fn add_common_fields(&self, attr: &mut Attr) {
        attr.set(flag::SAMPLE_ID_ALL, true);
        attr.sample_type |= sample::IDENTIFIER | sample::IP | sample::TID | sample::TIME | sample::CPU;
        attr.read_format = self.support.read_format;
        // Allocations are merged with samples by time, and the kernel's usual clock cannot be read from here.
        if self.options.heap {
            attr.set(flag::USE_CLOCKID, true);
            attr.clock = libc::CLOCK_MONOTONIC_RAW as u32;
        }
    }

    pub(super) fn follows_children(&self) -> bool {
        !self.whole_cpus && (self.options.threads.is_empty() || !self.options.processes.is_empty())
    }

    pub(super) fn highest_frequency(&self) -> u64 {
        self.machine.setting("perf_event_max_sample_rate").map_or(100_000, |rate| rate.max(1) as u64)
    }

    pub(super) fn negotiate(
        &self,
        group: &Group,
        warnings: &mut Vec<String>,
    ) -> Result<PlannedGroup, Failure> {
        let members = &group.members;
        let is_trace = members.iter().any(Member::is_trace);
        if is_trace && members.len() > 1 {
            return Err(Error::Usage("an Arm SPE event cannot be part of a group".into()).into());
        } else if is_trace && self.options.heap {
            return Err(Error::Usage(
                "--heap cannot go with Arm SPE, whose samples come too late to meet their blocks".into(),
            )
            .into());
        }
        let is_read = !is_trace
            && members.iter().any(|member| member.modifiers.read_group || x86_64::only_counts(member));
        let mut negotiation = Negotiation {
            planner: self,
            cpu: group.cpus.0.first().copied().unwrap_or(0),
            is_read,
            inherits: self.follows_children() && (!is_read || self.support.inherited_reads),
            accepted: Vec::new(),
        };
        let (mut has_sampler, mut wants_kernel) = (false, false);
        for member in members {
            let may_sample =
                !member.is_helper && !x86_64::only_counts(member) && !generic::never_fires(&member.attr);
            let attr =
                negotiation.settle(member, may_sample && !(is_read && has_sampler), members.len() > 1)?;
            if attr.period_or_frequency > 0 {
                has_sampler = true;
                wants_kernel |= self.levels(member).1;
            } else if !is_read && !member.is_helper && members.len() > 1 {
                warnings.push(format!(
                    "{} cannot sample; add :S to its group to read it with each sample",
                    member.name
                ));
            }
            negotiation.accepted.push(attr);
        }
        if !has_sampler {
            let names: Vec<_> = members.iter().map(|member| member.name.as_str()).collect();
            let subject = if let [name] = names[..] {
                format!("{name} cannot")
            } else {
                format!("no member of {{{}}} can", names.join(","))
            };
            return Err(Failure::with_remedy(format!(
                "{subject} sample; count it in a group with an event that can, as in -e '{{{},cpu-clock}}:S'",
                names.join(",")
            )));
        }
        if self.follows_children() && !negotiation.inherits {
            let warning = "before Linux 6.12 new threads and processes do not inherit a group with :S, so they \
                           are not sampled; use -a, or -p once they have started";
            warnings.push(warning.into());
        }
        let is_exact = |(member, attr): (&Member, &Attr)| {
            attr.period_or_frequency > 0 && x86_64::is_always_precise(member)
        };
        Ok(PlannedGroup {
            is_always_precise: members.iter().zip(&negotiation.accepted).any(is_exact),
            events: members
                .iter()
                .zip(negotiation.accepted)
                .map(|(member, attr)| Event::new(&member.name, attr))
                .collect(),
            cpus: group.cpus.clone(),
            wants_kernel,
            is_trace,
            is_tracker: false,
        })
    }

    /// Whether to count in user space, in the kernel and in the hypervisor.
    fn levels(&self, member: &Member) -> (bool, bool, bool) {
        let Modifiers { user, kernel, hypervisor, .. } = member.modifiers;
        if user || kernel || hypervisor {
            return (user, kernel && (self.support.kernel || !user), hypervisor);
        }
        (true, self.kernel || generic::is_kernel_only(&member.attr), false)
    }

    /// The rate asked for, within what the kernel and the event allow.
    fn rate(&self, member: &Member) -> Rate {
        let event = Event::new("", member.attr.clone());
        let is_discrete = matches!(member.attr.pmu, pmu::SOFTWARE | pmu::BREAKPOINT) && !event.is_timer();
        let default = if is_discrete { Rate::Period(1) } else { Rate::Frequency(DEFAULT_FREQUENCY) };
        match member.rate.or(self.options.rate).unwrap_or(default) {
            Rate::Frequency(frequency) => Rate::Frequency(frequency.min(self.highest_frequency())),
            Rate::Period(..SHORTEST_TIMER) if event.is_timer() => Rate::Period(SHORTEST_TIMER),
            Rate::Period(period) => {
                Rate::Period(period.min(i64::MAX as u64 - 15).next_multiple_of(x86_64::period_step(member)))
            }
        }
    }
}

struct Negotiation<'a> {
    planner: &'a Planner<'a>,
    cpu: u32,
    is_read: bool,
    inherits: bool,
    accepted: Vec<Attr>,
}

impl Negotiation<'_> {
    /// The best attributes with which `member` joins those before it. They have no period if it only counts.
    fn settle(&self, member: &Member, samples: bool, is_grouped: bool) -> Result<Attr, Failure> {
        let count = || self.open(member, self.attr(member, None));
        if !samples {
            return count().map_err(|refusal| self.explain(member, refusal));
        }
        if let Some(pmu) = member.pmu.filter(|_| member.is_trace()) {
            let period = aarch64::period(pmu, member.rate.or(self.planner.options.rate));
            let attr = Attr { period_or_frequency: period, ..self.attr(member, None) };
            let opened =
                self.planner.probe.try_open(std::slice::from_ref(&attr), self.cpu, self.planner.whole_cpus);
            return opened.map(|()| attr).map_err(|refusal| self.explain(member, refusal));
        }
        let least = member.modifiers.precise.max(x86_64::needs_precision(member).into());
        let is_flexible = member.modifiers.most_precise || (least > 0 && member.modifiers.precise == 0);
        let is_hardware = !matches!(member.attr.pmu, pmu::SOFTWARE | pmu::BREAKPOINT);
        // The kernel lets software events claim any precision.
        if !is_hardware && least > 0 && !Event::new("", member.attr.clone()).is_exact_by_nature() {
            return Err(imprecise(member, 0));
        }
        let most = match (is_hardware, is_flexible) {
            (false, _) => 0,
            (true, true) => x86_64::most_precision(member).max(least),
            (true, false) => least,
        };
        let least = least.min(most);

        let at = |level| self.open(member, self.attr(member, Some(level)));
        let mut refusal = Refusal(libc::EINVAL);
        for level in (least..=most).rev() {
            match at(level) {
                Ok(attr) => return Ok(attr),
                Err(error) => refusal = error,
            }
        }
        if let Some(level) =
            (u8::from(x86_64::needs_precision(member))..least).rev().find(|&level| at(level).is_ok())
        {
            return Err(imprecise(member, level));
        }
        // Some PMUs only count. On its own, such an event is reported by the group.
        let may_count =
            is_hardware && least == 0 && (is_grouped || !member.pmu.is_some_and(|pmu| pmu.is_core));
        may_count.then(count).and_then(Result::ok).ok_or_else(|| self.explain(member, refusal))
    }

    /// Some PMUs cannot tell privilege levels apart, and refuse to be asked.
    fn open(&self, member: &Member, mut attr: Attr) -> Result<Attr, Refusal> {
        let try_open = |attr: &Attr| {
            let group = [self.accepted.as_slice(), std::slice::from_ref(attr)].concat();
            self.planner.probe.try_open(&group, self.cpu, self.planner.whole_cpus).map(|()| attr.clone())
        };
        let may_lack_filters = x86_64::may_lack_filters(self.planner.machine, member, attr.precise_ip() > 0);
        match try_open(&attr) {
            Err(first @ Refusal(libc::EINVAL | libc::EOPNOTSUPP)) if may_lack_filters => {
                let mut filtered = attr.clone();
                filtered.set(flag::EXCLUDE_HV | flag::EXCLUDE_GUEST, false);
                let term = Term { key: x86_64::FILTER_TERM.into(), value: None };
                if set_field(&mut filtered, member.pmu, &term).is_ok() {
                    return try_open(&filtered);
                }
                attr.set(EXCLUDES, false);
                // Of such PMUs only IBS is known to sample, so for others permission may not be what is missing.
                let would_work = attr.period_or_frequency == 0
                    || attr.precise_ip() > 0
                    || x86_64::is_always_precise(member);
                try_open(&attr)
                    .map_err(|refusal| if refusal.is_permission() && !would_work { first } else { refusal })
            }
            result => result,
        }
    }

    /// With a `precision` the member samples; without, it only counts.
    fn attr(&self, member: &Member, precision: Option<u8>) -> Attr {
        let (planner, modifiers, mut attr) = (self.planner, member.modifiers, member.attr.clone());
        let (user, kernel, hypervisor) = planner.levels(member);
        let leads = self.accepted.is_empty();
        attr.set(flag::EXCLUDE_USER, !user);
        attr.set(flag::EXCLUDE_KERNEL, !kernel);
        attr.set(flag::EXCLUDE_HV, !hypervisor);
        attr.set(flag::EXCLUDE_IDLE, modifiers.non_idle);
        attr.set(flag::EXCLUDE_HOST, modifiers.guest && !modifiers.host);
        attr.set(flag::EXCLUDE_GUEST, !modifiers.guest);
        attr.set(flag::PINNED, leads && modifiers.pinned);
        attr.set(flag::EXCLUSIVE, leads && modifiers.exclusive);
        attr.set(flag::DISABLED, leads);
        attr.set(flag::INHERIT, self.inherits);
        planner.add_common_fields(&mut attr);
        if self.is_read {
            attr.sample_type |= sample::READ;
        }
        let Some(precision) = precision else { return attr };

        attr.set_precise_ip(precision);
        match planner.rate(member) {
            // Given a period field, the kernel would sample every software event but a timer's, whatever the period.
            Rate::Period(period) => {
                attr.period_or_frequency = period;
                attr.sample_type |= if Event::new("", attr.clone()).is_timer() { sample::PERIOD } else { 0 };
            }
            Rate::Frequency(frequency) => {
                attr.period_or_frequency = frequency;
                attr.set(flag::FREQ, true);
                attr.sample_type |= sample::PERIOD;
            }
        }
        // The interrupt for a precise sample comes late. Older processors give the sampled instruction's
        // registers only as those of the interrupt, and only a call chain's first frame says where that struck.
        let is_late = precision > 0 || x86_64::is_always_precise(member);
        if let registers @ 1.. = sampled_registers() {
            attr.sample_type |= sample::REGS_USER | sample::STACK_USER;
            (attr.user_registers, attr.user_stack_size) = (registers, STACK_BYTES);
            if (kernel || is_late) && planner.support.interrupt_registers {
                attr.sample_type |= sample::REGS_INTR;
                attr.interrupt_registers = registers;
            }
        }
        let call_chains = planner.options.call_chains;
        if kernel || call_chains || is_late {
            attr.sample_type |= sample::CALLCHAIN;
            attr.set(flag::EXCLUDE_CALLCHAIN_KERNEL, !kernel);
            attr.set(flag::EXCLUDE_CALLCHAIN_USER, !(call_chains || is_late));
            attr.most_frames = u16::from(!(kernel || call_chains));
        }
        let is_generic = attr.pmu == pmu::HARDWARE;
        if x86_64::is_always_precise(member) || (precision > 0 && !is_generic) {
            attr.sample_type |= sample::ADDR | sample::DATA_SRC | planner.support.weight;
        } else if attr.pmu == pmu::BREAKPOINT || Event::new("", attr.clone()).is_exact_by_nature() {
            attr.sample_type |= sample::ADDR;
        }
        attr
    }

    fn explain(&self, member: &Member, refusal: Refusal) -> Failure {
        let (name, machine) = (&member.name, self.planner.machine);
        let is_breakpoint = member.attr.pmu == pmu::BREAKPOINT;
        let cause = match refusal.0 {
            _ if refusal.is_permission() => format!("it is not permitted ({})", machine.permission_remedy(1)),
            libc::ENOSPC if is_breakpoint => "all of the processor's breakpoint registers are in use".into(),
            libc::EINVAL | libc::EOPNOTSUPP if is_breakpoint => {
                "a breakpoint watches 1, 2, 4 or 8 aligned bytes, for w, rw or x".into()
            }
            _ if member.attr.pmu != pmu::SOFTWARE
                && machine.cores().next().is_none()
                && member.pmu.is_none() =>
            {
                "this machine has no hardware counters, as is usual in a virtual machine".into()
            }
            libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP => {
                "this processor or kernel does not support it".into()
            }
            libc::EINVAL if member.pmu.is_some_and(|pmu| !pmu.is_core) && !x86_64::is_always_precise(member) && !member.is_trace() => {
                "the kernel refuses it; most events that are not a core's can only be counted, in a group with :S".into()
            }
            libc::EINVAL if !self.accepted.is_empty() => {
                "the kernel refuses it in this group, which may need more counters than there are".into()
            }
            libc::EBUSY => "another program has exclusive use of the PMU".into(),
            errno => format!("the kernel refuses it: {}", io::Error::from_raw_os_error(errno)),
        };
        let message = format!("cannot record {name}: {cause}");
        if is_breakpoint { Failure::with_remedy(message) } else { Failure::Lacking(message) }
    }
}

/// The failure of an explicit `:p`, with the same event at the `level` that can be had.
fn imprecise(member: &Member, level: u8) -> Failure {
    let name = member.name.as_str();
    let (base, letters) = name.rfind([':', '/']).map_or((name, ""), |end| name.split_at(end + 1));
    let letters = letters.replace(['p', 'P'], "") + &"p".repeat(level.into());
    let separator = if base.ends_with([':', '/']) { "" } else { ":" };
    let alternative = format!("{base}{separator}{letters}");
    Failure::with_remedy(format!(
        "{name} cannot be sampled at precision :{} here; use -e {} instead, or :P for the best on offer",
        "p".repeat(member.modifiers.precise.into()),
        alternative.trim_end_matches(':'),
    ))
}
