//! Which types keep their layout rules.

use std::io::Write;

use fieldprof_advice::Breach;
use fieldprof_profile::CacheLine;
use fieldprof_types::Layout;

use crate::layout;
use crate::output::csv::cells;
use crate::output::terminal::Style;
use crate::output::text::{counted, safe, wrap};
use crate::output::{self, Format};

#[derive(serde::Serialize)]
pub struct Outcome {
    #[serde(rename = "type")]
    pub type_name: String,
    pub rules: usize,
    pub breaches: Vec<Breach>,
    #[serde(skip)]
    pub layout: Layout,
    #[serde(skip)]
    pub cache_line: CacheLine,
}

#[derive(serde::Serialize)]
struct Document {
    passed: bool,
    types: Vec<Outcome>,
}

pub fn print(passed: bool, types: Vec<Outcome>, format: Format) -> anyhow::Result<()> {
    let document = Document { passed, types };
    match format {
        Format::Text => output::stream(|out| out.write_all(render(&document).as_bytes())),
        Format::Json => output::json::print(&document),
        Format::Csv => {
            output::csv::print(["type", "rule", "message"], document.types.iter().flat_map(csv_rows))
        }
    }
}

fn csv_rows(outcome: &Outcome) -> impl Iterator<Item = Vec<String>> {
    outcome.breaches.iter().map(|it| cells![outcome.type_name, it.rule, it.message.to_string()])
}

fn render(document: &Document) -> String {
    let mut text = String::new();
    for Outcome { type_name, rules, breaches, layout, cache_line } in &document.types {
        let (name, rules) = (safe(type_name), counted(*rules as u64, "rule"));
        if breaches.is_empty() {
            text += &format!("ok      {name} keeps {rules}\n");
            continue;
        }
        text += &format!("{}  {name} breaks {} of {rules}\n", Style::Hot.paint("FAILED"), breaches.len());
        text.extend(
            breaches
                .iter()
                .map(|breach| wrap(&format!("{}: {}", breach.rule, safe(&breach.message.to_string())), 2)),
        );
        text += &format!("\n{}\n", layout::text::plain(layout, cache_line.bytes(), None));
    }
    text
}
