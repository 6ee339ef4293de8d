//! The fieldprof command.

mod access;
mod allocator;
mod commands;
mod input;
mod outline;
mod output;
mod picture;
mod scope;
mod sources;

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
    terminal: output::terminal::Settings,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    cli.terminal.apply();
    cli.command.run().unwrap_or_else(|error| output::fail(&error))
}
