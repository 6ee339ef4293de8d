//! `html`: the profile as one page that needs nothing else.

mod advice;
mod data;
mod figures;
mod members;
mod sharing;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use fieldprof_profile::Detail;

use crate::input::{self, Input};
use crate::output::file::{Kind, Output};
use crate::output::progress::Progress;
use crate::output::{self, file};
use crate::picture::palette;
use crate::sources::{Readers, Sources};

const EXAMPLE: &str = "\
Examples:
  fieldprof html                                       Write fieldprof.html from perf.data
  fieldprof html --no-source -o bug.html               Without the text of source lines
  fieldprof html -i web1.fieldprof -i web2.fieldprof   From two saved profiles";

/// The page gives the reason beside every line that it does not quote.
const MOST_NOTES: usize = 5;
const PAGE: &str = include_str!("html/page/page.html");
const STYLE: &str = include_str!("html/page/page.css");
const SCRIPT: &str = concat!(
    include_str!("html/page/parts.js"),
    include_str!("html/page/search.js"),
    include_str!("html/page/ranking.js"),
    include_str!("html/page/picture.js"),
    include_str!("html/page/type.js"),
    include_str!("html/page/overview.js"),
    include_str!("html/page/app.js"),
);

/// Write the profile as one web page that works offline
///
/// The page has a picture of each type, its hot members with their source lines, the sharing
/// findings and the advised layouts.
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
    let (mut loaded, watch) = super::sharing::watch(&args.input, Detail::all())?;
    output.expect_samples(loaded.profile.samples())?;
    loaded.find_programs(&args.input.search);
    let advised = super::advise::advice(&loaded, &watch, &[])?;
    let progress = Progress::start("Drawing");
    let sharing = sharing::Sharing::new(&loaded.profile, &watch);
    let binaries = loaded.profile.builds.iter().map(|build| Path::new(&build.path));
    let mut sources = Sources::for_page(Readers::new(output.permissions(), output.folder(), binaries));
    let quoted = (!args.no_source).then_some(&mut sources);
    let page = data::Page::new(&loaded, &advised.advice, sharing, args.title, quoted)?;
    let json = inert(&serde_json::to_string(&page)?);
    let frame = PAGE.replace("@STYLE@", &(palette::for_page() + STYLE)).replace("@SCRIPT@", SCRIPT);
    drop(progress);
    sources.notes().take(MOST_NOTES).for_each(output::warn);
    if sources.needs_private_page() && output.folder().is_some() {
        output.is_private = true;
        output::note(
            "only you may read the page, since it quotes source from a folder that is closed to others",
        );
    }
    output.write(|out| Ok(out.write_all(frame.replacen("@PROFILE@", &json, 1).as_bytes())?))?;
    if args.output != Path::new("-") {
        output::note(format_args!("wrote {}; open it in a browser", args.output.display()));
    }
    Ok(ExitCode::SUCCESS)
}

/// JSON that cannot end its `<script>` element, or change how the rest of the page is parsed.
fn inert(json: &str) -> String {
    json.replace("</", r"<\/").replace("<!", r"\u003c!").replace("<s", r"\u003cs").replace("<S", r"\u003cS")
}

#[cfg(test)]
mod tests {
    #[test]
    fn embedded_json_keeps_its_meaning_and_has_no_tag_that_matters() {
        let text = r"<!--<script></SCRIPT><ScRiPt>\</script>";
        let json = super::inert(&serde_json::to_string(text).unwrap());
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        assert!(["</", "<!", "<script"].iter().all(|tag| !json.to_lowercase().contains(tag)), "{json}");
    }
}
