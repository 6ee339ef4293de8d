//! Applies to the rows of a finished profile the filter that a recording applies to samples.

use std::collections::BTreeSet;

use super::{Context, Filter, Profile, Row, Split};

/// A filter goes by something that a saved profile has not kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotKept {
    /// The named part of [`Context`].
    #[error("the saved profile keeps no {0}; use the recording, or export without --compact")]
    Context(&'static str),
    /// The times of samples.
    #[error("a saved profile keeps no times; give --time to `export`, or use the recording")]
    Times,
    /// Which samples of a row were exact.
    #[error("the saved profile sums exact samples with others; give --exact-only to `export`")]
    Exactness,
}

impl Profile {
    /// Keeps the rows that pass a filter, and counts the other samples as filtered. If `split` asks
    /// for what the rows lack, the profile gets a warning.
    pub fn narrow(&mut self, filter: &Filter, split: Split) -> Result<(), NotKept> {
        self.check_kept(filter, split)?;
        if *filter == Filter::default() {
            return Ok(());
        }
        let before = self.samples();
        let mut rows = std::mem::take(&mut self.rows);
        rows.retain(|row| self.passes(row, filter));
        let events = Vec::from_iter(rows.iter().map(|row| row.event).collect::<BTreeSet<_>>());
        rows.iter_mut().for_each(|row| row.event = events.partition_point(|&event| event < row.event));
        self.events = events.iter().map(|&event| self.events[event].clone()).collect();
        self.rows = rows;
        self.heap.iter_mut().for_each(|heap| heap.narrow(filter));
        self.recount();
        self.filtered = self.filtered.saturating_add(before.saturating_sub(self.samples()));
        self.origins.iter_mut().for_each(|origin| origin.narrow(filter));
        Ok(())
    }

    fn check_kept(&mut self, filter: &Filter, split: Split) -> Result<(), NotKept> {
        if !filter.times.is_empty() {
            return Err(NotKept::Times);
        }
        let has =
            |part: fn(&Context) -> bool| self.rows.iter().any(|row| row.context.as_deref().is_some_and(part));
        let parts = [
            ("thread names", has(|context| context.comm.is_some()), !filter.comms.is_empty(), split.comm),
            ("processes", has(|context| context.pid.is_some()), !filter.pids.is_empty(), split.pid),
            ("threads", has(|context| context.tid.is_some()), !filter.tids.is_empty(), split.tid),
            ("processors", has(|context| context.cpu.is_some()), !filter.cpus.is_empty(), split.cpu),
        ];
        // A command that asks for everything, as `export` does, takes what there is.
        let wants_all = parts.iter().all(|&(.., is_key)| is_key);
        for (part, _, is_filter, is_key) in parts.into_iter().filter(|&(_, is_kept, ..)| !is_kept) {
            if is_filter {
                return Err(NotKept::Context(part));
            }
            self.warnings.extend((is_key && !wants_all).then(|| NotKept::Context(part).to_string()));
        }
        let is_mixed = |row: &Row| (1..row.counts.samples).contains(&row.counts.exact);
        if filter.exact_only && self.rows.iter().any(is_mixed) { Err(NotKept::Exactness) } else { Ok(()) }
    }

    fn passes(&self, row: &Row, filter: &Filter) -> bool {
        let nothing = Context::default();
        let context = row.context.as_deref().unwrap_or(&nothing);
        (!filter.exact_only || row.counts.exact > 0)
            && filter.accepts_event(&self.events[row.event].name)
            && filter.accepts_code(self.build_of(row), row.function_names())
            && filter.accepts_thread(context.comm.as_deref(), context.pid, context.tid, context.cpu)
    }
}
