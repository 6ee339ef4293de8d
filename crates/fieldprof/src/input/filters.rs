//! The options that choose samples.

use std::ops::RangeInclusive;

use fieldprof_profile::Filter;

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
    #[arg(long, value_name = "RANGE")]
    pub time: Option<String>,
    /// Only samples that were taken on the very instruction that caused them
    #[arg(long)]
    pub exact_only: bool,
}

impl Filters {
    pub fn filter(&self) -> Filter {
        let mut filter = Filter::default();
        filter.events.clone_from(&self.events);
        filter
    }
}

fn cpu_range(text: &str) -> Result<RangeInclusive<u32>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("give numbers and rising ranges, such as 0,4-7".to_owned()),
    }
}
