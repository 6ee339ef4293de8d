//! `try`: measures each promising remedy.

use std::ffi::OsString;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use fieldprof_advice::Remedy;
use fieldprof_source::{Patch, Project};
use fieldprof_trial::{Change, Edit, FIRST_RUNS, Lab, Plan, Step};
use fieldprof_views::output::progress::{self, Progress};
use fieldprof_views::output::{self, Format};
use fieldprof_views::trial::{Report, Trial};

use crate::file::{self, Kind, Output};
use crate::input::Input;

const EXAMPLE: &str = "\
Examples:
  fieldprof try -- ./server                                      Try the settings that need no build
  fieldprof try --build make --test 'make check' -- ./server     Try source patches too
  fieldprof try --build make --memory -- ./server                Try the patches that save memory
  fieldprof try --build make --patch mine.patch -- ./server      Measure a change of your own";

const MOST_TRIALS: usize = 4;
/// A remedy that should save less than this, in percent, is not worth a build.
const LEAST_GAIN: f64 = 2.0;
const PATCH_TITLE: &str = "Measured by `fieldprof try`";

/// Try the remedies, and keep those that make the program faster
///
/// Records the command, then applies each promising patch or setting to a copy of the current folder.
/// It builds and tests the copy, compares its output, and times it against the original. Your own
/// files stay as they are.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// The shell command that builds the program. Without it, only settings are tried
    #[arg(long, value_name = "CMD")]
    build: Option<String>,
    /// A shell command that must succeed with each change
    #[arg(long, value_name = "CMD")]
    test: Option<String>,
    /// Try this unified diff instead of the remedies; may be repeated
    #[arg(long, value_name = "FILE", requires = "build")]
    patch: Vec<PathBuf>,
    /// Go for less memory at the peak, instead of less time
    #[arg(long, requires = "build")]
    memory: bool,
    /// The most runs of each build for one change
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u16).range(3..))]
    runs: u16,
    /// The most time for timing one change; 2m and 1h work too
    #[arg(long, value_name = "TIME", default_value = "90", value_parser = super::record::parse_duration)]
    budget: Duration,
    /// Where to save the patches that win. An earlier one is kept as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "fieldprof.patch")]
    output: PathBuf,
    /// How to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The command to make faster. It has to do the same work each time, and end by itself
    #[arg(trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
}

/// What `try` runs each command under
#[derive(clap::Args)]
pub struct Measure {
    file: PathBuf,
    program: OsString,
    arguments: Vec<OsString>,
}

pub fn measure(args: Measure) -> Result<ExitCode> {
    fieldprof_trial::measure(&args.file, &args.program, &args.arguments).map(|()| ExitCode::SUCCESS)
}

/// A change, as it is tried and as it is shown.
struct Candidate {
    edits: Patch,
    trial: Trial,
    /// The user's own.
    diff: Option<Vec<u8>>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if file::is_standard_output(&args.output) {
        return Err(crate::exit::Usage(
            "the verdicts go to standard output; name a file for the patch".into(),
        )
        .into());
    }
    let is_patch = |path: &Path| file::start(path).starts_with(PATCH_TITLE);
    let kind = Kind { name: "a patch from fieldprof", recognises: &is_patch };
    let saves = args.build.is_some() && args.patch.is_empty();
    let destination = saves.then(|| Output::claim(&args.output, kind, &[])).transpose()?;
    let own: Vec<_> = args.patch.iter().map(|path| own_patch(path)).collect::<Result<_>>()?;
    let Args { build, test, command, budget, .. } = args;
    let fieldprof = std::env::current_exe().context("cannot find fieldprof itself")?;
    let (meter, is_for_memory) = (vec![fieldprof.into(), "measure".into()], args.memory);
    let plan = Plan {
        meter,
        is_for_memory,
        command,
        build,
        test,
        input: standard_input(),
        most_pairs: args.runs.into(),
        budget,
    };
    // Several winners are measured once more, together.
    let most_trials = if saves { MOST_TRIALS + 1 } else { own.len().max(1) };
    let most_runs = FIRST_RUNS + 2 * plan.most_pairs * most_trials;
    output::note(format_args!("the command will run up to {most_runs} times, in a copy of this folder"));

    let (project, progress) = (Project::current(), Progress::start("Copying"));
    let mut lab = Lab::open(&plan, project.root(), &show)?;
    let mut report = Report { is_for_memory, ..Report::default() };
    let candidates = if own.is_empty() {
        drop(progress);
        let remedies = remedies(&mut lab, &project, &plan, &mut report)?;
        remedies.into_iter().map(candidate).collect()
    } else {
        own
    };
    let progress = Progress::start("Running");
    if !candidates.is_empty() {
        let status = lab.learn()?;
        if !status.success() {
            output::warn(format_args!(
                "the command ends with {status}, so each change has to end the same way"
            ));
        }
    }
    let (count, mut tried) = (candidates.len(), Vec::new());
    for (number, mut candidate) in candidates.into_iter().enumerate() {
        output::note(format_args!("trying {} of {count}: {}", number + 1, candidate.trial.action));
        try_out(&mut lab, &mut candidate)?;
        tried.push(candidate);
    }
    report.trials = tried.iter().map(|it| it.trial.clone()).collect();
    let best = if args.patch.is_empty() { combine(&mut lab, tried, is_for_memory)? } else { None };
    (report.output_varies, report.runs) = (lab.output_varies(), lab.runs);
    let diff = best.as_ref().and_then(|best| best.edits.diff(lab.folder())).filter(|diff| !diff.is_empty());
    report.combined = best.map(|best| best.trial);
    drop((lab, progress));

    // The verdicts took long to get, so a file that cannot be written must not cost them.
    let saved = diff.zip(destination).zip(report.combined.as_ref()).map(|((diff, destination), best)| {
        let title = format!("{PATCH_TITLE}: {}.\n\n", fieldprof_views::trial::summary(best, is_for_memory));
        destination.write(|out| Ok(out.write_all(&[title.as_bytes(), &diff].concat())?))
    });
    report.saved = matches!(saved, Some(Ok(()))).then(|| args.output.to_string_lossy().into_owned());
    fieldprof_views::trial::print(&report, args.format)?;
    saved.transpose().map(|_| ExitCode::SUCCESS)
}

fn own_patch(path: &Path) -> Result<Candidate> {
    let diff = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let trial = Trial::of_patch(path, String::from_utf8(diff.clone()).ok());
    Ok(Candidate { edits: Patch::default(), trial, diff: Some(diff) })
}

fn candidate(remedy: Remedy) -> Candidate {
    Candidate { trial: Trial::of(&remedy), edits: remedy.edits.unwrap_or_default(), diff: None }
}

/// A file can be read again by each run. A pipe cannot.
fn standard_input() -> Option<PathBuf> {
    let path = PathBuf::from(format!("/proc/{}/fd/0", std::process::id()));
    let kind = path.metadata().ok()?.file_type();
    if kind.is_fifo() {
        output::note(
            "the command gets no standard input, since a pipe can be read only once; redirect a file instead",
        );
    }
    kind.is_file().then(|| path.canonicalize().ok())?
}

fn show(step: Step) {
    progress::say(fieldprof_views::trial::progress(step));
}

/// Records the command. Returns the remedies to try, and leaves the others in the report.
fn remedies(lab: &mut Lab, project: &Project, plan: &Plan, report: &mut Report) -> Result<Vec<Remedy>> {
    let (builds, progress) = (plan.build.is_some(), Progress::start("Recording"));
    let recorder = |path: &Path| {
        // Gains are shares of time, and loops in callers are found by stacks. Only the timer gives both.
        let options =
            ["record", "-q", "-e", "cpu-clock"].into_iter().chain(plan.is_for_memory.then_some("--heap"));
        [
            vec![plan.meter[0].clone()],
            options.map(Into::into).collect(),
            vec!["-o".into(), path.into(), "--".into()],
        ]
        .concat()
    };
    let mut input = Input { inputs: vec![lab.record(recorder)?], ..Input::default() };
    input.search.symfs = Some(lab.root());
    drop(progress);
    let (loaded, watch) =
        super::sharing::watch(&input, super::advise::detail()).context("cannot profile the command")?;
    let mut remedies =
        super::advise::advice(&project.copied_to(lab.folder()), &loaded, &watch, &[])?.remedies;
    if plan.is_for_memory {
        remedies.retain(|remedy| remedy.saved_bytes > Some(0));
        remedies.sort_by_key(|remedy| std::cmp::Reverse(remedy.saved_bytes));
    }
    // A build that writes outside the copy would put a patched program in the user's way.
    let is_built_here = |remedy: &Remedy| {
        let path = remedy.build.map(|build| Path::new(&loaded.profile.builds[build].path));
        path.is_none_or(|path| path.starts_with(project.root()) || path.starts_with(lab.folder()))
    };
    let mut promising = Vec::new();
    for remedy in remedies {
        let has_patch = remedy
            .edits
            .as_ref()
            .is_some_and(|edits| edits.paths().all(|path| path.starts_with(lab.folder())));
        let is_ready = remedy.environment.is_some() || has_patch && builds && is_built_here(&remedy);
        if has_patch && builds && !is_built_here(&remedy) {
            output::warn(
                "the program lies outside this folder, so no patch is tried; run this in a folder that holds both its source and its build",
            );
        }
        match is_ready
            && (remedy.gain_percent >= LEAST_GAIN || plan.is_for_memory || promising.is_empty())
            && promising.len() < MOST_TRIALS
        {
            true => promising.push(remedy),
            false => report.untried.push(remedy),
        }
    }
    report.needs_build = !builds && report.untried.iter().any(|it| it.edits.is_some());
    Ok(promising)
}

fn try_out(lab: &mut Lab, candidate: &mut Candidate) -> Result<()> {
    let files = candidate.edits.changed_files().map(|(path, contents)| Edit::File(path.to_owned(), contents));
    let edits = files.chain(candidate.diff.clone().map(Edit::Diff)).collect();
    let outcome =
        lab.trial(&Change { edits, environment: candidate.trial.environment.clone().unwrap_or_default() })?;
    candidate.trial.conclude(outcome);
    Ok(())
}

/// All the winners as one change, measured; or else the best of them alone.
fn combine(lab: &mut Lab, mut tried: Vec<Candidate>, is_for_memory: bool) -> Result<Option<Candidate>> {
    let merit = |it: &Trial| if is_for_memory { it.memory_ratio() } else { it.speedup }.unwrap_or(0.0);
    tried.retain(|it| it.trial.wins(is_for_memory));
    tried.sort_by(|a, b| merit(&b.trial).total_cmp(&merit(&a.trial)));
    let mut edits = Patch::default();
    tried.retain(|it| edits.join(&it.edits));
    if tried.len() > 1 {
        let patch = edits
            .diff(lab.folder())
            .and_then(|diff| String::from_utf8(diff).ok())
            .filter(|diff| !diff.is_empty());
        let mut all =
            Candidate { trial: Trial::together(tried.iter().map(|it| &it.trial), patch), edits, diff: None };
        output::note("trying the winners together");
        try_out(lab, &mut all)?;
        let at_best = if is_for_memory { all.trial.memory_ratio() } else { all.trial.high };
        if all.trial.wins(is_for_memory) && at_best >= Some(merit(&tried[0].trial)) {
            return Ok(Some(all));
        }
    }
    Ok(tried.into_iter().next())
}
