//! `record`: samples a program into a perf.data.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::value_parser;
use fieldprof_perfdata::Summary;
use fieldprof_record::{CpuList, Earlier, Error, EventList, Notice, Options, Outcome, Rate, Stop};
use fieldprof_views::output::{self, text};
use fieldprof_views::report::header;

use crate::exit::Usage;
use crate::file;

const EXAMPLE: &str = "\
Examples:
  fieldprof record -- ./server --port 8080      A command, with its threads and children
  fieldprof record --heap -- ./server           Its allocations too
  fieldprof record -p 1234 --duration 10        A running process, for ten seconds
  sudo fieldprof record -a --duration 5         Every process, and the kernel
  fieldprof record -e '{cpu-clock,page-faults}:S' -- ./server";

/// Sample a program into a perf.data, with the best events that this machine has
///
/// Recording ends with the command, after --duration, or on Ctrl-C. The exit status is the command's.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
#[command(group = clap::ArgGroup::new("target").required(true).multiple(true))]
pub struct Args {
    /// The file to write; `-` is standard output. An earlier recording is kept as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    output: PathBuf,
    /// Stop after this many seconds; 500ms, 2m and 1h work too
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    duration: Option<Duration>,
    /// Follow the command's allocations too, for `heap` and `report --by site`
    #[arg(long)]
    heap: bool,
    /// Print only warnings and errors
    #[arg(short, long)]
    quiet: bool,

    /// Running processes, with their threads and new children
    #[arg(short, long, value_delimiter = ',', group = "target", help_heading = "Target")]
    pid: Vec<u32>,
    /// Single running threads
    #[arg(short, long, value_delimiter = ',', group = "target", help_heading = "Target")]
    tid: Vec<u32>,
    /// Every process, and the kernel
    #[arg(short, long, conflicts_with_all = ["pid", "tid"], group = "target", help_heading = "Target")]
    all_cpus: bool,
    /// Only these CPUs, as in 0-3,8. Without -p or -t, everything that runs on them
    #[arg(short = 'C', long, value_name = "LIST", group = "target", help_heading = "Target")]
    cpu: Option<CpuList>,
    /// The kernel too, where it works for the target
    #[arg(long, help_heading = "Target")]
    kernel: bool,

    /// Events in perf's syntax: cycles:pp, r1a8, cpu/event=0xcd,umask=1/, '{a,b}:S' [default: the best
    /// on offer]
    #[arg(short, long, help_heading = "Sampling")]
    event: Vec<EventList>,
    /// Samples for each second that a thread runs, or `max` [default: 1201]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = parse_frequency, help_heading = "Sampling")]
    freq: Option<u64>,
    /// Sample every Nth event instead; a timer counts nanoseconds
    #[arg(short, long, value_name = "N", conflicts_with = "freq", help_heading = "Sampling")]
    #[arg(value_parser = value_parser!(u64).range(1..=i64::MAX as u64))]
    count: Option<u64>,
    /// Add user call chains, which need frame pointers
    #[arg(short = 'g', long, help_heading = "Sampling")]
    call_chains: bool,
    /// On Intel processors, sample only loads that take at least this many cycles [default: 30]
    #[arg(long, value_name = "CYCLES", value_parser = value_parser!(u16).range(1..), help_heading = "Sampling")]
    ldlat: Option<u16>,
    /// Pages of each CPU's ring buffer [default: up to 4 MiB]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u32).range(1..=1 << 18))]
    #[arg(help_heading = "Sampling")]
    mmap_pages: Option<u32>,

    /// The command to run. With another target, it only sets how long to record
    #[arg(trailing_var_arg = true, group = "target")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let quiet = args.quiet;
    let options = args.into_options();
    let until = if options.command.is_empty() && options.duration.is_none() { "; Ctrl-C stops" } else { "" };
    let outcome = fieldprof_record::record(&options, |notice| match notice {
        Notice::Sampling(what) if !quiet => output::note(format_args!("sampling {what}{until}")),
        Notice::Warning(warning) => output::warn(warning),
        _ => {}
    });
    let Outcome { stop, summary, status, earlier, .. } = outcome.map_err(|error| match error {
        Error::Usage(message) => Usage(message).into(),
        // As text, so that a closed pipe is not taken for a reader that has seen enough.
        error => anyhow::anyhow!("{:#}", anyhow::Error::from(error)),
    })?;

    let is_piped = options.output == Path::new("-");
    let place = if is_piped { "standard output".into() } else { options.output.display().to_string() };
    let count = summary.as_ref().map(Summary::samples);
    let samples = count.map_or("samples".into(), |count| text::counted(count, "sample"));
    let is_dropped = earlier == Some(Earlier::Stays);
    if let Stop::WriteFailed(error) = stop {
        anyhow::ensure!(!is_dropped, "cannot write {place}: {error}. The earlier recording stays");
        anyhow::bail!(
            "cannot write {place}: {error}. Recording stopped; the {samples} written before can be read"
        );
    }
    summary.iter().for_each(warn_of_gaps);
    if is_dropped {
        output::warn(format_args!(
            "{place} is still the earlier recording, since this run ended after {samples}; -o names another file"
        ));
    } else if !quiet {
        if let Some(Earlier::KeptAs(old)) = earlier {
            output::note(format_args!("the earlier {place} is kept as {}", old.display()));
        }
        let view = if options.heap { "heap" } else { "report" };
        let next = match options.output.to_string_lossy() {
            _ if (count == Some(0) && !options.heap) || !options.output.is_file() || is_piped => {
                String::new()
            }
            name if name == "perf.data" => format!("; next: fieldprof {view}"),
            name => format!("; next: fieldprof {view} -i {}", text::shell_word(&name)),
        };
        output::note(format_args!("wrote {samples} to {place}{next}"));
    }
    // A shell reports death by a signal in the same way.
    let code = status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
    Ok(ExitCode::from(code.unwrap_or(0) as u8))
}

fn warn_of_gaps(summary: &Summary) {
    if summary.samples() == 0 {
        output::warn(
            "there are no samples: the target barely ran; give it more work, or raise the rate with -F",
        );
    }
    // Most programs spend a little in the kernel, and the report says how much.
    let mostly_unsampled = summary.cpu_time.filter(|time| time.unsampled > time.total / 2);
    if let Some(time) = mostly_unsampled.and_then(|time| header::unsampled(time.total, time.unsampled)) {
        output::warn(format_args!("no sample stands for {time}; --kernel samples the kernel too"));
    }
    if summary.lost > 0 {
        let lost = text::counted(summary.lost, "record");
        output::warn(format_args!("the kernel lost {lost}; lower the rate with -F or -c, or raise -m"));
    }
    if summary.throttles > 0 {
        let times = text::counted(summary.throttles, "time");
        output::warn(format_args!("the kernel throttled sampling {times}; lower the rate with -F or -c"));
    }
}

impl Args {
    fn into_options(self) -> Options {
        let mut options = Options::default();
        options.output = if file::is_standard_output(&self.output) { "-".into() } else { self.output };
        options.command = self.command;
        options.processes = self.pid;
        options.threads = self.tid;
        options.system_wide = self.all_cpus;
        options.cpus = self.cpu;
        options.kernel = self.kernel;
        self.event.into_iter().for_each(|events| options.events.append(events));
        options.rate = self.freq.map(Rate::Frequency).or(self.count.map(Rate::Period));
        options.load_latency = self.ldlat;
        options.call_chains = self.call_chains;
        options.heap = self.heap;
        options.duration = self.duration;
        options.buffer_pages = self.mmap_pages;
        options
    }
}

fn parse_frequency(text: &str) -> Result<u64, &'static str> {
    let frequency = if text == "max" { Some(u64::MAX) } else { text.parse().ok() };
    frequency.filter(|&frequency| frequency > 0).ok_or("expected a whole number above 0, or `max`")
}

pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
    let seconds =
        units.iter().find_map(|(unit, scale)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * scale));
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a time such as 10, 0.5, 500ms or 2m")
}
