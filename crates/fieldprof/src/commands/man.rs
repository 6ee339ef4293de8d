//! `man`: manual pages, made from the same text as `--help`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use fieldprof_views::output;

use crate::exit::Usage;
use crate::file::{self, Kind, Output};

const EXAMPLE: &str = "\
Examples:
  fieldprof man report | man -l -              Read one page
  fieldprof man -o ~/.local/share/man/man1     Install them all";

const MANUAL: &str = "fieldprof manual";
const EXIT_STATUS: &str = "0 when done, 1 on failure, 2 for bad usage, and 3 when check finds a breach. \
                           record passes on its command's status.";

/// Print a manual page, or write them all to a folder
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// The command whose page to print [default: fieldprof's own]
    command: Option<String>,
    /// Write every page to this folder
    #[arg(short, long, value_name = "DIR", conflicts_with = "command")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut root = crate::Cli::command().disable_help_subcommand(true);
    root.build();
    if let Some(folder) = args.output {
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}; give -o another folder", folder.display()))?;
        let kind = Kind { name: "a manual page from fieldprof", recognises: &is_page };
        let commands = std::iter::once(&root).chain(root.get_subcommands());
        let pages: Vec<_> = commands.map(|it| (it, folder.join(format!("{}.1", page_name(it))))).collect();
        // No page is written unless all can be.
        let outputs: anyhow::Result<Vec<_>> =
            pages.iter().map(|(_, path)| Output::claim(path, kind, &[])).collect();
        for ((command, _), output) in pages.iter().zip(outputs?) {
            output.write(|out| Ok(render(command, out)?))?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    let command = match &args.command {
        None => &root,
        Some(name) => root
            .find_subcommand(name)
            .ok_or_else(|| Usage(format!("there is no command {name}; `fieldprof --help` lists them")))?,
    };
    output::stream(|out| render(command, out))?;
    Ok(ExitCode::SUCCESS)
}

fn is_page(path: &Path) -> bool {
    file::start(path).lines().any(|line| line.starts_with(".TH fieldprof") && line.contains(MANUAL))
}

fn page_name(command: &Command) -> &str {
    command.get_display_name().unwrap_or(command.get_name())
}

fn render(command: &Command, out: &mut dyn Write) -> io::Result<()> {
    let source = concat!("fieldprof ", env!("CARGO_PKG_VERSION"));
    // An empty date would move the fields after it.
    let page = Man::new(command.clone()).date(" ").source(source).manual(MANUAL);
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_description_section(out)?;
    if command.has_subcommands() {
        page.render_subcommands_section(out)?;
    }
    page.render_options_section(out)?;

    // The generator would refill the examples as a paragraph.
    let mut rest = Roff::new();
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    rest.control("SH", ["EXAMPLES"]).control("nf", []);
    for line in examples.lines().filter(|line| !line.starts_with("Example")) {
        rest.text([roman(line.strip_prefix("  ").unwrap_or(line))]);
    }
    rest.control("fi", []);
    rest.control("SH", ["EXIT STATUS"]).text([roman(EXIT_STATUS)]);
    let related = if command.has_subcommands() { "perf(1), pahole(1)" } else { "fieldprof(1)" };
    rest.control("SH", ["SEE ALSO"]).text([roman(related)]);
    rest.to_writer(out)
}
