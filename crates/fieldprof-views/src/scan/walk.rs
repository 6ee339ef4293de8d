//! Analyses a binary's functions a batch at a time, so that memory stays bounded.

use std::cell::RefCell;
use std::sync::Arc;

use fieldprof_flow::Access;
use fieldprof_profile::{Source, source_at};
use fieldprof_program::Program;
use rayon::prelude::*;
use serde::Serialize;

use super::query::{Matcher, Query};
use super::totals::Totals;
use crate::access::Description;
use crate::output::json::Hex;
use crate::output::progress;

const FUNCTIONS_PER_BATCH: usize = 1024;

#[derive(Serialize)]
pub struct Found {
    pub address: Hex,
    pub function: Arc<str>,
    pub instruction: String,
    #[serde(flatten)]
    pub access: Description,
    #[serde(flatten)]
    pub source: Option<Source>,
}

pub struct Scan<'a> {
    pub program: RefCell<&'a mut Program>,
    pub query: Query<'a>,
    pub entries: Vec<u64>,
    pub lists: bool,
}

impl<'a> Scan<'a> {
    pub fn has_functions(&self) -> bool {
        self.entries
            .iter()
            .any(|&entry| self.program.borrow().image().bytes_at(entry).is_some_and(|code| !code.is_empty()))
    }

    /// Hands over the accesses to list, by function and address.
    pub fn run<E>(&self, mut list: impl FnMut(Found) -> Result<(), E>) -> Result<Totals, E> {
        let (mut program, mut totals) = (self.program.borrow_mut(), Totals::default());
        for (number, batch) in self.entries.chunks(FUNCTIONS_PER_BATCH).enumerate() {
            progress::say(format!(
                "Analysing functions: {} of {}",
                number * FUNCTIONS_PER_BATCH,
                self.entries.len()
            ));
            program.trim();
            let pass = Pass { program: &program, query: &self.query, lists: self.lists };
            let scanned: Vec<_> =
                batch.par_iter().with_max_len(1).map(|&entry| pass.function(entry)).collect();
            for (own, found) in scanned {
                totals.add(own);
                found.into_iter().try_for_each(&mut list)?;
            }
        }
        Ok(totals)
    }
}

/// What the threads of one batch share.
struct Pass<'a> {
    program: &'a Program,
    query: &'a Query<'a>,
    lists: bool,
}

impl Pass<'_> {
    fn function(&self, entry: u64) -> (Totals, Vec<Found>) {
        let (program, mut totals) = (self.program, Totals::default());
        let analysis = program.analyse_uncached(entry);
        totals.count_function(analysis.as_ref().err().copied());
        let Ok(analysis) = analysis else { return (totals, Vec::new()) };
        let mut matcher = Matcher::new(self.query, program);
        let mut name = None;
        let mut found = Vec::new();
        let own = analysis.accesses.iter().map(|access| (access, None));
        for (access, routine) in own.chain(
            analysis
                .routine_calls
                .iter()
                .chain(&analysis.tail_routine)
                .map(|call| (&call.access, Some(call.name))),
        ) {
            let is_chosen = matcher.accepts(access.target.as_ref().ok(), access.is_store);
            let source =
                access.source.as_deref().filter(|source| !is_chosen && matcher.accepts(Some(source), false));
            if !is_chosen && source.is_none() {
                continue;
            }
            if routine.is_none() {
                totals.count_access(program, access);
            }
            if self.lists {
                let description = match source {
                    Some(source) => Description::of_side(program, access, Ok(source), false, routine),
                    None => Description::new(program, access, routine),
                };
                let name = name.get_or_insert_with(|| {
                    program.function_at(entry).map(|code| code.name).unwrap_or_default()
                });
                found.push(self.found(access, name.clone(), description));
            }
        }
        found.sort_by_key(|found| found.address.0);
        (totals, found)
    }

    fn found(&self, access: &Access, function: Arc<str>, description: Description) -> Found {
        Found {
            address: Hex(access.address),
            function,
            instruction: self.program.disassemble(access.address).unwrap_or_default(),
            access: description,
            source: source_at(self.program, access.address),
        }
    }
}
