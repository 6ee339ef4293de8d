//! One project under trial: its original is built and learnt once, and then each change is tried.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use derive_more::Display;

use crate::copies::{Copies, Side};
use crate::memory::Peaks;
use crate::meter::Reading;
use crate::process::Runner;
use crate::timing::Estimate;
use crate::transcript::{Difference, Norm, Transcript};

/// How often the original runs before any change is tried: once to record, and twice to see what it prints.
pub const FIRST_RUNS: usize = 3;
/// No budget ends a trial before so many pairs.
const FEWEST_PAIRS: usize = 3;
const PAIRS_FOR_MEMORY: usize = 5;
/// A changed program is stopped after this many times the original's time, and a little more.
const PATIENCE: u32 = 10;
const GRACE: Duration = Duration::from_secs(10);
const QUOTED_LINES: usize = 6;
const QUOTED_CHARACTERS: usize = 200;
const HEADERS: [&str; 6] = ["h", "hh", "hpp", "hxx", "inl", "tcc"];
const UNITS: [&str; 4] = ["c", "cc", "cpp", "cxx"];
const STREAMS: [&str; 2] = ["standard output", "standard error"];

pub struct Plan {
    pub command: Vec<OsString>,
    /// The command that calls [`measure`](crate::measure), with its further arguments.
    pub meter: Vec<OsString>,
    /// Whether only memory counts, which a few runs show.
    pub is_for_memory: bool,
    /// Lines for the shell.
    pub build: Option<String>,
    pub test: Option<String>,
    /// A file that each run reads as its standard input.
    pub input: Option<PathBuf>,
    pub most_pairs: usize,
    /// For timing one change.
    pub budget: Duration,
}

#[derive(Default)]
pub struct Change {
    pub edits: Vec<Edit>,
    pub environment: BTreeMap<String, String>,
}

pub enum Edit {
    /// New contents for a file under [`Lab::folder`].
    File(PathBuf, Vec<u8>),
    /// A unified diff, for `patch -p1`.
    Diff(Vec<u8>),
}

#[derive(Clone, Copy)]
pub enum Step {
    Copying,
    Building,
    Testing,
    Recording,
    Learning,
    /// With the estimate so far.
    Timing(Option<Estimate>),
}

pub type Outcome = Result<(Estimate, Peaks), Breakage>;

#[derive(Clone, Debug, Display)]
pub enum Breakage {
    #[display("the patch does not apply:\n{_0}")]
    Patch(String),
    #[display("the build fails:\n{_0}")]
    Build(String),
    #[display("the build writes no file, so the program is as it was")]
    Unbuilt,
    #[display("the tests fail:\n{_0}")]
    Test(String),
    #[display("it ends with {is} instead of {was}")]
    Status { was: ExitStatus, is: ExitStatus },
    #[display("{name} differs from the original's at line {line}{}", quote.iter().map(|it| format!(":\n{it}")).collect::<String>())]
    Output { name: String, line: u32, quote: Option<String> },
    #[display("it does not end within {PATIENCE} times the original's time")]
    Hangs,
}

pub struct Lab<'a> {
    plan: &'a Plan,
    tell: &'a dyn Fn(Step),
    runner: Runner,
    copies: Copies,
    norm: Norm,
    /// The longest that the original's runs, and its tests, have taken.
    longest: Duration,
    test_time: Duration,
    /// How often the command has run.
    pub runs: usize,
}

impl<'a> Lab<'a> {
    /// Copies the project, and checks that it builds and passes its tests as it is.
    pub fn open(plan: &'a Plan, project: &Path, tell: &'a dyn Fn(Step)) -> Result<Self> {
        tell(Step::Copying);
        let (runner, copies) = (Runner::new()?, Copies::new(project)?);
        let mut lab = Self {
            plan,
            tell,
            runner,
            copies,
            norm: Norm::default(),
            longest: Duration::ZERO,
            test_time: Duration::MAX,
            runs: 0,
        };
        let built = lab.build()?;
        let start = Instant::now();
        if let Some(breakage) = built.map_or_else(|| lab.test(&BTreeMap::new()), |it| Ok(Some(it)))? {
            bail!("without any change, {breakage}");
        }
        lab.test_time = start.elapsed();
        Ok(lab)
    }

    /// The copy that stands for the project.
    pub fn folder(&self) -> &Path {
        self.copies.stage()
    }

    /// The folder that stands for `/`, with that copy in the project's place.
    pub fn root(&self) -> PathBuf {
        self.copies.scratch("root")
    }

    pub fn output_varies(&self) -> bool {
        self.norm.varies()
    }

    /// Runs the command under a recorder, which is given the path to write to.
    pub fn record(&mut self, recorder: impl FnOnce(&Path) -> Vec<OsString>) -> Result<PathBuf> {
        (self.tell)(Step::Recording);
        let path = self.copies.scratch("perf.data");
        let mut command = self.copies.command(&[recorder(&path), self.plan.command.clone()].concat())?;
        // The copy's binaries are not worth a place in the user's cache.
        command
            .env("FIELDPROF_CACHE_DIR", self.copies.scratch("cache"))
            .stdin(self.input()?)
            .stdout(Stdio::null());
        command.stderr(File::create(self.copies.scratch("log"))?);
        self.runs += 1;
        self.runner.run(command, Duration::MAX)?;
        ensure!(path.exists(), "cannot record the command:\n{}", self.log());
        Ok(path)
    }

    /// Sees what the original prints. Returns its exit status.
    pub fn learn(&mut self) -> Result<ExitStatus> {
        (self.tell)(Step::Learning);
        let mut status = ExitStatus::default();
        for _ in 1..FIRST_RUNS {
            status = self.run_original()?.status;
            let complaint = || last_lines(&self.copies.scratch(STREAMS[1]));
            ensure!(
                status.code().is_some_and(|code| code < 126),
                "without any change, the command ends with {status}\n{}",
                complaint()
            );
        }
        Ok(status)
    }

    pub fn trial(&mut self, change: &Change) -> Result<Outcome> {
        let side = if change.edits.is_empty() { Side::Original } else { Side::Changed };
        self.copies.show(Side::Original)?;
        if side == Side::Changed {
            (self.tell)(Step::Copying);
            self.copies.fork()?;
            if let Some(breakage) =
                self.apply(&change.edits)?.map_or_else(|| self.rebuild(), |it| Ok(Some(it)))?
            {
                return Ok(Err(breakage));
            }
        }
        match self.test(&change.environment)? {
            Some(breakage) => Ok(Err(breakage)),
            None => self.compare(side, &change.environment),
        }
    }

    fn compare(&mut self, side: Side, environment: &BTreeMap<String, String>) -> Result<Outcome> {
        let (start, mut ratios, mut odd_runs) = (Instant::now(), Vec::new(), Vec::new());
        let mut peaks = Vec::new();
        let most_pairs =
            self.plan.most_pairs.min(if self.plan.is_for_memory { PAIRS_FOR_MEMORY } else { usize::MAX });
        loop {
            (self.tell)(Step::Timing(Estimate::of(&ratios, false)));
            let first = fastrand::bool().then(|| self.run_original()).transpose()?;
            let limit = self.longest * PATIENCE + GRACE;
            let Some((transcript, changed)) = self.run(side, environment, limit)? else {
                return Ok(Err(Breakage::Hangs));
            };
            odd_runs.extend(self.norm.difference(&transcript).map(|it| (self.describe(it), transcript)));
            let usual = first.map_or_else(|| self.run_original(), Ok)?;
            ratios.push(usual.time.as_secs_f64() / changed.time.as_secs_f64());
            peaks.push([usual.peak_bytes, changed.peak_bytes]);

            // The original may yet turn out to vary at the same place.
            odd_runs.retain(|(_, transcript)| self.norm.difference(transcript).is_some());
            let is_over = ratios.len() >= most_pairs || start.elapsed() >= self.plan.budget;
            let Some(estimate) = Estimate::of(&ratios, is_over).filter(|it| it.pairs >= FEWEST_PAIRS) else {
                continue;
            };
            let is_always_odd = odd_runs.len() == ratios.len() && (is_over || ratios.len() > FEWEST_PAIRS);
            if is_always_odd || is_over && !odd_runs.is_empty() && !self.norm.varies() {
                return Ok(Err(odd_runs.swap_remove(0).0));
            } else if is_over || estimate.is_settled() && (odd_runs.is_empty() || self.norm.varies()) {
                return Ok(Ok((estimate, Peaks::of(&peaks))));
            }
        }
    }

    fn describe(&self, difference: Difference) -> Breakage {
        match difference {
            Difference::Status { was, is } => Breakage::Status { was, is },
            Difference::Output { name, line } => {
                let stream =
                    STREAMS.contains(&&*name).then(|| File::open(self.copies.scratch(&name)).ok()).flatten();
                let mut lines = stream
                    .into_iter()
                    .flat_map(|file| std::io::BufRead::split(std::io::BufReader::new(file), b'\n'));
                let quote = lines.nth(line as usize - 1).and_then(Result::ok).map(|line| shortened(&line));
                Breakage::Output { name, line, quote }
            }
        }
    }

    fn run_original(&mut self) -> Result<Reading> {
        let (transcript, reading) =
            self.run(Side::Original, &BTreeMap::new(), Duration::MAX)?.context("the command was stopped")?;
        self.norm.add(transcript);
        self.longest = self.longest.max(reading.time);
        Ok(reading)
    }

    fn run(
        &mut self,
        side: Side,
        environment: &BTreeMap<String, String>,
        limit: Duration,
    ) -> Result<Option<(Transcript, Reading)>> {
        self.copies.show(side)?;
        let (before, streams): (HashMap<_, _>, _) =
            (self.copies.files().collect(), STREAMS.map(|name| self.copies.scratch(name)));
        let measured = self.copies.scratch("reading");
        let mut command = self.copies.command(
            &[&self.plan.meter[..], &[measured.clone().into(), "--".into()], &self.plan.command].concat(),
        )?;
        command
            .envs(environment)
            .stdin(self.input()?)
            .stdout(File::create(&streams[0])?)
            .stderr(File::create(&streams[1])?);
        self.runs += 1;
        let Some(status) = self.runner.run(command, limit)? else { return Ok(None) };
        let failure = || format!("cannot run the command ({status}):\n{}", last_lines(&streams[1]));
        let reading = Reading::take(&measured).with_context(failure)?;
        let mut transcript = Transcript::new(reading.status);
        STREAMS.iter().zip(&streams).try_for_each(|(name, path)| transcript.add((*name).into(), path))?;
        for (path, _) in self.copies.files().filter(|(path, time)| before.get(path) != Some(time)) {
            transcript.add(format!("the file {}", path.strip_prefix(self.folder())?.display()), &path)?;
        }
        Ok(Some((transcript, reading)))
    }

    fn input(&self) -> Result<Stdio> {
        Ok(self.plan.input.as_ref().map(File::open).transpose()?.map_or_else(Stdio::null, Stdio::from))
    }

    fn apply(&self, edits: &[Edit]) -> Result<Option<Breakage>> {
        let before: HashMap<_, _> = self.copies.files().collect();
        for edit in edits {
            match edit {
                Edit::File(path, contents) => {
                    ensure!(
                        path.canonicalize()?.starts_with(self.folder()),
                        "{} lies outside the project",
                        path.display()
                    );
                    // The file may be read-only.
                    let permissions = path.metadata()?.permissions();
                    fs::remove_file(path).and_then(|()| fs::write(path, contents))?;
                    fs::set_permissions(path, permissions)?;
                }
                Edit::Diff(diff) => {
                    fs::write(self.copies.scratch("patch"), diff)?;
                    let words =
                        ["patch", "-p1", "--force", "--no-backup-if-mismatch", "-i"].map(OsString::from);
                    let command = [&words[..], &[self.copies.scratch("patch").into()]].concat();
                    if let Some(log) = self.failure(&command, &BTreeMap::new(), Duration::MAX)? {
                        return Ok(Some(Breakage::Patch(log)));
                    }
                }
            }
        }
        // Many makefiles do not know their headers, and would link objects with two layouts.
        let ends_in = |path: &Path, endings: &[&str]| {
            path.extension().is_some_and(|it| endings.iter().any(|known| it == *known))
        };
        if self
            .copies
            .files()
            .any(|(path, time)| ends_in(&path, &HEADERS) && before.get(&path) != Some(&time))
        {
            let now = SystemTime::now();
            self.copies
                .files()
                .filter(|it| ends_in(&it.0, &UNITS))
                .try_for_each(|(path, _)| File::open(path)?.set_modified(now))?;
        }
        Ok(None)
    }

    fn build(&self) -> Result<Option<Breakage>> {
        let Some(line) = &self.plan.build else { return Ok(None) };
        (self.tell)(Step::Building);
        Ok(self.failure(&shell(line), &BTreeMap::new(), Duration::MAX)?.map(Breakage::Build))
    }

    /// A build that leaves the program alone would pass for a change that makes no difference.
    fn rebuild(&self) -> Result<Option<Breakage>> {
        let before: HashMap<_, _> = self.copies.files().collect();
        let breakage = self.build()?;
        let is_unbuilt = || self.copies.files().all(|(path, time)| before.get(&path) == Some(&time));
        Ok(breakage.or_else(|| (self.plan.build.is_some() && is_unbuilt()).then_some(Breakage::Unbuilt)))
    }

    fn test(&self, environment: &BTreeMap<String, String>) -> Result<Option<Breakage>> {
        let Some(line) = &self.plan.test else { return Ok(None) };
        (self.tell)(Step::Testing);
        // The changed tests may have to be built first, which the original's need not have been.
        let limit = self.test_time.saturating_mul(PATIENCE).saturating_add(60 * GRACE);
        Ok(self.failure(&shell(line), environment, limit)?.map(Breakage::Test))
    }

    /// The end of what a command has printed and how it has ended, unless it succeeds.
    fn failure(
        &self,
        words: &[OsString],
        environment: &BTreeMap<String, String>,
        limit: Duration,
    ) -> Result<Option<String>> {
        let (mut command, log) = (self.copies.command(words)?, File::create(self.copies.scratch("log"))?);
        command.envs(environment).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let end = match self.runner.run(command, limit)? {
            Some(status) if status.success() => return Ok(None),
            Some(status) => status.to_string(),
            None => format!("stopped after {} s", limit.as_secs()),
        };
        Ok(Some(format!("{}\n({end})", self.log()).trim_start().into()))
    }

    fn log(&self) -> String {
        last_lines(&self.copies.scratch("log"))
    }
}

fn shell(line: &str) -> [OsString; 3] {
    ["/bin/sh", "-c", line].map(OsString::from)
}

fn shortened(line: &[u8]) -> String {
    String::from_utf8_lossy(line).chars().take(QUOTED_CHARACTERS).collect()
}

fn last_lines(path: &Path) -> String {
    let text = fs::read(path).unwrap_or_default();
    let mut lines: Vec<_> =
        text.trim_ascii_end().rsplit(|&byte| byte == b'\n').take(QUOTED_LINES).map(shortened).collect();
    lines.reverse();
    lines.join("\n")
}
