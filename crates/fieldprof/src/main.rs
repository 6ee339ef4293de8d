//! The fieldprof command.

mod allocator;
mod commands;
mod exit;
mod file;
mod input;

use std::process::ExitCode;

use clap::Parser;

const EXAMPLE: &str = "\
Example:
  fieldprof record -- ./server     Sample a program that was built with -g
  fieldprof report                 See which types and members are hot
  fieldprof layout conn            See where they lie in struct conn";

/// Finds the struct members where a program spends its time.
#[derive(Parser)]
#[command(name = "fieldprof", version, after_help = EXAMPLE, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    terminal: fieldprof_views::output::terminal::Settings,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    cli.terminal.apply();
    cli.command.run().unwrap_or_else(|error| exit::fail(&error))
}
