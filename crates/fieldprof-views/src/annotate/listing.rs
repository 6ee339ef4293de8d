//! A function's instructions with their source lines, accesses and samples.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use fieldprof_profile::{Counts, Group, Row, Source, source_at};
use fieldprof_program::{Code, Program};

use crate::Loaded;
use crate::access::{self, Description};
use crate::locality::{self, LocalityData};
use crate::output::side_by_side;
use crate::sources::{Quote, Sources};

pub struct Listing {
    pub function: Arc<str>,
    pub binary: String,
    pub build_id: Option<String>,
    /// By address.
    pub lines: Vec<Line>,
    /// Which source files are not quoted, and why.
    pub source_notes: Vec<String>,
}

/// One instruction. Its texts are as the binary has them, and not yet safe to print.
pub struct Line {
    pub address: u64,
    pub instruction: String,
    pub source: Option<Source>,
    /// That source line.
    pub source_text: Option<Quote>,
    pub access: Option<Description>,
    /// For each event.
    pub counts: Vec<Counts>,
    /// `None` without samples.
    pub locality: Option<LocalityData>,
    /// The owners of the data, hottest first.
    pub owners: Vec<Arc<str>>,
    /// The cause and the owners in words.
    pub facts: Vec<String>,
}

impl Listing {
    pub fn of(loaded: &Loaded, build: usize, entry: u64) -> Result<Self> {
        let profile = &loaded.profile;
        let path = &profile.builds[build].path;
        let program = loaded.program(build).with_context(|| {
            format!("{path} is not at hand; name a folder that holds that build with --symfs or --debug-dir")
        })?;
        let code =
            program.function_at(entry).with_context(|| format!("{path} has no function at {entry:#x}"))?;
        let is_own = |row: &&Row| row.build == Some(build) && row.function_entry == code.entry;
        let rows: Vec<_> = profile.rows.iter().filter(is_own).collect();
        Ok(Self { binary: path.clone(), ..Self::new(program, &code, &rows, profile.events.len())? })
    }

    pub fn new(program: &Program, code: &Code, rows: &[&Row], events: usize) -> Result<Self> {
        let analysis = program.analyse(code.entry).map_err(|why| {
            anyhow!(
                "cannot show {} ({}): {}",
                code.name,
                why.label(),
                why.remedy(program.language_at(code.entry))
            )
        })?;
        side_by_side::check(events, analysis.instructions.len())?;
        let mut sources = Sources::default();
        let line = |address| {
            let source = source_at(program, address);
            Line {
                address,
                instruction: program.disassemble(address).unwrap_or_else(|| "(bad)".to_owned()),
                source_text: source.as_ref().map(|source| sources.line(program, address, source)),
                source,
                access: access::at(&analysis, address)
                    .map(|(access, via)| Description::new(program, access, via)),
                counts: vec![Counts::default(); events],
                locality: None,
                owners: Vec::new(),
                facts: Vec::new(),
            }
        };
        let mut lines: Vec<Line> =
            analysis.instructions.iter().map(|instruction| instruction.address).map(line).collect();
        let place =
            |row: &Row| Some(lines.partition_point(|line| line.address <= row.address).saturating_sub(1));
        for group in Group::all(rows.iter().copied(), place) {
            let Some(line) = lines.get_mut(group.key) else { continue };
            line.counts[group.event].add(&group.counts);
            if line.locality.is_none() {
                line.locality = Some(LocalityData::of(&group.rows));
                line.owners =
                    locality::owners(&group.rows).iter().map(|(owner, _)| owner.name.clone()).collect();
                line.facts = locality::facts(group.rows);
            }
        }
        let image = program.image();
        let (binary, build_id) =
            (image.path().display().to_string(), image.build_id().map(ToString::to_string));
        Ok(Self {
            function: code.name.clone(),
            binary,
            build_id,
            lines,
            source_notes: sources.notes().collect(),
        })
    }
}
