//! `check`.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use fieldprof_advice::{CheckFile, TypeRules};
use fieldprof_types::{DebugInfo, did_you_mean};
use fieldprof_views::check::Outcome;
use fieldprof_views::output::text::counted;
use fieldprof_views::output::{self, Format};

use crate::exit::Usage;
use crate::input::Search;

const EXAMPLE: &str = "\
Example:
  fieldprof check fieldprof.toml --binary ./server

  # fieldprof.toml
  version = 1

  [[type]]
  name = \"struct conn\"
  max_size = 128
  min_align = 64
  no_holes = true
  same_line = [[\"fd\", \"state\"]]         # each set lies on one cache line
  different_lines = [[\"head\", \"tail\"]]  # no two of a set share one
  starts = [0]                          # how far into a line objects start";

const BREACH: u8 = 3;
const LARGEST_FILE: u64 = 1 << 20;

/// Guard layouts in CI with rules from a TOML file
///
/// Needs only the binary. Exits with 3 if a rule is broken, and prints the layout. `fieldprof advise
/// --write-check FILE` writes such a file.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// The rules; `-` is standard input
    #[arg(default_value = "fieldprof.toml")]
    file: PathBuf,
    /// The program or library to check [default: the file's `binary`]
    #[arg(short, long, value_name = "ELF")]
    binary: Option<PathBuf>,
    /// How to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    search: Search,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let name = args.file.display();
    let bytes = read(&args.file).with_context(|| {
        format!("cannot read the rules in {name} (`fieldprof advise --write-check FILE` writes some)")
    })?;
    let file = CheckFile::parse(&bytes).map_err(|error| anyhow!("{name}, {error}"))?;
    let beside = |binary: &String| args.file.parent().unwrap_or(Path::new("")).join(binary);
    let Some(binary) = args.binary.clone().or_else(|| file.binary.as_ref().map(beside)) else {
        bail!(Usage(format!(
            "say which program to check: give --binary, or `binary = \"…\"` at the top of {name}"
        )));
    };
    let program = args.search.open(&binary)?;
    let types = program.debug();
    program.warnings().iter().for_each(output::warn);
    let types = types
        .with_context(|| format!("{} has no debug info; {}", binary.display(), program.debug_info_hint()))?;

    let mut outcomes = Vec::new();
    for (index, rules) in file.types.iter().enumerate() {
        outcomes.extend(check(rules, types).map_err(|(member, cause)| {
            anyhow!("{name}, line {}: {cause}", file.line_of(index, member.as_deref()))
        })?);
    }
    let passed = outcomes.iter().all(|outcome| outcome.breaches.is_empty());
    let printed = fieldprof_views::check::print(passed, outcomes, args.format);
    // A closed pipe must not turn a breach into success.
    if passed { printed.map(|()| ExitCode::SUCCESS) } else { Ok(BREACH.into()) }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path)?)
    };
    let mut bytes = Vec::new();
    source.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    ensure!(!bytes.starts_with(b"\x7fELF"), "this is a binary; name it with --binary");
    ensure!(bytes.len() as u64 <= LARGEST_FILE, "it is larger than 1 MiB");
    Ok(bytes)
}

/// Every type by that name must keep the rules. An error may be about one of the rules' members.
fn check(rules: &TypeRules, types: &DebugInfo) -> Result<Vec<Outcome>, (Option<String>, String)> {
    let layouts: Vec<_> =
        types.types_named(&rules.name).into_iter().filter_map(|ty| types.layout(ty)).collect();
    if layouts.is_empty() {
        let hint =
            did_you_mean(&types.suggestions(&rules.name), "compilers leave out types that no code uses");
        return Err((None, format!("the binary has no type named `{}`; {hint}", rules.name)));
    }
    // Another unit's type may have the same name and nothing else in common.
    let has_related = layouts.iter().any(|layout| !rules.is_unrelated_to(layout));
    let mut outcomes = Vec::new();
    for layout in layouts {
        let name = &layout.name;
        if has_related && rules.is_unrelated_to(&layout) {
            let size = counted(layout.size, "byte");
            output::warn(format_args!("{name} ({size}) has none of the rules' members, and is not checked"));
            continue;
        }
        let breaches =
            rules.check(&layout).map_err(|error| (Some(error.path().to_owned()), error.to_string()))?;
        for doubt in rules.doubts(&layout) {
            output::warn(format_args!("{name}: {doubt}, as its alignment allows; see `starts` in --help"));
        }
        let (type_name, cache_line) = (name.to_string(), rules.cache_line);
        outcomes.push(Outcome { type_name, rules: rules.count(), breaches, layout, cache_line });
    }
    Ok(outcomes)
}
