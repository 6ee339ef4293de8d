//! `advise`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use fieldprof_advice::{Advised, CheckFile, Watch};
use fieldprof_profile::Detail;
use fieldprof_source::Project;
use fieldprof_views::output::progress::Progress;
use fieldprof_views::output::text::{is_active, shell_word};
use fieldprof_views::output::{self, Format};

use crate::file::{self, Kind, Output};
use crate::input::{self, Input, Loaded};

const EXAMPLE: &str = "\
Examples:
  fieldprof advise                               Rank the remedies by what there is to gain
  fieldprof advise --patch | patch -p1           Make the edits that are mechanical and safe
  fieldprof advise conn                          Print a better struct conn, with reasons
  fieldprof advise --write-check fieldprof.toml  Write rules that guard the advised layouts";

/// Propose remedies for the time that waits for memory
///
/// Fits a remedy to each cause: a prefetch, another container, huge pages, or a change to a struct.
/// A change to a struct keeps all that the program's source shows it to rely on.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// The types to look at [default: all that are hot]
    #[arg(value_name = "TYPE")]
    types: Vec<String>,
    /// Also write rules for `fieldprof check`; earlier rules are kept as FILE.old
    #[arg(long, value_name = "FILE")]
    write_check: Option<PathBuf>,
    /// Print only a unified diff, for `patch -p1` in the current folder
    #[arg(long, conflicts_with = "format")]
    patch: bool,
    /// How to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let inputs = input::files::expand(&args.input.inputs)?;
    let kind = Kind { name: "a check file", recognises: &is_check_file };
    let rules = args.write_check.as_deref().map(|path| Output::claim(path, kind, &inputs)).transpose()?;
    let (mut loaded, watch) = super::sharing::watch(&args.input, detail())?;
    loaded.find_programs(|build| args.input.search.find(build));
    let has_program =
        |row: &fieldprof_profile::Row| row.build.and_then(|build| loaded.program(build)).is_some();
    let mut typed = loaded.profile.rows.iter().filter(|row| row.hit().is_some()).peekable();
    ensure!(
        typed.peek().is_none() || typed.any(has_program),
        "advice needs the profiled program's code; say where its binary is with --debug-dir or --symfs"
    );
    let project = Project::current();
    let advised = advice(&project, &loaded, &watch, &args.types)?;
    if let Some((path, output)) = args.write_check.as_deref().zip(rules) {
        write_check(path, output, &advised, &loaded)?;
        if path == Path::new("-") {
            return Ok(ExitCode::SUCCESS);
        }
    }
    if args.patch {
        return fieldprof_views::advise::print_patch(&advised, !args.types.is_empty(), project.root())
            .map(|()| ExitCode::SUCCESS);
    }
    fieldprof_views::advise::print(
        &advised,
        !args.types.is_empty(),
        &args.input.as_arguments(),
        args.format,
    )?;
    Ok(ExitCode::SUCCESS)
}

/// Advice on the named types, or on all that are hot.
pub fn advice(project: &Project, loaded: &Loaded, watch: &Watch, names: &[String]) -> Result<Advised> {
    let _progress = Progress::start("Looking for remedies");
    Ok(fieldprof_advice::advise_in(
        project,
        &loaded.profile,
        &|build| loaded.program(build).cloned(),
        watch,
        names,
    )?)
}

/// What advice needs of a profile.
pub fn detail() -> Detail {
    Detail { sources: true, owners: true, returns: true, ..Detail::default() }
}

fn write_check(path: &Path, mut output: Output, advised: &Advised, loaded: &Loaded) -> Result<()> {
    let mut file = CheckFile::default();
    let guarded: Vec<_> =
        advised.advice.iter().chain(&advised.unchanged).filter(|it| it.rules.count() > 0).collect();
    ensure!(
        !guarded.is_empty(),
        "no type of your own is hot, so there are no rules to write; name one: `advise TYPE`"
    );
    file.types = guarded.iter().map(|advice| advice.rules.clone()).collect();
    file.binary = binary_beside(path, loaded);
    // TOML escapes only the controls of ASCII.
    let escaped = |it: char| match is_active(it) && !it.is_ascii() {
        true => format!("\\U{:08X}", u32::from(it)),
        false => it.to_string(),
    };
    let text: String = file.to_toml().chars().map(escaped).collect();
    // People edit their rules.
    output.keeps_every_version = true;
    output.write(|out| Ok(out.write_all(text.as_bytes())?))?;
    if path != Path::new("-") {
        let binary = if file.binary.is_some() { "" } else { " --binary PROGRAM" };
        let name = shell_word(&path.to_string_lossy());
        output::note(format_args!(
            "wrote {name}; `fieldprof check {name}{binary}` passes once the advice is taken"
        ));
    }
    Ok(())
}

fn is_check_file(path: &Path) -> bool {
    const LARGEST: u64 = 1 << 20;
    let parses = || std::fs::read(path).is_ok_and(|bytes| CheckFile::parse(&bytes).is_ok());
    file::start(path).starts_with("# Layout rules for `fieldprof check`")
        || (path.metadata().is_ok_and(|file| file.len() <= LARGEST) && parses())
}

/// The binary with the most typed samples, if it lies under the check file's folder.
fn binary_beside(check_file: &Path, loaded: &Loaded) -> Option<String> {
    let by_build = loaded.profile.group(|row| row.hit().and(row.build));
    let binary = Path::new(&loaded.profile.builds.get(by_build.first()?.key)?.path);
    let folder = std::path::absolute(check_file).ok()?.parent()?.canonicalize().ok()?;
    Some(binary.strip_prefix(folder).ok()?.to_str()?.to_owned())
}
