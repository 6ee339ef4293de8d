//! `scan`: every access in a binary, without a recording.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use fieldprof_views::output::progress::Progress;
use fieldprof_views::output::{self, Format};
use fieldprof_views::scan::{self, Query, Scan, Selection};

use crate::input::{Search, functions_named, no_such_function};

const EXAMPLE: &str = "\
Examples:
  fieldprof scan ./server                              How many accesses get a type, and why not
  fieldprof scan ./server --member conn.state --writes Who writes this member?
  fieldprof scan vmlinux --format csv > accesses.csv";

/// Type every memory access in a binary, without a recording
///
/// As text it prints totals, unless accesses are chosen or --list is given. JSON and CSV list them.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// A program, library, kernel or module with debug info
    #[arg(value_name = "ELF")]
    binary: PathBuf,
    /// List every access
    #[arg(long, conflicts_with_all = ["type_stat", "insn_stat"])]
    list: bool,
    /// Only the totals by reason
    #[arg(long)]
    type_stat: bool,
    /// Only the totals by mnemonic
    #[arg(long)]
    insn_stat: bool,
    /// Text for reading; JSON or CSV for scripts
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    search: Search,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let progress = Progress::start("Reading debug info");
    let mut program = args.search.open(&args.binary)?;
    let architecture = program.image().architecture();
    let name = args.binary.display();
    ensure!(
        program.image().isa().is_some(),
        "{name} is {architecture} code, which is not decoded; `fieldprof layout --binary` still reads its types"
    );
    let query = Query::new(&args.selection, &program)?;
    let only_totals = args.type_stat || args.insn_stat;
    let lists = !only_totals && (args.list || args.format != Format::Text || args.selection.is_narrow());
    let entries = match &args.selection.function {
        None => program.function_entries(),
        Some(name) => match &functions_named(&program, name)[..] {
            [] => return Err(no_such_function([&program].into_iter(), name)),
            functions => functions.iter().map(|code| code.entry).collect(),
        },
    };
    let scan = Scan { program: (&mut program).into(), query, entries, lists };
    let stats = (args.type_stat || !only_totals, args.insn_stat || !only_totals);
    ensure!(scan.has_functions(), "{name} has no code; name the program itself, not its debug file");
    let totals = scan::print(&scan, &args.binary, stats, args.format, progress)?;
    program.warnings().iter().take(6).for_each(output::warn);
    totals
        .lack_of_debug_info(program.language())
        .iter()
        .for_each(|lack| output::warn(format_args!("{name}: {lack}")));
    std::mem::forget(program);
    Ok(ExitCode::SUCCESS)
}
