//! `html`: the profile as one page that needs nothing else.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use fieldprof_profile::Detail;
use fieldprof_views::output::progress::Progress;
use fieldprof_views::sources::{Readers, Sources};
use fieldprof_views::{html, output};

use crate::file::{self, Kind, Output};
use crate::input::{self, Input};

const EXAMPLE: &str = "\
Examples:
  fieldprof html                                       Write fieldprof.html from perf.data
  fieldprof html --no-source -o bug.html               Without the text of source lines
  fieldprof html -i web1.fieldprof -i web2.fieldprof   From two saved profiles";

/// The page gives the reason beside every line that it does not quote.
const MOST_NOTES: usize = 5;

/// Write the profile as one web page that works offline
///
/// The page has a picture of each type, its hot members with their source lines, the sharing
/// findings, the remedies and the advised layouts.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// Where to write; `-` is standard output. An earlier page is kept as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "fieldprof.html")]
    output: PathBuf,
    /// The page's title [default: the hottest binary's name]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// Give file names and line numbers, but not the text of those lines
    #[arg(long)]
    no_source: bool,
    #[command(flatten)]
    input: Input,
}

fn is_page(path: &Path) -> bool {
    let start = file::start(path);
    start.starts_with("<!doctype html>") && start.contains("\n<title>fieldprof</title>\n<style>\n")
}

pub fn run(args: Args) -> Result<ExitCode> {
    let kind = Kind { name: "a page from fieldprof", recognises: &is_page };
    let mut output = Output::claim(&args.output, kind, &input::files::expand(&args.input.inputs)?)?;
    let (mut loaded, watch) = super::sharing::watch(&args.input, Detail { returns: true, ..Detail::all() })?;
    output.expect_samples(loaded.profile.samples())?;
    loaded.find_programs(|build| args.input.search.find(build));
    let advised = super::advise::advice(&fieldprof_source::Project::current(), &loaded, &watch, &[])?;
    let progress = Progress::start("Drawing");
    let binaries = loaded.profile.builds.iter().map(|build| Path::new(&build.path));
    let mut sources = Sources::for_page(Readers::new(output.permissions(), output.folder(), binaries));
    let quoted = (!args.no_source).then_some(&mut sources);
    let page = html::render(&loaded, &advised, &watch, args.title, quoted)?;
    drop(progress);
    sources.notes().take(MOST_NOTES).for_each(output::warn);
    if sources.needs_private_page() && output.folder().is_some() {
        output.is_private = true;
        output::note(
            "only you may read the page, since it quotes source from a folder that is closed to others",
        );
    }
    output.write(|out| Ok(out.write_all(page.as_bytes())?))?;
    if args.output != Path::new("-") {
        output::note(format_args!("wrote {}; open it in a browser", args.output.display()));
    }
    Ok(ExitCode::SUCCESS)
}
