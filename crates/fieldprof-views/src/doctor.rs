//! What this machine can sample, and what to type.

use std::collections::BTreeMap;

use fieldprof_record::{Capability, Diagnosis};
use serde::Serialize;

use crate::output::csv::cells;
use crate::output::{self, Format, text};

#[derive(Serialize)]
struct Findings<'a> {
    kernel: &'a str,
    cpu: Option<&'a str>,
    settings: BTreeMap<&'a str, i64>,
    /// What plain `record` samples; if nothing, `obstacle` says why.
    default: Option<&'a String>,
    obstacle: Option<&'a String>,
    capabilities: Vec<Row<'a>>,
    events: &'a [String],
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    available: bool,
    command: Option<String>,
    obstacle: Option<&'a str>,
}

impl<'a> From<&'a Capability> for Row<'a> {
    fn from(Capability { name, arguments, obstacle, .. }: &'a Capability) -> Self {
        let command = (!arguments.is_empty()).then(|| format!("fieldprof record {arguments} -- COMMAND"));
        Self { name, available: obstacle.is_none(), command, obstacle: obstacle.as_deref() }
    }
}

pub fn print(diagnosis: &Diagnosis, format: Format) -> anyhow::Result<()> {
    let findings = Findings {
        kernel: &diagnosis.kernel,
        cpu: diagnosis.processor.as_deref(),
        settings: diagnosis.settings.iter().copied().collect(),
        default: diagnosis.default.as_ref().ok(),
        obstacle: diagnosis.default.as_ref().err(),
        capabilities: diagnosis.capabilities.iter().map(Row::from).collect(),
        events: &diagnosis.events,
    };
    match format {
        Format::Text => output::page(&render(&findings)),
        Format::Json => output::json::print(&findings),
        Format::Csv => output::csv::print_under(
            "name,available,command,obstacle",
            findings.capabilities.iter().map(|it| cells![it.name, it.available, it.command, it.obstacle]),
        ),
    }
}

fn render(findings: &Findings) -> String {
    let processor = findings.cpu.map(|cpu| format!(" on {}", text::safe(cpu))).unwrap_or_default();
    let mut out = format!("Linux {}{processor}\n", text::safe(findings.kernel));
    out.extend(findings.settings.iter().map(|(name, value)| format!("  kernel.{name} = {value}\n")));
    let Some(default) = findings.default else {
        return format!(
            "{out}\nNothing can be recorded:\n{}",
            text::wrap(findings.obstacle.map_or("", |why| why), 2)
        );
    };
    out += &format!("\n`fieldprof record -- COMMAND` samples\n{}", text::wrap(default, 2));

    let width = findings.capabilities.iter().map(|row| row.name.len()).max().unwrap_or(0);
    for (title, available) in [("Available", true), ("Not available", false)] {
        let mut rows = findings.capabilities.iter().filter(|row| row.available == available).peekable();
        out.extend(rows.peek().map(|_| format!("\n{title}\n")));
        for row in rows {
            let detail = match row.obstacle {
                Some(obstacle) => text::wrap(obstacle, width + 4),
                None => row.command.clone().unwrap_or_default(),
            };
            out += &format!("  {:width$}  {}\n", row.name, detail.trim());
        }
    }
    out + &format!("\nEvents for -e\n{}", text::wrap(&findings.events.join(", "), 2))
}
