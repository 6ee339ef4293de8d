//! What is in a recording.

use std::collections::BTreeSet;
use std::path::Path;

use fieldprof_perfdata::abi::{flag, sample};
use fieldprof_perfdata::{CpuMode, Event, Header, Precision, Reader, Record, Summary};
use fieldprof_profile::{Build, Profile};
use hashbrown::HashSet;
use serde::Serialize;

use crate::output::csv::cells;
use crate::output::table::{Cell, Column, Table};
use crate::output::{self, Format, text};

#[derive(Default, Serialize)]
pub struct Info {
    samples: u64,
    kernel_samples: Option<u64>,
    lost: u64,
    throttled: u64,
    cpu_ns: Option<u64>,
    unsampled_ns: Option<u64>,
    /// From the first sample to the last.
    seconds: Option<f64>,
    processes: Option<usize>,
    threads: Option<usize>,
    events: Vec<EventInfo>,
    command: Vec<String>,
    recorder: Option<String>,
    host: Option<String>,
    kernel: Option<String>,
    arch: Option<String>,
    cpu: Option<String>,
    cpus: Option<u32>,
    binaries: BTreeSet<Binary>,
    warnings: Vec<String>,
}

#[derive(Default, Serialize)]
struct EventInfo {
    name: String,
    samples: u64,
    /// Those that the kernel marked as exact.
    exact_samples: u64,
    precision: Mix,
    timer: bool,
    /// The rate asked for: one of the two, or neither if the event only counts.
    frequency: Option<u64>,
    period: Option<u64>,
    /// The sum of its samples' periods, or of what was read of it with a group's samples.
    count: u64,
    group: Option<usize>,
    fields: Vec<&'static str>,
}

/// Samples by how far their address can be trusted. Faults are exact without being marked.
#[derive(Clone, Copy, Default, Serialize)]
struct Mix {
    exact: u64,
    constant_skid: u64,
    unknown_skid: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Binary {
    path: String,
    build_id: String,
}

/// What the reader's own summary does not count.
#[derive(Default)]
struct Tally {
    /// Each event's mix, and its total as a member of a group.
    events: Vec<(Mix, Option<u64>)>,
    kernel_samples: u64,
    threads: HashSet<(i32, i32)>,
    last_thread: Option<(i32, i32)>,
}

impl Tally {
    fn event(&mut self, index: usize) -> &mut (Mix, Option<u64>) {
        if index >= self.events.len() {
            self.events.resize(index + 1, Default::default());
        }
        &mut self.events[index]
    }

    fn add(&mut self, record: Record) {
        let Record::Sample(sample) = record else { return };
        let (mix, _) = self.event(sample.event_index);
        *match sample.precision {
            Precision::Exact => &mut mix.exact,
            Precision::ConstantSkid => &mut mix.constant_skid,
            Precision::UnknownSkid => &mut mix.unknown_skid,
        } += 1;
        for counter in sample.counters {
            let total = self.event(counter.event_index).1.get_or_insert(0);
            *total = total.saturating_add(counter.delta);
        }
        self.kernel_samples += u64::from(sample.mode == CpuMode::Kernel);
        let thread = (sample.pid, sample.tid);
        if self.last_thread.replace(thread) != Some(thread) {
            self.threads.insert(thread);
        }
    }
}

pub fn print(info: Info, format: Format) -> anyhow::Result<()> {
    info.warnings.iter().for_each(output::warn);
    match format {
        Format::Text => output::page(&render(&info)),
        Format::Json => output::json::print(&info),
        Format::Csv => output::csv::print_under(
            "name,samples,exact_samples,count",
            info.events.iter().map(|it| cells![it.name, it.samples, it.exact_samples, it.count]),
        ),
    }
}

pub fn of_recording(path: &Path) -> anyhow::Result<Info> {
    let (mut reader, mut tally) = (Reader::open(path)?, Tally::default());
    let summary = reader.read(|record| tally.add(record))?;
    let header = reader.header().clone();
    let binary = |entry: &fieldprof_perfdata::BuildIdEntry| Binary {
        path: entry.path.to_string_lossy().into_owned(),
        build_id: entry.id.to_string(),
    };
    Ok(Info {
        samples: summary.samples(),
        kernel_samples: Some(tally.kernel_samples),
        lost: summary.lost,
        throttled: summary.throttles,
        cpu_ns: summary.cpu_time.map(|time| time.total),
        unsampled_ns: summary.cpu_time.map(|time| time.unsampled),
        seconds: summary.time_range.map(|(first, last)| (last - first) as f64 / 1e9),
        processes: Some(tally.threads.iter().map(|thread| thread.0).collect::<HashSet<_>>().len()),
        threads: Some(tally.threads.len()),
        events: (0..header.events.len())
            .map(|index| event_info(index, &header, &summary, &mut tally))
            .collect(),
        binaries: header.build_ids.iter().map(binary).collect(),
        warnings: summary.warnings.iter().map(ToString::to_string).collect(),
        command: header.command_line,
        recorder: header.recorder_version,
        host: header.hostname,
        kernel: header.os_release,
        arch: header.arch,
        cpu: header.cpu_description,
        cpus: header.cpus_online,
    })
}

/// A saved profile keeps its events and builds, but nothing of the machine or the threads.
pub fn of_profile(profile: Profile) -> Info {
    let event = |event: &fieldprof_profile::Event| EventInfo {
        name: event.name.clone(),
        samples: event.samples,
        exact_samples: event.exact,
        precision: Mix {
            exact: event.exact,
            constant_skid: event.constant_skid,
            unknown_skid: event.unknown_skid(),
        },
        timer: event.is_timer,
        count: event.period,
        ..EventInfo::default()
    };
    let binary = |build: &Build| Some(Binary { path: build.path.clone(), build_id: build.build_id.clone()? });
    Info {
        samples: profile.samples(),
        lost: profile.lost,
        throttled: profile.throttled,
        cpu_ns: (profile.cpu_time > 0).then_some(profile.cpu_time),
        unsampled_ns: (profile.cpu_time > 0).then_some(profile.unsampled_time),
        events: profile.events.iter().map(event).collect(),
        binaries: profile.builds.iter().filter_map(binary).collect(),
        warnings: profile.warnings,
        ..Info::default()
    }
}

fn event_info(index: usize, header: &Header, summary: &Summary, tally: &mut Tally) -> EventInfo {
    let (event, counts, (precision, read)) =
        (&header.events[index], summary.events[index], *tally.event(index));
    let rate = Some(event.attr.period_or_frequency).filter(|&rate| rate > 0 && !event.is_dummy());
    EventInfo {
        name: event.name.clone(),
        samples: counts.samples,
        exact_samples: counts.exact_ip_samples,
        precision,
        timer: event.is_timer(),
        frequency: rate.filter(|_| event.attr.has(flag::FREQ)),
        period: rate.filter(|_| !event.attr.has(flag::FREQ)),
        count: read.unwrap_or(counts.period),
        group: header.group_of(index).map(|group| group.leader),
        fields: if rate.is_some() { fields(event) } else { Vec::new() },
    }
}

/// The optional parts of a sample that some command has a use for.
fn fields(event: &Event) -> Vec<&'static str> {
    let all = [
        (sample::TIME, "time"),
        (sample::CPU, "cpu"),
        (sample::ADDR, "address"),
        (sample::WEIGHT | sample::WEIGHT_STRUCT, "latency"),
        (sample::DATA_SRC, "source"),
        (sample::REGS_USER | sample::REGS_INTR, "registers"),
        (sample::STACK_USER, "stack"),
        (sample::CALLCHAIN, "callchain"),
        (sample::READ, "counters"),
    ];
    all.into_iter().filter(|field| event.attr.samples(field.0)).map(|field| field.1).collect()
}

fn render(info: &Info) -> String {
    let command: Vec<_> = info.command.iter().map(|word| text::shell_word(word)).collect();
    let cpus = info.cpus.map(|cpus| text::counted(cpus.into(), "CPU"));
    let kernel = info.kernel.as_ref().map(|release| format!("Linux {release}"));
    let machine: Vec<_> =
        [&info.host, &kernel, &info.arch, &info.cpu, &cpus].into_iter().flatten().cloned().collect();
    let mut samples = text::thousands(info.samples);
    samples.extend(info.seconds.map(|seconds| format!(" over {seconds:.2} s")));
    if let (Some(threads @ 1..), Some(processes)) = (info.threads, info.processes) {
        let (threads, ending) =
            (text::counted(threads as u64, "thread"), if processes == 1 { "" } else { "es" });
        samples += &format!(", from {threads} of {} process{ending}", text::thousands(processes as u64));
    }
    let unless_zero = |count: u64, noun| if count == 0 { String::new() } else { text::counted(count, noun) };
    let cpu_time = info.cpu_ns.zip(info.unsampled_ns).map(|(all, unsampled)| {
        format!("{:.2} s, of which no sample stands for {:.2} s", all as f64 / 1e9, unsampled as f64 / 1e9)
    });
    let facts = [
        ("Command", command.join(" ")),
        ("Recorder", info.recorder.clone().unwrap_or_default()),
        ("Machine", machine.join(", ")),
        ("Samples", samples),
        ("CPU time", cpu_time.unwrap_or_default()),
        ("In kernel", unless_zero(info.kernel_samples.unwrap_or(0), "sample")),
        ("Lost", unless_zero(info.lost, "record")),
        ("Throttled", unless_zero(info.throttled, "time")),
    ];
    let facts = facts.iter().filter(|fact| !fact.1.is_empty());
    let facts: String = facts.map(|(label, value)| format!("{label:<11}{}\n", text::safe(value))).collect();

    let (number, words) = (Column::number, Column::text);
    let mut events = Table::new([
        words("Event"),
        number("Samples"),
        number("Count"),
        words("Rate"),
        words("Precision"),
        words("Fields"),
    ]);
    for event in &info.events {
        let rate = match (event.frequency, event.period) {
            (Some(frequency), _) => format!("{frequency} Hz"),
            (_, Some(period)) => format!("1 in {}", text::thousands(period)),
            _ if event.samples > 0 => String::new(),
            _ => "not sampled".into(),
        };
        let (name, samples) = (event.name.as_str().into(), text::thousands(event.samples).into());
        events.push([
            name,
            samples,
            Cell::count(event.count),
            rate.into(),
            precision(event).into(),
            event.fields.join(" ").into(),
        ]);
    }
    let mut binaries = Table::new([words("Build id"), words("Binary")]);
    info.binaries
        .iter()
        .for_each(|binary| binaries.push([binary.build_id.as_str().into(), binary.path.as_str().into()]));
    let parts = [facts, events.render(), binaries.render()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn precision(event: &EventInfo) -> String {
    let Mix { exact, constant_skid, unknown_skid } = event.precision;
    let unknown = if event.timer { "timer" } else { "unknown skid" };
    let kinds = [(exact, "exact"), (constant_skid, "constant skid"), (unknown_skid, unknown)];
    let describe = |(count, kind): (u64, &str)| match count {
        0 => None,
        _ if count == event.samples => Some(kind.to_owned()),
        _ => Some(format!("{} {kind}", text::thousands(count))),
    };
    kinds.into_iter().filter_map(describe).collect::<Vec<_>>().join(", ")
}
