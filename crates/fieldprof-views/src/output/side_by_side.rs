//! The limit on views that repeat their figures for every event.

use anyhow::{Result, ensure};

use super::text::thousands;

/// With no more events than this, a view grows only as its input does.
const FEW_EVENTS: usize = 16;
const MOST_FIGURES: usize = 1_000_000;

/// Refuses a view that would give each of some lines a figure for each event, if those are too many.
pub fn check(events: usize, lines: usize) -> Result<()> {
    check_total(events, events.saturating_mul(lines))
}

/// The same, for a view in which only some lines have a figure for each event.
pub fn check_total(events: usize, figures: usize) -> Result<()> {
    ensure!(
        events <= FEW_EVENTS || figures <= MOST_FIGURES,
        "showing {} events together takes over {} figures; choose some with --event",
        thousands(events as u64),
        thousands(MOST_FIGURES as u64)
    );
    Ok(())
}
