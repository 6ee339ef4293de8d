//! The verdicts of `try`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use fieldprof_advice::Remedy;
use fieldprof_trial::{MemoryVerdict, Outcome, Step, Verdict};
use serde::Serialize;

use crate::locality::bytes;
use crate::output::csv::cells;
use crate::output::table::{Cell, Column, Table};
use crate::output::terminal::Style;
use crate::output::text::{counted, safe, shell_word, wrap};
use crate::output::{self, Format};

const MOST_UNTRIED: usize = 3;

#[derive(Default, Serialize)]
pub struct Report {
    pub trials: Vec<Trial>,
    /// The change to keep: all the winners together, or the best alone.
    pub combined: Option<Trial>,
    /// The file that holds its patch.
    pub saved: Option<String>,
    /// The remedies that were not tried, most of them because they have no patch.
    pub untried: Vec<Remedy>,
    /// Whether the original's own output differs from run to run. Only the steady parts are then compared.
    pub output_varies: bool,
    /// How often the command ran.
    pub runs: usize,
    #[serde(skip)]
    pub needs_build: bool,
    #[serde(skip)]
    pub is_for_memory: bool,
}

#[derive(Clone, Serialize)]
pub struct Trial {
    pub kind: &'static str,
    pub action: String,
    pub owner: Option<String>,
    pub function: Option<String>,
    pub verdict: Verdict,
    pub speedup: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub memory_verdict: Option<MemoryVerdict>,
    /// The most memory that a process of the original held, and of the changed program.
    pub peak_bytes_before: Option<u64>,
    pub peak_bytes_after: Option<u64>,
    /// How often each build was timed.
    pub pairs: usize,
    /// Why it is broken.
    pub reason: Option<String>,
    /// What the remedy was expected to save.
    pub gain_percent: Option<f64>,
    pub patch: Option<String>,
    pub environment: Option<BTreeMap<String, String>>,
}

impl Trial {
    fn new(kind: &'static str, action: String, patch: Option<String>) -> Self {
        let (speedup, low, high, pairs, reason, gain_percent, environment) = Default::default();
        Self {
            kind,
            action,
            owner: None,
            function: None,
            verdict: Verdict::NoChange,
            speedup,
            low,
            high,
            memory_verdict: None,
            peak_bytes_before: None,
            peak_bytes_after: None,
            pairs,
            reason,
            gain_percent,
            patch,
            environment,
        }
    }

    pub fn of(remedy: &Remedy) -> Self {
        let trial = Self::new(remedy.kind.key(), remedy.action.clone(), remedy.patch.clone());
        Self {
            owner: remedy.owner.clone(),
            function: remedy.function.clone(),
            gain_percent: Some(remedy.gain_percent),
            environment: remedy.environment.clone(),
            ..trial
        }
    }

    pub fn of_patch(path: &Path, patch: Option<String>) -> Self {
        Self::new("patch", format!("Apply {}.", path.display()), patch)
    }

    pub fn together<'t>(trials: impl Iterator<Item = &'t Self> + Clone, patch: Option<String>) -> Self {
        let environment: BTreeMap<_, _> =
            trials.clone().flat_map(|it| it.environment.clone()).flatten().collect();
        let action = trials.map(|it| &*it.action).collect::<Vec<_>>().join(" ");
        Self {
            environment: Some(environment).filter(|it| !it.is_empty()),
            ..Self::new("combined", action, patch)
        }
    }

    pub fn conclude(&mut self, outcome: Outcome) {
        match outcome {
            Ok((it, peaks)) => {
                (self.memory_verdict, self.peak_bytes_before, self.peak_bytes_after) =
                    (Some(peaks.verdict), Some(peaks.before), Some(peaks.after));
                (self.verdict, self.speedup, self.low, self.high, self.pairs) =
                    (it.verdict(), Some(it.speedup), Some(it.low), Some(it.high), it.pairs)
            }
            Err(why) => (self.verdict, self.reason) = (Verdict::Broken, Some(why.to_string())),
        }
    }

    pub fn wins(&self, is_for_memory: bool) -> bool {
        if is_for_memory {
            self.memory_verdict == Some(MemoryVerdict::Smaller)
        } else {
            self.verdict == Verdict::Faster
        }
    }

    /// The original's peak divided by the changed program's.
    pub fn memory_ratio(&self) -> Option<f64> {
        Some(self.peak_bytes_before? as f64 / self.peak_bytes_after?.max(1) as f64)
    }

    /// `80 MiB -> 64 MiB (-20%)`, or the one size if it has not changed.
    fn peaks(&self) -> String {
        match (
            self.peak_bytes_before.zip(self.peak_bytes_after).zip(self.memory_ratio()),
            self.memory_verdict,
        ) {
            (Some(((before, _), _)), Some(MemoryVerdict::NoChange)) => bytes(before),
            (Some(((before, after), ratio)), _) => {
                format!("{} -> {} ({:+.0}%)", bytes(before), bytes(after), 100.0 / ratio - 100.0)
            }
            _ => String::new(),
        }
    }

    fn verdict_key(&self) -> &'static str {
        ["faster", "no_change", "slower", "broken"][self.verdict as usize]
    }

    fn interval(&self) -> String {
        self.low.zip(self.high).map(|(low, high)| format!("{low:.2} to {high:.2}")).unwrap_or_default()
    }

    fn settings(&self) -> String {
        let setting = |(name, value): (&String, &String)| format!("{name}={}", shell_word(value));
        self.environment.iter().flatten().map(setting).collect::<Vec<_>>().join(" ")
    }
}

pub fn progress(step: Step) -> String {
    match step {
        Step::Copying => "Copying".into(),
        Step::Building => "Building".into(),
        Step::Testing => "Testing".into(),
        Step::Recording => "Recording".into(),
        Step::Learning => "Running it as it is".into(),
        Step::Timing(None) => "Timing".into(),
        Step::Timing(Some(it)) => {
            format!("Timing: {:.2} times as fast after {}", it.speedup, counted(it.pairs as u64, "pair"))
        }
    }
}

/// `1.35 times as fast (1.30 to 1.41)`, with any change in memory and any settings that it needs.
pub fn summary(trial: &Trial, is_for_memory: bool) -> String {
    let settings =
        trial.environment.as_ref().map(|_| format!(", with {}", trial.settings())).unwrap_or_default();
    let speed = format!("{:.2} times as fast ({})", trial.speedup.unwrap_or(1.0), trial.interval());
    match trial.memory_verdict {
        _ if is_for_memory => format!("smaller at its peak, {}, and {speed}{settings}", trial.peaks()),
        Some(MemoryVerdict::Smaller | MemoryVerdict::Larger) => {
            format!("{speed}{settings}; peak memory {}", trial.peaks())
        }
        _ => speed + &settings,
    }
}

pub fn print(report: &Report, format: Format) -> Result<()> {
    let figure = |value: Option<f64>| value.map(|it| it.to_string()).unwrap_or_default();
    let row = |it: &Trial| {
        cells![
            it.kind,
            it.verdict_key(),
            figure(it.speedup),
            figure(it.low),
            figure(it.high),
            it.pairs,
            it.settings(),
            it.action,
            it.peak_bytes_before,
            it.peak_bytes_after
        ]
    };
    match format {
        Format::Text => output::page(&render(report)),
        Format::Json => output::json::print(report),
        Format::Csv => output::csv::print_under(
            "kind,verdict,speedup,low,high,pairs,environment,action,peak_bytes_before,peak_bytes_after",
            rows(report).map(row),
        ),
    }
}

fn rows(report: &Report) -> impl Iterator<Item = &Trial> {
    report.trials.iter().chain(report.combined.iter().filter(|it| it.kind == "combined"))
}

fn render(report: &Report) -> String {
    let mut parts = Vec::new();
    let mut table = Table::new([
        Column::text("verdict"),
        Column::number("speed-up"),
        Column::number("interval"),
        Column::number("expected"),
        Column::number("peak memory"),
        Column::text("kind"),
        Column::text("change"),
    ]);
    for trial in rows(report) {
        let style = if trial.wins(report.is_for_memory) { Style::Bold } else { Style::Dim };
        let times = |figure: Option<f64>| Cell::from(figure.map(|it| format!("{it:.2}")).unwrap_or_default());
        let action = if trial.kind == "combined" { "All the winners, together." } else { &trial.action };
        let verdict = match trial.memory_verdict.filter(|_| report.is_for_memory) {
            Some(verdict) => ["smaller", "no_change", "larger"][verdict as usize],
            None => trial.verdict_key(),
        };
        let expected =
            trial.gain_percent.filter(|_| !report.is_for_memory).map(|gain| 100.0 / (100.0 - gain));
        table.push([
            Cell::styled(verdict.replace('_', " "), style),
            times(trial.speedup),
            trial.interval().into(),
            times(expected),
            trial.peaks().into(),
            trial.kind.into(),
            action.into(),
        ]);
    }
    parts.extend((table.row_count() > 0).then(|| table.render()));
    for (trial, reason) in report.trials.iter().filter_map(|it| Some((it, it.reason.as_ref()?))) {
        let lines = reason.lines().map(|line| safe(line).into_owned()).collect::<Vec<_>>().join("\n    ");
        parts.push(format!("With the {} change, {lines}\n", trial.kind));
    }
    let mut sentences = Vec::new();
    sentences.extend(report.output_varies.then(|| {
        "The program's own output varies from run to run, so only its steady parts were compared.".into()
    }));
    sentences.push(match (&report.combined, &report.saved) {
        (Some(best), Some(file)) => {
            format!(
                "The patch makes it {}. To keep it: patch -p1 < {}",
                summary(best, report.is_for_memory),
                shell_word(file)
            )
        }
        (Some(best), None) => format!("It runs {}.", summary(best, report.is_for_memory)),
        (None, _) if report.trials.iter().any(|it| it.wins(report.is_for_memory)) => String::new(),
        (None, _) if report.is_for_memory && report.trials.is_empty() => {
            "No patch would save memory; see `fieldprof heap`.".into()
        }
        (None, _) if report.is_for_memory => "No change took measurably less memory.".into(),
        (None, _) if !report.trials.is_empty() => "No change was measurably faster.".into(),
        (None, _) if report.untried.is_empty() => {
            "There is nothing to try: no remedy fits, or the program hardly waits for memory.".into()
        }
        (None, _) => "No remedy could be tried by itself.".into(),
    });
    sentences.extend(report.needs_build.then(|| "With --build, source patches are tried too.".into()));
    parts.push(sentences.iter().filter(|it| !it.is_empty()).map(|it| wrap(&safe(it), 0)).collect());
    if !report.untried.is_empty() {
        let shown = &report.untried[..report.untried.len().min(MOST_UNTRIED)];
        let hint = "`fieldprof record` and `advise` show these in full. Measure an edit of your own with `try --patch FILE`.";
        parts.push(format!(
            "{}\n{}{}",
            Style::Bold.paint("Not tried"),
            crate::remedies::table(shown),
            wrap(hint, 0)
        ));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}
