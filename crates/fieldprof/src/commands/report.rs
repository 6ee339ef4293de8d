//! `report`: what is hot.

use std::process::ExitCode;

use fieldprof_profile::Profile;
use fieldprof_views::output::Format;
use fieldprof_views::report::{Key, Order, Report, View};

use crate::exit::Usage;
use crate::input::{self, Input};

const EXAMPLE: &str = "\
Examples:
  fieldprof report                          The hottest types, their members and source lines
  fieldprof report --by field --lines       Every member, with the lines that touch it
  fieldprof report --by type,function -H    Each type with the functions that use it
  fieldprof report --by instruction --type conn --format json";

/// Show which types and members are hot
///
/// Every sample counts once: for a member, or for the reason why it has none.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// What a row is; keys combine. Without it, a summary of the hottest types and members
    #[arg(short = 's', long, alias = "sort", value_name = "KEY,…", value_delimiter = ',')]
    by: Vec<Key>,
    /// Nest each key under the one before it
    #[arg(short = 'H', long)]
    hierarchy: bool,
    /// List the source lines of each row
    #[arg(long)]
    lines: bool,
    /// Only this type; may be repeated
    #[arg(short = 't', long = "type", alias = "data-type", value_name = "NAME")]
    types: Vec<String>,
    /// What makes a row hot
    #[arg(long, value_name = "FIGURE", default_value = "period")]
    order: Order,
    /// Leave out rows below this percentage
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = percentage)]
    percent_limit: f64,
    /// Leave out all but this many rows
    #[arg(long, value_name = "ROWS")]
    limit: Option<usize>,
    /// Text for reading; JSON or CSV for scripts
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    perf_switches: PerfSwitches,
    #[command(flatten)]
    input: Input,
}

// People paste perf's command lines. These switches ask for what is always so here.
#[derive(clap::Args)]
struct PerfSwitches {
    #[arg(short = 'n', long, hide = true)]
    show_nr_samples: bool,
    #[arg(long, hide = true)]
    no_children: bool,
    #[arg(short, long, hide = true)]
    force: bool,
    #[arg(long, hide = true)]
    group: bool,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("give a number from 0 to 100")
}

impl Args {
    fn order(&self, profile: &Profile) -> Result<Order, Usage> {
        let order = if self.by.contains(&Key::Weight) { Order::Latency } else { self.order };
        if order == Order::Latency && profile.rows.iter().all(|row| row.counts.latency() == 0) {
            return Err(Usage(
                "these samples have no latency to order by; `fieldprof doctor` says whether this machine can sample it"
                    .to_owned(),
            ));
        }
        Ok(order)
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let report = Report { by: &args.by, hierarchy: args.hierarchy, lines: args.lines, format: args.format };
    let loaded = args.input.load(report.detail())?;
    let profile = &loaded.profile;
    anyhow::ensure!(profile.heap.is_some() || !args.by.contains(&Key::Site), super::heap::NOT_FOLLOWED);
    let types = input::types_named(profile, &args.types)?;
    let is_chosen = |row: &&fieldprof_profile::Row| {
        types.is_empty() || row.hit().is_some_and(|hit| types.contains(&hit.ty))
    };
    let rows: Vec<_> = profile.rows.iter().filter(is_chosen).collect();
    let view = View::new(profile, args.order(profile)?, args.percent_limit, args.limit);
    report.print(&view, &rows, &args.input.as_arguments())?;
    drop(view);
    loaded.abandon();
    Ok(ExitCode::SUCCESS)
}
