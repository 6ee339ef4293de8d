//! The chain of evidence for one instruction.

use std::fmt::Write;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use fieldprof_flow::{Analysis, Blame, Evidence, Reason, Skid, Target};
use fieldprof_profile::CacheLine;
use fieldprof_profile::source_at;
use fieldprof_program::Program;
use fieldprof_types::Language;
use serde::Serialize;

use crate::access::{self, Description};
use crate::layout;
use crate::output::json::Hex;
use crate::output::terminal::Style;
use crate::output::text::{counted, safe, wrap};

#[derive(Serialize)]
pub struct Explanation {
    binary: String,
    build_id: Option<String>,
    address: Hex,
    function: Option<Arc<str>>,
    function_offset: i64,
    instruction: String,
    file: Option<Arc<str>>,
    line: Option<u32>,
    #[serde(flatten)]
    answer: Answer,
    evidence: Option<&'static str>,
    steps: Vec<Step>,
    /// The access that a timer sample at this very address would be charged to.
    timer_blames: Option<Hex>,
    pub events: Vec<Share>,
    #[serde(skip)]
    language: Language,
    #[serde(skip)]
    layout: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Answer {
    Access(Description),
    None { r#type: (), reason: &'static str },
}

#[derive(Serialize)]
struct Step {
    address: Hex,
    instruction: Option<String>,
    text: String,
}

/// The samples of one event that are charged to the instruction.
#[derive(Serialize)]
pub struct Share {
    pub event: String,
    pub samples: u64,
    pub percent: f64,
}

impl Explanation {
    pub fn new(program: &Program, address: u64, line: CacheLine) -> Result<Self> {
        let analysis = program.analyse(address).map_err(|why| {
            anyhow!(
                "{address:#x} cannot be analysed ({}): {}",
                why.label(),
                why.remedy(program.language_at(address))
            )
        })?;
        check_boundary(&analysis, address)?;
        let found = access::at(&analysis, address);
        let target = found.and_then(|(access, _)| access.target.as_ref().ok());
        let (code, source, image) =
            (program.function_at(address), source_at(program, address), program.image());
        let step = |step: fieldprof_program::Step| Step {
            address: Hex(step.address),
            instruction: program.disassemble(step.address),
            text: step.text,
        };
        Ok(Self {
            binary: image.path().display().to_string(),
            build_id: image.build_id().map(ToString::to_string),
            address: Hex(address),
            function_offset: code.as_ref().map_or(0, |code| address.wrapping_sub(code.entry) as i64),
            function: code.map(|code| code.name),
            instruction: program.disassemble(address).unwrap_or_default(),
            line: source.as_ref().map(|source| source.line),
            file: source.map(|source| source.file),
            answer: match found {
                Some((access, routine)) => Answer::Access(Description::new(program, access, routine)),
                None => Answer::None { r#type: (), reason: Reason::NoMemoryAccess.key() },
            },
            evidence: target.map(|target| match target.evidence {
                Evidence::Variable => "variable",
                Evidence::Backward => "backward",
                _ => "forward",
            }),
            steps: found.map(|_| program.explain(address)).into_iter().flatten().map(step).collect(),
            timer_blames: match fieldprof_flow::Facts::from(&*analysis).blame(address, Skid::Interrupt) {
                Blame::Access { access, .. } => Some(Hex(access.address)),
                _ => None,
            },
            events: Vec::new(),
            language: program.language_at(address),
            layout: target.and_then(|target| excerpt(program, target, line)),
        })
    }

    pub fn render(&self) -> String {
        let mut out = format!("{:#x}  {}\n", self.address.0, Style::Bold.paint(&safe(&self.instruction)));
        let mut fact = |name: &str, text: String| {
            let _ = writeln!(out, "  {}  {}", Style::Dim.paint(&format!("{name:8}")), safe(&text));
        };
        match &self.answer {
            Answer::Access(access) => {
                let verb = if access.access == "store" { "writes" } else { "reads" };
                let width = if access.width > 0 {
                    format!(", {}", counted(access.width.into(), "byte"))
                } else {
                    String::new()
                };
                fact(verb, format!("{access}{width}"));
                access.variable.iter().for_each(|name| fact("variable", name.to_string()));
                access.reason.iter().for_each(|why| fact("unknown", why.remedy(self.language).to_owned()));
            }
            Answer::None { .. } => {
                let blamed =
                    self.timer_blames.map(|at| format!("; timer samples here are charged to {:#x}", at.0));
                fact("access", format!("no memory access{}", blamed.unwrap_or_default()));
            }
        }
        if let Some(function) = &self.function {
            let sign = if self.function_offset < 0 { '-' } else { '+' };
            fact("function", format!("{function}{sign}{:#x}", self.function_offset.unsigned_abs()));
        }
        self.file.iter().zip(self.line).for_each(|(file, line)| fact("source", format!("{file}:{line}")));
        fact("binary", self.binary.clone());
        fact("build id", self.build_id.clone().unwrap_or_else(|| "none".to_owned()));
        for share in &self.events {
            fact("samples", format!("{} ({:.1}% of {})", share.samples, share.percent, share.event));
        }
        self.render_steps(&mut out);
        out.extend(self.layout.iter().flat_map(|layout| ["\n", layout]));
        out
    }

    fn render_steps(&self, out: &mut String) {
        if self.steps.is_empty() {
            return;
        }
        let title = match self.evidence {
            Some("variable") => "Evidence, from a variable's location:",
            Some("backward") => "Evidence, from a later use of the value:",
            Some(_) => "Evidence, carried forward:",
            None => "Where the trail ends:",
        };
        let _ = writeln!(out, "\n{}", Style::Bold.paint(title));
        let mut last = None;
        for step in &self.steps {
            if last.replace(step.address.0) != Some(step.address.0) {
                let _ = writeln!(
                    out,
                    "  {:#x}  {}",
                    step.address.0,
                    safe(step.instruction.as_deref().unwrap_or_default())
                );
            }
            *out += &wrap(&safe(&step.text), 6);
        }
    }
}

fn check_boundary(analysis: &Analysis, address: u64) -> Result<()> {
    let instructions = &analysis.instructions;
    match instructions[..instructions.partition_point(|instruction| instruction.address <= address)].last() {
        Some(instruction) if instruction.address == address => Ok(()),
        Some(before) => {
            bail!("no instruction starts at {address:#x}; the one before it is at {:#x}", before.address)
        }
        None => bail!("no instruction starts at {address:#x}; `fieldprof annotate FUNCTION` lists them"),
    }
}

fn excerpt(program: &Program, target: &Target, line: CacheLine) -> Option<String> {
    let layout = program.debug()?.layout(target.ty)?;
    Some(
        layout::text::title(&layout, false)
            + &layout::text::plain(&layout, line.bytes(), Some(&target.member.indexes)),
    )
}
