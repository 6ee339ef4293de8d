//! The options that choose samples.

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fieldprof_perfdata::abi::sample;
use fieldprof_perfdata::{Header, Reader};
use fieldprof_profile::Filter;
use fieldprof_views::output::text::shell_word;

use super::time::Times;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Choosing samples")]
pub struct Filters {
    /// Only this event; may be repeated
    #[arg(long = "event", value_name = "NAME")]
    pub events: Vec<String>,
    /// Only these binaries, by file name or path
    #[arg(short = 'd', long = "dso", alias = "dsos", value_name = "NAME,…", value_delimiter = ',')]
    pub dsos: Vec<String>,
    /// Only these functions
    #[arg(short = 'S', long = "symbol", alias = "symbols", value_name = "NAME,…")]
    pub symbols: Vec<String>,
    /// Only threads with these names
    #[arg(short = 'c', long = "comm", alias = "comms", value_name = "NAME,…", value_delimiter = ',')]
    pub comms: Vec<String>,
    /// Only these processes
    #[arg(long = "pid", value_name = "PID,…", value_delimiter = ',')]
    pub pids: Vec<u32>,
    /// Only these threads
    #[arg(long = "tid", value_name = "TID,…", value_delimiter = ',')]
    pub tids: Vec<u32>,
    /// Only these processors, such as 0,4-7
    #[arg(short = 'C', long = "cpu", value_name = "CPU,…", value_delimiter = ',', value_parser = cpu_range)]
    pub cpus: Vec<RangeInclusive<u32>>,
    /// Only this time: START,END in seconds of the recording's clock (either may be left out),
    /// a share such as 0%-10%, or a slice such as 10%/2
    #[arg(long, value_name = "RANGE", value_parser = Times::parse)]
    pub time: Option<Times>,
    /// Only samples that were taken on the very instruction that caused them
    #[arg(long)]
    pub exact_only: bool,
}

impl Filters {
    /// `span` gives the times of the first and last samples, if a share of them is wanted.
    pub(super) fn filter(&self, span: impl FnOnce() -> Result<(u64, u64)>) -> Result<Filter> {
        let mut filter = Filter::default();
        filter.events.clone_from(&self.events);
        filter.binaries.clone_from(&self.dsos);
        filter.functions = self.symbols.iter().flat_map(|list| function_names(list)).collect();
        filter.exact_only = self.exact_only;
        filter.comms.clone_from(&self.comms);
        filter.pids.clone_from(&self.pids);
        filter.tids.clone_from(&self.tids);
        filter.cpus.clone_from(&self.cpus);
        if let Some(times) = &self.time {
            filter.times = times.ranges(span)?;
        }
        Ok(filter)
    }

    /// The options that choose the same samples, each after a space.
    pub(super) fn as_arguments(&self) -> String {
        fn options<T: ToString>(name: &str, values: impl IntoIterator<Item = T>) -> String {
            values.into_iter().map(|value| format!(" --{name}={}", shell_word(&value.to_string()))).collect()
        }
        [
            options("event", &self.events),
            options("dso", &self.dsos),
            options("symbol", &self.symbols),
            options("comm", &self.comms),
            options("pid", &self.pids),
            options("tid", &self.tids),
            options("cpu", self.cpus.iter().map(|cpus| format!("{}-{}", cpus.start(), cpus.end()))),
            options("time", &self.time),
            if self.exact_only { " --exact-only" } else { "" }.to_owned(),
        ]
        .concat()
    }

    /// Fails if the recording lacks what a filter goes by.
    pub(super) fn check(&self, header: &Header) -> Result<()> {
        let has = |field| header.events.iter().any(|event| event.attr.samples(field));
        ensure!(self.cpus.is_empty() || has(sample::CPU), "its samples name no processor; drop --cpu");
        ensure!(self.time.is_none() || has(sample::TIME), "its samples have no times; drop --time");
        self.check_events(header.events.iter().filter(|event| !event.is_dummy()).map(|event| &*event.name))
    }

    /// Fails if `--event` names none of these.
    pub(super) fn check_events<'e>(&self, names: impl Iterator<Item = &'e str>) -> Result<()> {
        let mut filter = Filter::default();
        filter.events.clone_from(&self.events);
        let names: Vec<_> = names.collect();
        ensure!(
            self.events.is_empty() || names.iter().any(|name| filter.accepts_event(name)),
            "it has no event `{}`; give --event one of: {}",
            self.events.join("` or `"),
            names.join(", ")
        );
        Ok(())
    }

    pub(super) fn why_nothing_is_left(&self) -> &'static str {
        match self.exact_only {
            true => "no samples pass the filters; timer samples are never exact, so try without --exact-only",
            false => {
                "no samples pass the filters; `fieldprof report --by binary,comm,pid` shows what there is"
            }
        }
    }
}

pub(super) fn time_span(recording: &Path) -> Result<(u64, u64)> {
    ensure!(
        recording.is_file() || recording.is_dir(),
        "a share of the time needs a file that can be read twice; give --time in seconds"
    );
    Reader::open(recording)?.read(|_| {})?.time_range.context("its samples have no times; drop --time")
}

/// Splits a list at the commas that are not part of a C++ or Rust name.
fn function_names(list: &str) -> Vec<String> {
    let mut depth = 0usize;
    let is_separator = |character| {
        match character {
            '(' | '<' => depth += 1,
            ')' | '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    };
    list.split(is_separator).map(str::to_owned).collect()
}

fn cpu_range(text: &str) -> Result<RangeInclusive<u32>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("give numbers and rising ranges, such as 0,4-7".to_owned()),
    }
}
