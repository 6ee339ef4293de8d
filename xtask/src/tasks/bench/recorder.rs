//! What `record` costs the program that it samples.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Bench, Table};
use crate::shell;

pub const TABLE: Table = Table {
    name: "recorder",
    titles: &["Work", "Result"],
    rows: &[("overhead", Bench::overhead), ("lost", Bench::lost)],
};

const PAIRS: usize = 25;

impl Bench {
    fn cruncher(&self) -> Result<PathBuf> {
        let text = std::fs::read_to_string(shell::root().join("testdata/report/crunch.c"))?;
        self.compile("crunch", &text, &["-O2", "-pthread"])
    }

    fn recorded(&self, threads: &str, millions: &str) -> Result<Command> {
        let mut command = Command::new(&self.fieldprof);
        command.args(["record", "-q", "--"]).arg(self.cruncher()?).args([threads, millions]);
        command.current_dir(&self.work).env("XDG_CACHE_HOME", &self.work);
        Ok(command)
    }

    /// Runs alternate, so that a drift in the machine's speed falls on both alike.
    fn overhead(&self) -> Result<Vec<String>> {
        let seconds = |command: &mut Command| Ok::<f64, anyhow::Error>(shell::read(command)?.trim().parse()?);
        let mut ratios = Vec::new();
        for _ in 0..PAIRS {
            let alone = seconds(Command::new(self.cruncher()?).args(["1", "1000"]))?;
            ratios.push(100.0 * (seconds(&mut self.recorded("1", "1000")?)? / alone - 1.0));
        }
        ratios.sort_by(f64::total_cmp);
        let result = format!(
            "{:.1}% slower (median; {:.1} to {:.1})",
            ratios[PAIRS / 2],
            ratios[0],
            ratios[PAIRS - 1]
        );
        Ok(vec![format!("A CPU-bound thread at the default rate, {PAIRS} pairs of runs"), result])
    }

    fn lost(&self) -> Result<Vec<String>> {
        shell::read(&mut self.recorded("64", "100")?)?;
        let mut report = Command::new(&self.fieldprof);
        let report: Value = serde_json::from_str(&shell::read(
            report.args(["report", "--format", "json"]).current_dir(&self.work),
        )?)?;
        let figure = |key: &str| report[key].as_u64().with_context(|| format!("the report has no {key}"));
        Ok(vec![
            "64 CPU-bound threads".to_owned(),
            format!("{} samples, {} lost", figure("samples")?, figure("lost")?),
        ])
    }
}
