//! One module per command: its arguments, the files that it reads and writes, and its exit status.

pub mod advise;
pub mod annotate;
pub mod check;
pub mod completions;
pub mod diff;
pub mod doctor;
pub mod explain;
pub mod export;
pub mod heap;
pub mod html;
pub mod info;
pub mod layout;
pub mod man;
pub mod record;
pub mod report;
pub mod scan;
pub mod sharing;
pub mod trial;
pub mod tui;

#[derive(clap::Subcommand)]
pub enum Command {
    Record(record::Args),
    Report(report::Args),
    Layout(layout::Args),
    Heap(heap::Args),
    Annotate(annotate::Args),
    Explain(explain::Args),
    Scan(scan::Args),
    Info(info::Args),
    Doctor(doctor::Args),
    Advise(advise::Args),
    Try(trial::Args),
    Sharing(sharing::Args),
    Diff(diff::Args),
    Check(check::Args),
    Tui(tui::Args),
    Html(html::Args),
    Export(export::Args),
    Completions(completions::Args),
    Man(man::Args),
    #[command(hide = true)]
    Measure(trial::Measure),
}

impl Command {
    pub fn run(self) -> anyhow::Result<std::process::ExitCode> {
        match self {
            Self::Record(args) => record::run(args),
            Self::Report(args) => report::run(args),
            Self::Layout(args) => layout::run(args),
            Self::Heap(args) => heap::run(args),
            Self::Annotate(args) => annotate::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Scan(args) => scan::run(args),
            Self::Info(args) => info::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Advise(args) => advise::run(args),
            Self::Try(args) => trial::run(args),
            Self::Sharing(args) => sharing::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Check(args) => check::run(args),
            Self::Tui(args) => tui::run(args),
            Self::Html(args) => html::run(args),
            Self::Export(args) => export::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Man(args) => man::run(args),
            Self::Measure(args) => trial::measure(args),
        }
    }
}
