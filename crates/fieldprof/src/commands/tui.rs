//! `tui`: types, their members and their code, in the terminal.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;
use fieldprof_profile::Detail;
use fieldprof_views::output::terminal;

use crate::exit::Usage;
use crate::input::{self, Input};

const EXAMPLE: &str = "\
Examples:
  fieldprof tui                       Browse perf.data; press ? for the keys
  fieldprof tui conn                  Start at struct conn
  fieldprof tui -i web1.fieldprof     Browse a saved profile";

/// Browse types, members and code in the terminal
///
/// Enter leads from a type to its layout, from a member to the code that touches it, and from
/// there to source and disassembly. Escape leads back.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// Start at this type's layout
    #[arg(value_name = "TYPE")]
    type_name: Option<String>,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if !std::io::stdout().is_terminal() || terminal::is_dumb() {
        let message =
            "tui needs a terminal; for text use `fieldprof report`, and for a page `fieldprof html`";
        return Err(Usage(message.to_owned()).into());
    }
    let mut loaded = args.input.load(Detail::all())?;
    loaded.find_programs(|build| args.input.search.find(build));
    anyhow::ensure!(!loaded.profile.rows.is_empty(), "there is nothing to browse; loosen the filters");
    let named = input::types_named(&loaded.profile, args.type_name.as_slice())?;
    fieldprof_views::tui::browse(&loaded, named.first().copied())?;
    Ok(ExitCode::SUCCESS)
}
