//! The views that see samples one by one, beside `report`, on a large timer recording.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Bench, Table};
use crate::shell;

pub const TABLE: Table = Table {
    name: "views",
    titles: &["Samples", "`report`", "This command", "Times as long"],
    rows: &[
        ("advise", |bench| bench.view(&["advise"])),
        ("sharing", |bench| bench.view(&["sharing"])),
        ("html", |bench| bench.view(&["html", "-o", "-"])),
    ],
};

/// Two threads update entries of one large table at random, until they are stopped.
const PROGRAM: &str = "#include <pthread.h>
struct entry { long key; char name[100]; long hits; } table[1 << 20];
void *work(void *seed) {
    for (unsigned long at = (unsigned long)seed;; at = at * 6364136223846793005 + 1) {
        volatile struct entry *entry = &table[at >> 44];
        entry->hits += entry->key;
    }
}
int main(void) { pthread_t other; pthread_create(&other, 0, work, &other); work(0); }";

impl Bench {
    /// About 1.4 million samples, with registers and stacks.
    fn large_recording(&self) -> Result<PathBuf> {
        let recording = self.work.join("large.data");
        let program = self.compile("updates", PROGRAM, &["-O2", "-pthread"])?;
        if !recording.exists() {
            let mut record = Command::new(&self.fieldprof);
            record.args(["record", "-e", "cpu-clock", "-c", "40000", "-m", "1024", "--duration", "30", "-o"]);
            shell::run(record.arg(&recording).arg(program))?;
        }
        Ok(recording)
    }

    fn view(&self, command: &[&str]) -> Result<Vec<String>> {
        let recording = self.large_recording()?;
        let mut info = Command::new(&self.fieldprof);
        let info: Value = serde_json::from_str(&shell::read(
            info.args(["info", "--format", "json", "-i"]).arg(&recording),
        )?)?;
        let samples = info["samples"].as_u64().context("info gives no number of samples")?;
        let mut words: Vec<&dyn AsRef<_>> = command.iter().map(|word| word as _).collect();
        words.extend([&"-i" as &dyn AsRef<_>, &recording]);
        let (report, own) =
            (self.fieldprof_cost(&[&"report", &"-i", &recording])?, self.fieldprof_cost(&words)?);
        let ratio = format!("{:.1}", own.seconds / report.seconds);
        Ok(vec![samples.to_string(), report.to_string(), own.to_string(), ratio])
    }
}
