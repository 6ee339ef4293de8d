//! The remedies, as the page shows them.

use serde::Serialize;

use super::parts::shown;
use crate::output::text::short_source;

#[derive(Serialize)]
pub struct Remedy {
    kind: &'static str,
    gain_percent: f64,
    action: String,
    evidence: String,
    source: String,
}

impl Remedy {
    pub fn new(remedy: &fieldprof_advice::Remedy) -> Self {
        Self {
            kind: remedy.kind.key(),
            gain_percent: remedy.gain_percent,
            action: shown(&remedy.action),
            evidence: shown(remedy.evidence.join(" ")),
            source: shown(short_source(remedy.place.as_ref())),
        }
    }
}
