//! `completions`: scripts that teach a shell our commands and options.

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;

const EXAMPLE: &str = "\
Examples:
  source <(fieldprof completions bash)
  fieldprof completions zsh > ~/.zfunc/_fieldprof
  fieldprof completions fish > ~/.config/fish/completions/fieldprof.fish";

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Cli::command(), "fieldprof", &mut script);
    fieldprof_views::output::stream(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}
