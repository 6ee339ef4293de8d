//! Project automation, run as `cargo xtask`.

mod shell;
mod tasks;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Cli {
    #[command(subcommand)]
    task: tasks::Task,
}

fn main() -> anyhow::Result<()> {
    Cli::parse().task.run()
}
