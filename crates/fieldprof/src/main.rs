//! The fieldprof command.

mod commands;

use std::process::ExitCode;

use clap::Parser;

/// Finds the struct members where a program spends its time.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    Cli::parse().command.run().unwrap_or_else(|error| {
        eprintln!("fieldprof: {error:#}");
        ExitCode::FAILURE
    })
}
